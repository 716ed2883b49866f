"""The papers' figures and claims, at their full size of 30 instances."""

import pytest

from referral_envs import evaluate
from referral_envs.experiments.bandit import AT_50_000, AT_100_000, BANDIT, PAPERS, ROBUST


def means(agents, runs, at, **keywords):
    summary = evaluate(BANDIT, agents, runs, at, env_kwargs=keywords, jobs=1, progress=False).summary()
    return summary.set_index(["agent", "at"])


@pytest.mark.parametrize("n_subpar", [8, 5])
def test_regret_and_its_subpar_part_are_the_published_ones(n_subpar):
    ours = means(PAPERS, 30, 50_000, n_subpar=n_subpar)
    for agent, (total, subpar) in AT_50_000[f"{n_subpar} subpar arms"].items():
        assert ours["regret"][agent, 50_000] == pytest.approx(total, rel=0.06)
        assert ours["regret_subpar"][agent, 50_000] == pytest.approx(subpar, abs=150)


def test_naive_aggregation_alone_grows_linearly_on_the_papers_layout():
    regret = means(list(AT_100_000), 30, [50_000, 100_000], horizon=100_000)["regret"]
    assert regret["naive-agg", 100_000] > 1.9 * regret["naive-agg", 50_000]
    for agent in ("individual-ucb", "robust-agg-ucb"):
        assert regret[agent, 100_000] == pytest.approx(AT_100_000[agent], rel=0.06)


def test_opposed_groups_defeat_pooling_but_not_robust_aggregation():
    regret = means(["naive-agg", *ROBUST], 3, [25_000, 50_000], layout="opposed")["regret"]
    later = {agent: regret[agent, 50_000] - regret[agent, 25_000] for agent in ("naive-agg", *ROBUST)}
    assert later["naive-agg"] == pytest.approx(25_000 * 10 * 0.135, rel=0.05)  # half the players lose 0.9ε a round
    assert all(later[agent] < 0.15 * regret[agent, 25_000] for agent in ROBUST)


def test_the_rivals_beat_the_papers_best():
    regret = means(["robust-agg-ts", "thompson", "kl-ucb", "hier-ts"], 3, 50_000)["regret"].droplevel("at")
    assert (regret.drop("robust-agg-ts") < 0.7 * regret["robust-agg-ts"]).all()
