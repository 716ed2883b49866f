"""The rows of a user's table of results, as they were written. `table.py` says what they mean."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from referral_envs.core.errors import InputError, unknown
from referral_envs.experts import leaks, router_log, scores
from referral_envs.experts.answers import mark_answers
from referral_envs.experts.aslib import find_runs, read_scenario
from referral_envs.experts.features import Request, Tasks, find_features, read_features
from referral_envs.experts.layout import find_layout
from referral_envs.experts.names import RowNames, compile_pattern, number_rows, read_names
from referral_envs.experts.roles import NAMES, TableLayout, Wanted, known_names, matching, parse_columns
from referral_envs.experts.scores import FAILED, FINISHED, PENDING, UNCLEAR, Scale
from referral_envs.experts.wide import check_cells
from referral_envs.readers.columns import Column, Floats, Names, encode
from referral_envs.readers.files import as_path, reading
from referral_envs.readers.tables import Table, read_columns
from referral_envs.readers.words import fold
from referral_envs.routing.features import Features


@dataclass(frozen=True, eq=False)
class Rows:
    """Results in an order that owes nothing to the file's: rows ascend by (task, expert, reward, cost, propensity).

    Repeated rows are kept, and a missing cell has no row. Without `has_tasks`, each topic has one task, named as the
    topic, that holds all of its rows.
    """

    experts: tuple[str, ...]  # sorted
    topics: tuple[str, ...]  # sorted; ("all",) if the table has none
    has_tasks: bool
    tasks: Sequence[str] = field(repr=False)  # sorted by (topic, name)
    task_topic: NDArray[np.int32]  # [tasks], ascending
    task: NDArray[np.int32]  # [rows]
    expert: NDArray[np.int32]  # [rows]
    reward: Floats  # [rows], in [0, 1]
    cost: Floats | None  # [rows], finite and at least 0
    propensity: Floats | None = None  # [rows], in (0, 1]: the chance that the row's task had of going to its expert
    reward_range: tuple[float, float] = (0.0, 1.0)  # what the rewards 0 and 1 are in the user's units
    cutoff: float | None = None  # if the rewards come from run times
    features: Features | None = None
    reading: tuple[str, ...] = ()  # for the user to see: how each column was read, and which rows were left out
    logged: tuple[str, ...] = ()  # in a router's log, the columns of its features and text

    @functools.cached_property
    def from_router(self) -> bool:
        """Whether this is the log of one `Router` or of several."""
        return self.propensity is not None and all(map(router_log.IDS.fullmatch, self.tasks))

    @property
    def timed(self) -> bool:
        """Whether the rewards come from run times."""
        return self.cutoff is not None


def read_rows(
    source: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    cutoff: float | None = None,
    topic_pattern: str | None = None,
    reward_range: Sequence[float] | None = None,
    truth: Any = None,
    features: Any = None,
    text: str | None = None,
    embed: Any = None,
    feature_costs: bool | None = None,
) -> Rows:
    """Read a tidy or wide table. docs/data-formats.md describes the sources and the keywords."""
    pattern, scale = compile_pattern(topic_pattern), scores.parse_scale(cutoff, reward_range)
    table, wanted, scale = _load(source, parse_columns(columns) | ({"topic": None} if pattern else {}), scale, truth)
    request = find_features(table.columns, find_runs(source), wanted, features, text, embed, feature_costs)
    logged = router_log.logged_features(table.columns)
    layout = _layout(table, wanted, scale, truth is not None, request, logged)
    if not wanted.get("expert"):
        _refuse_summaries(layout)
    names, notes = read_names(layout, pattern)
    if "propensity" not in wanted and matching("probability", layout.columns("propensity")) and not names.is_log():
        name = layout.roles.pop("propensity").name  # more likely a confidence
        notes.append(f"{name!r} is a propensity only in a log, with one row for each task, or if columns says so")
    if layout.is_wide and not wanted.get("expert") and truth is None and "truth" not in layout.roles:
        check_cells(layout.results, names.task, timed=bool(scale.cutoff))

    grid, left_out = _rewards(layout, names, scale, truth, wanted)
    found = ~np.isnan(grid)
    if not found.any():
        raise InputError(f"{layout.results[0].source} has no results: every one is empty or still to come")
    numbers = {"reward": grid}
    if layout.costs:
        numbers["cost"] = scores.read_costs(layout.costs, found)
    if "propensity" in layout.roles:
        numbers["propensity"] = scores.read_propensities(layout.roles["propensity"], found)
    filled = np.asarray(found.any(axis=1)) if request or layout.is_wide else found[:, 0]
    if names.task is None and (request or (layout.is_wide and len(found) > len(names.topic.distinct))):
        content = [np.where(found, values, np.nan) for values in numbers.values()]
        content += [column.coded.codes[:, None] for column in (request.columns if request else ())]
        names = names._replace(task=number_rows(np.hstack(content), names.topic.codes))
    names = names if filled.all() else names.select(filled)
    known, more = _features(request, layout, names, filled, bool(scale.cutoff)) if request else (None, [])
    if layout.is_wide:
        names = _unstack(layout, names, found[filled])
    lines = (*layout.describe(table, request.columns if request else ()), *more, *notes, *left_out)
    titles = tuple(str(column.name) for column in logged)
    del table, layout, grid, request, logged  # the text is no longer needed, and is most of the memory
    pa.default_memory_pool().release_unused()
    numbers = {name: values[found] for name, values in numbers.items()}
    return replace(_sorted_rows(names, numbers, scale, lines), features=known, logged=titles)


def _layout(
    table: Table, wanted: Wanted, scale: Scale, has_truth: bool, request: Request | None, logged: list[Column]
) -> TableLayout:
    """The layout, in which a feature is never taken for an expert."""
    table = replace(
        table, columns=[each for each in table.columns if each not in logged or each.name in wanted.values()]
    )
    if request is None:
        return find_layout(table, wanted, scale, has_truth)
    leaks.check_names(
        [*(each for each in request.own if each not in logged), *request.beside * (not request.from_aslib)]
    )
    try:
        layout = find_layout(table, wanted, scale, has_truth)
    except InputError:
        layout = None
    if layout is None or (layout.is_wide and not wanted.get("expert")):
        keys = matching("|".join(NAMES["topic"] + NAMES["task"]), request.columns)
        rest = [column for column in table.columns if column not in request.columns or column in keys]
        layout = find_layout(replace(table, columns=rest or table.columns), wanted, scale, has_truth)
    leaks.check_roles(request.columns, layout)
    if request.text in request.columns and not layout.is_wide and not layout.roles.keys() & {"task", "propensity"}:
        layout.roles["task"] = request.text
    return layout


def _features(
    request: Request, layout: TableLayout, names: RowNames, filled: NDArray[np.bool_], timed: bool
) -> tuple[Features, list[str]]:
    """The tasks' features. `names` are those of the rows that are `filled` with a result."""
    assert names.task is not None
    (pairs, task), of_row, n_names = names.tasks(), np.full(len(filled), -1), len(names.task.distinct)
    of_row[filled] = task
    titles = names.task.distinct.take(pairs % n_names), names.topic.distinct.take(pairs // n_names)
    keys = {role: layout.roles[role] for role in ("task", "topic") if role in layout.roles}
    if not request.from_aslib:
        experts = [str(c.name) for c in layout.results] if layout.is_wide else names.expert.distinct.to_pylist()
        leaks.check_names(request.beside, experts)
    return read_features(request, Tasks(titles[0].to_pylist(), titles[1].to_pylist(), keys, of_row), timed)


def _refuse_summaries(layout: TableLayout) -> None:
    for column in layout.columns("expert", "topic", "task"):
        column.refuse_summary()


def _load(source: Any, wanted: Wanted, scale: Scale, truth: Any) -> tuple[Table, Wanted, Scale]:
    """The table, and the keywords as it completes them."""
    if runs := find_runs(source):
        columns, wanted, scale = read_scenario(runs, wanted, scale)
        table = Table(columns)
    else:
        table = read_columns(source, known_names(wanted))
    if not table.columns or not len(table.columns[0].cells):
        raise InputError(f"{table.columns[0].source if table.columns else 'the table'} has no rows of results")
    if isinstance(truth, str) and not os.path.isfile(as_path(truth)):
        if fold(truth) in (fold(str(column.name)) for column in table.columns):
            wanted = wanted | {"truth": truth}
        elif not os.path.isdir(as_path(truth)):
            raise unknown("file or column for truth", truth, (repr(c.name)[1:-1] for c in table.columns[:50]))
    return table, wanted, scale


def _rewards(
    layout: TableLayout, names: RowNames, scale: Scale, truth: Any, wanted: Wanted
) -> tuple[Floats, list[str]]:
    """Rewards [rows, columns of results], NaN for what is left out, and lines that count the rows treated apart."""
    first = layout.results[0]
    status, unmarked = np.full(len(first.cells), FINISHED, np.int8), np.zeros(len(first.cells), bool)
    failed, doubted = unmarked.copy(), unmarked.copy()
    for column, role in list(layout.statuses.items()):
        # Beside a score, a plain `status` may be a grader's or a server's, so it overrules no score that is written.
        strict = bool(scale.cutoff or role in wanted or matching("runstatus", [column]))
        said = scores.read_statuses(column, role, strict)
        if (said == UNCLEAR).all():
            del layout.statuses[column]
        elif not strict:
            failed, doubted = said == FAILED, (said == FAILED) | (said == UNCLEAR)
        status = np.maximum(status, np.where(strict | (said == PENDING), said, FINISHED))
    if truth is not None or "truth" in layout.roles:
        grid, unmarked = mark_answers(layout, truth, wanted)
    else:
        grid = scores.read_rewards(layout.results, scale, skip=status != FINISHED, failed=failed)
    status[failed & np.isnan(grid[:, 0])] = FAILED
    if not layout.is_wide and (empty := np.isnan(grid[:, 0]) & (status == FINISHED) & ~unmarked).any():
        if "propensity" not in layout.roles and not (names.task and names.is_log()):
            failure = (
                "the cutoff" if scale.cutoff else "any wrong answer" if "answer" in layout.roles else "the worst score"
            )
            first.refuse(empty, f"is not a result; write {failure} for a failure, or drop the row if it was not run")
        status[empty] = PENDING
    grid[status == FAILED] = 0
    grid[(status == PENDING) | unmarked] = np.nan
    counts = {
        "Rows that count as failures by their status": (status == FAILED) & ~unmarked,
        "Rows whose result counts as written, whatever their status": doubted & (status == FINISHED) & ~unmarked,
        "Rows left out, since their outcome is still to come": (status == PENDING) & ~unmarked,
        "Rows left out, since their task has no right answer": unmarked,
    }
    return grid, [f"{title}: {rows.sum():,}" for title, rows in counts.items() if rows.any()]


def _unstack(layout: TableLayout, names: RowNames, found: NDArray[np.bool_]) -> RowNames:
    """The names for each cell of a wide table that holds a result."""
    with reading(layout.results[0].source):
        experts = encode(pa.array([column.name for column in layout.results]))
    counts = found.sum(axis=1)
    return RowNames(
        Names(names.topic.distinct, names.topic.codes.repeat(counts)),
        names.task and Names(names.task.distinct, names.task.codes.repeat(counts)),
        Names(experts.distinct, np.broadcast_to(experts.codes, found.shape)[found]),
    )


def _sorted_rows(names: RowNames, numbers: dict[str, Floats], scale: Scale, lines: tuple[str, ...]) -> Rows:
    task_names = (names.task or names.topic).distinct
    pairs, task = names.tasks()
    cell = task * np.int64(len(names.expert.distinct))
    cell += names.expert.codes
    order = np.argsort(cell)
    if not np.diff(cell[order]).all():  # repeated rows go by their numbers, which is slower
        keys = {"cell": cell} | numbers
        order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    del cell
    return Rows(
        experts=tuple(names.expert.distinct.to_pylist()),
        topics=tuple(names.topic.distinct.to_pylist()),
        has_tasks=names.task is not None,
        tasks=tuple(task_names.take(pairs % len(task_names)).to_numpy(zero_copy_only=False)),
        task_topic=(pairs // len(task_names)).astype(np.int32),
        task=task[order].astype(np.int32, copy=False),
        expert=names.expert.codes[order],
        reward=numbers["reward"][order],
        cost=numbers["cost"][order] if "cost" in numbers else None,
        propensity=numbers["propensity"][order] if "propensity" in numbers else None,
        reward_range=scale.ends or (0.0, 1.0),
        cutoff=scale.cutoff,
        reading=lines,
    )
