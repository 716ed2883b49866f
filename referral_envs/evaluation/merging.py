"""Puts together entries from several commands, so that no run is lost and no two agents or tasks are taken for one."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from referral_envs.evaluation.entries import Entry, unused
from referral_envs.evaluation.tasks import TaskInfo

Version = dict[str, list[Entry]]
"""One agent's entries by task, the latest first."""


def merged(entries: Sequence[Entry]) -> list[Entry]:
    """From entries in the order of their making. Of those that share a name but differ, the earlier become "name (2)"."""
    tasks: dict[tuple[str, ...], TaskInfo] = {}
    places: dict[Entry, int] = {}
    versions: dict[tuple[str, ...], dict[str, list[Version]]] = defaultdict(lambda: defaultdict(list))
    for place, entry in reversed(list(enumerate(entries))):
        entry = dataclasses.replace(entry, task=_task(entry.task, tasks))
        task = entry.task
        places[entry], known = place, versions[task.board][entry.agent]
        version = next((each for each in known if _belongs(entry, each)), None)
        if version is None:
            known.append(version := {})
        version.setdefault(task.name, []).append(entry)
    kept = []
    for by_label in versions.values():
        taken = set(by_label)
        for label, known in by_label.items():
            for number, version in enumerate(known):
                if not any(_repeats(version, later) for later in known[:number]):
                    taken.add(name := unused(label, taken) if number else label)
                    for same in version.values():
                        kept += [(places[same[-1]], _labelled(entry, name)) for entry in _standing(same)]
    return [entry for _, entry in sorted(kept, key=lambda each: each[0])]


def _task(task: TaskInfo, known: dict[tuple[str, ...], TaskInfo]) -> TaskInfo:
    """The task under a name of its own. One that repeats another's env and keywords, as with another seed, is ranked apart."""
    if (key := (*task.board, task.name, task.digest)) not in known:
        same = [
            each
            for each in known.values()
            if (each.board, each.env_id, each.keywords) == (task.board, task.env_id, task.keywords)
        ]
        edition = (
            task.digest if any(each.name.startswith(task.name) for each in same) and not task.suite else task.edition
        )
        known[key] = dataclasses.replace(
            task, name=unused(task.name, [each.name for each in known.values()]), edition=edition
        )
    return known[key]


def _belongs(entry: Entry, version: Version) -> bool:
    """Whether an entry is of the same agent: the same code, settings and files, and where they overlap the same runs."""
    return all(
        (entry.code, repr(entry.settings), entry.sharing) == (other.code, repr(other.settings), other.sharing)
        and all(other.files.get(path, digest) == digest for path, digest in entry.files.items())
        and (task != entry.task.name or _agree(entry, other))
        for task, others in version.items()
        for other in others
    )


def _agree(one: Entry, other: Entry) -> bool:
    shared = one.records.keys() & other.records.keys()
    return all(np.array_equal(one.records[run]["curve.regret"], other.records[run]["curve.regret"]) for run in shared)


def _repeats(version: Version, later: Version) -> bool:
    """Whether a later version has finished every run of this one alike, as after an edit that changed nothing."""
    return all(
        any(
            other.finished and other.runs >= entry.runs and other.sharing == entry.sharing and _agree(entry, other)
            for other in later.get(task, ())
        )
        for task, same in version.items()
        for entry in same
    )


def _standing(same: list[Entry]) -> Iterator[Entry]:
    """The longest finished entry, and a failure that no later one has made good. With neither, the latest."""
    longest = max((entry for entry in same if entry.finished), key=lambda entry: entry.runs, default=None)
    failed = next(
        (
            entry
            for place, entry in enumerate(same)
            if entry.failure and not any(later.finished and later.runs >= entry.runs for later in same[:place])
        ),
        None,
    )
    yield from [entry for entry in (longest, failed) if entry] or same[:1]


def _labelled(entry: Entry, label: str) -> Entry:
    failure = entry.failure and dataclasses.replace(entry.failure, task=entry.task.name, agent=label)
    series = entry.series and entry.series + label.removeprefix(entry.agent)
    return dataclasses.replace(entry, agent=label, series=series, failure=failure)
