"""Reads a user's own MDPs, and checks that they are an ε-MPERL problem."""

import os
from typing import Any

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.mdp.layouts import Arrays
from referral_envs.system.limits import check_memory

_AXES = ("player", "step", "state", "action", "next state")
_SUM_SLACK, _BOUND_SLACK = 1e-5, 2e-7  # what rounding to float32 can do


def read(rewards: Any, transitions: Any, start: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three keywords as checked arrays. Without `start`, every state is as likely to come first."""
    if rewards is None or transitions is None:
        raise InputError("your own MDPs need both rewards and transitions")
    rewards = _shares(rewards, "rewards", _AXES[:4])
    transitions = _distributions(transitions, "transitions", _AXES)
    n_states = rewards.shape[2]
    start = np.full(n_states, 1 / n_states) if start is None else _distributions(start, "start", ("state",))
    for name, array, shape in (("transitions", transitions, (*rewards.shape, n_states)), ("start", start, (n_states,))):
        if array.shape != shape:
            raise InputError(f"{name} must have the shape {shape} to go with rewards, not {array.shape}")
    return rewards, transitions, start


def sparse(rewards: np.ndarray, transitions: np.ndarray, start: np.ndarray, whole: bool) -> Arrays:
    """The same MDPs: unless kept `whole`, with only those next states that some player and action can reach."""
    reached = transitions.any(axis=(0, 3)) | whole
    successors = np.argsort(~reached, axis=-1, kind="stable")[..., : reached.sum(axis=-1).max()]
    return rewards, successors, np.take_along_axis(transitions, successors[None, :, :, None], axis=-1), start


def least_epsilon(rewards: np.ndarray, chances: np.ndarray) -> float:
    """The least ε that `check_similar` allows."""
    apart = [np.abs(chances[:player] - chances[player]).sum(axis=-1).max() for player in range(1, len(chances))]
    return float(max(np.ptp(rewards, axis=0).max(), rewards.shape[1] * max(apart, default=0)))


def check_similar(rewards: np.ndarray, chances: np.ndarray, epsilon: float) -> None:
    """Raise unless any two players' rewards are within ε and their transitions within ε/H in L1."""
    horizon, spreads = rewards.shape[1], np.ptp(rewards, axis=0)
    pair = np.unravel_index(spreads.argmax(), spreads.shape)
    players = sorted(int(pick(rewards[:, *pair])) for pick in (np.argmin, np.argmax))
    needed, what = spreads[pair], f"rewards differ by {spreads[pair]:.6g}, more than epsilon = {epsilon:g}"
    broken = needed > epsilon + _BOUND_SLACK
    for player in range(1, len(chances)):
        distances = np.abs(chances[:player] - chances[player]).sum(axis=-1)
        worst = np.unravel_index(distances.argmax(), distances.shape)
        if distances[worst] > epsilon / horizon + _BOUND_SLACK and horizon * distances[worst] > needed:
            broken, needed, players, pair = True, horizon * distances[worst], [int(worst[0]), player], worst[1:]
            what = f"transitions differ by {distances[worst]:.6g} in L1, more than epsilon / H = {epsilon / horizon:g}"
    if broken:
        raise InputError(
            f"for players {players[0]} and {players[1]} at {_place(_AXES[1:], pair)}, {what}: "
            f"these arrays need an epsilon of {np.ceil(needed * 1e6 - 0.01) / 1e6:.12g}"
        )


def _shares(source: Any, name: str, axes: tuple[str, ...]) -> np.ndarray:
    """A new array of numbers in [0, 1], from nested lists, an array, or a .npy or .json file."""
    try:
        array = np.asarray(_load(source, name) if isinstance(source, str | os.PathLike) else source)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be an array of numbers, with lists of equal length on each axis") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold only numbers")
    if array.ndim != len(axes) or not array.size:
        raise InputError(f"{name} must be {' × '.join(f'{axis}s' for axis in axes)}, but its shape is {array.shape}")
    check_memory(40.0 * array.size, f"{name} of shape {array.shape}")
    array = np.array(array, np.float64, order="C")
    outside = ~((array >= 0) & (array <= 1 + _BOUND_SLACK))
    if outside.any():
        place = np.unravel_index(outside.argmax(), array.shape)
        raise InputError(f"{name} must lie in [0, 1], but is {array[place]} at {_place(axes, place)}")
    return np.minimum(array, 1.0, out=array)


def _distributions(source: Any, name: str, axes: tuple[str, ...]) -> np.ndarray:
    array = _shares(source, name, axes)
    sums = array.sum(axis=-1, keepdims=True)
    errors = np.abs(sums - 1)
    if errors.max() > _SUM_SLACK:
        place = np.unravel_index((errors > _SUM_SLACK).argmax(), sums.shape)
        where = f" at {_place(axes, place[:-1])}" * (array.ndim > 1)
        raise InputError(f"{name} must sum to 1, but the sum is {sums[place]:.6g}{where}")
    return array / np.where(errors > 1e-12, sums, 1.0)


def _load(source: str | os.PathLike[str], name: str) -> Any:
    from referral_envs.readers import files

    path = files.as_path(source)
    if files.kind(path) == ".json":
        return files.read_json(path)
    if files.kind(path) != ".npy":
        raise InputError(f"{name} must be an array, nested lists, or a .npy or .json file, not {path}")
    with files.reading(f"{name}: {path}", Exception):  # NumPy lets its header parser's errors through
        return np.lib.format.open_memmap(path, mode="r")


def _place(axes: tuple[str, ...], index: tuple[Any, ...]) -> str:
    return ", ".join(f"{axis} {number}" for axis, number in zip(axes, index, strict=False))
