"""Tells the user how far a command has come, and names any agent that keeps it waiting."""

import threading
import time
from typing import Any, Self

from rich import progress as bars
from rich.console import Console

from referral_envs._jit.functions import IN_PYTHON
from referral_envs.evaluation.jobs import Job

PATIENCE = 30.0
"""The seconds after which a job that should have been quick is overdue."""


class Progress:
    """A bar on a terminal, and otherwise a line now and then. An overdue job is named even if the rest is not `shown`."""

    def __init__(self, total: int, shown: bool) -> None:
        self.total, self.left, self._shown = total, total, shown
        self.console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = bars.Progress(
            *(bars.TextColumn("runs"), bars.BarColumn(), bars.MofNCompleteColumn()),
            *(bars.TimeElapsedColumn(), bars.TimeRemainingColumn()),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not (self.console.is_terminal and shown) or IN_PYTHON,
        )
        self._line, self._reported = self._bar.add_task("", total=total), time.monotonic()
        self._watched: dict[Job, tuple[float, float]] = {}
        """When each job began, and after how many seconds it is named next."""
        self._over = threading.Event()

    def __enter__(self) -> Self:
        self._bar.start()
        threading.Thread(target=self._look, daemon=True).start()  # the caller's thread may be the one that is stuck
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._over.set()
        self._bar.stop()
        for job, (began, _) in list(self._watched.items()) if isinstance(error, KeyboardInterrupt) else ():
            if time.monotonic() - began > PATIENCE / 10:
                self._name(job, began)

    def say(self, text: str) -> None:
        """Print a line."""
        if self._shown:
            self.console.print(text)

    def update(self, left: int) -> None:
        """So many runs are still to finish."""
        self.left = left
        self._bar.update(self._line, completed=self.total - left)
        if not self.console.is_terminal and time.monotonic() > self._reported + 15:
            self._reported = time.monotonic()
            self.say(f"{self.total - left:,} of {self.total:,} runs done")

    def watch(self, job: Job, patience: float) -> None:
        """Name this job's agent if it has not been `seen` again after so many seconds."""
        self._watched[job] = time.monotonic(), patience

    def seen(self, job: Job) -> None:
        """A job has ended."""
        self._watched.pop(job, None)

    def _look(self) -> None:
        while not self._over.wait(PATIENCE / 30):
            for job, (began, patience) in list(self._watched.items()):
                if time.monotonic() > began + patience and job in self._watched:
                    self._watched[job] = began, 4 * patience
                    self._name(job, began)

    def _name(self, job: Job, began: float) -> None:
        self.console.print(
            f"{job.source.label} has spent {time.monotonic() - began:.0f} s on one run of {job.task.info.name}. "
            "If it hangs, a timeout lets the command finish without it."
        )
