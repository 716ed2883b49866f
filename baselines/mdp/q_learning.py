"""Optimistic Q-learning with the Hoeffding bonus (Jin, Allen-Zhu, Bubeck and Jordan 2018)."""

import math
from typing import Annotated

import numpy as np

from referral_envs import CompiledAgent, Feedback, Spec, Turn
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import argmax


class OptimisticQLearning(CompiledAgent):
    """Q-learning: at a pair's n-th visit, Q += α (r + V(s′) + b − Q), with α = (wH + 1)/(wH + n).

    The bonus is b = c (H − h + 1) √(HL/n) + d L/n, with L = ln(SAK/δ). The settings are c, d and w, in order.
    Q starts at H − h + 1, which also caps V(s) = max Q(s, ·). Each player learns alone.
    """

    name = "q-learning"
    families = ("mdp",)
    sharing = "none"
    bonus_scale: Annotated[float, Within(0, 1e6), Search(1e-4, 0.1, log=True)] = 0.0003
    optimism: Annotated[float, Within(0, 1e6), Search(0.003, 1, log=True)] = 0.1
    recency: Annotated[float, Within(0, 1e6), Search(0.1, 3, log=True)] = 1.1
    delta: Annotated[float, Within(1e-20, 1)] = 0.05

    def setup(self, spec: Spec) -> None:
        self.steps_left = np.repeat(np.arange(spec.horizon, 0, -1.0), spec.n_states)
        self.visits = np.zeros((spec.n_seats, spec.n_contexts, spec.n_actions))
        self.q = self.visits + self.steps_left[:, None]
        self.memory = self.recency * spec.horizon
        log = math.log(spec.n_contexts * spec.n_actions * spec.length / self.delta)
        self.radius, self.head_start = self.bonus_scale * math.sqrt(spec.horizon * log), self.optimism * log

    def value(self, seat: int, context: int) -> float:
        return min(max(self.q[seat, context]), self.steps_left[context])

    def act(self, turn: Turn) -> int:
        return argmax(self.q[turn.seat, turn.context], turn.mask, self.random)

    def learn(self, feedback: Feedback) -> None:
        pair = feedback.seat, feedback.context, feedback.action
        n = self.visits[pair] = self.visits[pair] + 1
        following = self.value(feedback.seat, feedback.next_context) if feedback.next_context >= 0 else 0.0
        bonus = self.radius * self.steps_left[feedback.context] / math.sqrt(n) + self.head_start / n
        self.q[pair] += (self.memory + 1) / (self.memory + n) * (feedback.reward + following + bonus - self.q[pair])
