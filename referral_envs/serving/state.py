"""All that a router holds, and how a table fills it."""

import collections
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from referral_envs.experts.table import ResultTable
from referral_envs.readers.words import plain
from referral_envs.routing.forest import MEMORY, Forest
from referral_envs.routing.gap import par10
from referral_envs.routing.sample import COST, QUALITY, Sample, ratio
from referral_envs.routing.skills import padded
from referral_envs.serving.cascades import THEN
from referral_envs.serving.estimates import Estimates
from referral_envs.serving.inputs import Inputs, Known
from referral_envs.serving.pacing import Pacer
from referral_envs.toolkit import key, words

NO_TOPIC = "all"
"""The name of the topic None, as in a table with no topics."""
_LAST, _LARGEST = 2.0**30, 100.0


class Asked(NamedTuple):
    """A choice, as it waits for its feedback."""

    topic: str
    row: int
    """The topic's row of the estimates."""
    expert: int
    probability: float
    mean: float
    cost: float
    """These two as they were expected on the topic."""
    among: str
    """Who was allowed, if some were ruled out."""
    known: Known
    inputs: np.ndarray | None


@dataclass
class State:
    """Costs are in the user's units, and rewards in [0, 1]."""

    experts: list[str]
    """Retired ones keep their places."""
    topics: dict[str, int]
    estimates: Estimates
    barred: np.ndarray
    """Topics × experts: who had no rows there in the table."""
    reward_range: tuple[float, float] = (0.0, 1.0)
    cost_weight: float = 0.0
    pacer: Pacer | None = None
    harsh: bool = False
    """Whether rewards come from run times, and are learned as `lessened` has them."""
    memory: int = 100_000
    most_topics: int = 1000
    """Further ones are all learned as the topic None."""
    random: "random.Random" = field(default_factory=random.Random)
    retired: set[int] = field(default_factory=set)
    inputs: Inputs = field(default_factory=Inputs)
    forest: Forest | None = None
    sizes: Forest | None = None
    """From features to a task's cost, over the expert's usual cost on the topic."""
    parted: set[int] = field(default_factory=set)
    """The topics whose tasks differ by who is allowed. Each set of allowed experts is then a topic of its own."""
    pending: "collections.OrderedDict[str, Asked]" = field(default_factory=collections.OrderedDict)
    recent: "collections.OrderedDict[str, None]" = field(default_factory=collections.OrderedDict)
    """The ids of the latest choices."""
    log: collections.deque[tuple[Any, ...]] = field(default_factory=collections.deque)
    """Of each choice that has had feedback: its id, topic, among, expert, probability, reward, cost and `Known`."""
    _spellings: dict[str, int] = field(default_factory=dict)

    @classmethod
    def empty(cls, experts: Sequence[str]) -> "State":
        """One that knows nothing."""
        shape = 1, len(experts)
        return cls(list(experts), {NO_TOPIC: 0}, Estimates(np.zeros((*shape, 5))), np.zeros(shape, bool))

    @classmethod
    def fitted(cls, table: ResultTable, seed: int, held: np.ndarray | None = None) -> "State":
        """One that knows a table, but for the tasks that are `held` out."""
        sample = _as_learned(table.sample) if table.from_router else table.sample
        if harsh := table.timed and table.features is not None:
            sample = replace(sample, answers=replace(sample.answers, reward=lessened(sample.answers.reward)))
        estimates = Estimates.of(sample if held is None else sample.split(held))
        topics = {topic: row for row, topic in enumerate(table.topics)}
        state = cls(
            list(table.experts), topics, estimates, ~sample.offered & (not table.from_router), table.reward_range
        )
        state.harsh, state.most_topics = harsh, state.most_topics + len(topics)
        if table.features is not None:
            state.inputs = replace(Inputs.of(table.features.encoding), closed=not table.from_router)
            tasks = np.argsort(words(key("forest", seed), len(sample.task_group)), kind="stable")
            tasks = (tasks if held is None else tasks[~held[tasks]])[:MEMORY]
            counts, rewards = (
                _by_task(sample, values, tasks) for values in (1.0, sample.answers.cell_means[:, QUALITY])
            )
            rows, topic = table.features.raw[tasks], sample.task_group[tasks]
            state.forest = Forest.fitted(rows, topic, counts, rewards, estimates.skills.beliefs(0)[0][topic], seed)
            usual = np.array([estimates.costs(each) for each in range(len(topics))])[topic]
            sizes = np.where(
                usual > 0, ratio(_by_task(sample, sample.answers.cell_means[:, COST], tasks), usual), counts
            )
            if not np.allclose(sizes, counts):
                state.sizes = Forest.fitted(rows, topic, counts, sizes, np.ones_like(sizes), seed, contrasts=False)
        return state

    def place(self, expert: str) -> int | None:
        """An expert's place, by its name however that is spelt."""
        if expert in self.experts:
            return self.experts.index(expert)
        return next((place for place, name in enumerate(self.experts) if plain(name) == plain(expert)), None)

    def find(self, topic: str) -> int | None:
        """A topic's row, by its name however that is spelt."""
        if len(self._spellings) < len(self.topics):
            self._spellings = {plain(name): row for name, row in self.topics.items()}
        return self.topics.get(topic) if topic in self.topics else self._spellings.get(plain(topic))

    def row(self, topic: str) -> int:
        """A topic's row, which a new one is given."""
        if (row := self.find(topic)) is not None:
            return row
        if len(self.topics) >= self.most_topics and topic != NO_TOPIC:
            return self.row(NO_TOPIC)
        self.topics[topic] = self._spellings[plain(topic)] = len(self.topics)
        self._widen()
        return self.topics[topic]

    def add_expert(self, name: str) -> None:
        """Give a new expert the last place."""
        self.experts.append(name)
        self._widen()
        for forest in filter(None, (self.forest, self.sizes)):
            forest.add_expert()

    def active(self) -> list[int]:
        """The experts who are not retired, and the cascades of those."""
        gone = {self.experts[expert] for expert in self.retired}
        return [place for place, name in enumerate(self.experts) if gone.isdisjoint([name, *name.split(THEN)])]

    def topic_for(self, topic: str, among: str) -> str:
        """The topic that a task is learned and logged under."""
        own = f"{topic} (among {among})" if among else topic
        return own if among and (self.find(topic) in self.parted or self.find(own) is not None) else topic

    def learn(self, asked: Asked, reward: float, cost: float | None) -> None:
        """From a choice's reward in [0, 1], and its cost."""
        own = self.topic_for(asked.topic, asked.among)
        row, expert, narrowed = asked.row, asked.expert, bool(asked.among) and own == asked.topic
        row, reward = row if own == asked.topic else self.row(own), lessened(reward) if self.harsh else reward
        self.estimates.add(row, expert, reward, cost, narrowed)
        if self.estimates.part_narrowed(row, expert):
            self.parted.add(row)
        if self.pacer and cost is not None:
            self.pacer.spend(cost - asked.cost, 0)
        if asked.inputs is not None:
            self.forest = self.forest or Forest(len(self.experts), self.random.getrandbits(32))
            self.forest.add(asked.inputs, row, expert, reward, asked.mean)
            size = cost / asked.cost if cost is not None and asked.cost and (self.pacer or self.cost_weight) else None
            if size is not None and (self.sizes or not math.isclose(size, 1)):
                self.sizes = self.sizes or Forest(len(self.experts), self.forest.seed, contrasts=False)
                self.sizes.add(asked.inputs, row, expert, min(size, _LARGEST), 1.0)

    def _widen(self) -> None:
        self.estimates.widen(len(self.topics), len(self.experts))
        self.barred = padded(self.barred, self.estimates.cells.shape[:2])

    @property
    def price(self) -> float:
        """The reward in [0, 1] that a unit of cost is worth now."""
        worst, best = self.reward_range
        return self.cost_weight / abs(best - worst) + (self.pacer.price if self.pacer else 0.0)

    @property
    def scale(self) -> float:
        """What a unit of the estimates is worth, as a reward in [0, 1]."""
        return 10.0 if self.harsh else 1.0

    def worth(self, topic: int | None, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """With no exploring: what each expert's reward is taken to be, for each of some `rows` of features, and its cost.

        One who is barred from the topic, or has had no task at all, comes after all others.
        """
        estimates = self.estimates
        (mean, error), costs = estimates.sure(topic), estimates.costs(topic)
        if rows is not None and self.forest is not None:
            mean = self.forest.means(rows, -1 if topic is None else topic, mean)
        if rows is not None and self.sizes is not None:
            costs = costs * self.sizes.means(rows, -1 if topic is None else topic, np.ones(len(costs))).clip(0)
        last = ~estimates.skills.levels[0, 0].astype(bool) | (topic is not None and self.barred[topic])
        return self.scale * (mean - error) - _LAST * last, costs

    def worths(self, table: ResultTable, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`worth` and cost for some of a table's tasks, as situations × experts, and each of those tasks' situation."""
        topics, found, where, n_found = table.sample.task_group[tasks], [], np.zeros(len(tasks), np.int64), 0
        order = np.argsort(topics, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(topics[order])) + 1):
            worth, cost = self.worth(int(topics[own[0]]), table.features.raw[tasks[own]] if table.features else None)
            found.append(np.broadcast_arrays(np.atleast_2d(worth), cost))
            where[own], n_found = n_found + np.arange(len(found[-1][0])), n_found + len(found[-1][0])
        return np.vstack([worth for worth, _ in found]), np.vstack([cost for _, cost in found]), where


def lessened(reward: Any) -> Any:
    """A run time's reward as 1 − PAR10 / 10."""
    return 1 - par10(reward, reward == 0) / 10


def _as_learned(log: Sample) -> Sample:
    """A router's choices went only by what it was shown. So its log is learned from as the router did, with no weights."""
    return replace(log, answers=replace(log.answers, weight=None), correction="random", offered=log.totals() > 0)


def _by_task(sample: Sample, values: Any, tasks: np.ndarray) -> np.ndarray:
    """Some tasks × experts, from a value for each cell. It is 0 where there is none."""
    answers, place = sample.answers, np.full(len(sample.task_group), len(tasks))
    place[tasks] = np.arange(len(tasks))
    found = np.zeros((len(tasks) + 1, sample.shape[1]), np.float32)
    found[place[answers.cell_task], answers.cell_expert] = values
    return found[:-1]
