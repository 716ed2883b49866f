"""UCBVI (Azar, Osband and Munos 2017), with the Hoeffding bonus and estimated rewards."""

import math
from typing import Annotated

import numpy as np

from baselines.mdp.model import Model
from baselines.mdp.planner import Planner
from referral_envs import Feedback, Spec
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values, fill


class Ucbvi(Planner):
    """UCBVI: Q = min(H − h + 1, R + PV + c (H − h + 1) √(L/n) + d L/n), with L = ln(SAK/δ). Each player learns alone.

    c is `bonus_scale` and d is `optimism`. Hoeffding's bound needs no second term, but a small c learns better with it.
    """

    name = "ucbvi"
    sharing = "none"
    bonus_scale: Annotated[float, Within(0, 1e6), Search(1e-4, 0.1, log=True)] = 0.001
    optimism: Annotated[float, Within(0, 1e6), Search(0.01, 1, log=True)] = 0.07
    delta: Annotated[float, Within(1e-20, 1)] = 0.05

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.model = Model(spec, spec.n_seats)
        self.futures = np.zeros(self.n_pairs, np.float32)
        log = math.log(spec.n_contexts * spec.n_actions * spec.length / self.delta)
        self.radius, self.head_start = self.bonus_scale * math.sqrt(log), self.optimism * log

    def learn(self, feedback: Feedback) -> None:
        self.model.add(feedback.seat, feedback)

    def backup(self, owner: int, step: int) -> None:
        self.model.total(owner, step, self.values[owner], self.futures)
        counts = self.model.visits[owner, step], self.model.earnings[owner, step]
        fill(self.q[owner, step], self.optimistic_q, (*counts, self.futures, self.horizon - step))

    def optimistic_q(self, n: Values, earned: Values, future: Values, steps_left: int) -> Values:
        """`earned` and `future` are nR and nPV."""
        q = (earned + future + self.radius * steps_left * np.sqrt(n) + self.head_start) / n
        return np.where(n > 0, np.minimum(q, steps_left), steps_left)
