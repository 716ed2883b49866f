"""Whether a table's experts met tasks that can be compared. If they did not, plain means mislead, so it is refused."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.routing.difficulty import unlike
from referral_envs.routing.logs import reach, unseen
from referral_envs.routing.sample import Answers, Correction, Sample

FEW = 10
"""So few rows decide nothing. An expert who has fewer, and cannot be compared, is left out and the table accepted."""
MOST_UNSEEN = 0.1
"""The largest share of a log's tasks that may have had no chance of reaching an expert."""
_WAY_ON = (
    "Add a propensity column, with the chance that each row's task had of going to its expert; or, if tasks went to "
    'experts at random, set assignment="random"'
)


def comparable(
    answers: Answers,
    task_topic: np.ndarray,
    experts: Sequence[str],
    topics: Sequence[str],
    has_tasks: bool,
    at_random: bool,
    explored: bool = False,
) -> Sample:
    """The sample with the correction that it needs, and topics weighted by their tasks.

    Without `has_tasks`, each topic has one task that holds all of its rows. In the sample each row is then a task. A log
    that is `explored` is known to have given every expert a chance, so thin rows only widen its intervals.
    """
    if not has_tasks:
        task_topic, answers = task_topic[answers.task], replace(answers, task=np.arange(len(answers.task)))
    everyone = np.ones((len(topics), len(experts)), bool)
    sample = Sample(answers, task_topic, np.ones(len(task_topic)), everyone, np.ones(len(topics)), "none", has_tasks)
    sizes = sample.group_totals()
    named = has_tasks and answers.weight is None and not _are_kinds(answers)
    if named and len(answers.cell_rows) - 1 == len(task_topic) * len(experts):
        return replace(sample, topic_weights=sizes[:, 0] / len(task_topic))

    met = sample.totals()
    offered = met > 0
    arrivals = np.bincount(answers.task) if len(answers.cell_task) < len(answers.task) else sample.arrivals
    as_log = replace(sample, offered=offered, arrivals=arrivals, shared=False)
    if answers.weight is not None:
        sample = replace(
            as_log, correction="propensity", offered=offered if explored else _overlapping(as_log, experts)
        )
    elif not has_tasks:
        sample = replace(as_log, correction="random" if at_random else "assumed")
        if not at_random:
            _check_balance(met, experts, topics)
            return replace(sample, topic_weights=met.max(axis=1) / met.max(axis=1).sum())
    elif named:
        sample = _by_sharing(sample, met, as_log if at_random else None, experts, topics)
        _check_selection(sample, experts)
    elif at_random:
        sample = replace(as_log, correction="random")
    else:
        counts = np.diff(answers.cell_rows)
        raise InputError(
            f"the task column seems to name kinds of task: an expert has from {counts.min():,} to {counts.max():,} rows of "
            f'one, so nothing shows that the experts met the same ones. Name a finer column with columns={{"task": ...}}, '
            f"or if these are reruns of the same tasks, keep equally many. Or: {_WAY_ON[0].lower()}{_WAY_ON[1:]}"
        )
    sizes = sample.group_totals(sample.arrivals)[:, 0]
    return replace(sample, topic_weights=sizes / sizes.sum())


def _are_kinds(answers: Answers) -> bool:
    """Whether experts have many rows on a task, in numbers that follow no plan: neither by the task nor by the expert."""
    task, expert = answers.cell_task, answers.cell_expert
    if len(answers.task) < FEW / 2 * len(task) or len(task) == len(answers.task_cells) - 1:
        return False
    counts = np.diff(answers.cell_rows)
    most = np.maximum.reduceat(counts, answers.task_cells[:-1])
    by_task = (answers.task_sums(1 * (counts == most[task])) > 1)[task] & (counts == most[task])
    pairs, times = np.unique(expert.astype(np.int64) << 32 | counts, return_counts=True)
    usual = np.zeros(expert.max() + 1, np.int64)
    np.maximum.at(usual, pairs >> 32, times * (times > 1))
    return bool(max(by_task.sum(), usual.sum()) < len(counts) / 2)


def _check_selection(sample: Sample, experts: Sequence[str]) -> None:
    """A task's difficulty can be allowed for, but not a choice that went by another expert's result on it."""
    if sample.correction == "difficulty" and (shares := unlike(sample) * sample.offered).max() > MOST_UNSEEN:
        raise InputError(
            f"the experts did not meet comparable tasks: {experts[shares.max(axis=0).argmax()]!r} got tasks by how the "
            f"others did on them, as when only failures are passed on, and none like {shares.max():.0%} of the rest. "
            "Add its results on some tasks that were picked at random"
        )


def _by_sharing(
    sample: Sample, met: np.ndarray, at_random: Sample | None, experts: Sequence[str], topics: Sequence[str]
) -> Sample:
    """The sample as one of shared tasks. If too few are, it is the log `at_random`, or without that it is refused."""
    offered, sizes, apart = met > 0, sample.group_totals(), np.zeros(met.shape, bool)
    surely_shared = met + met.max(axis=1, keepdims=True) - sizes  # with the expert who met the most
    if (surely_shared < np.minimum(FEW, met / 2))[offered].any():
        apart = _unlinked(sample, met)
    if _is_slight(apart, met) and _has_rivals(offered & ~apart):
        correction: Correction = "none" if (met == sizes)[offered].all() else "random" if at_random else "difficulty"
        return replace(sample, correction=correction, offered=offered if at_random else offered & ~apart)
    if at_random:
        return replace(at_random, correction="random")
    topic, expert = divmod(int(np.argmax(met * (apart if apart.any() else offered))), len(experts))
    where = f" on {topics[topic]!r}" * (len(topics) > 1)
    raise InputError(
        f"the experts did not meet comparable tasks: {experts[expert]!r} shares too few tasks{where} with the others "
        f"(it has {met[topic, expert]:,}), so its mean may only show how hard they were. {_WAY_ON}"
    )


