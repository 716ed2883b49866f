"""Spreads runs over threads, processes or a Dask cluster, and keeps each as it finishes."""

import contextlib
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Annotated, Any

from joblib import cpu_count
from rich import progress as bars
from rich.console import Console

from referral_envs._jit.fingerprint import fingerprint
from referral_envs._jit.functions import IN_PYTHON
from referral_envs.agents.factory import AgentFactory, AgentSource
from referral_envs.core.errors import InputError
from referral_envs.core.settings import Setting, Within
from referral_envs.evaluation import workers
from referral_envs.evaluation.entries import Entry
from referral_envs.evaluation.jobs import JOB_SECONDS, Failure, Job, Outcome, play
from referral_envs.evaluation.store import Store
from referral_envs.evaluation.tasks import Task
from referral_envs.system.limits import check_memory, free_memory

MODEL_BATCH = 32
"""How many runs share a model's forward passes. It is fixed, so that rounding cannot depend on the workers."""
_WORTH_PROCESSES, _WORTH_AN_ESTIMATE = 3.0, 10.0  # seconds of work


@dataclass(eq=False)
class _Pair:
    """An entry and what is needed to fill it."""

    task: Task
    source: AgentSource
    factory: AgentFactory
    entry: Entry
    failed: bool = False
    pace: float = 0.0
    """Wall seconds a run, going by the latest that have finished; 0 if none has."""
    losses: int = 0
    """How often a worker process has died while it had a job of this pair, or another's."""

    @property
    def missing(self) -> list[int]:
        return [] if self.failed else [run for run in range(self.task.runs) if run not in self.entry.records]

    def jobs(self, n_workers: int) -> list[Job]:
        """The missing runs in blocks; only a first block while the pace is unknown."""
        missing = self.missing
        if self.factory.is_model:
            blocks = [
                range(first, min(first + MODEL_BATCH, self.task.runs))
                for first in range(0, self.task.runs, MODEL_BATCH)
            ]
            chosen: list[Any] = [block for block in blocks if not set(block).isdisjoint(missing)]
        else:
            size = max(1, min(int(JOB_SECONDS / self.pace), math.ceil(len(missing) / n_workers))) if self.pace else 1
            chosen = [missing[first : first + size] for first in range(0, len(missing), size)]
        return [Job(self.task, self.source, tuple(runs)) for runs in (chosen if self.pace else chosen[:1])]


