"""Finds the suites' tuned rivals: python benchmarks/tune_rivals.py FAMILY [AGENT ...]

Each rival with settings plays random configurations on training instances of the full suite's tasks. The best four and
the default then play more training instances, and the winner joins the suites if it has at least 2% less regret than the
default, as a geometric mean over the tasks. Bandits get many runs, since a greedy setting fails there only now and then.
"""

import sys

import numpy as np

from referral_envs.agents.given import AgentSource
from referral_envs.core.settings import Search
from referral_envs.evaluation.evaluate import run
from referral_envs.evaluation.runner import Runner
from referral_envs.evaluation.tasks import Task
from referral_envs.evaluation.tuning import search
from referral_envs.experiments.suites import Suite

RUNS = {"referral": (1, 5), "bandit": (20, 200), "mdp": (1, 5)}
"""For the search, and for the final."""
TRIALS_FOR_EACH_SETTING = 16


def training(tasks, runs, seed):
    return [
        Task(info.env_id, info.keywords, runs, info.at, seed, info.episodes, info.name, training=True)
        for info in (task.info for task in tasks)
    ]


family, *names = sys.argv[1:]
work = Suite.named("full", [family]).work([])
tasks, (few, many) = list(dict.fromkeys(task for task, _ in work)), RUNS[family]
for name in names or dict.fromkeys(source.source for _, source in work if source.source != "adaptive-agg"):
    settings = AgentSource(name).factory(tasks[0].game).target.settings().values()
    if trials := TRIALS_FOR_EACH_SETTING * sum(bool(each.mark(Search)) for each in settings):
        found = search(training(tasks, few, 0), AgentSource(name), None, trials, 0, Runner(progress=False)).table
        finalists = [name, *found["agent"][:4]]
        pairs = [(task, AgentSource(each)) for task in training(tasks, many, 1) for each in finalists]
        last = run(pairs, Runner(progress=False)).summary().groupby(["agent", "task"]).last()
        regret = np.exp(np.log(last["regret"]).groupby("agent").mean())
        print(f"{regret.idxmin()} has {regret.min() / regret[name]:.2f} of {name}'s regret", flush=True)
