"""Tables that look comparable and are not, and intervals that must allow for what no split can show."""

import numpy as np
import pandas as pd
import pytest

from referral_envs import InputError, evaluate
from referral_envs.experts.table import read_table


def results(expert, rewards, kept=slice(None), **more):
    return pd.DataFrame({"expert": expert, "task": range(len(rewards)), "reward": rewards, **more})[kept]


def held_out(table, **keywords):
    found = evaluate("ReferralTable-v0", "best-by-topic", 10, 5, env_kwargs={"table": table, "router": True} | keywords)
    return found, found.summary().iloc[0]


def test_kinds_of_task_are_not_taken_for_shared_tasks_but_planned_reruns_are():
    dice = np.random.default_rng(0)
    log = pd.DataFrame(
        {"task": dice.integers(8, size=900), "expert": dice.choice(["a", "b"], 900), "reward": dice.random(900)}
    )
    with pytest.raises(InputError, match="kinds of task"):
        read_table(log)
    np.testing.assert_allclose(
        read_table(log, assignment="random").means()["mean"], log.groupby("expert")["reward"].mean()
    )
    for times in (lambda expert, task: 5 + 5 * expert, lambda expert, task: 5 + task):
        rows = [(e, q, dice.random()) for e in range(2) for q in range(8) for _ in range(times(e, q))]
        table = pd.DataFrame(rows[1:], columns=["expert", "task", "reward"])
        expected = table.groupby(["expert", "task"])["reward"].mean().groupby("expert").mean()
        np.testing.assert_allclose(read_table(table).means()["mean"], expected)


@pytest.mark.parametrize("graded", [False, True])
def test_a_log_of_escalations_is_refused_or_with_a_fallible_checker_admits_its_doubt(graded):
    dice = np.random.default_rng(0)
    easy = dice.random(2000) < 0.7
    small, large = (dice.random(2000) < np.where(easy, *chances) for chances in ((0.95, 0.1), (0.6, 0.3)))
    small, large = ((each + dice.random(2000)) / 2 if graded else 1.0 * each for each in (small, large))
    with pytest.raises(InputError, match="'large' got tasks by how the others did"):
        read_table(pd.concat([results("small", small), results("large", large, small < 0.5)]))
    passed = (small < 0.5) | (dice.random(2000) < 0.05)
    found = read_table(pd.concat([results("small", small), results("large", large, passed)])).means().iloc[0]
    assert graded or found["mean_low"] < large.mean() < found["mean_high"]


def test_a_large_correction_widens_the_interval_where_the_fit_has_the_wrong_form():
    dice, ease, covered = np.random.default_rng(0), np.repeat([2.5, -1.0], 300), []
    workers = {
        "good": (1, np.where(ease > 0, 0.9, 0.03)),
        "ok": (0, np.where(ease > 0, 0.03, 0.9)),
        "x": (0, 0.6),
        "y": (0, 0.6),
    }
    chances = {name: 1 / (1 + np.exp(-skill - ease)) for name, (skill, _) in workers.items()}
    for _ in range(40):
        parts = [
            results(name, dice.random(600) < chances[name], dice.random(600) < met)
            for name, (_, met) in workers.items()
        ]
        found = read_table(pd.concat(parts)).means().iloc[0]
        covered.append(found["mean_low"] < chances["good"].mean() < found["mean_high"])
    assert np.mean(covered) >= 0.9


def test_costs_allow_for_the_size_of_each_experts_tasks():
    dice, big = np.random.default_rng(0), np.arange(1000) >= 500
    table = pd.concat(
        results(name, dice.random(1000) < 0.8, own | (dice.random(1000) < 0.1), cost=price * np.where(big, 10, 1))
        for name, price, own in (("dear", 1, ~big), ("cheap", 0.5, big))
    )
    assert table.groupby("expert")["cost"].mean().idxmin() == "dear"
    assert read_table(table).means()["cost"].tolist() == pytest.approx([2.75, 5.5], rel=0.01)
    found, row = held_out(table, cost_weight=0.1)
    assert found.routes()["refer_to"].item() == "cheap" and row["holdout_cost"] == pytest.approx(2.75, rel=0.03)


def test_tasks_that_could_never_reach_an_expert_are_named_and_widen_its_held_out_interval():
    dice = np.random.default_rng(0)
    chance = np.where(dice.random(8000) < 0.09, 0, 0.5)
    small = dice.random(8000) < chance
    columns = {"expert": np.where(small, "small", "large"), "propensity": np.where(small, chance, 1 - chance)}
    found, row = held_out(columns | {"reward": dice.random(8000) < np.where(small, 0.9, 0.85)})
    assert "could never reach an expert" in repr(found) and row["holdout_reward_low"] < 0.91 * 0.9


def test_four_tasks_prove_nothing():
    table = [
        {"expert": e, "topic": topic, "task": q, "reward": e == topic} for e in "ab" for topic in "ab" for q in range(2)
    ]
    found = evaluate("ReferralTable-v0", None, 10, 5, env_kwargs={"table": table, "router": True})
    assert "Routing is not shown to be better" in repr(found)
