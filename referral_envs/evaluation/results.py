"""What `evaluate` and `leaderboard` return."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from referral_envs.evaluation import routes
from referral_envs.evaluation.frames import Frames, PathLike
from referral_envs.reports import metrics, tables
from referral_envs.system.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results(Frames):
    """Finished runs of some agents on some tasks: their DataFrames, and those as text, plots and a page."""

    def plot(self, metric: str | None = None, path: PathLike | None = None) -> "Figure":
        """Learning curves with 95% bands, a panel per task. The default metric is regret, beside reward where there is one."""
        from referral_envs.reports import plots

        return plots.saved(plots.learning_curves(self, metric), path)

    def routes(self, agent: str | None = None) -> pd.DataFrame:
        """Who should refer to whom on each topic."""
        return routes.routes(self, agent)

    def plot_routes(self, agent: str | None = None, path: PathLike | None = None) -> "Figure":
        """`routes` as a picture, for the named agent or else the best that learns."""
        from referral_envs.reports import plots
        from referral_envs.reports.routes import routes as picture

        learners = [entry for entry in self.entries if not entry.bound] or self.entries
        agent = agent or min(learners, key=lambda entry: entry.metric("regret").mean()).agent
        return plots.saved(picture(self.routes(agent), agent), path)

    def table(self) -> pd.DataFrame:
        """What a reader wants first, as text: the leaderboard if there are several tasks, else the summary."""
        return tables.leaderboard(self.ranking()) if len(self.tasks) > 1 else metrics.summary(self.summary())

    def to_markdown(self, path: PathLike | None = None) -> str:
        """`table` as Markdown."""
        return _written(tables.markdown(self.table()), path)

    def to_latex(self, path: PathLike | None = None) -> str:
        """`table` as a LaTeX tabular, for the booktabs package."""
        return _written(tables.latex(self.table()), path)

    def to_csv(self, path: PathLike | None = None) -> str:
        """`summary` as CSV."""
        return _written(tables.csv(self.summary()), path)

    def to_json(self, path: PathLike | None = None) -> str:
        """`summary` as a JSON list of rows. What a row does not have is null."""
        return _written(tables.json_rows(self.summary()), path)

    def to_html(self, path: PathLike | None = None, title: str = "referral-envs leaderboard") -> str:
        """The whole report as one self-contained page."""
        from referral_envs.reports.report import report

        return _written(report(self, title), path)

    def __repr__(self) -> str:
        return "\n".join(
            [self.table().to_string(index=False) if self.entries else "no results", *map(str, self.failures)]
        )


def _written(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(Path(path), text)
    return text
