"""Compiles a plain Python function together with the plain functions that it calls."""

import re
import sys
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar

import numba
from numba.extending import is_jitted

from referral_envs._jit import internals
from referral_envs._jit.fingerprint import fingerprint, names_in
from referral_envs.core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])

IN_PYTHON = bool(numba.config.DISABLE_JIT)
"""Whether nothing is compiled."""
_NUMBAS_OWN = {"numpy", "numba", *sys.stdlib_module_names}
_inlined: dict[tuple[Any, bool, str], Any] = {}


def primitive(compiled: Any) -> Callable[[F], F]:
    """Mark a function as the Python form of an operation. Compiled code calls `compiled` in its place."""

    def mark(function: F) -> F:
        function.compiled = compiled  # type: ignore[attr-defined]
        return function

    return mark


def inlined(function: Any, checked: bool, options: dict[str, Any] | None = None) -> Any:
    """A function for other compiled code to call. It is made anew once anything that it uses has changed."""
    name = function, checked, fingerprint((function, options))
    if name not in _inlined:
        copy = _unbound(function, name[2])
        _inlined[name] = numba.njit(copy, **({"boundscheck": checked} | internals.INLINED | (options or {})))
        try:
            _bind(copy, function, checked)  # only now, so that it may call itself
        except BaseException:
            del _inlined[name]
            raise
    return _inlined[name]


def standalone(function: Any, checked: bool, nogil: bool) -> Any:
    """A function for Python to call."""
    copy = _unbound(function, "")
    _bind(copy, function, checked)
    return numba.njit(copy, boundscheck=checked, nogil=nogil, **internals.OPTIONS)


def _unbound(function: Any, digest: str) -> Any:
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = FunctionType(function.__code__, {"__name__": function.__module__}, None, function.__defaults__, cells)
    copy.__qualname__, copy.__kwdefaults__ = function.__qualname__ + digest[:8], function.__kwdefaults__
    return copy


def _bind(copy: Any, function: Any, checked: bool) -> None:
    """Give the copy the function's globals and closure, each in the form that compiled code needs."""
    names = names_in(function.__code__)
    modules: dict[ModuleType, ModuleType] = {}

    def converted(value: Any) -> Any:
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in _NUMBAS_OWN:
            if value not in modules:
                modules[value] = ModuleType(value.__name__)
                vars(modules[value]).update({name: converted(vars(value)[name]) for name in names & vars(value).keys()})
            return modules[value]
        if is_jitted(value):
            options = {name: each for name, each in value.targetoptions.items() if each is not None}
            options.pop("nopython", None)
            return inlined(value.py_func, checked, {"error_model": "python", "locals": value.locals} | options)
        if not isinstance(value, FunctionType):
            return value
        if hasattr(value, "compiled"):
            return converted(value.compiled)
        known = (value.__module__ or "").partition(".")[0] in _NUMBAS_OWN or internals.overloads(value)
        return value if known else inlined(value, checked)

    used = names & function.__globals__.keys()
    copy.__globals__.update({name: converted(function.__globals__[name]) for name in used})
    copy.__globals__["__builtins__"] = function.__builtins__
    for cell, source in zip(copy.__closure__ or (), function.__closure__ or (), strict=True):
        cell.cell_contents = converted(source.cell_contents)


class CompileError(InputError):
    """Numba cannot compile a method. Its own long message is the cause."""

    @classmethod
    def of(cls, error: Exception) -> "CompileError":
        """The error in one line, with its place."""
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        lines = [line.strip() for line in text.splitlines() if line.strip() and "nopython mode pipeline" not in line]
        place = re.search(r'File "(.*)", line (\d+)', text)
        start = " ".join(lines[:3] + [line for line in lines if line.startswith("TypingError: fill")])
        found = (match.expand(hint) for sign, hint in _HINTS.items() if (match := re.search(sign, start)))
        where = f" {place[1]}, line {place[2]}" if place else ""
        return cls(f"cannot compile{where}: {next(found, ' '.join(lines[:2]))}")


_HINTS = {
    r"TypingError: (fill .*)": r"\1",
    r"'breakpoint'|'set_trace'": "compiled code cannot stop in a debugger: set NUMBA_DISABLE_JIT=1 to run it in Python",
    r"global name 'super'": "compiled methods have no super(): move the shared part to a method of its own",
    r"^Invalid use of (FieldArray|int64|float64|bool)": "an attribute has the name of the method that is called there",
    r"readonly array|immutable": "the arrays that an agent is shown are the env's, and are read-only: copy what you change",
    r"re-entrant": "a method that calls itself must be marked @separate",
    r"^Unknown attribute '(\w+)' of type Arms": r"arms has no \1, only mean, sd, count, total and time_left",
    r"^Unknown attribute '(\w+)' of type (lanes|flags)": r"a formula treats each option apart, so it cannot use .\1",
    r"^Unknown attribute '(random|overhears)'": "an agent's own __init__ must call super().__init__(spec, seed); or use setup",
    r"^(?:Unknown attribute|Cannot resolve setattr: \S*\.) ?'?(\w+)": r"there is no \1 there; of an agent's attributes "
    "it sees numbers and numeric arrays from setup",
    r"bool\((flags|lanes)\)": "an index scores all options at once, so write np.where(…) for `if`, and & | ~ for and, or, not",
    r">>> .*\b(lanes|flags)\b": "an index may use arithmetic, comparisons and NumPy's sqrt, log, log10, exp, abs, floor, "
    "ceil, minimum, maximum and where",
}
