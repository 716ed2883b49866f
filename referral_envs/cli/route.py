"""`referral-envs route`."""

import functools
import json
import re
from pathlib import Path
from typing import Annotated

import typer

from referral_envs.cli import common
from referral_envs.cli.common import say
from referral_envs.core.errors import InputError

_FILES = ("report.html", "routes.csv", "policies.csv", "frontier.csv", "router.npz")


def route(
    tables: Annotated[
        list[Path],
        typer.Argument(metavar="TABLE...", help="Results or a log: a file, several, or a folder such as ASlib's."),
    ],
    keywords: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="How to read it, or cost_weight, checker or features. Repeatable."
        ),
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="C", help="The most that a task may cost on average.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write here. [default: results/route-TABLE]")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON, with routes and policies.")] = False,
) -> None:
    """Who should get which of your tasks, what that gains, and a router for your application."""
    from referral_envs.agents.sources import parse_settings
    from referral_envs.reports import study as shown
    from referral_envs.reports import tables as formats
    from referral_envs.serving.study import Study
    from referral_envs.system.files import write_text

    given = parse_settings(keywords or [], "--set")
    if max_cost is not None and given.setdefault("max_cost", max_cost) != max_cost:
        raise InputError("--max-cost and --set max_cost differ: give one")
    name = tables[0].resolve().name
    folder = (out or Path("results", "route-" + re.sub(r"(\.\w+)?(\.gz)?$", "", name, count=1))).expanduser()
    written = {(folder / file).resolve() for file in _FILES}
    for path in (*tables, *(Path(value) for value in given.values() if isinstance(value, str))):
        if path.expanduser().resolve() in {*written, folder.resolve()}:
            raise InputError(f"the results would be written over or into {path}: give --out another folder")
    study = Study(tables[0] if len(tables) == 1 else tables, **given)
    verdict, notes = shown.verdict(study), shown.notes(study)

    if as_json:
        parts = {"routes": study.routes, "policies": study.policies, "frontier": study.frontier}
        texts = {"verdict": json.dumps(verdict), "notes": json.dumps(notes)}
        texts = {name: formats.json_rows(frame).strip() for name, frame in parts.items()} | texts
        print("{\n" + ",\n".join(f'"{name}": {text}' for name, text in texts.items()) + "\n}")
    else:
        say("\n".join([*verdict, "", "How the table was read:", *(f"  {note}" for note in notes), ""]))
        for title, table in shown.tables(study).items():
            common.print_some(table, title)

    texts = {"report.html": shown.page(study, f"Routing for {name}")}
    texts |= {f"{part}.csv": formats.csv(getattr(study, part)) for part in ("routes", "policies", "frontier")}
    writers = {file: functools.partial(write_text, text=text) for file, text in texts.items()}
    common.write_files(folder, {**writers, "router.npz": study.router.save})
