"""Refuses work that cannot fit in memory, before anything is allocated."""

import psutil

from referral_envs.core.errors import InputError


def free_memory() -> int:
    """The bytes that this process can still allocate, under its address-space limit if it has one."""
    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, max(0, cap - process.memory_info().vms))
    return free


def check_memory(needed: float, what: str) -> None:
    """Raise unless `needed` bytes are to be had. `what` names the sizes that the user can lower."""
    if needed > 2**26 and needed > (free := free_memory()):
        raise InputError(f"{what} would need {needed / 2**30:,.1f} GB of memory, and {free / 2**30:,.1f} GB is free")
