"""The rows of a user's table of results, as they were written. `table.py` says what they mean."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from referral_envs.core.errors import InputError
from referral_envs.experts.aslib import read_scenario
from referral_envs.experts.layout import TableLayout, Wanted, find_header, find_layout, not_wide, parse_columns
from referral_envs.readers.columns import BOOLEANS, Column, encode, frame_columns, sheet_columns, to_numbers
from referral_envs.readers.sheets import (
    HEAD,
    MISSING,
    SUMMARIES,
    Sheet,
    as_path,
    check_size,
    is_number,
    kind,
    read_json,
    reading,
)

STATUSES = ("ok", "timeout", "memout", "not_applicable", "crash", "other")
Floats = NDArray[np.float64]
Names = tuple[pa.Array, NDArray[np.int32]]  # distinct and sorted, and each row's place among them


@dataclass(frozen=True, eq=False)
class Rows:
    """Results in an order that owes nothing to the file's: rows ascend by (task, expert, reward, cost).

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
    timed: bool = False  # whether the rewards come from run times
    reading: tuple[str, ...] = ()  # for the user to see: how each column was read, and which rows were left out


def read_rows(
    source: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    cutoff: float | None = None,
    topic_pattern: str | None = None,
    reward_range: Sequence[float] | None = None,
    truth: Any = None,
) -> Rows:
    """Read a tidy or wide table from a file, an ASlib scenario folder, a DataFrame, records or a dict of columns.

    `columns` maps our column names to the table's. With `cutoff` the results are run times, and the reward is
    max(0, 1 − runtime / cutoff). The one group of `topic_pattern` takes the topic from the task's name.
    """
    if cutoff is not None and (isinstance(cutoff, bool) or not isinstance(cutoff, Real) or not 0 < cutoff < 1e300):
        raise InputError(f"cutoff must be a number above 0, not {cutoff!r}")
    pattern = _compile(topic_pattern)
    table, wanted, cutoff, separator = _load(source, parse_columns(columns), cutoff)
    if not table or not len(table[0].rows):
        raise InputError(f"{table[0].source if table else 'the table'} has no rows of results")
    wanted |= {"topic": wanted.get("topic")} if pattern else {}
    layout = find_layout(table, wanted, cutoff is not None, truth is not None)
    roles, cost, propensity = layout.roles, None, None
    worst, best = map(float, reward_range or (0, 1))
    used = {id(c): role for role, c in roles.items()} | {id(c): "expert" for c in layout.wide}
    shown = ("Columns: " + ", ".join(f"{c.name} ({used.get(id(c), 'ignored')})" for c in table),)
    tasks = roles["task"].names() if "task" in roles else None
    topics = _topics(layout, tasks, pattern, len(table[0].rows))
    if layout.wide:
        layout.wide.sort(key=lambda column: column.name)
        grid = _wide_rewards(layout, tasks, cutoff, separator, guessed=not wanted.get("expert"))
        if tasks is None and len(grid) > len(topics[0]):
            tasks = _number_rows(grid, topics[1])
        row, column = np.nonzero(~np.isnan(grid))
        with reading(table[0].source):
            experts, place = encode(pa.array([c.name for c in layout.wide]))
        expert, reward = place[column], grid[row, column]
        topics, tasks = (topics[0], topics[1][row]), tasks and (tasks[0], tasks[1][row])
    else:
        experts, expert = roles["expert"].names()
        if truth is None:
            reward = _tidy_rewards(roles, cutoff, separator, worst, best)
        else:
            keys, right = _load(truth, {}, None)[0]
            answer = right.text.take(pc.index_in(roles["task"].text, keys.text.combine_chunks()))
            reward = np.asarray(pc.equal(roles["answer"].text, answer), float)
        if "propensity" in roles:
            [propensity] = to_numbers([roles["propensity"]], separator)
            roles["propensity"].refuse(~((propensity > 0) & (propensity <= 1)), "is not a chance in (0, 1]")
        if "cost" in roles:
            cost = to_numbers([roles["cost"]], separator)[0] + 0.0
            roles["cost"].refuse(~(np.isfinite(cost) & (cost >= 0)), "is not a finite cost of at least 0")
    del table, layout, roles  # the text is no longer needed, and is most of the memory
    pa.default_memory_pool().release_unused()

    task_names, named = tasks or topics
    pairs, task = np.unique(topics[1].astype(np.int64) * len(task_names) + named, return_inverse=True)
    present, task_topic = np.unique(pairs // len(task_names), return_inverse=True)
    order = _order(task * len(experts) + expert, reward, cost)
    return Rows(
        experts=tuple(experts.to_pylist()),
        topics=tuple(topics[0].take(present).to_pylist()),
        has_tasks=tasks is not None,
        tasks=tuple(task_names.take(pairs % len(task_names)).to_numpy(zero_copy_only=False)),
        task_topic=task_topic.astype(np.int32),
        task=task[order].astype(np.int32),
        expert=expert[order],
        reward=reward[order],
        cost=None if cost is None else cost[order],
        propensity=None if propensity is None else propensity[order],
        reward_range=(worst, best),
        timed=cutoff is not None,
        reading=shown,
    )


def _compile(pattern: Any) -> re.Pattern[str] | None:
    if pattern is None:
        return None
    with reading(f"topic_pattern {pattern!r}", re.error, TypeError, OverflowError):
        compiled = re.compile(pattern)
    if compiled.groups != 1 or not isinstance(compiled.pattern, str):
        raise InputError(f"topic_pattern {pattern!r} needs exactly one group, in parentheses, around the topic")
    return compiled


def _load(source: Any, wanted: Wanted, cutoff: float | None) -> tuple[list[Column], Wanted, float | None, str]:
    """The columns, their names and the cutoff as the source completes them, and the separator of a text file."""
    name = "the table"
    if isinstance(source, str | os.PathLike):
        path = as_path(source)
        name = str(path)
        if kind(path) in (".parquet", ".pq"):
            with reading(path, Exception):  # pandas raises all kinds for damaged metadata
                path.stat()
                data = pq.ParquetDataset(path.absolute())
                check_size(sum(part.count_rows() for part in data.fragments) * len(data.schema), path)
                source = data.read().to_pandas()
        elif kind(path) == ".arff" or os.path.isdir(path):
            table, usual, cutoff = read_scenario(path, cutoff)
            return table, usual | wanted, cutoff, ","
        elif kind(path) == ".json":
            source = read_json(path)
        else:
            sheet = Sheet(path)
            return sheet_columns(sheet, find_header(sheet, wanted)), wanted, cutoff, sheet.separator
    if isinstance(source, Mapping) or (isinstance(source, list | tuple) and all(isinstance(x, dict) for x in source)):
        with reading(name, TypeError):
            source = pd.DataFrame(source, dtype=object)
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"{name} must be a file, an ASlib folder, a DataFrame, a list of records or a dict of columns")
    return frame_columns(source, name), wanted, cutoff, ""


