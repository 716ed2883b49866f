"""What comes of asking an expert, and what can be expected to: the one place where generated and recorded experts differ."""

import numpy as np

from referral_envs.referral.cells import NO_CELLS, Cells
from referral_envs.referral.config import ReferralConfig
from referral_envs.referral.records import N_MEANS, Records
from referral_envs.referral.tables import RecordedConfig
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

    def __init__(self, config: ReferralConfig, instance: int, expertise: np.ndarray) -> None:
        self.expertise, self.recorded = expertise, config.is_recorded
        self.records, self.solved_above, self.reward_unit = _NO_RECORDS, 0.0, 1.0
        if isinstance(config, RecordedConfig):
            self.records = Records(Cells.of(config.split_sample(instance)), config.live_answer)
            self.solved_above, self.reward_unit = config.results.sample.answers.solved_above, config.reward_unit
        self.has_gaps = not self.records.offered.all()
        self.epsilon, self.referrer_key = config.epsilon, key("referrer", instance)
        self.cost_weight = config.cost_weight / self.reward_unit
        self.tries_first = not (config.always_refer or config.router)
        self.shift = np.zeros(expertise.shape if self.recorded else (0, 0))
        self.version = 0
        self.names = np.zeros(config.n_cached_chains(), np.int64)
        self.conditional = np.zeros((len(self.names), len(expertise) + 1, N_MEANS))
        if config.is_plain:
            self.fix("recorded", "epsilon", "solved_above", "reward_unit", "has_gaps")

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

    def prospect(self, chain: np.ndarray, hop: int, topic: int, expert: int) -> tuple[float, float, float]:
        """Given that `chain[: hop + 1]` have all failed: an expert's expected reward, its chance of failing, and the part
        of that reward which comes from its failures."""
        if not self.recorded:
            chance = self.chance(chain[hop], expert, topic)
            return chance, 1.0 - chance, 0.0
        return self.recorded_prospect(chain, hop, topic, expert)

    def recorded_prospect(self, chain: np.ndarray, hop: int, topic: int, expert: int) -> tuple[float, float, float]:
        failed = hop + 1 if hop > 0 or self.tries_first else 0
        name = chain_key(chain, failed, topic, self.version)
        row = name & (len(self.names) - 1)
        if self.names[row] != name:
            self.names[row] = name
            self.condition(row, topic, failed, chain[0], chain[min(1, hop)], chain[hop])
        means, tilt = self.conditional[row, expert], self.recorded_tilt(chain[hop], expert, topic)
        reward = tilted(means[QUALITY], tilt) - self.cost_weight * means[COST]
        return reward, max(tilted(means[MISS], -tilt), 0.0), means[PARTIAL] * (1.0 - abs(tilt))

    @separate
    def condition(self, row: int, topic: int, failed: int, first: int, second: int, third: int) -> None:
        """Average the table over a topic's tasks, each weighted by the chance that the chain so far failed it.

        If the chain fails none of the tasks that are learned on, the plain average stands in.
        """
        records, sums, chain = self.records, self.conditional[row], (first, second, third)
        sums[:] = 0.0
        total = 0.0
        for conditioned in (failed, 0):
            for task in records.tasks[records.group_tasks[topic] : records.group_tasks[topic + 1]]:
                weight = 1.0
                for place in range(0 if self.tries_first else 1, conditioned):
                    tilt = self.recorded_tilt(chain[max(place - 1, 0)], chain[place], topic)
                    weight *= tilted(records.miss(task, topic, chain[place]), -tilt)
                if weight > 0.0:
                    total += weight
                    records.accumulate(sums, task, topic, weight)
            if total > 0.0:
                break
        records.average(sums, topic, total)
