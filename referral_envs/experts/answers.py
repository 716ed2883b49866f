"""Rewards from experts' answers and the right answers."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from referral_envs.core.errors import InputError
from referral_envs.experts.roles import NAMES, TableLayout, Wanted, known_names
from referral_envs.readers.columns import Column, Floats
from referral_envs.readers.tables import read_columns
from referral_envs.readers.words import BOOLEANS, MISSING, fold, is_number, plain

Texts = NDArray[np.object_]


def mark_answers(layout: TableLayout, truth: Any, wanted: Wanted) -> tuple[Floats, NDArray[np.bool_]]:
    """Marks [rows, columns of answers]: 1 for right, 0 for wrong and NaN for empty; and the rows with no truth."""
    right = _answers(layout.roles["truth"]) if "truth" in layout.roles else _look_up(layout, truth, wanted)
    given = [_answers(column) for column in layout.results]
    unknown = np.isin(right, [word for word in set(right) & {*MISSING} if not _is_label(word, right, given, layout)])
    choices = set(right[~unknown])
    blanks = [word for word in MISSING if word not in choices] if layout.is_wide else [""]  # "none" may be an answer
    if not any(choices.intersection(answers) for answers in given):
        example = f"such as {min(choices)!r}" if choices else "and none is given for its tasks"
        raise InputError(
            f"no answer in {layout.results[0].source} is among the right ones, {example}; write both alike"
        )
    marks = [np.where(np.isin(answers, blanks), np.nan, answers == right) for answers in given]
    return np.column_stack(marks), unknown


def _is_label(word: str, right: Texts, given: list[Texts], layout: TableLayout) -> bool:
    """Whether a truth such as NA is an answer like any other, and not a gap: the experts give it on those tasks."""
    if word in ("", "?", "nan") or not any(word in answers for answers in given):
        return False
    if word != "none" and np.mean([answers[right == word] == word for answers in given]) < 0.5:
        raise InputError(
            f"{layout.results[0].source}: {word.upper()!r} is among the answers and the right answers, and may be a "
            "label or a gap; empty the cells where it is a gap, or give the label another name"
        )
    return True


def _answers(column: Column) -> Texts:
    """The cells, written so that B is b, and 1, 1.0 and true are the same."""

    def written(answer: str) -> str:
        answer = str(BOOLEANS.get(plain(answer), plain(answer)))
        return str(Decimal(answer).normalize()) if is_number(answer) and not set(answer) & set(",%e") else answer

    distinct, codes = column.coded
    return np.array([written(answer) for answer in distinct.to_pylist()], object)[codes]


def _look_up(layout: TableLayout, truth: Any, wanted: Wanted) -> Texts:
    """Each row's right answer from a table of its own, by task, and by topic too if both tables have topics."""
    if "task" not in layout.roles:
        raise InputError('a table of right answers is matched by task; name that column with columns={"task": ...}')
    if isinstance(truth, pd.Series) or (isinstance(truth, Mapping) and not any(map(np.ndim, truth.values()))):
        truth = {"task": list(truth.keys()), "truth": [answer for _, answer in truth.items()]}
    table = read_columns(truth, known_names(wanted)).columns

    def find(names: Sequence[str], among: list[Column]) -> Column | None:
        return next((column for name in names for column in among if fold(str(column.name)) == name), None)

    ours = {role: column for role, column in layout.roles.items() if role in ("task", "topic")}
    keys = {role: c for role in ours if (c := find([fold(str(ours[role].name)), *NAMES[role], "id"], table))}
    keys = {role: column for role, column in keys.items() if role == "task" or column is not keys.get("task")}
    rest = [column for column in table if column not in keys.values()]
    right = find([*NAMES["truth"], "answer", "label"], rest) or (rest[0] if len(rest) == 1 else None)
    if "task" not in keys or right is None or not len(right.cells):
        found = ", ".join(repr(column.name) for column in table[:12])
        raise InputError(f"truth needs rows under a {ours['task'].name!r} and a 'truth' column, but has {found}")

    answers: dict[tuple[str, ...], str] = {}
    written = _answers(right)
    # Tasks are matched as they are spelt, and else by what their spellings share.
    agreed = [answers.setdefault(key, answer) == answer for key, answer in zip(_keys(keys), written, strict=True)]
    right.refuse(~np.array(agreed), "is not the right answer that an earlier row gives for this task")
    loosely = {tuple(map(plain, key)): answer for key, answer in answers.items()}
    rows = _keys({role: ours[role] for role in keys})
    matched = {key: answers[key] if key in answers else loosely.get(tuple(map(plain, key)), "") for key in set(rows)}
    return np.array([matched[key] for key in rows], object)


def _keys(columns: Mapping[str, Column]) -> list[tuple[str, ...]]:
    names = (column.names() for column in columns.values())
    return list(zip(*(distinct.to_numpy(zero_copy_only=False)[codes] for distinct, codes in names), strict=True))
