"""Experts who answer as a result table recorded."""

from collections.abc import Callable

import numpy as np

from referral_envs.referral.cells import Cells
from referral_envs.routing.sample import COST, MISS, QUALITY, ratio
from referral_envs.toolkit import Callback, Struct, below, call_python, key, unit, word, words

N_MEANS = 4
_LOW = 0xFFFFFFFF


class Records(Struct):
    """A table's cells. Tasks are drawn from one `part`: 0 to learn on, or 1 for those that are held out.

    On a task that it did not meet, an expert answers as one of those who did, tilted to its own level. On a topic that it
    is not offered on, it fails. `live`, if given, answers in the table's place: (expert, task) -> reward.
    """

    bounds_checked = False

    def __init__(self, cells: Cells, live: Callable[[int, int], float] | None) -> None:
        self.n_topics, self.n_experts = cells.offered.shape
        self.task_cells, self.expert, self.cell_rows, self.means = cells[1:5]
        self.quality, self.cost, self.chances, self.offered = cells[5:9]
        self.tilt, self.usual_cost = cells.tilt, cells.usual_cost
        self.is_live, self.live = live is not None, Callback(live)
        self.part = 0
        self.task_group, self.order, self.in_order = cells.task_group, np.zeros(0, np.int64), False
        """While they are `in_order`, the tasks arrive once each, as `order` lists them."""
        self.tasks = np.argsort(cells.task_group, kind="stable")
        self.group_tasks = np.searchsorted(cells.task_group[self.tasks], np.arange(2 * self.n_topics + 1))

        weights = cells.topic_weights * (np.diff(self.group_tasks).reshape(2, self.n_topics) > 0)
        self.even, self.held_topics = bool((weights[0] == weights[0, :1]).all()), np.flatnonzero(weights[1])
        self.topic_ends = np.cumsum(weights, axis=1)
        self.topic_ends = ratio(self.topic_ends, self.topic_ends[:, -1:])

        # A missing cell's means are `slope` × the task's + `offset`, so averages over tasks need only the cells that exist.
        self.complete = len(self.expert) == len(self.tasks) * self.n_experts and bool(self.offered.all())
        self.task_means = np.zeros((len(self.tasks), N_MEANS))
        self.slope, self.offset = np.zeros((2, self.n_topics, self.n_experts, N_MEANS))
        if not self.complete:
            self.task_means[:] = np.add.reduceat(self.means, self.task_cells[:-1]) / np.diff(self.task_cells)[:, None]
            tilt = np.where(self.offered, self.tilt[: self.n_topics], -1.0)
            self.slope[:], self.slope[..., COST] = 1 - np.abs(tilt)[..., None], 0.0
            self.offset[..., QUALITY], self.offset[..., MISS] = np.maximum(tilt, 0), np.maximum(-tilt, 0)
            self.offset[..., COST] = self.usual_cost[: self.n_topics]

    def shuffle(self, seed: int) -> None:
        """Have each task that is learned on arrive once. Plain Python only."""
        kept = self.tasks[: self.group_tasks[self.n_topics]]
        self.order, self.in_order = kept[np.argsort(words(key("order", seed), len(kept)), kind="stable")], True

    def draw(self, number: int, luck: int) -> tuple[int, int]:
        """The topic of the task that arrives with this number, and a key that picks the task and all luck with it."""
        if self.in_order:
            return int(self.task_group[self.order[number]]), luck & ~_LOW | int(self.order[number])
        return self.topic(luck), luck

    def task(self, topic: int, task_key: int) -> int:
        """The task that a key picks."""
        if self.in_order:
            return task_key & _LOW
        group = self.part * self.n_topics + topic
        first = self.group_tasks[group]
        return int(self.tasks[first + below(word(task_key, -1), self.group_tasks[group + 1] - first)])

    def topic(self, luck: int) -> int:
        """One of the part's topics, by their weights, from a word's low half."""
        if self.even and self.part == 0:
            return below(luck, self.n_topics)
        return int(np.searchsorted(self.topic_ends[self.part], (luck & _LOW) / 2.0**32, "right"))

    def cell(self, task: int, topic: int, expert: int) -> int:
        """The cell of a task and an expert, or −1."""
        low, high = self.task_cells[task], self.task_cells[task + 1]
        if self.complete:
            return low + expert
        cell = low + (expert if high - low == self.n_experts else np.searchsorted(self.expert[low:high], expert))
        return cell if cell < high and self.expert[cell] == expert and self.offered[topic, expert] else -1

    def row(self, cell: int, luck: int) -> int:
        """One of a cell's rows: any alike, or in a log by its weight."""
        first, stop = self.cell_rows[cell], self.cell_rows[cell + 1]
        if len(self.chances) == 0:
            return first + below(luck, stop - first)
        return first + np.searchsorted(self.chances[first + 1 : stop], self.chances[first] + unit(luck), "right")

    def answer(self, expert: int, topic: int, task_key: int, luck: int) -> tuple[float, float]:
        """The quality and the cost of an expert's answer. The key picks the task, so all experts meet the same one."""
        group, task = self.part * self.n_topics + topic, self.task(topic, task_key)
        if self.is_live:
            return call_python(self.live, expert, task), 0.0
        cell = self.cell(task, topic, expert)
        if cell >= 0:
            row = self.row(cell, luck)
            return self.quality[row], self.cost[row]
        tilt = self.tilt[group, expert] if self.offered[topic, expert] else -1.0
        if unit(word(luck, 1)) < abs(tilt):
            return 1.0 * (tilt > 0.0), self.usual_cost[group, expert]
        cell = self.task_cells[task] + below(word(luck, 2), self.task_cells[task + 1] - self.task_cells[task])
        return self.quality[self.row(cell, luck)], self.usual_cost[group, expert]

    def stand_in(self, task_mean: float, topic: int, expert: int, metric: int) -> float:
        """A mean of a missing cell that is learned on, from that of its task."""
        return self.slope[topic, expert, metric] * task_mean + self.offset[topic, expert, metric]

    def miss(self, task: int, topic: int, expert: int) -> float:
        """The chance that an expert fails one of the tasks that are learned on."""
        cell = self.cell(task, topic, expert)
        return self.means[cell, MISS] if cell >= 0 else self.stand_in(self.task_means[task, MISS], topic, expert, MISS)

    def accumulate(self, sums: np.ndarray, task: int, topic: int, weight: float) -> None:
        """Add a task to `sums`: for each expert what its cell has beyond a stand-in, and in one more row the task's means."""
        for cell in range(self.task_cells[task], self.task_cells[task + 1]):
            expert = self.expert[cell]
            if self.complete:
                for metric in range(N_MEANS):
                    sums[expert, metric] += weight * self.means[cell, metric]
            elif self.offered[topic, expert]:
                for metric in range(N_MEANS):
                    stand_in = self.stand_in(self.task_means[task, metric], topic, expert, metric)
                    sums[expert, metric] += weight * (self.means[cell, metric] - stand_in)
        for metric in range(N_MEANS):
            sums[self.n_experts, metric] += weight * self.task_means[task, metric]

    def average(self, sums: np.ndarray, topic: int, total: float) -> None:
        """Turn what `accumulate` has added, with weights of this total, into each expert's means."""
        for expert in range(self.n_experts):
            for metric in range(N_MEANS):
                stand_in = self.stand_in(sums[self.n_experts, metric] / total, topic, expert, metric)
                sums[expert, metric] = sums[expert, metric] / total + stand_in
