"""A user's table of results: how well each expert did on each task, and what that says of the experts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from referral_envs.core.errors import InputError, unknown
from referral_envs.experts.leaks import check_values
from referral_envs.experts.rows import Rows, read_rows
from referral_envs.routing import means
from referral_envs.routing.comparable import comparable
from referral_envs.routing.sample import Answers, Sample


@dataclass(frozen=True, eq=False, kw_only=True)
class ResultTable(Rows):
    """The rows, and what they mean."""

    sample: Sample = field(repr=False)
    weighting: str  # "tasks", "equal" or "given"
    solved_at: float | None  # in the user's units
    right_or_wrong: bool  # whether every reward is the worst or the best

    @property
    def topic_weights(self) -> dict[str, float]:
        """Each topic's share of the tasks to come."""
        return dict(zip(self.topics, self.sample.topic_weights.tolist(), strict=True))

    @property
    def has_accuracy(self) -> bool:
        """Whether it is known which answers count as solved."""
        return self.right_or_wrong or self.timed or self.solved_at is not None

    @property
    def span(self) -> float:
        """The best reward less the worst, in the user's units. It is negative where lower is better."""
        return self.reward_range[1] - self.reward_range[0]

    @property
    def charged(self) -> Sample:
        """The sample, with any time that a task's features take added to each run of it."""
        if self.features is None or self.features.seconds is None or self.cutoff is None:
            return self.sample
        reward = np.maximum(self.reward - self.features.seconds[self.task] / self.cutoff, 0)
        return replace(self.sample, answers=replace(self.sample.answers, reward=reward))

    def in_units(self, reward: Any) -> Any:
        """A reward in [0, 1], in the user's units."""
        return self.reward_range[0] + self.span * reward

    def interval(self, reward: np.ndarray, variance: np.ndarray, size: np.ndarray) -> np.ndarray:
        """The low and the high ends of some means' 95% intervals, in the user's units."""
        return np.sort(self.in_units(means.interval(reward, variance, size, not self.right_or_wrong)), axis=0)

    def means(self, by_topic: bool = False) -> pd.DataFrame:
        """Each expert's corrected mean with its 95% interval, in the user's units, and its rows and mean cost."""
        found, offered = means.by_group(self.sample), self.sample.offered
        if not by_topic:
            found, offered = means.overall(self.sample, found), np.atleast_2d(offered.any(axis=0))
        expert, topic = np.nonzero(offered.T)
        low, high = self.interval(found.reward, found.variance, found.size)
        columns = {"rows": found.rows, "mean": self.in_units(found.reward), "mean_low": low, "mean_high": high}
        columns |= {} if self.cost is None else {"cost": found.cost}
        names = {"expert": np.array(self.experts, object)[expert]}
        names |= {"topic": np.array(self.topics, object)[topic]} if by_topic else {}
        return pd.DataFrame(names | {name: values[topic, expert] for name, values in columns.items()})


def read_table(
    source: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    cutoff: float | None = None,
    topic_pattern: str | None = None,
    reward_range: Sequence[float] | None = None,
    truth: Any = None,
    topic_weights: str | Mapping[str, float] = "tasks",
    solved_at: float | None = None,
    assignment: str | None = None,
    features: Any = None,
    text: str | None = None,
    embed: Any = None,
    feature_costs: bool | None = None,
    check_features: bool = True,
) -> ResultTable:
    """Read a table of results, and refuse it if its experts did not meet tasks that can be compared.

    docs/data-formats.md describes the sources and the first five keywords, docs/your-data.md the next three, and
    docs/features.md the rest.
    """
    if assignment is not None and not (isinstance(assignment, str) and assignment == "random"):
        raise unknown("assignment", assignment, ["random"])
    of_tasks = {"features": features, "text": text, "embed": embed, "feature_costs": feature_costs}
    of_results = {"cutoff": cutoff, "topic_pattern": topic_pattern, "reward_range": reward_range, "truth": truth}
    rows = read_rows(source, columns=columns, **of_results, **of_tasks)
    return interpret(rows, topic_weights, solved_at, assignment == "random", check_features)


def interpret(
    rows: Rows, topic_weights: Any, solved_at: float | None = None, at_random: bool = False, check_features: bool = True
) -> ResultTable:
    """What some rows mean."""
    weight = None if rows.propensity is None else 1 / np.maximum(rows.propensity, 1e-100)
    answers = Answers(rows.task, rows.expert, rows.reward, rows.cost, weight, _solved_above(solved_at, rows))
    if weight is not None and rows.has_tasks and (weight == 1).all() and len(rows.tasks) < len(answers.cell_task):
        answers = replace(answers, weight=None)  # several experts were sure to get each task: a table, not a log
    if rows.features is not None and check_features:
        check_values(rows.features, answers, rows.experts)
    sample = comparable(
        answers, rows.task_topic, rows.experts, rows.topics, rows.has_tasks, at_random, rows.from_router
    )
    weighting = topic_weights if isinstance(topic_weights, str) else "given"
    if weighting != "tasks":
        sample = replace(sample, topic_weights=_weights(topic_weights, rows.topics))
    right_or_wrong = bool(((rows.reward == 0) | (rows.reward == 1)).all())
    return ResultTable(
        **{each.name: getattr(rows, each.name) for each in fields(rows)},
        sample=sample,
        weighting=weighting,
        solved_at=solved_at,
        right_or_wrong=right_or_wrong,
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and -1e300 < value < 1e300  # type: ignore[operator]


def _solved_above(solved_at: Any, rows: Rows) -> float:
    """The scaled reward that an answer must pass. It lies a little short of `solved_at`, which rounding must not miss."""
    if solved_at is None:
        return 0.0
    worst, best = rows.reward_range
    if not _is_number(solved_at) or not 0 < (share := (solved_at - worst) / (best - worst)) <= 1:
        raise InputError(
            f"solved_at must be a reward better than the worst, {worst:g}, and no better than the best, {best:g}; "
            f"not {solved_at!r}"
        )
    return float(share) * (1 - 1e-7)


def _weights(given: Any, topics: Sequence[str]) -> np.ndarray:
    if isinstance(given, str) and given == "equal":
        return np.full(len(topics), 1 / len(topics))
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(
            f'topic_weights must be "tasks", "equal" or a mapping from topics to weights, not {given!r:.60}'
        )
    weights = {str(topic): weight for topic, weight in given.items()}
    for topic in sorted(weights.keys() - set(topics)):
        raise unknown("topic in topic_weights", topic, topics)
    for topic in topics:
        if topic not in weights:
            raise InputError(f"topic_weights has no weight for {topic!r}: give one for every topic, 0 to leave it out")
        if not _is_number(weights[topic]) or weights[topic] < 0:
            raise InputError(f"topic_weights must be numbers of at least 0, but {topic!r} has {weights[topic]!r:.60}")
    if not (total := math.fsum(weights.values())):
        raise InputError("topic_weights are all 0: give some topic a weight")
    return np.array([weights[topic] for topic in topics], float) / total
