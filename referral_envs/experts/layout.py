"""Which column of a result table holds what, and whether the table is tidy or wide."""

import re
from dataclasses import replace

from referral_envs.core.errors import InputError
from referral_envs.experts.roles import FLAGS, IGNORED, NAMES, TableLayout, Wanted, headers, matching, misspelt, named
from referral_envs.experts.scores import LOWER_IS_BETTER, Scale, is_flag
from referral_envs.experts.wide import wide_layout
from referral_envs.readers.columns import Column, count_distinct
from referral_envs.readers.tables import Table
from referral_envs.readers.words import fold

# What a tidy table may call its experts and its rewards. They count only where no other column could be meant.
OTHER_EXPERTS = re.compile("(solver|model|algorithm|agent|worker|annotator|rater|system|method|arm|action)(id|name)?")
OTHER_REWARDS = re.compile("(is)?(correct|solved|success|passed|click|clicked)")
SCORES = re.compile("score|rating|grade|accuracy|quality")
# Ids that name a task, and ids that may as well number the rows or the tries at one task.
TASK_IDS = re.compile(
    "(task|instance|problem|question)(id|name|idx|index)?|(item|example|doc|prompt|query|case|q)(id|idx|index)|item"
)
OTHER_IDS = re.compile("(sample)?(id|idx|index)|uu?id")


def find_layout(table: Table, wanted: Wanted, scale: Scale, has_truth: bool) -> TableLayout:
    """Give the columns their roles. The results are answers if `has_truth`, and run times if there is a cutoff."""
    roles = {role: named(table.columns, name) for role, name in wanted.items() if isinstance(name, str)}
    listed = {role: [named(table.columns, name) for name in x] for role, x in wanted.items() if isinstance(x, list)}
    taken = {column for columns in listed.values() for column in columns}
    taken |= {column for role, column in roles.items() if role != "cost"}  # run times may be the costs too
    for role in (role for role in NAMES if role not in wanted):
        free = [column for column in table.columns if column not in taken]
        if name := next((name for name in NAMES[role] if matching(name, free)), None):
            roles[role] = named(free, name, exact=False)
    declined = {name for role, theirs in wanted.items() if theirs is None for name in NAMES.get(role, ())}
    taken |= set(roles.values())
    free = [column for column in table.columns if column not in taken and fold(str(column.name)) not in declined]

    marked = has_truth or wanted.get("truth") or ({"answer", "truth"} <= roles.keys() and "reward" not in roles)
    value = "answer" if marked and not scale.cutoff else "runtime" if scale.cutoff else "reward"
    if has_truth and (scale.cutoff or scale.ends not in (None, (0, 1))):
        raise InputError("truth marks answers as right or wrong, so it goes with neither cutoff nor reward_range")
    if not listed.get("expert"):
        _complete_tidy(roles, free, wanted, value, table.part, scale)
    if table.part and "topic" not in {*roles, *wanted} and table.part not in roles.values():
        roles |= {} if _repeats_experts(table.part, roles) else {"topic": table.part}
    notes = _refine_tasks(roles, free, wanted) if "task" in roles and "task" not in wanted else []
    if has_truth and not wanted.get("truth"):  # the right answers are in a table of their own
        roles.pop("truth", None)
    if listed.get("expert") or not roles.keys() & {"expert", "reward", "runtime"}:
        return replace(wide_layout(table.columns, roles, free, wanted), notes=notes)
    if "cost" in listed:
        raise InputError("a list of cost columns is for a wide table; a tidy one has one")
    _check_tidy(table.columns, roles, free, wanted, value)
    statuses = {roles[role]: role for role in ("runstatus", *FLAGS) if role in roles}
    for role in (role for role in FLAGS if value == "runtime" and role not in wanted):
        statuses |= dict.fromkeys(matching(FLAGS[role], free), role)
    unused = {"runstatus", "reward", "runtime", "answer", *([] if value == "answer" else ["truth"])} - {value}
    roles = {role: roles[role] for role in NAMES if role in roles and role not in unused}
    return TableLayout(roles, [roles[value]], [roles["cost"]] if "cost" in roles else [], notes, statuses)


def _repeats_experts(part: Column, roles: dict[str, Column]) -> bool:
    """Whether each file or sheet holds one of several experts, so that its name is no topic."""
    expert, task = roles.get("expert"), [roles["task"]] if "task" in roles else []
    if not expert or len(expert.coded.distinct) == 1 or count_distinct(part, expert) > len(part.coded.distinct):
        return False
    if count_distinct(part, *task) > count_distinct(expert, *task):
        raise InputError(
            f"{part.source}: each {part.name} has one expert, and some expert has several, which may be topics or "
            'repeats; add a topic column, or for repeats set columns={"topic": null}'
        )
    return True


