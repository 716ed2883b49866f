"""Stepping through agents in plain Python, helpers, and the causes of failures."""

import os
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

from referral_envs import CompiledAgent, IndexRule, evaluate
from referral_envs.evaluation.evaluate import AgentError, AgentWarning

BANDIT = "MultiplayerBandit-v0"


def start(*arguments, compiled=False):
    environment = os.environ | {
        "NUMBA_DISABLE_JIT": str(int(not compiled)),
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-Werror", *arguments], env=environment, text=True, **pipes)


def test_every_env_and_agent_does_the_same_in_plain_python():
    script = Path(__file__).with_name("play_everything.py")
    (plain, plain_errors), (compiled, errors) = (start(script, compiled=each).communicate() for each in (False, True))
    assert (plain_errors, errors) == ("", "")
    assert plain.splitlines() == compiled.splitlines() and len(plain.splitlines()) > 70


def test_a_debugger_stops_inside_index_act_and_learn():
    script = """
import referral_envs

class Mine(referral_envs.IndexRule):
    def index(self, arms):
        breakpoint()
        return arms.mean

    def act(self, turn):
        breakpoint()
        return self.best(turn)

    def learn(self, feedback):
        breakpoint()

referral_envs.evaluate("MultiplayerBandit-v0", Mine, 1, env_kwargs={"n_players": 1, "n_arms": 2, "horizon": 1})
"""
    commands = "p 'act', turn.mask.tolist()\nc\np 'index', arms.count.tolist()\nc\np 'learn', feedback.id\nc\n"
    process = start("-c", script)
    shown, errors = process.communicate(commands)
    assert process.returncode == 0, errors
    assert all(seen in shown for seen in ("('act', [1, 1])", "('index', [2.0, 2.0])", "('learn', 0)"))


def test_plain_python_refuses_a_fractional_action_too():
    script = """
import referral_envs
referral_envs.evaluate("ReferralNet-v0", type("Mine", (referral_envs.CompiledAgent,), {"act": lambda *_: 1.7}), 1, at=1)
"""
    assert "'float' object cannot be interpreted as an integer" in start("-c", script).communicate()[1]


def test_compiled_code_says_how_to_reach_a_breakpoint():
    class Stops(CompiledAgent):
        def act(self, turn):
            breakpoint()
            return 0

    with pytest.raises(AgentError, match="set NUMBA_DISABLE_JIT=1"):
        evaluate(BANDIT, Stops, 1, at=1)


def standard_error(arms):
    return spread(arms.sd, arms.count)


def spread(sd, count):
    return sd / np.sqrt(count)


def test_a_compiled_agent_calls_plain_functions_of_its_module():
    class Mine(IndexRule):
        def index(self, arms):
            return arms.mean + standard_error(arms)

    mine, diel = evaluate(BANDIT, [Mine, "diel"], 2, at=200).summary().regret
    assert mine == diel


def test_a_failure_keeps_its_exception_and_frames():
    def broken(observation, info):
        secret = 42
        raise KeyError(secret)

    with pytest.raises(AgentError) as alone:
        evaluate(BANDIT, broken, 1, at=1)
    with pytest.warns(AgentWarning):
        [failure] = evaluate(BANDIT, [broken, "random"], 1, at=1).failures
    for error in (alone.value.__cause__, failure.error):
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        assert isinstance(error, KeyError) and frame.f_locals["secret"] == 42
