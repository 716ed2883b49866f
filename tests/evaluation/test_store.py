"""The result store: resuming, staleness, merging, and what interruptions and clusters leave behind."""

import dataclasses
import errno
import io
import json
import pickle
import re
import signal
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import SMALL, assert_same, small, small_table, wait_until

from referral_envs import InputError, Results, evaluate
from referral_envs.agents.given import AgentSource

NET = "ReferralNet-v0"


def test_a_rerun_plays_only_what_is_missing(tmp_path, played):
    first = small(["diel"], tmp_path)
    played.clear()
    assert_same(small(["diel"], tmp_path, keywords={"budget": 2}), first)
    assert not played
    more = small(["diel", "dmt"], tmp_path, runs=5)
    assert sorted(played) == [("diel", 4), *(("dmt", run) for run in range(5))]
    assert_same(more, small(["diel", "dmt"], runs=5))
    assert_same(Results.load(tmp_path), more)
    pd.testing.assert_frame_equal(Results.load(tmp_path).details("load"), more.details("load"))


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"at": [7]}, {"keywords": {"drift": 0.5, "drift_every": 2}}, {"keywords": {"instance": 1}}]
)
def test_changed_settings_are_not_served_old_runs(tmp_path, change):
    small("ucbv", tmp_path)
    assert_same(small("ucbv", tmp_path, **change), small("ucbv", **change))
    assert_same(small({"ucbv": "ucbv,theta=0.01"}, tmp_path), small({"ucbv": "ucbv,theta=0.01"}))
    assert set(Results.load(tmp_path).tasks) == {NET, f"{NET} (2)"}


def test_changed_data_and_agent_code_are_not_served_old_runs(tmp_path):
    def run(out, seed, slot, helper):
        pd.DataFrame(small_table(seed)).to_csv(tmp_path / "table.csv", index=False)
        (tmp_path / "agent.py").write_text(
            f"SLOT = {slot}\ndef pick(): return {helper}\ndef policy(observation, info): return pick()"
        )
        keywords = {"table": tmp_path / "table.csv", "horizon": 20, "holdout": 0}
        return evaluate("ReferralTable-v0", f"{tmp_path}/agent.py:policy", 2, env_kwargs=keywords, jobs=1, out=out)

    versions, regrets = [(0, 1, "SLOT"), (1, 1, "SLOT"), (1, 2, "SLOT"), (1, 2, "SLOT + 1")], set()
    for version in versions:
        stored = run(tmp_path / "out", *version)
        assert_same(stored, run(None, *version))
        regrets.add(stored.summary()["regret"].iloc[-1])
    assert len(regrets) == 4


def test_folders_merge_and_nothing_is_pickled(tmp_path):
    for agent in ("diel", "random"):
        small(agent, tmp_path / agent)
    assert_same(Results.load(tmp_path / "diel", tmp_path / "random"), small(["diel", "random"]))
    assert_same(Results.load(tmp_path / "diel").merge(small("random")), small(["diel", "random"]))
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} == {".json", ".parquet"}
    entry = json.loads(next(tmp_path.glob("diel/entries/*")).read_text())
    assert entry["format"] == 2 and entry["task"]["keywords"] == SMALL[NET] and "numba" in entry["versions"]


def test_format_1_opens_whole():
    results = Results.load(Path(__file__).with_name("format-1"))
    expected = json.loads(Path(__file__).with_name("format-1").joinpath("expected.json").read_text())
    assert json.loads(results.to_json()) == [pytest.approx(row) for row in expected["summary"]]
    assert results.routes().to_dict("records") == expected["routes"] and len(results.details("players")) == 4
    assert len(results.ranking()) == 2 and re.search(r"Run on (\d+)", results.to_html())[1] >= "2026"


def test_format_2_opens_whole():
    folder = Path(__file__).with_name("format-2")
    with pytest.warns(UserWarning, match="unfinished: broken"):
        results, expected = Results.load(folder), json.loads((folder / "expected.json").read_text())
    assert json.loads(results.to_json()) == [pytest.approx(row) for row in expected["summary"]]
    assert results.routes().to_dict("records") == expected["routes"]
    assert [str(failure) for failure in results.failures] == expected["failures"]


def test_damage_and_newer_formats(tmp_path):
    expected = small("diel", tmp_path)
    next(tmp_path.glob("runs/*/*")).write_bytes(b"PAR1")
    with pytest.warns(UserWarning, match="unfinished: diel"):
        assert not Results.load(tmp_path).entries
    assert_same(small("diel", tmp_path), expected)
    (tmp_path / "entries" / "later.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="format 3"):
        Results.load(tmp_path)
    with pytest.raises(InputError, match="no stored results"):
        Results.load(tmp_path / "nowhere")


def test_no_flipped_bit_gives_other_numbers(tmp_path):
    expected, random = small("diel", tmp_path), np.random.default_rng(0)
    for path in [*tmp_path.glob("runs/*/*"), *tmp_path.glob("entries/*")]:
        whole = path.read_bytes()
        for place in random.integers(len(whole), size=25):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << random.integers(8)]) + whole[place + 1 :])
            with pytest.raises((InputError, UserWarning), match=r"damaged|unfinished|format"):
                Results.load(tmp_path)
        assert_same(small("diel", tmp_path), expected)
        path.write_bytes(whole)


