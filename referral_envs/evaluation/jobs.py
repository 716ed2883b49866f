"""Plays one agent's runs of one task. This is what a thread, a process or a cluster's worker does."""

import bdb
import contextlib
import dataclasses
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from referral_envs._jit.functions import IN_PYTHON
from referral_envs._jit.generators import all_seeded, own_seeded, seed_compiled, seeded
from referral_envs.agents.compiled import FusedLoop
from referral_envs.agents.factory import AgentFactory, AgentSource
from referral_envs.core.simulation import Simulation
from referral_envs.evaluation.inputs import files_read
from referral_envs.evaluation.tasks import Task
from referral_envs.interfaces.stepper import stepper

Record = dict[str, Any]
"""One run: `run`, `instance`, `seed`, `seconds`, `score.NAME`, and arrays under `curve.NAME` and `TABLE.COLUMN`."""

JOB_SECONDS = 0.5
"""About how long a job takes, which is what a kill can cost a worker."""
_SLICE_SECONDS = 0.1


class Job(NamedTuple):
    """Some runs of one agent on one task."""

    task: Task
    source: AgentSource
    runs: tuple[int, ...]

    def failure(self, run: int, cause: BaseException | str, details: str = "") -> "Failure":
        """What went wrong in one of these runs, in a line."""
        error = None if isinstance(cause, str) else cause
        if error is not None:
            cause, details = f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
        message = " ".join(str(cause).split())[:400]
        return Failure(self.task.info.name, self.source.label, self.task.run(run).seed, message, details, error)


@dataclasses.dataclass
class Failure:
    """An agent raised, chose something that is not an action, crashed, or ran out of time."""

    task: str
    agent: str
    seed: int
    message: str
    traceback: str
    error: BaseException | None = dataclasses.field(default=None, compare=False, repr=False)
    """The exception itself, for `pdb.post_mortem(error.__traceback__)`. One from another process has no frames."""

    def __getstate__(self) -> dict[str, Any]:
        try:
            return vars(self) | {"error": pickle.loads(pickle.dumps(self.error))}
        except Exception:  # the text has to do
            return vars(self) | {"error": None}

    def __str__(self) -> str:
        return f"{self.agent} failed on {self.task} with seed {self.seed}: {self.message}"


class Outcome(NamedTuple):
    """The runs that a job finished, and what stopped it, if anything did."""

    records: list[Record]
    failure: Failure | None = None
    pace: float = 0.0
    """The wall seconds that the last run took to play; after a failure, the whole job's."""
    interrupted: bool = False
    """Whether Ctrl-C or a debugger stopped it. A worker also hands back in this way what it cannot play."""
    files: tuple[tuple[str, str], ...] = ()
    """Each file that the agent read, with a digest of its content."""


class _Stopwatch:
    """Times the playing of runs, but not their setting up, which may include compiling."""

    def __init__(self, stop: threading.Event | None) -> None:
        self.stopped = stop.is_set if stop else bool
        self.cpu = self.wall = 0.0

    def time(self, learn: Callable[[], None], test: Callable[[], None] = lambda: None) -> None:
        wall, cpu = time.perf_counter(), time.thread_time()
        learn()
        self.cpu = time.thread_time() - cpu
        test()
        self.wall = time.perf_counter() - wall

    def time_run(self, simulation: Simulation, finish: Callable[[bool], None]) -> None:
        """`finish(learning)` plays to the end of the run, and then to the end of each test."""

        def test() -> None:
            while simulation.next_test():
                finish(False)

        self.time(lambda: finish(True), test)


def play(job: Job, stop: threading.Event | None = None) -> Outcome:
    """Play a job's runs. If they take much longer than a job should, or on Ctrl-C or `stop`, hand in those that ended."""
    task, watch, began = job.task, _Stopwatch(stop), time.monotonic()
    records: list[Record] = []
    numbers: tuple[int, ...] = job.runs
    files: dict[tuple[str, str], None] = {}
    try:
        factory = job.source.factory(task.game)
        loop = _side_by_side if factory.is_model else _fused if factory.is_compiled else _stepwise
        watching, generators = (contextlib.nullcontext, []) if factory.is_ours else (files_read, job.source.generators)
        for numbers in [job.runs] if factory.is_model else [(number,) for number in job.runs]:
            had_torch, simulations = "torch" in sys.modules, [task.game.start(task.run(each)) for each in numbers]
            with watching() as read, own_seeded(generators, simulations[0].run.seed):
                loop(factory, simulations, watch)
                if not had_torch and "torch" in sys.modules:  # the agent has only now imported it, so it was not seeded
                    simulations = [task.game.start(task.run(each)) for each in numbers]
                    loop(factory, simulations, watch)
            files |= dict.fromkeys(read or ())
            records += [_record(*each, watch.cpu / len(numbers)) for each in zip(numbers, simulations, strict=True)]
            if time.monotonic() > began + 3 * JOB_SECONDS:
                watch.wall = max(watch.wall, (time.monotonic() - began) / len(records) if records[1:] else 0)
                break
    except (KeyboardInterrupt, bdb.BdbQuit):
        return Outcome(records, interrupted=True, files=tuple(files))
    except (Exception, SystemExit) as error:
        return Outcome(records, job.failure(numbers[0], error), time.monotonic() - began, files=tuple(files))
    return Outcome(records, pace=watch.wall / len(numbers), files=tuple(files))


