"""A family from another package, found through its entry points alone."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "channels"


def run_with(entry_points, folder, *arguments):
    """Python, as if a package with these entry points had been installed."""
    (record := folder / "channels-0.1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: channels\nVersion: 0.1.0\n")
    groups = [[f"[{group}]", *map(" = ".join, points.items())] for group, points in entry_points.items()]
    (record / "entry_points.txt").write_text("\n".join(line for lines in groups for line in lines))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (folder, EXAMPLE)))}
    return subprocess.run(
        [sys.executable, "-B", *arguments], env=environment, cwd=folder, text=True, capture_output=True
    )


def test_the_example_gets_every_interface_evaluate_and_the_leaderboard(tmp_path):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    result = run_with(project["entry-points"], tmp_path, Path(__file__).with_name("use_channels.py"))
    assert result.returncode == 0, result.stderr


def test_a_broken_family_is_named_and_takes_nothing_with_it(tmp_path):
    points = {"Lost-v0": "nowhere:FAMILY", "Other-v0": "channels:FAMILY", "ReferralNet-v0": "channels:FAMILY"}
    result = run_with({"referral_envs.families": points}, tmp_path, "-m", "referral_envs", "list")
    assert result.returncode == 0 and "one referral, by whichever" in result.stdout
    for cause in (
        "Lost-v0 cannot be loaded from nowhere",
        "not a Family with the id Other-v0",
        "ReferralNet-v0 is taken",
    ):
        assert cause in result.stderr
