"""The picture of who should refer to whom."""

import functools
import textwrap
from collections.abc import Mapping

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from referral_envs.evaluation.tasks import TaskInfo
from referral_envs.reports.looks import COLOURS
from referral_envs.reports.metrics import number
from referral_envs.reports.plots import Plot, styled

_MOST_TOPICS = 40


@styled
def picture(table: pd.DataFrame, agent: str, tasks: Mapping[str, TaskInfo]) -> Figure:
    """The routes of the first task that has any."""
    name = table["task"].iloc[0] if "task" in table and len(table) else next(iter(tasks))
    table, about = table[table["task"] == name] if "task" in table else table, tasks[name].about
    if "mean" not in table:
        return _grid(table, f"Who refers to whom, as {agent} learned it. Paler: fewer runs agree.")
    doubt = "" if about.get("told_apart", True) else " The experts cannot be told apart."
    if table["expert"].nunique() > 1 or not tasks[name].keywords.get("router"):
        return _grid(table, f"Whom to ask next, by the table's estimates. Paler: less sure.{doubt}")
    worst, best = about.get("reward_range", (0, 1))
    return _dispatch(table, f"Who should get each topic, by the table's estimates.{doubt}", best > worst)


def _dispatch(table: pd.DataFrame, title: str, more_is_better: bool) -> Figure:
    """A line for each topic, with the choice's mean and interval, the runner-up's mean, and the rest in words."""
    shown = table.head(_MOST_TOPICS)
    places, short = np.arange(len(shown)), functools.partial(_shortened, limit=36)
    figure = Plot(figsize=(12, 1.7 + 0.48 * len(shown)), layout="constrained")
    axes = figure.add_subplot()
    column, what = ("net", "mean reward, net of cost") if "net" in shown else ("mean", "mean reward")
    shift = shown[column] - shown["mean"]
    axes.hlines(places, shown["mean_low"] + shift, shown["mean_high"] + shift, COLOURS[0], linewidth=2, alpha=0.5)
    axes.plot(shown[column], places, "o", color=COLOURS[0], label="the choice, with its 95% interval")
    axes.plot(shown[f"runner_up_{column}"], places, "x", color=COLOURS[1], label="the runner-up")
    axes.set_yticks(places, map(short, shown["topic"]))
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=what + ", of which less is better" * (not more_is_better))
    for place, row in enumerate(shown.to_dict("records")):
        facts = [
            f"{row['rows']:,} row" + "s" * (row["rows"] != 1),
            *(f"{each} {number(each, row[each])}" for each in ("mean", "cost") if "cost" in row),
        ]
        if not pd.isna(row["runner_up"]):
            facts.append(f"{'ahead of' if row['clear'] else 'not clearly ahead of'} {short(row['runner_up'])}")
        for text, look in (
            (short(row["refer_to"]), {"va": "bottom", "weight": "bold"}),
            (", ".join(facts), {"va": "top", "size": 8.5, "color": "#555555"}),
        ):
            axes.text(1.02, place, text, look, transform=axes.get_yaxis_transform())
    figure.legend(loc="outside lower left", ncols=2)
    figure.suptitle(title + f" The first {len(shown)} topics." * (len(shown) < len(table)))
    return figure


def _grid(table: pd.DataFrame, title: str) -> Figure:
    """Referrers by topics, coloured by whom to ask, and paler where there is less agreement."""
    experts, topics = list(table["expert"].unique()[:60]), list(table["topic"].unique()[:_MOST_TOPICS])
    shown = table[table["expert"].isin(experts) & table["topic"].isin(topics)]
    numbers = {name: place for place, name in enumerate(shown["refer_to"].value_counts().index)}
    short = functools.partial(_shortened, limit=42)
    size = 7.5 + 0.55 * len(topics), 2.2 + max(0.33 * len(experts), 0.2 * min(len(numbers), 60))
    figure = Plot(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    cells = np.ones((len(experts), len(topics), 4))
    for row in shown.itertuples():
        y, x, place = experts.index(row.expert), topics.index(row.topic), numbers[row.refer_to]
        cells[y, x] = matplotlib.colors.to_rgba(COLOURS[place % len(COLOURS)], 0.1 + 0.65 * row.agreement)
        axes.text(x, y, str(place + 1), ha="center", va="center")
    axes.imshow(cells, aspect="auto")
    axes.set_xticks(range(len(topics)), map(short, topics), rotation=35, ha="right")
    axes.set_yticks(range(len(experts)), map(short, experts))
    axes.grid(False)
    cut = "" if len(shown) == len(table) else f" The first {len(experts)} experts and {len(topics)} topics."
    figure.suptitle(textwrap.fill(title + cut, int(10 * size[0])))
    names = list(numbers)[:60]
    patches = [matplotlib.patches.Patch(color=COLOURS[place % len(COLOURS)], alpha=0.75) for place in range(len(names))]
    labels = [f"{place + 1}  {short(name)}" for place, name in enumerate(names)]
    axes.legend(patches, labels, title="refer to", loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
    return figure


def _shortened(name: str, limit: int) -> str:
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[-limit // 2 + 1 :]}"
