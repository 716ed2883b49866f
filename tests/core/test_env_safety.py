"""Whatever Python does to an env, the worst outcome is an exception. What could crash runs in a process of its own."""

import copy
import os
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest
import support
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from support import IDS, SMALL, make

from referral_envs._jit import cache


def python(script, **environment):
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, text=True, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def both_kinds(env_id):
    return make(env_id).unwrapped, gym.make_vec(env_id, 2, **SMALL[env_id])


def steps(env, n=3):
    return [env.step(np.zeros(env.action_space.shape, int)) for _ in range(n)]


@pytest.mark.parametrize("env_id", IDS)
def test_a_shallow_copy_and_its_original_do_not_meet(env_id):
    for env in both_kinds(env_id):
        env.reset(seed=0)
        expected = steps(env)
        env.reset(seed=0)
        other = copy.copy(env)
        assert data_equivalence(steps(other), expected, exact=True)
        other.reset(seed=1)
        assert data_equivalence(steps(env), expected, exact=True)


@pytest.mark.parametrize("env_id", ["ReferralNet-v0", "BanditPlayer-v0", "MultiplayerMDP-v0"])
def test_a_reset_that_is_interrupted_anywhere_leaves_an_env_that_resets(env_id):
    def interrupt(frame, event, argument):
        nonlocal calls_left
        calls_left -= "referral_envs" in frame.f_code.co_filename
        if calls_left == 0:
            calls_left = -1
            raise KeyboardInterrupt

    for env in both_kinds(env_id):
        expected = env.reset(seed=0), steps(env)
        for calls in np.unique(np.geomspace(1, 3000, 60).astype(int)):
            calls_left, tracer = calls, sys.gettrace()
            sys.settrace(interrupt)
            try:
                env.reset(seed=1)
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(tracer)
            try:
                assert env.observation_space.contains(steps(env, 1)[0][0])
            except ResetNeeded:
                assert calls_left < 0
            assert data_equivalence((env.reset(seed=0), steps(env)), expected, exact=True)


def test_two_threads_on_one_env_get_exceptions_at_worst():
    script = """
import contextlib, sys, threading, gymnasium as gym, referral_envs
sys.setswitchinterval(1e-6)
for env in gym.make_vec("ReferralNet-v0", 4, horizon=2, n_experts=12), gym.make("ReferralNet-v0", horizon=2, n_experts=12):
    env.reset(seed=0)
    def work():
        for step in range(2000):
            with contextlib.suppress(Exception):
                env.step(env.action_space.sample()) if step % 20 else env.reset()
    threads = [threading.Thread(target=work) for _ in range(2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    env.reset(seed=0)
    print(env.observation_space.contains(env.step(env.action_space.sample())[0]))
"""
    assert python(script).split() == ["True"] * 2


THING = """
from referral_envs.toolkit import Struct, entry
class Thing(Struct):
    @entry
    def value(self) -> int:
        return 41 + 1
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_can_compile_when_forked_in_the_middle_of_a_compile(tmp_path):
    script = """
import os, signal, threading, numba.core.event as events
began = threading.Event()
class Tell(events.Listener):
    on_start, on_end = lambda *_: began.set(), lambda *_: None
with events.install_listener("numba:compile", Tell()):
    threading.Thread(target=lambda: Thing().value()).start()
    began.wait()
if (child := os.fork()) == 0:
    signal.alarm(120)
    os._exit(type("Other", (Thing,), {})().value())
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert python(THING + script, NUMBA_CACHE_DIR=str(tmp_path)) == "42\n"


def test_a_second_process_compiles_nothing_and_finds_the_first_ones_runs(tmp_path):
    script = f"""
import numba.core.event, referral_envs
from support import MULTI_AGENT_IDS, SMALL, make
with numba.core.event.install_recorder("numba:compile") as compiled:
    for env_id in MULTI_AGENT_IDS:
        make(env_id).reset()
        [entry] = referral_envs.evaluate(env_id, "random", 1, at=1, env_kwargs=SMALL[env_id], out={str(tmp_path)!r}).entries
        print(entry.key)
print(len(compiled.buffer))
"""
    first, second = (python(script, PYTHONPATH=os.path.dirname(support.__file__)).split() for _ in range(2))
    assert second == [*first[:-1], "0"]


def test_damaged_code_is_compiled_again(tmp_path):
    def value():
        return python(THING + "print(Thing().value())", NUMBA_CACHE_DIR=str(tmp_path))

    value()
    [file] = (tmp_path / "referral-envs").iterdir()
    whole = file.read_bytes()
    damaged = whole[: len(whole) // 4] + bytes(512) + whole[len(whole) // 4 + 512 :]
    file.write_bytes(damaged)
    assert value() == "42\n" and file.read_bytes() != damaged


def test_the_cache_drops_what_is_idle_and_then_the_oldest(tmp_path, monkeypatch):
    def kept():
        cache.prune(tmp_path)
        return sorted(int(file.name) for file in tmp_path.iterdir())

    for days in (0, 1, 29, 31):
        (tmp_path / str(days)).write_bytes(bytes(100))
        os.utime(tmp_path / str(days), (time.time() - days * 86_400,) * 2)
    assert kept() == [0, 1, 29]
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    assert kept() == [0, 1]
