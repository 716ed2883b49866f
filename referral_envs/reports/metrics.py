"""Metrics as text."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

_PERCENT = ("accuracy", "holdout_accuracy", "optimal_share", "gap_closed")
_LEADING = ("holdout_net", "holdout_reward", "holdout_accuracy", "holdout_par10", "holdout_cost")


def number(metric: str, value: float) -> str:
    """A metric's value with the digits that matter."""
    if metric in _PERCENT:
        return f"{100 * value:.2f}"
    decimals = max(0, 2 - math.floor(math.log10(abs(value)) + 1e-9)) if value else 0
    if metric.endswith(("reward", "net", "mean")):
        decimals = min(max(decimals - 1, 3), 6) if abs(value) > 1e-9 else 3
    return f"{value:,.{min(decimals, 12)}f}"


def estimate(row: Any, metric: str) -> str:
    """A summary row's mean ± the larger side of its interval, or nothing if the row has none."""
    mean, half = row[metric], max(row[f"{metric}_high"] - row[metric], row[metric] - row[f"{metric}_low"])
    if math.isnan(mean):
        return ""
    text = number(metric, mean)
    decimals, scale = len(text.partition(".")[2]), 100 if metric in _PERCENT else 1
    return text if math.isnan(half) else f"{text} ± {scale * half:,.{decimals}f}"


def heading(metric: str) -> str:
    """A metric's name, with its unit."""
    return f"{metric} %" if metric in _PERCENT else metric


def summary(rows: pd.DataFrame, swept: Sequence[str] = ()) -> pd.DataFrame:
    """A summary with each metric and its interval in one cell."""
    metrics = [name for name in rows if f"{name}_low" in rows and name not in _LEADING]
    table = rows[[name for name in ("task", "agent", *swept, "at") if name in rows]]
    table = table.astype(object).map(
        lambda cell: "" if pd.isna(cell) else f"{cell:.12g}" if isinstance(cell, float) else str(cell)
    )
    for metric in metrics:
        table[heading(metric)] = [estimate(row, metric) for row in rows.to_dict("records")]
    if len(rows) and rows["invalid"].any():
        table["invalid %"] = [f"{100 * share:.2f}" for share in rows["invalid"]]
    if "holdout_topics" in rows and rows["holdout_topics"].min() < 1:  # the others have too few tasks to split
        table["holdout covers"] = [
            "" if math.isnan(share) else f"{share:.0%} of topics" for share in rows["holdout_topics"]
        ]
    for place, metric in enumerate(name for name in _LEADING if name in rows):
        table.insert(
            2 + len(swept) + place, heading(metric), [estimate(row, metric) for row in rows.to_dict("records")]
        )
    return table
