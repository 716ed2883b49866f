"""Agents that crash or hang, and the processes and clusters that play them."""

import ctypes
import importlib
import os
import signal
import subprocess
import sys
import threading
import time
import traceback

import psutil
import pytest
from support import SMALL, assert_same, wait_until

from referral_envs import InputError, cli, evaluate
from referral_envs.evaluation import progress, runner, workers
from referral_envs.evaluation.evaluate import AgentError, AgentWarning

NET = "ReferralNet-v0"


def small(agents, runs=4, **arguments):
    return evaluate(NET, agents, runs, env_kwargs=SMALL[NET], **{"jobs": 2} | arguments)


def does(what, at):
    """An agent that does something at the start of one run."""

    class Agent:
        def __init__(self, spec, seed):
            if seed == at:
                what()

        act = observe = lambda *arguments: 0

    return Agent


def test_a_crash_costs_only_its_own_results_and_one_death_nothing(tmp_path):
    once = str(tmp_path / "died")

    def unlucky():
        if not os.path.exists(once):
            os.mkdir(once)
            os._exit(1)

    agents = {
        "first": does(lambda: ctypes.string_at(0), 0),
        "later": does(lambda: os._exit(3), 5),
        "unlucky": does(unlucky, 1),
    }
    with pytest.warns(AgentWarning):
        results = small(agents | {"diel": "diel"}, runs=8)
    assert [str(failure) for failure in results.failures] == [
        f"first failed on {NET} with seed 0: its process was killed (Segmentation fault)",
        f"later failed on {NET} with seed 5: its process exited with status 3",
    ]
    assert results.failures[0].traceback.endswith("in string_at")
    assert_same(results, small({"unlucky": agents["unlucky"], "diel": "diel"}, runs=8, jobs=1))


def test_an_agents_own_processes_neither_hide_its_crash_nor_outlive_it(tmp_path):
    def forks_and_crashes():
        if child := os.fork():
            os.mkdir(tmp_path / str(child))
            os.abort()
        time.sleep(1e6)

    with pytest.raises(AgentError, match="was killed"):
        small(does(forks_and_crashes, 0))
    children = [int(path.name) for path in tmp_path.iterdir()]
    wait_until(lambda: not any(each.pid in children and each.status() != "zombie" for each in psutil.process_iter()))
    assert len(children) == 2


def test_the_command_survives_a_crash_on_one_core_and_an_agents_prints_stay_out_of_its_json(tmp_path, capfd):
    (tmp_path / "mine.py").write_text("import os\ndef policy(observation, info): print('hello'), os.abort()")
    arguments = ["--agent=diel", f"--agent={tmp_path}/mine.py:policy", "--jobs=1", "--runs=2", "--at=5", "--json"]
    assert cli.run(["evaluate", NET, *arguments]) == 1
    out, err = capfd.readouterr()
    assert out.startswith('[\n{"agent": "diel"') and "mine.py:policy failed" in err and "hello" in err


def test_a_hang_is_named_and_keeps_nobody_else_waiting(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0.5)
    played = str(tmp_path / "played")

    def waits_for_the_other():
        while not os.path.exists(played):
            time.sleep(0.1)

    small(does(list, 0), jobs=1)  # so that nothing is left to compile
    with pytest.warns(AgentWarning, match="stuck failed .* seed 5: .* timeout of 3 s"):
        assert small({"stuck": does(lambda: time.sleep(1e6), 5), "diel": "diel"}, 8, timeout=3).agents == ["diel"]
    agents = {"slow": does(waits_for_the_other, 0), "other": does(lambda: os.mkdir(played), 3)}
    assert small(agents, jobs=1, timeout=300, progress=False).agents == ["slow", "other"]
    assert "slow has spent" in capsys.readouterr().err


