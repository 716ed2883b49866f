"""`referral-envs evaluate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from referral_envs.cli import common
from referral_envs.cli.common import print_table, say
from referral_envs.core.errors import InputError

if TYPE_CHECKING:
    from referral_envs.evaluation.results import Results


_FILES = (
    "summary.csv", "runs.csv", "curves.png", "load.csv", "players.csv", "notes.txt", "experts.csv", "routes.csv", "routes.png",
    "sweep.png", "table.tex",
)  # fmt: skip


def evaluate(
    context: typer.Context,
    env_id: common.EnvId,
    agents: common.Agents = None,
    keywords: common.Keywords = None,
    sweeps: Annotated[
        list[str] | None,
        typer.Option(
            "--sweep", metavar="KEY=A,B,C", help="Values of an env keyword or an agent's setting. Repeatable."
        ),
    ] = None,
    runs: Annotated[int, typer.Option(help="How many learning runs, each on its own test instance.")] = 100,
    at: Annotated[
        str | None, typer.Option(help="Checkpoints, such as 500,1000: samples per expert, rounds or episodes.")
    ] = None,
    episodes: common.Episodes = None,
    seed: Annotated[int, typer.Option(help="Picks the instances and the luck.")] = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    timeout: common.Timeout = None,
    out: common.Out = None,
    as_json: common.AsJson = False,
) -> None:
    """Play agents on one env, all on the same test instances."""
    from referral_envs.agents.sources import parse_lists, parse_settings, parse_value
    from referral_envs.evaluation.evaluate import default_agents, run, sources, with_advice
    from referral_envs.evaluation.runner import Runner
    from referral_envs.evaluation.sweeps import swept
    from referral_envs.evaluation.tasks import Task
    from referral_envs.reports import advice

    checkpoints = None if at is None else [parse_value(point) for point in at.split(",")]
    given = parse_settings(keywords or [], "--set")
    written = {(out / name).expanduser().resolve() for name in _FILES if out}
    for name, value in given.items():
        if isinstance(value, str) and Path(value).expanduser().resolve() in written:
            raise InputError(f"the results would be written over the {name} {value}: give --out another folder")
    work = swept(
        env_id,
        given,
        parse_lists(sweeps or [], "--sweep"),
        lambda keywords: Task(env_id, keywords, runs, checkpoints, seed, episodes),
        lambda task: sources(default_agents(task) if not agents else agents if as_json else with_advice(task, agents)),
    )
    runner = Runner(jobs, scheduler, out, timeout=timeout, command=context.obj)
    results = run(work, runner)
    if as_json:
        print(results.to_json(), end="")
        for line in advice.remarks(results):
            print(line, file=sys.stderr)
    elif results.entries:
        _print(results)
        if out is None and results.entries[0].names("routes") and not results.swept:
            say("With --out DIR, routes.csv and routes.png say who should refer to whom on each topic.")
    if out is not None:
        _replace_files(out.expanduser(), _files(results) if results.entries else {})
    common.finish(results)


def _print(results: "Results") -> None:
    from referral_envs.evaluation.summary import more_is_better
    from referral_envs.reports import advice

    first, table = results.entries[0], results.table()
    if notes := advice.notes(results):
        say("\n".join([*notes, ""]))
    if results.swept:
        return print_table(table, f"{first.task.env_id}: means over {first.runs:,} runs, with 95% intervals")
    held = [name for name in table if name.startswith("holdout")]
    if held:
        count = int(first.metric("holdout_tasks")[0])
        last = table[table[held[0]] != ""]
        print_table(
            last[["agent", *held]], f"On {count:,} distinct tasks that each run held out, with no more learning:"
        )
        for line in advice.verdict(results):
            say(f"{line}\n")
    if "experts" in first.task.about:
        experts = results.experts().sort_values(
            "mean", ascending=not more_is_better("reward", first.task), kind="stable"
        )
        common.print_some(advice.evidence(experts), "The experts, over all the topics that each has rows on")
    if first.task.about.get("routes", {}).get("topic"):
        common.print_some(advice.evidence(results.routes()), "Who should get what, by the whole table")
    heading = f"{first.task.env_id}, by {first.task.time_unit}: means over {first.runs:,} runs, with 95% intervals"
    print_table(table.drop(columns=held), heading, ["agent"] * (len(first.task.at) > 1))


def _replace_files(folder: Path, files: dict[str, Any]) -> None:
    """Write these, and take away any others that the last such command wrote here: they would pass for this one's."""
    from referral_envs.system.files import write_text

    listing = folder / "entries" / "written.txt"
    for name in listing.read_text().split() if listing.exists() else ():
        if name in _FILES and name not in files:
            (folder / name).unlink(missing_ok=True)
    write_text(listing, "\n".join(files))
    if files:
        common.write_files(folder, files)


def _files(results: "Results") -> dict[str, Any]:
    from referral_envs.reports import advice, tables
    from referral_envs.system.files import write_text

    def csv(frame: Any) -> Any:
        return lambda path: write_text(Path(path), tables.csv(frame))

    files = {
        "summary.csv": results.to_csv,
        "runs.csv": csv(results.to_frame()),
        "curves.png": lambda path: results.plot(path=path),
    }
    if results.swept:
        files |= {"sweep.png": lambda path: results.plot(path=path, x=results.swept[0]), "table.tex": results.to_latex}
        if len(results.tasks) > 12:
            del files["curves.png"]
    if notes := advice.remarks(results):
        files["notes.txt"] = lambda path: write_text(path, "\n".join([*notes, ""]))
    if results.swept:
        return files
    for table, name in (("load", "expert"), ("players", "player")):
        if results.entries[0].names(table):
            means = results.details(table).drop(columns="run").groupby(["agent", name], sort=False).mean()
            files[f"{table}.csv"] = csv(means.reset_index())
    if "experts" in results.entries[0].task.about:
        files["experts.csv"] = csv(results.experts())
    if results.entries[0].names("routes") and len(routes := results.routes()):
        files |= {"routes.csv": csv(routes), "routes.png": lambda path: results.plot_routes(path=path)}
    return files
