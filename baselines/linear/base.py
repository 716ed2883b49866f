"""What the linear agents have in common: each seat has a ridge regression for each of its options."""

from typing import Annotated, Any, ClassVar

import numpy as np

from baselines.linear.ridge import Ridge
from referral_envs import CompiledAgent, Feedback, Spec, Turn
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Pending, argmax, check_memory

Penalty = Annotated[float, Within(1e-6, 1e9), Search(0.1, 30, log=True)]
Prior = Annotated[float, Within(0, 1), Search(0, 1)]
Width = Annotated[float, Within(0, 1e6), Search(0.003, 2, log=True)]


def _deciders(spec: Spec) -> int:
    """A router with one try is the only seat that ever decides."""
    return 1 if spec.params.get("router") and spec.params.get("budget") == 2 else spec.n_seats


class LinearAgent(CompiledAgent):
    """A subclass writes `score`, and declares `penalty`, the ridge's λ, and `prior`, the reward of an untried option."""

    families: ClassVar[tuple[str, ...] | None] = ("referral",)
    sharing = "none"
    uses_variance = True
    penalty: float
    prior: float

    @classmethod
    def check(cls, spec: Spec, settings: dict[str, Any]) -> None:
        size, n_models = spec.n_contexts + 1 + spec.n_features, _deciders(spec) * spec.n_actions
        check_memory(4 * n_models * size**2, f"{n_models:,} regressions on {size - 1:,} topics and features")

    def setup(self, spec: Spec) -> None:
        self.n_actions, self.first_seat = spec.n_actions, spec.n_seats - _deciders(spec)
        self.ridge = Ridge(_deciders(spec) * spec.n_actions, spec.n_contexts, spec.n_features, self.penalty)
        self.pending = Pending(spec.n_features, max(1024, 4 * spec.n_seats))
        self.scores = np.zeros(spec.n_actions, np.float32)

    def score(self, model: int) -> float:
        """An option's score, less the prior."""
        return self.ridge.mean(model)

    def model(self, seat: int, action: int) -> int:
        return max(seat - self.first_seat, 0) * self.n_actions + action

    def act(self, turn: Turn) -> int:
        return self.best(turn)

    def best(self, turn: Turn) -> int:
        """The available option with the highest score. All the scores stay in `scores`."""
        self.pending.put(turn.id, turn.features)
        self.ridge.look_at(turn.context, turn.features)
        if self.uses_variance:
            self.ridge.expect_variances()
        for action in range(self.n_actions):
            if turn.mask[action]:
                self.scores[action] = self.score(self.model(turn.seat, action))
        return argmax(self.scores, turn.mask, self.random)

    def learn(self, feedback: Feedback) -> None:
        row = self.pending.find(feedback.id)
        if row >= 0:
            self.ridge.look_at(feedback.context, self.pending.features[row])
            self.ridge.update(self.model(feedback.seat, feedback.action), feedback.reward - self.prior)

    def forget(self, seat: int, action: int) -> None:
        if seat >= self.first_seat:
            self.ridge.clear(self.model(seat, action))
