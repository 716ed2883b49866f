"""Posterior sampling for reinforcement learning (Osband, Russo and Van Roy 2013)."""

from typing import Annotated

import numpy as np

from baselines.mdp.model import Model
from baselines.mdp.planner import Planner
from referral_envs import Feedback, Spec
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values, below, fill, unit

STICKS = 4


class Psrl(Planner):
    """PSRL: before each episode, each player draws an MDP from its own posterior and plays that MDP's best policy.

    The priors are Beta(1, 1) for a reward and Dirichlet(1/S, … 1/S) for the next state. Each observation counts
    `evidence` times; at 1 that is Bayes' rule. A posterior row is Σ G(s′) δ(s′) + G₀ P₀, normalised, with G(s′) from
    Gamma(count of s′), G₀ from Gamma(1) and P₀ from the prior, so only the next states that were seen cost anything.
    """

    name = "psrl"
    sharing = "none"
    evidence: Annotated[float, Within(0.001, 1000), Search(0.5, 30, log=True)] = 3.0

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.model = Model(spec, spec.n_seats)
        self.weights = np.zeros(self.model.moves.counts.shape[1:], np.float32)
        self.total, self.mass, self.prior = np.zeros((3, self.n_pairs), np.float32)
        self.ones = np.ones(spec.n_states, np.float32)

    def learn(self, feedback: Feedback) -> None:
        self.model.add(feedback.seat, feedback)

    def backup(self, owner: int, step: int) -> None:
        model, q, values = self.model, self.q[owner, step], self.values[owner]
        fill(q, self.draw_reward, (model.visits[owner, step], model.earnings[owner, step]), self.random)
        if step < self.horizon - 1:
            table = model.table(owner, step)
            fill(self.weights, self.draw_weight, (model.moves.counts[table],), self.random)
            model.moves.weighted(table, self.weights, values, self.total)
            model.moves.weighted(table, self.weights, self.ones, self.mass)
            for pair in range(self.n_pairs):
                self.prior[pair] = self.prior_value(values)
            fill(q, self.add_future, (q, self.total, self.mass, self.prior), self.random)

    def draw_reward(self, n: Values, earned: Values) -> Values:
        return self.random.beta(1 + self.evidence * earned, 1 + self.evidence * (n - earned))

    def draw_weight(self, count: Values) -> Values:
        """G(s′)."""
        return np.where(count > 0, self.random.gamma(np.where(count > 0, self.evidence * count, 1)), 0)

    def prior_value(self, values: np.ndarray) -> float:
        """P₀V, by stick breaking: each piece goes to a uniform state, and the last piece is all that is left."""
        total, rest = 0.0, 1.0
        for stick in range(STICKS):
            luck = self.random.word()
            piece = rest * unit(luck) if stick < STICKS - 1 else rest
            total, rest = total + piece * np.float64(values[below(luck, len(values))]), rest - piece
        return total

    def add_future(self, reward: Values, total: Values, mass: Values, prior: Values) -> Values:
        """R + PV, from Σ G(s′) V(s′), Σ G(s′) and P₀V."""
        G0 = -np.log(self.random.uniform(0 * mass, 1))
        return reward + (total + G0 * prior) / (mass + G0)
