"""The numbers of a result table: rewards from scores, run times and statuses; costs; and propensities."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from referral_envs.core.errors import InputError
from referral_envs.experts.roles import EXIT_CODES, FLAGS, matching
from referral_envs.readers.columns import MONEY, Column, Floats, to_numbers
from referral_envs.readers.words import BOOLEANS, MISSING, fold

PASSES = ("pass", "passed", "success", "succeeded", "successful", "solved", "correct", "right")
FAILS: tuple[str, ...] = (
    "fail",
    "failed",
    "failure",
    "unsolved",
    "incorrect",
    "wrong",
    "timeout",
    "memout",
    "crash",
    "error",
)
FAILS += ("tle", "mle")
FINISHED, FAILED, PENDING, UNCLEAR = range(4)
STATUSES = {  # as `fold` writes them; the numbers are HTTP's
    FINISHED: "|".join(PASSES) + "|ok|done|completed?|finished|optimal|(un)?sat(isfiable)?|ac|accepted|20[0-4]",
    FAILED: "|".join(FAILS) + "|notapplicable|other|unknown|crashed|timedout|oom|outofmemory|killed|abort(ed)?"
    "|(time|mem|memory)limit(exceeded)?|segfault|re|runtimeerror|wa|wronganswer|[45][0-9][0-9]",
    PENDING: "pending|running|queued|waiting",
}
LOWER_IS_BETTER = re.compile("(mean|avg)?(err|errors?|errorrate|loss|logloss|regret|wer|cer|mse|rmse|mae|fail(ed|ure))")
TIMES = ("time", "runtime", "seconds", "latency", "duration")


@dataclass(frozen=True)
class Scale:
    """How results become rewards: run times by a cutoff, and scores by their range."""

    cutoff: float | None
    ends: tuple[float, float] | None  # the worst and the best score, if they were given


def parse_scale(cutoff: Any, ends: Any) -> Scale:
    """The keywords `cutoff` and `reward_range`."""
    if cutoff is not None and not (_is_finite(cutoff) and cutoff > 0):
        raise InputError(f"cutoff must be a number above 0, not {cutoff!r}")
    ends = ends.tolist() if isinstance(ends, np.ndarray) else ends
    pair = isinstance(ends, list | tuple) and len(ends) == 2 and all(map(_is_finite, ends))
    if ends is not None and not (pair and float(ends[0]) != float(ends[1])):
        raise InputError(f"reward_range must be two different numbers, [worst, best], not {ends!r}")
    return Scale(cutoff and float(cutoff), ends and (float(ends[0]), float(ends[1])))


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and -1e300 < cast(float, value) < 1e300


def is_flag(column: Column) -> bool:
    """Whether the cells say no more than yes or no."""
    words = {"0", "1", "0.0", "1.0", *BOOLEANS, *PASSES, *FAILS, *MISSING}
    return all(cell.lower() in words for cell in column.coded.distinct[:100].to_pylist())


def _check_direction(columns: Sequence[Column]) -> None:
    """Ask about a column named as a loss. One word of a name, as in `a_error`, counts if half the names have one."""
    words = {c: re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", str(c.name)) for c in columns}
    lower = [c for c in columns if any(LOWER_IS_BETTER.fullmatch(w.lower()) or w.lower() in TIMES for w in words[c])]
    for column in lower if 2 * len(lower) >= len(columns) else matching(LOWER_IS_BETTER, columns):
        raise InputError(
            f"{column.source}: a lower {column.name!r} may be better; set reward_range=[worst, best], which is "
            "[1, 0] for an error rate and [0, 1] if higher is better, or cutoff for run times"
        )


def read_rewards(columns: Sequence[Column], scale: Scale, skip: NDArray[np.bool_], failed: NDArray[np.bool_]) -> Floats:
    """Rewards in [0, 1], [rows, columns]. They are NaN where a cell is missing, and in the rows to `skip`.

    In rows that `failed`, a filler is missing too: a score outside the range, or a 0 that would be the best.
    """
    worst, best = scale.ends or (0.0, 1.0)
    if scale.cutoff:
        if (worst, best) != (0, 1):
            raise InputError("reward_range is for scores, but these results are run times, which cutoff scales")
        times = [np.where(skip, np.nan, time) for time in to_numbers(columns, dict.fromkeys(FAILS, np.inf))]
        for column, time in zip(columns, times, strict=True):
            column.refuse(time < 0, "is a negative run time")
        return np.column_stack([1 - np.minimum(time, scale.cutoff) / scale.cutoff for time in times])
    if not scale.ends:
        _check_direction(columns)
    words = dict.fromkeys(PASSES, best) | dict.fromkeys(FAILS, worst) | (BOOLEANS if {worst, best} == {0, 1} else {})
    per = 100 if max(abs(worst), abs(best)) <= 1 else 1  # on a scale such as [0, 100], 70% is 70
    scores = np.column_stack(to_numbers(columns, words, unit="%", per=per))
    scores[skip] = np.nan
    for column, score in zip(columns, scores.T, strict=True):
        outside = (score < min(worst, best)) | (score > max(worst, best))
        score[failed & (outside | ((score == 0) & (best == 0)))] = np.nan
        column.refuse(
            outside & ~failed,
            f"is not a reward in [{worst:g}, {best:g}]; set reward_range=[worst, best] for scores, or cutoff for run times",
        )
    scores -= worst
    scores /= best - worst
    return np.abs(scores, out=scores)  # −0 becomes 0


def read_statuses(column: Column, role: str, strict: bool) -> NDArray[np.int8]:
    """Each row's status, from a column in one of the roles runstatus, solved and failed. If `strict`, none is UNCLEAR."""
    sense = next((flag for flag in FLAGS if matching(FLAGS[flag], [column])), role) if role == "runstatus" else role
    is_code = bool(matching(EXIT_CODES, [column]))

    def meaning(cell: str) -> int:
        flag = BOOLEANS.get(cell.lower())
        number = float(cell) if re.fullmatch(r"-?[0-9]+(\.0*)?", cell) else None
        if sense == "failed" and (value := number if flag is None else flag) is not None:
            return FINISHED if value == 0 or (is_code and value in (10, 20)) else FAILED  # 10 is SAT and 20 UNSAT
        if (value := number if sense == "solved" and number in (0, 1) else flag) is not None:
            return FINISHED if value else FAILED
        word = fold(cell) if number is None else f"{number:g}"
        return next((status for status, words in STATUSES.items() if re.fullmatch(words, word)), UNCLEAR)

    status = np.array([meaning(cell) for cell in column.coded.distinct.to_pylist()], np.int8)[column.coded.codes]
    column.refuse(
        strict & (status == UNCLEAR),
        f'is not a status such as ok, timeout, crash or pending; set columns={{"solved": "{column.name}"}} if 1 is a '
        f'success, {{"failed": "{column.name}"}} if 0 is, or {{"{role.removeprefix("run")}": null}} to leave it out',
    )
    return status


def read_costs(columns: Sequence[Column], needed: NDArray[np.bool_]) -> Floats:
    """The costs [rows, columns]. Only those that are `needed`, of the same shape, must be there."""
    costs = np.column_stack(to_numbers(columns, unit=MONEY)) + 0.0
    for column, bad in zip(columns, (needed & ~(np.isfinite(costs) & (costs >= 0))).T, strict=True):
        column.refuse(bad, "is not a finite cost of at least 0")
    return costs


def read_propensities(column: Column, needed: NDArray[np.bool_]) -> Floats:
    """The propensities [rows, 1]. Only those that are `needed`, of the same shape, must be there."""
    chance = np.column_stack(to_numbers([column], unit="%", per=100))
    column.refuse(
        needed & ~((chance > 0) & (chance <= 1)),
        "is not the chance, above 0 and at most 1, that the task had of going to this expert; "
        'to leave the column out, set columns={"propensity": null}',
    )
    return chance
