"""The compiled rules against their plain-Python twin, step by step: decisions, rewards, regret and what agents learn."""

import random

import gymnasium as gym
import networkx as nx
import numpy as np
import pettingzoo
import pytest
from referral.twin import Generated, Recorded, Twin

import baselines
from referral_envs import CompiledAgent
from referral_envs.wrappers import CollectiveRegret, TaskAccuracy


class Recorder(CompiledAgent):
    """Keeps the feedback that it gets, as rows (seat, topic, slot, reward)."""

    def setup(self, spec):
        self.rows, self.count = np.zeros((3 * spec.n_seats, 4)), 0

    def act(self, turn):
        return self.any_option(turn)

    def learn(self, feedback):
        row = self.rows[self.count]
        row[0], row[1], row[2], row[3] = feedback.seat, feedback.context, feedback.action, feedback.reward
        self.count += 1


def assert_same_rows(actual, expected):
    np.testing.assert_allclose(sorted(map(tuple, actual)), sorted(expected), atol=1e-9)


class Comparison:
    """An env beside its twin. Both get the keywords in `rules`, and only the env those in `setting`."""

    def __init__(self, env_id, seed, in_rounds, setting, rules, experts=None):
        keywords = setting | rules
        env = pettingzoo.make("parallel", env_id, **keywords) if in_rounds else gym.make(env_id, **keywords)
        self.env, self.dice = TaskAccuracy(CollectiveRegret(env)), random.Random(seed)
        self.observation, self.info = self.env.reset(seed=seed)
        self.ucb1, self.recorder = (baselines.make(agent, self.env, seed=seed) for agent in ("ucb1", Recorder))
        problem = env.unwrapped.problem
        links = [dict(enumerate(sorted(problem.graph[seat]))) for seat in range(len(problem.links))]
        self.twin = Twin(experts or Generated(problem.expertise), links, seed, in_rounds, **rules)
        self.width = problem.links.shape[1]

    def play(self):
        """Compare a whole run, and return the twin."""
        twin, done = self.twin, False
        while not done:
            done, info = self.step_in_rounds() if twin.in_rounds else self.step_in_turns()
            assert done == (not twin.held)
        assert info["task_accuracy"] == twin.n_solved / (twin.horizon * twin.k)
        assert info["collective_regret"] == pytest.approx(twin.regret)
        return twin

    def step_in_turns(self):
        twin, ((holder, task),) = self.twin, self.twin.held.items()
        assert self.info["expert"] == holder
        action = self.decide(task, self.observation, self.info, self.ucb1.act(self.observation, self.info))
        self.observation, reward, done, _, info = self.env.step(action)
        self.info = info
        self.follow({holder: action}, reward, info)
        assert (info["referred"], info["invalid"]) == (twin.referred[holder], twin.referred[holder] < 0)
        assert (reward, info["outcome"]) == pytest.approx((twin.rewards[holder], task.outcome))
        assert info["closed"] == bool(twin.credits)
        return done, info

    def step_in_rounds(self):
        twin, names = self.twin, self.env.possible_agents
        assert [seat for seat, name in enumerate(names) if self.info[name]["acting"]] == list(twin.held)
        advice = self.ucb1.act(self.observation, self.info)
        actions = {
            seat: self.decide(task, self.observation[names[seat]], self.info[names[seat]], advice[names[seat]])
            for seat, task in twin.held.items()
        }
        self.observation, rewards, done, _, self.info = self.env.step({names[seat]: actions[seat] for seat in actions})
        info = self.info[names[0]]
        self.follow(actions, rewards, info)
        credits = np.column_stack([info["credits"], info["outcomes"]])
        assert_same_rows(credits[credits[:, 0] >= 0], twin.credits)
        assert info["team_reward"] == pytest.approx(sum(twin.rewards.values()))
        for seat, name in enumerate(names):
            assert rewards[name] == pytest.approx(sum(row[-1] for row in twin.credits if row[0] == seat))
            assert self.info[name]["invalid"] == (twin.referred.get(seat) == -1)
        return done[names[0]], info

    def decide(self, task, observation, info, advice):
        """Check what the holder is shown and what UCB1 advises. Returns that, another option, or any slot at all."""
        twin, options = self.twin, self.twin.options(task)
        assert (info["task"], info["topic"], info["hop"]) == (task.number, task.topic, len(task.slots))
        assert np.flatnonzero(info["action_mask"]).tolist() == options
        expected = np.zeros((4, self.width))
        for slot, seen in twin.remembered(task).items():
            n = len(seen)
            spread = np.std(seen, ddof=1) if n > 1 else 0
            expected[:, slot] = slot in options, (sum(seen) + 1) / (n + 2), (n + 1) ** -0.5, spread
        np.testing.assert_allclose(observation[:-2], expected.ravel(), atol=1e-5)
        index = twin.ucb1(task)
        assert index[advice] == pytest.approx(max(index.values()), abs=1e-5)
        return self.dice.choices([advice, self.dice.choice(options), self.dice.randrange(self.width)], [5, 4, 1])[0]

    def follow(self, actions, reward, info):
        """Have the twin and the agents take the step that the env has just taken."""
        twin, env, recorder, changed = self.twin, self.env.unwrapped, self.recorder.agent, None
        if "links" in info:
            links = [{slot: expert for slot, expert in enumerate(row) if expert >= 0} for row in info["links"].tolist()]
            changed = Generated(env.problem.expertise), links
        twin.step(actions, changed)
        assert np.flatnonzero(info.get("replaced", ())).tolist() == twin.replaced
        assert env.session.figures()[0] == pytest.approx(twin.regret, abs=1e-9)
        recorder.count = 0
        for agent in (self.ucb1, self.recorder):
            agent.observe(self.observation, reward, self.info)
        assert_same_rows(recorder.rows[: recorder.count], twin.feedback)


