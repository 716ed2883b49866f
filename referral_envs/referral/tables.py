"""The keywords of `ReferralTable-v0` and `ReferralSAT-v0`, whose experts answer as a table recorded."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.core.settings import Within
from referral_envs.referral.cells import Cells
from referral_envs.referral.config import ReferralConfig
from referral_envs.system.limits import check_memory
from referral_envs.toolkit import key, words

if TYPE_CHECKING:  # the readers load pandas and networkx, which generated networks should not wait for
    from referral_envs.experts.table import ResultTable

MAX_PLANNING = 2 * 10**11
"""The most table cells that the oracle may have to add up to plan one network."""


class RecordedConfig(ReferralConfig):
    """What the two have in common. A subclass calls `use` with its table."""

    holdout: Annotated[float, Within(0, 0.9)] = 0.3
    cost_weight: Annotated[float, Within(0, 1e12)] = 0.0

    is_recorded = True

    def use(self, table: "ResultTable", complete: bool) -> None:
        """Take the experts from a table. With no `graph` they are all linked if `complete`, else linked at random."""
        from referral_envs.referral.links import complete_links, named_links

        if self.churn_share:
            raise InputError("churn_share needs newcomers, and a table has no experts beyond those in the network")
        if self.cost_weight and table.cost is None:
            raise InputError("cost_weight needs a cost column in the table")
        self.results, self.live_answer = table, None
        self.expert_names, self.topic_names = table.experts, table.topics
        k, n_topics = self.n_experts, self.n_topics = len(table.experts), len(table.topics)
        self.has_costs, self.dearest = table.cost is not None, 0.0 if table.cost is None else float(table.cost.max())
        if self.graph is not None:
            self.known_links = named_links(self.graph, self.graph_columns, table.experts)
        elif self.router and self.budget == 2:
            self.known_links = np.zeros((k, 0), np.int32)
        else:
            self.known_links = complete_links(k) if complete else None
        self.known_expertise = np.zeros((0, 0))
        self.settle()
        self._check_planning(len(table.reward))
        pair = table.expert.astype(np.int64) * n_topics + table.task_topic[table.task]
        sums, counts = (np.bincount(pair, weights, k * n_topics) for weights in (table.reward, None))
        self.known_expertise = (sums / np.maximum(counts, 1)).reshape(k, n_topics)
        self.cells = Cells.of(table)

    def _check_planning(self, n_rows: int) -> None:
        check_memory(*self.footprint())
        degree = 16 if self.known_links is None else np.count_nonzero(self.known_links >= 0) / self.n_experts
        first_tries = not (self.always_refer or self.router)
        chains = self.n_experts * degree ** (self.budget - 3 + first_tries) if self.budget + first_tries > 2 else 1
        if chains * (n_rows + self.n_experts * self.n_topics) > MAX_PLANNING:
            raise InputError(
                f"the oracle cannot plan for budget {self.budget} over {n_rows:,} rows and {degree:.0f} links an expert: "
                "lower budget, give a sparser graph, or use router=True"
            )

    def footprint(self) -> tuple[float, str]:
        needed, sizes = super().footprint()
        cache = 24 * self.n_experts * self.n_cached_chains()
        return needed + cache + 32 * len(self.results.reward) + (self.budget > 2) * 2**24, sizes

    def n_cached_chains(self) -> int:
        degree = 16 if self.known_links is None else max(self.known_links.shape[1], 1)
        conditions = self.budget - 1 - (self.always_refer or self.router)
        chains = self.n_topics * (1 + (self.n_experts * degree ** (conditions - 1) if conditions else 0))
        return 1 << max(4, min(4 * chains, 2**14, 2**24 // (24 * self.n_experts)).bit_length() - 1)

    def split_table(self, instance: int) -> tuple[Cells, np.ndarray]:
        table = self.results
        if table.has_tasks or not self.holdout:
            return self.cells, self._held(table.task_topic, instance)
        # With no tasks to set aside, each expert's rows on a topic are split instead, into two tasks of that topic.
        task = 2 * table.task + self._held(self._row_cells(), instance)
        order = np.argsort(task, kind="stable")
        kept, task = np.unique(task[order], return_inverse=True)
        cost = None if table.cost is None else table.cost[order]
        rows: dict[str, Any] = {
            "task": task,
            "expert": table.expert[order],
            "reward": table.reward[order],
            "cost": cost,
        }
        split = dataclasses.replace(table, task_topic=table.task_topic[kept // 2], **rows)
        return Cells.of(split), kept % 2 == 1

    def split(self) -> tuple[int, int]:
        groups = self.results.task_topic if self.results.has_tasks else self._row_cells()
        held = int(self._quota(groups).sum())
        return held, len(groups) - held

    def _row_cells(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.cells.expert)), np.diff(self.cells.cell_rows))

    def _quota(self, groups: np.ndarray) -> np.ndarray:
        """How many of each group are set aside: at least one, if that leaves one to learn on."""
        sizes = np.bincount(groups)
        return np.clip(np.floor(self.holdout * sizes + 0.5), self.holdout > 0, np.maximum(sizes - 1, 0))

    def _held(self, groups: np.ndarray, instance: int) -> np.ndarray:
        """A random share `holdout` of each group, as a mask. `groups` ascends."""
        order = np.lexsort((words(key("holdout", instance), len(groups)), groups))
        held = np.zeros(len(groups), bool)
        held[order] = np.arange(len(groups)) - np.searchsorted(groups, groups) < self._quota(groups)[groups]
        return held

    def params(self) -> dict[str, Any]:
        return super().params() | {"n_experts": self.n_experts, "n_topics": self.n_topics}


class TableConfig(RecordedConfig):
    """`ReferralTable-v0`: the user's own results."""

    private = (*ReferralConfig.private, "table", "columns", "cutoff", "topic_pattern")

    table: Any = None
    columns: Any = None
    cutoff: Annotated[float, Within(0, 1e300, above=True)] | None = None
    topic_pattern: str | None = None

    def prepare(self) -> None:
        from referral_envs.experts.table import read_table

        if self.table is None:
            raise InputError("this env needs the keyword table: a file, a DataFrame or an ASlib scenario folder")
        self.use(
            read_table(self.table, columns=self.columns, cutoff=self.cutoff, topic_pattern=self.topic_pattern), True
        )


class SatConfig(RecordedConfig):
    """`ReferralSAT-v0`: local-search SAT solvers, replayed from their measured table or run `live`."""

    private = (*ReferralConfig.private, "cutoff")

    always_refer: bool = True
    holdout: Annotated[float, Within(0, 0.9)] = 0.0
    live: bool = False
    cutoff: Annotated[float, Within(0, 1e15, above=True)] | None = None
    unit: Literal["seconds", "work"] = "seconds"

    def prepare(self) -> None:
        from referral_envs.experts.sat import TABLE
        from referral_envs.experts.table import read_table

        if not self.live and (self.cutoff is not None or self.unit != "seconds"):
            raise InputError("cutoff and unit apply to live runs only: set live=True too")
        self.use(read_table(TABLE), False)
        if self.live:
            from referral_envs.experts.sat.live import LiveSolvers

            self.solvers = LiveSolvers(self.cutoff, self.unit)
            self.live_answer, self.nondeterministic = self._solve, self.unit == "seconds"

    def _solve(self, expert: int, task: int) -> float:
        table = self.results
        return self.solvers.reward(table.experts[expert], table.topics[table.task_topic[task]], table.tasks[task])
