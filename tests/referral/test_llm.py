"""The shipped language models and SAT features, against pandas and the published figures."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env

from referral_envs import InputError, evaluate
from referral_envs.experts.llm import TABLES
from referral_envs.experts.sat import FEATURES
from referral_envs.experts.sat.features import features_of
from referral_envs.experts.sat.formula import Formula
from referral_envs.experts.sat.instances import instance

MMLU = pd.read_csv(TABLES["mmlu-pro"]).set_index(["topic", "task"])


def accuracy(agent, **keywords):
    results = evaluate("ReferralLLM-v0", agent, 1, env_kwargs=keywords, progress=False)
    return results.summary()["accuracy"].iloc[-1]


def test_the_best_model_the_best_by_subject_and_the_best_pair():
    subjects = [rows.to_numpy() for _, rows in MMLU.groupby("topic")]
    pairs = sum(len(rows) - ((1 - rows).T @ (1 - rows)).min() for rows in subjects)
    expected = [MMLU.sum().max(), sum(rows.sum(axis=0).max() for rows in subjects), pairs]
    found = [accuracy("best-single"), accuracy("oracle"), accuracy("oracle", budget=3)]
    assert found == pytest.approx(np.array(expected) / len(MMLU)) and MMLU.shape == (11_954, 28)
    assert found == pytest.approx([0.703, 0.718, 0.79], abs=0.008)


def test_a_checker_that_accepts_everything_leaves_one_try():
    assert accuracy("oracle", budget=3, checker=[1, 0]) == pytest.approx(accuracy("oracle"))


def test_pareto_has_costs_and_no_text_is_shipped():
    rows = pd.read_csv(TABLES["pareto"])
    assert list(rows) == ["expert", "topic", "task", "reward", "cost"] and (MMLU.dtypes == "int64").all()
    last = evaluate("ReferralLLM-v0", "best-single", 1, env_kwargs={"dataset": "pareto"}, progress=False).summary()
    best = rows.groupby("expert")[["reward", "cost"]].mean().sort_values("reward").iloc[-1]
    assert last.iloc[-1][["at", "reward", "cost"]].tolist() == pytest.approx([3559, *best])
    assert all(name in (TABLES["pareto"].parent / "NOTICE").read_text() for name in ("Apache", "Wang", "Taberner"))
    with pytest.raises(InputError, match="no features or text"):
        gym.make("ReferralLLM-v0", text="question")


@pytest.mark.parametrize("keywords", [{}, {"budget": 3, "checker": [0.1, 0.1], "can_stop": True}])
def test_the_checkers_pass_without_features_too(keywords):
    from pettingzoo.test import parallel_api_test

    check_env(gym.make("ReferralLLM-v0", **keywords).unwrapped, skip_render_check=True)
    parallel_api_test(pettingzoo.make("parallel", "ReferralLLM-v0", horizon=50, **keywords), 200)


def test_the_bandit_layout_has_subjects_as_players_and_the_datas_epsilon():
    means, env = MMLU.groupby("topic").mean()[sorted(MMLU)], gym.make("MultiplayerBandit-v0", layout="llm")
    np.testing.assert_allclose(env.unwrapped.problem.means, means)
    assert env.unwrapped.problem.epsilon == pytest.approx((means.max() - means.min()).max())
    for keywords in ({"epsilon": 0.1}, {"n_players": 3}):
        with pytest.raises(InputError, match=next(iter(keywords))):
            gym.make("MultiplayerBandit-v0", layout="llm", **keywords)


def test_the_sat_features_are_those_of_the_instances():
    found = features_of(Formula.of([[1, -2], [-1, -2, 3], [1, 2, 3]]))
    assert found == pytest.approx(
        found
        | {"variables": 3, "mean_length": 8 / 3, "horn_share": 2 / 3, "positive_share": 5 / 8, "mean_imbalance": 5 / 9}
    )
    for task, row in pd.read_csv(FEATURES, index_col="task")[::150].iterrows():
        assert row.to_dict() == pytest.approx(features_of(instance(task.rpartition("-")[0], task)), abs=1e-6)
    assert gym.make("ReferralSAT-v0", features=True).reset(seed=0)[1]["features"].shape == (12,)
