"""Every registered agent, on every family that it plays."""

import copy
import pickle

import numpy as np
import pytest
from support import SMALL, drive, make

import baselines
from referral_envs import InputError, evaluate
from referral_envs.agents.registry import names_for
from referral_envs.wrappers import CollectiveRegret

HARD = {
    "budget": 3,
    "churn_share": 0.2,
    "churn_every": 7,
    "new_links": 2,
    "new_links_every": 5,
    "load_factor": 2,
    "epsilon": 0.2,
}
SETTINGS = {
    "referral": ("ReferralNet-v0", {"horizon": 60, "churn_share": 0.1, "churn_every": 25}),
    "bandit": ("MultiplayerBandit-v0", {"horizon": 300, "active_share": 0.7}),
    "mdp": ("MultiplayerMDP-v0", {}),
}
CASES = [(*SETTINGS[family], name) for family in SETTINGS for name in names_for(family)]
CASES += [
    ("ReferralNet-v0", HARD, name) for name in ("ucb2", "double-q-learning", "oracle", "adaptive-agg,sharing=linked")
]
CASES += [("ReferralNet-v0", HARD, "adaptive-agg,sharing=all"), ("ReferralTable-v0", {}, "diel")]


@pytest.mark.parametrize(("env_id", "keywords", "name"), CASES, ids=[f"{case[0]}-{case[2]}" for case in CASES])
def test_step_by_step_it_plays_as_in_the_fused_loop(env_id, keywords, name):
    episodes = 40 if "MDP" in env_id else None
    fused = (
        evaluate(env_id, name, runs=2, env_kwargs=SMALL[env_id] | keywords, episodes=episodes)
        .to_frame()
        .query("run == 1")
    )
    env = CollectiveRegret(make(env_id, **keywords))
    start = env.reset(seed=int(fused["seed"].iloc[0]), options={"instance": int(fused["instance"].iloc[0])})
    agent = baselines.make(name, env, seed=int(fused["seed"].iloc[0]), episodes=episodes)
    for _ in range(episodes or 1):
        drive(env, agent, start)
        start = env.reset() if episodes else None
    stepwise = {row["at"]: row["regret"] for row in env.history}
    assert [stepwise[at] for at in fused["at"]] == fused["regret"].tolist()  # to the last bit, so with the same actions
    assert (
        np.isfinite(fused["regret"]).all()
        and (fused["regret"].diff().dropna() >= 0).all()
        and not fused["invalid"].any()
    )
    assert name in ("oracle-myopic", "best-by-topic") or (fused["regret"].iloc[-1] == 0) == (name == "oracle")


@pytest.mark.parametrize("name", ["diel", "oracle"])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_an_env_and_its_agent_can_be_copied_together(name, duplicate):
    env = make("ReferralNet-v0")
    agent, (observation, info) = baselines.make(name, env, seed=0), env.reset(seed=0)
    for _ in range(30):
        observation, reward, _, _, info = env.step(agent.act(observation, info))
        agent.observe(observation, reward, info)
    assert drive(*duplicate((env, agent)), (observation, info))[0] == drive(env, agent, (observation, info))[0]


def test_an_agent_refuses_the_info_of_another_env():
    agent = baselines.make("diel", make("ReferralNet-v0"), seed=0)
    observation, info = make("ReferralNet-v0").reset(seed=0)
    for other in (
        {},
        make("ReferralNet-v0", n_experts=30).reset(seed=0)[1],
        info | {"topic": 3},
        info | {"expert": -1},
    ):
        with pytest.raises(InputError, match="not from the env"):
            agent.act(observation, other)
    assert info["action_mask"][agent.act(observation, info)]


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("deil", "did you mean diel"),
        ("ucbv,thta=1", "did you mean theta"),
        ("ucbv,theta=-1", "theta must be"),
        ("ucbv,theta", "key=value"),
        ("ucbv,theta=1,theta=2", "twice"),
        ("robust-agg-ts", "plays bandit envs"),
        ("nowhere.py:Agent", "no file"),
        ("json:Nothing", "unknown agent 'Nothing'"),
        ("model.zip", "no file"),
        (42, "not an agent"),
        (lambda observation: 0, r"f\(observation, info\)"),
        (dict, "needs act"),
    ],
)
def test_a_bad_agent_is_refused_by_name(agent, cause):
    with pytest.raises(InputError, match=cause):
        baselines.make(agent, make("ReferralNet-v0"))
