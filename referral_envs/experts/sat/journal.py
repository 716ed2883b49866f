"""What the two long jobs share: a record of finished runs, so that a job goes on where it stopped."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from joblib import Parallel

from referral_envs._jit.fingerprint import fingerprint
from referral_envs.core.errors import InputError
from referral_envs.core.settings import checked_int
from referral_envs.experts.sat.formula import Formula
from referral_envs.experts.sat.parameters import Parameters
from referral_envs.experts.sat.solver import solve

Track = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Shows progress: it is given items, their number and a label, and passes the items on."""


def untracked(items: Iterable[Any], total: int, label: str) -> Iterable[Any]:
    return items


def threads(jobs: int | None) -> Parallel:
    """That many threads, or one a core, yielding results in order. The solver releases the GIL."""
    if jobs is not None:
        checked_int("jobs", jobs, 1, 1024)
    return Parallel(jobs or -1, backend="threading", return_as="generator")


class Journal:
    """The runs behind the file `out`, kept beside it in `out.runs`.

    A run is looked up by all that decides it (the solver's code, parameters, seed, cutoff and formula), so a changed
    input is run again, and nothing else is.
    """

    def __init__(self, out: Path) -> None:
        path = Path(f"{out}.runs")
        if out.is_dir() or (out.exists() and not path.exists()):
            raise InputError(f"{out} exists, and is not from an earlier run of this command; choose another name")
        self._code = hashlib.sha256(fingerprint(solve).encode())
        self._lock = threading.Lock()
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._db.execute("PRAGMA synchronous = OFF")
            self._db.execute("CREATE TABLE IF NOT EXISTS runs (key BLOB PRIMARY KEY, reward REAL)")
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot keep progress in {path}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def reward(self, formula: Formula, parameters: Parameters, seed: int, cutoff: float) -> float:
        """The reward of one run under a cutoff in work units. Threads may call this together."""
        key = self._code.copy()
        for part in repr((parameters, seed, float(cutoff))).encode(), formula.clause_start.data, formula.literals.data:
            key.update(part)
        with self._lock:
            found = self._db.execute("SELECT reward FROM runs WHERE key = ?", [key.digest()]).fetchone()
        if found:
            return found[0]
        reward = solve(formula, parameters, seed, cutoff).reward
        with self._lock:
            self._db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", [key.digest(), reward])
        return reward
