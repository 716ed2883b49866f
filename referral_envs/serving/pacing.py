"""Keeps a router to a mean cost, by putting a price on cost that rises while it overspends."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from referral_envs.core.errors import InputError

_UNIT = 1e-3
"""Below about this much reward for a task's whole budget, the price moves in even steps, and above it by factors."""
_MOST = 16.0


@dataclass
class Pacer:
    """A proportional and integral controller, which leaves no lasting debt."""

    budget: float
    level: float = 0.0
    """What sets the price while there is no debt."""
    debt: float = 0.0
    """What has been spent beyond the budget, counted in tasks' budgets."""
    ease: float = 10.0
    """The debt that multiplies the price by e. It grows with the dearest expert, so that one task does not upset it."""

    @classmethod
    def at(cls, budget: float, price: float) -> "Pacer":
        """One that starts at a known price."""
        return cls(budget, min(math.asinh(price * budget / _UNIT), _MOST))

    @property
    def price(self) -> float:
        """The reward that a unit of cost is worth now."""
        return _UNIT * math.sinh(min(max(self.level + self.debt / self.ease, 0.0), _MOST)) / self.budget

    def spend(self, cost: float, n_tasks: int) -> None:
        """Count some tasks' cost, or with no tasks a correction. Savings are kept only for a while."""
        self.debt = min(max(self.debt + cost / self.budget - n_tasks, -3 * self.ease), 100 * _MOST * self.ease)
        self.level = min(max(self.level + n_tasks * min(self.debt / self.ease, 4.0) / 200, 0.0), _MOST)

    def expect(self, dearest: float) -> None:
        """Allow for an expert who costs so much."""
        self.ease = max(self.ease, min(3 * dearest / self.budget, 3000.0))


def best(worth: np.ndarray, costs: np.ndarray, price: Any) -> Any:
    """Along the last axis, the expert with the highest worth net of cost. Of equals it is the cheapest."""
    return (worth - (price + 1e-7 / (costs.max() or 1)) * costs).argmax(axis=-1)


def price_within(budget: float, worth: np.ndarray, costs: np.ndarray, shares: np.ndarray) -> float:
    """The lowest price at which the `best` experts keep to a mean cost. Arrays are by situation, which have these `shares`."""
    return lowest_price(budget, lambda price: shares @ costs[np.arange(len(costs)), best(worth, costs, price)])


def lowest_price(budget: float, cost_at: Callable[[float], float]) -> float:
    """The same for any function from prices to mean costs, by bisection."""
    low, high, allowed = 0.0, _MOST, budget * (1 + 1e-9)
    if (least := cost_at(Pacer(budget, high).price)) > allowed:
        raise InputError(f"max_cost is {budget:g}, but even the cheapest experts cost {least:.3g} a task")
    if cost_at(0.0) <= allowed:
        return 0.0
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (low, middle) if cost_at(Pacer(budget, middle).price) <= allowed else (middle, high)
    return Pacer(budget, high).price
