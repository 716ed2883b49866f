"""The picture of who should refer to whom."""

import functools

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from referral_envs.reports.plots import COLOURS, Plot, styled


@styled
def routes(table: pd.DataFrame, agent: str) -> Figure:
    """A grid of referrers by topics, coloured by whom to ask, and paler where fewer runs agree. At most 60 × 40 fit."""
    experts, topics = list(table["expert"].unique()[:60]), list(table["topic"].unique()[:40])
    shown = table[table["expert"].isin(experts) & table["topic"].isin(topics)]
    number = {name: place for place, name in enumerate(shown["refer_to"].value_counts().index)}
    short = functools.partial(_shortened, limit=42)
    size = 7.5 + 0.55 * len(topics), 2.2 + max(0.33 * len(experts), 0.2 * min(len(number), 60))
    figure = Plot(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    picture = np.ones((len(experts), len(topics), 4))
    for row in shown.itertuples():
        y, x, place = experts.index(row.expert), topics.index(row.topic), number[row.refer_to]
        picture[y, x] = matplotlib.colors.to_rgba(COLOURS[place % len(COLOURS)], 0.1 + 0.65 * row.agreement)
        axes.text(x, y, str(place + 1), ha="center", va="center")
    axes.imshow(picture, aspect="auto")
    axes.set_xticks(range(len(topics)), map(short, topics), rotation=35, ha="right")
    axes.set_yticks(range(len(experts)), map(short, experts))
    axes.grid(False)
    cut = "" if len(shown) == len(table) else f" (the first {len(experts)} experts and {len(topics)} topics)"
    figure.suptitle(f"Who refers to whom, as {agent} learned it{cut}. Paler: fewer runs agree.")
    names = list(number)[:60]
    patches = [matplotlib.patches.Patch(color=COLOURS[place % len(COLOURS)], alpha=0.75) for place in range(len(names))]
    labels = [f"{place + 1}  {short(name)}" for place, name in enumerate(names)]
    axes.legend(patches, labels, title="refer to", loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
    return figure


def _shortened(name: str, limit: int) -> str:
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[-limit // 2 + 1 :]}"
