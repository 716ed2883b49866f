"""Refuses a feature that is really an outcome. A learner that saw it would seem to route far better than any can."""

import re
from collections.abc import Sequence

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.experts.roles import NAMES, TableLayout
from referral_envs.readers.columns import Column
from referral_envs.readers.words import fold, plain
from referral_envs.routing.features import Features, ranks
from referral_envs.routing.sample import QUALITY, Answers

_ROLES = ("expert", "reward", "runtime", "runstatus", "cost", "propensity", "answer", "truth")
_OUTCOME = re.compile(
    "|".join(name for role in _ROLES for name in NAMES[role] if name not in ("status", "probability"))
    + "|outcome|winner|(is)?(correct|solved)|(oracle|vbs|virtualbest).*|best(expert|model|solver|algorithm|score|reward)?"
)
_ENOUGH, _MOST_COMPARED, _SAME = 30, 4000, 0.9999
"""Among so many tasks, a rank correlation so high is no accident."""
_UNLESS = "; or if it really is known by then, set check_features=false"


def _refusal(name: object, why: str, unless: str = "") -> InputError:
    return InputError(
        f"{name!r} cannot be a feature: {why}. A feature is known before anyone tries the task, so leave it out{unless}"
    )


def check_roles(features: Sequence[Column], layout: TableLayout) -> None:
    """Refuse a column of the results that is read as an outcome too."""
    outcomes = {*layout.results, *layout.costs, *layout.statuses, *layout.columns(*_ROLES)}
    for column in (column for column in features if column in outcomes):
        raise _refusal(column.name, "it is read as an outcome, or as who had the task")


def check_names(features: Sequence[Column], experts: Sequence[str] = ()) -> None:
    """Refuse a column that is named as an outcome, or as an expert's."""
    theirs = {fold(name) for name in experts if len(name) > 1 and not name.isdecimal()}
    for column in features:
        if _OUTCOME.fullmatch(fold(str(column.name))) or fold(str(column.name)) in theirs:
            raise _refusal(column.name, "it has the name of an outcome or of an expert; if it is none, rename it")


def check_values(features: Features, answers: Answers, experts: Sequence[str]) -> None:
    """Refuse a feature that orders the tasks exactly as an outcome does, or that names each task's best expert.

    One that settles every expert's result is no copy of any: that is how made-up tables with no noise look.
    """
    names, reward = features.encoding.names, answers.cell_means[:, QUALITY]
    best = np.maximum.reduceat(reward, answers.task_cells[:-1])
    for name, levels in features.encoding.levels.items():
        named = {level: expert for expert, each in enumerate(experts) if (level := plain(each)) in levels}
        chosen = np.full(len(best), -1)
        for level, expert in named.items():
            chosen[features.values[:, names.index(f"{name} is {level}")] == 1] = expert
        cells = chosen[answers.cell_task] == answers.cell_expert
        worse = reward < best[answers.cell_task]
        if len(named) > 1 and min(cells.sum(), worse.sum()) >= _ENOUGH and not worse[cells].any():
            raise _refusal(name, "it names the best expert on every task", _UNLESS)

    by_expert = np.split(np.argsort(answers.cell_expert, kind="stable"), np.bincount(answers.cell_expert).cumsum()[:-1])
    copies = {  # in a log, each task's best result is its only one
        f"the results of {expert!r}": found
        for expert, cells in zip(experts, by_expert, strict=True)
        if len(reward) > len(best) and (found := _copies(features, answers.cell_task[cells], reward[cells])) is not None
    }
    settles_all = np.all(list(copies.values()), axis=0) & (len(copies) > 1)
    for what, values in {"the best result": best, "the mean result": answers.task_sums(reward)}.items():
        if (found := _copies(features, np.arange(len(best)), values)) is not None:
            copies[f"{what} on each task"] = found
    for what, found in copies.items():
        for place in np.flatnonzero(found & ~settles_all)[:1]:
            raise _refusal(names[place], f"it is a copy of {what}, or puts the tasks in the very same order", _UNLESS)


def _copies(features: Features, tasks: np.ndarray, outcome: np.ndarray) -> np.ndarray | None:
    """Which features order these tasks as an outcome does; None if it varies too little to tell.

    So does one that has gaps, one that also orders the failures, as a run time past the cutoff does, and a flag for the failures.
    """
    stride = len(tasks) // _MOST_COMPARED + 1
    tasks, outcome = tasks[::stride], outcome[::stride]
    if not _varies(outcome):
        return None
    values, found = features.values[tasks].astype(float), np.zeros(features.values.shape[1], bool)
    suspects = np.maximum(_agreement(values, outcome), _agreement(values, outcome > 0))[: features.raw.shape[1]] > 0.5
    for place in np.flatnonzero(suspects):
        known = ~np.isnan(raw := features.raw[tasks, place])
        for rows, theirs in ((known, outcome), (known & (outcome > 0), outcome), (known, outcome > 0)):
            own = ranks(raw[rows], np.sort(raw[rows]))[:, None]
            found[place] |= _varies(theirs[rows] * 1.0) and _agreement(own, theirs[rows])[0] > _SAME
    return found


def _varies(outcome: np.ndarray) -> bool:
    return len(outcome) >= _ENOUGH and int(np.count_nonzero(outcome != np.median(outcome))) >= _ENOUGH / 6


def _agreement(columns: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """The size of each column's correlation with an outcome's ranks."""
    ranked, columns = ranks(outcome * 1.0, np.sort(outcome * 1.0)) - 0.5, columns - columns.mean(axis=0)
    return np.abs(ranked @ columns) / (np.linalg.norm(ranked) * np.linalg.norm(columns, axis=0) + 1e-9)
