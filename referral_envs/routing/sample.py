"""Results as arrays, with all that is needed to read them rightly. Rewards lie in [0, 1], and 1 is best."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

QUALITY, MISS, COST, PARTIAL = range(4)
"""A cell's means: the reward, the share of failures, the cost, and the part of the reward that failures brought."""

Correction = Literal["none", "difficulty", "propensity", "random", "assumed"]
"""Why the experts' means can be compared: they all met the same tasks; each task's difficulty is allowed for; rows are
weighted by their propensities; the user says that tasks were assigned at random; or equal numbers of rows suggest
that they met the same tasks, which the table does not name."""


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, and 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


@dataclass(frozen=True, eq=False)
class Answers:
    """Rows that ascend by (task, expert). A *cell* is one expert's rows on one task."""

    task: np.ndarray
    expert: np.ndarray
    reward: np.ndarray
    cost: np.ndarray | None = None
    weight: np.ndarray | None = None
    """In a log, 1 / propensity: how many of the tasks that arrived each row stands for."""
    solved_above: float = 0.0

    @functools.cached_property
    def cell_rows(self) -> np.ndarray:
        """Where each cell's rows start, and where the last ends."""
        starts = np.ones(len(self.task) + 1, bool)
        starts[1:-1] = (self.task[1:] != self.task[:-1]) | (self.expert[1:] != self.expert[:-1])
        return np.flatnonzero(starts)

    @functools.cached_property
    def cell_task(self) -> np.ndarray:
        return self._by_cell(self.task)

    @functools.cached_property
    def cell_expert(self) -> np.ndarray:
        return self._by_cell(self.expert)

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        return values if len(self.cell_rows) > len(values) else values[self.cell_rows[:-1]]  # mostly a cell is a row

    @functools.cached_property
    def task_cells(self) -> np.ndarray:
        """Where each task's cells start, and where the last ends."""
        return np.append(0, np.cumsum(np.bincount(self.cell_task)))

    @functools.cached_property
    def cell_means(self) -> np.ndarray:
        """Cells × (QUALITY, MISS, COST, PARTIAL)."""
        failed, means = self.reward <= self.solved_above, np.zeros((len(self.cell_task), 4))
        for metric, values in enumerate((self.reward, failed, self.cost, self.reward * failed)):
            if values is not None:
                means[:, metric] = values if len(means) == len(values) else self.cell_sums(values) / self.cell_sums(1.0)
        return means

    def cell_sums(self, values: np.ndarray | float) -> np.ndarray:
        """The weighted sum of each cell's rows."""
        weight = np.ones(len(self.task)) if self.weight is None else self.weight
        return np.add.reduceat(weight * values, self.cell_rows[:-1])

    def task_sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of each task's cells."""
        return np.add.reduceat(values, self.task_cells[:-1])

    def regrouped(self, task: np.ndarray) -> "Answers":
        """The same rows, as answers to other tasks."""
        order = np.argsort(task.astype(np.int64) * (int(self.expert.max()) + 1) + self.expert, kind="stable")
        cost, weight = (None if values is None else values[order] for values in (self.cost, self.weight))
        return Answers(task[order], self.expert[order], self.reward[order], cost, weight, self.solved_above)


@dataclass(frozen=True, eq=False)
class Sample:
    """Answers, the topics of their tasks, and how the experts came to meet those tasks.

    A *group* is a topic's tasks or, after `split`, those of them that are kept or those that are held out.
    """

    answers: Answers
    task_group: np.ndarray
    arrivals: np.ndarray
    """How often each task came up: once, but for a log in which tasks recur."""
    offered: np.ndarray
    """Topics × experts: who has rows there that can be compared with the others'."""
    topic_weights: np.ndarray
    """They add up to 1."""
    correction: Correction
    shared: bool
    """Whether experts met the same tasks, or enough of them, so that it is known who fails where another does."""
    n_parts: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        """Groups × experts."""
        return self.n_parts * len(self.offered), self.offered.shape[1]

    @functools.cached_property
    def cell_pair(self) -> np.ndarray:
        """Each cell's place in a flattened array of groups × experts."""
        return self.task_group.astype(np.int64)[self.answers.cell_task] * self.shape[1] + self.answers.cell_expert

    @functools.cached_property
    def task_shares(self) -> np.ndarray:
        """Each task's share of those to come, before any split."""
        return self.arrivals * ratio(self.topic_weights, self.group_totals(self.arrivals)[:, 0])[self.task_group]

    @property
    def strata(self) -> np.ndarray:
        """Each task's topic or, where experts share no tasks, its topic and expert: what a split must divide evenly."""
        return self.task_group if self.shared else self.cell_pair[self.answers.task_cells[:-1]]

    def totals(self, values: np.ndarray | None = None) -> np.ndarray:
        """Groups × experts: the sum of a value over the cells, or their number."""
        return np.bincount(self.cell_pair, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def group_totals(self, values: np.ndarray | None = None) -> np.ndarray:
        """A column of each group's sum of a value over its tasks, or their number."""
        return np.bincount(self.task_group, values, self.shape[0])[:, None]

    def split(self, held: np.ndarray) -> "Sample":
        """With the `held` tasks in groups of their own, which follow those of the tasks that are kept."""
        return replace(self, task_group=self.task_group + len(self.offered) * held, n_parts=2)
