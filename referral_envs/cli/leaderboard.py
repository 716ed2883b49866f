"""`referral-envs leaderboard` and `referral-envs report`."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from referral_envs.cli import common
from referral_envs.cli.common import print_table, say

if TYPE_CHECKING:
    from referral_envs.evaluation.results import Results


def leaderboard(
    suite: Annotated[str, typer.Option(help="quick, full, or a TOML file of your own.")] = "quick",
    agents: common.Agents = None,
    families: Annotated[
        list[str] | None,
        typer.Option("--family", help="Only this family's tasks: referral, bandit, mdp or a plug-in's. Repeatable."),
    ] = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep runs and reports here. [default: results/SUITE]")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Rank the reference agents, and yours, on a suite of tasks, and write a report."""
    from referral_envs.evaluation.evaluate import run, sources
    from referral_envs.evaluation.runner import Runner
    from referral_envs.experiments.suites import Suite

    chosen = Suite.named(suite, families or ())
    folder = out or Path("results", Path(suite).stem)
    results = run(chosen.work(sources(agents or [], at_least_one=False)), Runner(jobs, scheduler, folder))
    _publish(results, folder, f"referral-envs leaderboard: {chosen.name}, version {chosen.version}", as_json)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders that were given as --out.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the report here. [default: the first DIR]")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Merge stored results and report them again, with no rerun."""
    from referral_envs.evaluation.results import Results

    _publish(Results.load(*folders), out or folders[0], "referral-envs leaderboard", as_json)


def _publish(results: "Results", folder: Path, title: str, as_json: bool) -> None:
    from referral_envs.reports import tables
    from referral_envs.system.files import write_text

    if as_json:
        print(results.to_json(), end="")
    if results.entries:
        ranking = results.ranking()
        table = tables.leaderboard(ranking)
        if not as_json:
            print_table(table, title, ["family", "sharing"])
            say(tables.LEGEND)
        texts = {
            "leaderboard.md": f"{tables.markdown(table)}\n{tables.LEGEND}\n",
            "leaderboard.tex": tables.latex(table),
            "leaderboard.csv": tables.csv(ranking),
            "leaderboard.json": tables.json_rows(ranking),
            "scores.csv": tables.csv(results.scores()),
        }
        files = {name: functools.partial(write_text, text=text) for name, text in texts.items()}
        common.write_files(
            folder,
            {"report.html": functools.partial(results.to_html, title=title), **files, "summary.csv": results.to_csv},
        )
    common.finish(results)
