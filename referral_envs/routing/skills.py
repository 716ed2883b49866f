"""What one topic says of another. An expert's mean on a topic = the topic's ease + the expert's level + what is particular.

Each of the three varies by a ρ of its own (see `evidence`), which is learned. Where the levels' ρ is near 0, nothing passes
between topics; where the particular one is, an expert is the same on all of them.
"""

from typing import Any

import numpy as np

from referral_envs.routing.evidence import kept, posterior, reach, upper
from referral_envs.toolkit import Struct, Values, fill, total

PARTICULAR, LEVEL, EASE = range(3)
PRIOR_MEAN, PRIOR_COUNT = 0.92, 1.4
"""Where the eases start, which is high so that a few experts are tried before the rest are judged by them; and 1 / the ρ
that the particular parts start with."""
OPTIMISM, PATIENCE = 0.7, 0.14
"""See `evidence.reach`, whose stake is scaled by the second."""
CLAIM, FEW = 18.0, 8
"""An expert's stake is so many times the decisions left, over √(experts × contenders). Among fewer experts than the
second it is far more, since it then costs little to make sure."""
TAIL = 0.4
"""An untried expert's variance counts this much more in its index, since specialists are commoner than normal tails say."""
HOLD = 1.0
"""The usual ease leaves `prior_mean` as if that rested on so many rewards."""
GROWTH = 0.125
"""A refit is due when the tasks have grown by this share."""
RHO_PRIORS = ((1 / PRIOR_COUNT, 0.8, 10.0), (0.24, 0.85, 1.5), (0.1, 0.18, 1.1))
"""For each ρ: the mean and the sd of its prior, and how much its own doubt raises it."""


