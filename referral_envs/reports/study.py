"""A `Study` for reading: its verdict, its tables, its picture and its page."""

import base64
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from referral_envs.experts.notes import assumptions
from referral_envs.reports.metrics import number
from referral_envs.reports.pages import templates
from referral_envs.serving.study import MIXTURE, ONE_TRY, ROUTER, SINGLE, Gain, Saving, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELLED = 12


def verdict(study: Study) -> list[str]:
    """Whether routing is worth it, and then what it gains and saves."""
    gain, options = study.gains[SINGLE], study.options
    rows = study.policies.set_index(["kind", "name"]).loc["policy"]
    column, what = ("net", "net of cost") if options.cost_weight else ("reward", "in reward")
    saves = not options.cost_weight and not options.max_cost and any(map(_is_real, study.savings))
    stand_in = f" (and the next best on the {1 - study.covers:.0%} of tasks where it has no rows)"
    single = study.single + stand_in * (study.covers < 1 - 1e-9)
    worst = study.table.reward_range[0]
    if gain.low > 0 and options.max_cost and MIXTURE in study.gains and study.gains[MIXTURE].low <= 0:
        lead = "Splitting the tasks between experts is worth it, but a random split may do as well as routing."
    elif gain.low > 0:
        lead = "Routing is worth it."
    elif saves:
        lead = "Routing does not raise the reward, but it saves cost."
    elif study.covers < 0.9:
        lead = "Follow the routes: the best expert has no rows on many of the tasks."
    else:
        lead = (
            f"Routing is not worth it{' on this evidence' * (gain.high > 0.01 * abs(study.rival['reward'] - worst))}: "
        )
        lead += f"give every task to {single}." if study.told_apart else "the experts cannot be told apart."
    rival = f"the best single expert{' within that cost' * bool(options.max_cost)}, {single}"
    ours, theirs = number("reward", rows.loc[ROUTER, column]), number("reward", study.rival[column])
    what += " (lower is better)" * (study.table.span < 0)
    lines = [
        lead,
        f"On tasks that it was not fitted to, the router has {ours} {what}, and {rival}, has {theirs}: {_gain(gain)}.",
    ]
    if "par10" in rows:
        best = study.policies[study.policies["kind"] == "expert"].nsmallest(1, "par10").iloc[0]
        ours, theirs = (number("par10", each) for each in (rows.loc[ROUTER, "par10"], best["par10"]))
        lines.append(
            f"By PAR10, where a failure counts as ten cutoffs, it has {ours}; the best expert, {best['name']}, has {theirs}."
        )
    if options.max_cost:
        lines.append(
            f"The router costs {number('cost', rows.loc[ROUTER, 'cost'])} a task, of the {options.max_cost:g} allowed."
        )
        if MIXTURE in study.gains:
            lines.append(
                f"Against a random mixture of experts that costs as much, it has {_gain(study.gains[MIXTURE])}."
            )
    if ONE_TRY in study.gains:
        lines.append(
            f"The router may ask a second expert. Against routing with one try, that is {_gain(study.gains[ONE_TRY])}."
        )
    return lines + list(_savings(study))


def _is_real(saving: Saving) -> bool:
    return saving.over_mixture.low > 0 and saving.cost < saving.expert_cost


def _gain(gain: Gain) -> str:
    if gain.low == gain.high == 0:
        return "no gain, since the choices are the same"
    decimals = len(number("reward", max(abs(gain.low), abs(gain.high))).partition(".")[2])
    value, low, high = (f"{round(each, decimals) + 0.0:+,.{decimals}f}" for each in (gain.value, gain.low, gain.high))
    return f"a gain of {value}, with a 95% interval from {low} to {high}".replace("-", "−")


