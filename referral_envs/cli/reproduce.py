"""`referral-envs reproduce`."""

import functools
import time
from pathlib import Path
from typing import Annotated

import typer

from referral_envs.cli import common
from referral_envs.cli.common import print_table, say
from referral_envs.core.errors import unknown


def reproduce(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[EXPERIMENT]", help="One from `referral-envs list`. [default: all]")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer runs of the same length.")] = False,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Keep runs, tables and plots here.")] = Path("results"),
) -> None:
    """The papers' tables and figures, ours beside theirs."""
    from referral_envs.evaluation.evaluate import run
    from referral_envs.evaluation.runner import Runner
    from referral_envs.experiments import experiments
    from referral_envs.reports import plots, tables
    from referral_envs.system.files import write_text

    known = experiments()
    if name is not None and name not in known:
        raise unknown("experiment", name, known)
    for experiment in known.values() if name is None else [known[name]]:
        began, folder = time.monotonic(), out / experiment.name
        results = run(experiment.work(quick), Runner(jobs, scheduler, folder, command=context.obj))
        common.finish(results)
        heading = f"{experiment.title}. Means over {results.entries[0].runs:,} runs, with 95% intervals."
        say(f"{heading}\n")
        page, findings = [heading], list(experiment.findings(results))
        for table in experiment.tables:
            cells = table.cells(results)
            print_table(cells, table.title)
            page += [table.title, tables.markdown(cells).rstrip()]
        say("\n".join([*findings, f"Took {time.monotonic() - began:.0f} s.\n"]))
        common.write_files(
            folder,
            {
                f"{experiment.name}.png": functools.partial(plots.saved, experiment.figure(results)),
                f"{experiment.name}.md": functools.partial(write_text, text="\n\n".join([*page, *findings]) + "\n"),
                "summary.csv": results.to_csv,
            },
        )
