"""Features and the single pass, as agents meet them."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pettingzoo
import pytest
from support import drive

import baselines
from referral_envs import CompiledAgent, InputError, evaluate, leaderboard


def specialists(n=300, seed=0, noise=0.1):
    """`left` solves the tasks with a low x, and `right` the others. `number` tells the tasks apart."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    left, right = ((side ^ (random.random(n) < noise)).astype(int) for side in (x < 0, x > 0))
    return pd.DataFrame({"task": range(n), "topic": x.round(2) % 0.02 > 0.005, "left": left, "right": right, "x": x})


def routed(table=None, **keywords):
    table = specialists() if table is None else table
    return {"table": table, "features": ["x"], "router": True} | keywords


def last(agents, keywords, runs=5, **more):
    summary = evaluate("ReferralTable-v0", agents, runs, env_kwargs=keywords, progress=False, jobs=1, **more).summary()
    return summary[summary["at"] == summary["at"].max()].set_index("agent")


def infos(keywords, seed):
    env, seen, done = gym.make("ReferralTable-v0", **keywords), [], False
    observation, info = env.reset(seed=seed)
    while not done:
        assert observation[-len(info["features"]) :].tolist() == info["features"].tolist()
        shown = info
        observation, reward, done, _, info = env.step(0)
        seen.append(shown | {"reward": reward})
    return seen


def test_each_task_arrives_once_with_its_own_features_in_the_seeds_order():
    table = specialists()
    first, again, other = ([int(300 * info["features"][0]) for info in infos(routed(), seed)] for seed in (1, 1, 2))
    assert sorted(first) == list(range(300)) and first == again != other
    assert [info["reward"] for info in infos(routed(), 1)] == table.sort_values("x")["left"].iloc[first].tolist()


def test_the_measures_are_as_by_hand():
    table = specialists()
    single, best = table[["left", "right"]].mean().max(), table[["left", "right"]].max(axis=1).mean()
    found = last({"left": lambda observation, info: 0, "oracle": "oracle", "single": "best-single"}, routed())
    assert found["at"].tolist() == [300] * 3
    assert found["accuracy"].tolist() == pytest.approx([table["left"].mean(), best, single])
    assert found["regret"].tolist() == pytest.approx([300 * (best - table["left"].mean()), 0, 300 * (best - single)])
    assert found["gap_closed"].tolist() == pytest.approx([(table["left"].mean() - single) / (best - single), 1, 0])


def test_without_features_one_pass_has_regret_by_topic_and_a_holdout_shortens_it():
    table = specialists().drop(columns="x")
    by_topic = table.groupby("topic")[["left", "right"]].sum().max(axis=1).sum()
    found = last(["oracle"], routed(table, features=None, once=True))
    assert found[["at", "regret", "accuracy"]].to_numpy().tolist() == [pytest.approx([300, 0, by_topic / 300])]
    held = last(["oracle"], routed(holdout=0.2))
    assert (held["at"].item(), held["holdout_tasks"].item()) == (240, 60) and held["holdout_accuracy"].item() > 0.85
    assert last(["oracle"], routed())["at"].item() == 300


def test_what_an_agent_is_shown_before_it_chooses_owes_nothing_to_the_outcome():
    """The two tables differ in all the outcomes but those of the tasks that have arrived, and in all of `right`'s."""
    table = specialists()
    before = infos(routed(table), 3)
    to_come = table["x"].rank().astype(int).sub(1).isin([int(300 * info["features"][0]) for info in before[100:]])
    changed = table.assign(
        left=np.where(to_come, 1 - table["left"], table["left"]), right=table["right"][::-1].to_numpy()
    )
    after = infos(routed(changed), 3)
    assert before[100].pop("reward") != after[100].pop("reward")
    assert gym.utils.env_checker.data_equivalence(tuple(before[:101]), tuple(after[:101]), exact=True)


@pytest.mark.parametrize("agent", ["linucb", "lin-ts", "lin-greedy", "squarecb", "adaptive-agg"])
def test_shuffling_the_features_removes_their_gain(agent):
    table = specialists(1500)
    shuffled = table.assign(x=np.random.default_rng(1).permutation(table["x"]))
    real, fake = (last([agent], routed(each))["gap_closed"].item() for each in (table, shuffled))
    assert real > 0.55 and abs(fake) < 0.1


class ByFeature(CompiledAgent):
    def act(self, turn):
        return int(turn.features[0] > 0.5)


