"""Finished runs as DataFrames. `results.Results` adds the plots and the exports."""

import functools
import itertools
import os
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from referral_envs.core.errors import unknown
from referral_envs.evaluation import ranking, statistics, summary
from referral_envs.evaluation.entries import Entry
from referral_envs.evaluation.merging import merged
from referral_envs.evaluation.store import Store
from referral_envs.evaluation.tasks import TaskInfo

PathLike = str | os.PathLike[str]


class Frames:
    """Finished runs of some agents on some tasks. Tables have a `task` column only if there are several."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.all_entries = list(entries)
        self.entries = [entry for entry in self.all_entries if entry.finished]
        self.unfinished = [entry for entry in self.all_entries if not entry.finished]
        """Those that failed or were interrupted."""
        self.failures = [entry.failure for entry in self.unfinished if entry.failure]
        """What went wrong, if an agent failed. Such an agent has no rows on that task, and is not ranked."""

    @classmethod
    def load(cls, *folders: PathLike) -> Self:
        """What is stored in folders that were given as `out`, put together as by `merge`. Nothing is run."""
        results = cls(merged([entry for folder in folders for entry in Store(folder).entries()]))
        if names := sorted(f"{entry.agent} on {entry.task.name}" for entry in results.unfinished):
            warnings.warn(f"left out, as unfinished: {', '.join(names)}", stacklevel=2)
        return results

    def merge(self, *others: "Frames") -> Self:
        """These results and the others, with no run left out. Of one agent's runs of one task, the most count.

        Tasks or agents that share a name but differ stay apart: the earlier as "name (2)".
        """
        parts: list[Frames] = [self, *others]
        return type(self)(merged([entry for each in parts for entry in each.all_entries]))

    @property
    def tasks(self) -> dict[str, TaskInfo]:
        """The tasks by name."""
        return {entry.task.name: entry.task for entry in self.entries}

    @property
    def agents(self) -> list[str]:
        """The agents, in the order given."""
        return list(dict.fromkeys(entry.agent for entry in self.entries))

    @property
    def swept(self) -> list[str]:
        """The names that were swept. Each is a column of the tables of runs."""
        return list(dict.fromkeys(name for entry in self.entries for name in entry.point))

    def select(self, task: str | Iterable[str] | None = None, agent: str | Iterable[str] | None = None) -> Self:
        """Only the named tasks and agents."""
        wanted, given = [], [agent] if isinstance(agent, str) else agent
        if given is not None:  # an agent whose settings were swept stands for all of its variants
            series = [(entry.series, entry.agent) for entry in self.all_entries]
            agent = [label for name in given for label in [each for own, each in series if own == name] or [name]]
        tasks, agents = ([entry.task.name for entry in self.all_entries], [entry.agent for entry in self.all_entries])
        for kind, names, known in (("task", task, dict.fromkeys(tasks)), ("agent", agent, dict.fromkeys(agents))):
            wanted.append(list(known if names is None else [names] if isinstance(names, str) else names))
            for name in set(wanted[-1]) - set(known):
                raise unknown(kind, name, known)
        return type(self)(each for each in self.all_entries if each.task.name in wanted[0] and each.agent in wanted[1])

    def summary(self) -> pd.DataFrame:
        """A row per agent and checkpoint: each metric's mean over runs, with `_low` and `_high` for its 95% interval.

        Held-out metrics are on the last checkpoint's row. `invalid` is the share of decisions that were invalid. If an
        agent has rows but failed or is unfinished elsewhere, a column `note` says so.
        """
        frame = self._stack(summary.means)
        notes = {
            agent: ranking.gaps([each for each in self.unfinished if (each.series or each.agent) == agent])
            for agent in set(frame["agent"])
        }
        return frame.assign(note=frame["agent"].map(notes)) if any(notes.values()) else frame

    def to_frame(self) -> pd.DataFrame:
        """A row per agent, run and checkpoint, with the run's `instance` and `seed`."""

        def columns(entry: Entry) -> dict[str, Any]:
            runs = {name: np.repeat(entry.values(name), len(entry.task.at)) for name in ("run", "instance", "seed")}
            return runs | {name: values.ravel() for name, values in summary.by_run(entry).items()}

        return self._stack(columns)

    def details(self, table: str) -> pd.DataFrame:
        """A table about whole runs: "load" per expert, "routes" per expert and topic, or "players"."""
        known = {name.partition(".")[0] for entry in self.entries for name in entry.records[0] if "." in name}
        if table not in known - {"curve", "score", "trace"}:
            raise unknown("table", table, sorted(known - {"curve", "score", "trace"}))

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

        `difference` is `agent`'s mean minus `other`'s, `wins` the share of runs in which `agent` did better,
        `improvement` rliable's probability of improvement, `p` the paired t-test's, and `p_holm` that corrected for all rows.
        """
        rows: list[tuple[Any, ...]] = []
        self.select(agent=against)
        for task, info in self.tasks.items():
            entries = self.select(task).entries
            metrics = list(dict.fromkeys(name for entry in entries for name in entry.metrics))
            if metric not in metrics or (at is not None and at not in info.at):
                raise (
                    unknown("metric", metric, metrics)
                    if metric not in metrics
                    else unknown("checkpoint", at, map(str, info.at))
                )
            values = {entry.agent: entry.metric(metric, at) for entry in entries if metric in entry.metrics}
            for one, other in itertools.permutations(values, 2) if against else itertools.combinations(values, 2):
                if against in (None, one):
                    first, second = (
                        values[agent][: min(len(values[one]), len(values[other]))] for agent in (one, other)
                    )
                    order = (first, second) if summary.more_is_better(metric, info) else (second, first)
                    better = statistics.improvement(*order), statistics.wins(*order)
                    shared = entries[0].shared(metric) if (first != second).any() else statistics.NONE_SHARED
                    ends = map(float, statistics.interval(first - second, shared))
                    rows.append((task, one, other, *ends, *better, statistics.paired_t(first - second, shared)))
        names = [
            "task",
            "agent",
            "other",
            "difference",
            "difference_low",
            "difference_high",
            "improvement",
            "wins",
            "p",
        ]
        frame = pd.DataFrame(rows, columns=names).assign(p_holm=statistics.holm([row[-1] for row in rows]))
        return frame if len(self.tasks) > 1 else frame.drop(columns="task")

    @functools.cached_property
    def standings(self) -> list[ranking.Standings]:
        """Each family's scores and tests."""
        return ranking.standings(self.all_entries)

    def ranking(self) -> pd.DataFrame:
        """The leaderboard: a row per family and agent, ranked among those with the same information.

        `tied_with` names those whom it cannot be told apart from, and `note` says why an agent has no rank.
        """
        return ranking.frame(self.standings, "rows")

    def scores(self) -> pd.DataFrame:
        """A row per task and agent: its final regret, and its score with a 95% interval."""
        return ranking.frame(self.standings, "task_rows")

    def pairs(self) -> pd.DataFrame:
        """The tests behind `tied_with`: each pair's difference in score with its interval, and more as in `compare`."""
        return ranking.frame(self.standings, "pairs")

    def _stack(self, columns: Any) -> pd.DataFrame:
        blank = dict.fromkeys(self.swept, np.nan)
        frames = [
            pd.DataFrame({"task": e.task.name, "agent": e.series or e.agent, **blank, **e.point, **columns(e)})
            for e in self.entries
        ]
        frames = [frame for frame in frames if len(frame)]
        frame = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["task", "agent"])
        return frame if len(self.tasks) > 1 else frame.drop(columns="task")
