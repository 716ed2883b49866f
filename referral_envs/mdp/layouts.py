"""The generated problems. Each layout is a base MDP, which is then perturbed for each player within ε.

An instance's first players are the same whatever `n_players` is, and its base MDP is the same whatever ε is.
"""

import math
from typing import NamedTuple

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.toolkit import key, uniforms

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""An `MdpProblem`'s rewards, successors, chances and start."""

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""The grid world's actions, as rows and columns: up, right, down and left."""


class Sizes(NamedTuple):
    """H, S and A, and the most states that can follow any one state."""

    horizon: int
    n_states: int
    n_actions: int
    n_successors: int


class Layout:
    """The draws for one instance, and the perturbations that layouts share."""

    def __init__(self, sizes: Sizes, n_players: int, epsilon: float, instance: int) -> None:
        self.sizes, self.n_players, self.epsilon, self.instance = sizes, n_players, epsilon, instance
        self.pairs = sizes[:3]

    @staticmethod
    def sized(horizon: int | None, n_states: int | None, n_actions: int | None) -> Sizes:
        """The sizes, given those that the user has set."""
        raise NotImplementedError

    def arrays(self) -> Arrays:
        """Every player's MDP."""
        raise NotImplementedError

    def uniform(self, what: str, *shape: int) -> np.ndarray:
        """Draws from [0, 1)."""
        return uniforms(key("mdp", what, self.instance), shape)

    def dirichlet(self, what: str, *shape: int) -> np.ndarray:
        """Dirichlet(½) rows. A Gamma(½) draw is half the square of a Box–Muller normal."""
        radius, angle = -np.log1p(-self.uniform(what, *shape)), np.pi * self.uniform(f"{what} angle", *shape)
        gammas = radius * np.cos(angle) ** 2 + 1e-300
        return gammas / gammas.sum(axis=-1, keepdims=True)

    def mixed(self, chances: np.ndarray, n_actions: int) -> np.ndarray:
        """The base kernel, with weight ε/2H on each player's own: any two then differ by at most ε/H in L1."""
        horizon, n_states, _, n_successors = self.sizes
        own = self.dirichlet("own kernel", self.n_players, horizon, n_states, n_actions, n_successors)
        return chances + self.epsilon / (2 * horizon) * (own - chances)

    def sparse(self, rewards: np.ndarray, successors: np.ndarray, chances: np.ndarray) -> Arrays:
        """A task that starts in state 0. Each player's rewards shrink by up to the share ε, so zeros stay zeros."""
        rewards = rewards * (1 - self.epsilon * self.uniform("own rewards", self.n_players, *self.pairs))
        successors = np.broadcast_to(successors, (*self.pairs[:2], self.sizes.n_successors))
        return rewards, successors, self.mixed(chances, self.sizes.n_actions), 1.0 * (np.arange(self.pairs[1]) == 0)

    def dense(self, rewards: np.ndarray, chances: np.ndarray) -> Arrays:
        """A task in which any state may come first, and any may follow any."""
        horizon, n_states, _ = self.pairs
        successors = np.broadcast_to(np.arange(n_states), (horizon, n_states, n_states))
        return (
            rewards,
            successors,
            np.broadcast_to(chances, (*rewards.shape, n_states)),
            np.full(n_states, 1 / n_states),
        )


class Random(Layout):
    """Uniform mean rewards, moved by up to ε/2 for each player, and Dirichlet(½) transitions."""

    @staticmethod
    def sized(horizon: int | None, n_states: int | None, n_actions: int | None) -> Sizes:
        return Sizes(horizon or 5, n_states or 5, n_actions or 4, n_states or 5)

    def arrays(self) -> Arrays:
        shifts = self.epsilon * (self.uniform("own rewards", self.n_players, *self.pairs) - 0.5)
        rewards = np.clip(self.uniform("rewards", *self.pairs) + shifts, 0, 1)
        return self.dense(rewards, self.mixed(self.dirichlet("kernel", *self.sizes), self.sizes.n_actions))


class Opposed(Layout):
    """In each state one action is best for the even players and another for the odd, by ε. The rest pay under half.

    Transitions do not depend on the action, so any policy that the two groups share loses at least ε/2 a step.
    """

    BEST = 0.95
    """Rewards near 1 vary little, so that a player can tell the two actions apart within a run."""

    @staticmethod
    def sized(horizon: int | None, n_states: int | None, n_actions: int | None) -> Sizes:
        _need(n_actions != 1, "opposed", "n_actions of at least 2")
        return Random.sized(horizon, n_states, n_actions)

    def arrays(self) -> Arrays:
        horizon, n_states, _ = self.pairs
        best = max(self.BEST, self.epsilon)
        ranks = self.uniform("order", *self.pairs).argsort(axis=-1, kind="stable")
        groups = np.arange(self.n_players).reshape(-1, 1, 1, 1) % 2
        poor = (best - self.epsilon) / 2 * self.uniform("rewards", *self.pairs)
        rewards = np.where(ranks < 2, best - self.epsilon * (ranks != groups), poor)
        return self.dense(rewards, self.mixed(self.dirichlet("kernel", horizon, n_states, 1, n_states), 1))


