"""Recorded experts against a plain statement of how a table is replayed: ragged tables, logs, thresholds and units."""

import collections
import copy
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pettingzoo
import pytest
from support import small_table

import baselines
from referral_envs import evaluate

ID = "ReferralTable-v0"


def ragged(seed):
    """Repeated rows, missing cells, and for every other seed an expert who never met one topic."""
    dice = np.random.default_rng(seed)
    rows = pd.DataFrame(small_table(seed) + small_table(seed + 100)[::3])
    rows["cost"] = dice.random(len(rows)).round(2)
    absent = (rows["expert"] == "e3") & (rows["topic"] == "t1") & (seed % 2 == 0)
    return rows[(dice.random(len(rows)) < 0.8) & ~absent]


def answers(rows, solved_at):
    """For each topic, task and expert: (mean reward, chance of failing, reward from failures, cost)."""
    rows = rows.assign(miss=rows["reward"] < solved_at)
    rows = rows.assign(partial=rows["reward"] * rows["miss"])
    cells = rows.groupby(["topic", "task", "expert"])[["reward", "miss", "partial", "cost"]].mean()
    found = {}
    for topic in rows["topic"].unique():
        own = cells.loc[topic]
        tasks, by_task = own.index.get_level_values(0), own.groupby("task").mean()
        design = pd.concat([pd.get_dummies(own.index.get_level_values(level)) for level in (0, 1)], axis=1)
        effects = pd.Series(np.linalg.lstsq(design.to_numpy(float), own["reward"])[0], design.columns)
        sizes, x = np.zeros(design.shape[1]), design.to_numpy(float)
        for _ in range(30):  # Poisson regression of the costs, by Newton's method
            fitted = np.exp(x @ sizes)
            sizes += np.linalg.lstsq(x.T * fitted @ x, x.T @ (own["cost"].to_numpy() - fitted))[0]
        sizes = pd.Series(np.exp(sizes), design.columns)
        for expert in rows["expert"].unique():
            met = own.xs(expert, level=1) if expert in effects else own.iloc[:0].droplevel(1)
            missing, tilt = sorted(set(tasks) - set(met.index)), -1.0
            if len(met) and missing:
                wanted, others = (
                    np.clip(effects[expert] + effects[missing].mean(), 0, 1),
                    by_task["reward"][missing].mean(),
                )
                tilt = (wanted - others) / (1 - others if wanted > others else others or 1)
            cost = cells.xs(expert, level=2)["cost"].mean()
            cost = min(sizes[expert] * sizes[missing].mean(), cells["cost"].max()) if len(met) else cost
            for task in missing:
                kept = by_task.loc[task].to_numpy()[:3] * (1 - abs(tilt))
                found[topic, task, expert] = [*(kept + np.array([max(tilt, 0), max(-tilt, 0), 0])), cost]
            found |= {(topic, task, expert): list(cell) for task, cell in met.iterrows()}
    return found


@pytest.mark.parametrize("seed", range(12))
def test_regret_agrees_with_brute_force_on_ragged_tables(seed):
    dice, rows = np.random.default_rng(seed), ragged(seed)
    budget, always_refer, weight, solved_at = 2 + seed % 3, seed % 4 == 1, 0.5 * (seed > 5), (1e-6, 0.4)[seed % 5 > 1]
    keywords = {"budget": budget, "always_refer": always_refer, "cost_weight": weight, "solved_at": solved_at}
    env, cells = gym.make(ID, table=rows, holdout=0, horizon=12, **keywords), answers(rows, solved_at)

    def worths(chain, topic):
        own = rows[rows["topic"] == topic]
        tasks, found = sorted(set(own["task"])), {}
        failed = [np.prod([cells[topic, task, tried][1] for tried in chain[always_refer:]]) for task in tasks]
        for expert in set(own["expert"]) - set(chain):
            means = [cells[topic, task, expert] for task in tasks]
            reward, miss, partial, cost = np.average(means, axis=0, weights=failed if any(failed) else None)
            later = worths([*chain, expert], topic) if len(chain) + 1 < budget else {}
            found[expert] = reward - weight * cost + (miss * max(later.values()) - partial if later else 0)
        return found

    (_, info), done, chain, total, known = env.reset(seed=seed), False, [], 0.0, {}
    while not done:
        topic, chain = f"t{info['topic']}", [*chain[: info["hop"]], f"e{info['expert']}"]
        worth = known[topic, *chain] = known.get((topic, *chain)) or worths(chain, topic)
        assert info["action_mask"].sum() == len(worth)
        _, _, done, _, info = env.step(dice.choice(np.flatnonzero(info["action_mask"])))
        total += max(worth.values()) - worth[f"e{info['referred']}"]
        assert env.unwrapped.session.figures()[0] == pytest.approx(total, abs=1e-7)


