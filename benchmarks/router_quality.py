"""How well `route` and `Router` choose: python benchmarks/router_quality.py ASLIB_FOLDER [folds|replay|coverage]"""

import sys
from collections import deque
from pathlib import Path

import numpy as np
import pandas as pd
from real_problems import TEST, TRAINING, regrets
from sklearn.ensemble import RandomForestRegressor

from referral_envs import Router, Study
from referral_envs.evaluation.tasks import Task
from referral_envs.experiments.adaptive import ratio
from referral_envs.experts import aslib, llm
from referral_envs.experts.table import read_table
from referral_envs.routing.gap import Gap


def forest_gap(scenario):
    """The gap closed by one random forest for each solver, on PAR10. It pays for the features, as the router does."""
    table = read_table(scenario, features=True)
    values, paid = (Gap.of(each, 0, table.timed).values for each in (table.sample, table.charged))
    folds, features = aslib.read_folds(scenario, table.tasks), pd.DataFrame(table.features.raw.clip(-1e30, 1e30))
    forest, chosen = RandomForestRegressor(100, max_features="sqrt", random_state=0), np.zeros(len(values), int)
    for held in (folds == fold for fold in np.unique(folds)):
        known = features.fillna(features[~held].mean()).fillna(0).to_numpy()
        predicted = [forest.fit(known[~held], each[~held]).predict(known[held]) for each in values.T]
        chosen[held] = np.argmax(predicted, axis=0)
    single = values.mean(axis=0).max()
    return (paid[np.arange(len(paid)), chosen].mean() - single) / (values.max(axis=1).mean() - single)


def folds(folder):
    found = {}
    for name in (*TEST, *TRAINING):
        ours = Study(folder / name, features=True).policies["gap_closed"][0]
        found[name] = ours, theirs = ours, forest_gap(folder / name)
        print(f"| {name} | {ours:.0%} | {theirs:.0%} | {(1 - ours) / (1 - theirs):.2f} |", flush=True)
    for title, names in (("test", TEST), ("all", found)):
        ours, theirs = np.array([found[name] for name in names]).T
        print(
            f"| {title} | {ours.mean():.0%} | {theirs.mean():.0%} | {np.exp(np.log((1 - ours) / (1 - theirs)).mean()):.2f} |"
        )


def replayed(table, delay, seed):
    """A router's regret over one pass, against each topic's best expert."""
    results, rows = table.drop(columns=["topic", "task"]), table.sample(frac=1, random_state=seed)
    means = results.groupby(table["topic"]).mean()
    gaps = means.rsub(means.max(axis=1), axis=0).to_dict("index")
    router, waiting, regret = Router(results.columns, seed=seed), deque(), 0
    for row in rows.to_dict("records"):
        choice = router.choose(row["topic"])
        regret += gaps[row["topic"]][choice.expert]
        waiting.append((choice.id, row[choice.expert]))
        if len(waiting) > delay:
            router.feedback(*waiting.popleft())
    return regret


def replay(folder):
    table, [agent] = pd.read_csv(llm.TABLES["mmlu-pro"]), regrets([Task("ReferralLLM-v0")], ["adaptive-agg"]).values()
    for delay in (0, 100):
        found = np.array([replayed(table, delay, seed) for seed in range(len(agent))])
        print(f"{delay} late: regret {found.mean():.0f} against the agent's {agent.mean():.0f}: {ratio(found, agent)}")


def coverage(folder):
    """Made-up tables of 12 experts and 6 topics of 50 tasks, whose true gains are known."""
    random = np.random.default_rng(0)
    for spread in (0, 0.05, 0.15):
        held, claimed = [], []
        for _ in range(300):
            means = random.normal(0.7, spread, (6, 12)).clip(0, 1)
            table = pd.DataFrame(random.random((300, 12)) < means.repeat(50, axis=0)).add_prefix("e").astype(int)
            study = Study(table.assign(task=range(300), topic=np.arange(300) // 50))
            routed = np.mean([means[int(row.topic), int(row.expert[1:])] for row in study.routes.itertuples()])
            gain = study.gains["best-single"]
            held.append(gain.low <= routed - means[:, int(study.single[1:])].mean() <= gain.high)
            claimed.append(gain.low > 0)
        print(f"sd {spread}: the interval holds the gain in {np.mean(held):.1%}; worth it in {np.mean(claimed):.1%}")


if __name__ == "__main__":
    for part in sys.argv[2:] or ("folds", "replay", "coverage"):
        globals()[part](Path(sys.argv[1]))
