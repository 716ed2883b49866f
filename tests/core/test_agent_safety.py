"""A mistake in a compiled agent raises. It never gives a score, and never reaches the env."""

import copy
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
import torch

import baselines
from referral_envs import CompiledAgent, IndexRule, InputError, Spec, evaluate
from referral_envs.evaluation.evaluate import AgentError
from referral_envs.toolkit import Struct, entry

BANDIT, NET = "MultiplayerBandit-v0", "ReferralNet-v0"


class Indexer(Struct):
    def __init__(self):
        self.whole = np.arange(12.0).reshape(3, 4)
        self.column, self.rows = self.whole[:, 1], self.whole[::-2]

    @entry
    def read(self, row: int, column: int) -> float:
        return self.whole[row, column] + self.whole[row][column]

    @entry
    def write(self, row: int) -> float:
        self.column[row] = -1.0
        self.rows[0, 0] = -2.0
        return self.whole.sum()

    @entry
    def numpy(self) -> float:
        whole = self.whole
        whole[0] *= 2
        whole[1] = np.roll(whole[1] if whole[0, 1] else np.zeros(4), 1)
        return whole[whole[:, 0] > 0].mean() + whole.T[1:].copy().max() + np.argsort(-self.column)[0] + (whole**2).sum()


class InTheSuite(Indexer):
    __module__ = "baselines.mine"


@pytest.mark.parametrize("kind", [Indexer, InTheSuite])
def test_indexing_is_numpys_in_any_package(kind):
    indexer = kind()
    for row, column in np.ndindex(9, 11):
        try:
            expected = 2 * indexer.whole[row - 4, column - 5]
        except IndexError:
            with pytest.raises(IndexError):
                indexer.read(row - 4, column - 5)
        else:
            assert indexer.read(row - 4, column - 5) == expected


def test_numpy_works_on_fields_as_it_does_in_python():
    assert Indexer().numpy() == Indexer.numpy.function(Indexer())


@pytest.mark.parametrize("duplicate", [lambda each: each, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_view_stays_a_view(duplicate):
    indexer = Indexer()
    indexer.read(0, 0)
    indexer = duplicate(indexer)
    assert indexer.write(-1) == 66 - 9 - 8 - 3 and indexer.whole[2, :2].tolist() == [-2, -1]


class ForgetsTopics(CompiledAgent):
    def setup(self, spec):
        self.wins = np.zeros((spec.n_seats, 1))

    def act(self, turn):
        self.wins[turn.seat, turn.context] += 1
        return self.any_option(turn)


class EditsTheMask(CompiledAgent):
    def act(self, turn):
        turn.mask[0] = 0
        return 1


class EditsTheLinks(CompiledAgent):
    def relink(self, links):
        links[:] = 0

    def act(self, turn):
        return 0


class TooFar(CompiledAgent):
    def act(self, turn):
        return len(turn.mask)


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (ForgetsTopics, "IndexError"),
        (EditsTheMask, "read-only"),
        (EditsTheLinks, "read-only"),
        (TooFar, "action space"),
    ],
)
def test_a_mistake_is_a_failure(agent, cause):
    with pytest.raises(AgentError, match=cause):
        evaluate(NET, agent, 1, at=5)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (lambda self, arms: np.log(arms.total), "reads total"),
        (lambda self, arms: arms.time_left, "reads time_left"),
        (lambda self, arms: self.random.normal(arms.mean), "draws random numbers"),
    ],
)
def test_a_steady_rule_that_is_not_steady_is_refused(extra, cause):
    with pytest.raises(InputError, match=f"steady.*{cause}"):
        evaluate(BANDIT, type("Mine", (IndexRule,), {"steady": True, "index": extra}), 1, at=5)


class Misnamed(CompiledAgent):
    def act(self, turn):
        return 0

    def observe(self, feedback):
        pass


class OneDrawForAll(IndexRule):
    def index(self, arms):
        return arms.mean + np.random.normal()


@pytest.mark.parametrize(("agent", "cause"), [(Misnamed, "never learn"), (OneDrawForAll, "draws from self.random")])
def test_what_would_silently_do_something_else_is_refused(agent, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(BANDIT, agent, 1, at=5)


def test_a_draw_for_a_whole_array_is_refused_outside_a_formula():
    class Mine(CompiledAgent):
        def act(self, turn):
            return self.random.beta(np.ones(3), np.ones(3)).argmax()

    spec = Spec("bandit", n_actions=3)
    with pytest.raises(TypeError, match="fill or best_by"):
        baselines.make(Mine, spec).act(spec.turn(0))
    with pytest.raises(AgentError, match=r"cannot compile.*: fill or best_by"):
        evaluate(BANDIT, Mine, 1, at=5)


class Unseeded(CompiledAgent):
    def setup(self, spec):
        self.offset = np.random.randint(10)

    def act(self, turn):
        return (self.offset + np.random.randint(10) + random.randrange(10)) % 10


def with_torch(observation, info):
    return torch.randint(10, (20,))


@pytest.mark.parametrize("agent", [Unseeded, with_torch])
def test_every_generator_is_seeded_for_each_run_and_the_callers_are_left_alone(agent):
    before = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    first, second = (evaluate(BANDIT, agent, 4, at=30, env_kwargs={"instance": 0}, jobs=n).to_frame() for n in (1, 2))
    assert first.regret.tolist() == second.regret.tolist() and first.regret.nunique() == 4
    assert (torch.get_rng_state() == before[0]).all() and (np.random.get_state()[1] == before[1]).all()
    assert random.getstate() == before[2]


def test_a_reference_agent_checks_what_it_is_handed_with_no_env():
    spec = Spec("bandit", n_actions=3)
    agent = baselines.make("individual-ucb", spec, seed=0)
    for action, reward in ((3, 1.0), (-1, 1.0), (0.5, 1.0), (0, 2.0), (0, np.nan)):
        with pytest.raises(InputError, match="an action below 3 and a reward in"):
            spec.turn(0).feedback(action, reward)
    with pytest.raises(IndexError):
        agent.learn(Spec("bandit", n_actions=4).turn(0).feedback(3, 1.0))
    assert agent.act(spec.turn(1, mask=[0, 0, 1])) == 2


def test_an_agent_cannot_reach_the_truth_through_its_spec():
    seen = []

    class Curious(CompiledAgent):
        def setup(self, spec):
            seen.append(spec)

    baselines.make(Curious, gym.make(BANDIT, means=[[0.25, 0.5]]))
    assert "means" not in seen[0].params and "instance" not in seen[0].params
