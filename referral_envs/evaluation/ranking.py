"""Ranks agents within a family, beside those that have the same information."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from referral_envs.core.agent import SHARING
from referral_envs.evaluation import statistics
from referral_envs.evaluation.entries import Entry

LEVEL = 0.05
INFORMATION = {
    "none": "its own feedback only",
    "linked": "its own and its linked neighbours' feedback",
    "all": "everyone's feedback",
    "truth": "the truth: a bound, not ranked",
}


def information(entry: Entry) -> str:
    """Which of `INFORMATION` an entry's agent had."""
    return "truth" if entry.bound else entry.sharing


class Standings:
    """One family's scores. A task whose reference agent was not run is scored against its best agent that is no bound."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.by_task: dict[str, dict[str, Entry]] = {}
        for entry in entries:
            self.by_task.setdefault(entry.task.name, {})[entry.agent] = entry
        self.agents = {entry.agent: entry for entry in entries}
        self.n_runs = min(entry.runs for entry in entries)
        self.references: dict[str, str] = {}
        self.scores: dict[str, dict[str, np.ndarray]] = {agent: {} for agent in self.agents}
        """By agent and task: the score, then its resamples."""
        self.regrets: dict[str, dict[str, np.ndarray]] = {agent: {} for agent in self.agents}
        for task, played in self.by_task.items():
            first, runs = next(iter(played.values())), min(entry.runs for entry in played.values())
            regrets = np.array([entry.metric("regret")[:runs] for entry in played.values()])
            means = dict(zip(played, statistics.resampled_means(regrets), strict=True))
            best = min(played, key=lambda agent: (played[agent].bound, means[agent][0]))
            self.references[task] = first.task.reference if first.task.reference in played else best
            for agent, regret in zip(played, regrets, strict=True):
                self.scores[agent][task] = statistics.score(means[agent], means[self.references[task]])
                self.regrets[agent][task] = regret

    def overall(self, agent: str, tasks: Sequence[str] | None = None) -> np.ndarray:
        """The interquartile mean of an agent's scores over its tasks, or the given ones, then its resamples."""
        return statistics.interquartile_mean(
            np.array([self.scores[agent][task] for task in tasks or self.scores[agent]])
        )

    def pairs(self) -> list[dict[str, Any]]:
        """Every two agents with the same information, on the tasks that both played."""
        rows = []
        for level in SHARING:
            group, found = [agent for agent, entry in self.agents.items() if information(entry) == level], []
            for one, other in itertools.combinations(group, 2):
                if tasks := [task for task in self.scores[one] if task in self.scores[other]]:
                    difference = self.overall(one, tasks) - self.overall(other, tasks)
                    chances = [statistics.improvement(self.regrets[other][t], self.regrets[one][t]) for t in tasks]
                    found.append(
                        {
                            "information": level,
                            "agent": one,
                            "other": other,
                            "difference": difference[0],
                            "improvement": np.mean(chances),
                            "p": statistics.bootstrap_p(difference, self.n_runs),
                        }
                    )
            rows += [
                row | {"p_holm": p} for row, p in zip(found, statistics.holm([row["p"] for row in found]), strict=True)
            ]
        return rows

    def rows(self) -> list[dict[str, Any]]:
        """A row per agent. Its rank is one more than the number of agents that are significantly better."""
        significant = [pair for pair in self.pairs() if pair["p_holm"] < LEVEL]
        losers = [pair["other"] if pair["difference"] > 0 else pair["agent"] for pair in significant]
        rows = []
        for agent, entry in self.agents.items():
            own = [played[agent] for played in self.by_task.values() if agent in played]
            decisions, invalid = (sum(each.metric(name).sum() for each in own) for name in ("decisions", "invalid"))
            value, low, high = statistics.bootstrap_interval(self.overall(agent), self.n_runs)
            rows.append(
                {
                    "information": information(entry),
                    "rank": None if entry.bound else 1 + losers.count(agent),
                    "agent": agent,
                    "score": value,
                    "score_low": low,
                    "score_high": high,
                    "tasks": len(own),
                    "ns_per_decision": 1e9 * sum(each.values("seconds").sum() for each in own) / max(decisions, 1),
                    "invalid": invalid / max(decisions, 1),
                }
            )
        return sorted(rows, key=lambda row: (list(INFORMATION).index(row["information"]), -row["score"]))

    def task_rows(self) -> list[dict[str, Any]]:
        """A row per task and agent."""
        rows = []
        for task, played in self.by_task.items():
            for agent, entry in played.items():
                value, low, high = statistics.bootstrap_interval(
                    self.scores[agent][task], len(self.regrets[agent][task])
                )
                rows.append(
                    {
                        "task": task,
                        "agent": agent,
                        "information": information(entry),
                        "reference": self.references[task],
                        "regret": self.regrets[agent][task].mean(),
                        "score": value,
                        "score_low": low,
                        "score_high": high,
                    }
                )
        return rows


def standings(entries: Sequence[Entry]) -> dict[str, Standings]:
    """The standings of each family that was played."""
    order = {"referral": 0, "bandit": 1, "mdp": 2}
    played = sorted(
        {entry.task.family for entry in entries}, key=lambda family: (order.get(family, len(order)), family)
    )
    return {family: Standings([entry for entry in entries if entry.task.family == family]) for family in played}


def frame(families: dict[str, Standings], part: str) -> pd.DataFrame:
    """One of the tables `rows`, `pairs` and `task_rows`, for all families."""
    table = pd.DataFrame(
        [{"family": family} | row for family, each in families.items() for row in getattr(each, part)()]
    )
    return table.astype({"rank": "Int64"}) if "rank" in table else table
