"""How experts do on the tasks that another has failed."""

from typing import Any

import numpy as np

from referral_envs.routing.means import Means
from referral_envs.routing.sample import COST, MISS, QUALITY, Sample, ratio


def given_failure(sample: Sample, means: Means, topic: int, links: np.ndarray) -> np.ndarray:
    """Four arrays of referrers × slots: over the topic's tasks that the referrer failed, the neighbour's mean reward, mean
    squared reward and mean cost, and how many of those tasks both really met.

    Missing cells count as `difficulty.Fit` has them. So tasks × experts = a matrix of rank 2 + one that is 0 where a cell
    is missing, and the work grows with the cells that exist.
    """
    answers, tilt, k = sample.answers, means.tilt[topic], len(links)
    tasks = np.flatnonzero(sample.task_group == topic)
    crowd = answers.task_cells[tasks + 1] - answers.task_cells[tasks]
    starts, row = np.append(0, np.cumsum(crowd)), np.repeat(np.arange(len(tasks)), crowd)
    cells = np.arange(len(row)) + (answers.task_cells[tasks] - starts[:-1])[row]
    expert, values, referrers = (
        answers.cell_expert[cells],
        answers.cell_means[cells].T,
        np.arange(k).repeat(links.shape[1]),
    )

    def matrix(entries: np.ndarray) -> Any:
        from scipy.sparse import csr_array

        sparse = csr_array((entries, expert, starts), shape=(len(tasks), k))
        return sparse.toarray() if 8 * len(cells) > len(tasks) * k else sparse

    def parts(entries: np.ndarray, slope: np.ndarray, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        by_task = np.add.reduceat(entries, starts[:-1]) / crowd
        rest = matrix(entries - by_task[row] * slope[expert] - offset[expert])
        return np.stack([by_task, np.ones(len(tasks))], axis=1), np.stack([slope, offset], axis=1), rest

    def linked(product: Any) -> np.ndarray:
        return product[referrers, links.ravel()].reshape(links.shape)

    kept, raised = 1 - np.abs(tilt), np.maximum(tilt, 0)
    left, right, rest = parts(values[MISS], kept, np.maximum(-tilt, 0))
    failures, found = right @ left.sum(axis=0) + rest.sum(axis=0), []
    for their_left, their_right, their_rest in (
        parts(values[QUALITY], kept, raised),
        parts(values[QUALITY] ** 2, kept, raised),
        parts(values[COST], np.zeros(k), means.stand_in_cost[topic]),
    ):
        ours = np.hstack([right @ (left.T @ their_left) + rest.T @ their_left, right])
        theirs = np.hstack([their_right, their_rest.T @ left])
        total = np.einsum("rf,rsf->rs", ours, theirs[links]) + linked(rest.T @ their_rest)
        found.append(ratio(total, failures[:, None]).clip(0))
    return np.array([*found, linked(matrix(values[MISS]).T @ matrix(np.ones(len(cells))))])
