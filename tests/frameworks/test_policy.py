"""`OptionPolicy`: its formula, its symmetry, and that it learns."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import SMALL, make, play

from baselines.policy import OptionPolicy
from referral_envs import InputError, evaluate
from referral_envs.interfaces.sb3 import SB3VecEnv


def policy_for(env, **keywords):
    torch.manual_seed(0)
    return OptionPolicy(env.observation_space, env.action_space, lambda _: 0.0, **keywords)


@torch.no_grad()
def outputs(policy, observations):
    observations = torch.as_tensor(np.array(observations))
    return policy.get_distribution(observations).distribution.probs.numpy(), policy.predict_values(observations).numpy()


@pytest.mark.parametrize("env_id", ["ReferralNet-v0", "BanditPlayer-v0"])
@torch.no_grad()
def test_the_formula_option_by_option_and_in_any_order(env_id):
    env = make(env_id)
    policy, k = policy_for(env, net_arch={"pi": [5], "vf": [6, 7]}), env.action_space.n
    observations = np.array([result[0] for result in play(env, limit=30)[1]])
    chances, values = outputs(policy, observations)
    nets = policy.mlp_extractor
    for observation, own_chances, value in zip(observations, chances, values, strict=True):
        filled = [slot for slot in range(k) if observation[slot : 4 * k : k].any()]
        inputs = torch.tensor([[*observation[slot : 4 * k : k], *observation[4 * k :]] for slot in filled]) * 2 - 1
        assert own_chances[filled] == pytest.approx(nets.f(inputs)[:, 0].softmax(0).numpy(), abs=1e-6)
        codes = nets.g(inputs)
        assert value == pytest.approx(nets.h(torch.cat([codes.mean(0), codes.amax(0)])).numpy(), abs=1e-5)

    order = np.random.default_rng(0).permutation(k)
    observations[:, : 4 * k] = observations[:, : 4 * k].reshape(-1, 4, k)[:, :, order].reshape(-1, 4 * k)
    for shuffled, expected in zip(outputs(policy, observations), (chances[:, order], values), strict=True):
        np.testing.assert_allclose(shuffled, expected, atol=1e-5)


def test_an_expert_with_no_task_gets_finite_outputs_and_gradients():
    policy = policy_for(make("ReferralNet-v0"))
    observations = torch.zeros(2, 194)
    observations[1, 0] = 1
    values, log_chances, entropy = policy.evaluate_actions(observations, torch.zeros(2))
    (values.sum() + log_chances.sum() + entropy.sum()).backward()
    assert values.isfinite().all() and all(weights.grad.isfinite().all() for weights in policy.parameters())


def test_the_policy_alone_saves_and_loads(tmp_path):
    env = make("BanditPlayer-v0")
    policy, observations = policy_for(env, net_arch=[3]), [play(env, limit=9)[1][-1][0]]
    policy.save(tmp_path / "policy")
    loaded = OptionPolicy.load(tmp_path / "policy", device="cpu")
    np.testing.assert_array_equal(outputs(loaded, observations)[0], outputs(policy, observations)[0])


@pytest.mark.parametrize("env_id", ["MultiplayerBandit-v0", "MDPPlayer-v0"])
def test_other_observations_are_refused(env_id):
    with pytest.raises(InputError, match="one expert or one bandit player"):
        policy_for(make(env_id))


def test_it_learns_a_rule_that_carries_over_to_another_best_arm():
    def players(means):
        return SB3VecEnv("MultiplayerBandit-v0", 16, shared=True, means=[means] * 4, horizon=16)

    settings = {"n_steps": 16, "batch_size": 256, "n_epochs": 2, "gamma": 0.5, "learning_rate": 0.01, "seed": 0}
    model = MaskablePPO(OptionPolicy, players([0.9, 0.1, 0.1]), **settings).learn(3000)
    env = players([0.1, 0.1, 0.9])
    env.seed(1)
    observations = env.reset()
    for _ in range(16):
        observations, _, _, infos = env.step(model.predict(observations)[0])
    assert np.mean([info["task_accuracy"] for info in infos]) > 0.7  # a third by chance


def test_it_takes_a_tables_features():
    env = make("ReferralLLM-v0")
    model = MaskablePPO(OptionPolicy, env, n_steps=32, batch_size=32, n_epochs=1).learn(32)
    keywords = SMALL["ReferralLLM-v0"]
    assert evaluate("ReferralLLM-v0", model, 2, env_kwargs=keywords, jobs=1).summary()["invalid"].max() == 0
    with pytest.raises(InputError, match="features of training"):
        evaluate("ReferralLLM-v0", model, 2, env_kwargs=keywords | {"features": None}, jobs=1)
