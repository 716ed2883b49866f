"""A user's table of results: how well each expert did on each task."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from referral_envs.experts.rows import Rows, read_rows


@dataclass(frozen=True, eq=False)
class ResultTable(Rows):
    """The rows, and what they mean."""


def read_table(
    source: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    cutoff: float | None = None,
    topic_pattern: str | None = None,
) -> ResultTable:
    """Read a tidy or wide table from a file, an ASlib scenario folder, a DataFrame, records or a dict of columns."""
    return ResultTable(**vars(read_rows(source, columns=columns, cutoff=cutoff, topic_pattern=topic_pattern)))
