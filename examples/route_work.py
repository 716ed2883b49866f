"""Route work among your own solvers, models or people: who should get which topic, and what does routing gain?

Give a table with the columns expert, topic, task and reward, and perhaps cost. With none, this makes one up.
"""

import argparse

import numpy as np
import pandas as pd

import referral_envs


def made_up(tasks):
    """Three models, on tasks that are hard for all of them alike."""
    random = np.random.default_rng(0)
    models = {"small": (1, [0.9, 0.4, 0.3]), "large": (10, [0.9, 0.8, 0.85]), "coder": (4, [0.5, 0.95, 0.4])}
    hardness = random.random((3, tasks))
    rows = [
        (name, topic, task, 0.5 * (hardness[column, task] + random.random()) < skills[column], cost)
        for name, (cost, skills) in models.items()
        for column, topic in enumerate(["chat", "code", "maths"])
        for task in range(tasks)
    ]
    return pd.DataFrame(rows, columns=["expert", "topic", "task", "reward", "cost"])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", nargs="?")
parser.add_argument("--cost-weight", type=float, help="reward that one unit of cost is worth")
parser.add_argument("--runs", type=int, default=50)
arguments = parser.parse_args()

keywords = {"table": arguments.table} if arguments.table else {"table": made_up(300), "cost_weight": 0.02}
keywords |= {"router": True} | ({} if arguments.cost_weight is None else {"cost_weight": arguments.cost_weight})
agents = ["best-by-topic", "best-single", "diel"]  # the table's advice, what it has to beat, and a learner
results = referral_envs.evaluate("ReferralTable-v0", agents, arguments.runs, 5000, env_kwargs=keywords)
print(results, results.routes().round(3).to_string(index=False), sep="\n\n")
results.plot_routes(path="routes.png")
