"""A table as a run replays it."""

from typing import NamedTuple

import numpy as np

from referral_envs.routing import difficulty
from referral_envs.routing.means import costs
from referral_envs.routing.sample import Sample


class Cells(NamedTuple):
    """Rows grouped into cells, one for each task and expert that has any. Rows and cells are sorted.

    A *group* is one topic's tasks in one part: first those that are learned on, then those that are held out.
    """

    task_group: np.ndarray
    task_cells: np.ndarray
    """Where each task's cells start, and where the last ends."""
    expert: np.ndarray
    cell_rows: np.ndarray
    """Where each cell's rows start, and where the last ends."""
    means: np.ndarray
    """Cells × (QUALITY, MISS, COST, PARTIAL)."""
    quality: np.ndarray
    cost: np.ndarray
    chances: np.ndarray
    """In a log: the running sum of the rows' chances within their cells, from 0. Otherwise it is empty."""
    offered: np.ndarray
    """Topics × experts."""
    topic_weights: np.ndarray
    tilt: np.ndarray
    """Groups × experts, for missing cells: see `difficulty.Fit`."""
    usual_cost: np.ndarray
    """Groups × experts: what a missing cell costs."""

    @classmethod
    def of(cls, sample: Sample) -> "Cells":
        """From a sample that has been split. Where experts share no tasks, all of a group's rows make one task."""
        answers, task_group, chances = sample.answers, sample.task_group.astype(np.int64), np.zeros(0)
        ragged = sample.shared and len(answers.cell_task) < len(task_group) * sample.shape[1]
        tilt = difficulty.fit(sample).tilt if ragged else np.zeros(sample.shape)
        stand_ins = costs(sample)[1] if ragged or not sample.shared else np.zeros(sample.shape)
        if not sample.shared:
            task_group, task = np.unique(task_group, return_inverse=True)
            answers = answers.regrouped(task[answers.task])
        if answers.weight is not None:
            totals = np.repeat(answers.cell_sums(1.0), np.diff(answers.cell_rows))
            chances = np.append(0.0, np.cumsum(answers.weight / totals))
        cost = np.zeros(len(answers.reward)) if answers.cost is None else answers.cost
        cells = answers.task_cells, answers.cell_expert, answers.cell_rows, answers.cell_means
        rest = sample.offered, sample.topic_weights, tilt, stand_ins
        return cls(task_group, *cells, answers.reward, cost, chances, *rest)


_WHOLE, _REAL, _GRID = np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 0))
NO_CELLS = Cells(
    _WHOLE,
    _WHOLE,
    _WHOLE.astype(np.int32),
    _WHOLE,
    np.zeros((0, 4)),
    _REAL,
    _REAL,
    _REAL,
    _GRID > 0,
    _REAL,
    _GRID,
    _GRID,
)
