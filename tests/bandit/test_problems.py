"""The layouts, a user's own means, and what is refused."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from referral_envs import InputError
from referral_envs.bandit.problem import generate

ID = "MultiplayerBandit-v0"


def problem(**keywords):
    return gym.make(ID, **{"instance": 0} | keywords).unwrapped.problem


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(1, 30), st.integers(1, 40), st.integers(0, 160), st.integers(0, 2**63 - 1), st.data())
def test_the_paper_layout_keeps_to_epsilon_and_has_the_asked_subpar_arms(players, arms, thousandths, instance, data):
    epsilon, n_subpar = thousandths / 1000, data.draw(st.integers(0, arms - 1))
    means = generate("paper", players, arms, epsilon, n_subpar, instance)
    assert means.shape == (players, arms)
    assert means.min() >= 0 and means.max() <= 1
    assert np.abs(means - means[0]).max() <= epsilon / 2
    assert (means.max(axis=1, keepdims=True) - means > 5 * epsilon).any(axis=0).sum() == n_subpar


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(["uniform", "lower-bound", "opposed"]), st.integers(2, 30), st.integers(1, 1000), st.integers(0))
def test_the_other_layouts_keep_to_epsilon(layout, players, thousandths, instance):
    means = generate(layout, players, 2 if layout == "lower-bound" else 7, thousandths / 1000, 8, instance)
    assert means.min() >= 0 and means.max() <= 1
    assert np.ptp(means, axis=0).max() <= thousandths / 1000


@pytest.mark.parametrize(("layout", "arms"), [("paper", 10), ("uniform", 10), ("opposed", 10), ("lower-bound", 2)])
def test_the_best_arm_is_as_likely_in_every_place(layout, arms):
    best = [generate(layout, 2, arms, 0.15, 8, instance)[0].argmax() for instance in range(1000)]
    assert np.bincount(best) == pytest.approx([1000 / arms] * arms, abs=45)


def test_uniform_with_epsilon_1_gives_unrelated_players():
    means = problem(layout="uniform", epsilon=1, n_players=2, n_arms=5000).means
    assert abs(np.corrcoef(means)[0, 1]) < 0.05
    assert means.var() == pytest.approx(1 / 12, rel=0.05)


def test_the_lower_bound_and_opposed_instances():
    assert np.sort(problem(layout="lower-bound", epsilon=0.2).means) == pytest.approx(np.tile([0.5, 0.54], (20, 1)))
    opposed = problem(layout="opposed", epsilon=0.2)
    first, second = opposed.means[:2].argmax(axis=1)
    assert opposed.means.argmax(axis=1).tolist() == [first, second] * 10
    assert [opposed.gaps[0, second], opposed.gaps[1, first]] == pytest.approx([0.18, 0.18])


def test_more_players_leave_the_first_ones_as_they_were():
    assert (problem(n_players=50).means[:5] == problem(n_players=5).means).all()


def test_few_arms_need_no_n_subpar():
    assert [problem(n_arms=arms).subpar.sum() for arms in (1, 2, 5, 9, 30)] == [0, 0, 3, 8, 8]


def test_an_arm_is_subpar_if_any_player_has_a_gap_above_5_epsilon():
    means = [[0.9, 0.35, 0.4, 0.1], [0.9, 0.45, 0.4, 0.1]]
    assert problem(means=means, epsilon=0.1).subpar.tolist() == [False, True, False, True]


def test_own_means_come_in_any_form_and_stay_private(tmp_path):
    means = [[0.5, 0.2, 0.1], [0.65, 0.3, 0.1]]
    (tmp_path / "means.csv").write_text("robot;chess;maze;puzzle\nann;0.5;0.2;0.1\nbo;0.65;0.3;0.1\n")
    for source in (means, np.float32(means), pd.DataFrame(means), tmp_path / "means.csv"):
        env = gym.make(ID, means=source, layout="opposed", n_subpar=30).unwrapped
        assert env.problem.means == pytest.approx(np.array(means))
        assert env.action_space.nvec.tolist() == [3, 3]
    assert "means" not in env.session.game.spec(10).params


def test_changing_the_problem_shown_or_the_means_given_changes_nothing():
    means = np.ones((1, 2))
    env = gym.make(ID, means=means)
    means[:] = 0
    env.reset(seed=0)
    env.unwrapped.problem.means[:] = 0
    assert env.step([0])[1] == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"means": [[0.5, 0.2], [0.5, 0.4]]}, "means break epsilon=0.15: players 0 and 1 differ by 0.2 on arm 1"),
        ({"means": [[0.5, 1.2]]}, r"means must lie in \[0, 1\], but is 1.2 for player 0 on arm 1"),
        ({"means": [[0.5, np.nan]]}, "means.*not a finite number"),
        ({"means": [[0.5, 0.2]], "n_players": 20}, "n_players is 20, but means has 1"),
        ({"epsilon": 0.17}, "layout 'paper' needs an epsilon of at most 0.16"),
        ({"epsilon": 0, "layout": "opposed"}, "needs an epsilon above 0"),
        ({"epsilon": 0, "layout": "lower-bound"}, "needs an epsilon above 0"),
        ({"n_arms": 10, "layout": "lower-bound"}, "n_arms is 10, but layout 'lower-bound' has 2"),
        ({"n_players": 1, "layout": "opposed"}, "n_players and n_arms of at least 2"),
        ({"n_subpar": 10}, "n_subpar must be less than n_arms"),
        ({"n_subpar": 3, "layout": "uniform"}, "n_subpar is for layout 'paper'"),
        ({"layout": "lower_bound"}, "did you mean lower-bound"),
        ({"active_share": 0}, "active_share must be a number above 0"),
        ({"n_players": 10**6, "n_arms": 10**6}, "n_players × n_arms.*GB of memory"),
    ],
)
def test_impossible_keywords_are_refused_by_name(keywords, message):
    with pytest.raises(InputError, match=message):
        gym.make(ID, **keywords)


def test_the_epsilon_that_a_refusal_names_is_accepted():
    means = [[0.123456749], [0.9]]
    with pytest.raises(InputError, match=r"differ by 0\.7765433 "):
        gym.make(ID, means=means)
    assert problem(means=means, epsilon=0.7765433).means.shape == (2, 1)
