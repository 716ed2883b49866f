"""`evaluate` on SB3 models, against a loop written by hand. The weights are random, so that the actions vary."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize
from support import SMALL, drive, make

import baselines
from baselines.policy import OptionPolicy
from referral_envs import InputError, evaluate, leaderboard
from referral_envs.interfaces.sb3 import SB3VecEnv
from referral_envs.wrappers import CollectiveRegret, MaskInDict

NET, BANDIT, MDP = "ReferralNet-v0", "MultiplayerBandit-v0", "MultiplayerMDP-v0"
EPISODES = 3


class Contrary(ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return self.get_distribution(observation).distribution.probs.argmin(dim=1)


CASES = {  # the algorithm, the policy, the id, and whether the seats share it
    "option": (MaskablePPO, OptionPolicy, NET, True),
    "option per player": (MaskablePPO, OptionPolicy, BANDIT, True),
    "option unmasked": (PPO, OptionPolicy, BANDIT, True),
    "option unmasked on a network": (PPO, OptionPolicy, NET, True),
    "maskable": (MaskablePPO, "MlpPolicy", NET, True),
    "maskable joint": (MaskablePPO, "MlpPolicy", BANDIT, False),
    "ppo joint": (PPO, "MlpPolicy", MDP, False),
    "ppo": (PPO, "MlpPolicy", MDP, True),
    "own predict": (PPO, Contrary, BANDIT, True),
    "a2c": (A2C, "MlpPolicy", BANDIT, True),
    "trpo": (TRPO, "MlpPolicy", BANDIT, True),
    "dqn": (DQN, "MlpPolicy", MDP, True),
    "dqn unmasked": (DQN, "MlpPolicy", NET, True),
    "qrdqn": (QRDQN, "MlpPolicy", MDP, True),
    "recurrent": (RecurrentPPO, "MlpLstmPolicy", MDP, True),
    "recurrent expert": (RecurrentPPO, "MlpLstmPolicy", NET, True),
}


def build(case):
    algorithm, policy, env_id, shared = CASES[case]
    sizes = {"net_arch": [8]} | ({"lstm_hidden_size": 8} if algorithm is RecurrentPPO else {})
    buffer = {"buffer_size": 10} if algorithm in (DQN, QRDQN) else {"n_steps": 128}
    model = algorithm(policy, SB3VecEnv(env_id, 1, shared, **SMALL[env_id]), policy_kwargs=sizes, seed=0, **buffer)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.7)
    return model, env_id


def evaluated(agent, env_id, runs=2, **keywords):
    episodes = EPISODES if env_id == MDP else None
    results = evaluate(env_id, [agent], runs, env_kwargs=SMALL[env_id] | keywords, episodes=episodes, jobs=1)
    return results.to_frame().groupby("run").last()


def by_hand(model, env_id, seed, instance):
    """The regret of a run, and its actions."""
    env, regret, actions = CollectiveRegret(make(env_id, instance=instance)), 0.0, []
    for episode in range(EPISODES if env_id == MDP else 1):
        (observation, info), state, done = env.reset(seed=None if episode else seed), None, False
        while not done:
            masked = isinstance(model, MaskablePPO) and "action_mask" in info
            mask = {"action_masks": info["action_mask"]} if masked else {}
            rows = observation.reshape(-1, *model.observation_space.shape)
            action, state = model.predict(rows, state, deterministic=True, **mask)
            actions.append(action.reshape(env.action_space.shape))
            observation, _, done, _, info = env.step(actions[-1])
        regret += info["collective_regret"]
    return regret, actions


@pytest.mark.parametrize("case", CASES)
def test_a_model_and_its_file_play_as_in_a_loop_written_by_hand(case, tmp_path):
    model, env_id = build(case)
    model.save(tmp_path / "model.zip")
    runs = evaluated(model, env_id)
    assert runs.regret.sum() > 0
    assert evaluated(str(tmp_path / "model.zip"), env_id).regret.tolist() == runs.regret.tolist()
    for run in runs.itertuples():
        regret, actions = by_hand(model, env_id, int(run.seed), int(run.instance))
        assert run.regret == pytest.approx(regret)
    env = make(env_id, instance=int(run.instance))
    taken, _ = drive(env, baselines.make(model, env, seed=0), env.reset(seed=int(run.seed)))
    np.testing.assert_array_equal(taken, actions[: len(taken)])


def test_a_saved_policy_loads_in_a_fresh_process(tmp_path):
    model, env_id = build("option")
    model.save(tmp_path / "model.zip")
    keywords = [f"--set={name}={value}" for name, value in SMALL[env_id].items()]
    command = [sys.executable, "-m", "referral_envs", "evaluate", env_id, "--agent=model.zip", "--runs=2", "--json"]
    rows = json.loads(subprocess.run([*command, *keywords], cwd=tmp_path, capture_output=True, check=True).stdout)
    assert rows[-1]["regret"] == pytest.approx(evaluated(model, env_id).regret.mean())


def test_a_model_plays_any_number_of_experts_but_only_its_own_width():
    model, env_id = build("option")
    assert evaluated(model, env_id, n_experts=30, n_topics=1).invalid.tolist() == [0, 0]
    with pytest.raises(InputError, match=r"shape \(194,\).*has \(130,\).*max_neighbours"):
        evaluated(model, env_id, max_neighbours=32)


def test_with_sample_a_model_draws_from_its_policy(tmp_path):
    env = make("BanditPlayer-v0", n_arms=3)
    model = PPO("MlpPolicy", env, n_steps=64, seed=0)
    with torch.no_grad():
        model.policy.action_net.weight.zero_()
        model.policy.action_net.bias.copy_(torch.tensor([0.2, 0.5, 0.3]).log())
    start, agent = env.reset(seed=0), baselines.make(model, env, seed=0, sample=True)
    np.testing.assert_allclose(np.bincount([agent.act(*start) for _ in range(2000)]) / 2000, [0.2, 0.5, 0.3], atol=0.04)
    model.save(tmp_path / "model.zip")
    keywords = SMALL[BANDIT] | {"n_arms": 3}
    few, more = (
        evaluate(BANDIT, f"{tmp_path}/model.zip,sample=true", runs, env_kwargs=keywords).to_frame() for runs in (1, 3)
    )
    assert few.equals(more.query("run == 0"))
    with pytest.raises(InputError, match="actor-critic"):
        baselines.make(DQN("MlpPolicy", env, buffer_size=1), env, sample=True)


def test_playing_a_file_leaves_global_state_alone(tmp_path):
    model, env_id = build("dqn")
    model.save(tmp_path / "model.zip")
    np.random.seed(1)
    threads = torch.get_num_threads()
    evaluated(str(tmp_path / "model.zip"), env_id)
    assert (np.random.random(), torch.get_num_threads()) == (np.random.RandomState(1).random(), threads)


def test_a_model_that_saw_other_observations_is_refused(tmp_path):
    env = VecNormalize(SB3VecEnv(BANDIT, 1, True, **SMALL[BANDIT]))
    A2C("MlpPolicy", env, seed=0).learn(10).save(tmp_path / "model.zip")
    with pytest.raises(InputError, match="norm_obs=False"):
        evaluated(str(tmp_path / "model.zip"), BANDIT)
    for plain in (None, env.venv):
        with pytest.raises(InputError, match="VecNormalize"):
            evaluated(A2C.load(tmp_path / "model.zip", plain), BANDIT)
    env = VecNormalize(env.venv, norm_obs=False)
    A2C("MlpPolicy", env, seed=0).learn(10).save(tmp_path / "model.zip")
    reloaded, saved = A2C.load(tmp_path / "model.zip", env), str(tmp_path / "model.zip")
    assert evaluated(reloaded, BANDIT).regret.equals(evaluated(saved, BANDIT).regret)
    with pytest.raises(InputError, match="without MaskInDict"):
        evaluated(A2C("MultiInputPolicy", MaskInDict(make(NET))), NET)


def test_a_model_of_the_default_mdp_is_scored_on_it_beside_its_rivals():
    model, _ = build("dqn")
    arguments = {"env_id": MDP, "agents": [model, "random"], "runs": 2, "episodes": EPISODES}
    results = evaluate(**arguments, env_kwargs=SMALL[MDP], jobs=2)
    assert results.to_frame().equals(evaluate(**arguments, env_kwargs=SMALL[MDP] | {"instance": 0}, jobs=1).to_frame())
    assert "Every run plays instance 0" in repr(results)
    assert evaluated(model, MDP, instance=None).instance.min() >= 10**9
    with pytest.raises(InputError, match="knows only the problem of its training"):
        leaderboard("quick", [model], families="mdp")


def test_a_wrapper_is_not_served_the_stored_runs_of_the_model_within(tmp_path):
    model, env_id = build("a2c")

    class Stubborn:
        policy, observation_space, action_space = model.policy, model.observation_space, model.action_space

        def __init__(self, arm):
            self.arm = arm

        def predict(self, observations, *arguments, **keywords):
            return np.full(len(observations), self.arm), None

    stored = [
        evaluate(env_id, each, 2, env_kwargs=SMALL[env_id], jobs=1, out=tmp_path)
        for each in (model, Stubborn(0), Stubborn(1))
    ]
    assert len({each.summary()["regret"].iloc[-1] for each in stored[1:]}) == 2
    assert stored[1].summary()["regret"].iloc[-1] == pytest.approx(evaluated(Stubborn(0), env_id).regret.mean())


def test_a_file_that_is_no_model_is_named(tmp_path):
    (tmp_path / "text.zip").write_text("not an archive")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    build("a2c")[0].save(tmp_path / "whole.zip")
    with zipfile.ZipFile(tmp_path / "whole.zip") as whole, zipfile.ZipFile(tmp_path / "part.zip", "w") as part:
        part.writestr("data", whole.read("data"))
    for name in ("missing.zip", "text.zip", "empty.zip", "part.zip"):
        with pytest.raises(InputError, match=name):
            evaluated(str(tmp_path / name), BANDIT)
