"""`referral-envs tune`."""

import json
from typing import Annotated

import typer

from referral_envs.cli import common
from referral_envs.cli.common import print_table, say


def tune(
    env_id: common.EnvId,
    agent: Annotated[str, typer.Option(help="The agent. Settings given with it stay fixed.")],
    keywords: common.Keywords = None,
    trials: Annotated[int, typer.Option(help="How many random configurations.")] = 100,
    runs: Annotated[int, typer.Option(help="How many training instances each plays.")] = 20,
    episodes: common.Episodes = None,
    seed: Annotated[int, typer.Option(help="Picks the configurations and the training instances.")] = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only a JSON list of the configurations, best first.")
    ] = False,
) -> None:
    """Try random configurations of an agent on training instances, as the referral paper did."""
    from referral_envs.agents.sources import parse_settings
    from referral_envs.evaluation import tuning
    from referral_envs.evaluation.runner import Runner
    from referral_envs.evaluation.tasks import Task
    from referral_envs.reports import metrics, tables

    task = Task(env_id, parse_settings(keywords or [], "--set"), runs, seed=seed, episodes=episodes, training=True)
    found, results = tuning.tune([task], agent, trials, seed, Runner(jobs, scheduler))
    if as_json:
        print(tables.json_rows(found), end="")
    elif len(found):
        best = found.head(10).drop(columns="agent")
        cells = best.map(json.dumps).assign(regret=[metrics.number("regret", value) for value in best["regret"]])
        print_table(cells, f"The best of {len(found)} configurations, by mean regret on {runs} training instances")
        say(f"Use it as: --agent {found['agent'].iloc[0]}")
    common.finish(results)
