"""One task's features and text, as an application gives them, made into a row for the forest."""

import difflib
import functools
import itertools
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from referral_envs.core.errors import InputError, unknown
from referral_envs.experts import router_log
from referral_envs.readers.words import BOOLEANS, MISSING, fold, is_number, plain, to_seconds
from referral_envs.routing import text as texts
from referral_envs.routing.features import MAX_FEATURES, MOST_LEVELS, Encoding, in_float32
from referral_envs.toolkit import key, uniforms

_PLAIN = {float, np.float64, np.float32, bool}


class Known(NamedTuple):
    """What was known of a task, as the log keeps it."""

    numbers: np.ndarray = np.zeros(0)
    """In the order of `Inputs.numbers`, as far as that went then. NaN is missing."""
    levels: dict[str, str] | None = None
    text: str | None = None


@dataclass
class Inputs:
    """Which place of a row each number, category and part of the text's vector has.

    A router that was fitted with features is `closed`. Any other gives a place to each that it meets.
    """

    numbers: dict[str, int] = field(default_factory=dict)
    levels: dict[str, dict[str, int]] = field(default_factory=dict)
    text: list[int] = field(default_factory=list)
    size: int = 0
    closed: bool = False
    embeds: bool = False
    """Whether the user's function makes the text's vector."""
    directions: np.ndarray | None = None

    @classmethod
    def of(cls, encoding: Encoding) -> "Inputs":
        """The places of a table's `Features.raw`."""
        places = iter(range(MAX_FEATURES))
        numbers = {name: next(places) for name in encoding.numbers}
        text = [next(places) for _ in range(encoding.text_size)]
        levels = {name: {level: next(places) for level in levels} for name, levels in encoding.levels.items()}
        size = len(numbers) + len(text) + sum(map(len, levels.values()))
        return cls(numbers, levels, text, size, True, bool(text) and encoding.directions is None, encoding.directions)

    def _checked(self, features: Any) -> dict[str, Any]:
        """The features as floats and categories."""
        if not hasattr(features, "items"):
            raise InputError(f"features must be a mapping from names to values, not a {type(features).__name__}")
        found = dict(features if isinstance(features, dict) else features.items())
        if found.keys() <= self.numbers.keys() and {*map(type, found.values())} <= _PLAIN:
            return found
        found = dict(part for name, value in features.items() for part in self._parts(str(name).strip(), value))
        strangers = [name for name in found if name not in self.numbers and name not in self.levels]
        if self.closed:
            lacking = [name for name in (*self.numbers, *self.levels) if name not in found]
            for name in strangers:  # further ones are ignored, unless they look like a slip or are all that there is
                if (len(strangers) == len(found) and lacking) or difflib.get_close_matches(
                    name.lower(), [*map(str.lower, lacking)]
                ):
                    raise unknown("feature", name, lacking)
            return {name: value for name, value in found.items() if name not in strangers}
        for name in (name for name in strangers if fold(name) in router_log.COLUMNS):
            raise InputError(f"a feature cannot be named {name!r}, since the log has such a column: rename it")
        if self.size + len(strangers) > MAX_FEATURES:
            raise InputError(f"a router may have at most {MAX_FEATURES:,} features, with each category counting as one")
        return found

    def _parts(self, name: str, value: Any) -> list[tuple[str, Any]]:
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
            return [each for place, part in enumerate(value) for each in self._parts(f"{name} {place}", part)]
        word = "" if isinstance(value, numbers.Real) and name not in self.levels else plain(value)
        if name not in self.levels and (seconds := to_seconds(word)) is not None:
            return [(name, seconds)]
        if name in self.levels or (name not in self.numbers and isinstance(value, str)):
            return [(name, self._level(name, word.removesuffix(".0") if isinstance(value, float) else word))]
        if isinstance(value, numbers.Real | np.bool_):
            return [(name, float(max(min(value, 1e308), -1e308)) if isinstance(value, int) else float(value))]
        if word in (*MISSING, "<na>", "nat"):
            return [(name, math.nan)] if name in self.numbers else []
        if word in BOOLEANS or (is_number(word) and not set(word) & set(",%")):
            return [(name, float(BOOLEANS.get(word, word)))]
        if self.closed and name not in self.numbers:
            return [(name, word)]
        raise InputError(
            f"the feature {name!r} must be a number{' or text' * (name not in self.numbers)}, not {value!r:.60}"
        )

    def _level(self, name: str, word: str) -> str:
        """A category that could pass for a number gets a mark, so that a log keeps it as it is."""
        if word in (*MISSING, "<na>"):
            return ""
        return "#" * (word not in self.levels.get(name, ()) and (word in BOOLEANS or is_number(word))) + word

    def vector(self, text: str, embed: texts.Embed | None) -> np.ndarray | None:
        """A text's vector, if texts are used. This changes nothing, and may be slow."""
        if not isinstance(text, str):
            raise InputError(f"text must be a string, not a {type(text).__name__}")
        if self.closed and not self.text:
            return None
        if self.embeds and embed is None:
            raise InputError(
                "this router's texts were embedded by a function of yours: give it to Router.load as embed"
            )
        if not self.embeds:
            return texts.projected([text], _any_directions() if self.directions is None else self.directions)[0]
        [vector] = texts.embedded([text], embed)  # type: ignore[arg-type]
        if len(vector) > MAX_FEATURES or len(vector) != (len(self.text) or len(vector)):
            raise InputError(f"embed gave {len(vector):,} numbers, not {len(self.text) or f'at most {MAX_FEATURES:,}'}")
        return vector

    def known(self, features: Any, text: str | None, grows: bool = True) -> Known:
        """Only if it `grows` are new names and categories given places. If it raises, nothing has changed."""
        if features is None:
            return Known(text=text)
        features, levels = self._checked(features), {}
        for name in () if features.keys() <= self.numbers.keys() else [n for n in features if n not in self.numbers]:
            if isinstance(value := features[name], str):
                levels[name] = value
            if grows and not self.closed:
                self._give_place(name, value)
        values = map(features.get, self.numbers, itertools.repeat(math.nan))
        return Known(np.fromiter(values, float, len(self.numbers)), levels or ({} if self.levels else None), text)

    def _give_place(self, name: str, value: Any) -> None:
        is_level = isinstance(value, str)
        places, label = (self.levels.setdefault(name, {}), value) if is_level else (self.numbers, name)
        if label and label not in places and not (is_level and len(places) >= MOST_LEVELS):
            places[label], self.size = self.size, self.size + 1
            vars(self).pop("_places", None)

    @functools.cached_property
    def _places(self) -> np.ndarray:
        return np.array([*self.numbers.values()], np.int64)

    def row(self, known: Known, vector: np.ndarray | None, grows: bool = True) -> np.ndarray | None:
        """With NaN for what is missing. It is None if nothing is known."""
        vector = vector if grows or self.text else None
        if vector is not None and not self.text:
            self.text, self.size = list(range(self.size, self.size + len(vector))), self.size + len(vector)
        if not len(known.numbers) and known.levels is None and vector is None:
            return None
        row = np.full(self.size, np.nan)
        row[self._places[: len(known.numbers)]] = known.numbers
        for name, level in (known.levels or {}).items():
            if (place := self.levels.get(name, {}).get(level)) is not None:
                row[place] = 1
        if vector is not None:
            row[self.text] = vector
        return in_float32(row)

    def columns(self, tasks: Sequence[Known]) -> dict[str, Any]:
        """Some tasks' text and features, for the log."""
        numbers = np.full((len(tasks), max((len(task.numbers) for task in tasks), default=0)), np.nan)
        for row, task in zip(numbers, tasks, strict=True):
            row[: len(task.numbers)] = task.numbers
        names = dict.fromkeys(name for task in tasks for name in task.levels or ())
        found: dict[str, Any] = dict(zip(list(self.numbers), numbers.T, strict=False))
        found |= {name: [(task.levels or {}).get(name) for task in tasks] for name in names}
        texts = {"text": [task.text for task in tasks]} if any(task.text for task in tasks) else {}
        return texts | {name: values for name, values in found.items() if fold(name) not in router_log.COLUMNS}


@functools.cache
def _any_directions() -> np.ndarray:
    """With no texts to fit directions to, random ones keep similar texts together."""
    return np.sign(uniforms(key("directions"), (texts.BUCKETS, texts.DIRECTIONS)) - 0.5).astype(np.float32)
