"""Which column of a result table holds what, and whether the table is tidy or wide."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from referral_envs.core.errors import InputError, unknown
from referral_envs.readers.columns import Column
from referral_envs.readers.sheets import HEAD, Row, Sheet, fold, is_number, usual_width

ROLES = ("expert", "topic", "task", "reward", "runtime", "runstatus", "cost", "propensity", "answer")
SYNONYMS = {"propensity": ["probability", "propensityscore", "pscore"]}
TASK_NAMES = [stem + end for end in ("id", "name", "") for stem in ("task", "instance", "problem", "question")]
# Names that give away a tidy table, or a column of bookkeeping, where a wide table would have an expert.
NOT_EXPERTS = re.compile(
    "(expert|solver|model|algorithm|algo|agent|worker|annotator|rater|person|user|system|method|name|topic|category"
    "|domain|subject|item|row|index|id|reward|score|correct|solved|success|accuracy|acc|quality|result|value|label"
    "|time|runtime|cputime|seconds|duration|latency|price|seed|run|repetition|trial|fold|difficulty|total|mean|average)"
    "(id|name)?"
)
NOTES = re.compile("(note|remark|comment|description|prompt)s?")

Wanted = dict[str, Any]  # our name -> the user's; None for no such column; for "expert", also a list of wide columns


@dataclass
class TableLayout:
    roles: dict[str, Column]
    wide: list[Column]  # one for each expert; empty in a tidy table


def parse_columns(columns: Any) -> Wanted:
    """The keyword `columns`, with our names as its keys whichever way round it was written."""
    if not isinstance(columns, Mapping | None):
        raise InputError('columns must map our names to the table\'s, as in {"expert": "solver"}')
    wanted: Wanted = {}
    for ours, theirs in (columns or {}).items():
        if fold(str(ours)) not in ROLES and isinstance(theirs, str) and fold(theirs) in ROLES:
            ours, theirs = theirs, ours
        if (role := fold(str(ours))) not in ROLES:
            raise unknown("key of columns", ours, ROLES)
        if role in wanted:
            raise InputError(f"columns names the {role} column twice")
        several = role == "expert" and isinstance(theirs, list | tuple)
        wanted[role] = [str(name) for name in theirs] if several else None if theirs is None else str(theirs)
    return wanted


def find_header(sheet: Sheet, wanted: Wanted) -> Row:
    """The row that names the columns, below any title."""
    rows = list(islice(sheet.rows(), HEAD))
    if not rows:
        raise InputError(f"{sheet.path} is empty")
    names = {role: fold(str(wanted.get(role, role))) for role in ROLES}
    listed = wanted["expert"] if isinstance(wanted.get("expert"), list) else []
    known = {*names.values(), *TASK_NAMES, *map(fold, listed)}
    found = [known.intersection(map(fold, cells)) for _, cells in rows]
    for row, hits in zip(rows, found, strict=True):
        if names["expert"] in hits and hits & {names["reward"], names["runtime"]}:
            return row
    width = usual_width(rows)
    full = next(i for i, (_, cells) in enumerate(rows) if len(cells) >= width)
    named = [i for i in range(min(full + 2, len(rows))) if found[i] and len(rows[i][1]) > 1]
    if named:
        return rows[max(named, key=lambda i: (len(rows[i][1]) >= width, len(found[i])))]
    if all(map(is_number, rows[full][1])):
        raise InputError(f"{sheet.path}, row {rows[full][0]}: numbers, where a header should name the columns")
    return rows[full]


def find_layout(table: Sequence[Column], wanted: Wanted, timed: bool, answered: bool) -> TableLayout:
    """Give the columns their roles. `timed` says that there is a cutoff, so that the results are run times."""
    source, listed = table[0].source, wanted.get("expert")
    roles = {role: _named(table, name) for role, name in wanted.items() if isinstance(name, str)}
    wide = [_named(table, name) for name in listed] if isinstance(listed, list) else []
    taken = {id(column) for column in wide} | {id(column) for role, column in roles.items() if role != "cost"}
    free = [column for column in table if id(column) not in taken]
    for role in ROLES:
        for name in ["task", *TASK_NAMES] if role == "task" else [role, *SYNONYMS.get(role, ())]:
            if role not in wanted and role not in roles and any(fold(str(c.name)) == name for c in free):
                roles[role] = _named(free, name, exact=False)
    used = {id(column) for column in roles.values()}
    free = [column for column in free if id(column) not in used]
    if wide:
        return _wide(roles, wide, wanted)

    headers = ", ".join(repr(column.name) for column in table[:12])
    if not roles.keys() & {"expert", "reward", "runtime"}:
        if free and free[0] is table[0] and fold(str(free[0].name)) in ("", "unnamed0", "id"):
            index = free.pop(0)
            if "task" not in wanted:
                roles.setdefault("task", index)
        free = [c for c in free if not NOTES.fullmatch(fold(str(c.name)))]
        odd = [c for c in free if NOT_EXPERTS.fullmatch(fold(str(c.name)))]
        odd += [c for role in ROLES if (c := _misspelt(role, free))]
        if odd or len(free) < 2:
            raise not_wide(odd[0] if odd else table[0], f"its columns are {headers}", bool(odd))
        return _wide(roles, free, wanted)

    value = "answer" if answered else "runtime" if timed else "reward"
    if value not in roles and not timed and "runtime" in roles:
        raise InputError(f"{source} has run times, so it needs the keyword cutoff")
    if timed and "reward" in roles and ("runtime" not in roles or (wanted.get("reward") and "runtime" not in wanted)):
        raise InputError(f"cutoff is for run times, but {source} gives rewards")
    for role in ("expert", value, "topic", "task", "cost"):
        near = None if role in roles or role in wanted else _misspelt(role, free)
        needed = role in ("expert", value)
        if near:
            fix = f'columns={{"{role}": "{near.name}"}}' + (
                "" if needed else f', or {{"{role}": null}} to leave it out'
            )
            raise InputError(f"{source} has no {role!r} column; if {near.name!r} is meant, set {fix}")
        if needed and role not in roles:
            raise InputError(f'{source} has no {role!r} column, only {headers}; name it with columns={{"{role}": ...}}')
    return TableLayout(roles, [])


def not_wide(column: Column, detail: str, blame: bool = True) -> InputError:
    """The error for a table that has no expert column and does not pass for a wide one."""
    cause = f"{column.name!r} does not look like an expert's results" if blame else "no column for each expert"
    return InputError(
        f"{column.source} has no 'expert' column, and {cause} ({detail}); name the columns, as in "
        'columns={"expert": ..., "reward": ..., "task": ...}, or for a wide table {"expert": [..., ...]}'
    )


def _wide(roles: dict[str, Column], experts: list[Column], wanted: Wanted) -> TableLayout:
    source = experts[0].source
    for role in roles.keys() - {"topic", "task"}:
        if role in wanted or not wanted.get("expert"):
            raise InputError(f"{source}: a {role!r} column needs a tidy table, with an 'expert' column")
    for name, count in Counter(unicodedata.normalize("NFC", str(column.name)) for column in experts).items():
        if not name or count > 1:
            raise InputError(f"{source} has {count} column(s) named {name!r}; each expert's needs a name of its own")
    return TableLayout({role: roles[role] for role in ("topic", "task") if role in roles}, experts)


def _named(table: Sequence[Column], name: str, exact: bool = True) -> Column:
    matches = [c for c in table if exact and c.name == name] or [c for c in table if fold(str(c.name)) == fold(name)]
    if not matches:
        raise unknown(f"column of {table[0].source}", name, (repr(c.name)[1:-1] for c in table[:50]))
    if len(matches) > 1:
        raise InputError(f"{table[0].source} has {len(matches)} columns named {name!r}")
    return matches[0]


def _misspelt(role: str, table: Sequence[Column]) -> Column | None:
    """The one column whose name is nearly `role`. Several, such as expert1 and expert2, are no slip."""
    names = [re.sub("(id|name)$", "", fold(str(column.name))) for column in table]
    close = set(difflib.get_close_matches(role, [name for name in names if name[:1] == role[0]], cutoff=0.75))
    near = [column for column, name in zip(table, names, strict=True) if name in close]
    return near[0] if len(near) == 1 else None
