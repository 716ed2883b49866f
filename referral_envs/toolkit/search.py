"""Searching a row."""

import numpy as np

from referral_envs._jit.functions import primitive
from referral_envs._jit.lanes import WIDTH, where
from referral_envs._jit.rows import flag_bits, load
from referral_envs._jit.scans import count_bits


def _rank(ascending: np.ndarray, value: float) -> int:
    first, size = 0, len(ascending)
    while size > WIDTH:
        half = size >> 1
        first, size = where(ascending[first + half - 1] <= value, first + half, first), size - half
    return first + count_bits(flag_bits(load((ascending,), first, first + size)[0] <= value, size))


@primitive(_rank)
def rank(ascending: np.ndarray, value: float) -> int:
    """How many of some float32 numbers in ascending order are at most `value`."""
    return int(np.searchsorted(ascending, np.float32(value), "right"))


def _find(row: np.ndarray, value: int) -> int:
    for first in range(0, len(row), WIDTH):
        found = flag_bits(load((row,), first, len(row))[0] == value, len(row) - first)
        if found:
            return first + count_bits((found - 1) & ~found)
    return -1


@primitive(_find)
def find(row: np.ndarray, value: int) -> int:
    """The first place of a whole number in a row, or −1. They are compared as float32, so keep below 2²⁴."""
    return int(next(iter(np.flatnonzero(row == value)), -1))


def as_index(number: int) -> int:
    """A number from 0 to 2³² − 1, in a form that tells the compiler so. Indexing by it then skips a test."""
    return int(number) & 0xFFFFFFFF
