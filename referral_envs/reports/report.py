"""The leaderboard as one self-contained HTML page, and the files of data that go with it."""

import base64
import datetime
import functools
import mimetypes
import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from referral_envs import catalog
from referral_envs.evaluation import ranking, statistics
from referral_envs.evaluation.frames import Frames
from referral_envs.experiments.published import against_papers
from referral_envs.reports import charts, gaps, looks, metrics, tables
from referral_envs.reports.pages import templates

PAGE = "report.html"


def title_of(results: Frames) -> str:
    """With the suite's name and version, if the tasks are of one."""
    suites = {entry.task.suite for entry in results.all_entries}
    return "referral-envs leaderboard" + (f": {suites.pop()}" if len(suites) == 1 and all(suites) else "")


def _data_files(results: Frames) -> dict[str, str]:
    table, rows = tables.leaderboard(results.standings), results.ranking()
    return {
        "leaderboard.md": f"{tables.markdown(table)}\n{tables.LEGEND}\n",
        "leaderboard.tex": tables.latex(table),
        "leaderboard.csv": tables.csv(rows),
        "leaderboard.json": tables.json_rows(rows),
        "scores.csv": tables.csv(results.scores()),
        "pairs.csv": tables.csv(results.pairs()),
        "summary.csv": tables.csv(results.summary()),
        "gaps.csv": tables.csv(gaps.rows(results)),
    }


def files(results: Frames, title: str | None = None) -> dict[str, str]:
    """The page and its tables, by the names of their files."""
    data = _data_files(results)
    return {PAGE: _page(results, title, data), **data}


def _page(results: Frames, title: str | None, data: dict[str, str]) -> str:
    """Every name on it passes through Jinja's escaping, and the files that it links to are inside it."""
    entries, styles = results.all_entries, looks.styles(results.all_entries)
    commands = {(entry.command, _day(entry.declared), tuple(entry.versions.items())): None for entry in entries}
    tasks = {entry.task.name: entry.task for entry in entries}
    return (
        _templates()
        .get_template("report.html.jinja")
        .render(
            title=title or title_of(results),
            boards=[_board(board, styles) for board in results.standings],
            gaps=gaps.table(results),
            gaps_title=gaps.TITLE,
            papers=list(against_papers(results)),
            failures=results.failures,
            tasks=tasks.values(),
            commands=commands,
            files=data,
            information=ranking.INFORMATION,
        )
    )


@functools.cache
def _templates() -> jinja2.Environment:
    environment = templates()
    environment.globals.update(area=charts, span=tables.span, download=_download)
    environment.filters.update(
        breakable=lambda name: Markup(",<wbr>").join(name.split(",")),
        known=lambda value: not np.isnan(value),
        signed=tables.signed,
        duration=tables.duration,
        number=lambda value: metrics.number("regret", value),
    )
    return environment


def _download(name: str, text: str) -> Markup:
    """The attributes of a link that saves some text as a file."""
    kind = mimetypes.types_map.get(Path(name).suffix, "text/plain")
    content = base64.b64encode(text.encode()).decode()
    return Markup('download="{}" href="data:{};base64,{}"').format(re.sub(r"[^\w.]+", "-", name), kind, content)


def _day(nanoseconds: int) -> str:
    return datetime.datetime.fromtimestamp(nanoseconds / 1e9, datetime.UTC).date().isoformat()


def _board(board: ranking.Standings, styles: dict[str, dict[str, Any]]) -> dict[str, Any]:
    groups: dict[str, list[dict[str, Any]]] = {}
    for row, text in zip(board.rows, tables.leaderboard([board]).to_dict("records"), strict=True):
        groups.setdefault(row["information"], []).append(row | {"text": text, "entry": board.agents[row["agent"]]})
    curves = []
    for task in board.tasks.values():
        played = [entry for (_, name), entry in board.finished.items() if name == task.name]
        series = [
            charts.Series(entry.agent, entry.curve("regret")[0], *statistics.interval(entry.curve("regret")[1]))
            for entry in played
            if entry.metric("regret").mean() > charts.NOTHING
        ]
        if series:
            curves.append({"title": task.name, "x_label": task.time_unit, **charts.chart(series, log=True)})
    ranked = [row for row in board.rows if row["rank"]]
    curves += [_profile(board, [row["agent"] for row in ranked])] if ranked else []
    drawn = {line["agent"] for chart in curves for line in chart["lines"]}
    title = getattr(catalog.families().get(board.family), "title", "") or board.family
    references = {name: board.finished[agent, name] for name, agent in board.references.items()}
    return {
        "title": board.name.replace(board.family, title, 1),
        "family": board.family,
        "references": list({entry.agent: entry for entry in references.values()}.values()),
        "no_reference": board.no_reference,
        "groups": groups,
        "rows": [row for rows in groups.values() for row in rows],
        "reach": max([abs(row["score"]) for row in ranked] + [1]),
        "tasks": list(board.tasks),
        "scores": {(row["agent"], row["task"]): row for row in board.task_rows},
        "looks": {
            row["agent"]: _look(number, styles[row["agent"]], board.agents[row["agent"]].own)
            for number, row in enumerate(board.rows)
            if row["agent"] in drawn
        },
        "charts": curves,
        "pairs": board.pairs,
    }


def _look(number: int, style: dict[str, Any], own: bool) -> dict[str, Any]:
    colour = "currentColor" if style["color"] == looks.BOUND else style["color"]
    dash = " ".join(f"{1.5 * length:g}" for length in style["linestyle"][1]) or "none"
    return {"key": number, "colour": colour, "dash": dash, "own": own}


def _profile(board: ranking.Standings, agents: list[str]) -> dict[str, Any]:
    """rliable's performance profile: the share of an agent's runs that score above each value, averaged over tasks."""
    scores = {agent: list[np.ndarray]() for agent in agents}
    for agent, own in scores.items():
        for task, reference in board.references.items():
            regrets = board.regrets[agent, task]
            own.append(statistics.score(regrets, board.regrets[reference, task][: len(regrets)].mean()))
    everything = np.concatenate([each for own in scores.values() for each in own])
    grid, none = np.linspace(np.ceil(everything.min()) - 1, np.ceil(everything.max()), 120), np.full(120, np.nan)
    series = [
        charts.Series(
            agent, grid, 100 * np.mean([(each[:, None] > grid).mean(axis=0) for each in own], axis=0), none, none
        )
        for agent, own in scores.items()
    ]
    return {
        "title": "Performance profile: % of runs above a score",
        "x_label": "score",
        **charts.chart(series, log=False),
    }