def _savings(study: Study) -> Iterator[str]:
    if not study.mixtures.empty and not any(saving.margin == 0 for saving in study.savings):
        yield f"No routing was found that reaches the reward of {study.mixtures['expert'].iloc[-1]}, the best expert."
    for saving in study.savings:
        if saving.margin and saving.cost >= 0.9 * study.savings[0].cost and not study.savings[0].margin:
            continue
        goal = f"To come within {saving.margin:g} of" if saving.margin else "To reach"
        theirs = f"{number('cost', saving.expert_cost)} for {saving.expert}, the cheapest expert that does"
        text = f"{goal} the best expert's reward, routing costs {number('cost', saving.cost)} a task, against {theirs}"
        if saving.cost >= 0.995 * saving.expert_cost:
            yield f"{text}: it saves nothing."
        else:
            doubt = "" if _is_real(saving) else ", but is not shown to beat a random mixture of experts at that cost"
            yield f"{text}: it saves {min(1 - saving.cost / saving.expert_cost, 0.99):.0%}{doubt}."


def notes(study: Study) -> list[str]:
    """How the table was read, and what the figures assume."""
    table, options = study.table, study.options
    folds = f"ASlib's own {study.n_folds}" if study.own_folds else f"{study.n_folds} random"
    experts = f"{len(table.experts):,} expert" + "s" * (len(table.experts) > 1)
    lines = [
        f"{len(table.reward):,} results of {experts} on {len(table.sample.task_group):,} tasks"
        + f" in {len(table.topics):,} topics" * (len(table.topics) > 1),
        *table.reading,
        *assumptions(table, options.cost_weight),
        f"The tasks were split into {folds} folds, and each fold was routed by what the others showed.",
    ]
    if study.router.state.harsh:
        lines.append(
            "With features, run times are routed for the lowest PAR10, in which a failure counts as ten cutoffs."
        )
    if table.features is not None and table.features.seconds is not None:
        lines.append("The router's runs are charged for working out the features, and single experts' are not.")
    if study.checker is None:
        return [*lines, "Each task has one try."]
    errors = "accepts {:.4g}% of wrong answers and rejects {:.4g}% of right ones".format(
        *(100 * x for x in study.checker)
    )
    return [
        *lines,
        f"In a cascade, a → b, the second is asked if the checker rejects the first. It is free, and {errors}.",
    ]


def tables(study: Study) -> dict[str, pd.DataFrame]:
    """Each table as text, by its title."""
    found = {"Who should get what, by the whole table": _text(study, study.routes)}
    if study.table.features is not None:
        shares = study.shares[study.shares > 0].sort_values(ascending=False, kind="stable")
        title = "With features the choice goes task by task. Each expert's share of the held-out tasks"
        found[title] = _text(study, shares.rename_axis("expert").reset_index(name="share"))
    policies = study.policies.drop(columns=["kind", *["covers"] * bool((study.policies["covers"] == 1).all())])
    return found | {"Per task, on tasks that were held out": _text(study, policies)}