def test_features_reach_every_kind_of_agent_through_every_interface():
    def by_info(observation, info):
        return int(info["features"][0] > 0.5)

    found = last([ByFeature, by_info, lambda observation, info: int(observation[-1] > 0.5)], routed())
    [accuracy] = found["accuracy"].unique()
    assert accuracy > 0.8

    envs, earned = gym.make_vec("ReferralTable-v0", 3, **routed()), np.zeros(3)
    observations, info = envs.reset(seed=0)
    for _ in range(300):
        assert (observations[:, -1] == info["features"][:, 0]).all()
        observations, rewards, done, _, info = envs.step((info["features"][:, 0] > 0.5).astype(int))
        earned += rewards
    assert done.all() and earned / 300 == pytest.approx(accuracy)

    env, earned = pettingzoo.make("parallel", "ReferralTable-v0", **routed()), 0
    observations, by_seat = env.reset(seed=0)
    agent = baselines.make(ByFeature, env)
    while env.agents:
        assert agent.act(observations, by_seat)["router"] == by_info(None, by_seat["router"])
        observations, rewards, *_, by_seat = env.step(agent.act(observations, by_seat))
        earned += rewards["router"]
    assert earned / 300 == pytest.approx(accuracy)

    env, earned = pettingzoo.make("aec", "ReferralTable-v0", **routed()), 0
    env.reset(seed=0)
    for name in env.agent_iter():
        _, reward, done, _, info = env.last()
        earned += reward * (name == "router")
        env.step(None if done else by_info(None, info))
    assert earned / 300 == pytest.approx(accuracy)


@pytest.mark.parametrize("budget", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_linucb_takes_the_actions_of_a_plain_numpy_twin(seed, budget):
    random, (alpha, penalty, prior) = np.random.default_rng(seed), (0.4, 1.5, 0.7)
    table = pd.DataFrame(random.random((400, 9)), columns=[*"abcde", "w", "x", "y", "z"])
    table[[*"abcde"]] = (table[[*"abcde"]] + table[[*"wxyzw"]].to_numpy()) / 2
    table = table.assign(task=range(400), topic=random.integers(1 + seed, size=400))
    env = gym.make("ReferralTable-v0", **routed(table, features=[*"wxyz"], budget=budget, solved_at=0.6))
    agent, n_topics = (
        baselines.make(f"linucb,alpha={alpha},penalty={penalty},prior={prior}", env),
        (1 + seed) * (seed > 0),
    )
    a, b = np.tile(penalty * np.eye(n_topics + 5), (6, 48, 1, 1)), np.zeros((6, 48, n_topics + 5))
    (observation, info), done, chain = env.reset(seed=seed), False, []
    while not done:
        x = np.array([*(np.arange(n_topics) == info["topic"]), 1, *((info["features"] - 0.5) * np.sqrt(12 / 4))])
        solved = np.linalg.solve(a[info["expert"]], x)
        index = np.where(
            info["action_mask"], (solved * b[info["expert"]]).sum(axis=1) + alpha * np.sqrt(solved @ x), -9
        )
        action = agent.act(observation, info)
        assert action in np.flatnonzero(index > index.max() - 1e-7)
        chain.append((info["expert"], action))
        observation, reward, done, _, info = env.step(action)
        agent.observe(observation, reward, info)
        while chain and info["closed"]:
            a[chain[-1]] += np.outer(x, x)
            b[chain.pop()] += (info["outcome"] - prior) * x


def test_squarecb_takes_each_other_action_by_the_inverse_of_its_gap():
    spec = gym.make("ReferralTable-v0", **routed()).unwrapped.session.game.spec(300)
    count, mask = 0, np.arange(48) < 2
    for seed in range(1500):
        agent = baselines.make("squarecb,gamma=10,penalty=1,prior=0", spec, seed=seed)
        turn = spec.turn(0, 0, 2, mask, [0.5])
        first = agent.act(turn)
        agent.learn(turn.feedback(first, 0.9))  # x has two ones, so this predicts 2/3 of 0.9
        count += agent.act(spec.turn(1, 0, 2, mask, [0.5])) != first
    assert count / 1500 == pytest.approx(1 / (2 + 10 * 2**0.5 * 0.6), abs=0.02)


def scenario(folder, name):
    """`fast` times out on the hard task. The default step takes 10 s on the first task, and 20 s on the others."""
    files = {
        "algorithm_runs.arff": "@attribute instance_id string\n@attribute algorithm string\n@attribute runtime numeric\n"
        "@attribute runstatus string\n@data\na,fast,10,ok\na,slow,50,ok\nb,fast,20,ok\nb,slow,60,ok\n"
        "c,fast,100,timeout\nc,slow,90,ok\n",
        "feature_values.arff": "@attribute instance_id string\n@attribute repetition numeric\n@attribute size numeric\n"
        "@attribute probe numeric\n@data\na,1,1,5\nb,1,?,5\nc,1,9,7\nc,2,8,7\n",
        "feature_costs.arff": "@attribute instance_id string\n@attribute repetition numeric\n@attribute base numeric\n"
        "@attribute deep numeric\n@data\na,1,10,3\nb,1,20,?\nc,1,20,3\n",
        "description.txt": "algorithm_cutoff_time: 100\nperformance_type: [runtime]\ndefault_steps: [base]\n"
        "feature_steps:\n  base:\n    provides: [size]\n  deep:\n    provides: [probe]\n    requires: [base]\n",
    }
    (folder / name).mkdir()
    for file, text in files.items():
        (folder / name / file).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("keywords", "times"),
    [
        ({"feature_costs": False}, [10, 20, 90]),
        ({}, [20, 40, 1000]),
        ({"features": ["probe"]}, [23, 40, 1000]),
    ],
)
def test_par10_and_the_gap_closed_charge_the_features_steps(tmp_path, keywords, times):
    found = last(["oracle"], routed(scenario(tmp_path, "one"), features=True) | keywords)
    assert found["par10"].item() == pytest.approx(np.mean(times))
    assert found["gap_closed"].item() == pytest.approx((200 - sum(times)) / (200 - 120))


