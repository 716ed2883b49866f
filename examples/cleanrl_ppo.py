"""PPO in one file, in CleanRL's manner. It learns from the env's own reward how an expert should explore its neighbours.

python examples/cleanrl_ppo.py
referral-envs leaderboard --family referral --agent examples/cleanrl_ppo.py:Policy
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import referral_envs  # noqa: F401


class Agent(nn.Module):
    """One small network scores every neighbour, so it plays any number of them. The critic pools over them."""

    def __init__(self, width=32):
        super().__init__()
        self.actor = nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, 1))
        self.encoder = nn.Sequential(nn.Linear(4, width), nn.ReLU())
        self.critic = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def options(self, observations, masks):
        """For each available neighbour: its mean, 1 / √(count + 1), its sd, and the time left."""
        rows, slots = masks.nonzero(as_tuple=True)
        blocks = observations[:, : 4 * masks.shape[1]].view(len(masks), 4, -1)
        return torch.column_stack([blocks[rows, 1:, slots], observations[rows, 4 * masks.shape[1]]]) * 2 - 1

    def logits(self, options, masks):
        return torch.full(masks.shape, -1e8).masked_scatter(masks, 10 * self.actor(options))

    def forward(self, observations, masks):
        options, counts = self.options(observations, masks), masks.sum(1)
        codes = self.encoder(options)
        total, top = (torch.segment_reduce(codes, how, lengths=counts) for how in ("sum", "max"))
        value = self.critic(torch.cat([total / 16, top], 1)).squeeze(1)
        return torch.distributions.Categorical(logits=self.logits(options, masks), validate_args=False), value


class Policy:
    """The trained agent, as `evaluate` and the leaderboard take it. It samples, as in training, by each run's own generator."""

    batched, sharing, families = True, "none", ("referral",)

    def __init__(self, spec, seed, weights="ppo.pt"):
        self.agent, self.randoms = Agent(), [np.random.default_rng(each) for each in spec.seeds]
        self.agent.load_state_dict(torch.load(weights))

    @torch.inference_mode()
    def act(self, observations, info):
        masks = torch.from_numpy(info["action_mask"]).bool()
        logits = self.agent.logits(self.agent.options(torch.from_numpy(observations), masks), masks).numpy()
        return np.add(logits, [random.gumbel(size=masks.shape[1]) for random in self.randoms]).argmax(1)


def train(args):
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    # Each expert learns alone on each of 10 topics, so one expert on one topic, for a tenth of the time, is the same problem.
    same_step = gym.vector.AutoresetMode.SAME_STEP
    envs = gym.make_vec("ReferralExpert-v0", args.envs, n_topics=1, horizon=500, autoreset_mode=same_step)
    agent = Agent()
    optimizer = torch.optim.Adam(agent.parameters(), args.learning_rate, eps=1e-5)
    shape, n_updates = (args.rollout, args.envs), max(args.steps // (args.rollout * args.envs), 1)
    observations = torch.zeros(shape + envs.single_observation_space.shape)
    masks = torch.zeros((*shape, envs.single_action_space.n), dtype=torch.bool)
    actions, (logprobs, values, rewards, dones) = torch.zeros(shape, dtype=torch.long), torch.zeros((4, *shape))

    observation, info = envs.reset(seed=args.seed)
    for update in range(n_updates):
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - update / n_updates)
        with torch.no_grad():
            for step in range(args.rollout):
                observations[step], masks[step] = torch.from_numpy(observation), torch.from_numpy(info["action_mask"])
                policy, values[step] = agent(observations[step], masks[step])
                actions[step] = policy.sample()
                logprobs[step] = policy.log_prob(actions[step])
                observation, reward, done, _, info = envs.step(actions[step].numpy())
                rewards[step], dones[step] = torch.from_numpy(reward * (1 - args.gamma)), torch.from_numpy(done)

            following = agent(torch.from_numpy(observation), torch.from_numpy(info["action_mask"]).bool())[1]
            advantages, advantage = torch.zeros(shape), 0
            for step in reversed(range(args.rollout)):
                goes_on = args.gamma * (1 - dones[step])
                delta = rewards[step] + goes_on * following - values[step]
                advantages[step] = advantage = delta + goes_on * args.gae_lambda * advantage
                following = values[step]

        batch = [
            each.flatten(0, 1) for each in (observations, masks, actions, logprobs, advantages, advantages + values)
        ]
        for _ in range(args.epochs):
            for rows in torch.randperm(len(batch[0])).chunk(args.minibatches):
                seen, mask, action, logprob, advantage, target = (each[rows] for each in batch)
                policy, value = agent(seen, mask)
                ratio = (policy.log_prob(action) - logprob).exp()
                advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
                gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
                loss = 100 * (value - target).square().mean() - gain
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 1.0)
                optimizer.step()
        if update % max(n_updates // 10, 1) == 0:
            print(f"update {update}: mean reward {rewards.mean() / (1 - args.gamma):.3f}", flush=True)
    torch.save(agent.state_dict(), args.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    defaults = {"steps": 4_000_000, "envs": 256, "rollout": 64, "epochs": 1, "minibatches": 16, "learning-rate": 5e-3}
    for name, value in (defaults | {"gamma": 0.997, "gae-lambda": 0.96, "seed": 0, "out": "ppo.pt"}).items():
        parser.add_argument(f"--{name}", type=type(value), default=value)
    train(parser.parse_args())
