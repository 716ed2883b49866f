"""A bandit run as text and as a picture. Both show the truth, which agents do not see."""

from typing import TYPE_CHECKING

import numpy as np

from referral_envs.bandit.rules import BanditSimulation
from referral_envs.core.metrics import REGRET
from referral_envs.toolkit.pictures import draw_regret

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHOWN = np.s_[:30, :12]
"""The players and arms that fit."""


def describe(simulation: BanditSimulation) -> str:
    """A table of pulls, with a row for each player and a column for each arm."""
    problem, public = simulation.problem, simulation.public
    pulls, best, means = simulation.pulls[SHOWN], problem.gaps[SHOWN] == 0, problem.means[:, SHOWN[1]]
    regrets, n_arms = simulation.details()["players"]["regret"], pulls.shape[1]
    rows = [["arm", *(f"{arm} " for arm in range(n_arms)), "", ""]]
    rows += [[name, *(f"{mean:.2f} " for mean in row), "", ""] for name, row in _extremes(means)]
    rows += [["subpar", *("yes " if flag else "no " for flag in problem.subpar[:n_arms]), "last round", "regret"]]
    for player, counts in enumerate(pulls):
        cells = [f"{count:,}{'*' if flag else ' '}" for count, flag in zip(counts, best[player], strict=True)]
        last = f"arm {public.actions[player]} paid {public.rewards[player]:.3g}" if public.actions[player] >= 0 else "-"
        rows.append([f"player {player}", *cells, last, f"{regrets[player]:,.1f}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        " ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], np.add(widths[1:], 1))]).rstrip() for row in rows
    ]
    legend = (
        "Each player's pulls of each arm; * marks its best arm. A subpar arm lies over 5ε below some player's best."
    )
    return "\n".join([_headline(simulation), legend, *table])


def draw(simulation: BanditSimulation, figure: "Figure") -> None:
    """The true means, each player's pulls, and the regret so far."""
    problem, pulls = simulation.problem, simulation.pulls[SHOWN]
    means = problem.means[SHOWN]
    truth, counts, regret = figure.subplots(1, 3, width_ratios=(4, 4, 2.6))
    figure.subplots_adjust(left=0.06, right=0.98, top=0.82, bottom=0.14, wspace=0.24)
    figure.suptitle(_headline(simulation), fontsize=10, y=0.98)
    shades = (means - means.min()) / (np.ptp(means) or 1) if simulation.config.gaussian else means
    _grid(
        truth,
        shades,
        [f"{mean:.2f}".lstrip("0") if 0 <= mean <= 1 else f"{mean:.3g}" for mean in means.flat],
        "Greens",
        problem.subpar,
    )
    truth.set_title("True mean reward (hidden)\nboxed: the player's best arm", fontsize=9)
    truth.set_ylabel("player", fontsize=9)
    _box(truth, np.argwhere(problem.gaps[SHOWN] == 0), "black")
    shares = pulls / np.maximum(simulation.pulls.sum(axis=1, keepdims=True)[SHOWN], 1)
    _grid(counts, np.sqrt(shares), [_short(int(count)) for count in pulls.flat], "Blues", problem.subpar)
    counts.set_title("Pulls so far\nboxed: the last round's", fontsize=9)
    _box(counts, np.argwhere(simulation.public.actions[SHOWN[0], None] == np.arange(pulls.shape[1])), "#e69f00")

    draw_regret(regret, *simulation.metrics.regret_parts(simulation.public.round, "arms"), "rounds")


def _headline(simulation: BanditSimulation) -> str:
    config, (n_players, n_arms) = simulation.config, simulation.pulls[SHOWN].shape
    cut = f" (the first {n_players} and {n_arms} are shown)" * (n_players * n_arms < simulation.pulls.size)
    return (
        f"{config.n_players:,} players, {config.n_arms:,} arms{cut}. "
        f"Players' means for an arm differ by at most ε = {config.epsilon:g}.\n"
        f"Round {simulation.public.round:,} of {config.horizon:,}: "
        f"collective regret {simulation.metrics.totals[REGRET]:,.1f}"
    )


def _extremes(means: np.ndarray) -> list[tuple[str, np.ndarray]]:
    return [("highest mean", means.max(axis=0)), ("lowest mean", means.min(axis=0))]


def _grid(axes: "Axes", shades: np.ndarray, texts: list[str], colours: str, subpar: np.ndarray) -> None:
    axes.imshow(shades, cmap=colours, vmin=0, vmax=1.15, aspect="auto")
    for ((player, arm), shade), text in zip(np.ndenumerate(shades), texts, strict=True):
        axes.text(arm, player, text, ha="center", va="center", fontsize=6.5, color="white" if shade > 0.7 else "black")
    axes.set_yticks(range(shades.shape[0]))
    axes.set_xticks(range(shades.shape[1]))
    axes.tick_params(labelsize=7, length=0)
    for label, flag in zip(axes.get_xticklabels(), subpar, strict=False):
        label.set(color="#d55e00" if flag else "#0072b2", fontsize=9, fontweight="bold")
    axes.set_xlabel("arm (red: subpar, over 5ε below some player's best)", fontsize=8)


def _box(axes: "Axes", cells: np.ndarray, colour: str) -> None:
    from matplotlib.patches import Rectangle

    for player, arm in cells:
        axes.add_patch(Rectangle((arm - 0.47, player - 0.45), 0.94, 0.9, fill=False, edgecolor=colour, linewidth=1.4))


def _short(count: int) -> str:
    """A count in four characters."""
    size, unit = (1e6, "M") if count >= 999_500 else (1e3, "k")
    return str(count) if count < 1000 else f"{count / size:.{int(count < 9.95 * size)}f}{unit}"
