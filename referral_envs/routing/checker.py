"""A checker, which decides whether a task needs another try."""

from typing import Any

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.core.settings import Setting, Share


def rejected(of_wrong: Any, of_right: Any, wrong_passes: float, right_fails: float) -> Any:
    """Of some expectation that is split between wrong and right answers, the part that a checker rejects."""
    return of_wrong * (1.0 - wrong_passes) + of_right * right_fails


def checked_checker(given: Any) -> tuple[float, float]:
    """The keyword `checker`: the chances that a wrong answer is accepted, and that a right one is rejected."""
    if not isinstance(given, list | tuple | np.ndarray) or np.shape(np.array(given, object)) != (2,):
        raise InputError(
            "checker must be two chances, as in [0.1, 0.05]: that a wrong answer is accepted, and that a right one is "
            f"rejected; not {given!r:.60}"
        )
    chance = Setting("each chance of checker", Share)
    return chance.checked(given[0]), chance.checked(given[1])
