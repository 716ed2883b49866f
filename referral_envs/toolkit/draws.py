"""Counter-based random numbers: each draw is a hash of a key and of what is being drawn.

Nothing depends on the order of draws, so every agent meets the same tasks and the same luck, through any interface and
on any number of workers.
"""

import hashlib
import math
from typing import Any

import numpy as np

from referral_envs._jit.functions import primitive


def key(*labels: int | str) -> int:
    """The key of the stream named by these labels, such as `key("luck", seed)`. Plain Python only."""
    digest = hashlib.blake2b("/".join(map(str, labels)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _split_mix(key: Any, counter: Any) -> Any:
    x = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(x ^ (x >> np.uint64(31)))


@primitive(_split_mix)
def word(key: int, counter: int) -> int:
    """64 random bits: output number `counter` of SplitMix64 seeded with `key`. A word serves as a key in turn."""
    with np.errstate(over="ignore"):
        return int(_split_mix(int(key) % 2**64, (int(counter) + 1) % 2**64 - 1))


def words(key: int, n: int) -> np.ndarray:
    """The first `n` words of a stream. Plain Python only."""
    return _split_mix(key % 2**64, np.arange(n))


def uniforms(key: int, shape: tuple[int, ...]) -> np.ndarray:
    """An array of draws from [0, 1). Plain Python only. Unlike NumPy's generators, it will never change."""
    return unit(words(key, math.prod(shape))).reshape(shape)


def unit(word: Any) -> Any:
    """A word as a uniform number in [0, 1)."""
    return ((word >> 11) & (2**53 - 1)) * 2.0**-53


def below(word: int, n: int) -> int:
    """A word's low half as a uniform integer in [0, n), for n < 2³¹. `word >> 32` gives a second, independent one."""
    return ((word & 0xFFFFFFFF) * int(n)) >> 32


def gaussian(key: int) -> float:
    """A standard normal draw (Box–Muller). Problems and luck are defined by it, whatever `Stream.normal` becomes."""
    return math.sqrt(-2.0 * math.log(1.0 - unit(word(key, 0)))) * math.cos(2.0 * math.pi * unit(word(key, 1)))


def reflected(x: float, low: float, high: float) -> float:
    """x folded back into [low, high], as for a random walk."""
    if low <= x <= high:
        return x
    return high - abs((x - low) % (2.0 * (high - low)) - (high - low))
