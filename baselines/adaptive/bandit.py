"""`adaptive-agg` on multiplayer bandits."""

from typing import Literal

import numpy as np

from baselines.adaptive.base import AdaptiveAgg, Count, Mean, Optimism, Patience, Skew
from baselines.adaptive.estimator import FULL
from referral_envs import Feedback, Spec, Turn
from referral_envs.routing.evidence import upper
from referral_envs.toolkit import Values


class AdaptiveBandit(AdaptiveAgg):
    """Learns how far the players differ on each arm, and so how much of the others' feedback to use."""

    name = "adaptive-agg"
    families = ("bandit",)
    sharing: Literal["all", "none"] = "all"
    optimism: Optimism = 1.4
    patience: Patience = 0.2
    skew: Skew = 0.85
    prior_mean: Mean = 0.7
    prior_count: Count = 2.0

    def setup(self, spec: Spec) -> None:
        self.gaussian, self.sd, self.origins = spec.gaussian, spec.variance**0.5, np.full(spec.n_seats, np.nan)
        """Normal rewards are counted in standard deviations from the first one seen, with a prior that is all but flat."""
        self.fix("gaussian")
        if spec.gaussian:
            self.prior_mean, self.prior_count = 0.0, 1e-8
        self.join(spec, spec.n_actions, self.prior_mean, self.prior_count)
        self.decisions = self.patience * spec.length * spec.active_share
        self.counts, self.sums = np.zeros((2, spec.n_seats, spec.n_actions))

    def index(self, n: Values, s: Values, rho: Values, centre: Values, doubt: Values, left: float) -> Values:
        mean, _, a = self.belief(n, s, rho, centre, doubt, left)
        if self.gaussian:
            return mean + np.sqrt(a)
        return upper(mean, mean * (1 - mean), a, self.skew)

    def act(self, turn: Turn) -> int:
        crowd, own = self.crowd, (self.counts[turn.seat], self.sums[turn.seat])
        left = self.decisions * turn.time_left
        arm = self.best_by(turn, self.index, (*own, crowd.trust.rho, crowd.centre, crowd.doubt, left))
        if self.shares and self.counts[turn.seat, arm] == 0:
            crowd.doubt[arm] /= 1 + crowd.doubt[arm]  # a first pull counts at once, or all would try the same new arm
        return arm

    def learn(self, feedback: Feedback) -> None:
        here, reward = (feedback.seat, feedback.action), feedback.reward
        if self.gaussian:
            learner = 0 if self.shares else feedback.seat
            self.origins[learner] = reward if np.isnan(self.origins[learner]) else self.origins[learner]
            reward = (reward - self.origins[learner]) / self.sd
        if self.counts[here] < FULL:
            if self.shares:
                self.crowd.add(feedback.action, self.counts[here], self.sums[here], reward)
            self.counts[here] += 1
            self.sums[here] += reward

    def sync(self) -> None:
        if self.crowd.trust.is_stale():
            self.crowd.refit()