class Skills(Struct):
    """The estimates of some learners, who share nothing. `shape` is learners × topics × experts.

    Give each cell's evidence to `put`, and call `refit` when `note` says so. It is plain NumPy unless a compiled agent holds it.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        prior_mean: float = PRIOR_MEAN,
        prior_count: float = PRIOR_COUNT,
        optimism: float = OPTIMISM,
        skew: float = 1.0,
    ) -> None:
        n_learners, self.n_topics, n_experts = shape
        self.prior_mean, self.optimism, self.skew = prior_mean, optimism, skew
        self.cells = np.zeros((*shape[:2], 2, n_experts), np.float32)
        """The count and the sum of each expert's rewards on each topic, as coin tosses."""
        self.levels = np.zeros((n_learners, 2, n_experts), np.float32)
        """What those count for on any other topic, and their sum beyond the topics' ease."""
        self.ease, self.usual = np.full(shape[:2], prior_mean), np.full(n_learners, prior_mean)
        self.priors = np.array(RHO_PRIORS)
        self.priors[PARTICULAR, 0] = 1 / prior_count
        self.rho = np.tile(self.priors[:, 0], (n_learners, 1))
        self.contenders = np.ones(shape[:2])
        """On each topic, about how many experts might be the best."""
        self.visits, self.seen, self.due = np.zeros(shape[:2]), np.zeros(n_learners), np.zeros(n_learners)
        self.used = np.zeros(n_learners, np.int64)
        """From this expert on, nothing is known."""
        self.work = np.zeros((4, n_experts), np.float32)

    def widen(self, n_topics: int, n_experts: int) -> None:
        """Make room for more topics or experts. Plain Python only, with one learner."""
        self.cells, self.levels = (
            padded(self.cells, (1, n_topics, 2, n_experts)),
            padded(self.levels, (1, 2, n_experts)),
        )
        self.ease, self.visits = padded(self.ease, (1, n_topics), self.usual[0]), padded(self.visits, (1, n_topics))
        self.contenders = padded(self.contenders, (1, n_topics), self.contenders.mean())
        self.n_topics, self.used[0], self.work = n_topics, n_experts, padded(self.work, (4, n_experts))

    def restart(self, learner: int) -> None:
        """Drop what a learner has concluded from cells that are now empty."""
        self.levels[learner], self.visits[learner], self.contenders[learner] = 0.0, 0.0, 1.0
        self.ease[learner], self.usual[learner] = self.prior_mean, self.prior_mean
        self.seen[learner] = self.due[learner] = 0.0
        for kind in range(3):
            self.rho[learner, kind] = self.priors[kind, 0]

    def fill(self, out: Any, formula: Any, operands: tuple[Any, ...]) -> None:
        """`toolkit.fill`."""
        fill(out, formula, operands)

    def put(self, learner: int, topic: int, expert: int, n: float, s: float) -> None:
        """Replace a cell's evidence by n tosses with the sum s."""
        cells, levels = self.cells[learner, topic], self.levels[learner]
        ease, rho = self.ease[learner, topic], self.rho[learner, PARTICULAR]
        before, after = (
            _across(np.float64(cells[0, expert]), np.float64(cells[1, expert]), ease, rho),
            _across(n, s, ease, rho),
        )
        levels[0, expert] = max(levels[0, expert] + (after[0] - before[0]), 0.0)
        levels[1, expert] += after[1] - before[1]
        cells[0, expert], cells[1, expert] = n, s
        self.used[learner] = max(self.used[learner], expert + 1)

    def note(self, learner: int, topic: int) -> bool:
        """Count a task. Returns whether the evidence has grown by enough to be worth a `refit`."""
        self.visits[learner, topic] += 1
        self.seen[learner] += 1
        return self.seen[learner] >= self.due[learner]

    # Choosing.

    def known(self, learner: int, topic: int, used: int) -> tuple[Any, ...]:
        """The operands of `belief`, for the first `used` experts."""
        cells, levels, rho = self.cells[learner, topic], self.levels[learner], self.rho[learner]
        rows = cells[0, :used], cells[1, :used], levels[0, :used], levels[1, :used]
        return (*rows, self.ease[learner, topic], rho[PARTICULAR], 1 / rho[LEVEL])

    def beliefs(self, learner: int) -> tuple[np.ndarray, np.ndarray]:
        """Each `belief`, as topics × experts. Plain Python only."""
        (n, s), rho = self.cells[learner].transpose(1, 0, 2), self.rho[learner]
        count, excess = self.levels[learner]
        return belief(n, s, count, excess, self.ease[learner, :, None], rho[PARTICULAR], 1 / rho[LEVEL])

    def stakes(self, learner: int, topic: int, left: float) -> tuple[float, float]:
        """Of the decisions that are `left`, those on this topic and those on others, as far as one expert can claim them."""
        share = (self.visits[learner, topic] + 4) / (self.seen[learner] + 4 * self.n_topics)
        k = max(self.used[learner], 2)
        left *= CLAIM * (1 + (FEW / k) ** 3) / np.sqrt(self.contenders[learner, topic] * k)
        return left * share, left * (1 - share)

    def index(
        self,
        n: Values,
        s: Values,
        count: Values,
        excess: Values,
        ease: float,
        rho: float,
        strength: float,
        here: float,
        elsewhere: float,
    ) -> Values:
        """The mean, plus what trying the expert could be worth: here, and through its level on the other topics."""
        mean, v = belief(n, s, count, excess, ease, rho, strength)
        B = kept(n, rho)
        stake = here * v + elsewhere * B * B / (count + strength)
        return upper(mean, mean * (1 - mean), reach(v * (1 + TAIL * B), stake, self.optimism), self.skew)

    # Learning how much to borrow.

    def refit(self, learner: int) -> None:
        """One step toward the likeliest eases and ρs. The cells may have been written to directly."""
        self.due[learner] = self.seen[learner] * (1 + GROWTH) + 1
        self.add_up(learner)
        self.recentre(learner)
        noise = self.fit_topics(learner)
        self.add_up(learner)
        self.fit_levels(learner, noise)
        for topic in range(self.n_topics):
            self.count_contenders(learner, topic)

    def recentre(self, learner: int) -> None:
        """Move what all the levels have in common into the eases. Fitting the two in turn would hardly do so."""
        used, usual = self.used[learner], self.usual[learner]
        count, excess = self.levels[learner, 0, :used], self.levels[learner, 1, :used]
        parts = self.work[0, :used], self.work[1, :used]
        self.fill(parts, _across, (count, excess, 0.0, self.rho[learner, LEVEL]))
        shift = (total(parts[1]) + HOLD * (self.prior_mean - usual)) / (total(parts[0]) + HOLD)
        self.fill((count, excess), _across, (count, excess, shift, 0.0))
        self.usual[learner] += shift
        for topic in range(self.n_topics):
            self.ease[learner, topic] = min(max(self.ease[learner, topic] + shift, 0.002), 0.998)

    def noise(self, learner: int, mean: float) -> float:
        """The variance of one reward: what is left of a coin's once the experts' differences are taken out."""
        return (mean * (1 - mean) + 0.02) / (1.08 + self.rho[learner, PARTICULAR] + self.rho[learner, LEVEL])

    def fit_topics(self, learner: int) -> float:
        """Estimate each topic's ease, and how much is particular. Returns the mean `noise`."""
        rho, usual, used = self.rho[learner], self.usual[learner], self.used[learner]
        parts = self.work[0, :used], self.work[1, :used], self.work[2, :used], self.work[3, :used]
        count = earned = noise = slope = information = ease_slope = ease_information = 0.0
        for topic in range(self.n_topics):
            own_noise = self.noise(learner, self.ease[learner, topic])
            self.fill(parts, _beside_level, (*self.known(learner, topic, used), own_noise))
            n, s = total(parts[0]), total(parts[1])
            slope, information = slope + total(parts[2]), information + total(parts[3])
            self.ease[learner, topic] = min(max(posterior(n, s, rho[EASE], usual, 0.0)[0], 0.002), 0.998)
            n, excess = _across(n, s, usual, rho[EASE])
            count, earned = count + n, earned + excess + n * usual
            ease_slope += excess * excess / (usual * (1 - usual) + 0.01) - n
            ease_information += n * n
            noise += own_noise / self.n_topics
        self.usual[learner] = (earned + HOLD * self.prior_mean) / (count + HOLD)
        rho[PARTICULAR] = _revised(rho[PARTICULAR], slope, information, self.priors[PARTICULAR])
        rho[EASE] = _revised(rho[EASE], ease_slope, ease_information, self.priors[EASE])
        return noise

    def add_up(self, learner: int) -> None:
        """Work out the levels' evidence afresh."""
        used, self.levels[learner] = self.used[learner], 0
        sums = self.levels[learner, 0, :used], self.levels[learner, 1, :used]
        for topic in range(self.n_topics):
            self.fill(sums, _with_topic, self.known(learner, topic, used))

    def fit_levels(self, learner: int, noise: float) -> None:
        """Estimate how much the levels vary."""
        rho, used, levels = self.rho[learner], self.used[learner], self.levels[learner]
        parts = self.work[0, :used], self.work[1, :used]
        self.fill(parts, _scores, (levels[0, :used], levels[1, :used], rho[LEVEL], noise))
        rho[LEVEL] = _revised(rho[LEVEL], total(parts[0]), total(parts[1]), self.priors[LEVEL])

    def count_contenders(self, learner: int, topic: int) -> None:
        used = self.used[learner]
        mean, v = self.work[0, :used], self.work[1, :used]
        self.fill((mean, v), belief, self.known(learner, topic, used))
        top = np.float64(max(mean))
        self.fill(mean, _nearness, (mean, v, top, 2 * (max(top * (1 - top), 0.0) + 0.01)))
        self.contenders[learner, topic] = max(total(mean), 1.0)


