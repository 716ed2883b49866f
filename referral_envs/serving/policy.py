"""A router's chances for one task: nearly all for the expert whom `adaptive-agg` would ask, and a little for each other."""

import collections
from typing import NamedTuple

import numpy as np

from referral_envs.routing.evidence import kept
from referral_envs.routing.skills import belief
from referral_envs.serving.state import Asked, State

K = dict(LEFT=0.14, START=2000)
LEAST_SHARE, LEAST_LOSS = 0.03, 0.05
"""Of K experts, each has at least the chance min(`LEAST_SHARE` / K, `LEAST_LOSS` / (K² × its gap to the best))."""
RECENT = 256
"""A choice counts as under way until it has feedback, or so many others have followed it."""


class Offer(NamedTuple):
    """For each expert who may be chosen: its chance, the running sum of those, and its expected reward and cost."""

    experts: list[int]
    chances: list[float]
    ends: list[float]
    means: list[float]
    costs: list[float]


class _View:
    """What is known on a topic. It serves for several choices once more feedback would change little."""

    def __init__(self, index: np.ndarray, mean: np.ndarray, costs: np.ndarray, uses: int, until: int) -> None:
        self.index, self.mean, self.costs, self.uses, self.until = index, mean, costs, uses, until
        self.offer: Offer | None = None


class Policy:
    """The caller holds the router's lock."""

    def __init__(self, state: State) -> None:
        self.state, self.count = state, 0
        self.forget()

    def forget(self) -> None:
        """Drop all that follows from the state."""
        self.views: dict[int, _View] = {}
        self.waiting = collections.Counter((asked.row, asked.expert) for asked in self._recent())
        self.state.estimates.catch_up()

    def _recent(self) -> list[Asked]:
        return [self.state.pending[id] for id in self.state.recent if id in self.state.pending]

    def await_feedback(self, id: str, asked: Asked) -> None:
        """Note a choice."""
        state = self.state
        state.pending[id], state.recent[id] = asked, None
        self.waiting[asked.row, asked.expert] += 1
        if len(state.recent) > RECENT and (old := state.pending.get(state.recent.popitem(last=False)[0])):
            self._stop_waiting(old)
        if len(state.pending) > state.memory:
            self.answered(next(iter(state.pending)))
        if state.pacer:
            state.pacer.spend(asked.cost, 1)

    def answered(self, id: str) -> Asked:
        """Take a choice off those that await feedback."""
        asked = self.state.pending.pop(id)
        if id in self.state.recent:
            self._stop_waiting(asked)
        return asked

    def _stop_waiting(self, asked: Asked) -> None:
        if (left := self.waiting.pop(cell := (asked.row, asked.expert)) - 1) > 0:
            self.waiting[cell] = left

    def offer(self, row: int, allowed: list[int] | None, inputs: np.ndarray | None) -> Offer:
        """The chances on a topic, among the allowed experts or all, for a task with these features or none."""
        state, view, self.count = self.state, self.views.get(row), self.count + 1
        if view is None or view.uses <= 0 or view.until < self.count:
            view = self.views[row] = self._view(row)
        view.uses -= 1
        if inputs is not None and state.forest is not None:
            return self._offer(row, allowed, view, *state.forest.adjusted(inputs, row, view.index, view.mean, 1.0))
        if allowed is not None:
            return self._offer(row, allowed, view, view.index, view.mean)
        view.offer = view.offer or self._offer(row, None, view, view.index, view.mean)
        return view.offer

    def _view(self, row: int) -> _View:
        """Choices under way count as rewards at the mean, or an expert on trial would get every task until it had feedback.

        A router has no known end, so it plans to run for about as long again as it has.
        """
        state, estimates = self.state, self.state.estimates
        estimates.catch_up()
        skills, (n, s, count, excess, ease, rho, strength) = estimates.skills, estimates.known(row)
        mean, v = belief(n, s, count, excess, ease, rho, strength)
        if self.waiting:
            here, more = np.zeros((2, len(n)), np.float32)
            for (topic, expert), number in self.waiting.items():
                here[expert] += number * (topic == row)
                more[expert] += number * kept(float(skills.cells[0, topic, 0, expert]) + number, rho)
            n, s, count, excess = n + here, s + here * mean, count + more, excess * (1 + more / (count + strength))
        stakes = skills.stakes(0, row, K["LEFT"] * (K["START"] + skills.seen[0]))
        index, costs = skills.index(n, s, count, excess, ease, rho, strength, *map(float, stakes)), estimates.costs(row)
        uses = int(1 / (32 * v[(index - state.price / state.scale * costs).argmax()]))
        if state.pacer:
            state.pacer.expect(costs.max())
        return _View(index, mean, costs, min(uses, 2 if state.pacer else 64), self.count + 1024)

    def _offer(self, row: int, allowed: list[int] | None, view: _View, index: np.ndarray, mean: np.ndarray) -> Offer:
        state = self.state
        if allowed is None:
            allowed = [expert for expert in range(len(index)) if expert not in state.retired]
        experts = np.array(allowed)
        if state.barred[row].any() and not state.barred[row, experts].all():
            experts = experts[~state.barred[row, experts]]
        costs = view.costs[experts]
        price = state.price / state.scale * costs
        found = chances(index[experts] - price, mean[experts] - price, costs, state.pacer and state.pacer.budget)
        return Offer(
            experts.tolist(), found.tolist(), found.cumsum().tolist(), view.mean[experts].tolist(), costs.tolist()
        )


def chances(index: np.ndarray, net: np.ndarray, costs: np.ndarray, budget: float | None) -> np.ndarray:
    """The leader's chance, and the others'. Theirs keep the log fit for comparing experts, and show when one has improved."""
    k, leaders = len(index), index == index.max()
    found = np.minimum(LEAST_SHARE / k, LEAST_LOSS / k**2 / (net.max() + 1e-9 - net).clip(1e-9, 1))
    if budget is not None:  # they may take half of what the cheapest expert leaves over
        cheapest = costs.min()
        found *= min(1.0, max(budget - cheapest, budget / 1000) / (2 * found @ (costs - cheapest) + 1e-300))
    return np.minimum(found + leaders * ((1 - found.sum()) / np.count_nonzero(leaders)), 1)
