"""The table's advice within a run, for the agents `best-by-topic` and `best-single`.

It comes from the tasks that the run learns on, and is worked out in plain Python when an agent first asks for it.
"""

import functools
from typing import Any

import numpy as np

from referral_envs.referral.config import ReferralConfig
from referral_envs.referral.outcomes import Outcomes
from referral_envs.referral.tables import RecordedConfig
from referral_envs.routing.advice import Advice
from referral_envs.toolkit import Callback, Struct, call_python

SINGLE, UNTRIED, FAILED = range(3)
"""Scores for every task alike, for a topic's task that nobody has tried, and for one that its holder has failed."""


class _Scorer:
    """Fills in one kind of `scores` for the network as it is now."""

    def __init__(self, config: RecordedConfig, instance: int, links: np.ndarray, shift: np.ndarray) -> None:
        self.config, self.instance, self.links, self.shift = config, instance, links, shift
        k, n_topics = shift.shape
        self.scores = (
            np.zeros(k),
            np.zeros((n_topics, k)),
            np.zeros((k * (config.n_tries > 1), n_topics, links.shape[1])),
        )
        self.after_failure: tuple[np.ndarray, np.ndarray] | None = None

    @functools.cached_property
    def advice(self) -> Advice:
        return Advice(self.config.split_sample(self.instance), self.config.cost_weight / self.config.reward_unit)

    def __call__(self, kind: int, _: int) -> float:
        advice, shift = self.advice, self.shift.T
        drifted = np.maximum(shift, 0) - np.abs(shift) * advice.shrunk.reward
        if kind == SINGLE:
            self.scores[kind][:] = advice.single() + advice.sample.topic_weights @ drifted
        elif kind == UNTRIED:
            self.scores[kind][:] = advice.by_topic().score + drifted
        else:
            links = self.links[: len(self.shift)]
            if self.after_failure is None or not np.array_equal(self.after_failure[0], links):
                self.after_failure = links.copy(), advice.after_failure(links).score
            self.scores[kind][:] = self.after_failure[1] + drifted[:, links].transpose(1, 0, 2)
        return 0.0


class Adviser(Struct):
    """With no `scorer` it is never asked: generated experts have no table."""

    def __init__(self, scorer: _Scorer | None) -> None:
        self.fill, self.versions = Callback(scorer), np.full(3, -1, np.int64)
        scores: Any = scorer.scores if scorer else (np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0, 0)))
        self.single, self.untried, self.failed = scores

    @classmethod
    def of(cls, config: ReferralConfig, instance: int, links: np.ndarray, outcomes: Outcomes) -> "Adviser":
        """The adviser of one run."""
        return cls(_Scorer(config, instance, links, outcomes.shift)) if isinstance(config, RecordedConfig) else _NOBODY

    def score(self, kind: int, version: int, holder: int, topic: int, slot: int, expert: int) -> float:
        """How good a choice the expert in the holder's slot is, in this version of the network."""
        if self.versions[kind] != version:
            call_python(self.fill, kind, 0)
            self.versions[kind] = version
        if kind == FAILED:
            return self.failed[holder, topic, slot]
        return self.single[expert] if kind == SINGLE else self.untried[topic, expert]


_NOBODY = Adviser(None)
