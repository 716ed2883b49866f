"""Scores, intervals, tests and ranks, on simulated regrets whose truth is known."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import SMALL, simulated

from baselines.referral.diel import Diel
from referral_envs import Results, evaluate
from referral_envs.evaluation import statistics

SCORES = ["score", "score_low", "score_high", "worst_score"]
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def test_holm_by_hand():
    np.testing.assert_allclose(statistics.holm([0.04, 0.01, 0.03, 0.5]), [0.09, 0.04, 0.09, 0.5])


def test_half_the_regret_scores_one_and_agents_are_ranked_within_their_information():
    base = np.random.default_rng(0).lognormal(5, 0.3, (4, 20))
    noise = np.random.default_rng(1).lognormal(0, 0.05, (3, 4, 20))
    regrets = {
        "diel": base,
        "twin": base,
        "half": base / 2,
        "worse": 3 * base * noise[0],
        "shares": base / 8,
        "oracle": 0 * base,
    }
    results = simulated(regrets, sharing={"shares": "all"})
    ranking = results.ranking().set_index("agent")
    assert ranking["score"][["diel", "half", "shares"]].tolist() == pytest.approx([0, 1, 3])
    assert ranking["rank"].dropna().to_dict() == {"half": 1, "diel": 2, "twin": 2, "worse": 4, "shares": 1}
    assert results.table()["rank"].tolist() == ["1", "2=", "2=", "4", "1", "bound"]
    pairs = results.pairs().set_index(["agent", "other"])
    assert pairs["wins"]["diel", "twin"] == 0.5 and pairs["wins"]["diel", "worse"] == 1 and len(pairs) == 6
    assert ranking["tied_with"][["half", "diel", "twin"]].tolist() == ["", "twin", "diel"]


def test_one_bad_task_counts_and_is_named():
    base = np.random.default_rng(0).lognormal(5, 0.3, (4, 5))
    row = simulated({"diel": base, "gambler": base * [[0.5], [0.5], [32], [0.5]]}).ranking().iloc[1]
    assert (row["agent"], row["worst_task"]) == ("gambler", "task 2")
    assert [row["score"], row["worst_score"]] == pytest.approx([(1 + 1 - 5 + 1) / 4, -5])


def test_the_probability_of_improvement_is_mann_and_whitneys_as_in_rliable():
    first, second = np.random.default_rng(0).integers(1, 9, (2, 3, 11)).astype(float)
    results = simulated({"diel": first, "other": second})
    by_task = [stats.mannwhitneyu(theirs, ours).statistic / 11**2 for ours, theirs in zip(first, second, strict=True)]
    assert results.pairs()["improvement"].item() == pytest.approx(np.mean(by_task))
    assert results.compare()["improvement"].tolist() == pytest.approx(by_task)


def test_the_interval_is_that_of_a_jackknife_written_out():
    own, reference = np.random.default_rng(0).lognormal(5, 0.5, (2, 3, 6))

    def score(runs):
        return np.log2(reference[:, runs].mean(axis=1) / own[:, runs].mean(axis=1)).mean()

    everything = score(list(range(6)))
    pseudo = [6 * everything - 5 * score(list(runs)) for runs in itertools.combinations(range(6), 5)]
    row = simulated({"diel": reference, "own": own}).ranking().set_index("agent").loc["own"]
    assert [row["score_low"], row["score_high"]] == pytest.approx(
        stats.t.interval(0.95, 5, everything, stats.sem(pseudo))
    )


def field(seed, runs):
    """Agents that are close together, on tasks that differ in how hard each run is."""
    dice = np.random.default_rng(seed)
    hardness = dice.lognormal(5, 0.4, (dice.integers(1, 5), max(runs)))
    names = ["diel", *(f"agent {number}" for number in range(1, len(runs)))]
    return {
        name: (hardness * dice.lognormal(dice.normal(0, 0.2), dice.uniform(0.01, 0.4), hardness.shape))[:, :n]
        for name, n in zip(names, runs, strict=True)
    }


@seeded
@given(st.integers(0, 10**6), st.lists(st.integers(1, 12), min_size=2, max_size=7))
def test_ranks_are_in_the_order_of_the_scores_and_an_added_entry_moves_nobody_elses_figures(seed, runs):
    regrets = field(seed, runs)
    added = list(regrets)[-1]
    after, before = simulated(regrets), simulated({name: each for name, each in regrets.items() if name != added})
    ranking = after.ranking()
    assert ranking["rank"].tolist() == list(range(1, len(runs) + 1)) and ranking["score"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(
        ranking.set_index("agent").drop(added)[SCORES], before.ranking().set_index("agent")[SCORES], check_exact=True
    )
    kept = after.pairs().query("other != @added").drop(columns="p_holm").to_dict("records")
    np.testing.assert_equal(kept, before.pairs().drop(columns="p_holm", errors="ignore").to_dict("records"))


@seeded
@given(st.integers(0, 10**6), st.integers(1, 12))
def test_ties_agree_with_the_tests_and_with_every_interval(seed, runs):
    results = simulated(field(seed, [runs] * 5))
    ranking = results.ranking().set_index("agent")
    for pair in results.pairs().itertuples():
        one, other = ranking.loc[pair.agent], ranking.loc[pair.other]
        assert pair.difference == pytest.approx(one["score"] - other["score"])
        assert pair.told_apart == (pair.p < 0.05) == (pair.difference_low > 0 or pair.difference_high < 0)
        assert pair.told_apart == (pair.other not in one["tied_with"]) == (pair.agent not in other["tied_with"])
        assert pair.told_apart or not (one["score_low"] > other["score_high"] or other["score_low"] > one["score_high"])


@pytest.mark.parametrize("runs", [2, 3, 5, 8])
@pytest.mark.parametrize("independent", [6, 1])
def test_intervals_cover_95_percent(runs, independent):
    dice, truth = np.random.default_rng(runs), np.array([-0.5, 0.2, 0.4, 1.0, 1.1, 2.0])
    covered = []
    for _ in range(1000):
        hardness = dice.lognormal(5, 0.4, (6, runs))
        luck = dice.lognormal(0, 0.25, (2, independent, runs))  # with 1, an agent has the same luck on every task
        found = statistics.mean_score(
            list(zip(hardness * luck[0] / 2 ** truth[:, None], hardness * luck[1], strict=True))
        )
        covered.append(found.low <= truth.mean() <= found.high)
    assert 0.93 < np.mean(covered) < 0.97


def test_runs_with_no_spread_prove_nothing_until_there_are_six():
    for runs in (1, 2, 5, 6):
        results = simulated({"diel": np.full((1, runs), 4.0), "half": np.full((1, runs), 2.0)})
        assert results.pairs()["told_apart"].item() == results.ranking()["score_low"].notna().all() == (runs == 6)


def test_an_agent_that_lacks_a_task_is_not_ranked_and_nobody_is_without_the_reference():
    regrets = field(3, [4] * 3)
    whole = simulated({name: np.vstack([each, each]) for name, each in regrets.items()})
    partial = Results(entry for entry in whole.entries if (entry.agent, entry.task.name) != ("agent 1", "task 1"))
    row = partial.ranking().iloc[-1]
    assert (row["agent"], row["note"]) == ("agent 1", "lacks task 1") and row[["rank", *SCORES]].isna().all()
    for text in (partial.to_markdown(), partial.to_html(), repr(partial)):
        assert "not ranked" in text and "lacks task 1" in text
    assert "not played" in partial.to_latex()
    orphans = Results(entry for entry in whole.entries if (entry.agent, entry.task.name) != ("diel", "task 1"))
    assert orphans.ranking()["rank"].isna().all() and "no runs of diel" in orphans.ranking()["note"].iloc[-1]
    assert "Nothing is ranked" in orphans.to_html()


def test_versions_of_a_suite_are_ranked_apart():
    old, new = simulated(field(1, [3] * 2)), simulated(field(2, [3] * 3))
    retitled = [dataclasses.replace(entry.task, suite="mine, version 2", digest="new") for entry in new.entries]
    both = old.merge(
        Results(dataclasses.replace(entry, task=task) for entry, task in zip(new.entries, retitled, strict=True))
    )
    assert both.ranking().groupby("family")["rank"].count().to_dict() == {
        "referral": 2,
        "referral (mine, version 2)": 3,
    }


def test_the_reference_is_found_by_what_it_is():
    def scores(agents):
        results = evaluate("ReferralNet-v0", agents | {"ours": "dmt"}, 3, env_kwargs=SMALL["ReferralNet-v0"], jobs=1)
        return results.scores().set_index("agent").loc["ours", ["reference", "score"]].tolist()

    expected = scores({"diel": "diel"})[1]
    for same in ("diel", "diel,c=1", Diel, "baselines.referral.diel:Diel"):
        assert scores({"diel": "random", "DIEL": same}) == ["DIEL", expected]
    assert np.isnan(scores({"diel": "diel,c=0.65"})[1])


def test_where_less_is_better_the_agent_with_less_wins():
    table = {"task": range(8), "good": [0.1] * 8, "bad": [0.6] * 8}
    keywords = {"table": table, "reward_range": [1, 0], "router": True, "horizon": 20}
    row = evaluate("ReferralTable-v0", ["oracle", "random"], 3, env_kwargs=keywords).compare("reward").iloc[0]
    assert row["difference"] < 0 and row["wins"] == row["improvement"] == 1
