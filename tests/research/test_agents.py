"""Batched policies, agents' own metrics, mixed teams, and records of play."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from support import SMALL, assert_same, drive, make

import baselines
from referral_envs import CompiledAgent, InputError, Results, evaluate, record
from referral_envs.evaluation.evaluate import AgentError
from referral_envs.wrappers import CollectiveRegret

NET, TABLE, BANDIT, MDP = "ReferralNet-v0", "ReferralTable-v0", "MultiplayerBandit-v0", "MultiplayerMDP-v0"


def played(env_id, agent, runs=3, keywords=None, **more):
    more |= {"episodes": 10 if env_id == MDP else None, "env_kwargs": SMALL[env_id] | (keywords or {})}
    return evaluate(env_id, {"mine": agent}, runs, **{"jobs": 1} | more)


def policy(env_id, sharing, batched):
    """It goes by the observation and by the last feedback, in one run or in many."""
    n_actions = int(np.max(getattr(space := make(env_id).action_space, "nvec", getattr(space, "n", 0))))

    def act(observation, info):
        if "action_mask" in info:
            width = info["action_mask"].shape[-1]
            scores = observation[..., width : 2 * width] + np.sin(np.add.outer(info["slot"], range(width)))
            return np.where(info["action_mask"], scores, -9).argmax(axis=-1)
        seen = observation.reshape(*observation.shape[:-1], *[3] * (sharing == "all"), -1).sum(axis=-1, dtype=float)
        heard = info["rewards"].sum(axis=-1, keepdims=sharing == "all")
        return (100 * seen + heard).astype(int) % n_actions

    act.sharing, act.batched = sharing, batched
    return act


@pytest.mark.parametrize("sharing", ["all", "none"])
@pytest.mark.parametrize("env_id", [NET, BANDIT, MDP])
def test_a_batched_function_has_the_results_of_playing_singly(env_id, sharing):
    assert_same(*(played(env_id, policy(env_id, sharing, batched), 35) for batched in (False, True)))


class Counting:
    """Each run has its own generator and its own sums."""

    batched = True

    def __init__(self, spec, seed):
        self.randoms = [np.random.default_rng(each) for each in spec.seeds or [seed]]
        self.earned = np.zeros(len(self.randoms))

    def act(self, observation, info):
        masks = np.atleast_2d(info["action_mask"])
        luck = [random.random(masks.shape[1]) for random in self.randoms]
        return ((luck + np.sin(self.earned[:, None] * range(masks.shape[1])) + 2) * masks).argmax(axis=1)

    def observe(self, observation, reward, info):
        self.earned += reward

    def metrics(self):
        return {"earned": self.earned if self.batched else self.earned[0]}


class Single(Counting):
    batched = False

    def act(self, observation, info):
        return super().act(observation, info)[0]


def test_so_has_a_batched_class_and_it_learns_nothing_from_held_out_tasks():
    assert_same(played(TABLE, Counting, 2), played(TABLE, Single, 2))


def test_news_reaches_a_batch_with_a_mask_and_a_batched_agent_plays_in_a_loop():
    seen = []

    def act(observations, info):
        seen.append(info.get("_links", "links" in info))
        return info["action_mask"].argmax(axis=1)

    act.batched = True
    played(NET, act, keywords={"churn_share": 0.2, "churn_every": 10})
    assert seen[0] is True and (sum(np.broadcast_to(each, 3) * 1 for each in seen) == 2).all()
    env = make(NET)
    assert (
        drive(env, baselines.make(Counting, env, 0), env.reset(seed=0))[0]
        == drive(env, baselines.make(Single, env, 0), env.reset(seed=0))[0]
    )


def test_a_batched_agents_mistakes_are_named():
    with pytest.raises(InputError, match="its sharing is all"):
        played(NET, type("Private", (Counting,), {"sharing": "none"}))
    with pytest.raises(AgentError, match=r"shape \(3,\)"):
        played(NET, type("Scalar", (Counting,), {"act": lambda *_: 0}))


class Compiled(CompiledAgent):
    def setup(self, spec):
        self.n = 0

    def act(self, turn):
        return self.any_option(turn)

    def learn(self, feedback):
        self.n += 1

    def metrics(self):
        return {"debt": -self.n}


class Plain:
    sharing = "none"

    def __init__(self, spec, seed):
        self.n, self.seats = 0, spec.n_seats

    def act(self, observation, info):
        return int(info["action_mask"].argmax()) if "action_mask" in info else 0

    def observe(self, observation, reward, info):
        self.n += 1

    def metrics(self):
        return {"debt": -self.n * self.seats}


@pytest.mark.parametrize("agent", [Compiled, Plain])
@pytest.mark.parametrize("env_id", [NET, BANDIT])
def test_metrics_are_read_at_each_checkpoint(env_id, agent, tmp_path):
    evaluate(env_id, [agent, "random"], 3, [1, 7, 20], env_kwargs=SMALL[env_id], jobs=1, out=tmp_path)
    results = Results.load(tmp_path)
    rows, means = results.select(agent=agent.__name__).to_frame(), results.summary()
    assert rows["debt"].tolist() == pytest.approx(-rows["decisions"])
    assert (means["debt_low"][:3] <= means["debt"][:3]).all() and means["debt"][3:].isna().all()
    assert len(results.plot("debt").axes[0].lines) == 1 and "debt" in results.table()


@pytest.mark.parametrize(("given", "cause"), [({"reward": 7}, "rename"), ({"x": "1"}, "numbers"), (3, "dict")])
def test_bad_metrics_are_named(given, cause):
    with pytest.raises(AgentError, match=cause):
        played(BANDIT, type("Bad", (Plain,), {"metrics": lambda self: given}))


def always(arm):
    return lambda observation, info: np.full(5, arm)


@pytest.mark.parametrize(
    ("arms", "expected"),
    [([1, 2], [1, 2, 0, 1, 2]), ([1, 2, 3, 4], [1, 2, 0, 3, 4]), ([5, 4, 3, 2, 1], [5, 4, 0, 2, 1])],
)
def test_a_list_of_teammates_is_dealt_to_the_other_seats(arms, expected):
    env = gym.make("BanditPlayer-v0", n_players=5, seat=2, teammates=[*map(always, arms)])
    env.reset(seed=0)
    assert env.step(0)[-1]["actions"].tolist() == expected


def test_compiled_and_python_teammates_mix_on_a_network():
    def first(observation, info):
        return int(info["action_mask"].argmax())

    def regret(teammates):
        env = gym.make(
            "ReferralExpert-v0",
            expertise=[[0], [0.1], [0.9]],
            graph=[(0, 1), (0, 2), (1, 2)],
            horizon=100,
            always_refer=True,
            teammates=teammates,
        )
        env = CollectiveRegret(env)
        return drive(env, baselines.make("oracle", env), env.reset(seed=0))[1]["collective_regret"]

    alone = regret(first), regret([first, "oracle"]), regret(["oracle", first])
    assert alone[0] == pytest.approx(alone[1] + alone[2]) and alone[1] > 5 * alone[2] > 0


@pytest.mark.parametrize("env_id", [NET, BANDIT, MDP])
@pytest.mark.parametrize("agent", ["random", Plain])
def test_a_record_has_the_decisions_that_evaluate_counts(env_id, agent):
    rows = record(env_id, agent, 2, env_kwargs=SMALL[env_id], episodes=10 if env_id == MDP else None)
    ends = played(env_id, agent, 2).to_frame().groupby("run").last()
    assert rows.groupby("run").size().tolist() == ends["decisions"].tolist()
    assert (rows.groupby("learner")[["run", "seat"]].nunique() == 1).all(axis=None)
    for run, own in rows.groupby("run"):
        problem = make(env_id, instance=int(ends["instance"][run])).unwrapped.problem
        if env_id == BANDIT:
            assert problem.gaps[own["seat"], own["action"]].sum() == pytest.approx(ends["regret"][run])
        elif env_id == NET:
            assert own["expert"].tolist() == problem.links[own["seat"], own["action"]].tolist()
        else:
            steps = own.query("seat == 1 and episode == 3")
            assert steps["next_context"].tolist() == [*steps["context"][1:], -1] and own["episode"].max() == 9


@pytest.mark.parametrize(
    ("env_id", "agent"),
    [(NET, "random"), (NET, "epsilon-greedy1,alpha=3"), (NET, "squarecb,gamma=1"), (BANDIT, "epsilon-greedy,c=0.3")],
)
def test_recorded_probabilities_are_true(env_id, agent):
    """Then weighting by them counts each available action once, and makes the rewards' mean that of random play."""
    keywords = {"expertise": [[0.2], [0.5], [0.8]], "router": True} if env_id == NET else {"means": [[0.2, 0.5, 0.8]]}
    rows = record(env_id, agent, 300, env_kwargs=keywords | {"horizon": 40})
    weights = 1 / rows["probability"]
    assert [weights.mean(), (weights * rows["reward"]).mean()] == pytest.approx([3, 1.5], rel=0.06)


