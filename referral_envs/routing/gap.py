"""The gap between the best single expert and the best expert on each task, which a router tries to close."""

from typing import Any, NamedTuple

import numpy as np

from referral_envs.routing.sample import COST, MISS, QUALITY, Sample


def par10(reward: Any, miss: Any) -> Any:
    """The mean run time in cutoffs, with each failure counted as ten."""
    return 1 - reward + 9 * miss


class Gap(NamedTuple):
    """A value is minus the `par10` of run times, or else a reward; either is net of cost."""

    values: np.ndarray
    """Tasks × experts."""
    cost_weight: float
    timed: bool

    @classmethod
    def of(cls, sample: Sample, cost_weight: float, timed: bool) -> "Gap | None":
        """None unless every expert met every task."""
        means, shape = sample.answers.cell_means, (len(sample.task_group), sample.shape[1])
        if not sample.shared or len(means) < shape[0] * shape[1]:
            return None
        gap = cls(means, cost_weight, timed)
        return gap._replace(values=gap.value(means[:, QUALITY], means[:, MISS], means[:, COST]).reshape(shape))

    def value(self, reward: Any, miss: Any, cost: Any) -> Any:
        """From a mean reward, share of failures and cost."""
        return (-par10(reward, miss) if self.timed else reward) - self.cost_weight * cost

    def closed(self, value: np.ndarray, tasks: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
        """The share of the gap on these tasks that a mean `value` over each of the first `counts` of them closes.

        It is None if one expert is best on every task.
        """
        values = self.values[tasks]
        best = values.max(axis=1)
        width = best.mean() - values.mean(axis=0).max()
        return 1 - (best.cumsum()[counts - 1] / counts - value) / width if width > 1e-12 else None