def _topics(layout: TableLayout, tasks: Names | None, pattern: re.Pattern[str] | None, rows: int) -> Names:
    if pattern is None:
        return layout.roles["topic"].names() if "topic" in layout.roles else (pa.array(["all"]), np.zeros(rows, "i4"))
    if tasks is None:
        raise InputError("topic_pattern takes the topic from the task's name, but the table has no 'task' column")
    found = [match[1] if (match := pattern.search(name)) else None for name in tasks[0].to_pylist()]
    unmatched = np.array([not topic for topic in found])
    layout.roles["task"].refuse(unmatched[tasks[1]], f"has no topic by topic_pattern {pattern.pattern!r}")
    names, topic = encode(pa.array(found))
    return names, topic[tasks[1]]


def _reward(column: Column, value: Floats, cutoff: float | None, hint: str = "") -> Floats:
    """Rewards from rewards or run times. NaN stays NaN."""
    if cutoff is None:
        column.refuse((value < 0) | (value > 1), f"is not a reward in [0, 1]{hint}")
        return value + 0.0  # −0 becomes 0
    column.refuse(value < 0, "is a negative run time")
    return 1 - np.minimum(value, float(cutoff)) / float(cutoff)


def _tidy_rewards(roles: dict[str, Column], cutoff: float | None, separator: str, worst: float, best: float) -> Floats:
    column = roles["reward" if cutoff is None else "runtime"]
    [value] = to_numbers([column], separator, booleans=cutoff is None)
    value = (value - worst) / (best - worst)
    if "runstatus" in roles:
        status = pc.index_in(pc.ascii_lower(roles["runstatus"].text), pa.array(STATUSES))
        roles["runstatus"].refuse(status.is_null(), f"is not one of {', '.join(STATUSES)}")
        value = np.where(status.to_numpy() == 0, value, 0 if cutoff is None else np.inf)
    failure = "0" if cutoff is None else "the cutoff"
    column.refuse(np.isnan(value), f"is not a result; write {failure} for a failure, or drop the row if it was not run")
    return _reward(column, value, cutoff)


