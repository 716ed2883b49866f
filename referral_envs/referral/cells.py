"""A result table's rows, grouped by task and expert."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from referral_envs.experts.table import ResultTable


class Cells(NamedTuple):
    """A table's rows grouped into cells, one for each task and expert that has any. Rows and cells are sorted."""

    task_topic: np.ndarray
    task_cells: np.ndarray
    """Where each task's cells start, and where the last ends."""
    expert: np.ndarray
    cell_rows: np.ndarray
    """Where each cell's rows start, and where the last ends."""
    means: np.ndarray
    """Cells × (quality, share of failures, cost)."""
    quality: np.ndarray
    cost: np.ndarray

    @classmethod
    def of(cls, table: "ResultTable") -> "Cells":
        """Group a table's rows."""
        cost = np.zeros(len(table.reward)) if table.cost is None else table.cost
        starts = np.flatnonzero(np.diff(table.task, prepend=-1) | np.diff(table.expert, prepend=-1))
        cell_rows = np.append(starts, len(cost))
        means = np.empty((len(starts), 3))
        for metric, values in enumerate((table.reward, (table.reward <= 0).astype(float), cost)):
            means[:, metric] = np.add.reduceat(values, starts) / np.diff(cell_rows)
        task_cells = np.searchsorted(table.task[starts], np.arange(len(table.task_topic) + 1))
        return cls(table.task_topic, task_cells, table.expert[starts], cell_rows, means, table.reward, cost)


_INT32, _INT64 = np.zeros(0, np.int32), np.zeros(1, np.int64)
NO_CELLS = Cells(_INT32, _INT64, _INT32, _INT64, np.zeros((0, 3)), np.zeros(0), np.zeros(0))
