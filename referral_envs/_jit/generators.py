"""Seeds the generators that an agent can reach: Python's, NumPy's, Numba's and PyTorch's global ones, and its own."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from referral_envs._jit import internals
from referral_envs._jit.functions import IN_PYTHON

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's, NumPy's and PyTorch's generators, and put them back afterwards. Threads take turns at this."""
    with _lock:
        torch = sys.modules.get("torch")
        before = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
        try:
            random.seed(seed)
            np.random.seed(divmod(seed, 2**32))
            if torch:
                torch.manual_seed(seed) if torch.cuda.is_initialized() else torch.default_generator.manual_seed(seed)
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
            if torch:
                torch.set_rng_state(before[2])


@contextlib.contextmanager
def own_seeded(generators: Sequence[Any], seed: int) -> Iterator[None]:
    """Seed the generators that an agent keeps from run to run, as in a global variable, and put them back afterwards."""
    with contextlib.ExitStack() as stack:
        for number, generator in enumerate(generators):
            if isinstance(generator, random.Random):
                stack.callback(generator.setstate, generator.getstate())
                generator.seed(f"{seed} {number}")
            elif isinstance(generator, np.random.RandomState):
                stack.callback(generator.set_state, generator.get_state())
                generator.seed([*divmod(seed, 2**32), number])
            else:
                bits = generator.bit_generator
                stack.callback(setattr, bits, "state", bits.state)
                bits.state = type(bits)([seed, number, 1]).state
        yield


def seed_compiled(seed: int) -> None:
    """Seed what `random` and `numpy.random` are in this thread's compiled code, or with none the real ones alike."""
    python, numpy = ((seed * 0x9E3779B97F4A7C15 + step * 0x632BE59BD9B4E019) % 2**64 >> 32 for step in (1, 2))
    if IN_PYTHON:
        random.setstate((3, (*np.random.RandomState(python).get_state()[1].tolist(), 624), None))  # type: ignore[index]
        np.random.seed(numpy)
    for generator, number in zip(internals.generators(), (python, numpy), strict=True):
        internals.seed_generator(generator, number)


@contextlib.contextmanager
def all_seeded(seed: int) -> Iterator[None]:
    """`seeded`, for a thread that may also call compiled functions of its own."""
    before = [(generator, internals.generator_state(generator)) for generator in internals.generators()]
    try:
        if not IN_PYTHON:
            seed_compiled(seed)
        with seeded(seed):
            yield
    finally:
        for generator, state in before:
            internals.set_generator_state(generator, state)
