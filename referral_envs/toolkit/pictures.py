"""What the families' pictures share."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_regret(axes: "Axes", at: np.ndarray, parts: dict[str, np.ndarray], unit: str) -> None:
    """The regret so far, as one or two stacked parts by their labels."""
    axes.stackplot(at, *parts.values(), labels=list(parts), colors=("#d55e00", "#0072b2")[-len(parts) :])
    axes.set(xlim=(0, max(at[-1], 1)), ylim=(0, 1.25 * max(sum(part[-1] for part in parts.values()), 1)))
    axes.set_title("Collective regret", fontsize=9)
    axes.set_xlabel(unit, fontsize=9)
    axes.tick_params(labelsize=7)
    axes.legend(fontsize=8, loc="upper left", frameon=False, reverse=True)
