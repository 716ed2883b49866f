"""Where experts share tasks: result = the expert's level + the task's ease, fitted by least squares in each group."""

from typing import NamedTuple

import numpy as np

from referral_envs.routing.sample import QUALITY, Sample, ratio


class Fit(NamedTuple):
    """Groups × experts, but for `ease`."""

    reward: np.ndarray
    """The expert's mean over all of the group's tasks, those that it did not meet included."""
    tilt: np.ndarray
    """On a task that it did not meet, an expert is taken to answer as those who did, but with this share of the answers
    turned into full successes (above 0) or failures (below). That is what makes `reward` its mean."""
    level: np.ndarray
    ease: np.ndarray
    """Of each task."""
    information: np.ndarray
    """How many tasks' worth of comparisons with others the level rests on."""


def fit(sample: Sample) -> Fit:
    """Unless the sample's correction is for difficulty, the experts keep their plain means."""
    answers, met, n_tasks = sample.answers, sample.totals(), sample.group_totals()
    task, result, crowd = answers.cell_task, answers.cell_means[:, QUALITY], np.diff(answers.task_cells)
    total, missing, by_task = sample.totals(result), n_tasks - met, answers.task_sums(result) / crowd
    plain, rivals, information = ratio(total, met), sample.totals(by_task[task]), sample.totals((1 - 1 / crowd)[task])
    level = _levels(sample, met, total - rivals, information) if missing[met > 0].any() else plain
    ease = by_task - answers.task_sums(level.ravel()[sample.cell_pair]) / crowd

    others = ratio(sample.group_totals(by_task) - rivals, missing).clip(0, 1)
    fitted = level + ratio(sample.group_totals(ease), n_tasks) if sample.correction == "difficulty" else plain
    wanted = np.where(met > 0, ratio(n_tasks * fitted - total, missing).clip(0, 1), others)
    tilt = ratio(wanted - others, np.where(wanted > others, 1 - others, others))
    return Fit(ratio(total + missing * wanted, n_tasks), tilt, level, ease, information)


def _levels(sample: Sample, met: np.ndarray, lead: np.ndarray, information: np.ndarray) -> np.ndarray:
    """From each expert's total `lead` over its tasks' means. Experts whom no task links come out about level."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import LinearOperator, cg

    starts, pair, n = sample.answers.task_cells, sample.cell_pair, met.size
    cells = csr_array((np.ones(len(pair)), pair, starts), shape=(len(starts) - 1, n))
    counts, crowd = met.ravel() + 1e-9, np.diff(starts)
    normal = LinearOperator((n, n), lambda level: counts * level - cells.T @ (cells @ level / crowd), dtype=float)
    scale = diags_array(1 / np.maximum(information.ravel(), 0.5))
    return cg(normal, lead.ravel(), rtol=1e-10, atol=1e-10, M=scale)[0].reshape(met.shape)
