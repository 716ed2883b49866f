"""Draws in sequence, from the usual distributions."""

import math
from typing import Any

import numpy as np

from referral_envs._jit.lanes import any_of, broadcast, uniforms_like, where
from referral_envs._jit.struct import Struct
from referral_envs.toolkit.draws import below, key, unit, word


class Stream(Struct):
    """A generator, named by its labels. Inside a formula, parameters that are arrays give a draw for each element.

    Gamma and Beta draws are by rejection sampling (Marsaglia and Tsang 2000), so their only error is rounding. They are
    NaN for a negative parameter.
    """

    def __init__(self, *labels: int | str) -> None:
        self.key, self.counter = key(*labels), 0
        self.first = 0
        """The number of the first element that a formula is working on. `fill` keeps it."""

    def word(self) -> int:
        """64 random bits."""
        self.counter += 1
        return word(self.key, self.counter)

    def below(self, n: int) -> int:
        """One of 0 … n − 1."""
        if n < 1:
            raise ValueError("below(n) needs an n of at least 1")
        return below(self.word(), n)

    def choice(self, weights: np.ndarray) -> int:
        """An index, with a chance in proportion to its weight."""
        total = 0.0
        for weight in weights:
            total += np.float64(weight) if weight >= 0 else np.nan
        if not 0 < total < np.inf:
            raise ValueError("choice needs weights that are finite, not negative and not all zero")
        left, last = self.uniform() * total, 0
        for place in range(len(weights)):
            if weights[place] > 0:
                left, last = left - np.float64(weights[place]), place
                if left < 0:
                    break
        return last

    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        """A draw from [low, high)."""
        return low + (high - low) * self._uniform(self.word(), low + high)

    def normal(self, mean: Any = 0.0, sd: Any = 1.0) -> Any:
        """A draw from the normal distribution."""
        return mean + sd * self._normal_pair(self.word(), mean + sd)[0]

    def gamma(self, shape: Any, scale: Any = 1.0) -> Any:
        """A draw from the Gamma distribution. A shape of 0 gives 0."""
        key, shape = self.word(), broadcast(shape, shape + scale)
        draw = self._gamma_pair(key, shape, broadcast(1.0, shape))[0]
        if any_of(shape < 1):
            draw = draw * np.exp(self._shrinkage(word(key, 0), shape))
        return scale * draw

    def beta(self, a: Any, b: Any) -> Any:
        """A draw from the Beta distribution, as X / (X + Y) with X from Gamma(a) and Y from Gamma(b)."""
        key, a, b = self.word(), broadcast(a, a + b), broadcast(b, a + b)
        x, y = self._gamma_pair(key, a, b)
        if any_of((a < 1) | (b < 1)):  # as a ratio, since with tiny shapes both X and Y round to 0
            y = y * np.exp(self._shrinkage(word(key, 1), b) - self._shrinkage(word(key, 0), a))
        return x / (x + y)

    def _uniform(self, key: int, like: Any) -> Any:
        return uniforms_like(key, self.first, like, unit(key))

    def _normal_pair(self, key: int, like: Any) -> tuple[Any, Any]:
        """Two independent standard normal draws (Box–Muller, with the angle built from its half)."""
        radius = np.sqrt(-2.0 * np.log(self._uniform(word(key, 0), like)))
        x = math.pi * (self._uniform(word(key, 1), like) - 0.5)
        s = x * x
        sine = x * (1.0 + s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * (1 / 362880 + s * (-1 / 39916800))))))
        cosine = 1.0 + s * (
            -1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40320 + s * (-1 / 3628800 + s / 479001600))))
        )
        return radius * (2.0 * sine * cosine), radius * (1.0 - 2.0 * sine * sine)

    def _shrinkage(self, key: int, shape: Any) -> Any:
        """For a shape below 1, Gamma(shape) is Gamma(shape + 1) × U^(1 / shape). This is the logarithm of that factor."""
        return where(shape < 1, np.log(self._uniform(key, shape)) / where(shape < 0, np.nan, np.abs(shape)), 0.0)

    def _gamma_pair(self, key: int, a: Any, b: Any) -> tuple[Any, Any]:
        """Independent Gamma draws for two shapes, each raised by 1 if below 1. An element keeps its first accepted draw."""
        x = y = broadcast(-1.0, a)
        counter = 2
        while any_of((x < 0) | (y < 0)):
            for_x, for_y = self._normal_pair(word(key, counter), a)
            x = where(x < 0, _attempt(where(a < 1, a + 1, a), for_x, self._uniform(word(key, counter + 1), a)), x)
            y = where(y < 0, _attempt(where(b < 1, b + 1, b), for_y, self._uniform(word(key, counter + 2), a)), y)
            counter += 3
        return x, y


def _attempt(shape: Any, normal: Any, uniform: Any) -> Any:
    """A draw for a shape of at least 1, or −1 where it is rejected.

    With d = shape − ⅓ and t = normal / √(9d), accept d(1 + t)³ if ln U < 3d (ln(1 + t) − t + t²/2 − t³/3). For a large
    shape t is small and those terms cancel, so the rest of the logarithm's series stands in for them.
    """
    d = shape - 1 / 3
    t, log_u = normal / np.sqrt(9 * d), np.log(uniform)
    direct = np.log(np.abs(1 + t)) - t * (1 - t * (1 / 2 - t * (1 / 3)))
    series = (t * t) * (t * t) * (-1 / 4 + t * (1 / 5 + t * (-1 / 6 + t * (1 / 7 + t * (-1 / 8 + t * (1 / 9))))))
    rejected = (t <= -1) | (log_u >= 3 * d * where(np.abs(t) < 1 / 8, series, direct))
    draw = where(rejected, -1.0, d * (1 + t) * (1 + t) * (1 + t))
    return where(shape == 1, -log_u, draw)  # the commonest shape is exponential, and needs no rejection