def _refine_tasks(roles: dict[str, Column], free: list[Column], wanted: Wanted) -> list[str]:
    """Where the task column holds kinds of task, take the finer id beside it. Returns a line that says so."""
    kinds, ids = roles["task"], matching(TASK_IDS, free) + matching(OTHER_IDS, free)
    topic, expert = ([roles[role]] if role in roles else [] for role in ("topic", "expert"))
    if not ids or (cells := count_distinct(*topic, kinds, *expert)) == len(kinds.cells):
        return []
    for fine in (column for column in ids if count_distinct(*topic, kinds, *expert, column) > cells):
        tasks, names = count_distinct(*topic, kinds, fine), fine.coded.distinct
        numbers_rows = bool(expert) and tasks == len(fine.cells) and len(expert[0].coded.distinct) > 1
        if matching(OTHER_IDS, [fine]) or len(names) <= len(kinds.coded.distinct):
            # Rows' own numbers say nothing, and as many tries at each task give the same means either way.
            if len(names) == len(fine.cells) or tasks == len(names) * count_distinct(*topic, kinds):
                continue
            clear = False
        else:
            clear = bool(names[0].as_py()) and (not numbers_rows or "propensity" in roles)
        if clear and not topic and "topic" not in wanted:
            roles["topic"], roles["task"] = kinds, free.pop(free.index(fine))
            return [f"{kinds.name!r} was read as the topic, since {fine.name!r} tells its rows apart"]
        if clear and topic and count_distinct(*topic, fine) == count_distinct(*topic, fine, kinds):
            roles["task"] = free.pop(free.index(fine))
            return [f"{kinds.name!r} was not read as the task, since {fine.name!r} tells its rows apart"]
        for column in (*expert, kinds):  # a stray row is the likelier cause
            column.refuse_summary()
            column.names()
        raise InputError(
            f"{kinds.source}: one {kinds.name!r} has several {fine.name!r}; if each of those is a task, set "
            f'columns={{"topic": "{kinds.name}", "task": "{fine.name}"}}, and if they are tries at one task, '
            f'{{"task": "{kinds.name}"}}'
        )
    return []


def _complete_tidy(
    roles: dict[str, Column], free: list[Column], wanted: Wanted, value: str, part: Column | None, scale: Scale
) -> None:
    """Find the experts and the results of a tidy table that has its own names for them."""
    experts = matching(OTHER_EXPERTS, free) or matching("item(id)?", free if "propensity" in roles else [])
    experts = [roles["expert"]] if "expert" in roles else experts
    rest = [column for column in free if column not in experts and not matching(IGNORED, [column])]
    results = [roles[value]] if value in roles else _rewards(rest, roles, scale) if value == "reward" else []
    if part and results and not experts and not misspelt("expert", free):  # a file or a sheet for each expert
        experts = [part]
    if len(experts) == 1 and (len(results) == 1 or roles.keys() & {"reward", "runtime", "answer"}):
        for role, found in {"expert": experts, value: results}.items():
            if len(found) == 1 and role not in wanted:
                roles[role] = found[0]
                free[:] = [column for column in free if column is not found[0]]


def _rewards(rest: list[Column], roles: dict[str, Column], scale: Scale) -> list[Column]:
    """The columns with the best claim to be the reward. A range describes a score, and not a flag beside it."""
    outcomes, scores, losses = (matching(names, rest) for names in (OTHER_REWARDS, SCORES, LOWER_IS_BETTER))
    if not scale.ends:
        return outcomes or ([] if roles.keys() & {"runtime", "answer"} else scores or losses)
    flags = [column for column in outcomes if scale.ends != (0, 1) and is_flag(column)]
    outcomes, rest = ([column for column in columns if column not in flags] for columns in (outcomes, rest))
    ranked = (losses, scores, outcomes) if scale.ends[0] > scale.ends[1] else (scores, outcomes, losses)
    return next(filter(None, ranked), rest if "expert" in roles else [])


def _check_tidy(table: list[Column], roles: dict[str, Column], free: list[Column], wanted: Wanted, value: str) -> None:
    source = table[0].source
    if value == "reward" and value not in roles and "runtime" in roles:
        raise InputError(f"{source} has run times, so it needs the keyword cutoff")
    if value == "reward" and value not in roles and "answer" in roles:
        raise InputError(f"{source} has answers, so it needs the keyword truth: a table or a column of the right ones")
    only_rewards = "runtime" not in roles or (wanted.get("reward") and "runtime" not in wanted)
    if value == "runtime" and "reward" in roles and only_rewards:
        raise InputError(f"cutoff is for run times, but {source} gives rewards")
    for role in ("expert", value, "topic", "task", "cost"):
        needed = role in ("expert", value)
        if role not in roles and role not in wanted and (near := misspelt(role, free)):
            fix = f'columns={{"{role}": "{near.name}"}}' + f', or {{"{role}": null}} to leave it out' * (not needed)
            raise InputError(f"{source} has no {role!r} column; if {near.name!r} is meant, set {fix}")
        if needed and role not in roles:
            raise InputError(
                f'{source} has no {role!r} column, only {headers(table)}; name it with columns={{"{role}": ...}}'
            )
