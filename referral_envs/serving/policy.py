"""A router's chances for one task: nearly all for the expert whom `adaptive-agg` would ask, and a little for each other."""

import bisect
import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from referral_envs.routing.evidence import kept
from referral_envs.routing.skills import belief
from referral_envs.serving.estimates import COUNT
from referral_envs.serving.state import Asked, State

PATIENCE, HEAD_START = 0.04, 2000
"""A router has no known end. It plans for as many more tasks as it has had and this head start, scaled as in `skills`."""
LEAST_SHARE, LEAST_LOSS = 0.03, 0.03
"""Of K experts, each has at least the chance min(`LEAST_SHARE` / K, `LEAST_LOSS` / (K² × its gap to the best))."""
RECENT = 256
"""A choice counts as under way until it has feedback, or so many others have followed it."""


class _Field(NamedTuple):
    """The experts who may be chosen. Each has a small chance whoever leads, which keeps the log fit for comparing them."""

    experts: list[int]
    chances: list[float]
    ends: list[float]
    """The running sum of those chances."""
    charges: np.ndarray
    """What comes off each of all the experts' indices: the price of its cost, any slump or silence, or infinity."""

    def leaders(self, index: np.ndarray) -> Sequence[int]:
        """Those who share the rest of the chance."""
        net = index - self.charges
        return (net == net[net.argmax()]).nonzero()[0].tolist()


@dataclass
class _View:
    """What is known on a topic. It serves for several choices once more feedback would change little."""

    index: np.ndarray
    mean: np.ndarray
    costs: np.ndarray
    charges: np.ndarray
    uses: int
    until: int
    field: _Field | None = None
    leaders: Sequence[int] = ()
    """These two among all the experts, with no features."""


class Policy:
    """The caller holds the router's lock."""

    def __init__(self, state: State) -> None:
        self.state, self.count = state, 0
        self.forget()

    def forget(self) -> None:
        """Drop all that follows from the state."""
        self.views: dict[int, _View] = {}
        self.waiting = collections.Counter((asked.row, asked.expert) for asked in self._recent())
        self.unanswered = collections.Counter((asked.row, asked.expert) for asked in self.state.pending.values())
        self.state.estimates.catch_up()

    def _recent(self) -> list[Asked]:
        return [self.state.pending[id] for id in self.state.recent if id in self.state.pending]

    def await_feedback(self, id: str, asked: Asked) -> None:
        """Note a choice."""
        state = self.state
        state.pending[id], state.recent[id] = asked, None
        self.waiting[asked.row, asked.expert] += 1
        self.unanswered[asked.row, asked.expert] += 1
        if len(state.recent) > RECENT and (old := state.pending.get(state.recent.popitem(last=False)[0])):
            self._stop_waiting(old)
        if len(state.pending) > state.memory:
            self.answered(next(iter(state.pending)))
        if state.pacer:
            state.pacer.spend(asked.cost, 1)

    def answered(self, id: str) -> Asked:
        """Take a choice off those that await feedback."""
        asked = self.state.pending.pop(id)
        self.unanswered[asked.row, asked.expert] -= 1
        if id in self.state.recent:
            self._stop_waiting(asked)
        return asked

    def _stop_waiting(self, asked: Asked) -> None:
        if (left := self.waiting.pop(cell := (asked.row, asked.expert)) - 1) > 0:
            self.waiting[cell] = left

    def draw(self, row: int, allowed: list[int] | None, inputs: np.ndarray | None) -> tuple[int, float, float, float]:
        """One of the allowed experts or of all, for a task with these features or none; its chance, mean and cost."""
        state, view, self.count = self.state, self.views.get(row), self.count + 1
        if view is None or view.uses <= 0 or view.until < self.count or row in state.estimates.alarmed:
            view = self.views[row] = self._view(row)
            state.estimates.alarmed.discard(row)
        view.uses -= 1
        if allowed is None and view.field is None:
            view.field = self._field(row, state.active(), view)
            view.leaders = view.field.leaders(view.index)
        field = view.field if allowed is None and view.field else self._field(row, allowed or [], view)
        if inputs is not None and state.forest is not None:
            index = state.forest.index(inputs, row, view.index, 1.0)
            if state.sizes is not None:
                index = index - state.price / state.scale * view.costs * (state.sizes.index(inputs, row, 1.0, 0.0) - 1)
            leaders = field.leaders(index)
        else:
            leaders = view.leaders if allowed is None else field.leaders(view.index)
        luck, share = state.random.random() - field.ends[-1], (1 - field.ends[-1]) / len(leaders)
        if luck < 0:
            expert = field.experts[bisect.bisect(field.ends, luck + field.ends[-1], hi=len(field.ends) - 1)]
        else:
            expert = leaders[min(int(luck / share), len(leaders) - 1)]
        chance = field.chances[bisect.bisect_left(field.experts, expert)] + share * (expert in leaders)
        return expert, min(chance, 1.0), view.mean.item(expert), view.costs.item(expert)

    def _view(self, row: int) -> _View:
        """Choices under way count as rewards at the mean, or an expert on trial would get every task meanwhile.

        And one who has had many tasks and hardly any feedback is taken to be up to a standard error below that mean.
        """
        state, estimates = self.state, self.state.estimates
        estimates.catch_up()
        skills, (n, s, count, excess, ease, rho, strength) = estimates.skills, estimates.known(row)
        mean, v = belief(n, s, count, excess, ease, rho, strength)
        silent = np.array([self.unanswered.get((row, expert), 0) for expert in range(len(n))])
        doubt = np.sqrt(v / 4) * (silent / (silent + 16 + 16 * estimates.cells[row, :, COUNT])) ** 2
        if self.waiting:
            here, more = np.zeros((2, len(n)), np.float32)
            for (topic, expert), number in self.waiting.items():
                here[expert] += number * (topic == row)
                more[expert] += number * kept(float(skills.cells[0, topic, 0, expert]) + number, rho)
            n, s, count, excess = n + here, s + here * mean, count + more, excess * (1 + more / (count + strength))
        stakes = skills.stakes(0, row, PATIENCE * (HEAD_START + skills.seen[0]))
        index = skills.index(n, s, count, excess, ease, rho, strength, *map(float, stakes))
        costs = estimates.costs(row, untried=True)
        charges = state.price / state.scale * costs + estimates.slumps(row, mean) + doubt
        uses = int(1 / (16 * v[(index - charges).argmax()]))
        if state.pacer:
            state.pacer.expect(costs.max())
        return _View(index, mean, costs, charges, min(uses, 2 if state.pacer else 64), self.count + 1024)

    def _field(self, row: int, allowed: list[int], view: _View) -> _Field:
        state, experts, charges = self.state, np.array(allowed), np.full(len(view.index), np.inf)
        experts = experts if (barred := state.barred[row, experts]).all() else experts[~barred]
        k, costs = len(experts), view.costs[experts]
        charges[experts] = view.charges[experts]
        net = (view.mean - charges)[experts]
        chances = np.minimum(LEAST_SHARE / k, LEAST_LOSS / k**2 / (net.max() - net + 1e-9))
        if state.pacer:  # they may take half of what the cheapest expert leaves over
            budget, cheapest = state.pacer.budget, costs.min()
            chances *= min(1.0, max(budget - cheapest, budget / 1000) / (2 * chances @ (costs - cheapest) + 1e-300))
        return _Field(experts.tolist(), chances.tolist(), chances.cumsum().tolist(), charges)
