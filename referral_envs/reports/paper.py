"""A paper's table: agents × tasks at one checkpoint, with the best in bold."""

import re

import numpy as np

from referral_envs.core.errors import InputError, unknown
from referral_envs.evaluation import statistics, summary
from referral_envs.evaluation.entries import Entry
from referral_envs.evaluation.frames import Frames
from referral_envs.reports import metrics
from referral_envs.reports.tables import in_latex, tabular

_LEGEND = (
    "Means over runs, with 95% intervals. Bold: the best, leaving out agents that see the truth.",
    "*: it beats every other in paired t-tests at 5%. Dagger: such a test cannot tell this one from the best.",
)


def latex(results: Frames, metric: str | None, at: int | None) -> str:
    """The metric is by default the held-out reward where all tasks have one, and else regret."""
    known = [entry.metrics for entry in results.entries]
    held = (
        name
        for name in ("holdout_net", "holdout_reward")
        if at is None and known and all(name in each for each in known)
    )
    metric = metric or next(held, "regret")
    if known and not any(metric in each for each in known):
        raise unknown("metric", metric, dict.fromkeys(name for each in known for name in each))
    for info in (info for info in results.tasks.values() if at is not None and at not in info.at):
        raise InputError(
            f"{info.name} has no checkpoint {at!r}, only {', '.join(map(str, info.at))}: give it as at in evaluate"
        )
    agents = {entry.agent: entry for entry in results.all_entries}
    tasks = dict.fromkeys(entry.task.name for entry in results.all_entries)
    cells = {
        (entry.agent, entry.task.name): "failed" if entry.failure else "unfinished" for entry in results.unfinished
    }
    cells |= {(entry.agent, entry.task.name): "" for entry in results.entries}
    for task in results.tasks:
        entries = [entry for entry in results.select(task).entries if metric in entry.metrics]
        cells |= {(agent, task): cell for agent, cell in _column(entries, metric, at).items()}
    rows = [["agent", *map(in_latex, tasks)]]
    for agent, entry in agents.items():
        parts = re.split(r"(\$[^$]+\$)", agent) if entry.math else [agent]
        name = "".join(part if place % 2 else in_latex(part) for place, part in enumerate(parts))
        rows.append([name, *(cells.get((agent, task), "not played") for task in tasks)])
    when = "at the end" if at is None else f"at {at:,}"
    about = [f"{' '.join(metrics.heading(metric).split())}, {when}. {_LEGEND[0]}".replace("^^", "^ ^"), _LEGEND[1]]
    return "".join(f"% {line}\n" for line in about) + tabular(rows, "l" + "r" * len(tasks))


def _column(entries: list[Entry], metric: str, at: int | None) -> dict[str, str]:
    values, cells = {entry.agent: entry.metric(metric, at) for entry in entries}, {}
    for entry in entries:
        ends = statistics.interval(values[entry.agent], entry.shared(metric))
        row = dict(zip((metric, f"{metric}_low", f"{metric}_high"), map(float, ends), strict=True))
        cells[entry.agent] = in_latex(metrics.estimate(row, metric).replace("-", "−"))
    rivals = [entry for entry in entries if not entry.bound and cells[entry.agent]]
    if len(rivals) < 2 or not summary.has_direction(metric):
        return cells
    sign = 1 if summary.more_is_better(metric, rivals[0].task) else -1
    best = max(rivals, key=lambda entry: sign * values[entry.agent].mean())
    mark = "$^{*}$"
    for entry in (entry for entry in rivals if entry is not best):
        n = min(entry.runs, best.runs)
        if not statistics.paired_t(values[entry.agent][:n] - values[best.agent][:n], entry.shared(metric)) < 0.05:
            is_equal = np.isclose(values[entry.agent].mean(), values[best.agent].mean(), rtol=1e-12, atol=0)
            cell, mark = cells[entry.agent], ""
            cells[entry.agent] = rf"\textbf{{{cell}}}" if is_equal else cell + r"$^{\dagger}$"
    return cells | {best.agent: rf"\textbf{{{cells[best.agent]}}}{mark}"}