def test_a_worker_that_is_stuck_in_c_dies_with_its_parent(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, re\ndef policy(observation, info):\n"
        "    os.mkdir(f'pid-{os.getpid()}'), re.match('(a*)*b', 'a' * 99)"
    )
    command = [sys.executable, "-m", "referral_envs", "evaluate", NET, "--agent=mine.py:policy", "--at=5"]
    with subprocess.Popen(command, cwd=tmp_path) as parent:
        wait_until(lambda: list(tmp_path.glob("pid-*")), parent)
        worker = psutil.Process(int(next(tmp_path.glob("pid-*")).name[4:]))
        parent.kill()
    assert worker.pid != parent.pid
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_a_table_goes_to_each_worker_once(monkeypatch):
    orders, dump = [], workers.pickle.dump
    monkeypatch.setattr(
        workers.pickle, "dump", lambda order, pipe: (orders.append((id(pipe), order[3])), dump(order, pipe))
    )
    agents = {"a": lambda observation, info: 0, "b": lambda observation, info: 1}
    evaluate("ReferralTable-v0", agents, 8, env_kwargs=SMALL["ReferralTable-v0"], jobs=2)
    with_table = [pipe for pipe, content in orders if content]
    assert len(orders) > 4 and sorted(with_table) == sorted({pipe for pipe, _ in orders})


@pytest.mark.parametrize("change", ["on disk", "in memory"])
def test_a_module_that_workers_would_find_otherwise_plays_as_it_is_here(tmp_path, monkeypatch, capsys, change):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("SLOT = 0\ndef policy(observation, info): return SLOT")
    module = importlib.import_module("edited")
    del sys.modules["edited"]
    monkeypatch.setitem(sys.modules, "edited", module)
    if change == "on disk":
        (tmp_path / "edited.py").write_text("SLOT = 1 # the next idea\ndef policy(observation, info): return SLOT")
    else:
        module.SLOT = 1
    assert_same(small(module.policy), small(module.policy, jobs=1))
    assert "this process" not in capsys.readouterr().err


def test_agents_in_two_folders_each_get_their_own_helper_and_a_timestamp_does_not_keep_them_here(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for slot in "01":
        (tmp_path / slot).mkdir()
        (tmp_path / slot / "twice_named.py").write_text(f"SLOT = {slot}")
        (tmp_path / slot / "agent.py").write_text(
            "import os, time, twice_named\nBEGAN = time.time()\n"
            f"def policy(observation, info): return twice_named.SLOT if BEGAN and os.getpid() != {os.getpid()} else None"
        )
    found = small({slot: f"{tmp_path}/{slot}/agent.py:policy" for slot in "01"})
    assert_same(found, small({"0": lambda observation, info: 0, "1": lambda observation, info: 1}, jobs=1))
    (tmp_path / "1/late.py").write_text("def policy(observation, info):\n    import twice_named")
    with pytest.raises(InputError, match="import it at the top"):
        small(f"{tmp_path}/1/late.py:policy")


def test_generators_that_an_agents_module_keeps_are_seeded_for_each_run(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import random, numpy as np\na, b, c = np.random.default_rng(), np.random.RandomState(), random.Random()\n"
        "def policy(observation, info): return a.integers(2) + b.randint(2) + c.randrange(2)"
    )
    assert_same(small(f"{tmp_path}/mine.py:policy"), small(f"{tmp_path}/mine.py:policy", jobs=1))
    assert "this process" not in capsys.readouterr().err


def test_two_workers_can_hand_back_one_agent_at_once(monkeypatch):
    monkeypatch.setattr(runner, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(sys, "breakpointhook", lambda: None)

    class Stops(does(list, 0)):
        def __init__(self, spec, seed):
            seed and breakpoint()

    assert_same(small(Stops, 6), small(Stops, 6, jobs=1))


def test_a_breakpoint_and_a_post_mortem_reach_the_caller(monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(os.getpid()))
    small(does(lambda: breakpoint(), 2))
    assert stops == [os.getpid()]
    with pytest.raises(AgentError) as caught:
        small(does(lambda: 1 / 0, 2))
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].filename == __file__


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


def test_a_module_that_evaluates_when_imported_is_played_once(tmp_path):
    """Each import notes itself, and gives up beyond a few, so that a fault cannot start workers without end."""
    (tmp_path / "eager.py").write_text(
        "import pathlib, referral_envs\n"
        "def first(observation, info):\n    return [0]\n"
        "with open('imports', 'a') as file:\n    file.write('x')\n"
        "assert len(pathlib.Path('imports').read_text()) < 5\n"
        "referral_envs.evaluate('MultiplayerBandit-v0', first, 1, env_kwargs={'means': [[0, 1]], 'horizon': 7}, jobs=2)\n"
        "with open('ends', 'a') as file:\n    file.write('x')\n"
    )
    subprocess.run([sys.executable, "-c", "import eager"], cwd=tmp_path, check=True)
    assert (tmp_path / "ends").read_text() == "x"
