"""Hierarchical Thompson sampling (Hong, Kveton, Zaheer and Ghavamzadeh 2022)."""

from typing import Annotated, Any

import numpy as np

from baselines.bandit.pooled_rule import Epsilon, PooledRule
from referral_envs import Feedback, Spec, Turn
from referral_envs.core.settings import Search, Share, Within
from referral_envs.toolkit import Values, fill


class HierTs(PooledRule):
    """HierTS models an arm's shared mean as g ~ N(μq, σq²), a player's as N(g, σ₀²), and a reward's noise as N(0, σ²).

    A player has n pulls with mean x, and the weight w = n / (nσ₀² + σ²). Each round draws g with precision 1/σq² + Σw
    and mean (μq/σq² + Σwx) / precision. Each player then draws with precision 1/σ₀² + n/σ² and mean
    (g/σ₀² + nx/σ²) / precision, and pulls the highest. σ₀ is `spread` × `epsilon`, which defaults to the env's.
    On Gaussian arms σ is theirs, and g has a flat prior, so the first rounds try every arm.
    """

    name = "hier-ts"
    epsilon: Epsilon | None = None
    spread: Annotated[float, Within(0, 1e3), Search(0.1, 1.5, log=True)] = 0.29
    sigma: Annotated[float, Within(1e-3, 1e3), Search(0.15, 0.7, log=True)] = 0.37
    sigma_q: Annotated[float, Within(1e-3, 1e3), Search(0.15, 1.5, log=True)] = 0.66
    mu_q: Share = 0.5

    @classmethod
    def check(cls, spec: Spec, settings: dict[str, Any]) -> None:
        for name in (name for name in ("sigma", "sigma_q", "mu_q") if settings[name] != getattr(HierTs, name)):
            spec.refuse_gaussian(f"{name} is for rewards in [0, 1]: leave it out")

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.epsilon = spec.epsilon if self.epsilon is None else self.epsilon
        self.var_0, self.var, self.var_q = (self.spread * self.epsilon) ** 2, self.sigma**2, self.sigma_q**2
        self.flat, self.n_untried = spec.gaussian, spec.n_actions * spec.gaussian
        if spec.gaussian:
            self.var, self.var_q = spec.variance, 1e12 * (spec.variance + self.var_0)
        self.g = np.zeros(spec.n_actions, np.float32)
        self.precision, self.weighted = np.full((2, spec.n_actions), [[1 / self.var_q], [self.mu_q / self.var_q]])

    def start(self) -> None:
        self.sync()

    def act(self, turn: Turn) -> int:
        if self.n_untried:
            self.n_untried -= 1
            return self.n_untried
        if self.flat and self.all_pulls[0] == 0:  # their rewards come at the end of this round
            return self.any_option(turn)
        return self.best_by(turn, self.own_draw, (self.pulls[turn.seat], self.wins[turn.seat], self.g))

    def learn(self, feedback: Feedback) -> None:
        self.weigh(feedback.seat, feedback.action, -1.0)
        self.count(feedback)
        self.weigh(feedback.seat, feedback.action, 1.0)

    def weigh(self, player: int, arm: int, sign: float) -> None:
        """Add a player's w and wx to an arm's sums, or take them out."""
        per_pull = sign / (self.pulls[player, arm] * self.var_0 + self.var)
        self.precision[arm] += self.pulls[player, arm] * per_pull
        self.weighted[arm] += self.wins[player, arm] * per_pull

    def sync(self) -> None:
        fill(self.g, self.shared_draw, (self.precision, self.weighted), self.random)

    def shared_draw(self, precision: Values, weighted: Values) -> Values:
        return self.random.normal(weighted / precision, 1 / np.sqrt(precision))

    def own_draw(self, n: Values, nx: Values, g: Values) -> Values:
        per_pull = 1 / (n * self.var_0 + self.var)  # the formulas times σ₀²σ², so that σ₀ may be 0
        mean = (g * self.var + nx * self.var_0) * per_pull
        return self.random.normal(mean, np.sqrt(self.var_0 * self.var * per_pull))
