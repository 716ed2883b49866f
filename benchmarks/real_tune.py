"""Tunes the rivals on the training tables: python benchmarks/real_tune.py ASLIB_FOLDER [AGENT ...]

Each plays a grid of settings, and the best few play six times as many runs. It prints the winner on each part of the training
data, and on all of it, which is the agent's default.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from real_problems import POOLED, TRAINING, VOWPAL, half, one_pass, regrets

from referral_envs.evaluation.tasks import Task

PENALTIES = (0.25, 1, 2, 4, 8, 16)
GRIDS = {
    "linucb": {"alpha": (0.05, 0.1, 0.25, 0.5), "penalty": PENALTIES, "prior": (0.3, 0.5, 0.7, 0.9)},
    "lin-ts": {"v": (0.01, 0.03, 0.1), "penalty": PENALTIES, "prior": (0.6, 0.8, 1)},
    "lin-greedy": {"penalty": PENALTIES, "prior": (0.6, 0.7, 0.8, 0.9, 1)},
    "squarecb": {"gamma": (100, 1000, 10_000), "penalty": PENALTIES, "prior": (0.6, 0.8, 1)},
    "diel": {"c": (0.25, 0.35, 0.5, 0.65, 0.81, 1, 1.3)},
    POOLED: {"weight": (1, 2, 4, 8, 16, 32)},
    VOWPAL: {"gamma_scale": (300, 1000, 10_000), "learning_rate": (0.05, 0.15, 0.5), "prior": (0.8, 1)},
}


def scores(folder, agents, runs):
    """Agents × parts of the training data: the geometric mean of their regrets."""
    tasks = [one_pass(each, Path(folder, each), runs, True, features=True) for each in TRAINING]
    tasks.append(one_pass("MMLU-Pro", half("mmlu-pro", True), runs, True))
    tasks += [one_pass(f"pareto {x}", half("pareto", True), runs, True, cost_weight=x) for x in (0, 30)]
    if not agents[0].startswith(VOWPAL):  # long runs keep a default from being too greedy, and would take it hours
        tasks.append(
            Task(
                "ReferralSAT-v0",
                {"features": True, "router": True, "once": False, "horizon": 300},
                runs // 10,
                name="SAT",
                training=True,
            )
        )
        tasks.append(Task("ReferralNet-v0", {"n_topics": 3}, runs // 10, name="networks", training=True))
    found = np.log(pd.Series(regrets(tasks, agents)).map(np.mean).unstack(0))
    parts = {"features": [*TRAINING], "MMLU-Pro": ["MMLU-Pro"], "pareto": ["pareto 0", "pareto 30"], "all": [*found]}
    return np.exp(pd.DataFrame({part: found[columns].mean(axis=1) for part, columns in parts.items()}))


if __name__ == "__main__":
    folder, *words = sys.argv[1:]
    for name in [each for each in GRIDS if not words or any(word in each for word in words)]:
        runs = 3 if name == VOWPAL else 10
        grid = itertools.product(*([f"{key}={value}" for value in values] for key, values in GRIDS[name].items()))
        first = scores(folder, [",".join([name, *each]) for each in grid], runs)
        final = scores(folder, list({agent for part in first for agent in first[part].nsmallest(2).index}), 6 * runs)
        for part, regret in final.items():
            print(f"{part}: {regret.idxmin()} has {regret.min():.1f}", flush=True)
