"""Checks what a caller offers as an action."""

from typing import Any

import numpy as np

from referral_envs.core.errors import InputError


def as_integers(action: Any, shape: tuple[int, ...], n_actions: int) -> np.ndarray:
    """The action as an array of integers or bools, which the spaces contain too. Its range is not checked yet."""
    try:
        array = np.asarray(action)
        if array.dtype.kind not in "iub" and isinstance(action, list | tuple):  # NumPy makes floats of mixed integers
            items = np.array(action, object)
            if all(np.asarray(each).dtype.kind in "iub" for each in items.flat):
                array = items.astype(np.int64)
    except (ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise bad_action(action, shape, n_actions) from error
    if array.shape != shape or array.dtype.kind not in "iub":
        raise bad_action(action, shape, n_actions)
    return array


def bad_action(action: Any, shape: tuple[int, ...], n_actions: int) -> InputError:
    """The error for an action outside the space."""
    wanted = f"an array of shape {shape} of whole numbers" if shape else "a whole number"
    shown = " ".join(repr(action).split())
    shown = shown if len(shown) < 200 else f"{shown[:200]} …"
    return InputError(f"the action must be {wanted} from 0 to {n_actions - 1}, not {shown}")
