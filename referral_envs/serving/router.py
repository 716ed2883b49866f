"""`Router`: chooses an expert for each task in an application, and goes on learning."""

import collections
import math
import os
import random
import secrets
import threading
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from referral_envs.core.errors import InputError, unknown
from referral_envs.experts.scores import parse_scale
from referral_envs.experts.table import ResultTable
from referral_envs.readers.words import clean, plain
from referral_envs.serving import pacing, policy, saving
from referral_envs.serving.cascades import THEN
from referral_envs.serving.inputs import Known
from referral_envs.serving.options import Options, read
from referral_envs.serving.state import NO_TOPIC, Asked, State

_NOTHING = Known()


class Choice(NamedTuple):
    """Whom to ask."""

    expert: str
    probability: float
    """The chance that this expert had of being chosen for this task."""
    id: str
    """Give this to `Router.feedback`. No other choice has it, of any router."""


class Router:
    """Routes tasks among experts. It is safe across threads, and a call that raises changes nothing.

    Args:
        experts: Their names.
        reward_range: `[worst, best]`.
        cost_weight: The reward that one unit of cost is worth.
        max_cost: A mean cost per task to keep to.
        memory: How many choices may await feedback, and how many rows the log keeps. Beyond that the oldest go.
        seed: For the same choices in every run.
        embed: A function from a list of texts to their vectors.
    """

    def __init__(
        self,
        experts: Iterable[str],
        *,
        reward_range: Sequence[float] = (0, 1),
        cost_weight: float = 0.0,
        max_cost: float | None = None,
        memory: int = 100_000,
        seed: int | None = None,
        embed: Any = None,
    ) -> None:
        if isinstance(experts, str) or not isinstance(experts, Iterable) or not (names := [*map(_name, experts)]):
            raise InputError('experts must be a list of names, as in ["small", "large"]')
        for name, count in collections.Counter(map(plain, names)).most_common(1):
            if count > 1:
                raise InputError(f"{count} experts are named {name!r}")
        state = State.empty(names)
        state.reward_range = parse_scale(None, reward_range).ends or (0.0, 1.0)
        self._begin(state, Options(cost_weight=cost_weight, max_cost=max_cost, memory=memory, seed=seed, embed=embed))

    @classmethod
    def fit(cls, table: Any, **keywords: Any) -> "Router":
        """A router that knows a table or a log. It takes the keywords of `Router` and of `read_table`, and `checker`."""
        return cls.of(*read(table, keywords)[1:])

    @classmethod
    def of(cls, table: ResultTable, options: Options) -> "Router":
        """`fit`, for a table that has been read."""
        router, state = cls.__new__(cls), State.fitted(table, options.seed or 0)
        router._begin(state, options)
        if options.max_cost is not None and table.cost is not None:
            worth, cost, where = state.worths(table, np.arange(len(table.sample.task_group)))
            shares = np.bincount(where, table.sample.task_shares)
            price = pacing.price_within(options.max_cost, worth - state.price * cost, cost, shares)
            state.pacer = pacing.Pacer.at(options.max_cost, price)
        return router

    def _begin(self, state: State, options: Options) -> None:
        state.cost_weight, state.memory = options.cost_weight, options.memory
        state.pacer = None if options.max_cost is None else pacing.Pacer(options.max_cost)
        state.inputs.embeds |= options.embed is not None and not state.inputs.text
        state.random = random.Random(options.seed)
        self.__setstate__({"state": state, "_embed": options.embed})

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            self._policy.forget()
            return {"state": saving.restored(*saving.flattened(saving.packed(self.state))), "_embed": self._embed}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        self.state: State = kept["state"]
        self._embed, self._policy = kept["_embed"], policy.Policy(self.state)
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self._process, self._prefix, self._count = os.getpid(), _new_prefix(), 0

    @property
    def experts(self) -> list[str]:
        """The names of those who are not retired."""
        with self._lock:
            return [self.state.experts[expert] for expert in self._among(None)]

    def choose(
        self, topic: Any = None, features: Any = None, among: Iterable[str] | None = None, *, text: str | None = None
    ) -> Choice:
        """Whom to ask, of all the experts or of those listed in `among`. It explores where that is likely to pay."""
        state, name, among = self.state, _topic(topic), _listed(among)
        vector = None if text is None else state.inputs.vector(text, self._embed)
        with self._lock:
            allowed = None if among is None else self._among(among)
            listed = ", ".join(state.experts[each] for each in allowed) if allowed and allowed != state.active() else ""
            known = _NOTHING if features is None and text is None else state.inputs.known(features, text)
            inputs, row = state.inputs.row(known, vector), state.row(state.topic_for(name, listed))
            if self._process != os.getpid():  # a forked copy must not repeat its parent's ids and luck
                self._process, self._prefix, state.random = os.getpid(), _new_prefix(), random.Random()
            expert, chance, mean, cost = self._policy.draw(row, allowed, inputs)
            self._count += 1
            choice = Choice(state.experts[expert], chance, f"{self._prefix}-{self._count}")
            self._policy.await_feedback(choice.id, Asked(name, row, expert, chance, mean, cost, listed, known, inputs))
            return choice

    def feedback(self, id: str, reward: float, cost: float | None = None) -> None:
        """What came of a choice. It may come late, out of order or never."""
        state, (worst, best) = self.state, self.state.reward_range
        if not (_is_number(reward) and (worst <= reward <= best or best <= reward <= worst)):
            raise InputError(
                f"reward must be a number from {worst:g} to {best:g}, as reward_range says; not {reward!r:.60}"
            )
        if cost is not None and not (_is_number(cost) and 0 <= cost < 1e300):
            raise InputError(f"cost must be a finite number of at least 0, not {cost!r:.60}")
        reward, cost = float(reward), None if cost is None else float(cost)
        with self._lock:
            if not isinstance(id, str) or id not in state.pending:
                raise InputError(
                    f"no choice with the id {id!r:.60} awaits feedback: it has had it, is not this router's, or is older "
                    f"than the {state.memory:,} that memory keeps"
                )
            asked = self._policy.answered(id)
            state.log.append((id, asked.topic, asked.among, asked.expert, asked.probability, reward, cost, asked.known))
            if len(state.log) > state.memory:
                state.log.popleft()
            state.learn(asked, abs((reward - worst) / (best - worst)), cost)

    def best(
        self, topic: Any = None, features: Any = None, among: Iterable[str] | None = None, *, text: str | None = None
    ) -> str:
        """The expert who is best by all that is known, with no exploring. Nothing is logged, and no feedback is awaited."""
        state, name, among = self.state, _topic(topic), _listed(among)
        vector = None if text is None else state.inputs.vector(text, self._embed)
        with self._lock:
            allowed = self._among(among)
            known = state.inputs.known(features, text, grows=False)
            row = state.inputs.row(known, vector, grows=False)
            state.estimates.catch_up()
            place = state.find(name)
            is_known = place is not None and state.estimates.skills.visits[0, place] > 0
            worth, costs = state.worth(place if is_known else None, None if row is None else row[None])
            return state.experts[allowed[pacing.best(worth.ravel()[allowed], costs.ravel()[allowed], state.price)]]

    def add(self, expert: str) -> None:
        """Add an expert, bring back one that was retired, or let one have the topics that it had no rows on."""
        state, name = self.state, _name(expert)
        with self._lock:
            if (place := state.place(name)) is None:
                state.add_expert(name)
            else:
                state.retired.discard(place)
                state.barred[:, place] = False
            self._policy.forget()

    def retire(self, expert: str) -> None:
        """Choose an expert no more. Feedback on its earlier choices still counts."""
        with self._lock:
            place = self._place(expert)
            if all(
                expert == place or self.state.experts[place] in self.state.experts[expert].split(THEN)
                for expert in self._among(None)
            ):
                raise InputError(f"{expert!r} is the last expert: add another before retiring it")
            self.state.retired.add(place)
            self._policy.forget()

    def _place(self, name: Any) -> int:
        if (place := self.state.place(_name(name))) is None:
            raise unknown("expert", name, self.state.experts)
        return place

    def _among(self, names: list[Any] | None) -> list[int]:
        active = self.state.active()
        if not (found := active if names is None else sorted({*map(self._place, names)}.intersection(active))):
            raise InputError("among must list at least one expert who is not retired")
        return found

    def log(self, clear: bool = False) -> pd.DataFrame:
        """A row for each of the latest choices that have had feedback. With `clear`, they are then dropped from the log."""
        state = self.state
        with self._lock:
            rows, names, usual = list(state.log), list(state.experts), state.estimates.costs(None).tolist()
            topics = {pair: state.topic_for(*pair) for pair in {row[1:3] for row in rows}}
            if clear:
                state.log.clear()
        ids, _, _, experts, chances, rewards, costs, known = zip(*rows, strict=True) if rows else [()] * 8
        reward = "reward" if state.reward_range[0] < state.reward_range[1] else "loss"
        columns = {"task": ids, "topic": [topics[row[1:3]] for row in rows]} | state.inputs.columns(known)
        columns |= {"expert": [names[expert] for expert in experts], reward: rewards}
        if state.estimates.has_costs:
            columns["cost"] = [
                usual[expert] if cost is None else cost for expert, cost in zip(experts, costs, strict=True)
            ]
        return pd.DataFrame(columns | {"propensity": chances})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that it holds to one file, whole or not at all."""
        with self._saving:
            with self._lock:
                self._policy.forget()
                packed = saving.packed(self.state)
            saving.write(path, packed)

    @classmethod
    def load(cls, path: str | os.PathLike[str], embed: Any = None) -> "Router":
        """A router that was saved. A function is not saved with it, so give `embed` again if it had one."""
        router = cls.__new__(cls)
        router.__setstate__({"state": saving.read(path), "_embed": Options(embed=embed).embed})
        return router

    def __repr__(self) -> str:
        return f"<Router among {', '.join(self.experts)}, with {len(self.state.pending):,} choices awaiting feedback>"


def _new_prefix() -> str:
    """`experts.router_log` knows a router's log by it."""
    return f"router-{secrets.token_hex(6)}"


def _is_number(value: Any) -> bool:
    return type(value) is float or isinstance(value, Real | np.bool_)


def _name(expert: Any) -> str:
    if not isinstance(expert, str | int | np.integer) or not (name := clean(expert)):
        raise InputError(f"an expert's name must be text, not {expert!r:.60}")
    return name


def _topic(topic: Any) -> str:
    if isinstance(topic, str):
        return topic if topic.isprintable() and topic.strip() else clean(topic) or NO_TOPIC
    if topic is None or topic is pd.NA or (isinstance(topic, float) and math.isnan(topic)):
        return NO_TOPIC
    if not _is_number(topic):
        raise InputError(
            f"topic must be text, a number or None, not {topic!r:.60}; features go under their own keyword"
        )
    return str(int(topic) if isinstance(topic, float) and topic.is_integer() else topic)


def _listed(among: Any) -> list[Any] | None:
    if among is not None and not isinstance(among, Iterable):
        raise InputError(f"among must be a list of experts' names, not {among!r:.60}")
    return None if among is None else [among] if isinstance(among, str) else list(among)