def _overlapping(log: Sample, experts: Sequence[str]) -> np.ndarray:
    """Who is offered where, once those are left out whose rows cannot stand for the tasks that they did not get."""
    rows, arrived = log.totals(np.diff(log.answers.cell_rows)), log.group_totals(log.arrivals)
    total, squares, reached = reach(log)
    worth = total**2 / squares
    fair_share = (arrived * log.offered / log.offered.sum(axis=1, keepdims=True)).sum(axis=0)
    blind = unseen(total, squares - total, reached) > MOST_UNSEEN
    starved = worth < np.minimum(fair_share / 100, 100)
    apart = log.offered & (blind | starved)
    left = log.offered & ~apart
    if _is_slight(apart, rows) and _has_rivals(left) and left.any(axis=1).all():
        return left
    expert = int(np.argmax((rows * apart).sum(axis=0)))
    name, count = repr(experts[expert]), int(rows[:, expert].sum())
    if not apart.any():
        cause = "no topic ever went to more than one expert"
    elif blind[expert]:
        share = total[expert] / reached[expert]
        cause = f"by their propensities, the {count:,} rows of {name} stand for only {share:.0%} of the tasks"
    else:
        cause = f"the {count:,} rows of {name} are worth {worth[expert]:.0f} of the log's {reached[expert]:,.0f} tasks"
    raise InputError(
        f"the log has too little overlap to compare its experts: {cause}. Log more tasks, with a fair chance for each "
        'to go to any expert, or try the experts on the same tasks. If it is no log, set columns={"propensity": null}'
    )


def _unlinked(sample: Sample, met: np.ndarray) -> np.ndarray:
    """Topics × experts: who is not tied to the bulk of a topic's rows by enough shared tasks.

    Experts who share many tasks form a *camp*, and camps that share any form a *circle*. The bulk is the largest camp of
    the largest circle. Another camp of that circle is tied if it shares many tasks with outsiders, or half of its own.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    def largest(labels: np.ndarray, cells: np.ndarray) -> np.ndarray:
        sizes = np.bincount(labels.ravel(), cells.ravel())[labels]
        return labels == np.take_along_axis(labels, sizes.argmax(axis=1)[:, None], axis=1)

    task, pair = sample.answers.cell_task, sample.cell_pair
    follows = np.flatnonzero(task[1:] == task[:-1])
    ends = pair[follows], pair[follows + 1]
    shared = coo_array((np.ones(len(follows), np.int32), ends), shape=(met.size, met.size)).tocsr()
    camp, circle = (connected_components(shared >= n, directed=False)[1].reshape(met.shape) for n in (FEW, 1))
    is_mixed = np.zeros(len(sample.task_group), bool)
    is_mixed[task[follows[camp.ravel()[ends[0]] != camp.ravel()[ends[1]]]]] = True
    outside = np.unique((task[is_mixed[task]].astype(np.int64) * met.size) + camp.ravel()[pair[is_mixed[task]]])
    tied = np.bincount(outside % met.size, minlength=met.size)[camp] >= np.minimum(FEW, met / 2)
    inside = largest(circle, met)
    return (met > 0) & ~(inside & (tied | largest(camp, met * inside)))


def _is_slight(apart: np.ndarray, rows: np.ndarray) -> bool:
    """Whether what cannot be compared is little enough to leave out."""
    lost = rows[apart]
    scattered = lost.max(initial=0) < FEW and lost.sum() <= rows.sum() / 10 and 2 * len(lost) < (rows > 0).sum()
    return bool(lost.sum() < FEW or scattered)


def _has_rivals(offered: np.ndarray) -> bool:
    return offered.shape[1] == 1 or bool((offered.sum(axis=1) > 1).any())


def _check_balance(rows: np.ndarray, experts: Sequence[str], topics: Sequence[str]) -> None:
    """With no tasks named, only equal numbers of rows speak for a test that all the experts took."""
    short = np.where(rows > 0, rows.max(axis=1, keepdims=True) - rows, 0)
    if short.any():
        topic, fewest = divmod(int(short.argmax()), len(experts))
        most, where = int(rows[topic].argmax()), f" on {topics[topic]!r}" * (len(topics) > 1)
        cause = (
            f"{experts[most]!r} has {rows[topic, most]:,} rows{where} and {experts[fewest]!r} {rows[topic, fewest]:,}"
        )
    elif not _has_rivals(rows > 0):
        cause = "no two have rows on the same topic"
    else:
        return
    raise InputError(
        f"nothing shows that the experts met comparable tasks: the table has no task column, and {cause}. "
        f'Name the tasks\' column with columns={{"task": ...}}. Or: {_WAY_ON[0].lower()}{_WAY_ON[1:]}'
    )
