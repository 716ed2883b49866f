"""Cascades as experts of their own: "small → large" asks `small`, and then `large` if the checker rejects the answer."""

import itertools
from dataclasses import replace

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.experts.table import ResultTable
from referral_envs.routing import means
from referral_envs.routing.checker import rejected
from referral_envs.routing.sample import COST, MISS, PARTIAL, QUALITY, Answers
from referral_envs.system.limits import check_memory

THEN = " → "
_MOST = 8
"""So many experts take part in cascades."""


def with_cascades(table: ResultTable, checker: tuple[float, float]) -> ResultTable:
    """The table with a further expert for each ordered pair, who has the expected result of that cascade on each task."""
    sample, answers = table.sample, table.sample.answers
    if not sample.shared:
        raise InputError(
            "checker needs a table in which the experts met the same tasks: a log does not show who fails where"
        )
    if not table.has_accuracy:
        raise InputError("checker needs solved_at with graded scores, to say which answers are right")
    members, k = _members(table), len(table.experts)
    check_memory(200 * len(sample.task_group) * len(members) ** 2, f"cascades over {len(sample.task_group):,} tasks")
    by_expert = {}
    for expert in members:
        cells, by_expert[expert] = answers.cell_expert == expert, np.full((4, len(sample.task_group)), np.nan)
        by_expert[expert][:, answers.cell_task[cells]] = answers.cell_means[cells].T
    parts = [(answers.cell_task, answers.cell_expert, answers.cell_means[:, QUALITY], answers.cell_means[:, COST])]
    pairs = list(itertools.permutations(members, 2))
    for number, pair in enumerate(pairs, k):
        first, second = (by_expert[expert] for expert in pair)
        again = rejected(first[MISS], 1 - first[MISS], *checker)
        reward = (
            first[QUALITY]
            - rejected(first[PARTIAL], first[QUALITY] - first[PARTIAL], *checker)
            + again * second[QUALITY]
        )
        tasks = np.flatnonzero(~np.isnan(reward))
        parts.append(
            (tasks, np.full(len(tasks), number), reward[tasks].clip(0, 1), (first[COST] + again * second[COST])[tasks])
        )
    task, who, reward, cost = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(task, kind="stable")
    rows = task[order], who[order], reward[order], None if table.cost is None else cost[order]
    offered = np.column_stack([sample.offered, *(sample.offered[:, pair].all(axis=1) for pair in pairs)])
    sample = replace(sample, answers=Answers(*rows, None, answers.solved_above), offered=offered)
    return replace(
        table,
        task=rows[0],
        expert=rows[1],
        reward=rows[2],
        cost=rows[3],
        experts=(*table.experts, *(THEN.join(table.experts[expert] for expert in pair) for pair in pairs)),
        sample=replace(sample, offered=offered & (sample.totals() > 0)),
        right_or_wrong=bool(np.isin(reward, (0, 1)).all()),
    )


def _members(table: ResultTable) -> list[int]:
    """The best experts and, with costs, up to half as many whom no cheaper one beats."""
    found = means.overall(table.sample, means.by_group(table.sample))
    reward, cost = found.reward[0], found.cost[0]
    by_cost = np.lexsort((-reward, cost))
    thrifty = by_cost[reward[by_cost] == np.maximum.accumulate(reward[by_cost])] if cost.any() else by_cost[:0]
    thrifty = thrifty[:: -(-2 * len(thrifty) // _MOST) or 1]
    return sorted([*dict.fromkeys([*thrifty.tolist(), *np.argsort(-reward, kind="stable").tolist()])][:_MOST])
