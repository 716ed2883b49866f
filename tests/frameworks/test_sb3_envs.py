"""Stable-Baselines3 on the envs: its checker, its own vector envs, and ours."""

from unittest.mock import ANY

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv
from support import IDS, SMALL, make, play
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from referral_envs import InputError
from referral_envs.interfaces.sb3 import MetricsCallback, SB3VecEnv
from referral_envs.wrappers import CollectiveRegret, TaskAccuracy

TINY = {"n_steps": 8, "batch_size": 16, "n_epochs": 1, "policy_kwargs": {"net_arch": [8]}, "device": "cpu"}
PLAYERS = ["MultiplayerBandit-v0", "MultiplayerMDP-v0"]


def measured(env_id):
    return TaskAccuracy(CollectiveRegret(make(env_id)))


def batch(env_id, n=2, seed=5, **keywords):
    env = SB3VecEnv(env_id, n, **(SMALL[env_id] | keywords))
    env.seed(seed)
    return env


@pytest.mark.parametrize("env_id", IDS)
def test_the_checker_passes(env_id):
    check_env(make(env_id))


@pytest.mark.parametrize("env_id", IDS)
def test_each_row_is_the_single_env_with_its_seed_across_resets(env_id):
    env, singles = batch(env_id), [measured(env_id), measured(env_id)]
    observations = env.reset()
    expected = [single.reset(seed=5 + row)[0] for row, single in enumerate(singles)]
    returns, lengths, episodes, random = np.zeros(2), np.zeros(2), np.zeros(2), np.random.default_rng(0)
    while episodes.min() < 2:
        np.testing.assert_array_equal(observations, expected)
        masks = get_action_masks(env)
        np.testing.assert_array_equal(masks, [single.unwrapped.action_masks() for single in singles])
        actions = (masks * random.random(masks.shape)).reshape(2, *env.action_space.shape, -1).argmax(-1)
        observations, rewards, dones, infos = env.step(actions)
        for row, single in enumerate(singles):
            expected[row], reward, done, _, info = single.step(actions[row])
            assert (rewards[row], dones[row]) == (np.float32(reward), done)
            returns[row] += reward
            lengths[row] += 1
            if done:
                np.testing.assert_array_equal(infos[row]["terminal_observation"], expected[row])
                assert infos[row]["collective_regret"] == info["collective_regret"]
                assert infos[row]["task_accuracy"] == info["task_accuracy"]
                assert infos[row]["episode"] == {
                    "r": pytest.approx(returns[row], abs=1e-6),
                    "l": lengths[row],
                    "t": ANY,
                }
                expected[row], returns[row], lengths[row] = single.reset()[0], 0, 0
                episodes[row] += 1


@pytest.mark.parametrize("env_id", PLAYERS)
def test_shared_rows_are_players_with_their_own_rewards(env_id):
    actions, results = play(measured(env_id), seed=6)
    env = batch(env_id, shared=True)
    assert (env.num_envs, env.action_space.shape, env.get_attr("action_space", 0)) == (6, (), [env.action_space])
    np.testing.assert_array_equal(env.reset()[3:].ravel(), results[0][0])
    for action, (observation, _, done, _, info) in zip(actions, results[1:], strict=True):
        assert get_action_masks(env).shape == (6, env.action_space.n)
        observations, rewards, dones, infos = env.step(np.tile(action, 2))
        np.testing.assert_array_equal(rewards[3:], info["rewards"])
        assert dones.tolist() == [done] * 6
        shown = [each["terminal_observation"] for each in infos[3:]] if done else observations[3:]
        np.testing.assert_array_equal(np.ravel(shown), observation)
    assert [each["collective_regret"] for each in infos[3:]] == [info["collective_regret"]] * 3
    earned = sum(result[-1]["rewards"] for result in results[1:])
    assert [each["episode"]["r"] for each in infos[3:]] == pytest.approx(earned)


def test_each_copy_takes_its_own_options():
    env = batch("BanditPlayer-v0", 3)
    env.set_options([{"instance": 11}, {}, {"instance": 12}])
    env.reset()
    for row, instance in enumerate([11, None, 12]):
        single = make("BanditPlayer-v0", instance=instance)
        single.reset(seed=5 + row)
        np.testing.assert_array_equal(env.get_attr("problem", row)[0].means, single.unwrapped.problem.means)


