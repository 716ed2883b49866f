"""The geometry of the report's charts. The page draws them as SVG, so that they stay sharp and legible at any width."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

LEFT, RIGHT, TOP, BOTTOM = 42, 348, 8, 208
"""The plotting area, within a view of 360 × 240."""
CROWD = 6
"""With more lines than this, bands are drawn only for some."""
NOTHING = 1e-9
"""Regret below this is rounding."""


class Series(NamedTuple):
    """One line, with a band if `low` and `high` are finite."""

    agent: str
    x: np.ndarray
    y: np.ndarray
    low: np.ndarray
    high: np.ndarray


class _Axis:
    def __init__(self, low: float, high: float, start: float, end: float, log: bool = False) -> None:
        self.log, self.start, self.end = log, start, end
        if log:
            self.low, self.high = math.log10(low) - 0.05, math.log10(high) + 0.05
            leads = (1,) if self.high - self.low > 2.5 else (1, 2, 5)
            ticks = [
                lead * 10.0**power for power in range(math.floor(self.low), math.ceil(self.high)) for lead in leads
            ]
            self.ticks = [tick for tick in ticks if self.low <= math.log10(tick) <= self.high]
            self.ticks = self.ticks or [float(f"{value:.2g}") for value in (low, high)]
        else:
            self.low, self.high = low, high if high > low else low + 1
            ticks = list(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(self.low, self.high))
            self.ticks = [tick for tick in ticks if self.low <= round(tick, 9) <= self.high]

    def place(self, values: Any) -> np.ndarray:
        scaled = np.log10(np.maximum(values, 1e-300)) if self.log else np.asarray(values, float)
        share = (scaled - self.low) / (self.high - self.low)
        return (self.start + (self.end - self.start) * np.clip(share, 0, 1)).round(1)

    def labels(self) -> list[tuple[float, str]]:
        texts = [
            EngFormatter(sep="")(tick) if abs(tick) >= 1000 else f"{round(tick, 9) + 0.0:g}" for tick in self.ticks
        ]
        return list(zip(self.place(self.ticks).tolist(), texts, strict=True))


def chart(series: Sequence[Series], log: bool) -> dict[str, Any]:
    """Ticks, and each series' points, for the template. The axes hold every line whole; a band may be cut off by them.

    On a log scale, a line begins at its first value above 0.
    """
    series = [Series(each.agent, *(part[(each.y > NOTHING) | (not log)] for part in each[1:])) for each in series]
    xs, ys = np.concatenate([each.x for each in series]), np.concatenate([each.y for each in series])
    top = min(float(np.nanmax([*ys, *(value for each in series for value in each.high)])), 3 * ys.max())
    floor = ys.min() if log else 0.0
    x, y = _Axis(min(xs.min(), 0), xs.max(), LEFT, RIGHT), _Axis(floor, top, BOTTOM, TOP, log)

    def points(across: np.ndarray, up: np.ndarray) -> str:
        return " ".join(f"{a:g},{b:g}" for a, b in zip(x.place(across), y.place(up), strict=True))

    lines = []
    for each in series:
        band = (
            f"{points(each.x, each.high)} {points(each.x[::-1], each.low[::-1])}" if np.isfinite(each.low).all() else ""
        )
        lines.append(
            {
                "agent": each.agent,
                "line": points(each.x, each.y),
                "band": band,
                "height": -each.y.mean() if not log else -each.y[-1],
                "end": points(each.x[-1:], each.y[-1:]).split(","),
            }
        )
    return {"x": x.labels(), "y": y.labels(), "lines": lines}
