"""The keywords of `ReferralTable-v0`, `ReferralSAT-v0` and `ReferralLLM-v0`."""

import dataclasses
from typing import Annotated, Any, Literal

from referral_envs.core.errors import InputError
from referral_envs.core.settings import Within
from referral_envs.referral import about
from referral_envs.referral.config import ReferralConfig
from referral_envs.referral.tables import Holdout, RecordedConfig


class _Described(RecordedConfig):
    """An env whose table is read as the user says, and described in the results."""

    private = (*ReferralConfig.private, "topic_weights", "features", "text", "embed")

    topic_weights: Any = "tasks"
    solved_at: float | None = None
    features: Any = None
    text: str | None = None
    embed: Any = None
    check_features: bool = True

    def read(self, source: Any, *keywords: str) -> None:
        """Take the experts from a table, which is read with these keywords too."""
        from referral_envs.experts.table import read_table

        names = "topic_weights", "solved_at", "features", "text", "embed", "check_features", *keywords
        self.use(read_table(source, **{name: getattr(self, name) for name in names}), True)
        self.features = self.embed = None  # they have done their work, and need not travel to a worker

    def about(self) -> dict[str, Any]:
        return about.described(self, self.results) | about.ends(self.gap, self.results)


class TableConfig(_Described):
    """`ReferralTable-v0`: the user's own results."""

    private = (*_Described.private, "table", "columns", "cutoff", "topic_pattern", "truth")

    table: Any = None
    columns: Any = None
    cutoff: Annotated[float, Within(0, 1e300, above=True)] | None = None
    topic_pattern: str | None = None
    reward_range: Any = None
    truth: Any = None
    assignment: Literal["random"] | None = None
    feature_costs: bool | None = None

    def prepare(self) -> None:
        if self.table is None:
            raise InputError("this env needs the keyword table: a file, a DataFrame or an ASlib scenario folder")
        self.read(
            self.table, "columns", "cutoff", "topic_pattern", "reward_range", "truth", "assignment", "feature_costs"
        )
        if self.reward_range is not None:
            self.reward_range = list(self.results.reward_range)


class LlmConfig(_Described):
    """`ReferralLLM-v0`: language models, replayed from their recorded outcomes."""

    dataset: Literal["mmlu-pro", "pareto"] = "mmlu-pro"
    router: bool = True
    once: bool | None = True
    holdout: Holdout = 0.0

    def prepare(self) -> None:
        from referral_envs.experts import llm

        if self.features is True or (self.text is not None and self.features is None):
            raise InputError(
                "the shipped tables have no features or text: give features a table of your own with a task column"
            )
        if self.given & {"topic_weights", "solved_at", "features", "embed"}:
            self.read(llm.TABLES[self.dataset])
        else:
            self.use(llm.outcomes(self.dataset), True)


class SatConfig(RecordedConfig):
    """`ReferralSAT-v0`: local-search SAT solvers, replayed from their measured table or run `live`."""

    private = (*ReferralConfig.private, "cutoff")

    always_refer: bool = True
    holdout: Holdout = 0.0
    features: bool = False
    live: bool = False
    cutoff: Annotated[float, Within(0, 1e15, above=True)] | None = None
    unit: Literal["seconds", "work"] = "seconds"

    def prepare(self) -> None:
        from referral_envs.experts.sat import CUTOFF, FEATURES, TABLE
        from referral_envs.experts.table import read_table

        if not self.live and (self.cutoff is not None or self.unit != "seconds"):
            raise InputError("cutoff and unit apply to live runs only: set live=True too")
        table = read_table(TABLE, features=FEATURES if self.features else None)
        self.use(dataclasses.replace(table, cutoff=CUTOFF), False)
        if self.live:
            from referral_envs.experts.sat.live import LiveSolvers

            self.solvers = LiveSolvers(self.cutoff, self.unit)
            self.live_answer, self.nondeterministic = self._solve, self.unit == "seconds"

    def _solve(self, expert: int, task: int) -> float:
        table = self.results
        return self.solvers.reward(table.experts[expert], table.topics[table.task_topic[task]], table.tasks[task])
