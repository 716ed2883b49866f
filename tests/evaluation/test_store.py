"""The result store: resuming, staleness, merging, and what interruptions and clusters leave behind."""

import dataclasses
import errno
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import types
from pathlib import Path

import pandas as pd
import pytest
import torch
from support import SMALL, small_table

from referral_envs import InputError, Results, evaluate
from referral_envs.agents.factory import AgentSource
from referral_envs.evaluation import runner, store
from referral_envs.evaluation.evaluate import AgentError, AgentWarning

NET = "ReferralNet-v0"


def small(agents, out=None, runs=4, keywords=None, **arguments):
    return evaluate(NET, agents, runs, env_kwargs=SMALL[NET] | (keywords or {}), out=out, **arguments)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), check_exact=True)


@pytest.fixture
def played(monkeypatch):
    """The (agent, run) pairs that are really played."""
    log, keep = [], runner.Runner._keep

    def logged(self, pair, outcome):
        log.extend((pair.entry.agent, record["run"]) for record in outcome.records)
        keep(self, pair, outcome)

    monkeypatch.setattr(runner.Runner, "_keep", logged)
    return log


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
        return evaluate("ReferralTable-v0", f"{tmp_path}/agent.py:policy", 2, env_kwargs=keywords, out=out)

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
    assert entry["format"] == 1 and entry["task"]["keywords"] == SMALL[NET] and "numba" in entry["versions"]


def test_format_1_opens_whole():
    results = Results.load(Path(__file__).with_name("format-1"))
    expected = json.loads(Path(__file__).with_name("format-1").joinpath("expected.json").read_text())
    assert json.loads(results.to_json()) == [pytest.approx(row) for row in expected["summary"]]
    assert results.routes().to_dict("records") == expected["routes"] and len(results.details("players")) == 4


def test_damage_and_newer_formats(tmp_path):
    expected = small("diel", tmp_path)
    next(tmp_path.glob("runs/*/*")).write_bytes(b"PAR1")
    with pytest.warns(UserWarning, match="unfinished: diel"):
        assert not Results.load(tmp_path).entries
    assert_same(small("diel", tmp_path), expected)
    (tmp_path / "entries" / "later.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2"):
        Results.load(tmp_path)
    with pytest.raises(InputError, match="no stored results"):
        Results.load(tmp_path / "nowhere")


def test_a_full_disk_loses_nothing_that_was_stored(tmp_path, monkeypatch, played):
    write, calls = store.pq.write_table, []

    def fills_up(table, path, **options):
        calls.append(len(table))
        if len(calls) > 2:
            Path(path).write_bytes(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(store.pq, "write_table", fills_up)
        with pytest.raises(InputError, match="No space left on device"):
            small(["diel", "dmt"], tmp_path)
    assert len(list(tmp_path.glob("runs/*/*"))) == 2
    played.clear()
    resumed = small(["diel", "dmt"], tmp_path)
    assert len(played) == 8 - sum(calls[:2])
    assert_same(resumed, small(["diel", "dmt"]))


def wait_until(condition, process=None):
    for _ in range(6000):
        if condition():
            return
        assert process is None or process.poll() is None
        time.sleep(0.02)
    raise AssertionError("it never happened")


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


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)  # Dask's sockets
def test_a_cluster_gives_the_same_rows_even_when_a_worker_is_killed(tmp_path):
    from distributed import LocalCluster

    folder, home = str(tmp_path), os.getpid()

    def slot(observation, info):
        if os.getpid() != home and info["task"] > 100 and not os.path.exists(f"{folder}/busy"):
            with open(f"{folder}/busy", "w") as file:
                file.write(str(os.getpid()))
            time.sleep(1)  # until it is killed
        return int(info["action_mask"].argmax())

    def kill():
        wait_until(lambda: (tmp_path / "busy").exists() and (tmp_path / "busy").read_text())
        os.kill(int((tmp_path / "busy").read_text()), signal.SIGKILL)

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": None,
        "local_directory": tmp_path,
    }
    expected, killer = small(["diel", slot], runs=12, jobs=1), threading.Thread(target=kill)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        silence_logs=50,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        **options,
    ) as cluster:
        killer.start()
        assert_same(small(["diel", slot], runs=12, scheduler=cluster.scheduler_address), expected)
        killer.join()
    assert (tmp_path / "busy").exists()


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


def test_old_code_is_not_reported_once_new_code_has_failed(tmp_path):
    small({"mine": lambda observation, info: 0}, tmp_path)
    with pytest.raises(AgentError):
        small({"mine": lambda observation, info: None}, tmp_path)
    with pytest.warns(UserWarning, match="unfinished: mine"):
        assert not Results.load(tmp_path).entries


def test_ctrl_c_in_a_python_agent_keeps_the_runs_that_ended(tmp_path):
    class Interrupted:
        def __init__(self, spec, seed):
            if seed == 7:
                raise KeyboardInterrupt

        act = observe = lambda *arguments: 0

    with pytest.raises(KeyboardInterrupt):
        small(Interrupted, tmp_path, runs=20, jobs=1)
    assert sum(len(pd.read_parquet(path)) for path in tmp_path.glob("runs/*/*")) == 7


def test_a_dead_local_worker_costs_nothing_but_an_agent_that_keeps_killing_it_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_WORTH_PROCESSES", 0)
    home, once = os.getpid(), str(tmp_path / "died")

    def unlucky(observation, info):
        if os.getpid() != home and not os.path.exists(once):
            os.mkdir(once)
            os._exit(1)
        return 0

    def deadly(observation, info):
        return 0 if os.getpid() == home else os._exit(1)

    with pytest.warns(AgentWarning, match="deadly failed .* workers keep dying"):
        results = small([unlucky, deadly, "diel"], jobs=2)
    assert_same(results, small([unlucky, "diel"], jobs=1))
