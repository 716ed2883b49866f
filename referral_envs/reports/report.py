"""The leaderboard as one self-contained HTML page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from referral_envs import catalog
from referral_envs.evaluation import ranking, statistics
from referral_envs.evaluation.frames import Frames
from referral_envs.experiments import experiments
from referral_envs.reports import charts, metrics, plots, tables
from referral_envs.version import VERSION

_DASHES = {"-": "", "--": "6 3", "-.": "6 2 1 2", ":": "1.5 2.5"}


def report(results: Frames, title: str) -> str:
    """The page. Every name on it passes through Jinja's escaping."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        breakable=lambda name: Markup(",<wbr>").join(name.split(",")),
        signed=tables.signed,
        duration=tables.duration,
        number=lambda value: metrics.number("regret", value),
    )
    return environment.get_template("report.html.jinja").render(
        title=title,
        version=VERSION,
        families=[_family(family, standings) for family, standings in results.standings.items()],
        papers=list(_against_papers(results)),
        failures=results.failures,
        tasks=[
            (task, max(entry.runs for entry in results.select(name).entries)) for name, task in results.tasks.items()
        ],
        information=ranking.INFORMATION,
        area=charts,
    )


def _family(family: str, standings: ranking.Standings) -> dict[str, Any]:
    rows = standings.rows()
    looks = plots.styles([standings.agents[row["agent"]] for row in sorted(rows, key=lambda row: -row["score"])])
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(row["information"], []).append(row)
    for group in groups.values():
        for row in group:
            row["tied"] = sum(other["rank"] == row["rank"] for other in group) > 1
    curves = []
    for task, played in standings.by_task.items():
        with_regret = [entry for entry in played.values() if entry.metric("regret").any()]
        series = [
            charts.Series(e.agent, np.array(e.task.at), *statistics.interval(e.values("curve.regret")))
            for e in with_regret
        ]
        if series:
            curves.append({"task": task, "unit": with_regret[0].task.time_unit, **charts.chart(series, log=True)})
    ranked = [row for row in rows if row["rank"] is not None]
    return {
        "id": family,
        "title": getattr(catalog.families().get(family), "title", "") or family,
        "references": sorted(set(standings.references.values())),
        "groups": groups,
        "rows": rows,
        "reach": max([abs(row["score"]) for row in ranked] + [1]),
        "tasks": list(standings.by_task),
        "scores": {(row["agent"], row["task"]): row for row in standings.task_rows()},
        "looks": {
            agent: {"key": number, "colour": look["color"], "dash": _DASHES[look["linestyle"]]}
            for number, (agent, look) in enumerate(looks.items())
        },
        "curves": curves,
        "profile": _profile(standings, [row["agent"] for row in ranked]) if ranked else None,
        "pairs": standings.pairs(),
    }


def _profile(standings: ranking.Standings, agents: list[str]) -> dict[str, Any]:
    """For each score, the share of an agent's runs that reach it, with every task weighing the same."""
    scores = {
        agent: [
            statistics.score(regret, standings.regrets[standings.references[task]][task].mean())
            for task, regret in standings.regrets[agent].items()
        ]
        for agent in agents
    }
    everything = np.concatenate([each for own in scores.values() for each in own])
    grid, none = np.linspace(np.floor(everything.min()), np.ceil(everything.max()), 120), np.full(120, np.nan)
    shares = {
        agent: np.mean([(each[:, None] >= grid).mean(axis=0) for each in own], axis=0) for agent, own in scores.items()
    }
    return charts.chart(
        [charts.Series(agent, grid, 100 * share, none, none) for agent, share in shares.items()], log=False
    )


def _against_papers(results: Frames) -> Iterator[dict[str, Any]]:
    """The experiments' published figures for whichever of their cases, agents and checkpoints these results have too."""
    published: dict[Any, float] = {}
    for experiment in experiments().values():
        for table in experiment.tables:
            for (case, agent), figures in table.published.items():
                keywords = next(each.keywords for each in experiment.cases if each.name == case)
                columns = (
                    [(table.metrics[0], at) for at in table.at]
                    if table.at
                    else [(metric, None) for metric in table.metrics]
                )
                for (metric, at), figure in zip(columns, figures, strict=True):
                    published[_setting(experiment.env_id, keywords), agent, metric, at] = figure  # type: ignore[assignment]
    for entry in [entry for entry in results.entries if entry.task.env_id in catalog.BUILT_IN]:
        setting, last = _setting(entry.task.env_id, entry.task.keywords), entry.task.at[-1]
        whole = last == entry.task.keywords.get("horizon", catalog.find(entry.task.env_id).config_class().horizon)
        summary = type(results)([entry]).summary().iloc[-1]
        metric = "accuracy" if entry.task.family == "referral" else "regret"
        for at in (last, None) if whole else (last,):
            if figure := published.get((setting, entry.agent, metric, at)):
                what = f"{entry.task.name}: {metrics.heading(metric)} at {last:,} {entry.task.time_unit}"
                yield {
                    "what": what,
                    "agent": entry.agent,
                    "ours": metrics.estimate(summary, metric),
                    "paper": tables.published(figure),
                }
                break


def _setting(env_id: str, keywords: Any) -> tuple[str, str]:
    """An env and its keywords that differ from the defaults. A referral agent of the paper does not plan for a horizon."""
    entry = catalog.find(env_id)
    defaults = {name: setting.default for name, setting in entry.config_class().settings().items()}
    changed = {name: value for name, value in keywords.items() if value != defaults.get(name)}
    return env_id, str(sorted(item for item in changed.items() if item[0] != "horizon" or entry.family != "referral"))
