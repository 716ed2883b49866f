"""What a router knows of each expert's reward and cost on each topic. Rewards lie in [0, 1]."""

from typing import Any

import numpy as np

from referral_envs.routing.evidence import as_tosses, squares, typical
from referral_envs.routing.means import by_group
from referral_envs.routing.sample import Sample, ratio
from referral_envs.routing.skills import Skills, belief, padded

COUNT, SUM, SLACK, PAID, SPENT = range(5)
"""Of each cell: the count of rewards, Σ r and Σ r(1 − r); the count of costs, and their sum."""
REMEMBERED = 10_000
"""Once a cell has so many rewards or costs, old ones fade as new ones come."""
APART = 4
"""So many standard errors make a plain difference."""
LATELY, FORGIVEN, ALARM = 32, 1500, 3.5
"""An expert is marked down where about its last 32 rewards lie over 3.5 standard errors below its mean. That wears off in about
1,500 of the topic's rewards, so it is tried again."""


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
        self._weigh()
        self.skills.visits[0] = cells[..., COUNT].sum(axis=1)
        self.skills.seen[0], self.skills.used[0] = self.skills.visits.sum(), cells.shape[1]
        self.has_costs = bool(cells[..., PAID].any())
        self.narrowed = np.zeros_like(cells)
        """The part of the cells that came from choices for which some experts were ruled out."""
        self.alarmed: set[int] = set()
        """The topics on which an expert may have begun to slump since they were last looked at."""
        self.shortfalls = np.zeros(cells.shape[:2])
        """How far each cell's latest rewards lie below its mean."""

    def _weigh(self) -> None:
        n, s, slack = self.cells.transpose(2, 0, 1)[:PAID]
        own, tossed = squares(n, s, slack)
        self.usual = typical(float(n.sum()), float(s.sum()), float(own.sum()), float(tossed.sum()))
        self.skills.cells[0] = np.stack(as_tosses(n, s, slack, *self.usual), axis=1)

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
        self.cells = padded(self.cells, (n_topics, n_experts, 5))
        self.narrowed = padded(self.narrowed, self.cells.shape)
        self.shortfalls = padded(self.shortfalls, (n_topics, n_experts))
        self.skills.widen(n_topics, n_experts)

    def add(self, topic: int, expert: int, reward: float, cost: float | None, narrowed: bool) -> None:
        """Count a reward, and a cost if there is one."""
        cell, more = self.cells[topic, expert], (1, reward, reward * (1 - reward), cost is not None, cost or 0)
        n, s, *_ = sums = cell.tolist()
        shortfalls = self.shortfalls[topic]
        shortfalls *= 1 - 1 / FORGIVEN
        if n >= LATELY:
            shortfalls[expert] += (s / n - reward - shortfalls.item(expert)) / LATELY
            if shortfalls.item(expert) > 0.2:
                self.alarmed.add(topic)
        fade = 1 - 1 / n if n >= REMEMBERED else 1
        cell[:] = [fade * old + new for old, new in zip(sums, more, strict=True)]
        if narrowed or fade < 1:
            self.narrowed[topic, expert] = fade * self.narrowed[topic, expert] + np.multiply(narrowed, more)
        self.has_costs |= cost is not None
        self.changed.add((topic, expert))
        self.skills.note(0, topic)

    def part_narrowed(self, topic: int, expert: int) -> bool:
        """If an expert does plainly otherwise where others are ruled out, those are other tasks: take them out of the topic."""
        (n, s), (part, part_sum) = (each[topic, expert, :SLACK].tolist() for each in (self.cells, self.narrowed))
        if part < 4 or n - part < 4:
            return False
        difference = part_sum / part - (s - part_sum) / (n - part)
        variance = (max(s - self.cells[topic, expert, SLACK] - s * s / n, 0) + 1) / (part * (n - part))
        if difference**2 < APART**2 * variance:
            return False
        self.cells[topic], self.narrowed[topic] = np.maximum(self.cells[topic] - self.narrowed[topic], 0), 0
        self.shortfalls[topic] = 0
        self.changed |= {(topic, each) for each in range(self.cells.shape[1])}
        return True

    def catch_up(self) -> None:
        """Pass what has been added on to the skills."""
        for topic, expert in sorted(self.changed):
            n, s, slack = self.cells[topic, expert, :PAID].tolist()
            self.skills.put(0, topic, expert, *as_tosses(n, s, slack, *self.usual))
        self.changed.clear()
        if self.skills.seen[0] >= max(self.skills.due[0], 1):
            self._weigh()
            self.skills.refit(0)

    def known(self, topic: int) -> tuple[Any, ...]:
        """The operands of `belief`."""
        *rows, ease, rho, strength = self.skills.known(0, topic, self.cells.shape[1])
        return *rows, float(ease), float(rho), float(strength)

    def slumps(self, topic: int | None, mean: np.ndarray) -> Any:
        """What to take off each expert's mean because it has lately done far worse, as in an outage."""
        if topic is None or (short := self.shortfalls[topic]).max() < 0.05:
            return 0.0
        limit = ALARM**2 * (np.abs(mean * (1 - mean)) + 0.02) / (2 * LATELY)
        return short * (short > np.sqrt(limit))

    def sure(self, topic: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Each expert's mean, and what to take off it: any slump, and a standard error so that a lucky few rewards do not win."""
        if topic is None:  # it may be any of them
            mean, v = np.average(self.skills.beliefs(0), 1, self.skills.visits[0] + 1e-9)
        else:
            mean, v = belief(*self.known(topic))
        top = float(mean.max())
        return mean.astype(float), np.sqrt(v * (max(top * (1 - top), 0) + 0.01), dtype=float) + self.slumps(topic, mean)

    def costs(self, topic: int | None, untried: bool = False) -> np.ndarray:
        """Each expert's mean cost, pulled toward its cost elsewhere times this topic's size.

        One whose cost is unknown costs as much as the dearest; or nothing if it is `untried`, so that it does get tried.
        """
        if not self.has_costs:
            return np.zeros(self.cells.shape[1])
        totals = self.cells.sum(axis=0)
        costs = usual = ratio(totals[:, SPENT], totals[:, PAID])
        if topic is not None:
            paid, spent = self.cells[topic, :, PAID], self.cells[topic, :, SPENT]
            size = (ratio(spent, usual).sum() + 1) / (paid @ (usual > 0) + 1)
            costs = (spent + size * usual) / (paid + 1)
        return np.where((totals[:, PAID] > 0) | (untried & (totals[:, COUNT] < 8)), costs, costs.max())
