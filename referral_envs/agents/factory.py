"""One agent as a user gave it, ready to be built afresh for each run."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import json
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from referral_envs._jit.fingerprint import fingerprint, generators_in
from referral_envs._jit.layout import reread
from referral_envs.agents import models, sources
from referral_envs.agents.batched import Alone, BatchedPlayer
from referral_envs.agents.compiled import Stepwise
from referral_envs.agents.registry import families_of, name_of
from referral_envs.core.agent import SHARING, CompiledAgent, Oracle, Spec
from referral_envs.core.errors import InputError, unknown
from referral_envs.core.family import Game
from referral_envs.core.settings import Setting
from referral_envs.core.simulation import Simulation
from referral_envs.toolkit import key


class AgentSource:
    """A registered name with optional settings, a file or module and a name in it, a class, a function or a model."""

    label: str
    settings: dict[str, Any]
    is_math: bool

    def __init__(self, agent: Any, label: str | None = None, /, **settings: Any) -> None:
        if isinstance(agent, AgentSource):
            vars(self).update(vars(agent), settings=agent.settings | settings, swept={}, series="", is_guest=False)
            self.label = sources.labelled(agent.label, settings) if label is None else label
            self.is_math = isinstance(label, sources.Math) or (label is None and agent.is_math and not agent.swept)
            vars(self).pop("generators", None)
            return
        while isinstance(agent, functools.partial) and not agent.args and not vars(agent):
            agent, settings = agent.func, agent.keywords | settings
        self.swept: dict[str, Any] = {}
        self.series, self.is_math = "", isinstance(label, sources.Math)
        """Its point of a sweep, the label that it has without that, and whether that label is mathematics."""
        self.source: str | None = None
        self.origin: str | None = None
        """The source, in words that hold on any machine."""
        self.by_value = False
        """Whether a pickle holds the loaded agent, and not only where to load it from."""
        self._given = agent
        self.settings = settings
        if isinstance(agent, str):
            source, typed = sources.parse_agent(agent)
            self.source, self.settings = sources.absolute(source), typed | settings
            self._content = sources.read(self.source)
            self.origin = sources.portable(self.source, self._content)
        named = agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
        self.label = sources.labelled(named, settings) if label is None else label
        self.is_guest = False
        """Whether the user has added it to a suite."""
        for target in self.targets:
            self._check(target)
        self.code = self.digest()
        """`digest` as it was at the start."""

    def varied(self, settings: dict[str, Any], point: dict[str, Any]) -> "AgentSource":
        """The agent with further settings, at a point of a sweep that has these names and values."""
        other = AgentSource(
            self, sources.labelled(self.label, dict(zip(settings, point.values(), strict=True))), **settings
        )
        other.swept, other.series, other.is_math = point, self.label, self.is_math
        return other

    def declared(self, family: str) -> dict[str, Setting]:
        """Its settings: a compiled agent's annotated attributes, or the arguments after a class's or a function's first two."""
        target = self._for(family)
        if models.is_model(target) or (isinstance(target, type) and issubclass(target, CompiledAgent)):
            return (models.ModelSettings if models.is_model(target) else target).settings()
        try:
            signature = inspect.signature(target, eval_str=True)
        except NameError:  # an annotation that only type checkers can read
            signature = inspect.signature(target)
        named = [
            each
            for each in list(signature.parameters.values())[2:]
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
        return {
            each.name: Setting(each.name, Any if each.annotation is each.empty else each.annotation, each.default)
            for each in named
        }

    def __repr__(self) -> str:
        return f"<agent {self.label}>"

    def digest(self) -> str:
        """A digest of the agent's code and data, as this process has them now; for a model, of its weights too."""
        try:
            return fingerprint([_digest(target) for target in self.targets])
        except RecursionError:  # too tangled to vouch for, so its runs are never reused
            return secrets.token_hex()

    @functools.cached_property
    def targets(self) -> list[Any]:
        """What plays: one class, function or model, or under a registered name one for each of some families."""
        return [self._given] if self.source is None else sources.load(self.source, self._content)

    @functools.cached_property
    def generators(self) -> list[Any]:
        """The random generators that it holds, or that its code names."""
        with contextlib.suppress(RecursionError):
            return [
                each
                for part in (*self.targets, self.settings)
                if not models.is_model(part)
                for each in generators_in(part)
            ]
        return []

    def __getstate__(self) -> dict[str, Any]:
        left_out = ("generators",) if self.by_value else ("generators", "targets")
        given = models.for_playing(self._given) if models.is_model(self._given) else self._given
        return {name: value for name, value in self.__dict__.items() if name not in left_out} | {"_given": given}

    def plays(self, family: str) -> bool:
        """Whether it says that it plays a family."""
        return any(family in families_of(target) for target in self.targets)

    def factory(self, game: Game) -> "AgentFactory":
        """The agent for one env. Whatever can be refused before a run is refused here."""
        return AgentFactory(self.label, self._for(game.family.name), self.settings, game)

    def bare(self, spec: Spec, seed: int) -> CompiledAgent:
        """A compiled agent with no env, ready for its first turn."""
        target = self._for(spec.family)
        if not (isinstance(target, type) and issubclass(target, CompiledAgent)) or issubclass(target, Oracle):
            raise InputError(
                f"{self.label!r} needs an env: only a compiled agent that is no oracle plays from a Spec alone"
            )
        try:
            agent = target(spec, seed, **self.settings)
        except AttributeError as error:
            raise InputError(f"{self.label!r} cannot be built: {error}") from error
        agent.start()
        return agent

    def _for(self, family: str) -> Any:
        for target in self.targets:
            if family in families_of(target):
                return target
        families = [family for target in self.targets for family in families_of(target)]
        raise InputError(f"the agent {self.label!r} plays {' and '.join(families)} envs, not {family} ones")

    def _check(self, target: Any) -> None:
        if isinstance(target, type):
            if issubclass(target, CompiledAgent):
                for name in {"observe", "update"} & set(dir(target)) if target.learn is CompiledAgent.learn else ():
                    raise InputError(f"{self.label!r} has {name} but no learn(self, feedback), so it would never learn")
            elif not all(
                callable(getattr(target, name, None)) for name in ("act", "observe")[: 2 - _is_batched(target)]
            ):
                raise InputError(
                    f"the agent class {self.label!r} needs act(observation, info) and observe(observation, reward, info)"
                )
        elif not (callable(target) or models.is_model(target)):
            hint = ": pass its class, so that every run gets a fresh one" if hasattr(target, "act") else ""
            raise InputError(f"{self.label!r} is not an agent's name or class, a function or an SB3 model{hint}")
        elif not models.is_model(target):
            try:
                copy.deepcopy((target, self.settings))
            except (TypeError, copy.Error) as error:
                raise InputError(
                    f"every run needs a fresh copy of {self.label!r} ({error}): pass a class or a function"
                ) from error


class AgentFactory:
    """Builds one agent afresh for each run of one game."""

    def __init__(self, label: str, target: Any, settings: dict[str, Any], game: Game) -> None:
        self.label, self.target, self.game = label, target, game
        self._by_row: dict[str, np.ndarray] = {}
        self.is_compiled = isinstance(target, type) and issubclass(target, CompiledAgent)
        self.is_model = models.is_model(target)
        self.is_batched = self.is_model or (_is_batched(target) and not self.is_compiled)
        self.sees_truth = self.is_compiled and issubclass(target, Oracle)
        self.settings = self._checked(settings)
        self.sharing: str = self.settings.get("sharing", getattr(target, "sharing", "all"))
        if self.is_model:  # a policy with no memory knows what its observation shows: on a network, its own feedback
            models.plays_one_seat(target, game)
            self.sharing = "all" if game.simultaneous or models.is_recurrent(target) else "none"
        if self.sharing not in SHARING:
            raise InputError(f"the agent {label!r} declares an {unknown('sharing', self.sharing, SHARING)}")
        is_enforced = (
            self.sharing == "all" or game.simultaneous or (self.sharing == "none" and not hasattr(target, "observe"))
        )
        if self.is_batched and not is_enforced:
            raise InputError(
                f"one batched {label!r} plays every seat here, so its sharing is all, or none if it has no observe"
            )

    def of(self, *simulations: Simulation) -> "AgentFactory":
        """For runs whose problems were drawn by the user's generators. Agents are told their keywords: a batch, by row."""
        if not self.game.config.generators:
            return self
        other = copy.copy(self)
        other.game, told = Game(self.game.family, simulations[0].config), [each.config.params() for each in simulations]
        varying = told[0].keys() - self.game.config.params().keys() if self.is_batched else ()
        other._by_row = {name: np.array([each[name] for each in told]) for name in varying}
        return other

    def _checked(self, settings: dict[str, Any]) -> dict[str, Any]:
        try:
            if self.is_compiled:
                settings = self.target.resolved(settings, "setting")
                self.target.check(self.game.spec(self.game.config.length()), settings)
                return settings
            if self.is_model:
                return models.checked_settings(self.target, settings)
            inspect.signature(self.target).bind(None, None, **settings)
        except InputError as error:
            raise InputError(f"agent {self.label!r}: {error}") from error
        except TypeError as error:
            form = "built as Agent(spec, seed)" if isinstance(self.target, type) else "called as f(observation, info)"
            raise InputError(f"agent {self.label!r} must be {form}, with its settings as keywords: {error}") from error
        return settings

    @functools.cached_property
    def is_ours(self) -> bool:
        """Whether it is one of the reference agents."""
        return self.is_compiled and self.target.__module__.startswith("baselines.") and bool(name_of(self.target))

    def identity(self, origin: str | None) -> str:
        """What plays, whatever its label and however it was given: "diel", "diel,c=0.5" or "mine:Agent"."""
        defaults = self.target.resolved({}, "setting") if self.is_compiled else {}
        changed = {name: value for name, value in self.settings.items() if (name, value) not in defaults.items()}
        kind = self.target if hasattr(self.target, "__qualname__") else type(self.target)
        name = name_of(self.target) or origin or f"{kind.__module__}:{kind.__qualname__}"
        texts = {
            name: value if isinstance(value, str) else json.dumps(value, default=_named)
            for name, value in changed.items()
        }
        return ",".join([name, *(f"{name}={texts[name]}" for name in sorted(texts))])

    def compiled(self, length: int, seed: int, truth: Callable[[], Simulation]) -> CompiledAgent:
        """A fresh compiled agent, for a run of this length. Only an oracle is given the `truth`."""
        try:
            agent = self.target(self.game.spec(length), seed, **self.settings)
        except AttributeError as error:
            if not self.game.config.generators or self.game.config.is_drawn:
                raise
            raise InputError(f"{error}, since that follows from each draw: reset the env first, or set it") from error
        if self.sees_truth:
            agent.truth = truth()
        return agent

    def stepwise(self, length: int, seed: int, truth: Callable[[], Simulation]) -> Any:
        """A fresh agent with `act(observation, info)` and `observe(observation, reward, info)` that plays all seats."""
        game = self.game
        if self.is_compiled:
            build = functools.partial(self.compiled, length, seed, truth)
            return Stepwise(game.public(length), build, truth if self.sees_truth else None)
        if self.is_batched:
            return Alone(self.player(length, [seed]), game.simultaneous)
        if self.sharing == "all":
            return self._learner(length, seed, None)
        return game.family.team(game.public(length), self.sharing, functools.partial(self._learner, length, seed))

    def seated(self, length: int, seed: int, seat: int) -> Any:
        """A fresh agent, not a compiled one, that plays one seat."""
        return Alone(self.player(length, [seed], seat), False) if self.is_batched else self._learner(length, seed, seat)

    def player(self, length: int, seeds: list[int], seat: int | None = None) -> Any:
        """A batched agent or a model, ready to play a run for each seed: all of its seats, or the given one."""
        if self.is_model:
            return models.ModelPlayer(
                self.target, self.game, seeds, self.game.n_movers if seat is None else 1, **self.settings
            )
        build = functools.partial(self._learner, length, seeds[0], seeds=seeds)
        return BatchedPlayer(self.game.public(length), self.sharing, build, seat)

    def _learner(self, length: int, seed: int, seat: int | None, seeds: Sequence[int] = ()) -> Any:
        settings = copy.deepcopy(self.settings)
        if not isinstance(self.target, type):
            return _Function(copy.deepcopy(self.target), settings, self.is_batched)  # a plain function is its own copy
        own_seed, *own = (each if seat is None else key("seat", each, seat) % 2**32 for each in (seed, *seeds))
        spec = self.game.spec(length, seat)
        spec = dataclasses.replace(spec, seeds=tuple(own), params=spec.params | self._by_row)
        spec.action_space.seed(own_seed)
        return self.target(spec, own_seed, **settings)


def with_settings(agent: Any, /, **settings: Any) -> AgentSource:
    """Any agent with these settings, as in `with_settings("ucbv", theta=0.5)`. It goes wherever an agent does."""
    return AgentSource(agent, **settings)


def _is_batched(target: Any) -> bool:
    return bool(getattr(target, "batched", False))


def _named(value: Any) -> str:
    return f"{sources.shown(value)}@{fingerprint(value)[:8]}"


def _digest(target: Any) -> str:
    if isinstance(target, type) and issubclass(target, CompiledAgent):
        return reread(target)
    if models.is_model(target) and hasattr(target, "policy"):  # the rest of it is for training, or shows in a replay
        return fingerprint(type(target)) + fingerprint(target.policy)
    return fingerprint(target)


class _Function:
    """A function learns, if at all, from the next call's arguments."""

    def __init__(self, function: Callable[..., Any], settings: dict[str, Any], batched: bool) -> None:
        self.function, self.act = function, functools.partial(function, **settings) if settings else function
        if not batched:
            self.observe = _ignore

    def __getattr__(self, name: str) -> Any:
        if name in ("metrics", "probability"):
            return getattr(self.function, name)
        raise AttributeError(name)


def _ignore(observation: np.ndarray, reward: float, info: dict[str, Any]) -> None:
    pass
