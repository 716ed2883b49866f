"""Q-learning (Watkins and Dayan 1992) and double Q-learning (van Hasselt 2010), with one state per expert and topic."""

from typing import Annotated, Any

import numpy as np

from referral_envs import CompiledAgent, Feedback, Spec, Turn
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Ranking, argmax

Rate = Annotated[float, Within(0, 1, above=True), Search(0.001, 0.3, log=True)]
Discount = Annotated[float, Within(0, 0.999), Search(0.001, 0.9, log=True)]
Exploration = Annotated[float, Within(0, 1e6), Search(1e-3, 10, log=True)]
Initial = Annotated[float, Within(0, 1), Search(0.3, 1)]


class QLearning(CompiledAgent):
    """Q-learning: Q(a) += rate · (r + γ max Q − Q(a)), exploring with chance αK / N.

    The one state leads back to itself. Q starts at the value of earning `initial` for ever. That counts as two rewards,
    as the other agents' imaginary ones do: an option's n-th update has the rate 1 / (n + 2), down to `learning_rate`.
    """

    name = "q-learning"
    families = ("referral", "bandit")
    sharing = "none"
    learning_rate: Rate = 0.00613
    gamma: Discount = 0.0167
    alpha: Exploration = 0.00181
    initial: Initial = 0.785

    @classmethod
    def check(cls, spec: Spec, settings: dict[str, Any]) -> None:
        spec.refuse_gaussian("its first values are for rewards in [0, 1]")

    def setup(self, spec: Spec) -> None:
        shape = spec.n_seats, spec.n_contexts, spec.n_actions
        self.start_value = self.initial / (1 - self.gamma)
        self.q, self.updates = Ranking(shape, self.start_value), np.zeros((1, *shape), np.int32)
        self.totals = np.zeros(shape[:2])

    def act(self, turn: Turn) -> int:
        explores = self.random.uniform() * self.totals[turn.seat, turn.context] < self.alpha * turn.n_options
        return self.any_option(turn) if explores else self.q.best(turn.seat, turn.context, turn.mask, self.random)

    def learn(self, feedback: Feedback) -> None:
        self.totals[feedback.seat, feedback.context] += 1
        self.update(feedback.seat, feedback.context, feedback.action, feedback.reward)

    def update(self, seat: int, topic: int, action: int, reward: float) -> None:
        q, target = self.q.get(seat, topic, action), reward + self.gamma * self.q.peak(seat, topic)
        self.q.set(seat, topic, action, q + self.rate(0, seat, topic, action) * (target - q))

    def rate(self, table: int, seat: int, topic: int, action: int) -> float:
        """Count an update, and return its rate."""
        n = self.updates[table, seat, topic, action] = min(self.updates[table, seat, topic, action] + 1, 2**30)
        return max(self.learning_rate, 1 / (n + 2))

    def forget(self, seat: int, action: int) -> None:
        for topic in range(self.totals.shape[1]):
            self.q.set(seat, topic, action, self.start_value)
            for table in range(len(self.updates)):
                self.clear(table, seat, topic, action)

    def clear(self, table: int, seat: int, topic: int, action: int) -> None:
        self.updates[table, seat, topic, action] = 0

    def relink(self, links: np.ndarray) -> None:
        self.q.relink(links)


class DoubleQLearning(QLearning):
    """Double Q-learning: at random, A(a) += rate · (r + γ B(argmax A) − A(a)) or the reverse. It acts on their mean."""

    name = "double-q-learning"
    learning_rate: Rate = 0.00366
    gamma: Discount = 0.00564
    alpha: Exploration = 0.00171
    initial: Initial = 0.604

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.tables = np.full((2, *self.q.scores.shape), self.start_value, np.float32)
        self.updates = np.zeros(self.tables.shape, np.int32)

    def update(self, seat: int, topic: int, action: int, reward: float) -> None:
        coin = self.random.below(2)
        a, b = self.tables[coin, seat, topic], self.tables[1 - coin, seat, topic]
        target = reward + self.gamma * np.float64(b[argmax(a, self.q.options[seat], self.random)])
        a[action] += self.rate(coin, seat, topic, action) * (target - a[action])
        self.q.set(seat, topic, action, 0.5 * (a[action] + b[action]))

    def clear(self, table: int, seat: int, topic: int, action: int) -> None:
        self.updates[table, seat, topic, action], self.tables[table, seat, topic, action] = 0, self.start_value
