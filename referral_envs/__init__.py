"""Benchmarks for learning whom to ask, and learning from each other. Importing this registers the env ids."""

import importlib
from typing import TYPE_CHECKING, Any

from referral_envs.catalog import register_all, register_family
from referral_envs.core.errors import InputError, require
from referral_envs.version import VERSION as __version__

if TYPE_CHECKING:
    from referral_envs.agents.attach import make_agent
    from referral_envs.agents.given import with_settings
    from referral_envs.agents.sources import Math
    from referral_envs.core.agent import CompiledAgent, Feedback, Oracle, Spec, Turn
    from referral_envs.core.config import Config, Run
    from referral_envs.core.family import Family
    from referral_envs.core.index_rule import Arms, IndexRule
    from referral_envs.core.public import PublicState, RoundState
    from referral_envs.core.simulation import Simulation
    from referral_envs.evaluation.evaluate import evaluate, leaderboard
    from referral_envs.evaluation.recording import record
    from referral_envs.evaluation.results import Results
    from referral_envs.evaluation.tuning import Tuning, tune
    from referral_envs.serving.router import Choice, Router
    from referral_envs.serving.study import Study

__all__ = [
    "Arms", "Choice", "CompiledAgent", "Config", "Family", "Feedback", "IndexRule", "InputError", "Math", "Oracle",
    "PublicState", "Results", "RoundState", "Router", "Run", "Simulation", "Spec", "Study", "Tuning", "Turn", "__version__",
    "evaluate", "leaderboard", "make_agent", "record", "register_family", "require", "tune", "with_settings",
]  # fmt: skip

_LAZY = {  # these import Numba or pandas, which most uses of `gym.make` should not wait for at import
    "agents.attach": ("make_agent",),
    "agents.given": ("with_settings",),
    "agents.sources": ("Math",),
    "core.agent": ("CompiledAgent", "Feedback", "Oracle", "Spec", "Turn"),
    "core.config": ("Config", "Run"),
    "core.family": ("Family",),
    "core.index_rule": ("Arms", "IndexRule"),
    "core.public": ("PublicState", "RoundState"),
    "core.simulation": ("Simulation",),
    "evaluation.evaluate": ("evaluate", "leaderboard"),
    "evaluation.recording": ("record",),
    "evaluation.results": ("Results",),
    "evaluation.tuning": ("Tuning", "tune"),
    "serving.router": ("Choice", "Router"),
    "serving.study": ("Study",),
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


register_all()
