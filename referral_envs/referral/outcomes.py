"""What comes of asking an expert, and what can be expected to: the one place where generated and recorded experts differ."""

import numpy as np

from referral_envs.core.config import Run
from referral_envs.referral.cells import NO_CELLS, Cells
from referral_envs.referral.config import ReferralConfig
from referral_envs.referral.records import N_MEANS, Records
from referral_envs.referral.tables import RecordedConfig
from referral_envs.routing.checker import rejected
from referral_envs.routing.sample import COST, MISS, PARTIAL, QUALITY
from referral_envs.toolkit import Struct, key, separate, unit, word

_NO_RECORDS = Records(NO_CELLS, None)


def chain_key(chain: np.ndarray, length: int, topic: int, version: int) -> int:
    """A 64-bit name for a topic and the start of a chain, in one version of the network."""
    name = word(version, topic)
    for place in range(length):
        name = word(name, chain[place])
    return name


def tilted(mean: float, tilt: float) -> float:
    """A recorded mean, once a share |tilt| of the answers has become 1 (tilt > 0) or 0."""
    return mean * (1.0 - abs(tilt)) + max(tilt, 0.0)


class Outcomes(Struct):
    """Generated experts solve a task with their `expertise` as the chance, independently. Recorded ones answer as recorded.

    A referrer's effect (`epsilon`) is added to a generated expert's chance. For a recorded expert it, and drift, turn
    that share of the answers into full successes or into failures.
    """

    def __init__(self, config: ReferralConfig, run: Run, expertise: np.ndarray) -> None:
        self.expertise, self.recorded = expertise, config.is_recorded
        self.records, self.solved_above, self.reward_unit = _NO_RECORDS, 0.0, 1.0
        if isinstance(config, RecordedConfig):
            self.records = Records(Cells.of(config.split_sample(run.instance)), config.live_answer)
            if config.once:
                self.records.shuffle(run.seed)
            self.solved_above, self.reward_unit = config.results.sample.answers.solved_above, config.reward_unit
        self.has_gaps = not self.records.offered.all()
        self.epsilon, self.referrer_key = config.epsilon, key("referrer", run.instance)
        self.cost_weight = config.cost_weight / self.reward_unit
        self.tries_first, self.can_stop, self.sealed = config.tries_first, config.can_stop, config.is_sealed
        (self.wrong_passes, self.right_fails), self.fallible = config.checker, any(config.checker)
        self.keeps_answers = self.sealed or self.solved_above > 0.0
        """Whether a rejected answer can be worth anything."""
        self.by_task, self.task = config.n_features > 0, 0
        """With features, expectations are for the table's present `task`, and not for any of its topic."""
        self.shift = np.zeros(expertise.shape if self.recorded else (0, 0))
        self.version = 0
        self.names = np.zeros(config.n_cached_chains(), np.int64)
        self.conditional = np.zeros((len(self.names), len(expertise) + 1, N_MEANS))
        if config.is_plain:
            self.fix("recorded", "epsilon", "solved_above", "reward_unit", "has_gaps")
            self.fix("can_stop", "sealed", "fallible", "keeps_answers", "by_task")

    def is_offered(self, expert: int, topic: int) -> bool:
        """Whether an expert can be asked: one with no rows on a topic cannot."""
        return not self.has_gaps or self.records.offered[topic, expert]

    def tilt(self, referrer: int, expert: int, topic: int) -> float:
        """How much better an expert does for this referrer: a fixed draw within ±ε/2."""
        if self.epsilon == 0.0 or referrer == expert:
            return 0.0
        pair = (int(topic) << 42) + (int(referrer) << 21) + int(expert)
        return self.epsilon * (unit(word(self.referrer_key, pair)) - 0.5)

    def chance(self, referrer: int, expert: int, topic: int) -> float:
        """A generated expert's chance of solving a task from this referrer."""
        if self.epsilon == 0.0:
            return self.expertise[expert, topic]
        return min(max(self.expertise[expert, topic] + self.tilt(referrer, expert, topic), 0.0), 1.0)

    def recorded_tilt(self, referrer: int, expert: int, topic: int) -> float:
        return min(max(self.shift[expert, topic] + self.tilt(referrer, expert, topic), -1.0), 1.0)

    def attempt(self, referrer: int, expert: int, topic: int, task_key: int) -> tuple[float, float]:
        """The quality and the cost of an expert's attempt. The initial expert is its own referrer."""
        luck = word(task_key, expert)
        if not self.recorded:
            return 1.0 * (unit(luck) < self.chance(referrer, expert, topic)), 0.0
        quality, cost = self.records.answer(expert, topic, task_key, luck)
        tilt = self.recorded_tilt(referrer, expert, topic)
        if tilt != 0.0 and unit(word(luck, 0)) < abs(tilt):
            quality = 1.0 * (tilt > 0.0)
        return quality, cost

    def accepts(self, expert: int, task_key: int, quality: float) -> bool:
        """The checker's verdict on an expert's answer."""
        if not self.fallible:
            return quality > self.solved_above
        luck = unit(word(word(task_key, expert), 3))
        return luck >= self.right_fails if quality > self.solved_above else luck < self.wrong_passes

    def rejected(self, of_wrong: float, of_right: float) -> float:
        """Of some expectation that is split between wrong and right answers, the part that the checker rejects."""
        return rejected(of_wrong, of_right, self.wrong_passes, self.right_fails) if self.fallible else of_wrong

    def situation(self, topic: int) -> int:
        """A number for all that expectations go by: the topic, or the present task."""
        return self.task if self.by_task else topic

    def prospect(self, chain: np.ndarray, hop: int, topic: int, expert: int) -> tuple[float, float, float]:
        """Given that the answers of `chain[: hop + 1]` were all rejected: an expert's expected reward, its chance of being
        rejected, and the part of that reward which comes from rejected answers. The initial expert's is at hop −1."""
        if not self.recorded:
            chance = self.chance(chain[max(hop, 0)], expert, topic)
            return chance, self.rejected(1.0 - chance, chance), self.rejected(0.0, chance)
        return self.recorded_prospect(chain, hop, topic, expert)

    def kept(self, chain: np.ndarray, hop: int, topic: int) -> float:
        """The expected quality of the holder's own answer, which was rejected."""
        _, chance, part = self.prospect(chain, hop - 1, topic, chain[hop])
        return part / chance if chance > 0.0 else 0.0

    def recorded_prospect(self, chain: np.ndarray, hop: int, topic: int, expert: int) -> tuple[float, float, float]:
        failed, hop = hop + 1 if hop > 0 or self.tries_first else 0, max(hop, 0)
        name = chain_key(chain, failed, self.situation(topic), self.version)
        row = name & (len(self.names) - 1)
        if self.names[row] != name:
            self.names[row] = name
            self.condition(row, topic, failed, chain[0], chain[min(1, hop)], chain[hop])
        means, tilt = self.conditional[row, expert], self.recorded_tilt(chain[hop], expert, topic)
        quality, miss = tilted(means[QUALITY], tilt), max(tilted(means[MISS], -tilt), 0.0)
        partial = means[PARTIAL] * (1.0 - abs(tilt))
        reward = quality - self.cost_weight * means[COST]
        return reward, self.rejected(miss, 1.0 - miss), self.rejected(partial, quality - partial)

    @separate
    def condition(self, row: int, topic: int, failed: int, first: int, second: int, third: int) -> None:
        """Average the table over a topic's tasks, each weighted by the chance that the chain so far was rejected on it.

        If it is rejected on none of the tasks that are learned on, the plain average stands in.
        """
        records, sums, chain = self.records, self.conditional[row], (first, second, third)
        sums[:] = 0.0
        total, start = 0.0, records.group_tasks[topic]
        for conditioned in (failed, 0):
            for at in range(start, start + 1 if self.by_task else records.group_tasks[topic + 1]):
                weight, task = 1.0, self.task if self.by_task else records.tasks[at]
                for place in range(0 if self.tries_first else 1, conditioned):
                    tilt = self.recorded_tilt(chain[max(place - 1, 0)], chain[place], topic)
                    miss = tilted(records.miss(task, topic, chain[place]), -tilt)
                    weight *= self.rejected(miss, 1.0 - miss)
                if weight > 0.0:
                    total += weight
                    records.accumulate(sums, task, topic, weight)
            if total > 0.0:
                break
        records.average(sums, topic, total)
