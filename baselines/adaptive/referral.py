"""`adaptive-agg` on referral networks. A row is a seat's options on a topic, and the crowd's arms are topics × experts."""

from typing import Literal

import numpy as np

from baselines.adaptive.base import AdaptiveAgg, Count, Mean, Optimism, Patience, Skew, trust_in_others
from baselines.adaptive.drift import Drift
from baselines.adaptive.estimator import FULL, as_tosses, kept, likelihood, posterior, reach, total, upper
from referral_envs import Feedback, Spec, Turn
from referral_envs.toolkit import Values, fill, separate

COUNT, SUM, SLACK, HEARD = range(4)
"""What is kept of each option: n, Σ r and Σ r(1 − r), then from `HEARD` on the same three for what was overheard."""
PERIOD = 10
"""Evidence ages every so many samples per topic."""
HOLD = 5.0
"""A row's prior leaves `prior_mean` as if that rested on so many rewards."""
MIXING = 11.0
"""A random walk forgets its start: a row's prior is halfway to ½ after 1 / (this × ρ) periods."""


class AdaptiveReferral(AdaptiveAgg):
    """Learns how far other referrers' feedback, and its own old feedback, apply. By default nothing is shared."""

    name = "adaptive-agg"
    families = ("referral",)
    sharing: Literal["none", "linked", "all"] = "none"
    optimism: Optimism = 0.56
    patience: Patience = 0.14
    skew: Skew = 1.0
    prior_mean: Mean = 0.85
    """Where a row's prior starts. It is high, so that a row tries a few options before it judges the rest by them."""
    prior_count: Count = 3.6

    def setup(self, spec: Spec) -> None:
        self.n_seats, self.n_topics, rows = spec.n_seats, spec.n_contexts, (spec.n_seats, spec.n_contexts)
        n_arms = spec.n_seats * spec.n_contexts if self.sharing == "all" else 0
        self.join(spec, n_arms, 0.5, 2.0)  # a uniform prior: each arm has many rewards
        self.hearsay = trust_in_others(spec.n_seats * self.overhears, apart=1.0)
        self.drift = Drift(rows, 1 if self.shares else spec.n_seats, self.prior_count)
        self.cells = np.zeros((*rows, 6 if self.overhears else 3, spec.n_actions), np.float32)
        self.priors = np.full(rows, self.prior_mean)
        self.links, self.used = np.full((spec.n_seats, spec.n_actions), -1, np.int64), np.zeros(spec.n_seats, np.int64)
        """`used` is each seat's slot from which on nothing is known."""
        self.n, self.s, self.mean, self.v, self.rho, self.centre, self.doubt = np.zeros((7, spec.n_actions), np.float32)
        """The row that is being worked on."""
        load = spec.n_seats - 1 if spec.params.get("router") and not spec.params.get("once") else 1
        self.decisions = self.patience * spec.length / spec.n_contexts * load
        self.n_periods, self.period, self.time_left = spec.length / (PERIOD * spec.n_contexts), 0, 1.0

    def estimate(self, seat: int, topic: int, mask: np.ndarray | None) -> None:
        """Work out a row's counts `n` and sums `s`, and its `posterior`: `mean` and `v`."""
        cells, crowd, evidence, belief = self.cells[seat, topic], self.crowd, (self.n, self.s), (self.mean, self.v)
        fill(evidence, as_tosses, (cells[COUNT], cells[SUM], cells[SLACK]), None, mask)
        if self.overhears:
            heard = cells[HEARD + COUNT], cells[HEARD + SUM], cells[HEARD + SLACK]
            fill(evidence, _with_hearsay, (*evidence, *heard, self.hearsay.rho[seat]), None, mask)
        if self.overhears or not self.shares:
            fill(belief, self.with_prior, (*evidence, self.priors[seat, topic]), None, mask)
            return
        for slot in range(self.used[seat]):
            arm = topic * self.n_seats + max(self.links[seat, slot], 0)
            self.rho[slot] = crowd.trust.rho[arm]
            self.centre[slot], self.doubt[slot] = crowd.centre[arm], crowd.doubt[arm]
        fill(belief, posterior, (*evidence, self.rho, self.centre, self.doubt), None, mask)

    def with_prior(self, n: Values, s: Values, prior_mean: float) -> tuple[Values, Values]:
        return posterior(n, s, 1 / self.prior_count, prior_mean, 0.0)

    def index(self, mean: Values, v: Values) -> Values:
        return upper(mean, mean * (1 - mean), reach(v, self.decisions * self.time_left * v, self.optimism), self.skew)

    def act(self, turn: Turn) -> int:
        self.time_left = turn.time_left
        self.estimate(turn.seat, turn.context, turn.mask)
        return self.best_by(turn, self.index, (self.mean, self.v))

    def learn(self, feedback: Feedback) -> None:
        seat, slot = feedback.seat, feedback.action
        if self.cells[seat, feedback.context, COUNT, slot] < FULL:
            self.compare(seat, feedback.context, slot, feedback.reward)
        _count(self.cells[seat, feedback.context], COUNT, slot, feedback.reward)
        self.used[seat] = max(self.used[seat], slot + 1)
        if self.crowd.trust.is_stale():
            self.crowd.refit()
        while self.period + 1 <= self.n_periods * (1 - self.time_left):
            self.end_period()

    def overhear(self, seat: int, action: int, feedback: Feedback) -> None:
        _count(self.cells[seat, feedback.context], HEARD, action, feedback.reward)

    def compare(self, seat: int, topic: int, slot: int, reward: float) -> None:
        """Let the candidates predict a reward, before it is counted."""
        cells, drift, prior = self.cells[seat, topic], self.drift, self.priors[seat, topic]
        n, s = as_tosses(*_kept_of(cells, COUNT, slot))
        if self.overhears:
            evidence, heard = self.hearsay.evidence[seat], _kept_of(cells, HEARD, slot)
            fill(evidence, self.judge_hearsay, (evidence, self.hearsay.grid, n, s, *heard, prior, reward))
            self.hearsay.scored += 1
        elif self.shares and self.links[seat, slot] >= 0:
            self.crowd.add(topic * self.n_seats + self.links[seat, slot], n, s, reward)
        if cells[COUNT, slot] > cells[COUNT, drift.followed[seat, topic]]:
            drift.follow(seat, topic, slot, cells[COUNT, slot], cells[SUM, slot])
        if slot == drift.followed[seat, topic]:
            drift.add(seat, topic, 0 if self.shares else seat, reward, prior)

    def judge_hearsay(
        self,
        evidence: Values,
        rho: Values,
        n: float,
        s: float,
        heard: float,
        heard_sum: float,
        slack: float,
        prior: float,
        reward: float,
    ) -> Values:
        counts, sums = _with_hearsay(n, s, heard, heard_sum, slack, rho)
        return evidence + likelihood(self.with_prior(counts, sums, prior)[0], reward)

    @separate
    def end_period(self) -> None:
        self.period += 1
        self.hearsay.refit()
        self.drift.trust.refit()
        for seat in range(self.n_seats):
            for topic in range(self.n_topics if self.used[seat] else 0):
                self.age(seat, topic, self.drift.trust.rho[0 if self.shares else seat])
        self.pool()

    def age(self, seat: int, topic: int, rho: float) -> None:
        """Discount a row's evidence by one period's drift, and centre its prior on its options' common mean."""
        self.drift.age(seat, topic)
        self.estimate(seat, topic, None)
        cells = self.cells[seat, topic]
        for part in range(len(cells)):
            fill(cells[part], _aged, (cells[part], self.v, rho))
        self.estimate(seat, topic, None)
        fill((self.n, self.s), self.between_options, (self.n, self.s))
        used = self.used[seat]
        common = (total(self.s[:used]) + HOLD * self.prior_mean) / (total(self.n[:used]) + HOLD)
        self.priors[seat, topic] = 0.5 + (common - 0.5) * kept(MIXING * self.period, rho)

    def between_options(self, n: Values, s: Values) -> tuple[Values, Values]:
        """What one option's rewards say of another."""
        B = kept(n, 1 / self.prior_count)
        return B * n, B * s

    @separate
    def pool(self) -> None:
        """Add up the crowd's sums afresh from the cells."""
        if self.overhears or not self.shares:
            return
        self.crowd.sums[:] = 0
        for seat in range(self.n_seats):
            for slot in range(self.used[seat]):
                for topic in range(self.n_topics if self.links[seat, slot] >= 0 else 0):
                    n, s = as_tosses(*_kept_of(self.cells[seat, topic], COUNT, slot))
                    self.crowd.include(topic * self.n_seats + self.links[seat, slot], n, s)
        self.crowd.refit()

    def relink(self, links: np.ndarray) -> None:
        for seat in range(self.n_seats):
            for slot in range(links.shape[1]):
                self.links[seat, slot] = links[seat, slot]
                if links[seat, slot] >= 0:
                    self.used[seat] = max(self.used[seat], slot + 1)
        self.pool()

    @separate
    def forget(self, seat: int, action: int) -> None:
        self.cells[seat, :, :, action] = 0
        for topic in range(self.n_topics):
            if self.drift.followed[seat, topic] == action:
                self.drift.follow(seat, topic, action, 0.0, 0.0)


def _kept_of(cells: np.ndarray, first: int, slot: int) -> tuple[float, float, float]:
    n, s, slack = cells[first + COUNT, slot], cells[first + SUM, slot], cells[first + SLACK, slot]
    return np.float64(n), np.float64(s), np.float64(slack)


def _count(cells: np.ndarray, first: int, slot: int, reward: float) -> None:
    n, s, slack = _kept_of(cells, first, slot)
    if n < FULL:
        cells[first + COUNT, slot], cells[first + SUM, slot] = n + 1, s + reward
        cells[first + SLACK, slot] = slack + reward * (1 - reward)


def _with_hearsay(
    n: Values, s: Values, heard: Values, heard_sum: Values, slack: Values, rho: Values
) -> tuple[Values, Values]:
    """All that was overheard counts as one other source."""
    heard, heard_sum = as_tosses(heard, heard_sum, slack)
    B = kept(heard, rho)
    return n + B * heard, s + B * heard_sum


def _aged(part: Values, v: Values, rho: float) -> Values:
    return kept(1 / v, rho) * part
