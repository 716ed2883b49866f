"""Where experts share tasks: result = the expert's level + the task's ease, fitted by least squares in each group."""

from typing import NamedTuple

import numpy as np

from referral_envs.routing.sample import COST, QUALITY, Sample, ratio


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
    doubt: np.ndarray
    """A standard error for the fit's form, which can only be roughly true: half of the correction, times how much easier
    or harder the expert's tasks were than the rest."""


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
    reward, gap = ratio(total + missing * wanted, n_tasks), 0 * others
    if sample.correction == "difficulty":
        theirs = _others(sample)
        gap = ratio(sample.totals(np.nan_to_num(theirs)), sample.totals(1.0 * ~np.isnan(theirs))) - others
    return Fit(reward, tilt, level, ease, information, np.abs((reward - plain) * gap) / 2 * (met > 0))


def unlike(sample: Sample) -> np.ndarray:
    """Groups × experts: the share of tasks on which the others did better than on any that this expert shared with them,
    or worse than on any, where that is no chance and their results alone draw the line. A log of escalations is so: the
    second expert got only the first's failures.
    """
    answers, theirs, pair = sample.answers, _others(sample), sample.cell_pair
    low, high = np.full((2, sample.shape[0] * sample.shape[1]), np.nan)
    np.fmin.at(low, pair, theirs - 1e-9)
    np.fmax.at(high, pair, theirs + 1e-9)
    by_task = answers.task_sums(answers.cell_means[:, QUALITY]) / np.diff(answers.task_cells)
    ordered, starts = np.sort(2.0 * sample.task_group + by_task), 2.0 * np.arange(sample.shape[0])[:, None]
    first, last = (np.searchsorted(ordered, starts + end.reshape(sample.shape)) for end in (low, high))
    of_cell, n_tasks = by_task[answers.cell_task], sample.group_totals()
    outside = n_tasks - (last - first) - sample.totals(1.0 * ((of_cell < low[pair]) | (of_cell > high[pair])))
    share, shared = ratio(outside, n_tasks), sample.totals(1.0 * ~np.isnan(theirs))
    sharp = (high - low < 1e-6).reshape(sample.shape) | (sample.totals() > 0.98 * (n_tasks - outside))
    return share * sharp * ((1 - share) ** shared * (1 + shared * share) * share.size < 1e-3)


def stand_in_costs(sample: Sample) -> np.ndarray:
    """Groups × experts: the mean cost of the tasks that an expert did not meet, as its price × the task's size."""
    answers, cost = sample.answers, sample.answers.cell_means[:, COST]
    spent, by_task, met = sample.totals(cost), answers.task_sums(cost), sample.totals()
    price, size = ratio(spent, met), np.ones(len(by_task))
    for _ in range(200):  # proportional fitting
        prices = answers.task_sums(price.ravel()[sample.cell_pair])
        size = np.where(prices > 0, ratio(by_task, prices), 1.0)
        before, price = price, ratio(spent, sample.totals(size[answers.cell_task]))
        if np.allclose(price, before, rtol=1e-8, atol=0):
            break
    unmet = ratio(sample.group_totals(size) - sample.totals(size[answers.cell_task]), sample.group_totals() - met)
    return (price * unmet).clip(0, cost.max())


def _others(sample: Sample) -> np.ndarray:
    """For each cell, the mean result of the other experts on its task, or NaN if there were none."""
    answers = sample.answers
    result, others = answers.cell_means[:, QUALITY], np.diff(answers.task_cells)[answers.cell_task] - 1
    return (answers.task_sums(result)[answers.cell_task] - result) / np.where(others > 0, others, np.nan)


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
