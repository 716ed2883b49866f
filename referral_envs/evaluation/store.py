"""Results on disk: format 1, described in docs/leaderboard.md.

    entries/ID.json       one agent on one task: settings, seeds, versions, and the key of its runs
    runs/KEY/*.parquet    finished runs, a row each

A key is a digest of the task, the data, and the env's and the agent's code, so changed things are never served old
runs. Files are only ever added or replaced whole, so any number of writers can share a folder without locks.
"""

import dataclasses
import json
import os
import platform
import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from referral_envs._jit.fingerprint import fingerprint
from referral_envs.core.errors import InputError
from referral_envs.evaluation.entries import Entry
from referral_envs.evaluation.jobs import Record
from referral_envs.evaluation.tasks import TaskInfo
from referral_envs.system.files import write_text, write_whole
from referral_envs.version import VERSION

FORMAT = 1


class Store:
    """One folder of results."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()

    def declare(self, entry: Entry) -> None:
        """Record that these runs are wanted. Of the finished entries for a task and agent, the latest counts."""
        versions = {name: metadata.version(name) for name in ("numpy", "numba", "gymnasium")}
        versions |= {"referral-envs": VERSION, "python": platform.python_version()}
        fields = {
            field.name: getattr(entry, field.name) for field in dataclasses.fields(entry) if field.name != "records"
        }
        fields["task"] = dataclasses.asdict(entry.task)
        name = fingerprint([entry.task.name, entry.agent, entry.key, entry.runs])[:24]
        document = {"format": FORMAT, "declared": time.time_ns(), "versions": versions, **fields}
        write_text(self.folder / "entries" / f"{name}.json", json.dumps(document, indent=1, default=repr))

    def add(self, key: str, records: list[Record]) -> None:
        """Store finished runs."""
        table = pa.Table.from_pylist(records)
        name = f"{records[0]['run']:07}-{records[-1]['run']:07}-{len(records)}.parquet"
        write_whole(self.folder / "runs" / key / name, lambda draft: pq.write_table(table, draft, compression="zstd"))

    def records(self, key: str, n_runs: int) -> dict[int, Record]:
        """The stored runs below a number. A file that has been damaged counts as missing, so its runs are played again."""
        found = {}
        for path in sorted((self.folder / "runs" / key).glob("*.parquet")):
            try:
                table = pq.ParquetFile(path).read(use_threads=False)
            except (OSError, pa.ArrowException):
                continue
            columns = [
                column.to_numpy() if pa.types.is_list(column.type) else column.to_pylist() for column in table.columns
            ]
            rows = (dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True))
            found.update({row["run"]: row for row in rows if row["run"] < n_runs})
        return found

    def entries(self) -> Iterator[Entry]:
        """Every declared entry with the runs that it has, oldest first."""
        documents = [self._read(path) for path in (self.folder / "entries").glob("*.json")]
        if not documents:
            raise InputError(f"there are no stored results in {self.folder}")
        for document in sorted(documents, key=lambda document: document["declared"]):
            fields = {field.name: document[field.name] for field in dataclasses.fields(Entry) if field.name in document}
            fields |= {"task": TaskInfo(**document["task"]), "records": self.records(document["key"], document["runs"])}
            yield Entry(**fields)

    @staticmethod
    def _read(path: Path) -> dict[str, Any]:
        try:
            document = json.loads(path.read_bytes())
            version = document["format"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a stored entry ({error}): delete it and run its command again") from error
        if version != FORMAT:
            raise InputError(
                f"{path} has format {version}, and this version reads format {FORMAT}: upgrade referral-envs"
            )
        return document
