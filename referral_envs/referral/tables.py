"""The keywords of `ReferralTable-v0` and `ReferralSAT-v0`, whose experts answer as a table recorded."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.core.settings import Within
from referral_envs.referral import about
from referral_envs.referral.config import ReferralConfig
from referral_envs.routing.logs import levelled
from referral_envs.routing.means import rewards
from referral_envs.routing.sample import Sample
from referral_envs.system.limits import check_memory
from referral_envs.toolkit import key, words

if TYPE_CHECKING:  # the readers load pandas and networkx, which generated networks should not wait for
    from referral_envs.experts.table import ResultTable

MAX_PLANNING = 2 * 10**11
"""The most table cells that the oracle may have to add up to plan one network."""
_READING = ("columns", "cutoff", "topic_pattern", "reward_range", "truth", "topic_weights", "solved_at", "assignment")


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
        self.n_experts, self.n_topics = table.sample.offered.T.shape
        self.has_costs, self.has_accuracy = table.cost is not None, table.has_accuracy
        self.reward_unit = abs(table.span)
        """What a step's reward of 1 is worth in the user's units."""
        self.dearest = 0.0 if table.cost is None else float(table.cost.max()) / self.reward_unit
        self.is_cascade = self.budget > 2 or not (self.router or self.always_refer)
        if self.graph is not None:
            self.known_links = named_links(self.graph, self.graph_columns, table.experts)
        elif self.router and self.budget == 2:
            self.known_links = np.zeros((self.n_experts, 0), np.int32)
        else:
            self.known_links = complete_links(self.n_experts) if complete else None
        self.known_expertise = np.zeros((0, 0))
        self.settle()
        self._check_planning(len(table.reward))
        sample, answers = table.sample, table.sample.answers
        self.known_expertise = np.ascontiguousarray((rewards(sample) * sample.offered).T)
        rules = [answers.solved_above, *table.reward_range, table.has_accuracy, sample.shared]
        rows = answers.task, answers.expert, answers.reward, answers.cost, answers.weight, sample.task_group
        self.content = (sample.correction, np.array(rules), sample.topic_weights, *(x for x in rows if x is not None))
        """All of the table that a run depends on, where a task's digest finds it."""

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
        cache = 32 * self.n_experts * self.n_cached_chains()
        return needed + cache + 96 * len(self.results.reward) + (self.budget > 2) * 2**24, sizes

    def n_cached_chains(self) -> int:
        degree = 16 if self.known_links is None else max(self.known_links.shape[1], 1)
        conditions = self.budget - 1 - (self.always_refer or self.router)
        chains = self.n_topics * (1 + (self.n_experts * degree ** (conditions - 1) if conditions else 0))
        return 1 << max(4, min(4 * chains, 2**14, 2**24 // (32 * self.n_experts)).bit_length() - 1)

    def split_sample(self, instance: int) -> Sample:
        """The table, with a random share `holdout` of each stratum's tasks set aside."""
        strata, quota = self._strata
        held = np.zeros(len(strata), bool)
        if self.holdout:
            order = np.lexsort((words(key("holdout", instance), len(strata)), strata))
            strata = strata[order]
            held[order] = np.arange(len(strata)) - np.searchsorted(strata, strata) < quota[strata]
        sample = self.results.sample.split(held)
        return levelled(sample) if held.any() else sample

    def split(self) -> tuple[int, int]:
        strata, quota = self._strata
        return int(quota.sum()), len(strata) - int(quota.sum())

    @functools.cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray]:
        """Each task's stratum, and how many of each are set aside: at least one, if that leaves one to learn on.

        A stratum is a topic or, where experts share no tasks, the tasks that one expert got on it.
        """
        sample = self.results.sample
        strata = sample.task_group if sample.shared else sample.cell_pair[sample.answers.task_cells[:-1]]
        sizes = np.bincount(strata)
        return strata, np.clip(np.floor(self.holdout * sizes + 0.5), self.holdout > 0, np.maximum(sizes - 1, 0))

    def about(self) -> dict[str, Any]:
        return about.advised(self, self.results) if self.has_routes else {}

    def params(self) -> dict[str, Any]:
        return super().params() | {"n_experts": self.n_experts, "n_topics": self.n_topics}


class TableConfig(RecordedConfig):
    """`ReferralTable-v0`: the user's own results."""

    private = (*ReferralConfig.private, "table", "columns", "cutoff", "topic_pattern", "truth", "topic_weights")

    table: Any = None
    columns: Any = None
    cutoff: Annotated[float, Within(0, 1e300, above=True)] | None = None
    topic_pattern: str | None = None
    reward_range: Any = None
    truth: Any = None
    topic_weights: Any = "tasks"
    solved_at: float | None = None
    assignment: Literal["random"] | None = None

    def prepare(self) -> None:
        from referral_envs.experts.table import read_table

        if self.table is None:
            raise InputError("this env needs the keyword table: a file, a DataFrame or an ASlib scenario folder")
        self.use(read_table(self.table, **{name: getattr(self, name) for name in _READING}), True)
        if self.reward_range is not None:
            self.reward_range = list(self.results.reward_range)

    def about(self) -> dict[str, Any]:
        return about.described(self, self.results)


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
        self.use(dataclasses.replace(read_table(TABLE), timed=True), False)
        if self.live:
            from referral_envs.experts.sat.live import LiveSolvers

            self.solvers = LiveSolvers(self.cutoff, self.unit)
            self.live_answer, self.nondeterministic = self._solve, self.unit == "seconds"

    def _solve(self, expert: int, task: int) -> float:
        table = self.results
        return self.solvers.reward(table.experts[expert], table.topics[table.task_topic[task]], table.tasks[task])
