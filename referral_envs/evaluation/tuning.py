"""The referral paper's tuning protocol: random configurations, all on the same training instances."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from referral_envs.agents.factory import AgentSource
from referral_envs.core.errors import InputError, require
from referral_envs.core.settings import Search, Setting, checked_int
from referral_envs.evaluation.evaluate import run
from referral_envs.evaluation.results import Results
from referral_envs.evaluation.runner import Runner
from referral_envs.evaluation.tasks import Task


def tune(tasks: Sequence[Task], agent: str, trials: int, seed: int, runner: Runner) -> tuple[pd.DataFrame, Results]:
    """A row per configuration, best first by mean regret (its geometric mean, over several tasks), and their runs.

    Settings marked with `Search` are drawn by Optuna's random sampler, to three significant digits.
    """
    trials = checked_int("trials", trials, 1, 100_000)
    base = AgentSource(agent)
    target = base.factory(tasks[0].game).target
    declared = target.settings() if hasattr(target, "settings") else {}
    spaces = {name: each for name, each in declared.items() if each.mark(Search) and name not in base.settings}
    if not spaces:
        raise InputError(
            f"the agent {agent!r} has no settings to tune; a setting takes part if it is marked with Search"
        )
    optuna = require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    drawn = {}
    for _ in range(trials):
        trial = study.ask()
        settings = {name: _suggest(trial, setting) for name, setting in spaces.items()}
        drawn[",".join([agent, *(f"{name}={json.dumps(value)}" for name, value in settings.items())])] = settings
    results = run([(task, AgentSource(text)) for text in drawn for task in tasks], runner)
    rows = []
    for text in results.agents:
        regrets = [entry.metric("regret").mean() for entry in results.select(agent=text).entries]
        if len(regrets) == len(tasks):
            rows.append({"agent": text, **drawn[text], "regret": np.prod(regrets) ** (1 / len(tasks))})
    return pd.DataFrame(rows, columns=["agent", *spaces, "regret"]).sort_values("regret", kind="stable"), results


def _suggest(trial: Any, setting: Setting) -> float:
    search = setting.mark(Search)
    if isinstance(setting.default, int):
        return trial.suggest_int(setting.name, search.low, search.high, log=search.log)
    return float(f"{trial.suggest_float(setting.name, search.low, search.high, log=search.log):.3g}")
