"""Cascades behind a checker that errs, against a brute force over every way that a task can go."""

import itertools

import gymnasium as gym
import networkx as nx
import numpy as np
import pettingzoo
import pytest

import baselines
from referral_envs import InputError, evaluate
from referral_envs.wrappers import CollectiveRegret, TaskAccuracy

K = 4


class BruteForce:
    """A world is a task with every expert's quality, cost and verdict. Values are sums over the worlds that are left."""

    def __init__(self, chance, quality, cost, checker, solved_at, links, tries, can_stop):
        verdicts = np.array(list(itertools.product([False, True], repeat=K)))
        self.task = np.repeat(np.arange(len(chance)), len(verdicts))
        self.quality, self.cost, self.accepted = (
            quality[self.task],
            cost[self.task],
            np.tile(verdicts, (len(chance), 1)),
        )
        passes = np.where(self.quality >= solved_at, 1 - checker[1], checker[0])
        self.chance = chance[self.task] * np.where(self.accepted, passes, 1 - passes).prod(axis=1)
        self.links, self.tries, self.can_stop = links, tries, can_stop

    def options(self, weight, holder, tried):
        """For each choice, the final quality less the costs to come, summed over the worlds by their weights."""
        values = {}
        for expert in set(self.links[holder]) - {-1, holder, *tried}:
            rejected = weight * ~self.accepted[:, expert]
            later = self.options(rejected, expert, [*tried, expert]) if len(tried) + 1 < self.tries else {}
            after = max(later.values(), default=rejected @ self.quality[:, expert])
            values[expert] = (weight - rejected) @ self.quality[:, expert] - weight @ self.cost[:, expert] + after
        return values | ({holder: weight @ self.quality[:, holder]} if values and self.can_stop and tried else {})

    def regret(self, holder, tried, choice, known):
        weight = self.chance * known[self.task] * ~self.accepted[:, tried].any(axis=1)
        values = self.options(weight / weight.sum(), holder, tried)
        return max(values.values()) - values[choice], set(values)


