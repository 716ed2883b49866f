"""A digest of a piece of code together with everything that it uses: callees, base classes, constants and data."""

import contextlib
import dis
import functools
import hashlib
import importlib.util
import inspect
import random
import sys
import sysconfig
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from referral_envs._jit.internals import overloads

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_OURS = ("referral_envs", "baselines")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def fingerprint(subject: Any) -> str:
    """A digest that changes whenever the subject's behaviour may have, and is the same in every process otherwise.

    Comments and line numbers do not count. Installed libraries count by name and version, except the subject's own.
    Nor does a random generator's state count: it is seeded for each run.
    """
    return _Walk(getattr(subject, "__module__", None) or "").digest(subject)


def generators_in(subject: Any) -> list[Any]:
    """The random generators that a subject can reach, in an order that is the same in every process."""
    walk = _Walk(getattr(subject, "__module__", None) or "")
    walk.digest(subject)
    return [thing for thing, _ in walk.seen.values() if type(thing) in _GENERATORS]


class _Walk:
    def __init__(self, home: str) -> None:
        self.followed = {*_OURS, home.partition(".")[0]}
        self.seen: dict[int, tuple[Any, str]] = {}

    def digest(self, thing: Any) -> str:
        if thing is None or isinstance(thing, bool | int | float | complex | str | np.generic | np.dtype | range):
            return repr(thing)
        if id(thing) not in self.seen:
            self.seen[id(thing)] = thing, "cycle"
            digest = hashlib.sha256(thing if isinstance(thing, bytes) else repr(self.parts(thing)).encode())
            self.seen[id(thing)] = thing, digest.hexdigest()
        return self.seen[id(thing)][1]

    def parts(self, thing: Any) -> Any:
        if isinstance(thing, np.ndarray):
            content = thing.tolist() if thing.dtype.hasobject else thing.tobytes()
            return thing.dtype.str, thing.shape, self.digest(content)
        if isinstance(thing, list | tuple):
            return [self.digest(item) for item in thing]
        if isinstance(thing, set | frozenset):
            return sorted(self.digest(item) for item in thing)
        if isinstance(thing, dict):
            return [(self.digest(key), self.digest(value)) for key, value in thing.items()]
        if isinstance(thing, weakref.WeakValueDictionary | weakref.WeakKeyDictionary):
            return type(thing).__name__  # a cache, whose content differs from process to process
        if type(thing) in _GENERATORS:
            return type(thing).__name__
        if isinstance(thing, CodeType):
            return _instructions(thing)
        if is_jitted(thing):
            return self.function(thing.py_func), sorted(map(str, thing.targetoptions.items()))
        if isinstance(thing, functools.partial):
            return self.parts([thing.func, thing.args, thing.keywords])
        if isinstance(thing, MethodType):
            return self.parts([thing.__func__, thing.__self__])
        if isinstance(thing, property | functools.cached_property):
            return self.digest(thing.fget if isinstance(thing, property) else thing.func)
        if isinstance(thing, ModuleType):
            return thing.__name__, _version(thing.__name__)
        if isinstance(thing, type | FunctionType):
            return self.definition(thing)
        if (wrapped := inspect.getattr_static(thing, "__wrapped__", None)) is not None:  # a decorated function
            options = {name: value for name, value in getattr(thing, "__dict__", {}).items() if type(value) is bool}
            return options, self.digest(thing.__wrapped__ if wrapped else None)
        if hasattr(type(thing), "detach") and hasattr(type(thing), "cpu"):  # a tensor's pickle holds addresses
            return self.digest(thing.detach().cpu().numpy())
        if hasattr(type(thing), "state_dict") and hasattr(type(thing), "modules"):  # a network, without its optimiser
            return repr(thing), self.parts([[type(each) for each in thing.modules()], thing.state_dict()])
        return self.digest(type(thing)), self.digest(_state(thing))

    def definition(self, thing: Any) -> Any:
        home, name = thing.__module__, thing.__name__  # a local class loses its qualified name in a pickle
        if not self.is_followed(home):
            return home, thing.__qualname__, _version(home), self.digest(getattr(thing, "__wrapped__", None))
        if isinstance(thing, FunctionType):
            return name, self.function(thing)
        members = {key: value for key, value in vars(thing).items() if key not in _BOOKKEEPING}
        return name, self.digest(thing.__bases__), self.digest(dict(sorted(members.items())))

    def function(self, function: FunctionType) -> Any:
        names = sorted(names_in(function.__code__))
        used = {
            name: function.__globals__[name] for name in _globals(function.__code__) if name in function.__globals__
        }
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            used[name] = cell.cell_contents
        if not (function.__module__ or "").startswith(_OURS):
            used |= {f"import {module.__name__}": module for module in self.imported(function.__code__)}
            used["overloads"] = overloads(function)
        used["attributes"] = vars(function)
        modules = [value for value in used.values() if isinstance(value, ModuleType)]
        for module in modules:  # module.attribute, to any depth
            for name in names:
                value = vars(module).get(name)
                if is_jitted(value) or (value is not None and self.is_followed(module.__name__)):
                    used[f"{module.__name__}.{name}"] = value
                    if isinstance(value, ModuleType) and value not in modules:
                        modules.append(value)
        return self.parts([function.__code__, function.__defaults__, function.__kwdefaults__, used])

    def imported(self, code: CodeType) -> Iterator[ModuleType]:
        """The user's own modules that a function imports as it runs."""
        for name in [each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"]:
            with contextlib.suppress(Exception):
                found = importlib.util.find_spec(name.partition(".")[0])
                if found and found.has_location and not is_installed(found.origin or "") and not name.startswith(_OURS):
                    yield importlib.import_module(name)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield from self.imported(inner)

    def is_followed(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if (module or "").startswith(__package__) or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in self.followed or not is_installed(file)


_READS_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_BOOKKEEPING |= {"__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"}


def is_installed(file: str) -> bool:
    """Whether a file belongs to Python or to an installed library."""
    return file.startswith(_INSTALLED) or "site-packages" in file


def _state(thing: Any) -> Any:
    """What `pickle` would keep of an object. One that it cannot keep, such as a lock or a connection, has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            reduced = thing.__reduce_ex__(4)
    except Exception:
        return None
    return reduced if isinstance(reduced, str) else [*reduced[1:3], *(items and list(items) for items in reduced[3:5])]


@functools.lru_cache(maxsize=4096)
def _instructions(code: CodeType) -> str:
    """Code never changes, so its digest can be remembered."""
    return _Walk("").digest((code.co_code, code.co_names, code.co_varnames, code.co_consts))


@functools.lru_cache(maxsize=4096)
def _globals(code: CodeType) -> list[str]:
    """The globals that some code reads. An attribute of the same name is none, and does not travel with its pickle."""
    own = {step.argval for step in dis.get_instructions(code) if step.opname in _READS_GLOBAL}
    return sorted(own.union(*(_globals(inner) for inner in code.co_consts if isinstance(inner, CodeType))))


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that some code names."""
    return set(code.co_names).union(*(names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _version(module: str | None) -> str:
    package = sys.modules.get((module or "").partition(".")[0])
    return str(vars(package).get("__version__", "")) if package else ""