@pytest.mark.parametrize("seed", range(2))
def test_a_replay_earns_what_regret_and_the_truth_say(seed):
    keywords = {"table": ragged(seed), "holdout": 0, "solved_at": 0.4, "cost_weight": 0.2, "horizon": 100}
    expertise = gym.make(ID, **keywords).unwrapped.problem.expertise
    weights = ragged(seed).groupby("topic")["task"].nunique()
    routed = evaluate(ID, "random", 200, 100, env_kwargs=keywords | {"router": True}).summary()
    offered = expertise.sum(axis=0) / (expertise > 0).sum(axis=0)
    assert routed["reward"].item() == pytest.approx(np.average(offered, weights=weights), abs=0.004)
    best, blind = (
        evaluate(ID, ["oracle", "random"], 200, 100, env_kwargs=keywords | {"budget": 4}).summary().itertuples()
    )
    assert best.net - blind.net == pytest.approx(blind.regret / 500, rel=0.06)


@pytest.mark.parametrize("n_experts", [4, 30])
def test_a_cascades_evidence_agrees_with_brute_force(n_experts):
    dice = np.random.default_rng(0)
    rows = [(f"e{e}", "t", f"q{q}") for q in range(150) for e in dice.permutation(n_experts)[:3]]
    rows = pd.DataFrame(rows, columns=["expert", "topic", "task"])
    rows = rows.assign(reward=dice.integers(5, size=len(rows)) / 4, cost=dice.random(len(rows)))
    cells, tasks, met = answers(rows, 0.4), rows["task"].unique(), rows.set_index(["expert", "task"])["reward"]
    routes = evaluate(ID, "random", 1, 1, env_kwargs={"table": rows, "solved_at": 0.4}).routes()
    assert len(routes) == n_experts
    for route in routes.itertuples():
        failed = [cells["t", task, route.expert][1] for task in tasks]
        mean, _, _, cost = np.average([cells["t", task, route.refer_to] for task in tasks], axis=0, weights=failed)
        both = (met[route.expert].reindex(met[route.refer_to].index) < 0.4).sum()
        assert route.rows == both and (not both or (route.mean, route.cost) == pytest.approx((mean, cost)))


def test_the_answer_finally_given_is_the_one_that_counts():
    table = {"task": ["q"], "a": [0.3], "b": [0.2], "c": [0.1]}
    keywords = {"table": table, "solved_at": 0.5, "budget": 3, "horizon": 2, "graph": [("a", "b"), ("b", "c")]}
    for seed in range(4):
        env, chains = gym.make(ID, **keywords), []
        (_, info), done, earned = env.reset(seed=seed), False, 0.0
        while not done:
            _, reward, done, _, info = env.step(int(info["action_mask"].argmax()))
            earned += reward
            if info["closed"]:
                chains.append((0.3, 0.2, 0.1)[info["referred"]])
                assert earned == pytest.approx(info["outcome"]) == pytest.approx(chains[-1])
                earned = 0.0
        curves = env.unwrapped.session.history()[-1]
        assert (curves["reward"], curves["accuracy"]) == pytest.approx((np.mean(chains), 0))


