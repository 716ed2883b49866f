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
    context: typer.Context,
    suite: Annotated[
        str, typer.Option(help="quick, full, a TOML file of your own, or a folder of ASlib scenarios.")
    ] = "quick",
    agents: common.Agents = None,
    families: Annotated[
        list[str] | None,
        typer.Option("--family", help="Only this family's tasks: referral, bandit, mdp or a plug-in's. Repeatable."),
    ] = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    timeout: common.Timeout = None,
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
    runner = Runner(jobs, scheduler, folder, timeout=timeout, command=context.obj)
    results = run(chosen.work(sources(agents or [], at_least_one=False)), runner)
    _publish(results, folder, as_json)
    common.finish(results)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders that were given as --out.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the report here. [default: the first DIR]")
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Merge stored results and report them again, with no rerun."""
    from referral_envs.evaluation.results import Results

    _publish(Results.load(*folders), out or folders[0], as_json)


def _publish(results: "Results", folder: Path, as_json: bool) -> None:
    """Every file is written even if every agent has failed, so that none is left from an earlier command."""
    from referral_envs.reports import gaps, report, tables
    from referral_envs.system.files import write_text

    if as_json:
        print(results.to_json(), end="")
    else:
        say(f"{report.title_of(results)}\n")
        for board in results.standings:
            print_table(tables.leaderboard([board]).drop(columns="family"), board.name, ["sharing"])
        say(tables.LEGEND)
        if not (closed := gaps.table(results)).empty:
            print_table(closed, f"\n{gaps.TITLE}")
    texts = report.files(results)
    common.write_files(folder, {name: functools.partial(write_text, text=text) for name, text in texts.items()})