def test_a_folder_of_scenarios_is_a_suite_with_a_table_of_gaps(tmp_path):
    scenario(tmp_path, "<one>")
    (scenario(tmp_path, "two") / "feature_values.arff").unlink()
    results = leaderboard(tmp_path, {"slow": lambda observation, info: 1}, jobs=1, progress=False)
    gaps = results.gaps().set_index(["task", "agent"])[["gap_closed", "value"]]
    assert gaps.loc["two"].loc[["slow", "(best single expert)", "(best on each task)"]].to_numpy() == pytest.approx(
        np.array([[0, 200 / 3], [0, 200 / 3], [1, 40]])
    )
    assert gaps.loc[("<one>", "slow"), "value"] == pytest.approx((60 + 80 + 1000) / 3)
    page = results.to_html()
    assert "Gap closed" in page and "<one>" not in page


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"topic_weights": "equal"}, "topic_weights cannot apply"),
        ({"feature_costs": True}, "feature_costs needs"),
        ({"features": True}, "for an ASlib folder"),
        (
            {"table": {"expert": [*"ab"] * 20, "reward": [0, 1, 1, 1] * 10, "x": range(40)}, "assignment": "random"},
            "same, named",
        ),
    ],
)
def test_what_cannot_be_replayed_is_refused(keywords, cause):
    with pytest.raises(InputError, match=cause):
        gym.make("ReferralTable-v0", **routed() | keywords)


def test_a_checkpoint_past_the_last_task_is_refused():
    with pytest.raises(InputError, match="after 300 tasks: each arrives once"):
        last(["diel"], routed(), at=301)


def test_an_agent_is_refused_on_an_env_with_other_features():
    env, other = (gym.make("ReferralTable-v0", **routed(features=names)) for names in (["x"], ["x", "task"]))
    with pytest.raises(InputError, match="features"):
        drive(other, baselines.make("linucb", env), other.reset(seed=0))


def test_a_router_whose_experts_are_all_busy_goes_on_once_their_loads_have_aged():
    keywords = {"expertise": [[1.0]] * 3, "router": True, "load_factor": 1, "horizon": 300}
    results = evaluate("ReferralNet-v0", "random", 1, 300, env_kwargs=keywords, jobs=1)
    assert results.summary()["accuracy"].item() == pytest.approx(30 / 31, abs=0.01)


def test_the_gaps_ends_have_figures_only_where_every_run_meets_every_task():
    rows = pd.DataFrame({"task": range(40), "a": [1, 0] * 20, "b": [0, 1] * 20})
    for horizon, ends in ((40, [0.5, 1]), (10, [np.nan] * 2)):
        keywords = {"table": rows, "router": True, "once": True, "horizon": horizon}
        gaps = evaluate("ReferralTable-v0", "random", 2, env_kwargs=keywords, jobs=1).gaps()
        assert gaps["value"].tolist()[1:] == pytest.approx(ends, nan_ok=True)
    with pytest.raises(InputError, match="40 tasks"):
        evaluate("ReferralTable-v0", "random", 2, env_kwargs=keywords | {"horizon": 41}, jobs=1)
