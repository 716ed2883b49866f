"""The linear model with no exploring but what its prior brings."""

from baselines.linear.base import LinearAgent, Penalty, Prior


class LinGreedy(LinearAgent):
    """The highest θᵀx."""

    name = "lin-greedy"
    uses_variance = False
    penalty: Penalty = 8.0
    prior: Prior = 1.0
