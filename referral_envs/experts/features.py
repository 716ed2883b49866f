"""Finds a table's features: in its own columns, in a table beside it, or in an ASlib folder."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from referral_envs.core.errors import InputError
from referral_envs.core.loading import load_function
from referral_envs.experts import aslib
from referral_envs.experts.roles import NAMES, Wanted, headers, known_names, listing, matching, named
from referral_envs.readers.columns import MONEY, Column, to_numbers
from referral_envs.readers.files import as_path, reading
from referral_envs.readers.tables import read_columns
from referral_envs.readers.words import BOOLEANS, MISSING, fold, is_number, plain, to_seconds
from referral_envs.routing.features import Features, encode

_VECTOR = re.compile(r"\[[-+.\deE ]+(,[-+.\deE ]+)+\]")


@dataclass
class Request:
    """The keywords `features`, `text`, `embed` and `feature_costs`, and the columns that they name."""

    own: list[Column] = field(default_factory=list)
    """Those of the table of results."""
    beside: list[Column] = field(default_factory=list)
    """All of the features' own table, if there is one."""
    text: Column | None = None
    embed: Any = None
    costs: list[Column] = field(default_factory=list)
    """ASlib's: the tasks' names, and then the times of the steps that work the features out."""
    from_aslib: bool = False

    @property
    def columns(self) -> list[Column]:
        """All that it takes from the table of results."""
        return [*self.own, *([] if self.text is None or self.text in self.beside else [self.text])]


def find_features(
    table: list[Column], runs: Path | None, wanted: Wanted, features: Any, text: Any, embed: Any, charged: bool | None
) -> Request | None:
    """What the keywords ask for, or None for nothing. `runs` is an ASlib folder's file of runs."""
    embed = load_function(embed, "embed") if embed is not None else None
    if embed is not None and text is None:
        raise InputError("embed needs text, the name of the column to embed")
    request, names = Request(embed=embed), _column_names(features, table)
    if features is True or (runs and names and not {*map(fold, names)} <= {fold(str(c.name)) for c in table}):
        if runs is None:
            raise InputError(f"features=true is for an ASlib folder; list the columns, from {headers(table)}")
        request.beside, request.costs = aslib.read_features(runs.parent, names, charged)
        request.from_aslib = True
    elif names is not None:
        request.own = list(dict.fromkeys(named(table, name) for name in names))
    elif features is not None and features is not False:
        try:
            request.beside = read_columns(features, known_names(wanted)).columns
        except InputError as error:
            raise InputError(f"features: {error}. Give a list of columns, or a table with a task column") from error
        if not request.beside or not len(request.beside[0].cells):
            raise InputError("the table of features has no rows")
    if charged and not request.costs:
        raise InputError("feature_costs needs features=true, and an ASlib folder with feature_costs.arff")
    if text is not None:
        fits = [column for column in (*request.beside, *table) if fold(str(column.name)) == fold(str(text))]
        request.text = fits[0] if fits else named(request.beside or table, str(text))
        request.own = [column for column in request.own if column is not request.text]
    return request if request.own or request.beside or request.text else None


def _column_names(features: Any, table: list[Column]) -> list[str] | None:
    """The names that `features` lists, if that is what it does. On a command line they may stand between commas."""
    if isinstance(features, str) and not as_path(features).exists():
        if any(fold(str(column.name)) == fold(features) for column in table):
            return [features]
        return None if "," not in features and as_path(features).suffix else features.split(",")
    if isinstance(features, list | tuple | pd.Index | np.ndarray) and all(np.isscalar(name) for name in features):
        if not len(features):
            raise InputError("features lists no columns")
        return [str(name) for name in features]
    return None


@dataclass(frozen=True)
class Tasks:
    """The tasks that need features, in their order."""

    names: Sequence[str]
    topics: Sequence[str]
    """Each task's."""
    columns: Mapping[Any, Column]
    """Those of the results that name tasks and topics."""
    of_row: np.ndarray
    """The task of each of the results' rows; −1 for one that is left out."""


def read_features(request: Request, tasks: Tasks, timed: bool) -> tuple[Features, list[str]]:
    """Every task's features, and lines that say how they were read."""
    sources = dict.fromkeys(request.columns, tasks.of_row)
    if request.beside:
        of_row, keys = _matched(request.beside, tasks, request.from_aslib, request.text)
        sources |= {column: of_row for column in request.beside if column not in keys and _is_named(column)}
    texts = None
    if request.text is not None:
        words = request.text.text.to_numpy().astype(object)
        texts = _by_task(request.text, words, sources.pop(request.text), tasks).tolist()

    def columns() -> Iterator[tuple[str, np.ndarray]]:
        for column, of_row in sources.items():
            for name, values in _values(column):
                yield name, _by_task(column, values, of_row, tasks)

    features = encode(columns(), texts, request.embed)
    if request.costs and timed:
        of_row, seconds = _matched(request.costs, tasks, True)[0], np.nansum(to_numbers(request.costs[1:]), axis=0)
        request.costs[0].refuse(~np.isfinite(seconds) | (seconds < 0), "has a feature time that is negative or endless")
        features = replace(features, seconds=_by_task(request.costs[0], seconds, of_row, tasks))
    levels = features.encoding.levels
    lists = {
        "Features that are numbers": [f"{len(features.encoding.numbers):,} of ASlib's"]
        if request.from_aslib
        else features.encoding.numbers,
        "Features that are categories": [name for name in levels if levels[name]],
        "Features not used, since no value occurs twice (for free text, set text)": [
            n for n in levels if not levels[n]
        ],
        "Text, by embed" if request.embed else "Text, by its words": [request.text.name] if request.text else [],
    }
    return features, [f"{title}: {listing(names)}" for title, names in lists.items() if names]