def _record(number: int, simulation: Simulation, seconds: float) -> Record:
    record: Record = {
        "run": number,
        "instance": simulation.run.instance,
        "seed": simulation.run.seed,
        "seconds": seconds,
    }
    tables: dict[str, Any] = {"curve": simulation.curves(), "score": simulation.test_scores(), **simulation.details()}
    return record | {f"{table}.{name}": values for table, columns in tables.items() for name, values in columns.items()}


def _fused(factory: AgentFactory, simulations: list[Simulation], watch: _Stopwatch) -> None:
    """Each of these loops plays its runs to the end and through their tests."""
    [simulation] = simulations
    run = simulation.run

    def finish(learning: bool) -> None:
        steps, ended = 1, False
        while not ended:  # in slices, so that Ctrl-C gets an answer
            if watch.stopped():
                raise KeyboardInterrupt
            began = time.perf_counter()
            ended = loop(steps, learning)
            steps = max(1, int(steps * min(_SLICE_SECONDS / (time.perf_counter() - began + 1e-7), 2000)))

    with contextlib.ExitStack() as seeding:
        if not factory.is_ours:  # the reference agents draw only from their own stream
            seeding.enter_context(seeded(run.seed))
        fused = FusedLoop(simulation, factory.compiled(run.length, run.seed, lambda: simulation))
        if not factory.is_ours:
            seed_compiled(run.seed)
        if not IN_PYTHON:  # compiled code has generators of its own thread, so other threads may go ahead
            seeding.close()
        loop = fused.run
        try:
            watch.time_run(simulation, finish)
        except IndexError as error:
            if not IN_PYTHON:
                error.args = (f"{error}; run with NUMBA_DISABLE_JIT=1 to see the line",)
            raise


def _episodes(simulation: Simulation) -> Iterator[tuple[Any, np.ndarray, dict[str, Any]]]:
    """For each episode that is left: its step function, its first observation and its first info."""
    step, show = stepper(simulation, simulation.public.simultaneous)
    yield step, *show(False)
    while not simulation.finished:
        yield step, *show(True)


def _stepwise(factory: AgentFactory, simulations: list[Simulation], watch: _Stopwatch) -> None:
    [simulation] = simulations

    def finish(learning: bool) -> None:
        for step, observation, info in _episodes(simulation):
            done = False
            while not done:
                if watch.stopped():
                    raise KeyboardInterrupt
                observation, reward, done, _, info = step(agent.act(observation, info))
                if learning:
                    agent.observe(observation, reward, info)
                else:  # nor can a function learn from the next call's arguments
                    info = simulation.public.own_view(observation, info, simulation.public.mover(info))[1]

    with all_seeded(simulation.run.seed):
        agent = factory.stepwise(simulation.run.length, simulation.run.seed, lambda: simulation)
        _ = simulation.play, simulation.present  # compiling is not the agent's time
        watch.time_run(simulation, finish)


def _side_by_side(factory: AgentFactory, simulations: list[Simulation], watch: _Stopwatch) -> None:
    """A model's runs share its forward passes. A run that has ended keeps its row, so the batch never changes."""
    game, config, n = factory.game, factory.game.config, len(simulations)
    player = factory.player([simulation.run.seed for simulation in simulations], game.n_movers)
    observations = np.zeros((n, game.n_movers * config.observation_size), np.float32)
    masks = None if game.simultaneous else np.ones((n, config.n_actions), np.int8)
    episodes = [_episodes(simulation) for simulation in simulations]
    steps: dict[int, Any] = {}
    starts = np.ones(n, bool)

    def show(row: int, observation: np.ndarray, info: dict[str, Any]) -> None:
        observations[row] = observation
        if masks is not None:
            masks[row] = info["action_mask"]

    def next_episode(row: int) -> None:
        following = next(episodes[row], None)
        if following is None and simulations[row].next_test():
            episodes[row] = _episodes(simulations[row])
            following = next(episodes[row])
        elif following is not None:
            starts[row] = True
        if following is None:
            del steps[row]
        else:
            steps[row] = following[0]
            show(row, *following[1:])

    for row in range(n):
        next_episode(row)

    def finish() -> None:
        while steps:
            if watch.stopped():
                raise KeyboardInterrupt
            actions = player.act(observations, masks, starts)
            starts[:] = False
            for row, step in list(steps.items()):
                observation, _, done, _, info = step(actions[row] if game.simultaneous else actions[row, 0])
                next_episode(row) if done else show(row, observation, info)

    with all_seeded(simulations[0].run.seed):
        watch.time(finish)