class Runner:
    """Compiled agents run on threads, and Python agents on processes once there is enough work to pay for them.

    With nothing compiled, everything runs in the caller's thread, where a debugger can stop it.
    """

    def __init__(
        self,
        jobs: int | None = None,
        scheduler: str | None = None,
        out: str | os.PathLike[str] | None = None,
        progress: bool = True,
    ) -> None:
        self.workers: int = Setting("jobs", Annotated[int, Within(1, 4096)] | None).checked(jobs) or cpu_count()
        self.workers = 1 if IN_PYTHON else self.workers
        self.scheduler, self.store = scheduler, None if out is None else Store(out)
        self.console = Console(stderr=True, quiet=not progress, markup=False, highlight=False)
        self.failures: list[Failure] = []

    def run(self, work: Sequence[tuple[Task, AgentSource]]) -> list[Entry]:
        """An entry for each pair. Those whose agent failed are unfinished, and `failures` says why."""
        kept = sum(task.runs * (3000 + 80 * len(task.at) + 50 * task.config.n_seats) for task, _ in work)
        check_memory(kept, f"keeping the results of {sum(task.runs for task, _ in work):,} runs")
        pairs = [self._pair(task, source) for task, source in work]
        largest = max((task.config.footprint()[0] for task, _ in work), default=1)
        self.workers = max(1, min(self.workers, int(free_memory() // max(largest, 1))))
        if self.store:
            for pair in pairs:
                self.store.declare(pair.entry)
                pair.entry.records = self.store.records(pair.entry.key, pair.task.runs)
                pair.pace = next((record["seconds"] + 0.001 for record in pair.entry.records.values()), 0.0)
        columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.MofNCompleteColumn()
        self._bar = bars.Progress(
            *columns,
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self.console.is_terminal or self.console.quiet or IN_PYTHON,
        )
        self._left = self._total = sum(len(pair.missing) for pair in pairs)
        self._line, self._reported = self._bar.add_task("compiling and timing", total=self._total), time.monotonic()
        with self._bar, self._cluster() as cluster:
            self._round([pair for pair in pairs if not pair.pace], cluster)
            seconds = sum(pair.pace * len(pair.missing) for pair in pairs) / self.workers
            if seconds > _WORTH_AN_ESTIMATE:
                estimate = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
                self.console.print(f"{self._left:,} runs to play on {self.workers} workers: about {estimate}.")
            self._bar.update(self._line, description="runs")
            while any(pair.missing for pair in pairs):
                self._round(pairs, cluster)
        return [pair.entry for pair in pairs]

    def _pair(self, task: Task, source: AgentSource) -> _Pair:
        factory, key = source.factory(task.game), ""
        if self.store:
            family = task.game.family
            code = (
                _code((family.simulation, family.public, family.team, type(task.config))),
                _code(play),
                factory.digest(),
            )
            key = fingerprint([task.info.digest, *code, factory.settings, factory.sharing])[:24]
        facts = factory.settings, factory.sharing, factory.sees_truth, task.runs, key
        return _Pair(task, source, factory, Entry(task.info, source.label, *facts))

    def _round(self, pairs: list[_Pair], cluster: futures.Executor | None) -> None:
        """Play the jobs that the pairs have now."""
        work = [(pair, job) for pair in pairs for job in pair.jobs(self.workers)]
        if cluster is not None:
            return self._gather(cluster, work)
        python = [each for each in work if IN_PYTHON or not each[0].factory.is_compiled]
        with workers.threads(self.workers) as (threads, stop):
            self._gather(threads, [each for each in work if each[0].factory.is_compiled and not IN_PYTHON], stop)
        seconds = sum(pair.pace * len(job.runs) for pair, job in python)
        if (self.workers > 1 and seconds > _WORTH_PROCESSES) or any(pair.losses for pair in pairs):
            sent = {pair for pair in pairs if not pair.factory.is_compiled and workers.travels(pair.source)}
            # A dead worker takes its pool with it. Whoever was in that pool then gets one alone, to find the culprit.
            for group in [{pair for pair in sent if not pair.losses}, *({pair} for pair in sent if pair.losses)]:
                if jobs := [each for each in python if each[0] in group]:
                    with workers.processes(self.workers) as processes:
                        self._gather(processes, jobs)
            python = [each for each in python if each[0] not in sent]
        for pair, job in python:
            if not pair.failed:
                self._keep(pair, outcome := play(job))
                if outcome.interrupted:
                    raise KeyboardInterrupt
        return None

    def _gather(
        self, executor: futures.Executor, work: list[tuple[_Pair, Job]], stop: threading.Event | None = None
    ) -> None:
        """Keep a few jobs per worker under way. After Ctrl-C, threads hand in the runs that they have finished."""
        waiting = iter(work)
        running: dict[futures.Future[Outcome], tuple[_Pair, Job]] = {}
        lost: dict[_Pair, tuple[Job, BaseException]] = {}
        try:
            while True:
                with contextlib.suppress(futures.BrokenExecutor):  # the jobs under way tell of that
                    for pair, job in () if lost else waiting:
                        if not pair.failed:
                            running[executor.submit(play, job, stop)] = pair, job
                        if len(running) >= 2 * self.workers:
                            break
                if not running:
                    break
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    pair, job = running.pop(future)
                    if future.cancelled():
                        raise InputError(f"the Dask scheduler at {self.scheduler} has dropped the work or gone away")
                    if (error := future.exception()) is None:
                        self._keep(pair, future.result())
                    else:
                        lost.setdefault(pair, (job, error))
        except KeyboardInterrupt:
            if stop is not None:
                stop.set()
            for future in futures.wait(running, timeout=0 if stop is None else 0.3).done:
                if not future.cancelled() and future.exception() is None:
                    self._keep(running[future][0], future.result())
            raise
        for pair, (job, error) in lost.items():
            pair.losses += 1
            if pair.losses > 2:
                self._keep(pair, Outcome([], job.failure(job.runs[0], error, "its workers keep dying: ")))

    def _keep(self, pair: _Pair, outcome: Outcome) -> None:
        if self.store and outcome.records:
            self.store.add(pair.entry.key, outcome.records)
        before, pair.pace = len(pair.entry.records), outcome.pace + 0.001 if outcome.records else pair.pace
        pair.entry.records.update({record["run"]: record for record in outcome.records})
        self._left -= len(pair.entry.records) - before
        if outcome.failure and not pair.failed:
            pair.failed = True
            self.failures.append(outcome.failure)
        self._bar.update(self._line, completed=self._total - self._left)
        if not self.console.is_terminal and time.monotonic() > self._reported + 15:
            self._reported = time.monotonic()
            self.console.print(f"{self._total - self._left:,} of {self._total:,} runs done")

    @contextlib.contextmanager
    def _cluster(self) -> Iterator[futures.Executor | None]:
        if self.scheduler is None or not self._left:
            yield None
            return
        with workers.connect(self.scheduler) as client:
            if not client.nthreads():
                self.console.print(f"Waiting for a worker to join {self.scheduler}.")
            self.workers = max(self.workers, sum(client.nthreads().values()))
            yield client.get_executor(pure=False)


_code: Callable[[Any], str] = functools.cache(fingerprint)
