"""The roles that the columns of a result table can have, and the names that they go by."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from referral_envs.core.errors import InputError, unknown
from referral_envs.readers.columns import Column
from referral_envs.readers.tables import Table
from referral_envs.readers.words import fold

TASK_NAMES = [stem + end for end in ("id", "name", "") for stem in ("task", "instance", "problem", "question")]
NAMES = {  # for each role, the folded names that give a column that role, the first found
    "expert": ["expert"],
    "topic": ["topic"],
    "task": ["task", *TASK_NAMES],
    "reward": ["reward"],
    "runtime": ["runtime"],
    "runstatus": ["runstatus", "status"],
    "cost": ["cost"],
    "propensity": ["propensity", "propensityscore", "pscore", "actionprob", "probability"],
    "answer": ["answer"],
    "truth": ["truth", "groundtruth", "gold", "correctanswer"],
}
EXIT_CODES = "(exit|return|ret)(code|status)"
FLAGS = {  # beside run times, columns in which 1 is a success, and those in which 0 is
    "solved": "(is)?(correct|solved|success|successful|succeeded|passed|finished|completed|ok)",
    "failed": f"(is)?(failed|failure|crash|crashed|timedout|killed|unsolved)|{EXIT_CODES}",
}
MAIN_ROLES = ("expert", "topic", "task", "reward", "runtime", "runstatus", "cost")
# Columns that are neither an expert's nor a score: text, the best result on each task, and features.
IGNORED = re.compile(
    r"(note|remark|comment|description|prompt)s?|(oracle|vbs|virtualbest)(score|reward|solver|model.*|totalcost|cost)?"
    r"|(emb|embed|embedding|feat|feature)s?\d*|dim\d+"
)

Wanted = dict[str, Any]  # role -> the user's name; None for no such column; for "expert" and "cost", also a list


@dataclass
class TableLayout:
    roles: dict[str, Column]
    results: list[Column]  # one in a tidy table, and one for each expert in a wide one
    costs: list[Column]  # one for each of those, or none
    notes: Sequence[str] = ()  # why a column was not read as its name suggests
    statuses: dict[Column, str] = field(default_factory=dict)  # the columns that say how a run ended, and their roles

    @property
    def is_wide(self) -> bool:
        return "expert" not in self.roles

    def columns(self, *roles: str) -> list[Column]:
        """Those that the table has."""
        return [self.roles[role] for role in roles if role in self.roles]

    def describe(self, table: Table, features: Sequence[Column]) -> list[str]:
        """Lines that say how each column was read."""
        used = {*self.roles.values(), *self.statuses, *self.results, *self.costs, *features}
        pairs = [*self.roles.items(), *((role, column) for column, role in self.statuses.items())]
        roles = [role if c.name == role else f"{c.name!r} as {role}" for role, c in pairs]
        lists: dict[str, Sequence[object]] = {
            "Columns read": roles,
            "Columns read as experts": [column.name for column in self.results if self.is_wide],
            "Columns read as their costs": [column.name for column in self.costs if self.is_wide],
            "Columns ignored": [column.name or "(no name)" for column in table.columns if column not in used],
            "Not read, since they hold no table": table.skipped,
        }
        return [f"{title}: {listing(names)}" for title, names in lists.items() if names] + [*self.notes]


def listing(names: Iterable[object]) -> str:
    """Names between commas. A long series such as emb_0, emb_1, … is given by its ends."""
    series: dict[str, list[str]] = {}
    for name in (" ".join(str(name).split()) for name in names):
        series.setdefault(re.sub(r"\d+$", "#", name), []).append(name)
    return ", ".join(", ".join(x) if len(x) < 9 else f"{x[0]} to {x[-1]} ({len(x)} columns)" for x in series.values())


def parse_columns(columns: Any) -> Wanted:
    """The keyword `columns`, with our names as its keys whichever way round it was written."""
    if not isinstance(columns, Mapping | None):
        raise InputError('columns must map our names to the table\'s, as in {"expert": "solver"}')
    roles = {role: role for role in (*NAMES, *FLAGS)} | {"status": "runstatus"}
    wanted: Wanted = {}
    for ours, theirs in (columns or {}).items():
        likelier = MAIN_ROLES if fold(str(ours)) in roles else roles  # {"answer": "reward"} names the rewards
        is_flag = ours in FLAGS and fold(str(theirs)) == "runstatus"
        if fold(str(ours)) not in MAIN_ROLES and not is_flag and isinstance(theirs, str) and fold(theirs) in likelier:
            ours, theirs = theirs, ours
        if (role := roles.get(fold(str(ours)))) is None:
            raise unknown("key of columns", ours, roles)
        if role in wanted:
            raise InputError(f"columns names the {role} column twice")
        several = role in ("expert", "cost") and isinstance(theirs, list | tuple)
        wanted[role] = [str(name) for name in theirs] if several else None if theirs is None else str(theirs)
    return wanted


def known_names(wanted: Wanted) -> set[str]:
    """The folded names that mark a row as a header."""
    given = [name for names in wanted.values() for name in (names if isinstance(names, list) else [names]) if name]
    return {*map(fold, given), *(name for names in NAMES.values() for name in names)}


def headers(table: Sequence[Column]) -> str:
    return ", ".join(repr(column.name) for column in table[:12])


def matching(pattern: str | re.Pattern[str], table: Sequence[Column]) -> list[Column]:
    return [column for column in table if re.fullmatch(pattern, fold(str(column.name)))]


def named(table: Sequence[Column], name: str, exact: bool = True) -> Column:
    matches = [c for c in table if exact and c.name == name] or matching(re.escape(fold(name)), table)
    if not matches:
        raise unknown(f"column of {table[0].source}", name, (repr(c.name)[1:-1] for c in table[:50]))
    if len(matches) > 1:
        raise InputError(f"{table[0].source} has {len(matches)} columns named {name!r}")
    return matches[0]


def misspelt(role: str, table: Sequence[Column]) -> Column | None:
    """The one column whose name is nearly `role`. Several, such as expert1 and expert2, are no slip."""
    names = [re.sub("(id|name)$", "", fold(str(column.name))) for column in table]
    close = set(difflib.get_close_matches(role, [name for name in names if name[:1] == role[0]], cutoff=0.75))
    near = [column for column, name in zip(table, names, strict=True) if name in close]
    return near[0] if len(near) == 1 else None
