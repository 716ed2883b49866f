"""RobustAgg (Wang, Zhang, Singh, Riek and Chaudhuri 2021), and pooling that ignores the players' differences.

For an arm, n and m are the player's own pulls and the others', each at least 1, with means x and y. L = ln T.
"""

import math
from typing import Annotated, Literal

import numpy as np

from baselines.bandit.pooled_rule import Epsilon
from baselines.bandit.shared_ucb import SharedUcb
from referral_envs import Spec
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


def robust_bound(n: Values, nx: Values, m: Values, my: Values, c_log: float, epsilon: Values) -> Values:
    """λx + (1 − λ)y + √(cL(λ²/n + (1 − λ)²/m)) + (1 − λ)ε, at the λ in [0, 1] that makes the last two terms least.

    With D = cL(n + m) − ε²nm, that is λ = n / (n + m) · (1 + εm / √D), and the bound comes to
    (nx + my + εm + √D + εnm(x − y) / √D) / (n + m). Once ε²n ≥ cL, λ = 1, which drops the others' pulls.
    """
    shares = epsilon * epsilon * n < c_log
    m, my = np.where(shares, m, 0), np.where(shares, my, 0)
    d = c_log * n + (c_log - epsilon * epsilon * n) * m
    root = np.sqrt(d)
    return ((nx + my + epsilon * m) * root + d + epsilon * (nx * m - my * n)) / ((n + m) * root)


class NaiveAgg(SharedUcb):
    """Naive-Agg: RobustAgg-UCB with ε = 0, which is UCB on everyone's pulls."""

    name = "naive-agg"
    c: Annotated[float, Within(1e-6, 1e6), Search(0.01, 4, log=True)] = 2.0

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.c_log, self.bias, self.linear = self.c * spec.variance * math.log(max(spec.length, 2)), 0.0, False
        self.gaussian = spec.gaussian
        self.fix("linear", "gaussian")

    def index(self, n: Values, nx: Values, m: Values, my: Values) -> Values:
        if self.gaussian:  # a pull that never happened cannot count as a reward of 0
            return np.where(n > 0, self.bound(n, nx, m, my), np.inf)
        return self.bound(np.maximum(n, 1), nx, np.maximum(m, 1), my)

    def bound(self, n: Values, nx: Values, m: Values, my: Values) -> Values:
        if self.linear:
            theirs = np.where(m > 0, my / m + np.sqrt(self.c_log / m) + self.bias, np.inf)
            return np.minimum(nx / n + np.sqrt(self.c_log / n), theirs)
        return robust_bound(n, nx, m, my, self.c_log, self.bias)


class RobustAggUcb(NaiveAgg):
    """RobustAgg-UCB: the highest `robust_bound`. `epsilon` defaults to the env's.

    `width="linear"` takes a width that is linear in λ, and so the smaller of x + √(cL / n) and y + √(cL / m) + ε.
    """

    name = "robust-agg-ucb"
    epsilon: Epsilon | None = None
    width: Literal["paper", "linear"] = "paper"

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.bias = self.epsilon = spec.epsilon if self.epsilon is None else self.epsilon
        self.linear = self.width == "linear"
