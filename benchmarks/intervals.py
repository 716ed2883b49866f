"""How often the leaderboard's intervals hold the truth: python benchmarks/intervals.py DIR

DIR has the results of a suite. Its runs stand for all runs, so the truth is each agent's score on them. Samples of a few
runs are drawn from them with replacement, the same for every agent and task.
"""

import sys

import numpy as np
import pandas as pd

from referral_envs import Results
from referral_envs.evaluation.statistics import mean_score

SAMPLES, random, rows = 500, np.random.default_rng(0), []
for board in Results.load(sys.argv[1]).standings:
    n = min(map(len, board.regrets.values()))
    for agent in [row["agent"] for row in board.rows if row["rank"] and row["agent"] not in board.references.values()]:
        tasks = [
            (board.regrets[agent, task][:n], board.regrets[board.references[task], task][:n]) for task in board.tasks
        ]
        truth = mean_score(tasks).value
        for runs in (2, 3, 5, 8, 30):
            draws = random.integers(n, size=(SAMPLES, runs))
            found = [mean_score([(own[draw], other[draw]) for own, other in tasks]) for draw in draws]
            covered = [each.low <= truth <= each.high for each in found if not np.isnan(each.low)]
            rows.append({"family": board.name, "agent": agent, "runs": runs, "covered": 100 * np.mean(covered)})
table = pd.DataFrame(rows)
print(table.pivot_table("covered", ["family", "agent"], "runs").round(1).to_string())
print(table.groupby(["family", "runs"])["covered"].agg(["mean", "min"]).unstack().round(1).to_string())
