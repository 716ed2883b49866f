"""The figure of `Results.plot`: learning curves, or a metric against a swept name."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from referral_envs.agents.sources import Math, labelled
from referral_envs.core.errors import InputError, unknown
from referral_envs.evaluation import statistics
from referral_envs.evaluation.entries import Entry
from referral_envs.evaluation.frames import Frames
from referral_envs.reports import plots
from referral_envs.reports.looks import styles

Panel = tuple[str, int, Callable[[Axes], None]]
"""A title, a number of lines, and what draws them."""


def figure(results: Frames, metric: str | None, x: str | None, at: int | None, given: Any) -> Figure:
    """On the user's axes it keeps their style, and has a title only if there are several."""
    known = {entry: entry.metrics if x else entry.names("curve")[1:] for entry in results.entries}
    entries = [entry for entry in known if (metric or "regret") in known[entry]]
    if not entries:
        raise unknown("metric", metric, dict.fromkeys(name for names in known.values() for name in names))
    if x is None and at is not None:
        raise InputError("at picks the checkpoint of a plot against a swept name: give x too")
    if x is not None and x not in results.swept:
        raise unknown("swept name", x, results.swept) if results.swept else InputError("x needs results of a sweep")
    looks = styles(results.entries)
    panels = _sweeps(entries, metric or "regret", x, at, looks) if x else _curves(entries, metric, looks, given is None)

    def draw(whole: Figure, places: list[Axes]) -> Figure:
        for axes, (title, _, fill) in zip(places, panels, strict=True):
            fill(axes)
            if given is None or len(places) > 1:
                axes.set_title(title, parse_math=False, usetex=False)
        return whole

    if given is None:
        return plots.styled(lambda: draw(*plots.grid(len(panels), max(size for _, size, _ in panels))))()
    places = list(np.ravel(given))
    if len(places) != len(panels) or not all(isinstance(axes, Axes) for axes in places):
        raise InputError(f"ax must be {len(panels)} of Matplotlib's axes, one for each panel; select() leaves fewer")
    return draw(places[0].get_figure(root=True), places)


def _label(entry: Entry, text: str) -> str:
    return Math(text) if entry.math else text


def _curves(entries: list[Entry], metric: str | None, looks: dict[str, Any], may_add: bool) -> list[Panel]:
    """A panel for each task, and for a single referral task one for its accuracy or reward too."""
    shown = [(task, metric or "regret") for task in dict.fromkeys(entry.task.name for entry in entries)]
    if may_add and metric is None and len(shown) == 1 and entries[0].task.family == "referral":
        binary = all(
            "accuracy" in entry.metrics and np.array_equal(entry.metric("accuracy"), entry.metric("reward"))
            for entry in entries
        )
        shown.insert(0, (shown[0][0], "net" if "net" in entries[0].metrics else "accuracy" if binary else "reward"))
    panels: list[Panel] = []
    for task, name in shown:
        lines = [
            (_label(entry, entry.agent), entry, looks[entry.agent]) for entry in entries if entry.task.name == task
        ]
        panels.append((task, len(lines), functools.partial(plots.draw_curves, labelled=lines, metric=name)))
    return panels


def _sweeps(entries: list[Entry], metric: str, x: str, at: int | None, looks: dict[str, Any]) -> list[Panel]:
    """A panel for each point of the env's other swept keywords, and a line for each agent and its other swept settings."""
    for task in (entry.task for entry in entries if at is not None and at not in entry.task.at):
        raise unknown("checkpoint", at, map(str, task.at))
    values = list(dict.fromkeys(entry.point[x] for entry in entries if x in entry.point))
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    places = {value: value if numeric else place for place, value in enumerate(sorted(values) if numeric else values)}
    grouped: dict[str, dict[str, list[Entry]]] = {}
    for entry in entries:
        of_env = entry.task.about.get("swept", {})
        title = ", ".join(f"{name}={value}" for name, value in of_env.items() if name != x)
        label = labelled(entry.series or entry.agent, {name: value for name, value in entry.swept.items() if name != x})
        line = grouped.setdefault(title if of_env else entry.task.name, {}).setdefault(_label(entry, label), [])
        if any(other.point.get(x) == entry.point.get(x) for other in line):
            raise InputError(f"{label} has several results for one value of {x}: select the tasks of one sweep")
        line.append(entry)

    def draw(axes: Axes, by_label: dict[str, list[Entry]]) -> None:
        lines = []
        for label, own in by_label.items():  # an agent with no such setting is a level line
            points = [(places[value], each) for value in places for each in own if each.point.get(x, value) == value]
            ends = np.array([statistics.interval(each.metric(metric, at), each.shared(metric)) for _, each in points])
            look = looks[own[0].agent] | ({"marker": "o", "markersize": 4} if x in own[0].point else {})
            lines.append((label, [place for place, _ in points], tuple(ends.T), look))
        plots.draw_lines(axes, lines)
        plots.label_metric(axes, metric)
        axes.set_xlabel(x, parse_math=False, usetex=False)
        if not numeric:
            axes.set_xticks(list(places.values()), [*map(str, places)], parse_math=False, usetex=False)
        elif 0 < 50 * min(values) <= max(values):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        elif all(isinstance(value, int) for value in values):
            axes.locator_params(axis="x", integer=True)

    return [(title, len(lines), functools.partial(draw, by_label=lines)) for title, lines in grouped.items()]
