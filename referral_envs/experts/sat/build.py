"""Measure every solver on every instance, and write the table of rewards."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import delayed

from referral_envs.core.errors import InputError
from referral_envs.core.settings import checked_int
from referral_envs.experts.sat import CUTOFF, SOLVERS
from referral_envs.experts.sat.dimacs import dimacs_files, read_dimacs
from referral_envs.experts.sat.formula import Formula, seed_of
from referral_envs.experts.sat.instances import MAX_INSTANCES, TOPICS, check_topics, instance, tasks
from referral_envs.experts.sat.journal import Journal, Track, threads, untracked
from referral_envs.experts.sat.parameters import read_solvers
from referral_envs.experts.sat.solver import checked_cutoff
from referral_envs.system.files import write_whole

MAX_ROWS = 20_000_000
COLUMNS = ["expert", "topic", "task"]

Instances = dict[tuple[str, str], Callable[[], Formula]]
"""What loads each formula, by topic and task. Users' formulas may be too large to hold all at once."""


def generated(topics: Sequence[str], per_topic: int, track: Track) -> Instances:
    """The first test instances of each built-in topic."""
    return {
        (topic, task): partial(instance, topic, task)
        for topic in topics
        for task in track(islice(tasks(topic, "test"), per_topic), per_topic, f"Drawing {topic}")
    }


def from_folders(folders: Sequence[Path], track: Track) -> Instances:
    """Each folder is a topic. Every file is read once now, so that a bad one is refused before any solver runs."""
    found: Instances = {}
    topics: dict[str, Path] = {}
    for folder in folders:
        topic = folder.resolve().name
        if topic in topics:
            raise InputError(f"{topics[topic]} and {folder} would both be the topic {topic!r}; rename one")
        topics[topic] = folder
        for path in dimacs_files(folder):
            found[topic, f"{topic}/{path.relative_to(folder).as_posix()}"] = partial(read_dimacs, path)
    for load in track(found.values(), len(found), "Checking files") if found else ():
        load()
    return found


def build(
    out: Path,
    folders: Sequence[Path] = (),
    *,
    topics: Sequence[str] = (),
    instances: int = 50,
    solvers: Path = SOLVERS,
    cutoff: float = CUTOFF,
    jobs: int | None = 1,
    track: Track = untracked,
) -> pd.DataFrame:
    """Write the table to `out`, and return it. With neither folders nor topics, it has all six built-in topics."""
    if not out.name.lower().endswith((".csv", ".csv.gz")):
        raise InputError(f"the table's name must end in .csv or .csv.gz, not {out.name!r}")
    checked_int("instances", instances, 1, MAX_INSTANCES)
    parallel = threads(jobs)
    checked_cutoff(cutoff, "work")
    experts = read_solvers(solvers)
    topics = check_topics(topics if topics or folders else TOPICS)
    own = from_folders(folders, track)
    if shared := {topic for topic, _ in own}.intersection(topics):
        raise InputError(f"the folder {shared.pop()!r} has the name of a built-in topic that was also asked for")
    rows = len(experts) * (len(own) + instances * len(topics))
    checked_int("the number of runs", rows, 1, MAX_ROWS)

    with Journal(out) as journal:
        loaders = generated(topics, instances, track) | own

        def runs() -> Iterator[Any]:
            for (_, task), load in loaders.items():
                formula = load()
                for expert, parameters in experts.items():
                    yield delayed(journal.reward)(formula, parameters, seed_of(expert, task), cutoff)

        rewards = parallel(runs())
        table = pd.DataFrame([(expert, *key) for key in loaders for expert in experts], columns=COLUMNS)
        table["reward"] = list(track(rewards, rows, "Solving"))
        table = table.sort_values("expert", kind="stable", ignore_index=True)
        packing = {"method": "gzip", "mtime": 0} if out.suffix.lower() == ".gz" else None
        write_whole(out, lambda path: table.to_csv(path, index=False, lineterminator="\n", compression=packing))
    return table
