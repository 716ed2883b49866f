"""Experts from a table: correlated failures, held-out scoring, the router, costs and routes."""

import collections

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from support import play, small_table

from referral_envs import InputError, evaluate

ID = "ReferralTable-v0"


def wide(**answers):
    return [
        {"expert": expert, "task": str(task), "reward": reward}
        for expert, row in answers.items()
        for task, reward in enumerate(row)
    ]


def last(results):
    return results.summary().groupby("agent").last()


def test_the_oracle_allows_for_correlated_failures():
    # `twin` has the best plain mean of `first`'s neighbours, but fails exactly where `first` does.
    table = wide(first=[1, 1, 1, 0], twin=[1, 1, 1, 0], odd=[0, 0, 0, 1])
    results = evaluate(
        ID, ["oracle", "best-single", "diel"], runs=40, env_kwargs={"table": table, "holdout": 0, "horizon": 500}
    )
    assert last(results)["accuracy"]["oracle"] == 1 and last(results)["accuracy"]["diel"] > 0.99
    assert last(results)["accuracy"]["best-single"] == pytest.approx(1 - 2 / 3 / 4, abs=0.012)
    routes = results.routes("diel").set_index("expert")
    assert routes["refer_to"]["first"] == "odd" and routes["agreement"]["first"] == 1
    np.testing.assert_array_equal(gym.make(ID, table=table).unwrapped.problem.expertise[:, 0], [0.75, 0.25, 0.75])


def equal_experts(seed, columns):
    dice = np.random.default_rng(seed)
    rows = [(f"e{e}", f"t{t}", f"{t}-{q}", dice.random() < 0.7) for e in range(12) for t in range(6) for q in range(50)]
    return pd.DataFrame(rows, columns=["expert", "topic", "task", "reward"])[columns]


@pytest.mark.parametrize("columns", [["expert", "topic", "task", "reward"], ["expert", "topic", "reward"]])
def test_among_equal_experts_held_out_scores_show_no_gain_from_routing(columns):
    agents = ["oracle", "diel", "best-single", "random"]
    keywords = [{"table": equal_experts(seed, columns), "router": True, "horizon": 1000} for seed in range(12)]
    finals = (
        sum(last(evaluate(ID, agents, runs=5, env_kwargs=each, seed=seed)) for seed, each in enumerate(keywords)) / 12
    )
    assert finals["reward"]["oracle"] > 0.8 and finals["reward"]["diel"] > 0.78  # replaying a small table flatters
    np.testing.assert_allclose(finals["holdout_reward"], 0.7, atol=0.03)  # three standard errors
    assert set(finals["holdout_tasks"]) == {90 if "task" in columns else 90 * 12}


def test_held_out_intervals_do_not_shrink_as_one_table_is_split_again_and_again():
    claims = []
    for seed in range(30):
        keywords = {"table": equal_experts(seed, ["expert", "topic", "task", "reward"]), "router": True, "horizon": 1}
        results = evaluate(ID, ["oracle", "random"], runs=25, env_kwargs=keywords)
        claims.append(results.compare("holdout_reward")["p"].item() < 0.05)
    assert sum(claims) <= 3  # with the plain t-test, most of these tables would show a "significant" difference


def test_held_out_tasks_are_never_met_in_learning_and_nothing_is_learned_from_them():
    table = wide(a=np.arange(1, 21) / 20, b=np.arange(1, 21) / 20)
    met, calls = collections.defaultdict(set), collections.Counter()

    class Recorder:
        def __init__(self, spec, seed):
            self.seed = seed

        def act(self, observation, info):
            calls["act"] += 1
            return 0

        def observe(self, observation, reward, info):
            calls["observe"] += 1
            met[self.seed].add(reward)

    runs = evaluate(
        ID, Recorder, runs=2, at=200, jobs=1, env_kwargs={"table": table, "router": True, "horizon": 200}
    ).to_frame()
    assert calls["observe"] == 800 < calls["act"] and met[0] != met[1]
    for seed, rewards in met.items():
        held = set(np.arange(1, 21) / 20) - rewards
        assert len(held) == 6 and runs["holdout_reward"][seed] == pytest.approx(np.mean(list(held)), abs=0.01)


def test_an_expert_with_no_rows_on_one_side_of_the_split_is_not_scored_as_failing():
    table = [{"expert": f"e{e}", "task": f"{e}-{q}", "reward": 0.75} for e in range(10) for q in range(2)]
    table += [{"expert": "once", "task": "only", "reward": 0.75}]
    keywords = {"table": table, "router": True, "horizon": 20, "assignment": "random"}
    final = last(evaluate(ID, ["random", "oracle"], runs=5, env_kwargs=keywords))
    np.testing.assert_allclose(final[["reward", "holdout_reward", "regret"]], [[0.75, 0.75, 0]] * 2, atol=1e-12)


def test_results_say_when_a_topic_is_too_small_to_hold_out_and_one_split_has_no_interval():
    table = [*small_table(), {"expert": "e0", "topic": "rare", "task": "only", "reward": 1}]
    results = evaluate(ID, ["diel", "random"], runs=3, at=20, env_kwargs={"table": table, "instance": 0})
    assert "67% of topics" in repr(results) and results.summary()["holdout_reward_low"].isna().all()
    assert results.compare("holdout_reward")["p"].item() == 1


