"""An env's checked keywords, and what tells one of its runs from another."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

from referral_envs.core.errors import InputError
from referral_envs.core.settings import Settings, Within
from referral_envs.system.limits import check_memory

FIRST_TEST_INSTANCE = 10**9
"""Instances below this are for training: envs draw from them, and so does `tune`. `evaluate` plays those from here."""

Instance = Annotated[int, Within(0, 2**63 - 1)]


class Run(NamedTuple):
    """One learning run. Times are in the family's unit."""

    instance: int
    """Draw the problem from this."""
    seed: int
    """Draw the luck from this."""
    checkpoints: tuple[int, ...]
    end: int
    """When the run stops. That may be before the horizon, which agents still plan for."""
    length: int
    """How long agents are told that the run is."""


class Config(Settings):
    """Data alone. A subclass's annotated attributes with defaults are the keywords, and its `prepare` sets the sizes."""

    time_unit = "rounds"
    episodic: ClassVar[bool] = False
    """Whether a learning run is many episodes. In an env, such a run has no end."""
    private: ClassVar[tuple[str, ...]] = ()
    """Keywords that would give the truth away."""

    instance: Instance | None = None
    horizon: int

    n_seats: int
    n_actions: int
    observation_size: int
    n_contexts = 1
    n_features = 0
    one_problem = False
    """Whether every instance is the same problem, as when the user supplies it."""
    nondeterministic = False
    """Whether a seed does not decide the rewards."""
    has_accuracy = True
    """Whether each result counts as a success or a failure."""

    def __init__(self, /, **keywords: Any) -> None:
        self.given = frozenset(keywords)
        self.configure(keywords)
        for name in {self.private} if isinstance(self.private, str) else set(self.private) - set(self.settings()):
            raise InputError(f"private must be a tuple of {type(self).__name__}'s keywords, and {name!r} does not fit")
        self._public = [name for name in self.settings() if name not in ("instance", *self.private)]
        self.prepare()
        check_memory(*self.footprint())

    def prepare(self) -> None:
        """Check the keywords against each other, read any data, and set the sizes."""
        raise NotImplementedError

    def agree(self, keyword: str, size: int, source: str) -> None:
        """Take a size from the user's data, unless a keyword says otherwise."""
        if keyword in self.given and getattr(self, keyword) != size:
            raise InputError(f"{keyword} is {getattr(self, keyword)}, but {source} has {size}: leave {keyword} out")
        setattr(self, keyword, size)

    def params(self) -> dict[str, Any]:
        """What agents are told."""
        return {name: getattr(self, name) for name in self._public}

    def about(self) -> dict[str, Any]:
        """What results keep of the user's data, as plain JSON. Under "notes" go sentences that are shown above them."""
        return {}

    def accuracy(self, hits: Any, chances: Any) -> Any:
        """An episode's share of successes, or NaN where there is no such thing."""
        return hits / (chances + (chances == 0)) if self.has_accuracy else hits * math.nan

    def footprint(self) -> tuple[float, str]:
        """Roughly the bytes that one run with an agent takes, and the sizes that decide it, in words."""
        sizes = self.n_seats, self.n_contexts, self.n_actions
        return 80 * sizes[0] * sizes[1] * sizes[2], "{:,} seats × {:,} contexts × {:,} actions".format(*sizes)

    @property
    def state_size(self) -> int:
        """The size of `Simulation.state`."""
        return self.n_seats * self.observation_size

    @property
    def agent_names(self) -> list[str]:
        """The seats' names in PettingZoo."""
        return [f"player_{seat}" for seat in range(self.n_seats)]

    def continues(self, pinned: bool) -> bool:
        """Whether an unseeded reset goes on with the same run, given whether `instance` is pinned."""
        return self.episodic

    def length(self, episodes: int | None = None) -> int:
        """The length of a learning run."""
        if episodes is not None:
            raise InputError(f"episodes is for MDPs; here the keyword horizon sets the number of {self.time_unit}")
        return self.horizon

    def how_to_lengthen(self) -> str:
        """For a message: what makes a run longer."""
        return "raise episodes" if self.episodic else "raise the keyword horizon"
