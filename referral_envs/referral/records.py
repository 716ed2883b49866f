"""Experts who answer as a result table recorded."""

from collections.abc import Callable

import numpy as np

from referral_envs.referral.cells import Cells
from referral_envs.toolkit import Callback, Struct, below, call_python, entry, word

QUALITY, MISS, COST = range(3)


class Records(Struct):
    """A table's cells, with its tasks split into a part to learn on and a part that is `held` out.

    A *group* is one topic's tasks in one part. `live`, if given, answers in the table's place: (expert, task) -> reward.
    """

    bounds_checked = False

    def __init__(
        self, cells: Cells, held: np.ndarray, shape: tuple[int, ...], live: Callable[[int, int], float] | None
    ) -> None:
        self.n_experts, self.n_topics = shape
        _, self.task_cells, self.expert, self.cell_rows, self.means, self.quality, self.cost = cells
        self.is_live, self.live = live is not None, Callback(live)
        self.part = 0
        group = (cells.task_topic + self.n_topics * held).astype(np.int64)
        self.tasks = np.argsort(group, kind="stable")
        self.group_tasks = np.searchsorted(group[self.tasks], np.arange(2 * self.n_topics + 1))
        self.held_topics = np.flatnonzero(np.diff(self.group_tasks)[self.n_topics :])

        # What stands in for a missing cell: that expert's rows in the task's group. If the split has put all its rows on
        # the topic in the other part, everyone's rows in the group do, so that neither a failure nor a leak is invented.
        complete = len(self.expert) == len(group) * self.n_experts
        self.pool_rows = np.zeros(0 if complete else len(self.quality), np.int64)
        self.pool_start = np.zeros(2 * self.n_topics * self.n_experts + 2, np.int64)
        self.pool_means = np.zeros((self.n_topics, self.n_experts, 3))
        self.has_rows = np.ones(shape[::-1], bool)
        if not complete:
            self.pool(False)
            self.pool_start[:] = np.cumsum(self.pool_start)
            self.pool(True)
            counts = np.diff(self.pool_start)[: self.n_topics * self.n_experts].reshape(shape[::-1])
            everyone = self.pool_means.sum(axis=1) / counts.sum(axis=1, keepdims=True)
            self.pool_means /= np.maximum(counts, 1)[..., None]
            self.has_rows[:] = np.diff(self.pool_start[:-1]).reshape(2, *counts.shape).any(axis=0)
            stand_in = np.where(self.has_rows[..., None], everyone[:, None], (0.0, 1.0, 0.0))
            self.pool_means[counts == 0] = stand_in[counts == 0]

    @entry(nogil=True)
    def pool(self, place: bool) -> None:
        """One of the two passes of a counting sort of the rows by group and expert."""
        for group in range(2 * self.n_topics):
            for task in self.tasks[self.group_tasks[group] : self.group_tasks[group + 1]]:
                for cell in range(self.task_cells[task], self.task_cells[task + 1]):
                    pool = group * self.n_experts + self.expert[cell]
                    for row in range(self.cell_rows[cell], self.cell_rows[cell + 1]):
                        if place:
                            self.pool_rows[self.pool_start[pool + 1]] = row
                        self.pool_start[pool + 2 - place] += 1
                        if place and group < self.n_topics:
                            for metric in range(3):
                                self.pool_means[group, self.expert[cell], metric] += self.means[cell, metric]

    def cell(self, task: int, expert: int) -> int:
        """The cell of a task and an expert, or −1."""
        low, high = self.task_cells[task], self.task_cells[task + 1]
        if high - low == self.n_experts:
            return low + expert
        cell = low + np.searchsorted(self.expert[low:high], expert)
        return cell if cell < high and self.expert[cell] == expert else -1

    def answer(self, expert: int, topic: int, task_key: int, luck: int) -> tuple[float, float]:
        """The quality and the cost of an expert's answer. The key picks the task, so all experts meet the same one."""
        group = self.part * self.n_topics + topic
        first = self.group_tasks[group]
        task = self.tasks[first + below(word(task_key, -1), self.group_tasks[group + 1] - first)]
        if self.is_live:
            return call_python(self.live, expert, task), 0.0
        cell = self.cell(task, expert)
        if cell >= 0:
            row = self.cell_rows[cell] + below(luck, self.cell_rows[cell + 1] - self.cell_rows[cell])
        else:
            start, stop = (
                self.pool_start[group * self.n_experts + expert],
                self.pool_start[group * self.n_experts + expert + 1],
            )
            if not self.has_rows[topic, expert]:
                return 0.0, 0.0
            if start == stop:
                start, stop = self.pool_start[group * self.n_experts], self.pool_start[(group + 1) * self.n_experts]
            row = self.pool_rows[start + below(luck, stop - start)]
        return self.quality[row], self.cost[row]

    def miss(self, task: int, topic: int, expert: int) -> float:
        """The chance that an expert fails one of the tasks that are learned on."""
        cell = self.cell(task, expert)
        return self.means[cell, MISS] if cell >= 0 else self.pool_means[topic, expert, MISS]

    def accumulate(self, sums: np.ndarray, task: int, topic: int, weight: float) -> None:
        """Add a task's cells to `sums` (experts × 3), as weighted differences from what stands in for missing ones."""
        for cell in range(self.task_cells[task], self.task_cells[task + 1]):
            expert = self.expert[cell]
            for metric in range(3):
                sums[expert, metric] += weight * (self.means[cell, metric] - self.pool_means[topic, expert, metric])
