"""The recorded outcomes of real language models. data/NOTICE gives their sources, authors and licence."""

import functools
from pathlib import Path

from referral_envs.experts.table import ResultTable, read_table

TABLES = {name: Path(__file__).parent / "data" / f"{name}.csv.gz" for name in ("mmlu-pro", "pareto")}
"""The files by the name of their dataset."""


@functools.cache
def outcomes(dataset: str) -> ResultTable:
    """A dataset's table, read once."""
    return read_table(TABLES[dataset])
