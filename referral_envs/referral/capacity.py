"""Capacity limits: who has had too many of the network's latest tasks."""

import math
from fractions import Fraction

import numpy as np

from referral_envs.referral.config import ReferralConfig
from referral_envs.toolkit import Struct


class Capacity(Struct):
    """An expert who received at least `factor` · m / k of the last m tasks, initial or referred, takes no referrals."""

    def __init__(self, config: ReferralConfig) -> None:
        n_experts, factor, window = config.n_experts, config.load_factor, config.load_window or 10 * config.n_experts
        self.limited = factor is not None
        self.limit = math.ceil(Fraction(str(factor)) * window / n_experts) if factor else window + 1
        self.latest = np.full(window if self.limited else 0, n_experts, np.int32)  # a ring, first filled with nobody
        self.position, self.nobody = 0, n_experts
        self.load = np.zeros(n_experts + 1, np.int32)
        if config.is_plain:
            self.fix("limited")

    def receive(self, expert: int) -> None:
        """Count a task that has reached an expert."""
        if not self.limited:
            return
        self.load[self.latest[self.position]] -= 1
        self.load[expert] += 1
        self.latest[self.position] = expert
        self.position = self.position + 1 if self.position + 1 < len(self.latest) else 0

    def is_free(self, expert: int) -> bool:
        """Whether an expert takes referrals."""
        return self.load[expert] < self.limit

    def clear(self, replaced: np.ndarray) -> None:
        """Newcomers have had no tasks."""
        for position, expert in enumerate(self.latest):
            if expert != self.nobody and replaced[expert]:
                self.load[expert], self.latest[position] = 0, self.nobody
