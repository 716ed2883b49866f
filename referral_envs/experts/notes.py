"""In words, what the figures from a table assume."""

from collections.abc import Iterator, Sequence

import numpy as np

from referral_envs.experts.table import ResultTable
from referral_envs.routing.logs import out_of_reach

_WEIGHTS = {"tasks": "by their numbers of tasks", "equal": "equally", "given": "as topic_weights says"}
_CORRECTIONS = {
    "none": "On each topic the experts met the same tasks, so their means need no correction.",
    "difficulty": "The experts share only some tasks, so their means allow for each task's difficulty.",
    "propensity": "This is a log: each row is weighted by 1 / its propensity, so that all experts face the same tasks.",
    "random": "Tasks went to experts at random, as assignment says, so their means need no correction.",
    "assumed": "No tasks are named. The experts have equally many rows, and are taken to have met the same tasks.",
}


def assumptions(table: ResultTable, cost_weight: float) -> Iterator[str]:
    """The topics' weights, the correction, the units, and who is left out where."""
    sample, (worst, best) = table.sample, table.reward_range
    if len(table.topics) > 1:
        yield f"Topics count {_WEIGHTS[table.weighting]}."
    yield _CORRECTIONS[sample.correction]
    shares = out_of_reach(sample)
    if names := [f"{table.experts[expert]} {shares[expert]:.0%}" for expert in np.flatnonzero(shares > 0.01)]:
        yield f"But some tasks could never reach an expert, and its mean leaves them out: {_listed(names[:3], len(names))}."
    if (worst, best) != (0, 1):
        yield f"Rewards run from {worst:g}, the worst, to {best:g}, the best."
    if table.solved_at is not None:
        yield f"A reward of {table.solved_at:g} or {'more' if best > worst else 'less'} counts as solved."
    if cost_weight:
        yield f"net = reward {'−' if best > worst else '+'} {cost_weight:g} × cost, and choices go by it."
    met = sample.totals() > 0
    for mask, text in (
        (~met, "Never chosen where they have no rows"),
        (met, "Never chosen where their few rows cannot be compared with the others'"),
    ):
        pairs = np.argwhere(mask & ~sample.offered)
        if len(pairs) and not table.from_router:
            names = [f"{table.experts[expert]} on {table.topics[topic]}" for topic, expert in pairs[:3]]
            yield f"{text}: {_listed(names, len(pairs))}."


def _listed(names: Sequence[str], count: int) -> str:
    return ", ".join(names) + f" and {count - len(names):,} more" * (count > len(names))