class RiverSwim(Layout):
    """A chain. Action 0 drifts left to a small reward; action 1 swims against the current to a large one."""

    @staticmethod
    def sized(horizon: int | None, n_states: int | None, n_actions: int | None) -> Sizes:
        n_states = n_states or 6
        horizon = horizon or math.ceil(n_states * 10 / 3)
        _need(n_actions in (None, 2), "riverswim", "n_actions of 2")
        _need(n_states >= 2, "riverswim", "n_states of at least 2")
        _need(horizon >= n_states, "riverswim", f"a horizon of at least {n_states}, to reach the far end")
        return Sizes(horizon, n_states, 2, 3)

    def arrays(self) -> Arrays:
        n_states = self.sizes.n_states
        successors = np.clip(np.arange(n_states)[:, None] + (-1, 0, 1), 0, n_states - 1)
        chances = np.tile([[1.0, 0.0, 0.0], [0.05, 0.6, 0.35]], (n_states, 1, 1))
        chances[0, 1], chances[-1, 1] = (0.0, 0.4, 0.6), (0.4, 0.6, 0.0)
        rewards = np.zeros((n_states, 2))
        rewards[0, 0], rewards[-1, 1] = 0.005, 1.0
        return self.sparse(rewards, successors, chances)


class DeepSea(Layout):
    """Each step sinks a row and moves a column left or right. Only N moves to the right earn the treasure.

    Going right costs 0.01/N. That much is added to every reward, which puts them in [0, 1].
    """

    @staticmethod
    def sized(horizon: int | None, n_states: int | None, n_actions: int | None) -> Sizes:
        size = horizon or n_states or 10
        _need(n_actions in (None, 2), "deepsea", "n_actions of 2")
        _need(n_states in (None, size), "deepsea", "horizon and n_states to be equal: set just one")
        return Sizes(size, size, 2, 2)

    def arrays(self) -> Arrays:
        size = self.sizes.horizon
        goes_right = (self.uniform("order", size, size, 1) < 0.5) == np.arange(2)
        rewards = np.where(goes_right, 0.0, 0.01 / size)
        rewards[-1, -1, goes_right[-1, -1]] = 1.0
        successors = np.clip(np.arange(size)[:, None] + (-1, 1), 0, size - 1)
        return self.sparse(rewards, successors, 1.0 * np.stack([~goes_right, goes_right], axis=-1))


class GridWorld(Layout):
    """From one corner, around walls, to the far one, which holds the player and pays 1 a step.

    A move goes as meant with chance 0.9, and else in one of the other three directions.
    """

    @staticmethod
    def sized(horizon: int | None, n_states: int | None, n_actions: int | None) -> Sizes:
        side = math.isqrt(n_states or 25)
        horizon = horizon or 3 * side
        _need(n_actions in (None, 4), "gridworld", "n_actions of 4")
        _need(side >= 2 and n_states in (None, side**2), "gridworld", "n_states to be a square: 4, 9, 16, 25 …")
        _need(horizon >= 2 * side - 1, "gridworld", f"a horizon of at least {2 * side - 1}, to reach the far corner")
        return Sizes(horizon, side**2, 4, 4)

    def walls(self) -> np.ndarray:
        """Side × side: each cell is a wall with chance 0.3, except along one shortest path to the far corner."""
        side = math.isqrt(self.sizes.n_states)
        walls = self.uniform("walls", side, side) < 0.3
        down = self.uniform("path", 2 * side - 2).argsort(kind="stable") < side - 1
        walls[0, 0] = walls[down.cumsum(), (~down).cumsum()] = False
        return walls

    def arrays(self) -> Arrays:
        walls, states = self.walls(), np.arange(self.sizes.n_states)[:, None]
        side = len(walls)
        rows, columns = np.clip(np.divmod(states, side) + np.transpose(MOVES)[:, None], 0, side - 1)
        at_goal = states == side**2 - 1
        stays = walls[rows, columns] | walls.reshape(-1, 1) | at_goal
        chances = np.where(np.eye(4), 0.9, 0.1 / 3)
        return self.sparse(1.0 * at_goal, np.where(stays, states, rows * side + columns), chances)


LAYOUTS: dict[str, type[Layout]] = {
    "random": Random,
    "riverswim": RiverSwim,
    "deepsea": DeepSea,
    "gridworld": GridWorld,
    "opposed": Opposed,
}


def _need(holds: bool, layout: str, what: str) -> None:
    if not holds:
        raise InputError(f"the layout {layout!r} needs {what}")
