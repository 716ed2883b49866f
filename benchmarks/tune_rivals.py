"""Finds the suites' tuned rivals: python benchmarks/tune_rivals.py [FAMILY ...]

Each rival with settings plays random configurations on training instances of the full suite's tasks. The best four and
the default then play five times as many other training instances. The winner joins the suites if it has 5% less regret
than the default, as a geometric mean over the tasks.
"""

import sys

import numpy as np

from referral_envs.agents.factory import AgentSource
from referral_envs.core.settings import Search
from referral_envs.evaluation.evaluate import run
from referral_envs.evaluation.runner import Runner
from referral_envs.evaluation.tasks import Task
from referral_envs.evaluation.tuning import tune
from referral_envs.experiments.suites import Suite

RUNS = {"referral": 1, "bandit": 5, "mdp": 1}
TRIALS_FOR_EACH_SETTING = 16


def training(tasks, runs, seed):
    return [
        Task(info.env_id, info.keywords, runs, info.at, seed, info.episodes, info.name, training=True)
        for info in (task.info for task in tasks)
    ]


for family in sys.argv[1:] or RUNS:
    work = Suite.named("full", [family]).work([])
    tasks = list(dict.fromkeys(task for task, _ in work))
    for name in dict.fromkeys(source.source for _, source in work if source.source != "adaptive-agg"):
        settings = AgentSource(name).factory(tasks[0].game).target.settings().values()
        if trials := TRIALS_FOR_EACH_SETTING * sum(bool(each.mark(Search)) for each in settings):
            found, _ = tune(training(tasks, RUNS[family], 0), name, trials, 0, Runner(progress=False))
            finalists = [name, *found["agent"][:4]]
            pairs = [(task, AgentSource(each)) for task in training(tasks, 5 * RUNS[family], 1) for each in finalists]
            last = run(pairs, Runner(progress=False)).summary().groupby(["agent", "task"]).last()
            regret = np.exp(np.log(last["regret"]).groupby("agent").mean())
            print(f"{family}: {regret.idxmin()} has {regret.min() / regret[name]:.2f} of {name}'s regret", flush=True)
