"""`referral-envs tune`."""

import re
from typing import Annotated, Any

import typer

from referral_envs.cli import common
from referral_envs.cli.common import print_table, say


def tune(
    context: typer.Context,
    problem: Annotated[
        str, typer.Argument(metavar="ENV_ID|SUITE", help="An env's id; or quick, full or a suite's file.")
    ],
    agent: Annotated[str, typer.Option(help="The agent. Settings given with it stay fixed.")],
    keywords: common.Keywords = None,
    spaces: Annotated[
        list[str] | None,
        typer.Option(
            "--search", metavar="KEY=LOW:HIGH[:log]|A,B,C", help="A setting to search, and where. Repeatable."
        ),
    ] = None,
    trials: Annotated[int, typer.Option(help="How many random configurations.")] = 100,
    runs: Annotated[int, typer.Option(help="How many training instances each plays.")] = 20,
    episodes: common.Episodes = None,
    seed: Annotated[int, typer.Option(help="Picks the configurations and the training instances.")] = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    timeout: common.Timeout = None,
    out: common.Out = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only a JSON list of the configurations, best first.")
    ] = False,
) -> None:
    """Try random configurations of an agent on training instances, as the referral paper did."""
    from referral_envs.agents.given import AgentSource
    from referral_envs.agents.sources import parse_lists, parse_settings, parse_value
    from referral_envs.core.settings import Search
    from referral_envs.evaluation import tuning
    from referral_envs.evaluation.runner import Runner
    from referral_envs.reports import metrics, tables
    from referral_envs.system.files import write_text

    space: dict[str, Any] = parse_lists(spaces or [], "--search")
    for name, values in space.items():
        if len(values) == 1 and (ends := re.fullmatch("([^:]+):([^:]+)(:log)?", str(values[0]))):
            space[name] = Search(parse_value(ends[1]), parse_value(ends[2]), bool(ends[3]))
    source = AgentSource(agent)
    tasks = tuning.training_tasks(problem, source, runs, seed, parse_settings(keywords or [], "--set"), None, episodes)
    runner = Runner(jobs, scheduler, out, timeout=timeout, command=context.obj)
    found = tuning.search(tasks, source, space or None, trials, seed, runner)
    if as_json:
        print(tables.json_rows(found.table), end="")
    elif len(found.table):
        best = found.table.head(10)
        cells = (
            best.iloc[:, 1:-4]
            .astype(str)
            .assign(regret=[metrics.estimate(row, "regret") for _, row in best.iterrows()])
        )
        title = f"The best of {len(found.table)} configurations, by mean regret on {runs} training instances"
        print_table(cells.assign(**{"tied with the best": best["tied"].map({True: "yes", False: "no"})}), title)
        say(f"Use it as: --agent {found.best.label}")
    if out is not None:
        common.write_files(out, {"tuning.csv": lambda path: write_text(path, tables.csv(found.table))})
    common.finish(found.results)