def padded(values: np.ndarray, shape: tuple[int, ...], filler: float = 0.0) -> np.ndarray:
    """An array that is at least this large, with the values at its start."""
    found = np.full(np.maximum(values.shape, shape), filler, values.dtype)
    found[tuple(map(slice, values.shape))] = values
    return found


def belief(
    n: Values, s: Values, count: Values, excess: Values, ease: Values, rho: float, strength: float
) -> tuple[Values, Values]:
    """An expert's mean on a topic, and 1 / its effective count. `strength` is 1 / the levels' ρ."""
    doubt = 1 / (count + strength)
    return posterior(n, s, rho, np.minimum(np.maximum(ease + excess * doubt, 0.002), 0.998), doubt)


def _across(n: Values, s: Values, centre: Values, rho: Values) -> tuple[Values, Values]:
    """What some rewards count for elsewhere, and their sum beyond a centre."""
    B = kept(n, rho)
    return B * n, B * (s - n * centre)


def _with_topic(
    n: Values, s: Values, count: Values, excess: Values, ease: float, rho: float, strength: float
) -> tuple[Values, Values]:
    more = _across(n, s, ease, rho)
    return count + more[0], excess + more[1]


def _scores(n: Values, excess: Values, rho: Values, noise: float) -> tuple[Values, Values]:
    """Twice the slope of the log-likelihood in ρ, and twice its Fisher information, from n rewards with this excess."""
    B = kept(n, rho)
    return B * B * excess * excess / noise - B * n, B * B * n * n


def _beside_level(
    n: Values, s: Values, count: Values, excess: Values, ease: float, rho: float, strength: float, noise: float
) -> tuple[Values, Values, Values, Values]:
    """With the level that the other topics suggest taken out: a cell's count and sum toward the ease, and its `_scores`."""
    own_count, own_excess = _across(n, s, ease, rho)
    doubt = 1 / (np.maximum(count - own_count, 0) + strength)
    rest = s - n * (excess - own_excess) * doubt
    toward, scores = _across(n, rest, 0.0, rho + doubt), _scores(n, rest - n * ease, rho + doubt, noise)
    return toward[0], toward[1], scores[0], scores[1]


def _nearness(mean: Values, v: Values, top: float, noise: float) -> Values:
    return np.exp(-np.minimum((top - mean) * (top - mean) / (v * noise), 30))


def _revised(rho: float, slope: float, information: float, prior: np.ndarray) -> float:
    """A step of Fisher scoring from `_scores`, with a normal prior. The result is raised by its own doubt, so never 0."""
    centre, sd, caution = prior[0], prior[1], prior[2]
    precision = information / 2 + 1 / (sd * sd)
    found = ((information * rho + slope) / 2 + centre / (sd * sd)) / precision
    return min(max((found + np.sqrt(found * found + caution / precision)) / 2, rho / 4), 4 * rho, 4.0)