def test_attributes_cannot_be_set():
    with pytest.raises(InputError, match="horizon cannot be set"):
        batch("BanditPlayer-v0").set_attr("horizon", 3)


def test_a_seed_fixes_masked_training_and_no_empty_slot_is_tried():
    def trained(seed):
        env = SB3VecEnv("ReferralNet-v0", 2, **SMALL["ReferralNet-v0"])
        buffer = MaskablePPO("MlpPolicy", env, seed=seed, **TINY).learn(32).rollout_buffer
        actions = buffer.actions.astype(int)
        assert np.take_along_axis(buffer.observations, actions, axis=1).all()  # the first block says who is available
        return buffer.observations.tolist(), actions.tolist()

    assert trained(0) == trained(0) != trained(1)


def test_sb3s_evaluation_finds_the_episodes():
    env = batch("BanditPlayer-v0", means=np.ones((3, 2)))
    assert evaluate_policy(PPO("MlpPolicy", env, **TINY), env, 4) == (40, 0)


@pytest.mark.parametrize("ours", [True, False])
def test_the_callback_reaches_tensorboard(tmp_path, ours):
    """Each wrong pull costs 1, and is the only way to miss a reward. So the return gives both metrics."""
    keywords = {"means": [[0.0, 1.0]], "horizon": 8}
    if ours:
        env = SB3VecEnv("BanditPlayer-v0", 2, **keywords)
    else:
        wrapper = lambda env: TaskAccuracy(CollectiveRegret(env))  # noqa: E731
        env = make_vec_env("BanditPlayer-v0", 2, env_kwargs=keywords, wrapper_class=wrapper)
    model = PPO("MlpPolicy", env, seed=0, tensorboard_log=tmp_path, **TINY).learn(16, MetricsCallback())
    model.logger.close()
    events = EventAccumulator(str(tmp_path / "PPO_1")).Reload()
    tags = "rollout/ep_rew_mean", "referral_envs/collective_regret", "referral_envs/task_accuracy"
    earned, regret, accuracy = (events.Scalars(tag)[0].value for tag in tags)
    assert 0 < earned < 8
    assert (regret, accuracy) == (8 - earned, earned / 8)


@pytest.mark.parametrize("env_id", IDS)
def test_make_vec_env_takes_the_id(env_id):
    env = make_vec_env(env_id, 2, seed=3, env_kwargs=SMALL[env_id])
    np.testing.assert_array_equal(env.reset()[1], make(env_id).reset(seed=4)[0])


def test_a_fresh_worker_finds_the_prefixed_id():
    actions, results = play(make("ReferralNet-v0"), seed=3, limit=5)
    env = make_vec_env(
        "referral_envs:ReferralNet-v0",
        seed=3,
        env_kwargs=SMALL["ReferralNet-v0"],
        vec_env_cls=SubprocVecEnv,
        vec_env_kwargs={"start_method": "spawn"},
    )
    try:
        env.reset()
        for action, (observation, _, _, _, info) in zip(actions, results[1:], strict=True):
            np.testing.assert_array_equal(env.step([action])[0][0], observation)
            np.testing.assert_array_equal(get_action_masks(env)[0], info["action_mask"])
    finally:
        env.close()


@pytest.mark.parametrize("env_id", IDS)
def test_stock_ppo_trains_and_logs_on_a_plain_env(env_id):
    model = PPO("MlpPolicy", make(env_id), n_steps=8, batch_size=8, n_epochs=1, seed=0).learn(16)
    assert model.num_timesteps == 16 and all(episode.keys() >= {"r", "l"} for episode in model.ep_info_buffer)


@pytest.mark.parametrize(("solved_at", "expected"), [(None, np.nan), (0.2, 1.0), (0.9, 0.0)])
def test_graded_scores_have_an_accuracy_only_with_solved_at(solved_at, expected):
    table = {"task": range(4), "a": [0.3] * 4, "b": [0.6] * 4}
    env = SB3VecEnv("ReferralTable-v0", table=table, router=True, horizon=2, solved_at=solved_at)
    env.reset()
    infos = [env.step(np.zeros(1, int))[3][0] for _ in range(4)]
    np.testing.assert_equal(infos[-1]["task_accuracy"], expected)
