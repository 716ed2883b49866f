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

MAX_FEATURES, MOST_LEVELS = 4096, 32


class NoFeatures(InputError):
    """None of the columns can be used."""


def ranks(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """The share of `ascending` that lies below each value, with equal ones counting half."""
    below = np.searchsorted(ascending, values, "left") + np.searchsorted(ascending, values, "right")
    return np.where(np.isnan(values) | (len(ascending) == 0), 0.5, below / max(2 * len(ascending), 1))


def in_float32(values: np.ndarray) -> np.ndarray:
    """Numbers as float32, with those beyond its range at its ends."""
    return np.minimum(np.maximum(values, -1e38), 1e38).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Encoding:
    """What a table's features are, in their order: numbers, the text's vector, categories, and flags."""

    numbers: Sequence[str]
    text_size: int
    levels: dict[str, Sequence[str]]
    """The common values of each column of categories."""
    flagged: Sequence[str]
    """The numbers that have a flag for being missing."""
    directions: np.ndarray | None
    """See `text.directions`. It is None if there is no text, or if the user's function embeds it."""

    @property
    def names(self) -> list[str]:
        """One for each feature."""
        parts = [f"text {part}" for part in range(self.text_size)]
        levels = [f"{name} is {level}" for name, levels in self.levels.items() for level in levels]
        return [*self.numbers, *parts, *levels, *(f"{name} is missing" for name in self.flagged)]


@dataclass(frozen=True, eq=False)
class Features:
    """A table's features. Arrays are tasks × features, in float32."""

    values: np.ndarray
    raw: np.ndarray
    """The same before ranking, with NaN for what is missing and no flags. A `Router` works on these, and an env drops them."""
    encoding: Encoding
    seconds: np.ndarray | None = None
    """How long each task's took to work out, if that is charged."""


def encode(
    columns: Iterable[tuple[str, np.ndarray]], texts: Sequence[str] | None = None, embed: text.Embed | None = None
) -> Features:
    """From columns of floats, or of categories with "" for a missing one."""
    scaled, raw, numbers, indicators = [], [], [], list[np.ndarray]()
    levels, gaps = dict[str, Sequence[str]](), dict[bytes, str]()

    def add(values: np.ndarray) -> None:
        order = np.argsort(values)  # searching in this order is several times as quick
        scaled.append(np.empty(len(values), np.float32))
        scaled[-1][order] = ranks(values[order], values[order[: np.count_nonzero(~np.isnan(values))]])
        raw.append(in_float32(values))

    def check_size(more: int = 0) -> None:
        if len(scaled) + len(indicators) + len(gaps) + more > MAX_FEATURES:
            raise InputError(f"a task may have at most {MAX_FEATURES:,} features, with each category counting as one")

    for name, values in columns:
        if values.dtype == object:
            common = sorted(Counter(values[values != ""]).items(), key=lambda each: (-each[1], each[0]))
            levels[name] = sorted(level for level, count in common[:MOST_LEVELS] if count > 1)
            indicators += [values == level for level in levels[name]]
        else:
            if 0 < (missing := np.isnan(values)).sum() < len(values):  # columns with the same gaps share a flag
                gaps.setdefault(missing.tobytes(), name)
            numbers.append(name)
            add(values)
        check_size()
    directions = None
    if texts is not None:
        distinct = {each: place for place, each in enumerate(sorted(set(texts)))}
        if embed is None:
            vectors = text.projected(list(distinct), directions := text.directions(list(distinct)))
        else:
            vectors = text.embedded(list(distinct), embed)
        check_size(vectors.shape[1])
        rows = np.array([distinct[each] for each in texts])
        for part in vectors.T:
            add(part[rows])
    if not scaled and not indicators:
        raise NoFeatures(
            "no feature can be used: no value occurs twice, as in a column of ids; for free text, set text"
        )
    encoding = Encoding(numbers, len(scaled) - len(numbers), levels, [*gaps.values()], directions)
    scaled += [*indicators, *(np.frombuffer(missing, bool) for missing in gaps)]
    raw += indicators
    return Features(_side_by_side(scaled), _side_by_side(raw), encoding)


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """The list is used up, to save memory."""
    matrix = np.empty((len(columns[0]), len(columns)), np.float32)
    for first in range(0, len(columns), 16):
        matrix[:, first : first + 16] = np.transpose(columns[:16])
        del columns[:16]
    return matrix
