"""The one table of ids. It drives registration, `referral-envs list`, the conformance tests and the docs.

Other packages add ids through the entry-point group `referral_envs.families`: an entry's name is the id, and its value
the `Family`. A family is imported only when one of its ids is used.
"""

import functools
import pkgutil
import warnings
from dataclasses import dataclass
from importlib import metadata
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from referral_envs.core.errors import InputError, unknown

if TYPE_CHECKING:
    from referral_envs.core.config import Config
    from referral_envs.core.family import Family, Game

GROUP = "referral_envs.families"


@dataclass
class EnvId:
    """One id."""

    id: str
    source: "str | Family"
    """Its family, or where that is: `module:NAME`."""
    step: str = ""
    """What one step is."""

    @functools.cached_property
    def record(self) -> "Family":
        """Import the family, and with it Numba."""
        from referral_envs.core.family import Family

        try:
            found = pkgutil.resolve_name(self.source) if isinstance(self.source, str) else self.source
        except Exception as error:
            raise InputError(f"the family of {self.id} cannot be loaded from {self.source}: {error!r}") from error
        if not isinstance(found, Family) or found.one_seat.get(self.id, self.id) not in found.envs:
            raise InputError(f"{self.source} is not a Family with the id {self.id}")
        return found

    @property
    def family(self) -> str:
        """Its family's name."""
        return self.record.name

    @property
    def one_seat(self) -> bool:
        """Whether the caller plays one seat, beside teammates."""
        return self.id in self.record.one_seat

    def config_class(self) -> type["Config"]:
        """What declares its keywords."""
        return self.record.envs[self.record.one_seat.get(self.id, self.id)]

    def game(self, keywords: dict[str, Any], in_rounds: bool = False) -> "Game":
        """The family with these keywords; if asked, in the form in which all seats move at once."""
        from referral_envs.core.family import Game

        return Game((in_rounds and self.record.rounds) or self.record, self.config_class()(**keywords))


_REFERRAL, _BANDIT, _MDP = (f"referral_envs.{name}.family:FAMILY" for name in ("referral", "bandit", "mdp"))
_MULTI_AGENT = (
    EnvId("ReferralNet-v0", _REFERRAL, "one referral, by whichever expert holds the task"),
    EnvId("ReferralTable-v0", _REFERRAL, "the same, with experts from your table"),
    EnvId("ReferralSAT-v0", _REFERRAL, "the same, with SAT solvers as experts"),
    EnvId("ReferralLLM-v0", _REFERRAL, "the same, with language models as experts"),
    EnvId("MultiplayerBandit-v0", _BANDIT, "one round of all players"),
    EnvId("MultiplayerMDP-v0", _MDP, "one time step of all players"),
)
_ONE_SEAT = (
    EnvId("ReferralExpert-v0", _REFERRAL, "one referral by one expert"),
    EnvId("BanditPlayer-v0", _BANDIT, "one pull by one player"),
    EnvId("MDPPlayer-v0", _MDP, "one time step of one player"),
)
BUILT_IN = tuple(each.id for each in (*_MULTI_AGENT, *_ONE_SEAT))
CATALOG: dict[str, EnvId] = {}


def find(env_id: str) -> EnvId:
    """The entry for an id, with or without the prefix `referral_envs:`."""
    name = str(env_id).removeprefix("referral_envs:")
    if name not in CATALOG:
        raise unknown("env", name, CATALOG)
    return CATALOG[name]


def resolved(env_id: str, keywords: dict[str, Any]) -> tuple[EnvId, dict[str, Any]]:
    """The entry and all the keywords for an id, which may be one that the user has registered with other defaults."""
    if env_id in CATALOG or env_id not in gymnasium.registry:
        return find(env_id), keywords
    env = gymnasium.make(env_id, disable_env_checker=True, **keywords)
    while isinstance(env, gymnasium.wrappers.OrderEnforcing | gymnasium.wrappers.PassiveEnvChecker):
        env = env.env
    if not hasattr(getattr(env.unwrapped, "session", None), "made_from"):
        raise InputError(f"{env_id} is no env of this suite, nor one of them with other defaults")
    if isinstance(env, gymnasium.Wrapper):
        raise InputError(
            f"{env_id} has the wrapper {type(env).__name__}, which cannot be played here: register it without"
        )
    inner, keywords = env.session.made_from  # type: ignore[attr-defined]
    return find(inner), dict(keywords)


def usable() -> list[EnvId]:
    """Every id whose family loads. One broken plug-in must not take the others with it."""
    found = []
    for entry in CATALOG.values():
        try:
            found += [entry] * bool(entry.record)
        except InputError as error:
            warnings.warn(str(error), stacklevel=2)
    return found


def families() -> dict[str, "Family"]:
    """Every family by name, the built-in ones first."""
    return {entry.family: entry.record for entry in usable()}


def register_family(family: "Family") -> None:
    """Register a family's ids in this process, as its package's entry points would."""
    for env_id in (*family.envs, *family.one_seat):
        if env_id not in CATALOG:
            _register(EnvId(env_id, family), env_id in family.envs)
        elif env_id in BUILT_IN:
            raise InputError(f"the id {env_id} is taken")
        else:  # as when a notebook's cell is run again
            CATALOG[env_id] = EnvId(env_id, family)


def register_all() -> None:
    """Register the built-in ids, and those of entry points."""
    for entry in (*_MULTI_AGENT, *_ONE_SEAT):
        _register(entry, entry in _MULTI_AGENT)
    for point in sorted(metadata.entry_points(group=GROUP), key=lambda point: point.name):
        try:
            _register(EnvId(point.name, point.value), True)
        except (InputError, gymnasium.error.Error) as error:
            warnings.warn(f"the family {point.value} is left out: {error}", stacklevel=2)


def _register(entry: EnvId, multi_agent: bool) -> None:
    """Put an id in Gymnasium's registry, and if it may be a multi-agent one in PettingZoo's."""
    if entry.id in gymnasium.registry:
        raise InputError(f"the id {entry.id} is taken")
    interfaces, named = "referral_envs.interfaces", {"env_id": entry.id}
    # The envs check their own call order and spaces, so Gymnasium's two default wrappers would only slow them.
    gymnasium.register(
        entry.id,
        f"{interfaces}.single:Env",
        vector_entry_point=f"{interfaces}.vector:VectorEnv",
        kwargs=named,
        order_enforce=False,
        disable_env_checker=True,
    )
    if multi_agent:
        pettingzoo.register("parallel", entry.id, f"{interfaces}.parallel:ParallelEnv", kwargs=named)
        pettingzoo.register("aec", entry.id, f"{interfaces}.aec:AECEnv", kwargs=named)
    CATALOG[entry.id] = entry
