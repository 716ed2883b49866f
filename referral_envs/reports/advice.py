"""A table's advice as text: what the results assume, who should get what, and what that gains."""

import pandas as pd

from referral_envs.evaluation import summary
from referral_envs.evaluation.frames import Frames
from referral_envs.evaluation.routes import ADVISER, SINGLE
from referral_envs.reports.metrics import number


def notes(results: Frames) -> list[str]:
    """How the data were read, and what the figures assume: a line each."""
    several = len(results.tasks) > 1
    lines = [
        f"{name}: " * several + note for name, task in results.tasks.items() for note in task.about.get("notes", ())
    ]
    return [" ".join(line.split()) for line in lines]


def verdict(results: Frames) -> list[str]:
    """What following the advice gains over the best single expert on held-out tasks, if one task has both."""
    if len(results.tasks) != 1 or not {ADVISER, SINGLE} <= set(results.agents):
        return []
    pair = results.select(agent=[ADVISER, SINGLE])
    task, scores = pair.entries[0].task, pair.entries[0].names("score")
    if "holdout_reward" not in scores:
        return []
    metric = "holdout_net" if "holdout_net" in scores else "holdout_reward"
    means = {entry.agent: number(metric, entry.metric(metric).mean()) for entry in pair.entries}
    row = pair.compare(metric, against=ADVISER).iloc[0]
    sign = 1 if summary.more_is_better(metric, task) else -1
    gain, (low, high) = sign * row["difference"], sorted(sign * row[f"difference_{end}"] for end in ("low", "high"))
    what = "net of cost" if metric == "holdout_net" else "in reward"
    text = f"Held out, routing by topic has {means[ADVISER]} {what}, and the best single expert {means[SINGLE]}."
    if pd.isna(low):
        return [f"{text} One split cannot show whether they differ."]
    if low == high == 0:
        return [f"{text} Routing gains nothing."]
    decimals = len(means[ADVISER].partition(".")[2])
    gain, start, end = (f"{round(each, decimals) + 0.0:+,.{decimals}f}" for each in (gain, low, high))
    finding = "Routing wins" if low > 0 else "Routing loses" if high < 0 else "Routing is not shown to be better"
    return [f"{text} {finding}: the gain is {gain}, with a 95% interval from {start} to {end}."]


def remarks(results: Frames) -> list[str]:
    """The notes, and then the verdict."""
    return notes(results) + verdict(results)


def evidence(rows: pd.DataFrame) -> pd.DataFrame:
    """Advised routes, or the experts' means, for reading."""
    table = pd.DataFrame(index=rows.index)
    for name in rows.columns.drop(["agent", "mean_high"], errors="ignore"):
        if name == "mean_low":
            ends = zip(rows["mean_low"], rows["mean_high"], strict=True)
            table["95% interval"] = [
                "" if pd.isna(a) else f"{number('mean', a)} to {number('mean', b)}" for a, b in ends
            ]
        else:
            table[name] = ["" if pd.isna(cell) else _cell(name, cell) for cell in rows[name]]
    return table


def _cell(column: str, value: object) -> str:
    if column == "clear":
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0%}" if column == "agreement" else number(column, value)
    return f"{value:,}" if column == "rows" else str(value)