def test_routes_are_preferences_whatever_the_loads_and_may_be_none():
    keywords = {"table": wide(a=[1, 1], b=[0.5, 0.5], c=[0.1, 0.1]), "router": True, "horizon": 50, "load_factor": 1.1}
    assert evaluate(ID, "oracle", runs=6, env_kwargs=keywords).routes("oracle")[
        ["refer_to", "agreement"]
    ].to_numpy().tolist() == [["a", 1]]
    assert evaluate(ID, "diel", runs=1, env_kwargs={"table": wide(a=[0, 1]), "horizon": 5}).routes().empty


def test_cost_trades_against_reward_but_never_changes_what_is_solved():
    table = [
        {"expert": name, "task": "1", "reward": reward, "cost": cost}
        for name, reward, cost in (("dear", 1, 10), ("cheap", 0.6, 1))
    ]
    for weight, cost, reward in ((0, 10, 1), (0.1, 1, 0.6), (5, 1, 0.6)):
        keywords = {"table": table, "router": True, "cost_weight": weight, "horizon": 500, "solved_at": 0.5}
        for row in last(evaluate(ID, ["oracle", "diel"], runs=2, env_kwargs=keywords)).itertuples():
            assert (row.cost, row.reward, row.accuracy) == pytest.approx((cost, reward, 1))
    env = gym.make(ID, table=table, router=True, cost_weight=5)
    env.reset(seed=0)
    assert [env.step(slot)[1] for slot in (0, 1, 2)] == [0.6 - 5, 1 - 50, -50]  # an invalid referral never pays


def test_cost_is_summed_along_the_chain():
    table = [{"expert": name, "task": "1", "reward": 0, "cost": 2} for name in "abc"]
    assert (
        last(evaluate(ID, "random", runs=1, env_kwargs={"table": table, "budget": 3, "horizon": 5}))["cost"].item() == 6
    )


def test_the_router_never_answers_and_is_linked_to_everyone():
    env = gym.make(ID, table=small_table(), router=True, horizon=10)
    actions, results = play(env)
    assert len(actions) == 50 and {result[-1]["expert"] for result in results} == {5}
    assert sorted(env.unwrapped.problem.graph.edges) == [(expert, 5) for expert in range(5)]


def test_drift_and_epsilon_move_recorded_experts_as_the_truth_says():
    keywords = {"table": wide(a=[0, 0.5], b=[0.4, 1]), "router": True, "holdout": 0, "horizon": 10_000}
    env = gym.make(ID, drift=0.4, drift_every=5000, **keywords)
    env.reset(seed=0)
    before = env.unwrapped.problem.expertise[:, 0]
    halves = np.reshape([env.step(step % 2)[1] for step in range(20_000)], (2, -1, 2)).mean(axis=1)
    np.testing.assert_allclose(halves, [before, env.unwrapped.problem.expertise[:, 0]], atol=0.02)
    assert np.abs(halves[0] - halves[1]).max() > 0.05
    oracle, random = (
        last(evaluate(ID, name, runs=20, env_kwargs=keywords | {"epsilon": 1})) for name in ("oracle", "random")
    )
    gain = (oracle["reward"].item() - random["reward"].item()) * 20_000
    assert random["regret"].item() == pytest.approx(gain, rel=0.1)


def test_row_order_does_not_matter_and_names_stay_as_typed(tmp_path):
    rows = [
        f"{expert},NA,{task},{(task + len(expert)) % 3 / 2}" for expert in ("007", "NA", "=1+1") for task in range(9)
    ]
    frames = []
    for order in (rows, rows[::-1]):
        (tmp_path / "t.csv").write_text("\n".join(["expert,topic,task,reward", *order]))
        results = evaluate(ID, "diel", runs=3, env_kwargs={"table": tmp_path / "t.csv", "horizon": 50})
        frames.append(results.to_frame())
    pd.testing.assert_frame_equal(*frames)
    assert set(results.routes()["expert"]) == set(results.details("load")["expert"]) == {"007", "NA", "=1+1"}


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"table": None}, "needs the keyword table"),
        ({"churn_share": 0.1}, "churn_share needs newcomers"),
        ({"cost_weight": 1}, "needs a cost column"),
        ({"graph": [["e0", "e11"]]}, "unknown expert 'e11'; did you mean e1"),
        ({"holdout": 1}, "holdout"),
        ({"table": wide(**{f"e{e}": [0, 1] for e in range(900)}), "budget": 4}, "cannot plan for budget 4"),
    ],
)
def test_impossible_keywords(keywords, cause):
    with pytest.raises(InputError, match=cause):
        gym.make(ID, **{"table": small_table()} | keywords)


def test_live_solvers_in_work_units_answer_as_their_table():
    replayed, live = (gym.make("ReferralSAT-v0", **keywords) for keywords in ({}, {"live": True, "unit": "work"}))
    rewards = [[result[1] for result in play(env, limit=12)[1][1:]] for env in (replayed, live)]
    assert rewards[0] == rewards[1] and len(set(rewards[0])) > 3
    with pytest.raises(InputError, match="set live=True"):
        gym.make("ReferralSAT-v0", cutoff=2)
