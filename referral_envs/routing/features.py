"""What is known of a task before anyone tries it, as numbers in [0, 1]. No outcome has a part in this.

A number becomes its rank among the table's tasks, so units, outliers and infinities do no harm. A category becomes a 0 or
1 for each of its common values. A missing number becomes ½, and sets a flag.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.routing import text

MAX_FEATURES, MOST_LEVELS, KNOTS = 4096, 32, 256


def ranks(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """The share of `ascending` that lies below each value, with equal ones counting half."""
    below = np.searchsorted(ascending, values, "left") + np.searchsorted(ascending, values, "right")
    return np.where(np.isnan(values) | (len(ascending) == 0), 0.5, below / max(2 * len(ascending), 1))


@dataclass(frozen=True, eq=False)
class Encoder:
    """What a table has shown of its features, by which a new task's are scaled in the same way."""

    numbers: Sequence[str]
    """The columns of numbers. The text's vector follows them."""
    knots: np.ndarray
    """For each of those: evenly spaced quantiles."""
    levels: dict[str, Sequence[str]]
    """The common values of each column of categories."""
    flagged: np.ndarray
    """The places of the numbers that have a flag for being missing."""
    directions: np.ndarray | None
    """See `text.directions`. It is None if there is no text, or if the user's function embeds it."""

    @property
    def names(self) -> list[str]:
        """What each feature is."""
        parts = [f"text {part}" for part in range(len(self.knots) - len(self.numbers))]
        levels = [f"{name} is {level}" for name, levels in self.levels.items() for level in levels]
        return [*self.numbers, *parts, *levels, *(f"{self.numbers[place]} is missing" for place in self.flagged)]


def encode(
    columns: Iterable[tuple[str, np.ndarray]], texts: Sequence[str] | None = None, embed: text.Embed | None = None
) -> tuple[np.ndarray, Encoder]:
    """Tasks × features as float32, and their encoder. A column has floats, or categories with "" for a missing one."""
    scaled, knots, numbers, levels, indicators, gaps = [], [], [], {}, [], dict[bytes, int]()

    def add(values: np.ndarray) -> None:
        order = np.argsort(values)  # searching in this order is several times as quick
        known = values[order[: np.count_nonzero(~np.isnan(values))]]
        scaled.append(np.empty(len(values), np.float32))
        scaled[-1][order] = ranks(values[order], known)
        knots.append(known[(2 * np.arange(KNOTS) + 1) * len(known) // (2 * KNOTS)] if len(known) else [np.nan] * KNOTS)

    def check_size(more: int = 0) -> None:
        if len(scaled) + len(indicators) + len(gaps) + more > MAX_FEATURES:
            raise InputError(f"a task may have at most {MAX_FEATURES:,} features, with each category counting as one")

    for name, values in columns:
        if values.dtype == object:
            common = Counter(values[values != ""]).most_common()
            common = sorted(common, key=lambda each: (-each[1], each[0]))[:MOST_LEVELS]
            levels[name] = sorted(level for level, count in common if count > 1)
            indicators += [values == level for level in levels[name]]
        else:
            if 0 < (missing := np.isnan(values)).sum() < len(values):  # columns with the same gaps share a flag
                gaps.setdefault(missing.tobytes(), len(numbers))
            numbers.append(name)
            add(values)
        check_size()
    directions = None
    if texts is not None:
        distinct = {each: place for place, each in enumerate(sorted(set(texts)))}
        directions = None if embed else text.directions(list(distinct))
        vectors = text.embedded(list(distinct), embed) if embed else text.projected(list(distinct), directions)  # type: ignore[arg-type]
        check_size(vectors.shape[1])
        rows = np.array([distinct[each] for each in texts])
        for part in vectors.T:
            add(part[rows])
    flags = [np.frombuffer(missing, bool) for missing in gaps]
    encoder = Encoder(numbers, np.reshape(knots, (-1, KNOTS)), levels, np.array([*gaps.values()], int), directions)
    return _side_by_side([*scaled, *indicators, *flags]), encoder


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    if not columns:
        raise InputError(
            "no feature can be used: no value of theirs occurs twice, as in a column of ids; for free text, set text"
        )
    return np.ascontiguousarray(np.array(columns, np.float32).T)


@dataclass(frozen=True, eq=False)
class Features:
    """A table's features."""

    values: np.ndarray
    """Tasks × features."""
    encoder: Encoder
    seconds: np.ndarray | None = None
    """How long each task's took to work out, if that is charged."""