def _is_named(column: Column) -> bool:
    """A column with no name numbers the rows."""
    return not matching("|unnamed0", [column])


def _matched(
    table: list[Column], tasks: Tasks, first_counts: bool, text: Column | None = None
) -> tuple[np.ndarray, list[Column]]:
    """The task of each row of a table beside the results, or −1; and the columns that name tasks and topics."""
    if "task" not in tasks.columns:
        raise InputError('a table of features is matched by task; name the results\' column with columns={"task": ...}')
    keys: dict[str, Column] = {}
    for role, ours in tasks.columns.items():
        names = fold(str(ours.name)), *NAMES[role], *(["id", "", "unnamed0"] if role == "task" else [])
        found = [c for name in names for c in table if fold(str(c.name)) == name and c not in keys.values()]
        found = [c for c in found if c is not text or fold(str(c.name)) == names[0]] or found
        keys |= {role: found[0]} if found else {}
    if "task" not in keys:
        raise InputError(
            f"the table of features needs a {tasks.columns['task'].name!r} column, but has {headers(table)}"
        )
    by_topic = "topic" in keys and len(set(tasks.names)) < len(tasks.names)
    if not by_topic and len(set(tasks.names)) < len(tasks.names):
        raise InputError("several topics have tasks of one name, so the table of features needs a topic column too")
    cells = [column.names() for column in (keys["task"], *([keys["topic"]] if by_topic else []))]
    theirs = list(zip(*(np.array(distinct.to_pylist(), object)[codes] for distinct, codes in cells), strict=True))
    wanted = list(zip(tasks.names, *([tasks.topics] if by_topic else []), strict=True))
    place = {name: task for task, name in enumerate(wanted)}
    if unmatched := place.keys() - set(theirs):  # tasks are matched as they are spelt, and else by what spellings share
        loosely = {tuple(map(plain, name)): place[name] for name in unmatched}
        place |= {name: loosely.get(tuple(map(plain, name)), -1) for name in set(theirs) - place.keys()}
    of_row = np.array([place.get(name, -1) for name in theirs])
    if len(lacking := np.setdiff1d(np.arange(len(wanted)), of_row)):
        raise InputError(
            f"the task {tasks.names[lacking[0]]!r}{f' and {len(lacking) - 1:,} more' * (len(lacking) > 1)} has no "
            f"features: {table[0].source} has no row with that {keys['task'].name!r}. Add one, "
            "with empty cells if nothing is known"
        )
    if first_counts:  # ASlib may repeat a measurement
        of_row = np.where(pd.Series(of_row).duplicated(), -1, of_row)
    return of_row, list(keys.values())


def _values(column: Column) -> Iterator[tuple[str, np.ndarray]]:
    """A column as floats or as categories. One that holds a vector in each cell is a column for each part."""
    name, cells = str(column.name), column.cells
    if any(_VECTOR.fullmatch(cell) for cell in map(str, cells[:100])):
        with reading(f"the vectors in the column {name!r}", TypeError):
            cells = cells if isinstance(cells, pd.Series) else column.text.to_pylist()
            cells = pd.Series(
                [json.loads(cell) if isinstance(cell, str) and cell[:1] == "[" else cell for cell in cells]
            )
    if isinstance(cells, pd.Series) and cells.dtype == object and any(np.ndim(cell) for cell in cells[:100]):
        with reading(f"the vectors in the column {name!r}", TypeError):
            size = next(np.size(cell) for cell in cells if np.ndim(cell))
            vectors = np.array([np.ravel(cell) if np.ndim(cell) else [np.nan] * size for cell in cells], float)
        yield from ((f"{name} {part}", values) for part, values in enumerate(vectors.T))
        return
    if isinstance(cells, pd.Series) and cells.dtype.kind in "mM":
        yield name, np.where(cells.isna(), np.nan, cells.array.as_unit("us").asi8 / 1e6)
        return
    if not isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype):
        try:
            yield name, to_numbers([column], BOOLEANS, unit=f"%|{MONEY}")[0]
            return
        except InputError:  # a few stray words among many numbers are a mistake
            distinct = column.coded.distinct[:: len(column.coded.distinct) // 1000 + 1].to_pylist()
            if sum(map(is_number, distinct)) > max(len(distinct) / 2, 8):
                raise
    distinct, codes = column.coded
    words = ["" if cell in MISSING else cell for cell in map(plain, distinct.to_pylist())]
    if any(words) and all(to_seconds(word) is not None for word in words if word):
        yield name, np.array([*map(to_seconds, words)], float)[codes]
    else:
        yield name, np.array(words, object)[codes]


def _by_task(column: Column, values: np.ndarray, of_row: np.ndarray, tasks: Tasks) -> np.ndarray:
    """Each task's value. Its rows must agree, but some may leave it empty."""
    rows = np.flatnonzero((of_row >= 0) & (values != "" if values.dtype == object else ~np.isnan(values)))
    found = np.full(len(tasks.names), "" if values.dtype == object else np.nan, values.dtype)
    found[of_row[rows[::-1]]] = values[rows[::-1]]
    for row in rows[found[of_row[rows]] != values[rows]][:1]:
        raise InputError(
            f"{column.place(row)}: {column.name!r} cannot be a feature, since it differs between the rows of the task "
            f"{tasks.names[of_row[row]]!r}, as an outcome does. A feature is known before anyone tries the task"
        )
    return found
