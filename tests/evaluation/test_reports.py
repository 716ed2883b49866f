"""Every output keeps users' names as text, and the page works in a real browser."""

import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support import simulated

from referral_envs import evaluate
from referral_envs.reports import tables
from referral_envs.reports.report import files

NAMES = ["<b>x</b>", "=1+1", "a_b$%", "_$\\nosuch{$ | [y](z) &amp; *", "</script><script>document.title='run'</script>"]


@pytest.fixture(scope="module")
def results():
    base = np.random.default_rng(0).lognormal(5, 0.3, (2, 6))
    regrets = {"diel": base, "oracle": 0 * base} | {name: base * (2 + number) for number, name in enumerate(NAMES)}
    return simulated(regrets, task_names=NAMES[::2][:2], own=NAMES[:1])


def test_markdown(results):
    cells = re.findall(r"<td>(.*?)</td>", MarkdownIt("commonmark").enable("table").render(results.to_markdown()))
    assert set(NAMES) <= {html.unescape(cell) for cell in cells} and not any("<" in cell for cell in cells)


def test_latex(results):
    latex = results.to_latex()
    assert r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}" in latex and r"a\_b\$\%" in latex
    assert r"\_\$\textbackslash{}nosuch\{\$ \textbar{} {[}y{]}(z) \&amp; {*}" in latex


@pytest.mark.skipif(not (shutil.which("pdflatex") or os.environ.get("CI")), reason="needs pdfLaTeX and pdftotext")
def test_real_tex_compiles_the_tables_and_prints_the_names(results, tmp_path):
    odd = ["[first]", "--flag", "~^#", '"q"', "naïve Łódź", "α模型🙂"]
    one_task = simulated(dict.fromkeys(odd, np.arange(1.0, 4.0)[None]))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=60cm\begin{document}"
        f"{results.to_latex()}\n{one_task.to_latex()}\n{files(results)['leaderboard.tex']}\\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert all(
        name in text for name in (NAMES[0], NAMES[1], "[y](z) &amp;", *odd[:2], odd[3], "[U+03B1][U+6A21]", "−1.00")
    )


def test_the_page_links_to_its_data_and_figures_and_hides_nothing_in_tooltips(results):
    page = results.to_html()
    links = re.findall(r'download="(.*?)" href="data:.*?;base64,(.*?)"', page)
    files = {name: base64.b64decode(content).decode() for name, content in links}
    assert files["summary.csv"] == results.to_csv() and json.loads(files["leaderboard.json"])[0]["agent"] == "diel"
    figures = [ElementTree.fromstring(text) for name, text in files.items() if name.endswith(".svg")]
    assert len(figures) == page.count("<figure>") == 3 and set(NAMES) < set(figures[0].itertext())
    assert " title=" not in page and page.count("<title>") == 1
    assert re.search(r"Loses to diel on .*\(−1.00\), .*\(−1.00\)\.", page)


def test_curves_are_not_clamped_to_the_axis():
    results = simulated(
        {"diel": np.full((1, 3), 100.0), "late": np.full((1, 3), 100.0), "later": np.full((1, 3), 100.0)}
    )
    for entry, first in zip(results.entries, (1e-4, 1e-2, 0), strict=True):
        for record in entry.records.values():
            record["curve.regret"] = np.array([first, 100.0])
    lines = re.findall(r'<polyline .*?points="(.*?)"', results.to_html())[:3]
    (low, top), (middle, _), [only] = ([float(point.split(",")[1]) for point in line.split()] for line in lines)
    assert (low - middle) / (low - top) == pytest.approx(2 / 6, abs=0.01) and only == top


def test_an_agent_keeps_its_colour():
    def colours(*agents):
        axes = simulated(dict.fromkeys(agents, np.arange(1.0, 4.0)[None])).plot("regret").axes[0]
        return dict(zip(agents, (line.get_color() for line in axes.lines), strict=True))

    few, many = colours("mine", "dmt"), colours("diel", "ucb1", "dmt", "thompson", "mine")
    assert few.items() < many.items() and len(set(many.values())) == 5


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
  const page = frame.contentDocument;
  const names = () => [...page.querySelectorAll(".ranking .name")].map(cell => cell.firstChild.data.trim());
  const before = names(), pressed = page.querySelectorAll("[aria-pressed=true]").length;
  page.querySelectorAll(".ranking thead button")[2].click();
  page.querySelector(".legend button").click();
  document.body.textContent = JSON.stringify({
    before, pressed, after: names(), title: page.title,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    hidden: [...page.querySelectorAll(".ranking tbody td")].some(cell => cell.textContent && !cell.offsetWidth),
    injected: page.querySelectorAll("tbody .name *:not(.tag)").length, picked: page.querySelectorAll(".picked").length,
  });
};
</script>"""


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="needs Chromium")
@pytest.mark.parametrize("width", [390, 1280])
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
    assert seen["pressed"] == 2 and not seen["hidden"]