def replayed(expert, steps=12_000, **keywords):
    env, seen = gym.make(ID, router=True, holdout=0, horizon=steps, **keywords), collections.Counter()
    env.reset(seed=0)
    for _ in range(steps):
        _, reward, _, _, info = env.step(expert)
        seen[info["last_topic"], reward] += 1 / steps
    return seen


def test_repeated_rows_are_sampled_and_topics_arrive_by_their_weights():
    rows = [("a", "x", "1", 0.2), ("a", "x", "1", 0.4), ("a", "x", "2", 0.9), ("a", "y", "3", 1.0)]
    table = pd.DataFrame(rows, columns=["expert", "topic", "task", "reward"])
    for topic_weights, x in (("tasks", 2 / 3), ("equal", 1 / 2), ({"x": 1, "y": 9}, 0.1)):
        expected = {(0, 0.2): x / 4, (0, 0.4): x / 4, (0, 0.9): x / 2, (1, 1.0): 1 - x}
        assert replayed(0, table=table, topic_weights=topic_weights) == pytest.approx(expected, abs=0.015)
    assert set(replayed(0, 200, table=table, topic_weights={"x": 0, "y": 1})) == {(1, 1.0)}


def test_a_logs_rows_are_replayed_by_their_weights():
    rows = [("a", 0.25, 0.8)] * 8 + [("b", 1.0, 0.2)] * 2 + [("a", 0.75, 0.2)] * 2 + [("b", 0.0, 0.8)] * 8
    log = pd.DataFrame(rows, columns=["expert", "reward", "propensity"])
    for table in (log, log.assign(task=range(20))):
        assert replayed(0, table=table) == pytest.approx({(0, 0.25): 0.5, (0, 0.75): 0.5}, abs=0.015)


def test_an_absent_expert_cannot_be_asked_in_rounds_either_and_is_not_free_when_it_tries_first():
    rows = [(name, topic, 0, 0, cost) for name, cost in (("a", 1), ("b", 1), ("c", 7)) for topic in "xy"][:-1]
    table = pd.DataFrame(rows, columns=["expert", "topic", "task", "reward", "cost"])
    env = pettingzoo.make("parallel", ID, table=table, horizon=30)
    _, infos = env.reset(seed=0)
    while env.agents:
        assert all(
            info["action_mask"].sum() == 2 - (info["topic"] == 1) for info in [*infos.values()][:2] if info["acting"]
        )
        infos = env.step({agent: int(infos[agent]["action_mask"].argmax()) for agent in env.agents})[4]
    keywords = {"table": table, "topic_weights": {"x": 0, "y": 1}, "horizon": 100}
    assert evaluate(ID, "random", 50, 100, env_kwargs=keywords).summary()["cost"].item() == pytest.approx(4, abs=0.1)


def test_the_advice_follows_the_routes_step_by_step_and_survives_copying():
    keywords = {"table": ragged(0), "holdout": 0, "horizon": 40, "cost_weight": 0.3}
    routes = evaluate(ID, "random", 1, env_kwargs=keywords).routes().set_index(["expert", "topic"])["refer_to"]
    first = gym.make(ID, **keywords)
    start = first.reset(seed=0)
    for env in (copy.deepcopy(first), pickle.loads(pickle.dumps(first)), first):
        agent, (observation, info), done = baselines.make("best-by-topic", env, seed=0), start, False
        while not done:
            observation, _, done, _, info = env.step(agent.act(observation, info))
            assert f"e{info['referred']}" == routes[f"e{info['referrer']}", f"t{info['last_topic']}"]


def test_the_advice_follows_drift_and_new_links():
    table = {"task": range(50), **{name: [0.5] * 50 for name in "abcdef"}}
    keywords = {"table": table, "horizon": 200, "drift": 0.3, "drift_every": 10, "always_refer": True}
    keywords |= {"graph": [("a", "b"), ("c", "d"), ("e", "f")], "new_links": 1, "new_links_every": 20}
    regret = evaluate(ID, ["best-by-topic", "best-single", "random"], 3, 200, env_kwargs=keywords).summary()["regret"]
    assert regret[0] == regret[1] == 0 and regret[2] > 50
