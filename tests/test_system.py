"""Writing files, and knowing how much memory there is."""

import os
import threading

import gymnasium as gym
import numpy as np
import pytest
from support import simulated

from referral_envs import InputError
from referral_envs.system.limits import free_memory

MB = 2**20


def test_writing_goes_through_a_link_keeps_the_mode_and_fills_a_pipe(tmp_path):
    results, real, link, pipe = simulated({"diel": np.ones((1, 2))}), *(tmp_path / name for name in "rlp")
    real.touch()
    real.chmod(0o640)
    link.symlink_to(real)
    assert results.to_csv(link) == real.read_text() and link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    os.mkfifo(pipe)
    threading.Thread(target=results.to_csv, args=(pipe,), daemon=True).start()
    assert pipe.read_text() == results.to_csv() and pipe.is_fifo()


@pytest.mark.parametrize(
    ("listing", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        ("0::/", "", ("memory.max", "memory.current", "inactive_file")),
        (
            "5:cpu:/a\n4:memory:/docker/abc",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_limit_counts(tmp_path, listing, folder, names):
    files = {"proc/self/cgroup": listing, "sys/fs/cgroup/job/step/memory.max": "max"}
    contents = {names[0]: 100 * MB, names[1]: 60 * MB, "memory.stat": f"anon 1\n{names[2]} {5 * MB}"}
    for name, content in (files | {f"sys/fs/cgroup/{folder}/{name}": each for name, each in contents.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert free_memory(tmp_path) == 45 * MB


@pytest.mark.parametrize("variables", [{"MEM_PER_NODE": "100"}, {"MEM_PER_CPU": "50", "CPUS_ON_NODE": "2"}])
def test_a_slurm_jobs_limit_counts(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    with pytest.raises(InputError, match="GB of memory"):
        gym.make("ReferralNet-v0", n_experts=10_000)
