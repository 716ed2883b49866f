"""One agent as a user gave it, with its label and settings."""

import contextlib
import copy
import functools
import inspect
import secrets
from typing import Any

from referral_envs._jit.fingerprint import fingerprint, generators_in
from referral_envs._jit.layout import reread
from referral_envs.agents import models, sources
from referral_envs.agents.factory import AgentFactory, is_batched
from referral_envs.agents.registry import families_of
from referral_envs.core.agent import CompiledAgent, Oracle, Spec
from referral_envs.core.errors import InputError
from referral_envs.core.family import Game
from referral_envs.core.settings import Setting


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

    def factory(self, game: Game) -> AgentFactory:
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
                callable(getattr(target, name, None)) for name in ("act", "observe")[: 2 - is_batched(target)]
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


def with_settings(agent: Any, /, **settings: Any) -> AgentSource:
    """Any agent with these settings, as in `with_settings("ucbv", theta=0.5)`. It goes wherever an agent does."""
    return AgentSource(agent, **settings)


def _digest(target: Any) -> str:
    if isinstance(target, type) and issubclass(target, CompiledAgent):
        return reread(target)
    if models.is_model(target) and hasattr(target, "policy"):  # the rest of it is for training, or shows in a replay
        return fingerprint(type(target)) + fingerprint(target.policy)
    return fingerprint(target)
