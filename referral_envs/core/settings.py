"""Keywords declared once, as annotated class attributes, and checked by name. Envs and agents share this.

class Ucbv(IndexRule):
    theta: Annotated[float, Within(0, 100), Search(0.01, 2, log=True)] = 1.2
"""

import functools
import inspect
import math
import numbers
import types
import typing
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from referral_envs.core.errors import InputError, unknown


@dataclass(frozen=True)
class Within:
    """The values that a number may take. Both ends are allowed, unless `above` excludes the lower."""

    low: float
    high: float
    above: bool = False


@dataclass(frozen=True)
class Search:
    """The range that `tune` draws a setting from."""

    low: float
    high: float
    log: bool = False


Share = Annotated[float, Within(0, 1)]
Period = Annotated[int, Within(1, 10**9)]


@dataclass(frozen=True)
class Setting:
    """One keyword."""

    name: str
    hint: Any
    default: Any = None

    def mark(self, kind: type) -> Any:
        """The setting's `Within` or `Search`, if it has one."""
        return next((mark for mark in _unwrap(self.hint)[2] if isinstance(mark, kind)), None)

    def takes_whole(self, *ends: Any) -> bool:
        """Whether to search it in whole numbers: it is annotated as int, or has no annotation and only ints to go by."""
        are_ints = all(isinstance(each, numbers.Integral) for each in (self.default, *ends))
        return _unwrap(self.hint)[0] is int or (self.hint is Any and are_ints)

    def checked(self, value: Any) -> Any:
        """The value as a plain Python one, or an error that says what is allowed."""
        base, optional, _ = _unwrap(self.hint)
        if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
            value = value.item()
        if value is None and optional:
            return None
        if typing.get_origin(base) is Literal:
            if not isinstance(value, str) or value not in typing.get_args(base):
                raise unknown(self.name, value, typing.get_args(base))
        elif base is bool:
            if not isinstance(value, int | str) or str(value).lower() not in ("true", "false", "0", "1"):
                raise InputError(f"{self.name} must be true or false, not {_shown(value)}")
            return str(value).lower() in ("true", "1")
        elif base in (int, float):
            return self._number(base, value)
        elif base is str and not isinstance(value, str):
            raise InputError(f"{self.name} must be text, not {_shown(value)}")
        return value

    def _number(self, base: type, value: Any) -> Any:
        span = self.mark(Within)
        low, high = (span.low, span.high) if span else (-(2**63), 2**63 - 1) if base is int else (-1e300, 1e300)
        fits = isinstance(value, numbers.Real) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]
        if fits and not (span and span.above and value == low) and (base is float or value == math.floor(value)):
            return base(value)
        wanted = "a whole number" if base is int else "a finite number" if span is None else "a number"
        if span:
            wanted += f" above {low:,} and at most {high:,}" if span.above else f" from {low:,} to {high:,}"
        raise InputError(f"{self.name} must be {wanted}, not {_shown(value)}")


def checked_int(name: str, value: Any, low: int, high: int) -> int:
    """A whole number from `low` to `high`, or an error that says so."""
    return Setting(name, Annotated[int, Within(low, high)]).checked(value)


class Settings:
    """A class whose annotated attributes with defaults are its keywords."""

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        """The keywords, base classes' first."""
        hints = _hints(cls)  # type: ignore[arg-type]
        return {
            name: Setting(name, hint, Setting(name, hint).checked(getattr(cls, name))) for name, hint in hints.items()
        }

    def configure(self, given: dict[str, Any]) -> None:
        """Check the given keywords, and set every keyword on the instance."""
        for name, value in self.resolved(given).items():
            setattr(self, name, value)

    @classmethod
    def resolved(cls, given: dict[str, Any], kind: str = "keyword") -> dict[str, Any]:
        """Every keyword's value: the given one, checked, or else its default."""
        declared = cls.settings()
        for name in given:
            if name not in declared:
                raise unknown(kind, name, declared)
        return {name: each.checked(given[name]) if name in given else each.default for name, each in declared.items()}


@functools.lru_cache(maxsize=256)
def _hints(cls: type) -> dict[str, Any]:
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        for name, hint in inspect.get_annotations(base).items():
            if name in vars(base) and not name.startswith("_"):
                hints[name] = inspect.get_annotations(base, eval_str=True)[name] if isinstance(hint, str) else hint
    return {name: hint for name, hint in hints.items() if typing.get_origin(hint) is not ClassVar}


@functools.lru_cache(maxsize=1024)
def _unwrap(hint: Any) -> tuple[Any, bool, tuple[Any, ...]]:
    """A hint's plain type, whether it allows None, and its marks."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        base, optional, marks = _unwrap(args[0])
        return base, optional, (*args[1:], *marks)
    if origin in (typing.Union, types.UnionType) and len(args) == 2 and type(None) in args:
        base, _, marks = _unwrap(args[args[0] is type(None)])
        return base, True, marks
    return hint, hint is Any, ()


def _shown(value: Any) -> str:
    return repr(value)[:60] if value is None or isinstance(value, numbers.Number | str) else f"a {type(value).__name__}"
