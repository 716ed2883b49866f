"""The table of gaps closed: how far each agent gets from the best single expert toward the best on each task."""

import pandas as pd

from referral_envs.evaluation.frames import Frames
from referral_envs.reports.metrics import number

TITLE = "Gap closed in %, from the best single expert (0) to the best on each task (100). In brackets: PAR10, or the reward."
ENDS = {"(best single expert)": ("single", 0.0), "(best on each task)": ("best", 1.0)}
_COLUMNS = ["task", "agent", "gap_closed", "gap_closed_low", "gap_closed_high", "metric", "value"]


def rows(results: Frames) -> pd.DataFrame:
    """A row for each task that has a gap, and each agent or end of it. `value` is that of the `metric` that it is in."""
    found = []
    for name, task in results.tasks.items():
        if "gap_closed" in results.select(name).entries[0].names("curve"):
            ends, summary = task.about["gap"], results.select(name).summary()
            last = summary[summary["at"] == task.at[-1]].assign(value=summary[ends["metric"]]).to_dict("records")
            whole = task.at[-1] == ends["tasks"]  # otherwise each run meets other tasks, and has ends of its own
            last += [
                {"agent": end, "gap_closed": share, "value": ends[key] if whole else None}
                for end, (key, share) in ENDS.items()
            ]
            found += [row | {"task": name, "metric": ends["metric"]} for row in last]
    return pd.DataFrame(found, columns=_COLUMNS)


def table(results: Frames) -> pd.DataFrame:
    """Agents × tasks as text, by their mean over the tasks."""
    found = rows(results)
    if found.empty:
        return pd.DataFrame()
    cells = [
        str(round(100 * row.gap_closed)) + ("" if pd.isna(row.value) else f" ({number(row.metric, row.value)})")
        for row in found.itertuples()
    ]
    wide = found.assign(cell=cells).pivot(index="agent", columns="task", values="cell")[found["task"].unique()]
    wide.columns = [f"{task} " if task in ("agent", "mean") else task for task in wide]
    means = found.pivot(index="agent", columns="task", values="gap_closed").mean(axis=1, skipna=False)
    wide.insert(0, "mean", ["" if pd.isna(mean) else str(round(100 * mean)) for mean in means])
    wide = wide.loc[means.sort_values(ascending=False, kind="stable").index].fillna("")
    return wide.map(lambda cell: cell.replace("-", "−")).reset_index()
