"""What agents and rules are built from. All of it runs compiled inside their methods, and in plain Python too."""

from typing import Any

from referral_envs._jit.lanes import where
from referral_envs._jit.pointers import call_python, prefetch, read_only, split
from referral_envs._jit.products import dot, total
from referral_envs._jit.rows import fill
from referral_envs._jit.struct import Callback, Struct, entry, separate
from referral_envs.system.limits import check_memory
from referral_envs.toolkit.draws import below, gaussian, key, reflected, uniforms, unit, word, words
from referral_envs.toolkit.pending import Pending
from referral_envs.toolkit.ranking import Ranking, argmax, leaders
from referral_envs.toolkit.search import as_index, find, rank
from referral_envs.toolkit.stats import RewardStats
from referral_envs.toolkit.stream import Stream
from referral_envs.toolkit.transitions import TransitionCounts

Values = Any
"""The annotation for a formula's operand or result: a number for each element."""

__all__ = [
    "Callback", "Pending", "Ranking", "RewardStats", "Stream", "Struct", "TransitionCounts", "Values", "argmax",
    "as_index", "below", "call_python", "check_memory", "dot", "entry", "fill", "find", "gaussian", "key", "leaders", "prefetch",
    "rank", "read_only", "reflected", "separate", "split", "total", "uniforms", "unit", "where", "word", "words",
]  # fmt: skip
