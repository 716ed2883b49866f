"""Run the local search to a cutoff, and check what it finds."""

import math
import time
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from referral_envs.core.settings import Setting, Within
from referral_envs.experts.sat import CUTOFF
from referral_envs.experts.sat.formula import Formula, seed_of
from referral_envs.experts.sat.parameters import Parameters
from referral_envs.experts.sat.search import LocalSearch

Unit = Literal["seconds", "work"]
MAX_CUTOFF = 10**18
SLICE = 200_000  # work units between two looks at the clock and at Ctrl-C: about a millisecond


@dataclass(frozen=True)
class Attempt:
    """What one run of the solver came to."""

    model: list[int] | None  # a true literal for each variable of the formula; None if the cutoff came first
    reward: float  # 1 − time / cutoff; 0 with no model
    work: int
    flips: int
    seconds: float  # CPU time


def checked_cutoff(cutoff: float | None, unit: Unit) -> float:
    """The given cutoff, or the unit's default: the paper's 1 CPU second, or the shipped table's work."""
    Setting("cutoff unit", Unit).checked(unit)
    if cutoff is None:
        cutoff = CUTOFF if unit == "work" else 1
    return Setting("cutoff", Annotated[float, Within(0, MAX_CUTOFF, above=True)]).checked(cutoff)


def solve(
    formula: Formula, parameters: Parameters, seed: int = 0, cutoff: float | None = None, unit: Unit = "work"
) -> Attempt:
    """Search for a model until the cutoff. The path depends on the formula, the parameters and the seed alone."""
    limit = checked_cutoff(cutoff, unit)
    if not np.diff(formula.clause_start).all():  # an empty clause: there is no model, and nothing to flip
        return Attempt(None, 0.0, 0, 0, 0.0)
    search = LocalSearch(formula, parameters, seed_of(seed))
    start, advance = search.start, search.advance  # this compiles them, which is not the solver's time
    began = time.thread_time()

    def spent() -> float:
        return search.work if unit == "work" else time.thread_time() - began

    start()
    while search.n_false and spent() < limit:
        advance(min(search.work + SLICE, math.ceil(limit) if unit == "work" else MAX_CUTOFF))
    reward, seconds = max(0.0, (limit - spent()) / limit), time.thread_time() - began
    model = None
    if reward > 0:
        if not formula.satisfied_by(search.value):
            raise RuntimeError("the solver's assignment does not satisfy the formula")
        model = np.where(search.value, formula.names, -formula.names).tolist()
    return Attempt(model, reward, search.work, search.flips, seconds)
