"""The experts, topics and tasks of a table's rows. Spellings of one name, such as Ann and ann, are made one."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from referral_envs.core.errors import InputError
from referral_envs.experts.roles import TableLayout
from referral_envs.readers.columns import Column, Floats, Names, encode
from referral_envs.readers.files import reading
from referral_envs.readers.words import plain


class RowNames(NamedTuple):
    topic: Names
    task: Names | None
    expert: Names

    def select(self, rows: NDArray[Any]) -> "RowNames":
        """The names of some rows, without those that only the other rows had."""
        topic, expert = (_in_use(names.distinct, names.codes[rows]) for names in (self.topic, self.expert))
        return RowNames(topic, self.task and _in_use(self.task.distinct, self.task.codes[rows]), expert)

    def tasks(self) -> tuple[NDArray[np.int64], NDArray[np.integer]]:
        """The distinct pairs of a topic and a task's name, as topic × names + name, and each row's place among them."""
        names = self.task or self.topic
        topic = np.empty(len(names.distinct), np.int32)
        topic[names.codes] = self.topic.codes
        if (topic[names.codes] == self.topic.codes).all():  # each name has one topic, so the rows need no sorting
            pairs = np.sort(topic.astype(np.int64) * len(topic) + np.arange(len(topic)))
            place = np.empty(len(topic), np.int32)
            place[pairs % len(topic)] = np.arange(len(topic))
            return pairs, place[names.codes]
        return np.unique(self.topic.codes.astype(np.int64) * len(names.distinct) + names.codes, return_inverse=True)

    def is_log(self) -> bool:
        """Whether there are several experts, and no task has two rows."""
        return len(self.expert.distinct) > 1 and (self.task is None or len(self.tasks()[0]) == len(self.task.codes))


def read_names(layout: TableLayout, pattern: re.Pattern[str] | None) -> tuple[RowNames, list[str]]:
    """Each row's names, and notes on those with several spellings. A wide table's rows have one expert, `all`.

    Two spellings that meet on one task, or under one expert, may well be two things. Tasks are then kept apart, since
    ids often differ in case alone. For experts it is a question.
    """
    names: dict[str, Names]
    names = {role: layout.roles[role].names() for role in ("expert", "task", "topic") if role in layout.roles}
    if pattern:
        if "task" not in names:
            raise InputError("topic_pattern takes the topic from the task's name, but the table has no 'task' column")
        names["topic"] = _topics_by_pattern(layout.roles["task"], names["task"], pattern)
    one = Names(pa.array(["all"]), np.zeros(len(layout.results[0].cells), np.int32))
    notes, others = [], {"topic": None, "expert": "task", "task": "expert"}
    for role, other in others.items():
        if role in names and (found := _merge_spellings(names[role])):
            merged, example = found
            beside = names.get(str(other), one if role == "task" else None)
            if beside is None or _pairs(names[role], beside) == _pairs(merged, beside):
                names[role] = merged
                notes.append(f"Spellings such as {example} were read as one {role}")
            elif role == "task":
                notes.append(f"Spellings such as {example} were read as two tasks, since one expert has both")
            else:
                source = layout.roles[role].source
                raise InputError(f"{source}: the experts {example} may be one; spell them alike, or rename one")
    return RowNames(names.get("topic", one), names.get("task"), names.get("expert", one)), notes


def _merge_spellings(names: Names) -> tuple[Names, str] | None:
    """The names with the commonest spelling of each, and two that became one; None if each has one spelling."""
    if pc.all(pc.string_is_ascii(names.distinct)).as_py():
        keys = pc.ascii_rtrim(pc.ascii_lower(names.distinct), ".")
    else:
        keys = pa.array(map(plain, names.distinct.to_pylist()), names.distinct.type)
    changed = keys.filter(pc.not_equal(keys, names.distinct))
    if not len(changed) or pc.sum(pc.is_in(keys, changed)).as_py() == len(pc.unique(changed)):
        return None
    group = pc.dictionary_encode(keys).indices.to_numpy()
    by_use = np.argsort(-np.bincount(names.codes), kind="stable")
    usual = by_use[np.unique(group[by_use], return_index=True)[1]][group]
    odd = int((usual != np.arange(len(usual))).argmax())
    example = f"{names.distinct[odd].as_py()[:60]!r} and {names.distinct[usual[odd]].as_py()[:60]!r}"
    return _in_use(names.distinct, usual[names.codes]), example


def _pairs(first: Names, second: Names) -> int:
    return len(pc.unique(first.codes.astype(np.int64) << 32 | second.codes))


def _in_use(distinct: pa.Array, codes: NDArray[Any]) -> Names:
    used = np.bincount(codes, minlength=len(distinct)) > 0
    return Names(distinct if used.all() else distinct.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[codes])


def compile_pattern(pattern: Any) -> re.Pattern[str] | None:
    """The keyword `topic_pattern`."""
    if pattern is None:
        return None
    with reading(f"topic_pattern {pattern!r}", re.error, TypeError, OverflowError):
        compiled = re.compile(pattern)
    if compiled.groups != 1 or not isinstance(compiled.pattern, str):
        raise InputError(f"topic_pattern {pattern!r} needs exactly one group, in parentheses, around the topic")
    return compiled


def _topics_by_pattern(column: Column, tasks: Names, pattern: re.Pattern[str]) -> Names:
    found = [match[1] if (match := pattern.search(name)) else None for name in tasks.distinct.to_pylist()]
    unmatched = np.array([not topic for topic in found])
    column.refuse(unmatched[tasks.codes], f"has no topic by topic_pattern {pattern.pattern!r}")
    topics = encode(pa.array(found))
    return Names(topics.distinct, topics.codes[tasks.codes])


def number_rows(grid: Floats, topic: NDArray[np.int32]) -> Names:
    """Make each row of a wide table a task, numbered by its content so that the order of the rows does not matter."""
    place = np.empty(len(grid), np.int32)
    place[np.lexsort((*grid.T[::-1], topic))] = np.arange(len(grid))
    return Names(pc.utf8_lpad(pa.array(np.arange(len(grid))).cast(pa.string()), len(str(len(grid))), "0"), place)
