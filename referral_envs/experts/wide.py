"""A table with a column for each expert. A column that may be something else is a question, and no expert."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.experts.roles import IGNORED, MAIN_ROLES, TableLayout, Wanted, headers, matching, misspelt, named
from referral_envs.experts.scores import FAILS, PASSES
from referral_envs.readers.columns import Column, Names, to_numbers
from referral_envs.readers.sheets import HEAD
from referral_envs.readers.words import BOOLEANS, MISSING, fold, is_number, plain

# Names that give away a tidy table, or a column of bookkeeping.
DOUBTFUL = re.compile(
    "(expert|solver|model|algorithm|algo|agent|worker|annotator|rater|person|user|system|method|name|topic|category"
    "|domain|subject|item|row|index|id|reward|score|correct|solved|success|accuracy|acc|quality|result|value|label"
    "|time|runtime|cputime|seconds|duration|latency|price|seed|run|repetition|trial|fold|difficulty|total|mean|average"
    "|best|avg|median|target|weight|split|length|tokens|confidence)(id|name)?"
)
COST = re.compile(r"((total|usd)[\W_]*)?((?<![a-z])(cost|price|COST|PRICE)|Cost|Price)s?(?![a-z])([\W_]*(usd|of\b))?")


def wide_layout(table: list[Column], roles: dict[str, Column], free: list[Column], wanted: Wanted) -> TableLayout:
    """The layout, given the columns that have `roles` and those that are still `free`."""
    source, listed = table[0].source, wanted.get("expert")
    if listed:
        experts = [named(table, name) for name in listed]
    else:
        if free and free[0] is table[0] and matching("|unnamed0|id", free[:1]):
            index = free.pop(0)
            if "task" not in wanted:
                roles.setdefault("task", index)
        free = [column for column in free if not matching(IGNORED, [column])]
        experts = [column for column in free if not COST.search(str(column.name))]
        odd = matching(DOUBTFUL, experts) + [column for role in MAIN_ROLES if (column := misspelt(role, experts))]
        if odd or len(experts) < 2:
            raise _not_wide(odd[0] if odd else table[0], f"its columns are {headers(table)}", bool(odd))
        if "truth" in roles and "truth" not in wanted:
            raise InputError(
                f"{source} has a column {roles['truth'].name!r}; if the other cells are answers, set "
                f'truth="{roles["truth"].name}", and if they are rewards, set columns={{"truth": null}}, or list '
                'the experts with {"expert": [...]} if it is one'
            )
    kept = ("topic", "task", *(["truth"] if wanted.get("truth") else []))
    for role in (role for role in roles if role not in kept and (role in wanted or not listed)):
        raise InputError(
            f"{source}: a {roles[role].name!r} column needs a tidy table, with an 'expert' column; "
            f'to leave it out, set columns={{"{role}": null}}'
        )
    for name, count in Counter(plain(column.name) for column in experts).items():
        if not name or count > 1:
            raise InputError(f"{source} has {count} column(s) named {name!r}; each expert's needs a name of its own")
    if "cost" not in wanted:
        costs = _own_costs(experts, [column for column in free if COST.search(str(column.name))], bool(listed))
    elif (costs := [named(table, name) for name in wanted["cost"] or ()]) and len(costs) != len(experts):
        raise InputError(f"columns lists {len(costs)} cost columns for {len(experts)} experts; give one for each")
    order = sorted(range(len(experts)), key=lambda j: str(experts[j].name))
    roles = {role: roles[role] for role in kept if role in roles}
    return TableLayout(roles, [experts[j] for j in order], [costs[j] for j in order if costs])


def _own_costs(experts: list[Column], spare: list[Column], listed: bool) -> list[Column]:
    """Each expert's column of costs, named after it as in `small_cost` or `cost of small`; or none at all."""
    owners = {column: fold(COST.sub("", str(column.name))).removesuffix("usd") for column in spare}
    costs = []
    for name in (fold(str(expert.name)) for expert in experts):
        stem = re.sub("^(score|reward|correct)|(score|reward|correct)$", "", name)
        costs.append([column for column in spare if owners[column] in (name, stem)])
    stray = [] if listed else [column for column in spare if [column] not in costs]
    if stray or (any(costs) and any(len(own) != 1 for own in costs)):
        raise InputError(
            f"{experts[0].source} has the cost columns {headers(spare)}, but not just one for each expert; "
            'list them with columns={"expert": [...], "cost": [...]}, or leave them out with {"cost": null}'
        )
    return [own[0] for own in costs if own]


def check_cells(experts: list[Column], tasks: Names | None, timed: bool) -> None:
    """Refuse a table that was taken for a wide one, if its cells speak against that."""
    words = (*MISSING, *BOOLEANS, *PASSES, *FAILS)
    for column in experts:
        cells = replace(column, cells=column.cells[:HEAD]).text.to_pylist()
        if not any(is_number(cell) or cell.lower().lstrip("+") in (*words, "inf", "infinity") for cell in cells):
            raise _not_wide(column, f"its first cell is {cells[0][:80]!r}")
    if timed and (tasks is None or len(tasks.distinct) < len(tasks.codes)):
        # A tidy table whose experts are numbers has whole numbers that run on, or that stand beside fractions.
        values = to_numbers(experts, dict.fromkeys(FAILS, np.inf))
        whole = [bool((value == np.floor(value)).all()) for value in values]
        for column, value, integers in zip(experts, values, whole, strict=True):
            ids = np.unique(value[np.isfinite(value)]) if integers else value[:0]
            if len(ids) > 1 and (not all(whole) or ids[-1] - ids[0] == len(ids) - 1):
                raise _not_wide(column, "its whole numbers may be names")


def _not_wide(column: Column, detail: str, blame: bool = True) -> InputError:
    """The error for a table that has no expert column and does not pass for a wide one."""
    cause = f"{column.name!r} does not look like an expert's results" if blame else "no column for each expert"
    return InputError(
        f"{column.source} has no 'expert' column, and {cause} ({detail}); name the columns, as in "
        'columns={"expert": ..., "reward": ..., "task": ...}, or for a wide table {"expert": [..., ...]}'
    )