def test_ties_a_python_agents_own_chance_and_what_is_not_known():
    keywords = {"means": [[1.0] * 4], "horizon": 3}
    assert record(BANDIT, "individual-ucb", env_kwargs=keywords)["probability"].tolist() == [1 / 4, 1 / 3, 1 / 2]
    assert record(BANDIT, "thompson", env_kwargs=keywords)["probability"].isna().all()
    assert (
        record(BANDIT, type("Told", (Plain,), {"probability": 0.5}), env_kwargs=keywords)["probability"] == 0.5
    ).all()


def test_who_is_one_learner_and_features_are_recorded():
    keywords = SMALL[NET] | {"churn_share": 0.25, "churn_at": 10, "always_refer": True}
    assert [record(NET, each, env_kwargs=keywords)["learner"].nunique() for each in ("diel", Compiled)] == [15, 1]
    table = pd.DataFrame({"task": range(4), "size": [5, 6, 7, 8], "a": [0, 0.1, 0.2, 0.3], "b": [0, 0.1, 0.2, 0.3]})
    rows = record(
        TABLE, "random", env_kwargs={"table": table, "features": ["size"], "router": True, "check_features": False}
    )
    assert (rows["reward"] * 2.5 + 0.125).tolist() == pytest.approx(rows["feature size"])


def test_seats_that_share_a_function_keep_their_own_probabilities():
    def policy(observation, info):
        policy.probability = np.random.random()
        return int(10 * policy.probability)

    policy.sharing = "none"
    rows = record(BANDIT, policy, env_kwargs=SMALL[BANDIT])
    assert rows["action"].tolist() == (10 * rows["probability"]).astype(int).tolist()


def test_a_metrics_mean_is_over_the_runs_that_have_it_and_it_cannot_hide_a_swept_name():
    class Sometimes(Plain):
        def __init__(self, spec, seed, rate=0):
            super().__init__(spec, seed)
            self.metrics = lambda: {"rate": np.random.random() if np.random.random() < 0.9 else np.nan}

    results = played(BANDIT, Sometimes, 12, at=40)
    values = results.to_frame()["rate"]
    assert values.isna().any() and results.summary()["rate"].item() == pytest.approx(values.mean())
    with pytest.raises(AgentError, match="rename"):
        played(BANDIT, Sometimes, sweep={"rate": [1]})
