"""Refuses work that cannot fit in memory, before anything is allocated."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from referral_envs.core.errors import InputError

_GROUP_FILES = {  # for each version of Linux's control groups: the folder, the limit, the use, and the cache within that
    "": ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def free_memory(root: Path = Path("/")) -> int:
    """The bytes that this process can still allocate: within the machine, its container, its Slurm job and its `ulimit`."""
    rooms = [psutil.virtual_memory().available, *_room_in_groups(root), *_room_in_slurm()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            rooms.append(cap - process.memory_info().vms)
    return max(0, min(rooms))


def _room_in_groups(root: Path) -> Iterator[int]:
    """What is left in this process's control group, and in each that holds it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, name = line.split(":", 2)
        for top, limit, used, cache in (_GROUP_FILES[each] for each in controllers.split(",") if each in _GROUP_FILES):
            own = Path(name.lstrip("/"))
            for folder in (root / top / each for each in (own, *own.parents)):
                with contextlib.suppress(OSError, ValueError):  # it is outside the container, or its limit is "max"
                    room = int((folder / limit).read_text()) - int((folder / used).read_text())
                    counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                    yield room + int(counts.get(cache, 0))


def _room_in_slurm() -> Iterator[int]:
    """Some clusters enforce a job's limit by watching it, with no control group. A limit of 0 is none."""
    texts = (os.environ.get(f"SLURM_{name}", "") for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"))
    per_node, per_core, cores = (int(text) if text.isdecimal() else 0 for text in texts)
    if megabytes := per_node or per_core * max(cores, 1):
        yield megabytes * 2**20 - psutil.Process().memory_info().rss


def check_memory(needed: float, what: str) -> None:
    """Raise unless `needed` bytes are to be had. `what` names the sizes that the user can lower."""
    if needed > 2**26 and needed > (free := free_memory()):
        raise InputError(f"{what} would need {needed / 2**30:,.1f} GB of memory, and {free / 2**30:,.1f} GB is free")
