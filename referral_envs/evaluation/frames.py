"""Finished runs as DataFrames. `results.Results` adds the plots and the exports."""

import dataclasses
import functools
import itertools
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from referral_envs.core.errors import unknown
from referral_envs.evaluation import ranking, statistics, summary
from referral_envs.evaluation.entries import Entry, unused
from referral_envs.evaluation.jobs import Failure
from referral_envs.evaluation.store import Store
from referral_envs.evaluation.tasks import TaskInfo

PathLike = str | os.PathLike[str]


class Frames:
    """Finished runs of some agents on some tasks. Tables have a `task` column only if there are several."""

    def __init__(self, entries: Iterable[Entry], failures: Sequence[Failure] = ()) -> None:
        self.entries = [entry for entry in entries if entry.finished]
        self.failures = list(failures)
        """What went wrong, if an agent failed. Such an agent has no rows on that task."""

    @classmethod
    def load(cls, *folders: PathLike) -> Self:
        """What is stored in folders that were given as `out`. Nothing is run."""
        entries = [entry for folder in folders for entry in Store(folder).entries()]
        wanted = {(entry.task.digest, entry.agent): entry.key for entry in entries}  # the latest code and settings
        entries = [entry for entry in entries if entry.key == wanted[entry.task.digest, entry.agent]]
        finished = {entry.key for entry in entries if entry.finished}
        if unfinished := {f"{entry.agent} on {entry.task.name}" for entry in entries if entry.key not in finished}:
            warnings.warn(f"left out, as unfinished: {', '.join(sorted(unfinished))}", stacklevel=2)
        return cls([]).merge(cls(entries))

    def merge(self, *others: "Frames") -> Self:
        """These results and the others. Of two for the same agent and task, the later counts.

        Tasks that share a name but differ in keywords, data, seed or checkpoints stay apart: the earlier as "name (2)".
        """
        names: dict[tuple[str, str], str] = {}
        merged = {}
        parts: list[Frames] = [self, *others]
        entries = [entry for each in parts for entry in each.entries]
        for name, digest in dict.fromkeys((entry.task.name, entry.task.digest) for entry in reversed(entries)):
            names[name, digest] = unused(name, names.values())
        for entry in entries:
            task = dataclasses.replace(entry.task, name=names[entry.task.name, entry.task.digest])
            merged[task.name, entry.agent] = dataclasses.replace(entry, task=task)
        return type(self)(merged.values(), [failure for each in parts for failure in each.failures])

    @property
    def tasks(self) -> dict[str, TaskInfo]:
        """The tasks by name."""
        return {entry.task.name: entry.task for entry in self.entries}

    @property
    def agents(self) -> list[str]:
        """The agents, in the order given."""
        return list(dict.fromkeys(entry.agent for entry in self.entries))

    def select(self, task: str | Iterable[str] | None = None, agent: str | Iterable[str] | None = None) -> Self:
        """Only the named tasks and agents."""
        wanted = []
        for kind, names, known in (("task", task, list(self.tasks)), ("agent", agent, self.agents)):
            wanted.append(known if names is None else [names] if isinstance(names, str) else list(names))
            for name in set(wanted[-1]) - set(known):
                raise unknown(kind, name, known)
        return type(self)(entry for entry in self.entries if entry.task.name in wanted[0] and entry.agent in wanted[1])

    def summary(self) -> pd.DataFrame:
        """A row per agent and checkpoint: each metric's mean over runs, with `_low` and `_high` for its 95% interval.

        Held-out metrics are on the last checkpoint's row. `invalid` is the share of decisions that were invalid.
        """
        return self._stack(summary.means)

    def to_frame(self) -> pd.DataFrame:
        """A row per agent, run and checkpoint, with the run's `instance` and `seed`."""

        def columns(entry: Entry) -> dict[str, Any]:
            runs = {name: np.repeat(entry.values(name), len(entry.task.at)) for name in ("run", "instance", "seed")}
            return runs | {name: values.ravel() for name, values in summary.by_run(entry).items()}

        return self._stack(columns)

    def details(self, table: str) -> pd.DataFrame:
        """A table about whole runs: "load" per expert, "routes" per expert and topic, or "players"."""
        known = {name.partition(".")[0] for entry in self.entries for name in entry.records[0] if "." in name}
        if table not in known - {"curve", "score"}:
            raise unknown("table", table, sorted(known - {"curve", "score"}))

        def columns(entry: Entry) -> dict[str, Any]:
            parts = {
                name: [entry.records[run][f"{table}.{name}"] for run in range(entry.runs)]
                for name in entry.names(table)
            }
            sizes = [len(part) for part in next(iter(parts.values()), [()] * entry.runs)]
            return {"run": np.repeat(np.arange(entry.runs), sizes)} | {
                name: np.concatenate(part) for name, part in parts.items()
            }

        return self._stack(columns)

    def compare(self, metric: str = "regret", at: int | None = None, against: str | None = None) -> pd.DataFrame:
        """Every two agents on each task, or one `against` each other, run by run, at a checkpoint or the last.

        `difference` is `agent`'s mean minus `other`'s, `improvement` the share of runs in which `agent` did better, `p`
        the paired t-test's, and `p_holm` that corrected for all the rows.
        """
        rows: list[tuple[Any, ...]] = []
        self.select(agent=against)
        for task, info in self.tasks.items():
            entries = self.select(task).entries
            metrics = [*entries[0].names("curve")[1:], *entries[0].names("score")]
            if metric not in metrics or (at is not None and at not in info.at):
                raise (
                    unknown("metric", metric, metrics)
                    if metric not in metrics
                    else unknown("checkpoint", at, map(str, info.at))
                )
            values = {entry.agent: entry.metric(metric, at) for entry in entries}
            overlap = entries[0].overlap(metric)
            for one, other in itertools.permutations(values, 2) if against else itertools.combinations(values, 2):
                if against in (None, one):
                    first, second = (
                        values[agent][: min(len(values[one]), len(values[other]))] for agent in (one, other)
                    )
                    better = statistics.improvement(
                        *((first, second) if summary.more_is_better(metric) else (second, first))
                    )
                    ends = map(float, statistics.interval(first - second, overlap))
                    rows.append((task, one, other, *ends, better, statistics.paired_t(first - second, overlap)))
        names = ["task", "agent", "other", "difference", "difference_low", "difference_high", "improvement", "p"]
        frame = pd.DataFrame(rows, columns=names).assign(p_holm=statistics.holm([row[-1] for row in rows]))
        return frame if len(self.tasks) > 1 else frame.drop(columns="task")

    @functools.cached_property
    def standings(self) -> dict[str, ranking.Standings]:
        """Each family's scores and their resamples."""
        return ranking.standings(self.entries)

    def ranking(self) -> pd.DataFrame:
        """The leaderboard: a row per family and agent, ranked among those with the same information."""
        return ranking.frame(self.standings, "rows")

    def scores(self) -> pd.DataFrame:
        """A row per task and agent: its final regret, and its score with a 95% interval."""
        return ranking.frame(self.standings, "task_rows")

    def pairs(self) -> pd.DataFrame:
        """The tests behind the ranks: the difference in score, the probability of improvement and the p-values."""
        return ranking.frame(self.standings, "pairs")

    def _stack(self, columns: Any) -> pd.DataFrame:
        frames = [pd.DataFrame({"task": e.task.name, "agent": e.agent, **columns(e)}) for e in self.entries]
        frames = [frame for frame in frames if len(frame)]
        frame = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["task", "agent"])
        return frame if len(self.tasks) > 1 else frame.drop(columns="task")
