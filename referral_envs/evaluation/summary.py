"""One entry's metrics, run by run and as means with intervals."""

from typing import Any

import numpy as np

from referral_envs.evaluation import statistics
from referral_envs.evaluation.entries import Entry

SHARES = ("accuracy", "reward", "optimal_share", "holdout_reward", "holdout_accuracy")
"""The metrics that lie in [0, 1], and of which more is better."""
_COUNTS = ("decisions", "invalid", "holdout_tasks", "holdout_topics", "holdout_ratio")


def by_run(entry: Entry) -> dict[str, np.ndarray]:
    """Every metric as runs × checkpoints."""
    metrics = {name: entry.values(f"curve.{name}") for name in entry.names("curve")}
    for name in entry.names("score"):
        metrics[name] = np.full(metrics["at"].shape, np.nan)
        metrics[name][:, -1] = entry.metric(name)
    return metrics


def means(entry: Entry) -> dict[str, Any]:
    """The columns of `Results.summary`."""
    metrics = by_run(entry)
    columns: dict[str, Any] = {"at": metrics.pop("at")[0], "runs": entry.runs}
    for name, values in metrics.items():
        if name not in _COUNTS:
            ends = (
                np.clip(end, 0, 1 if name in SHARES else None)
                for end in statistics.interval(values, entry.overlap(name))
            )
            columns.update(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
    columns |= {name: metrics[name][0] for name in ("holdout_tasks", "holdout_topics") if name in metrics}
    return columns | {"invalid": metrics["invalid"].sum(axis=0) / np.maximum(metrics["decisions"].sum(axis=0), 1)}


def more_is_better(metric: str) -> bool:
    """Whether the agent with more of a metric does better."""
    return metric in SHARES
