"""Sums over a row, in whatever order the processor's vector instructions find quickest."""

import numba
import numpy as np

from referral_envs._jit.functions import primitive


@numba.njit(fastmath={"reassoc", "contract"}, boundscheck=False)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    if len(first) != len(second):
        raise ValueError("dot needs two arrays of one length")
    total = first.dtype.type(0)
    for place in range(len(first)):
        total += first[np.uint64(place)] * second[np.uint64(place)]
    return total


@numba.njit(fastmath={"reassoc"}, boundscheck=False)
def _total(values: np.ndarray) -> float:
    result = 0.0
    for place in range(len(values)):
        result += np.float64(values[np.uint64(place)])
    return result


@primitive(_total)
def total(values: np.ndarray) -> float:
    """A row's sum in float64, so that float32 values add up alike compiled and in Python."""
    return np.add.reduce(values, dtype=np.float64)


@primitive(_dot)
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """`first @ second` for two rows. Unlike NumPy's, it starts no threads, and costs next to nothing on short ones."""
    return first @ second
