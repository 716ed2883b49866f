"""The `referral-envs` command. Each command imports what it needs when it runs, so that `--help` comes at once."""

import os
import shlex
import sys
import warnings

import typer

from referral_envs.cli import evaluate, leaderboard, listing, reproduce, route, sat, tune
from referral_envs.core.errors import InputError

app = typer.Typer(
    help="Benchmarks for learning whom to ask, and learning from each other.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.show)
for _command in (
    route.route,
    evaluate.evaluate,
    leaderboard.leaderboard,
    leaderboard.report,
    reproduce.reproduce,
    tune.tune,
):
    app.command()(_command)
app.add_typer(sat.app, name="sat")


def run(arguments: list[str]) -> int:
    """Run the command, and return its exit status: 1 if an agent failed, 2 for a user's mistake, 130 after Ctrl-C."""
    try:
        command = shlex.join(["referral-envs", *arguments])  # results keep it, as the context's `obj`
        return app(arguments or ["--help"], prog_name="referral-envs", standalone_mode=False, obj=command) or 0
    except InputError as error:
        message = str(error)
    except typer.Abort:
        return 130
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer's own complaints about the arguments
            raise
        message = error.format_message()
    print(f"error: {' '.join(message.split())}", file=sys.stderr)
    return 2


def main() -> None:
    """The console script."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not every terminal has ε or ≥
    status = run(sys.argv[1:])
    if status == 130:  # do not wait for a thread that is in the middle of compiling
        print("interrupted", file=sys.stderr, flush=True)
        os._exit(status)
    sys.exit(status)
