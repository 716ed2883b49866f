"""Shows where the players are in their MDPs, how they got there, and what that has cost."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from referral_envs.core.metrics import REGRET
from referral_envs.mdp.rules import MdpSimulation
from referral_envs.toolkit import key, uniforms
from referral_envs.toolkit.pictures import draw_regret

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

N_SHOWN, STEPS_SHOWN = 30, 12
"""How many players are shown, and how many of their last steps are written out."""
_GOOD, _BAD = "#0072b2", "#d55e00"
_STORIES = {
    "random": "Random rewards and transitions.",
    "riverswim": "River swim: drifting to state 0 pays 0.005, and swimming upstream in the last state pays 1.",
    "deepsea": "Deep sea: going right (to a higher state) costs a little, but doing so at every step pays 1.",
    "gridworld": "Grid world: moves slip one time in ten, and each step in the far corner pays 1.",
    "opposed": "Opposed groups: even and odd players have different best actions, by a margin of ε.",
    None: "Your own rewards and transitions.",
}


def describe(simulation: MdpSimulation) -> str:
    """A line for each player with its way through this episode, under a map if the layout has one."""
    states, actions, gaps = _paths(simulation)
    first, lines = max(actions.shape[1] - STEPS_SHOWN, 0), [_headline(simulation)]
    if _layout(simulation) == "gridworld":
        walls = _walls(simulation)
        crowds = np.bincount(simulation.public.states, minlength=walls.size).reshape(walls.shape)
        cells = np.where(walls, "#", np.where(crowds, crowds.astype(str), ".")).tolist()
        cells[-1][-1] = f"[{cells[-1][-1]}]"
        lines += ["Players in each cell; # is a wall and [ ] the goal. States run row by row."]
        lines += ["".join(cell.center(5) for cell in row).rstrip() for row in cells]
    lines += ["state (action) next state …; + marks a reward, and ! an action that is not the player's best."]
    width = len(str(simulation.config.n_states - 1))
    for player, regret in enumerate(simulation.regrets[:N_SHOWN].sum(axis=1)):
        path = "… " * (first > 0) + f"{states[player, first]:>{width}}"
        for step in range(first, actions.shape[1]):
            marks = "+" * int(simulation.public.trajectory_rewards[player, step]) + "!" * int(gaps[player, step] > 0)
            path += f" ({actions[player, step]}){marks:<2} {states[player, step + 1]:>{width}}"
        lines.append(f"player {player:>2}  regret {regret:>9,.2f}   {path}")
    return "\n".join(lines)


def draw(simulation: MdpSimulation, figure: "Figure") -> None:
    """The players' paths over the states' true values, and the regret so far."""
    from matplotlib.collections import LineCollection

    world, regret = figure.subplots(1, 2, width_ratios=(2.7, 1))
    figure.subplots_adjust(left=0.06, right=0.98, top=0.82, bottom=0.18, wspace=0.28)
    figure.suptitle(_headline(simulation), fontsize=10, y=0.98)
    states, _, gaps = _paths(simulation)
    place = _draw_grid if _layout(simulation) == "gridworld" else _draw_layers
    points = place(simulation, world, states) + 0.6 * (uniforms(key("jitter"), (len(states), 1, 2)) - 0.5)
    shading = figure.colorbar(world.images[0], ax=world, fraction=0.04, pad=0.02)
    shading.set_label("V*: the reward to come under best play (hidden)", fontsize=8)
    moves = np.stack([points[:, :-1], points[:, 1:]], axis=2)
    for chosen, colour, label in ((gaps == 0, _GOOD, "best action"), (gaps > 0, _BAD, "worse action")):
        world.add_collection(LineCollection(list(moves[chosen]), colors=colour, linewidths=1, alpha=0.75, label=label))
    paid = points[:, :-1][simulation.public.trajectory_rewards[:N_SHOWN, : gaps.shape[1]] > 0]
    world.scatter(*paid.T, s=45, marker="*", color="#f0c000", edgecolors="#7a6000", lw=0.4, zorder=3, label="reward")
    world.scatter(*points[:, -1].T, s=28, color="black", edgecolors="white", lw=0.6, zorder=4, label="player")
    figure.legend(loc="lower left", bbox_to_anchor=(0.12, 0.01), ncols=4, fontsize=9, frameon=False)
    public = simulation.public
    now = public.episodes_done + public.step % public.horizon / public.horizon
    draw_regret(regret, *simulation.metrics.regret_parts(now, "pairs"), "episodes")
    for axes in figure.axes:
        axes.tick_params(labelsize=8)


def _draw_layers(simulation: MdpSimulation, axes: "Axes", states: np.ndarray) -> np.ndarray:
    """Each of these two draws a background, and returns where the states lie on it: players × steps × (x, y)."""
    values = np.pad(simulation.problem.values.mean(axis=0), ((0, 1), (0, 0)))
    axes.imshow(values.T, origin="lower", aspect="auto", cmap="Greens", vmin=0, alpha=0.5)
    axes.locator_params(integer=True, min_n_ticks=1)
    axes.set_xlabel("steps taken in this episode", fontsize=9)
    axes.set_ylabel("state", fontsize=9)
    return np.stack(np.broadcast_arrays(np.arange(states.shape[1]), states), axis=-1)


def _draw_grid(simulation: MdpSimulation, axes: "Axes", states: np.ndarray) -> np.ndarray:
    walls = _walls(simulation)
    values = simulation.problem.values[:, 0].mean(axis=0).reshape(walls.shape)
    axes.imshow(values, cmap="Greens", vmin=0, alpha=0.5)
    axes.imshow(np.ma.masked_array(walls, ~walls), cmap="Greys", vmin=0, vmax=1.4)
    axes.set(xticks=[], yticks=[])
    axes.set_xlabel("start at the top left, goal at the bottom right; grey: walls", fontsize=9)
    return np.stack(np.divmod(states, len(walls))[::-1], axis=-1)


def _headline(simulation: MdpSimulation) -> str:
    config, public = simulation.config, simulation.public
    players = f"{config.n_players:,} player{'s' * (config.n_players > 1)}"
    players += f" (the first {N_SHOWN} are shown)" * (config.n_players > N_SHOWN)
    lines = (
        f"{players} in MDPs within ε = {config.epsilon:g} of each other; trajectories are shared after each episode.",
        _STORIES[_layout(simulation)],
        f"Episode {public.episodes_done + (public.step < public.horizon):,}, {public.step} of {public.horizon} steps taken. "
        f"Collective regret so far: {simulation.metrics.totals[REGRET]:,.1f}.",
    )
    return "\n".join(textwrap.fill(line, 125) for line in lines)


def _layout(simulation: MdpSimulation) -> str | None:
    return None if simulation.config.one_problem else simulation.config.layout


def _paths(simulation: MdpSimulation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shown players' states, actions and gaps in this episode so far."""
    public = simulation.public
    before, actions = (
        array[:N_SHOWN, : public.step] for array in (public.trajectory_states, public.trajectory_actions)
    )
    players, steps = np.indices(actions.shape)
    gaps = simulation.problem.gaps[players, steps, before, actions]
    return np.column_stack([before, public.states[:N_SHOWN]]), actions, gaps


def _walls(simulation: MdpSimulation) -> np.ndarray:
    """The cells with no way out, except the goal."""
    successors = simulation.problem.successors[0]
    closed = (successors == np.arange(len(successors))[:, None]).all(axis=1)
    closed[-1] = False
    return closed.reshape(math.isqrt(len(closed)), -1)