in_turns_and_rounds = pytest.mark.parametrize("in_rounds", [False, True], ids=["turns", "rounds"])


@in_turns_and_rounds
@pytest.mark.parametrize("seed", range(24))
def test_the_twin_agrees_step_by_step(seed, in_rounds):
    rules = {"horizon": 30 if in_rounds else 80, "budget": 2 + seed % 3, "always_refer": seed % 4 == 3}
    rules |= {"load_factor": 1.5, "load_window": (None, 24)[seed % 8 > 3]} if seed % 2 and seed > 5 else {}
    graph = nx.gnp_random_graph(8, 0.2 + 0.1 * (seed % 5), seed=seed)
    network = {"graph": graph} if seed % 6 else {"n_experts": 8}
    Comparison("ReferralNet-v0", seed, in_rounds, network | {"n_topics": 3}, rules).play()


@in_turns_and_rounds
@pytest.mark.parametrize("load_factor", [None, 1.25], ids=["unlimited", "limited"])
@pytest.mark.parametrize("budget", [2, 3])
@pytest.mark.parametrize("network", [{"n_experts": 8}, {"graph": nx.wheel_graph(8)}], ids=["generated", "wheel"])
def test_newcomers_start_afresh(network, budget, load_factor, in_rounds):
    setting = network | {"n_topics": 1, "max_neighbours": 7, "churn_share": 0.25}
    rules = {"horizon": 60, "budget": budget, "load_factor": load_factor, "churn_every": 12}
    Comparison("ReferralNet-v0", budget, in_rounds, setting, rules).play()


@in_turns_and_rounds
@pytest.mark.parametrize("always_refer", [False, True])
@pytest.mark.parametrize("budget", [2, 3])
@pytest.mark.parametrize("cost_weight", [0.1, 2.0])
def test_costs_count_in_outcomes_regret_and_feedback(cost_weight, budget, always_refer, in_rounds):
    dice, shape = np.random.default_rng(budget), (5, 2, 8)
    quality, cost = dice.random(shape) * (dice.random(shape) < 0.4), 3 * dice.random(shape)
    table = [
        {"expert": f"e{e}", "topic": f"t{t}", "task": f"{t}-{q}", "reward": quality[e, t, q], "cost": cost[e, t, q]}
        for e, t, q in np.ndindex(shape)
    ]
    setting = {"table": table, "holdout": 0, "cost_weight": cost_weight, "max_neighbours": 6, "solved_at": 1e-9}
    rules = {"horizon": 30, "budget": budget, "always_refer": always_refer}
    Comparison("ReferralTable-v0", budget, in_rounds, setting, rules, Recorded(quality, cost, cost_weight)).play()


@pytest.mark.parametrize("budget", [3, 4])
def test_a_chain_that_is_stranded_while_it_waits_is_credited(budget):
    setting = {"graph": nx.wheel_graph(8), "n_topics": 2, "max_neighbours": 7}
    rules = {"horizon": 40, "budget": budget, "always_refer": True, "load_factor": 1, "load_window": 20}
    assert Comparison("ReferralNet-v0", 0, True, setting, rules).play().n_stranded > 5