def test_a_full_disk_loses_nothing_that_was_stored(tmp_path, monkeypatch, played):
    write, calls = Path.write_bytes, []

    def fills_up(path, content):
        if path.suffix == ".parquet":
            calls.append(len(pd.read_parquet(io.BytesIO(content))))
            if len(calls) > 2:
                write(path, b"half a file")
                raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fills_up)
        with pytest.raises(InputError, match="No space left on device"):
            small(["diel", "dmt"], tmp_path)
    assert len(list(tmp_path.glob("runs/*/*"))) == 2
    played.clear()
    resumed = small(["diel", "dmt"], tmp_path)
    assert len(played) == 8 - sum(calls[:2])
    assert_same(resumed, small(["diel", "dmt"]))


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_command_resumes(tmp_path, played, stop, status):
    command = [
        sys.executable,
        "-m",
        "referral_envs",
        "evaluate",
        NET,
        "--agent",
        "diel",
        "--runs",
        "100000",
        "--out",
        tmp_path,
    ]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        wait_until(lambda: len(list(tmp_path.glob("runs/*/*.parquet"))) > 1, process)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1] and process.returncode == status
    resumed = evaluate(NET, "diel", 60, out=tmp_path)
    assert len(played) < 59
    assert_same(resumed, evaluate(NET, "diel", 60))


def test_two_commands_can_share_a_folder(tmp_path):
    def command(*agents):
        arguments = [
            "evaluate",
            NET,
            "--runs=40",
            "--set=horizon=500",
            f"--out={tmp_path}",
            *(f"--agent={each}" for each in agents),
        ]
        return subprocess.Popen([sys.executable, "-m", "referral_envs", *arguments], stdout=subprocess.DEVNULL)

    expected = evaluate(NET, ["diel", "dmt", "random"], 40, env_kwargs={"horizon": 500})
    assert [process.wait() for process in [command("diel", "dmt"), command("diel", "random")]] == [0, 0]
    for agent in expected.agents:
        assert_same(Results.load(tmp_path).select(agent=agent), expected.select(agent=agent))


def test_whatever_an_agent_holds_counts_as_its_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    @dataclasses.dataclass(slots=True)
    class Slotted:
        slot: int

        def __call__(self, observation, info):
            return self.slot

    def agents(slot):
        (tmp_path / "lazily_imported.py").write_text(f"SLOT = {slot}" + "\n" * slot)
        sys.modules.pop("lazily_imported", None)
        namespace, series, layer = types.SimpleNamespace(slot=slot), pd.Series([slot]), torch.nn.Linear(1, 1)
        torch.nn.init.constant_(layer.bias, slot), torch.nn.init.zeros_(layer.weight)

        def imports(observation, info):
            import lazily_imported

            return lazily_imported.SLOT

        def declares(observation, info):
            return int(info["closed"])

        declares.sharing = "all" if slot else "none"
        return {
            "namespace": lambda observation, info: namespace.slot,
            "series": lambda observation, info: series[0],
            "network": lambda observation, info: int(layer.bias.item()),
            "slots": Slotted(slot),
            "imports": imports,
            "declares": declares,
        }

    for slot in (0, 1, 1):
        assert_same(small(agents(slot), tmp_path / "out", runs=1), small(agents(slot), runs=1))
    assert len(list(tmp_path.glob("out/runs/*"))) == 12  # the third time, nothing was new


def test_a_file_that_is_edited_during_a_run_plays_on_as_it_was(tmp_path):
    (tmp_path / "agent.py").write_text("def policy(observation, info): return 0")
    source = AgentSource(f"{tmp_path}/agent.py:policy")
    (tmp_path / "agent.py").write_text("def policy(observation, info): return 1")
    assert pickle.loads(pickle.dumps(source)).targets[0](None, None) == 0


def test_a_compiled_agent_survives_a_comment_in_its_file(tmp_path):
    text = "import referral_envs\nclass Rule(referral_envs.IndexRule):\n    def index(self, arms): return arms.mean\n"
    outputs = []
    for comment in ("", "# a comment\n"):
        (tmp_path / "rule.py").write_text(comment + text)
        arguments = ["evaluate", NET, "--runs=2", "--at=5", "--json", f"--agent={tmp_path}/rule.py:Rule"]
        outputs.append(subprocess.check_output([sys.executable, "-m", "referral_envs", *arguments]))
    assert outputs[0] == outputs[1]


def test_ctrl_c_in_a_python_agent_keeps_the_runs_that_ended(tmp_path):
    class Interrupted:
        def __init__(self, spec, seed):
            if seed == 7:
                raise KeyboardInterrupt

        act = observe = lambda *arguments: 0

    with pytest.raises(KeyboardInterrupt):
        small(Interrupted, tmp_path, runs=20, jobs=1)
    assert sum(len(pd.read_parquet(path)) for path in tmp_path.glob("runs/*/*")) == 7
