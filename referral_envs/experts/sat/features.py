"""Features of a formula that take one pass over it, of the kinds that SATzilla uses (Xu et al. 2008).

`python -m referral_envs.experts.sat.features` writes those of the shipped instances again.
"""

import gzip

import numpy as np
import pandas as pd

from referral_envs.experts.sat import FEATURES, TABLE
from referral_envs.experts.sat.formula import Formula
from referral_envs.experts.sat.instances import instance


def features_of(formula: Formula) -> dict[str, float]:
    """Its size, the shape of its clauses, and how evenly its variables and their signs occur."""
    lengths = np.diff(formula.clause_start).astype(float)
    positives = np.add.reduceat(1 - formula.literals % 2, formula.clause_start[:-1].astype(int))
    plus, minus = np.diff(formula.literal_start).astype(float).reshape(-1, 2).T
    degree = np.maximum(plus + minus, 1)
    balance = np.abs(plus - minus) / degree
    return {
        "variables": len(degree),
        "clauses": len(lengths),
        "clauses_per_variable": len(lengths) / len(degree),
        "mean_length": lengths.mean(),
        "binary_share": (lengths == 2).mean(),
        "ternary_share": (lengths == 3).mean(),
        "horn_share": (positives <= 1).mean(),
        "positive_share": positives.sum() / lengths.sum(),
        "degree_spread": degree.std() / degree.mean(),
        "highest_degree": degree.max(),
        "mean_imbalance": balance.mean(),
        "imbalance_sd": balance.std(),
    }


def shipped() -> pd.DataFrame:
    """A row for each instance of the shipped table."""
    tasks = pd.read_csv(TABLE)[["topic", "task"]].drop_duplicates().to_numpy()
    return pd.DataFrame({"task": task, **features_of(instance(topic, task))} for topic, task in tasks).round(6)


if __name__ == "__main__":
    FEATURES.write_bytes(gzip.compress(shipped().to_csv(index=False, lineterminator="\n").encode(), mtime=0))