def _wide_rewards(
    layout: TableLayout, tasks: Names | None, cutoff: float | None, separator: str, guessed: bool
) -> Floats:
    """Rewards [rows, experts], NaN where missing. A `guessed` layout is refused if the cells speak against it."""
    experts = layout.wide
    try:
        values = to_numbers(experts, separator, booleans=cutoff is None)
    except InputError:
        for column in experts if guessed else ():
            cells = column.text[:HEAD].to_pylist()
            if not any(is_number(cell) or cell.lower() in (*MISSING, *BOOLEANS) for cell in cells):
                raise not_wide(column, f"row {column.rows[0]} has {cells[0][:80]!r}") from None
        raise
    if guessed and (tasks is None or len(tasks[0]) < len(tasks[1])):
        # A tidy table whose experts are numbers has whole numbers that run on, or that stand beside fractions.
        whole = [bool((value == np.floor(value)).all()) for value in values]
        for column, value, integers in zip(experts, values, whole, strict=True):
            ids = np.unique(value[np.isfinite(value)]) if integers and cutoff else value[:0]
            if len(ids) > 1 and (not all(whole) or ids[-1] - ids[0] == len(ids) - 1):
                raise not_wide(column, "its whole numbers may be names")
    for column in layout.roles.values():
        if (
            guessed
            and (last := column.text[-1].as_py()).lower() in SUMMARIES
            and column.text.index(last).as_py() == len(column.rows) - 1
        ):
            column.refuse(column.rows == column.rows[-1], "looks like a summary of the rows above; remove it")
    hint = "; run times need the keyword cutoff"
    grid = np.column_stack([_reward(c, value, cutoff, hint) for c, value in zip(experts, values, strict=True)])
    if np.isnan(grid).all():
        raise InputError(f"{experts[0].source} has no results: every expert's cell is empty")
    return grid


def _number_rows(grid: Floats, topic: NDArray[np.int32]) -> Names:
    """Make each row of a wide table a task, numbered by its content so that the order of the rows does not matter."""
    place = np.empty(len(grid), np.int32)
    place[np.lexsort((*grid.T[::-1], topic))] = np.arange(len(grid))
    return pc.utf8_lpad(pa.array(np.arange(len(grid))).cast(pa.string()), len(str(len(grid))), "0"), place


def _order(cell: NDArray[np.int64], reward: Floats, cost: Floats | None) -> NDArray[np.intp]:
    """The rows' order by (cell, reward, cost)."""
    keys = {"cell": cell, "reward": reward} | ({} if cost is None else {"cost": cost})
    return pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy().astype(np.intp)