def _text(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    hidden = ["reward_high", *["cost"] * (study.table.cost is None), *["net"] * (not study.options.cost_weight)]
    table = pd.DataFrame(index=frame.index)
    for name in frame.columns.drop(hidden, errors="ignore"):
        if name == "reward_low":
            ends = zip(frame[name], frame["reward_high"], strict=True)
            table["95% interval"] = [
                "" if pd.isna(a) else f"{number('reward', a)} to {number('reward', b)}" for a, b in ends
            ]
        else:
            table[name.replace("_", " ")] = ["" if pd.isna(cell) else _cell(name, cell) for cell in frame[name]]
    return table


def _cell(column: str, value: Any) -> str:
    if column in ("share", "covers", "gap_closed"):
        return f"{round(value, 2) + 0.0:.0%}".replace("-", "−")
    return number(column, value) if isinstance(value, float) else f"{value:,}" if column == "rows" else str(value)


def figure(study: Study) -> "Figure":
    """With costs, the frontier. Without, each policy and expert with its interval."""
    from referral_envs.reports import plots

    @plots.styled
    def draw() -> "Figure":
        rows = study.policies.head(20)
        found = plots.Plot(figsize=(8.4, 1 + 0.27 * len(rows) if study.frontier.empty else 5), layout="constrained")
        (_draw_intervals(found.subplots(), rows) if study.frontier.empty else _draw_frontier(found.subplots(), study))
        return found

    return draw()


def _short(name: str) -> str:
    return name if len(name) <= 32 else f"{name[:12]}…{name[-19:]}"


def _draw_intervals(axes: Any, rows: pd.DataFrame) -> None:
    places, colours = np.arange(len(rows)), np.where(rows["kind"] == "policy", "#1f83c8", "#555555")
    axes.hlines(places, rows["reward_low"], rows["reward_high"], colours)
    axes.scatter(rows["reward"], places, color=colours, zorder=3)
    axes.set_yticks(places, [*map(_short, rows["name"])])
    axes.set(xlabel="reward per task, with its 95% interval", ylim=(len(rows) - 0.5, -0.5))


def _draw_frontier(axes: Any, study: Study) -> None:
    frontier, mixtures, policies = study.frontier, study.mixtures, study.policies
    axes.plot(frontier["cost"], frontier["reward"], ".-", color="#1f83c8", label="routing, with its 95% interval")
    axes.fill_between(
        frontier["cost"], frontier["reward_low"], frontier["reward_high"], color="#1f83c8", alpha=0.15, linewidth=0
    )
    if len(mixtures) > 1:
        places, corners = np.linspace(0, len(mixtures) - 1, 300 * (len(mixtures) - 1) + 1), np.arange(len(mixtures))
        line = (np.interp(places, corners, mixtures[name]) for name in ("cost", "reward"))
        axes.plot(*line, "--", color="#909090", label="random mixtures of experts")
    experts = policies[(policies["kind"] == "expert") & (policies["covers"] == 1)]
    axes.scatter(experts["cost"], experts["reward"], color="#d9730d", zorder=3, label="single experts")
    axes.scatter(
        *policies.iloc[0][["cost", "reward"]], 170, "none", edgecolors="#222222", zorder=4, label="the saved router"
    )
    costs = np.concatenate([experts["cost"], frontier["cost"]])
    if costs.min() > 0 and costs.max() > 20 * costs.min():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(
            lambda cost, _: f"{cost:g}" if cost >= 1 else np.format_float_positional(cost, 12, trim="-")
        )
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.margins(x=0.06, y=0.1)
    axes.set(xlabel="cost per task", ylabel="reward per task" + " (lower is better)" * (study.table.span < 0))
    axes.figure.legend(loc="outside lower center", ncols=4)
    _label(
        axes, experts if len(experts) <= _MOST_LABELLED else experts[experts["name"].isin(mixtures.get("expert", ()))]
    )


def _label(axes: Any, experts: pd.DataFrame) -> None:
    """Each name goes in the first place near its point that lies within the axes and clear of the other names."""
    axes.figure.draw_without_rendering()
    taken: list[Any] = []
    for name, cost, reward in experts[["name", "cost", "reward"]].to_numpy():
        for right, down in ((side, down) for down in (13, -8, 24, -19) for side in (True, False)):
            offset, align = (5 if right else -5, -down), "left" if right else "right"
            text = axes.annotate(
                _short(name), (cost, reward), offset, textcoords="offset points", ha=align, size=9, color="#8a4600"
            )
            text.set(in_layout=False, bbox={"color": "white", "alpha": 0.75, "pad": 0.5})
            box = text.get_window_extent()
            if axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max) and not box.count_overlaps(taken):
                taken.append(box)
                break
            text.remove()


def page(study: Study, title: str) -> str:
    """One self-contained page."""
    picture = io.BytesIO()
    figure(study).savefig(picture, format="png", dpi=150)
    content = {
        "verdict": verdict(study),
        "notes": notes(study),
        "tables": tables(study),
        "costs": not study.frontier.empty,
    }
    return (
        templates()
        .get_template("study.html.jinja")
        .render(title=title, picture=base64.b64encode(picture.getvalue()).decode(), **content)
    )
