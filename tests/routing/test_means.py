"""What `read_table` makes of tables, crowd work and logs, and what it refuses."""

import numpy as np
import pandas as pd
import pytest

from referral_envs import InputError, evaluate
from referral_envs.experts.table import read_table

SKILL = np.array([[0.45, 0.6, 0.5], [0.7, 0.55, 0.65], [0.55, 0.35, 0.6]])
"""Experts × topics. A task's ease adds ±0.25."""
SHARES = np.array([0.5, 0.3, 0.2])
TIDY = ["expert", "task", "reward"]


def logged(dice, n=1200, floor=0.1):
    """Easy tasks mostly go to the first expert, and hard ones to the second, who is best."""
    topic, easy = dice.choice(3, n, p=SHARES), dice.integers(2, size=n)
    chances = np.full((n, 3), floor)
    chances[np.arange(n), 1 - easy] = 1 - 2 * floor
    expert = (chances.cumsum(axis=1) > dice.random((n, 1))).argmax(axis=1)
    reward = dice.random(n) < SKILL[expert, topic] + 0.5 * easy - 0.25
    columns = {"expert": expert, "topic": topic, "task": range(n), "reward": reward}
    return pd.DataFrame(columns | {"propensity": chances[np.arange(n), expert]})


def crowd(dice, n=600):
    """Graded work: each task goes to two workers, and the better ones get the harder tasks."""
    skill, ease = np.linspace(0.4, 0.6, 6), np.sort(dice.uniform(-0.3, 0.3, n))[::-1]
    rows = [
        (worker, task, skill[worker] + ease[task] + dice.uniform(-0.05, 0.05))
        for task in range(n)
        for worker in (task * 5 // n, task * 5 // n + 1)
    ]
    return pd.DataFrame(rows, columns=TIDY), skill + ease.mean()


@pytest.mark.parametrize("seed", range(5))
def test_a_complete_table_agrees_with_pandas_in_the_users_units(seed):
    dice = np.random.default_rng(seed)
    rows = [(e, t, q) for e in "abc" for t in "xyz" for q in range(2 + "xyz".index(t) * seed) for _ in range(2)]
    rows = pd.DataFrame(rows, columns=["expert", "topic", "task"])
    rows = rows.assign(reward=dice.uniform(1, 10, len(rows)), cost=dice.random(len(rows)))
    table = read_table(rows, reward_range=[10, 1] if seed % 2 else [1, 10])
    for by_topic, keys in ((False, ["expert"]), (True, ["expert", "topic"])):
        means = table.means(by_topic)
        np.testing.assert_allclose(means[["mean", "cost"]], rows.groupby(keys)[["reward", "cost"]].mean())
        assert list(means["rows"]) == list(rows.groupby(keys).size())
        assert (means["mean_low"] < means["mean"]).all() and (means["mean"] < means["mean_high"]).all()
    assert table.topic_weights == pytest.approx(rows["topic"].value_counts(normalize=True).to_dict())
    equal = read_table(rows, reward_range=[1, 10], topic_weights="equal").means()["mean"]
    np.testing.assert_allclose(equal, rows.groupby(["expert", "topic"])["reward"].mean().groupby("expert").mean())


@pytest.mark.parametrize("dropped", [[], ["task"]])
def test_a_log_is_weighted_by_its_propensities(dropped):
    log = logged(np.random.default_rng(0)).drop(columns=dropped)
    table, weighted = read_table(log), log.assign(weight=1 / log["propensity"], total=log["reward"] / log["propensity"])
    for by_topic, keys in ((False, ["expert"]), (True, ["expert", "topic"])):
        sums = weighted.groupby(keys)[["total", "weight"]].sum()
        np.testing.assert_allclose(table.means(by_topic)["mean"], sums["total"] / sums["weight"])
    assert log.groupby("expert")["reward"].mean().argmax() == 0 and table.means()["mean"].argmax() == 1


def test_a_logs_intervals_cover_the_truth():
    dice, truth = np.random.default_rng(0), SKILL @ SHARES
    means = [read_table(logged(dice)).means() for _ in range(300)]
    assert 0.93 <= np.mean([(each["mean_low"] <= truth) & (truth <= each["mean_high"]) for each in means]) <= 0.97


def test_held_out_scores_of_a_log_with_many_thin_topics_are_not_biased():
    dice, errors = np.random.default_rng(0), []
    for seed in range(30):
        log = logged(dice, 1500).assign(topic=dice.integers(40, size=1500))
        keywords = {"table": log, "router": True, "horizon": 1}
        results = evaluate("ReferralTable-v0", "best-single", 4, 1, seed, keywords, jobs=1)
        chosen = results.details("routes").groupby("run")["refer_to"].agg(lambda names: int(names.mode()[0]))
        errors.append(results.summary()["holdout_reward"].item() - (SKILL @ SHARES)[chosen].mean())
    assert np.mean(errors) == pytest.approx(0, abs=0.025)


def test_crowd_work_allows_for_each_tasks_difficulty():
    rows, truth = crowd(np.random.default_rng(0))
    assert rows.groupby("expert")["reward"].mean().is_monotonic_decreasing  # the very opposite of the truth
    np.testing.assert_allclose(read_table(rows).means()["mean"], truth, atol=0.015)
    keywords = {"table": rows, "router": True, "horizon": 5}
    results = evaluate("ReferralTable-v0", "best-single", 10, 5, env_kwargs=keywords)
    assert results.routes()["refer_to"].item() == "5" and "each task's difficulty" in repr(results)
    assert results.summary()["holdout_reward"].item() == pytest.approx(truth[5], abs=0.02)
    plain = read_table(rows, assignment="random").means()["mean"]
    np.testing.assert_allclose(plain, rows.groupby("expert")["reward"].mean())


def test_the_intervals_of_crowd_work_cover_the_truth():
    dice, hits = np.random.default_rng(0), []
    for _ in range(150):
        skill, ease = np.linspace(0.35, 0.65, 6), dice.uniform(-0.3, 0.3, 200)
        rows = [(e, q, dice.random() < skill[e] + ease[q]) for q in range(200) for e in dice.permutation(6)[:3]]
        means = read_table(pd.DataFrame(rows, columns=TIDY)).means()
        hits.append((means["mean_low"] <= skill) & (skill <= means["mean_high"]))
    assert 0.93 <= np.mean(hits) <= 0.97


def test_experts_who_met_other_tasks_are_refused_unless_that_was_at_random():
    log = logged(np.random.default_rng(0)).drop(columns="propensity")
    one_shared = pd.concat([log, log.head(1).assign(expert=0), log.head(1).assign(expert=1)])
    camps = pd.DataFrame([(e, e // 2 * 50 + q, 1) for e in range(4) for q in range(50)], columns=TIDY)
    bridged = pd.concat([camps, pd.DataFrame([(e, -1, 1) for e in range(4)], columns=TIDY)])
    by_topic = log.assign(expert=log["topic"])
    for rows in (log, log.drop(columns="task"), one_shared, camps, bridged, by_topic, by_topic.drop(columns="task")):
        with pytest.raises(InputError, match=r'comparable tasks.*propensity column.*assignment="random"'):
            read_table(rows)
        means = read_table(rows, assignment="random").means(by_topic=True)["mean"]
        plain = rows.groupby([name for name in ("expert", "topic") if name in rows])["reward"].mean()
        np.testing.assert_allclose(means, plain, atol=0.01)


def test_a_table_without_tasks_is_taken_as_a_test_if_the_experts_have_equally_many_rows():
    rows = [
        (name, topic, score) for name in "ab" for topic, n in (("x", 3), ("y", 1)) for score in np.linspace(0, 1, n)
    ]
    table = read_table(pd.DataFrame(rows, columns=["expert", "topic", "reward"]))
    assert table.topic_weights == {"x": 0.75, "y": 0.25} and list(table.means()["mean"]) == [0.375, 0.375]
    summary = {"topic": ["x", "y"], "a": [0.9, 0.5], "b": [0.89, 0.6]}
    routes = evaluate("ReferralTable-v0", "random", 1, 1, env_kwargs={"table": summary, "router": True}).routes()
    assert list(routes["refer_to"]) == ["a", "b"]


def test_a_stray_worker_is_left_out_and_named():
    stray = pd.DataFrame({"expert": "stray", "task": [-1, -2], "reward": 1})
    rows = pd.concat([crowd(np.random.default_rng(0))[0], stray])
    results = evaluate("ReferralTable-v0", "random", 1, 1, env_kwargs={"table": rows, "router": True})
    assert "cannot be compared with the others': stray on all" in repr(results)
    assert "stray" not in set(results.experts()["expert"]) and results.routes()["refer_to"].item() == "5"


@pytest.mark.parametrize(("floor", "n"), [(0.0, 1200), (0.0005, 1200), (0.0005, 20_000)])
def test_a_log_with_too_little_overlap_is_refused(floor, n):
    for seed in range(10):
        with pytest.raises(InputError, match=r"too little overlap.*fair chance"):
            read_table(logged(np.random.default_rng(seed), n, floor))


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"topic_weights": "rows"}, 'must be "tasks", "equal" or a mapping'),
        ({"topic_weights": "given"}, 'must be "tasks", "equal" or a mapping'),
        ({"topic_weights": [1, 2]}, 'must be "tasks", "equal" or a mapping'),
        ({"topic_weights": {"x": 1}}, "no weight for 'law'"),
        ({"topic_weights": {"x": 1, "lav": 1}}, "did you mean law"),
        ({"topic_weights": {"x": 1, "law": -1}}, "at least 0"),
        ({"topic_weights": {"x": 1, "law": np.nan}}, "at least 0"),
        ({"topic_weights": {"x": 0, "law": 0}}, "all 0"),
        ({"solved_at": 0}, "better than the worst"),
        ({"solved_at": 7}, "no better than the best, 1"),
        ({"solved_at": "high"}, "solved_at must be"),
        ({"assignment": "randomly"}, "did you mean random"),
    ],
)
def test_impossible_keywords(keywords, cause):
    with pytest.raises(InputError, match=cause):
        read_table({"topic": ["x", "law"], "task": [1, 2], "a": [1, 0], "b": [0.5, 1]}, **keywords)
