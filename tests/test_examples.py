"""Every example runs at a small size, and does what it says."""

import contextlib
import http.client
import itertools
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from referral_envs import Router, evaluate, leaderboard

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        name, *arguments = command.split()
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def figure(text, label, place=0):
    """One of the numbers after a label, on its line."""
    rest = re.search(rf"^ *{label}(.*)", text, re.MULTILINE)[1]
    return float(re.findall(r"-?\d[\d,.]*", rest)[place].replace(",", ""))


def test_plain_loop(run):
    text = run("plain_loop.py --horizon 100")
    assert figure(text, "random") > figure(text, "diel") > figure(text, "oracle") == 0


def test_numpy_agent(run):
    text = run("numpy_agent.py --horizon 300 --runs 3")
    assert figure(text, ".*Borrower +individual-ucb") < 0  # the difference in regret
    assert Path("borrower.png").read_bytes().startswith(b"\x89PNG")


def test_compiled_agent(run):
    text = run("compiled_agent.py --horizon 1000 --runs 2")
    assert figure(text, "Optimist", 1) < figure(text, "WinStay", 1) < figure(text, "random", 1)


def test_pettingzoo_loops(run):
    text = run("pettingzoo_loops.py --horizon 20")
    assert 0 < figure(text, "parallel bandit") < 20 * 20
    assert 0 < figure(text, "turn-based referrals") < 1


def test_route_work(run):
    out = run("route_work.py --runs 3")
    assert re.findall(r"(chat|code|maths) +(\w+) +1", out) == [("chat", "small"), ("code", "coder"), ("maths", "large")]


def test_ppo_dqn(run):
    text = run("ppo_dqn.py --steps 500")
    assert all(0 < figure(text, name) <= figure(text, "optimal") for name in ("random", "PPO", "DQN"))


def test_maskable_ppo(run):
    run("maskable_ppo.py --steps 4000 --envs 32")
    keywords = {"n_experts": 20, "n_topics": 1, "horizon": 300}
    results = evaluate("ReferralNet-v0", ["model.zip", "random"], 2, at=300, env_kwargs=keywords, progress=False)
    learned, blind = results.summary().regret
    assert learned < blind


@pytest.mark.parametrize("task", ["bandit", "mdp"])
def test_shared_ppo(run, task):
    text = run(f"shared_ppo.py {task} --steps 1 --runs 2")
    assert figure(text, "shared PPO", 1) > 0
    assert list(Path("runs").glob(f"{task}_1/events.*"))


def test_the_service_survives_a_restart(tmp_path):
    @contextlib.contextmanager
    def service():
        command = [sys.executable, EXAMPLES / "service.py", "small", "large", "--port", "0"]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield int(process.stdout.readline().split()[-1])
            finally:
                process.terminate()

    def post(port, path, **given):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", path, json.dumps(given))
            answer = connection.getresponse()
            return answer.status, json.load(answer)

    with service() as port:
        early, late = (post(port, "/choose", topic="code")[1] for _ in range(2))
        assert post(port, "/feedback", id=early["id"], reward=0) == (200, None)
    with service() as port:
        assert post(port, "/feedback", id=early["id"], reward=1)[0] == 400
        assert post(port, "/feedback", id=late["id"], reward=1, cost=0.5) == (200, None)
    log = Router.load(tmp_path / "router.npz").log()
    assert log[["task", "reward"]].to_numpy().tolist() == [[early["id"], 0], [late["id"], 1]]


def test_vowpal_wabbit_learns_from_features():
    pytest.importorskip("vowpalwabbit")
    size = np.random.default_rng(0).random(1000)
    table = pd.DataFrame({"task": range(1000), "size": size, "a": size < 0.5, "b": size >= 0.5})
    keywords, agent = {"table": table, "features": ["size"], "router": True}, f"{EXAMPLES / 'vowpal.py'}:VowpalWabbit"
    assert evaluate("ReferralTable-v0", agent, 3, 1000, env_kwargs=keywords, jobs=1).summary()["reward"][0] > 0.8


def test_the_embedder_routes_by_meaning():
    pytest.importorskip("sentence_transformers")
    kinds = {
        "cook": ["bake bread", "roast a chicken", "boil pasta"],
        "coder": ["debug Python", "compile C", "write SQL"],
    }
    rows = [
        {"task": f"{ask} {job}", "prompt": f"{ask} {job}?", "expert": expert, "reward": expert == right}
        for right, jobs in kinds.items()
        for job, ask, expert in itertools.product(jobs, ["How do I", "Can you", "Help me", "Why", "When to"], kinds)
    ]
    router = Router.fit(pd.DataFrame(rows), text="prompt", embed=f"{EXAMPLES / 'embedder.py'}:embed")
    assert [router.best(text=text) for text in ("a recipe for soup", "my Java program crashes")] == list(kinds)


def small(code):
    return code.replace("30, 20, 5000", "3, 2, 200")


def test_the_papers_figure_and_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = (EXAMPLES / "paper.py").read_text()
    exec(small(code), {"__name__": "__main__"})
    table = Path("table.tex").read_text()
    assert len(code.splitlines()) < 40 and Path("figure.pdf").read_bytes().startswith(b"%PDF")
    assert table.count(r"\textbf") >= 4 and r"$\epsilon$-greedy &" in table and "drift=0.15" in table


def test_the_notebook_runs_in_a_kernel(tmp_path):
    notebook = nbformat.read(EXAMPLES / "paper.ipynb", 4)
    for cell in notebook.cells:
        cell.source = small(cell.source)
    nbformat.write(notebook, tmp_path / "paper.ipynb")
    subprocess.run(
        [Path(sys.executable).with_name("jupyter-execute"), "--inplace", "paper.ipynb"], cwd=tmp_path, check=True
    )
    outputs = [
        each.get("data", {})
        for cell in nbformat.read(tmp_path / "paper.ipynb", 4).cells
        for each in cell.get("outputs", ())
    ]
    assert any("Forgetful (ours)" in each.get("text/html", "") for each in outputs)
    assert any("image/png" in each for each in outputs) and (tmp_path / "table.tex").exists()


def test_cleanrl_ppo_learns_and_is_ranked(run):
    run("cleanrl_ppo.py --steps 40000 --envs 64")
    Path("suite.toml").write_text(
        '[[tasks]]\nenv = "ReferralNet-v0"\nruns = 4\nagents = ["diel", "random"]\n'
        "keywords = { n_experts = 20, n_topics = 1, horizon = 200 }"
    )
    scores = (
        leaderboard("suite.toml", {"ppo": f"{EXAMPLES / 'cleanrl_ppo.py'}:Policy"}, jobs=1).ranking().set_index("agent")
    )
    assert scores["score"]["ppo"] > scores["score"]["random"] + 0.5 and scores["information"]["ppo"] == "none"
