"""What `evaluate` and `leaderboard` return."""

import html
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from referral_envs.evaluation import ranking, routes
from referral_envs.evaluation.frames import Frames, PathLike
from referral_envs.reports import advice, gaps, metrics, paper, tables
from referral_envs.system.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results(Frames):
    """Finished runs of some agents on some tasks: their DataFrames, and those as text, plots and a page."""

    def plot(
        self,
        metric: str | None = None,
        path: PathLike | None = None,
        *,
        x: str | None = None,
        at: int | None = None,
        ax: Any = None,
    ) -> "Figure":
        """Learning curves with 95% bands, a panel per task; or with `x`, the metric at a checkpoint against a swept name.

        The default metric is regret, beside reward where there is one. `ax` is the axes to draw on, or one for each panel.
        """
        from referral_envs.reports import curves, plots

        return plots.saved(curves.figure(self, metric, x, at, ax), path)

    def routes(self, agent: str | None = None) -> pd.DataFrame:
        """Who should refer to whom on each topic: a table's advice with its evidence, or what the named agent learned."""
        return routes.routes(self, agent)

    def experts(self) -> pd.DataFrame:
        """Each expert's corrected mean over a table, with its 95% interval, its rows and its cost."""
        return routes.experts(self)

    def gaps(self) -> pd.DataFrame:
        """Where a router makes one pass over a table: each agent's share of the gap closed, and the gap's two ends."""
        return gaps.rows(self)

    def plot_routes(self, agent: str | None = None, path: PathLike | None = None) -> "Figure":
        """`routes` as a picture: the named agent's, or else a table's advice, or else the best learner's."""
        from referral_envs.reports import plots
        from referral_envs.reports.routes import picture

        if agent is None and any("routes" in task.about for task in self.tasks.values()):
            agent = routes.ADVISER
        learners = [entry for entry in self.entries if not entry.bound] or self.entries
        agent = agent or min(learners, key=lambda entry: entry.metric("regret").mean()).agent
        return plots.saved(picture(self.routes(agent), agent, self.tasks), path)

    def table(self) -> pd.DataFrame:
        """What a reader wants first, as text: the leaderboard of several tasks, the ends of a sweep, or else the summary."""
        if len({entry.task.name for entry in self.all_entries}) > 1 and not self.swept:
            return tables.leaderboard(self.standings)
        stopped = [{"agent": entry.agent, "note": ranking.gaps([entry])} for entry in self.unfinished]
        rows = self.summary()
        if self.swept:
            ends = np.cumsum([len(entry.task.at) for entry in self.entries]) - 1
            rows = rows.iloc[ends].reset_index(drop=True)
            points = {repr(task.about.get("swept")) for task in self.tasks.values()}
            rows = rows.drop(columns="task", errors="ignore") if len(points) == len(self.tasks) else rows
        table = metrics.summary(rows, self.swept)
        return pd.concat([table, pd.DataFrame(stopped)], ignore_index=True).fillna("") if stopped else table

    def to_markdown(self, path: PathLike | None = None) -> str:
        """`table` as Markdown, below any notes on the data."""
        notes = advice.remarks(self)
        heading = tables.markdown(pd.DataFrame({"About these results": notes})) + "\n" if notes else ""
        return _written(heading + tables.markdown(self.table()), path)

    def to_latex(self, path: PathLike | None = None, *, metric: str | None = None, at: int | None = None) -> str:
        """Agents × tasks at a checkpoint or the last, for booktabs, with the best in bold and significance marked.

        Comments before it give any notes on the data, and say what the marks mean.
        """
        heading = "".join(f"% {note}\n" for note in advice.remarks(self)).replace("^^", "^ ^")
        return _written(heading + paper.latex(self, metric, at), path)

    def to_csv(self, path: PathLike | None = None) -> str:
        """`summary` as CSV."""
        return _written(tables.csv(self.summary()), path)

    def to_json(self, path: PathLike | None = None) -> str:
        """`summary` as a JSON list of rows. What a row does not have is null."""
        return _written(tables.json_rows(self.summary()), path)

    def to_html(self, path: PathLike | None = None, title: str | None = None) -> str:
        """The whole report as one self-contained page."""
        from referral_envs.reports.report import PAGE, files

        return _written(files(self, title)[PAGE], path)

    def __repr__(self) -> str:
        table = self.table().to_string(index=False) if self.entries else "no results"
        return "\n".join([*advice.notes(self), table, *advice.verdict(self), *map(str, self.failures)])

    def _repr_html_(self) -> str:
        """For a notebook. The class keeps its mathematics away from users' names."""
        table = self.table().to_html(index=False, border=0) if self.entries else "<p>no results</p>"
        before, after = (
            "".join(f"<p>{html.escape(str(line))}</p>" for line in lines)
            for lines in (advice.notes(self), [*advice.verdict(self), *self.failures])
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{before}{table}{after}</div>'


def _written(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(Path(path), text)
    return text
