"""The real tables that agents are tuned and compared on, and the rivals that are no reference agents.

Settings are chosen on the training part alone: four ASlib scenarios, the even-numbered tasks of the language models' tables, and
training instances of the networks. ASlib's scenarios are at https://github.com/coseal/aslib_data.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import referral_envs
from referral_envs.agents.given import AgentSource
from referral_envs.evaluation.evaluate import run
from referral_envs.evaluation.runner import Runner
from referral_envs.evaluation.tasks import Task
from referral_envs.experts import llm

TRAINING = ("CPMP-2015", "MAXSAT-PMS-2016", "SAT11-RAND", "SAT18-EXP")
TEST = ("CSP-2010", "MIP-2016", "OPENML-WEKA-2017", "QBF-2014", "SAT12-HAND")
TOPICS = {"SAT11-RAND": r"random/(\w+/unif-k\d)", "SAT12-HAND": r"^([^/]*/[^/]*)/"}
VOWPAL = f"{Path(__file__).parents[1] / 'examples' / 'vowpal.py'}:VowpalWabbit"
POOLED = f"{Path(__file__)}:PooledThompson"


class PooledThompson(referral_envs.CompiledAgent):
    """Beta Thompson sampling that ignores topics. Each reward counts `weight` times."""

    families = ("referral",)
    sharing = "none"
    weight: float = 1.0

    def setup(self, spec):
        self.counts, self.draws = np.ones((spec.n_seats, spec.n_actions, 2)), np.zeros(spec.n_actions)

    def act(self, turn):
        for slot in range(len(self.draws)):
            wins, losses = self.counts[turn.seat, slot]
            self.draws[slot] = self.random.beta(wins, losses) if turn.mask[slot] else -1.0
        return self.draws.argmax()

    def learn(self, feedback):
        self.counts[feedback.seat, feedback.action, 0] += self.weight * feedback.reward
        self.counts[feedback.seat, feedback.action, 1] += self.weight * (1 - feedback.reward)


def half(dataset, training):
    """A language models' table with the even-numbered tasks only, or the odd ones."""
    table = pd.read_csv(llm.TABLES[dataset])
    return table[table["task"] % 2 == (0 if training else 1)]


def one_pass(name, table, runs, training=False, **keywords):
    """A router that meets each task once."""
    keywords = {"table": table, "router": True, "once": True, **keywords}
    return Task("ReferralTable-v0", keywords, runs, name=name, training=training)


def regrets(tasks, agents, jobs=None):
    """Each run's final regret, by task and agent."""
    work = [(task, AgentSource(agent)) for task in tasks for agent in agents]
    results = run(work, Runner(jobs, progress=False))
    assert not results.failures, results.failures
    return {(entry.task.name, entry.agent): entry.metric("regret") for entry in results.entries}
