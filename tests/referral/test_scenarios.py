"""Generated scenarios against the paper's figures, and users' own graphs and expertise."""

import gymnasium as gym
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from referral_envs import InputError, evaluate
from referral_envs.referral.network import truncated_mean


def problem(**keywords):
    return gym.make("ReferralNet-v0", **{"instance": 0} | keywords).unwrapped.problem


def degrees(instances, **keywords):
    env = gym.make("ReferralNet-v0", **keywords)
    found = [env.reset(seed=0, options={"instance": instance})[1]["links"] for instance in range(instances)]
    assert all((np.diff(np.where(links < 0, 10**7 + np.arange(48), links)) > 0).all() for links in found)  # ascending
    return np.concatenate([(links >= 0).sum(axis=1) for links in found])


def test_the_degree_is_the_papers_at_any_size():
    usual = degrees(1000)
    assert usual.mean() == pytest.approx(16.05, abs=0.3) and usual.std() == pytest.approx(4.99, abs=0.25)
    assert degrees(60, n_experts=1000).mean() == pytest.approx(16.05, abs=1.2)


def test_links_beyond_the_width_are_not_formed():
    assert max(degree for _, degree in problem(max_neighbours=5).graph.degree) == 5


@pytest.mark.parametrize(("mu", "sigma"), [(0.0, 0.2), (0.1, 0.15), (0.97, 0.05), (0.5, 0.01)])
def test_expertise_is_the_truncated_normals_mean(mu, sigma):
    assert truncated_mean(mu, sigma) == pytest.approx(stats.truncnorm.mean(-mu / sigma, (1 - mu) / sigma, mu, sigma))


def test_the_papers_table_2_at_500_and_1000_samples():
    paper = {
        "oracle": (79.47, 79.31),
        "diel": (67.73, 73.35),
        "dmt": (70.63, 73.06),
        "ucb1": (57.78, 59.60),
        "random": (54.48, 54.46),
    }
    summary = evaluate("ReferralNet-v0", list(paper), runs=300, at=[500, 1000]).summary()
    np.testing.assert_allclose(100 * summary["accuracy"], np.ravel(list(paper.values())), atol=1)


def test_the_papers_myopic_oracle_with_budget_3():
    summary = evaluate(
        "ReferralNet-v0", ["oracle-myopic", "oracle"], runs=400, at=[100], env_kwargs={"budget": 3}
    ).summary()
    myopic, oracle = 100 * summary["accuracy"]
    assert myopic == pytest.approx(93.05, abs=0.5) and oracle > myopic + 1


def test_a_users_graph_sets_the_size_and_widens_the_slots():
    env = gym.make("ReferralNet-v0", graph=nx.star_graph(70), instance=0)
    assert env.action_space.n == 70 and env.observation_space.shape == (282,)
    assert nx.utils.graphs_equal(env.unwrapped.problem.graph, nx.star_graph(70))
    assert sorted(problem(graph=nx.DiGraph([(0, 1), (1, 1), (2, 1)])).graph.edges) == [(0, 1), (1, 2)]
    assert problem(graph=[[10, 9], [9, 100]]).experts == ["9", "10", "100"]


def test_expertise_and_graph_are_matched_by_name():
    expertise = pd.DataFrame({"law": [0.1, 0.2, 0.3]}, index=["zoe", "amy", "bob"])
    found = problem(expertise=expertise, graph=[["bob", "zoe"]])
    assert list(found.graph.edges) == [(0, 2)] and (found.experts, found.topics) == (["zoe", "amy", "bob"], ["law"])
    np.testing.assert_array_equal(found.expertise, expertise)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"expertise": [[0.5, 1.5]]}, r"1.5 for expert 0 on topic 1"),
        ({"expertise": [[np.nan]]}, "expertise"),
        ({"expertise": []}, "expertise"),
        ({"expertise": [[0.5]], "n_experts": 3}, "n_experts is 3"),
        ({"expertise": [[0.5]] * 2, "graph": nx.path_graph(3)}, "graph has 3 nodes"),
        ({"expertise": [[0.5]] * 2, "graph": [["b", "a"]]}, "unclear which row"),
        ({"graph": nx.Graph()}, "no (nodes|links)"),
        ({"budget": 5}, "budget"),
        ({"n_experts": 0}, "n_experts"),
        ({"n_experts": 10**6, "n_topics": 10**5}, "GB of memory"),
        ({"churn_every": 10}, "without churn_share"),
        ({"load_factor": 0.5}, "load_factor"),
        ({"always_refer": "maybe"}, "always_refer"),
    ],
)
def test_impossible_keywords(keywords, cause):
    with pytest.raises(InputError, match=cause):
        gym.make("ReferralNet-v0", **keywords)
