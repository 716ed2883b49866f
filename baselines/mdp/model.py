"""Empirical MDPs."""

import numpy as np

from referral_envs import Feedback, Spec
from referral_envs.toolkit import Struct, TransitionCounts

_FULL = 2**31 - 1
"""A pair's estimates stay as they are after so many visits."""


class Model(Struct):
    """Visits, rewards and next states, for each of some *owners*: the players, or the one pool of them all."""

    def __init__(self, spec: Spec, n_owners: int) -> None:
        self.horizon, self.n_states, self.n_actions = spec.horizon, spec.n_states, spec.n_actions
        self.visits, self.earnings = np.zeros((2, n_owners, spec.horizon, spec.n_states * spec.n_actions), np.int32)
        """Per owner, step and pair: the visits, and those that paid. Rewards are 0 or 1."""
        self.moves = TransitionCounts(n_owners * spec.horizon, spec.n_states, spec.n_actions, spec.n_successors)

    def place(self, feedback: Feedback) -> tuple[int, int, int]:
        """The step, the pair, and the next state or a negative number."""
        step, state = divmod(feedback.context, self.n_states)
        return step, state * self.n_actions + feedback.action, feedback.next_context - (step + 1) * self.n_states

    def table(self, owner: int, step: int) -> int:
        """Where `moves` has an owner's step."""
        return owner * self.horizon + step

    def add(self, owner: int, feedback: Feedback) -> None:
        """Count one step."""
        step, pair, following = self.place(feedback)
        if self.visits[owner, step, pair] < _FULL:
            if following >= 0:
                self.moves.add(self.table(owner, step), pair, following)
            self.visits[owner, step, pair] += 1
            self.earnings[owner, step, pair] += feedback.reward > 0.5

    def total(self, owner: int, step: int, values: np.ndarray, out: np.ndarray) -> None:
        """Write, for each pair, the sum over its visits of the next state's value."""
        self.moves.total(self.table(owner, step), values, out)
