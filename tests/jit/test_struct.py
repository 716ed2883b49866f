"""Structs, and the disk cache of their compiled methods."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from referral_envs import InputError
from referral_envs._jit.fingerprint import fingerprint
from referral_envs.toolkit import Callback, Struct, call_python, entry, separate


class Inner(Struct):
    def __init__(self):
        self.values = np.arange(6.0).reshape(2, 3)

    def last(self, offset):
        return self.values[-1, -offset]


class Counter(Struct):
    step = 2

    def __init__(self):
        self.total, self.calls, self.inner, self.note, self.divide = (
            0.0,
            0,
            Inner(),
            "python only",
            Callback(divmod_first),
        )

    def amount(self):
        return self.step * self.inner.last(self.calls % 3 + 1)

    @entry
    def add(self, times: int) -> float:
        for _ in range(times):
            self.total += self.amount()
            self.calls += 1
        return self.total

    @separate
    def factorial(self, n: int) -> int:
        return n * self.factorial(n - 1) if n else 1

    @entry(nogil=True)
    def ask_python(self, divisor: int) -> float:
        return call_python(self.divide, 12, divisor)


class Overriding(Counter):
    def amount(self):
        return 0.5


def divmod_first(number, divisor):
    return number // divisor


def test_compiled_methods_see_and_change_the_object():
    counter = Counter()
    assert counter.add(3) == 2 * (5 + 4 + 3) == counter.total and counter.calls == 3
    counter.total, counter.inner.values[:] = 1.0, 1.0
    assert counter.add(1) == 3 and counter.factorial(5) == 120 and Overriding().add(3) == 1.5
    with pytest.raises(TypeError, match="cannot be replaced"):
        counter.inner.values = np.ones(3)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_is_independent(duplicate):
    counter = Counter()
    counter.add(1)
    twin = duplicate(counter)
    twin.inner.values[:] = 0
    assert (twin.add(1), counter.add(1), twin.note) == (10, 18, "python only")


def test_a_callbacks_error_reaches_the_caller():
    counter = Counter()
    assert counter.ask_python(5) == 2
    with pytest.raises(ZeroDivisionError):
        counter.ask_python(0)


def test_a_float_is_never_cut_to_fit_a_whole_field():
    class Careless(Struct):
        def __init__(self):
            self.total = 0

        @entry
        def add(self) -> None:
            self.total += 0.5

    with pytest.raises(InputError, match=r"start it as 0\.0"):
        Careless().add()


def test_a_fingerprint_follows_callees_constants_and_data_but_not_comments():
    def digest(helper="x + 1", constant=2, comment=""):
        scope = {"__name__": "users_module", "DATA": {"weights": np.array([constant])}}
        exec(f"{comment}\ndef helper(x): return {helper}\nclass Agent:\n def act(self): return helper(DATA)", scope)
        return fingerprint(scope["Agent"])

    assert digest() == digest(comment="# moved down a line\n")
    assert len({digest(), digest(helper="x + 2"), digest(helper="x - 1"), digest(constant=3)}) == 4


def test_the_cache_is_used_never_goes_stale_and_is_not_needed(tmp_path):
    (tmp_path / "main.py").write_text(
        "import helpers, numba.core.event\n"
        "from referral_envs.toolkit import Struct, entry\n"
        "class Thing(Struct):\n"
        "    @entry\n"
        "    def value(self) -> int:\n"
        "        return helpers.outer()\n"
        "thing = Thing()\n"
        "with numba.core.event.install_recorder('numba:compile') as compiled:\n"
        "    print(thing.value(), int(bool(compiled.buffer)))\n"
    )

    def run(constant, cache=tmp_path / "cache"):
        source = f"import numba\nC = {constant}\n@numba.njit\ndef inner(): return C\n@numba.njit\ndef outer(): return inner()\n"
        (tmp_path / "helpers.py").write_text(source)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        return subprocess.check_output(
            [sys.executable, "-B", "-Werror", tmp_path / "main.py"], env=environment, text=True
        ).split()

    assert run(1) == ["1", "1"]
    assert run(1) == ["1", "0"]  # nothing was compiled
    assert run(2) == ["2", "1"]
    for file in (tmp_path / "cache" / "referral-envs").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert run(2) == ["2", "1"]
    assert run(3, cache=tmp_path / "main.py" / "not a folder") == ["3", "1"]
