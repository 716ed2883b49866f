"""Local-search SAT solvers as experts, and six distributions of formulas as topics.

Importing this package loads neither Numba, PySAT nor Optuna: replaying the shipped table needs none of them.
"""

from pathlib import Path

TABLE = Path(__file__).parent / "data" / "table.csv.gz"
"""Every shipped solver's reward on every test instance: the columns are expert, topic, task and reward."""

FEATURES = Path(__file__).parent / "data" / "features.csv.gz"
"""The features of those instances: a row for each task."""

SOLVERS = Path(__file__).parent / "data" / "solvers.json"
"""The parameters of the shipped solvers, by name."""

CUTOFF = 10_000_000
"""The work units that a run of the shipped table may spend."""
