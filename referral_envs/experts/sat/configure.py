"""Configure solvers: each is the winner of its own Optuna search, on training instances of one topic."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from joblib import delayed

from referral_envs.core.errors import require
from referral_envs.core.settings import Search, checked_int
from referral_envs.experts.sat import CUTOFF
from referral_envs.experts.sat.formula import Formula, seed_of
from referral_envs.experts.sat.instances import TOPICS, check_topics, instance, tasks
from referral_envs.experts.sat.journal import Journal, Track, threads, untracked
from referral_envs.experts.sat.parameters import Parameters
from referral_envs.system.files import write_text

if TYPE_CHECKING:
    from optuna.trial import BaseTrial

POOL = 3  # a topic has this many times the training instances that one search uses
OWN_PARAMETERS = {
    "walksat": ["tabu"],
    "novelty": [],
    "probsat": ["shape", "cb"],
    "saps": ["alpha", "rho", "smooth", "escape"],
    "paws": ["flat", "max_inc"],
}


def suggest(trial: "BaseTrial") -> Parameters:
    """Draw the parameters that have an effect, from the ranges that `Parameters` declares."""

    def draw(name: str) -> Any:
        setting = Parameters.settings()[name]
        if span := setting.mark(Search):
            number: Any = trial.suggest_int if isinstance(setting.default, int) else trial.suggest_float
            return number(name, span.low, span.high, log=span.log)
        return trial.suggest_categorical(name, get_args(setting.hint) or (False, True))

    heuristic = draw("heuristic")
    for name in "promising", "walk", "walk_to":
        draw(name)
    if heuristic in ("walksat", "novelty"):
        for name in ("phi", "theta") if draw("adaptive") else ("noise",):
            draw(name)
    for name in OWN_PARAMETERS[heuristic]:
        draw(name)
    return Parameters(**_rounded(trial.params))


def _rounded(params: dict[str, Any]) -> dict[str, Any]:
    return {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in params.items()}


def search(name: str, formulas: Sequence[Formula], trials: int, seed: int, journal: Journal) -> dict[str, Any]:
    """The parameters with the best mean reward on the formulas, among the trials of a TPE search."""
    optuna = require("optuna", "sat")
    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def objective(trial: "BaseTrial") -> float:
        tried = suggest(trial)
        return fmean(journal.reward(formula, tried, seed_of(name, i), CUTOFF) for i, formula in enumerate(formulas))

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed_of(name, seed)))
    study.optimize(objective, trials)
    return _rounded(study.best_params)


def configure(
    out: Path,
    *,
    count: int = 100,
    topics: Sequence[str] = (),
    trials: int = 30,
    instances: int = 8,
    seed: int = 0,
    jobs: int | None = 1,
    track: Track = untracked,
) -> dict[str, dict[str, Any]]:
    """Write `count` solvers to a JSON file. The topics take turns, and a solver is named after its own."""
    checked_int("count", count, 1, 10_000)
    checked_int("trials", trials, 1, 100_000)
    checked_int("instances", instances, 1, 100)
    parallel = threads(jobs)
    topics = check_topics(topics or TOPICS)[:count]
    require("optuna", "sat")
    with Journal(out) as journal:
        pools = {}
        for topic in topics:
            names = track(islice(tasks(topic, "train"), POOL * instances), POOL * instances, f"Drawing {topic}")
            pools[topic] = [instance(topic, task) for task in names]
        samples = {}
        for i in range(count):
            topic = topics[i % len(topics)]
            name = f"for-{topic}-{i // len(topics):02}"
            picks = np.random.RandomState(seed_of(name, seed)).permutation(POOL * instances)[:instances]
            samples[name] = [pools[topic][pick] for pick in picks]
        winners = parallel(delayed(search)(name, formulas, trials, seed, journal) for name, formulas in samples.items())
        solvers = dict(sorted(zip(samples, track(winners, count, "Configuring"), strict=True)))
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(params)}" for name, params in solvers.items())
        write_text(out, f"{{\n{lines}\n}}\n")
    return solvers
