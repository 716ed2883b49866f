"""What a router knows of each expert's reward and cost on each topic. Rewards lie in [0, 1]."""

from typing import Any

import numpy as np

from referral_envs.routing.evidence import as_tosses
from referral_envs.routing.means import by_group
from referral_envs.routing.sample import Sample, ratio
from referral_envs.routing.skills import Skills, belief, padded

COUNT, SUM, SLACK, PAID, SPENT = range(5)
"""Of each cell: the count of rewards, Σ r and Σ r(1 − r); the count of costs, and their sum."""
REMEMBERED = 10_000
"""Once a cell has so many rewards or costs, old ones fade as new ones come."""
LATELY, FORGIVEN, ALARM = 32, 1000, 4
"""An expert is marked down where about its last 32 rewards lie over four standard errors below its mean. That wears off in about
1,000 of the topic's rewards, so it is tried again."""


class _InNumpy(Skills):
    """`fill` rounds as compiled code does, which in Python is slow and has no use here."""

    def fill(self, out: Any, formula: Any, operands: tuple[Any, ...]) -> None:
        results = formula(*operands)
        for array, values in zip(out, results, strict=True) if type(out) is tuple else [(out, results)]:
            array[:] = values


class Estimates:
    """`cells` (topics × experts × 5) is the evidence that the skills follow from."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells, self.changed = cells, set[tuple[int, int]]()
        self.skills = _InNumpy((1, len(cells), cells.shape[1]))
        self.skills.cells[0] = np.stack(as_tosses(*cells.transpose(2, 0, 1)[:PAID]), axis=1)
        self.skills.visits[0] = cells[..., COUNT].sum(axis=1)
        self.skills.seen[0], self.skills.used[0] = self.skills.visits.sum(), cells.shape[1]
        self.bills = cells[..., PAID:].sum(axis=0)
        """Each expert's count and sum of costs, over all topics."""
        self.shortfalls = np.zeros(cells.shape[:2])
        """How far each cell's latest rewards lie below its mean."""

    @classmethod
    def of(cls, sample: Sample) -> "Estimates":
        """From a table's corrected means, or after a split from those of the tasks that are kept."""
        means = by_group(sample)
        reward, cost, size, noise = (
            each[: len(sample.offered)] for each in (means.reward, means.cost, means.size, means.noise)
        )
        size = size * sample.offered
        slack = size * np.maximum(reward * (1 - reward) - noise, 0)
        paid = size * (sample.answers.cost is not None)
        found = cls(np.stack([size, size * reward, slack, paid, paid * cost], axis=2))
        for _ in range(12):
            found.skills.refit(0)
        return found

    def widen(self, n_topics: int, n_experts: int) -> None:
        """Make room for more topics or experts."""
        self.cells, self.bills = padded(self.cells, (n_topics, n_experts, 5)), padded(self.bills, (n_experts, 2))
        self.shortfalls = padded(self.shortfalls, (n_topics, n_experts))
        self.skills.widen(n_topics, n_experts)

    def add(self, topic: int, expert: int, reward: float, cost: float | None) -> None:
        """Count a reward, and a cost if there is one."""
        n, s, slack, paid, spent = self.cells[topic, expert].tolist()
        fade = 1 - (n >= REMEMBERED) / max(n, 1)
        shortfalls = self.shortfalls[topic]
        shortfalls *= 1 - 1 / FORGIVEN
        if n >= LATELY:
            shortfalls[expert] += (s / n - reward - shortfalls.item(expert)) / LATELY
        if cost is not None:
            before, faded = (paid, spent), 1 - (paid >= REMEMBERED) / max(paid, 1)
            paid, spent = faded * paid + 1, faded * spent + cost
            self.bills[expert, 0] += paid - before[0]
            self.bills[expert, 1] += spent - before[1]
        self.cells[topic, expert] = fade * n + 1, fade * s + reward, fade * slack + reward * (1 - reward), paid, spent
        self.changed.add((topic, expert))
        self.skills.note(0, topic)

    def catch_up(self) -> None:
        """Pass what has been added on to the skills."""
        for topic, expert in sorted(self.changed):
            self.skills.put(0, topic, expert, *as_tosses(*self.cells[topic, expert, :PAID].tolist()))
        self.changed.clear()
        if self.skills.seen[0] >= max(self.skills.due[0], 1):
            self.skills.refit(0)

    def known(self, topic: int | None) -> tuple[Any, ...]:
        """The operands of `belief`. None is a topic of which nothing is known."""
        n, s, *levels, ease, rho, strength = self.skills.known(0, topic or 0, self.cells.shape[1])
        if topic is None:
            n, s, ease = 0 * n, 0 * s, self.skills.usual[0]
        return n, s, *levels, float(ease), float(rho), float(strength)

    def slumps(self, topic: int | None, mean: np.ndarray) -> Any:
        """What to take off each expert's mean because it has lately done far worse, as in an outage."""
        if topic is None or (short := self.shortfalls[topic]).max() < 0.05:
            return 0.0
        limit = ALARM**2 * (np.abs(mean * (1 - mean)) + 0.02) / (2 * LATELY)
        return np.maximum(short - limit / np.maximum(short, 1e-9), 0)

    def sure(self, topic: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Each expert's mean, and what to take off it: any slump, and a standard error so that a lucky few rewards do not win."""
        mean, v = belief(*self.known(topic))
        top = float(mean.max())
        return mean.astype(float), np.sqrt(v * (max(top * (1 - top), 0) + 0.01), dtype=float) + self.slumps(topic, mean)

    def costs(self, topic: int | None) -> np.ndarray:
        """Each expert's mean cost, pulled toward its cost elsewhere times this topic's size. It is 0 if it has had none."""
        usual = ratio(self.bills[:, 1], self.bills[:, 0])
        if topic is None or not usual.any():
            return usual
        paid, spent = self.cells[topic, :, PAID], self.cells[topic, :, SPENT]
        size = (ratio(spent, usual).sum() + 1) / (paid @ (usual > 0) + 1)
        return (spent + size * usual) / (paid + 1)