@pytest.mark.parametrize("seed", range(36))
def test_regret_and_the_oracle_agree_with_brute_force(seed):
    random, kind = np.random.default_rng(seed), ("generated", "table", "features")[seed % 3]
    rules = {"budget": 2 + seed // 3 % 3, "router": bool(seed // 9 % 2), "can_stop": seed % 4 > 0}
    rules |= {"checker": [0, 0] if seed % 8 == 1 else (0.5 * random.random(2)).tolist(), "max_neighbours": K}
    graph = nx.cycle_graph(K) if seed % 5 else nx.complete_graph(K)
    if kind == "generated":
        skill, quality = random.random(K), np.array(list(itertools.product([0.0, 1.0], repeat=K)))
        chance, cost = np.where(quality, skill, 1 - skill).prod(axis=1), 0 * quality
        env = gym.make("ReferralNet-v0", expertise=skill[:, None], graph=graph, horizon=20, **rules)
    else:
        chance, quality, cost = np.ones(12), random.random((12, K)), random.random((12, K)) / 4
        table = [
            {"task": task, "expert": expert, "reward": quality[task, expert], "cost": 4 * cost[task, expert], "x": task}
            for task, expert in np.ndindex(12, K)
        ]
        rules |= {"features": ["x"], "once": False} if kind == "features" else {}
        rules |= {"solved_at": 0.5, "cost_weight": 0.25, "holdout": 0, "horizon": 20}
        env = gym.make("ReferralTable-v0", table=table, graph=graph, **rules)
    (observation, info), done, total = env.reset(seed=seed), False, 0.0
    links, oracle, tries = info["links"], baselines.make("oracle", env), rules["budget"] - rules["router"]
    truth = BruteForce(chance, quality, cost, rules["checker"], 0.5, links.tolist(), tries, rules["can_stop"])
    while not done:
        holder = info["expert"]
        tried = [*tried, holder] if info["hop"] else [] if rules["router"] else [holder]  # noqa: F821
        known = np.arange(12) == int(12 * info["features"][0]) if kind == "features" else np.ones(len(chance))
        best, slots = oracle.act(observation, info), np.flatnonzero(info["action_mask"])
        assert truth.regret(holder, tried, links[holder, best], known) == (pytest.approx(0), {*links[holder, slots]})
        action = random.choice(slots)
        total += truth.regret(holder, tried, links[holder, action], known)[0]
        observation, _, done, _, info = env.step(action)
        assert env.unwrapped.session.figures()[0] == pytest.approx(total, abs=1e-9)
    assert total > 0


SKILLS = {"expertise": [[0.6], [0.3]], "graph": [(0, 1)], "checker": [0.2, 0.4]}


@pytest.mark.parametrize("in_rounds", [False, True], ids=["turns", "rounds"])
@pytest.mark.parametrize("stops", [False, True])
def test_accuracy_is_that_of_the_answer_finally_given(stops, in_rounds):
    """Expert 0 is right and accepted with 0.6 × 0.6, rejected with 0.6 × 0.4 + 0.4 × 0.8 = 0.56; expert 1 with 0.18, 0.68."""
    keywords = SKILLS | {"can_stop": True, "max_neighbours": 1, "horizon": 6000}
    env = (
        pettingzoo.make("parallel", "ReferralNet-v0", **keywords)
        if in_rounds
        else gym.make("ReferralNet-v0", **keywords)
    )
    env, done, earned = TaskAccuracy(CollectiveRegret(env)), False, 0.0
    env.reset(seed=0)
    while not done:
        _, reward, done, _, info = env.step(dict.fromkeys(env.agents, int(stops)) if in_rounds else int(stops))
        if in_rounds:
            reward, done, info = sum(reward.values()), done["expert_0"], info["expert_0"]
        earned += reward
    after_rejection = (0.6 * 0.4 + 0.3 * 0.4 if stops else 0.56 * 0.3 + 0.68 * 0.6) / 2
    assert earned / 12_000 == pytest.approx(after_rejection, abs=0.012)
    assert info["task_accuracy"] == pytest.approx((0.36 + 0.18) / 2 + after_rejection, abs=0.012)


def test_a_holder_with_nobody_to_ask_keeps_its_rejected_answer():
    keywords = {"expertise": [[0.7]], "graph": nx.empty_graph(1), "checker": [0.3, 0.9], "horizon": 100}
    found = evaluate("ReferralNet-v0", "random", 100, env_kwargs=keywords, progress=False).summary()
    assert found["accuracy"].iloc[-1] == pytest.approx(0.7, abs=0.015)


def test_nothing_shows_an_answers_quality_while_a_decision_hangs_on_it():
    env = gym.make(
        "ReferralLLM-v0", dataset="pareto", budget=4, checker=[0, 1], can_stop=True, solved_at=0.9, horizon=50
    )
    _, info = env.reset(seed=0)
    for _ in range(50):
        for slot in (0, 0):
            _, reward, _, _, info = env.step(slot)
            assert (reward, info["outcome"], info["closed"]) == (0, 0, False)
        holder = info["expert"]
        _, reward, _, _, info = env.step(env.action_space.n - 1)
        assert info["closed"] and info["referred"] == holder and not info["invalid"] and reward == info["outcome"] > 0


@pytest.mark.parametrize(
    "agent", ["diel", "thompson", "q-learning", "linucb", "adaptive-agg", "adaptive-agg,sharing=all"]
)
def test_learners_find_out_when_to_stop(agent):
    """Once rejected, expert 0 is still right with 0.43 and expert 1 with 0.18. So only expert 1 should refer."""
    keywords = SKILLS | {"can_stop": True, "horizon": 4000}
    routes = evaluate("ReferralNet-v0", agent, 9, env_kwargs=keywords, progress=False).routes(agent)
    assert routes["refer_to"].tolist() == ["0", "0"]


@pytest.mark.parametrize("checker", [0.1, [0.1], [0.1, 1.2], [-0.1, 0], "ab", [0.1, float("nan")], [[0], [0]], None])
def test_a_checker_that_is_not_two_chances_is_refused(checker):
    with pytest.raises(InputError, match="checker"):
        gym.make("ReferralNet-v0", checker=checker)
