"""Every output keeps users' names as text, and the page works in a real browser."""

import html
import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support import simulated

from referral_envs import evaluate
from referral_envs.reports import tables

NAMES = ["<b>x</b>", "=1+1", "a_b$%", "_$\\nosuch{$ | [y](z) &amp; *", "</script><script>document.title='run'</script>"]


@pytest.fixture(scope="module")
def results():
    base = np.random.default_rng(0).lognormal(5, 0.3, (2, 6))
    regrets = {"diel": base, "oracle": 0 * base} | {name: base * (2 + number) for number, name in enumerate(NAMES)}
    return simulated(regrets, task_names=NAMES[::2][:2])


def test_markdown(results):
    cells = re.findall(r"<td>(.*?)</td>", MarkdownIt("commonmark").enable("table").render(results.to_markdown()))
    assert set(NAMES) <= {html.unescape(cell) for cell in cells} and not any("<" in cell for cell in cells)


def test_latex(results):
    latex = results.to_latex()
    assert r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}" in latex and r"a\_b\$\%" in latex
    assert r"\_\$\textbackslash{}nosuch\{\$ \textbar{} {[}y{]}(z) \&amp; {*}" in latex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if line.endswith(r"\\")} == {8}


def test_csv_and_json(results):
    assert set(pd.read_csv(io.StringIO(results.to_csv()))["agent"]) == {*NAMES, "'=1+1", "diel", "oracle"} - {"=1+1"}
    assert (
        tables.csv(pd.DataFrame({"name": ["-1", "@a", " +b"], "value": [-1.5, 2, 3]}))
        == "name,value\n'-1,-1.5\n'@a,2.0\n' +b,3.0\n"
    )
    assert set(NAMES) < {row["agent"] for row in json.loads(results.to_json())}


def test_plots(results, tmp_path):
    figure = results.plot(path=tmp_path / "curves.png")
    assert set(NAMES[:4]) < {text.get_text() for text in figure.axes[0].get_legend().get_texts()}
    figure.savefig(tmp_path / "by the user.pdf")
    table = [
        {"expert": name, "topic": NAMES[3], "task": str(task), "reward": task % 2}
        for name in NAMES
        for task in range(6)
    ]
    routes = evaluate("ReferralTable-v0", "diel", 2, env_kwargs={"table": table, "horizon": 20}).plot_routes(
        path=tmp_path / "routes.png"
    )
    assert set(NAMES[:4]) < {text.get_text() for text in routes.axes[0].get_yticklabels()}
    routes.savefig(tmp_path / "by the user.png")


PROBE = """<script>
const frame = document.querySelector("iframe");
frame.onload = () => {
  const page = frame.contentDocument, names = () => [...page.querySelectorAll(".ranking .name")].map(cell => cell.textContent);
  const before = names();
  page.querySelectorAll(".ranking thead button")[2].click();
  page.querySelector(".legend button").click();
  document.body.textContent = JSON.stringify({
    before, after: names(), title: page.title, overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    injected: page.querySelectorAll(".name *").length, picked: page.querySelectorAll(".picked").length,
  });
};
</script>"""


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="needs Chromium")
@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_in_a_browser(results, tmp_path, width):
    page = results.to_html()
    assert not re.search(r"(src|href)=.(https?:)?//|url\(", page)
    (tmp_path / "probe.html").write_text(
        f'<meta charset="utf-8"><iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>{PROBE}'
    )
    quiet = "--headless --disable-gpu --disable-quic --no-first-run"
    quiet += " --disable-background-networking --disable-component-update --disable-sync"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        "chromium",
        *quiet.split(),
        *as_root,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert seen["before"] == ["diel", *NAMES, "oracle"] and seen["after"] == [*NAMES[::-1], "diel", "oracle"]
    assert (seen["title"], seen["overflow"], seen["injected"], seen["picked"]) == ("referral-envs leaderboard", 0, 0, 3)
