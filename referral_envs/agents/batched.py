"""Agents that play many runs side by side: batched functions and classes, and Stable-Baselines3 models."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from referral_envs.agents.actions import as_integers
from referral_envs.core.public import Info, PublicState


def stacked(infos: Sequence[Info]) -> Info:
    """Some runs' infos as a dict of arrays. As in Gymnasium's vector envs, `_name` marks who has a key that some lack."""
    names = max(infos, key=len)
    if len(names) == len(min(infos, key=len)):
        return {name: np.array([info[name] for info in infos]) for name in names}
    found = {}
    for name, usual in names.items():
        has = np.array([name in info for info in infos])
        blank = None if has.all() else np.zeros_like(usual)
        found[name] = np.array([info.get(name, blank) for info in infos])
        found |= {} if blank is None else {f"_{name}": has}
    return found


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """On batches so small, PyTorch's threads only wait for each other, and might round otherwise."""
    torch: Any = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 1
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


class BatchedPlayer:
    """A user's batched agent, which is shown only what its `sharing` allows. `build(seat)` makes one.

    Where all seats move at once, each has an agent of its own unless it is "all". On a network one agent plays every seat.
    In a one-seat env there is `only` that seat's.
    """

    def __init__(self, public: PublicState, sharing: str, build: Callable[[int | None], Any], only: int | None) -> None:
        self.public, self.blanks = public, sharing == "none"
        self.by_seat = public.simultaneous and (sharing != "all" or only is not None)
        self.seats = [only] if only is not None or not self.by_seat else list(range(public.n_seats))
        self.learners = [*map(build, self.seats)]
        self.learns = hasattr(self.learners[0], "observe")

    def act(self, observations: np.ndarray, infos: Sequence[Info], starts: np.ndarray) -> np.ndarray:
        """Runs × movers actions."""
        public, joint = self.public, self.public.simultaneous and not self.by_seat
        shape = (len(infos), public.n_seats) if joint else (len(infos),)
        chosen = [
            as_integers(learner.act(*self._view(observations, infos, place)), shape, public.n_actions)
            for place, learner in enumerate(self.learners)
        ]
        return np.column_stack(chosen)

    def observe(self, observations: np.ndarray, rewards: np.ndarray, infos: Sequence[Info]) -> None:
        """What each run's step returned."""
        for place, learner in enumerate(self.learners if self.learns else ()):
            seen, info = self._view(observations, infos, place)
            learner.observe(seen, info["rewards"][:, self.seats[place]] if self.by_seat else rewards.copy(), info)

    def _view(self, observations: np.ndarray, infos: Sequence[Info], place: int) -> tuple[np.ndarray, Info]:
        rows = observations.reshape(len(infos), len(self.learners), -1)[:, place].copy()
        if self.blanks and self.by_seat:
            seen, infos = zip(
                *map(self.public.own_view, rows, infos, [self.seats[place] or 0] * len(infos)), strict=True
            )
            rows = np.array(seen)
        elif self.blanks:
            infos = [
                self.public.own_view(row, info, self.public.mover(info))[1]
                for row, info in zip(rows, infos, strict=True)
            ]
        return rows, stacked(infos)


class Alone:
    """A player of many runs, in a single one."""

    def __init__(self, player: Any, joint: bool) -> None:
        self.player, self.joint, self.fresh = player, joint, True
        self.learners = getattr(player, "learners", [])

    def act(self, observation: np.ndarray, info: Info) -> Any:
        with one_thread():
            actions = self.player.act(observation[None], [info | {"learning": True}], np.array([self.fresh]))[0]
        self.fresh = False
        return actions if self.joint else int(actions[0])

    def observe(self, observation: np.ndarray, reward: float, info: Info) -> None:
        if self.player.learns:
            self.player.observe(observation[None], np.array([reward]), [info | {"learning": True}])
