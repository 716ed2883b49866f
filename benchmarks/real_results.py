"""`adaptive-agg` on real tables: python benchmarks/real_results.py ASLIB_FOLDER [rivals|harm|ablation]

It prints the Markdown tables of docs/adaptive-agg.md, and needs `pip install vowpalwabbit`. A rival is taken at its best:
whichever does better on the problem, of the settings that `real_tune.py` finds for all of the training data and for
its like part.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from real_problems import POOLED, TEST, TOPICS, VOWPAL, half, one_pass, regrets

import referral_envs
from baselines.adaptive import drift
from referral_envs.evaluation import statistics
from referral_envs.evaluation.tasks import Task
from referral_envs.experiments.adaptive import DIELS, OURS, ratio, with_tail
from referral_envs.experts import llm
from referral_envs.routing import evidence, forest, skills

BY_TOPIC = (*DIELS, "diel,c=0.35", "thompson", "kl-ucb")
LINEAR = ("linucb", "lin-ts", "lin-greedy", "squarecb")
OTHERS = {
    "MMLU-Pro": (*LINEAR, "linucb,alpha=0.5,penalty=16,prior=0.5", f"{POOLED},weight=16", f"{POOLED},weight=2"),
    "pareto": (*LINEAR, "squarecb,penalty=4", f"{POOLED},weight=16", f"{POOLED},weight=32"),
}
VOWPALS = {
    "pareto": (VOWPAL, f"{VOWPAL},gamma_scale=300"),
    "ASlib": (VOWPAL, f"{VOWPAL},gamma_scale=10000,learning_rate=0.05"),
}
UNTUNED = f"{VOWPAL},learning_rate=0.5,prior=0"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def against(task, *groups):
    """A row for the best of each group of rivals. Returns each run's regret, by agent."""
    found = {agent: each for (_, agent), each in regrets([task], {OURS, *sum(groups, ())}).items()}
    for group in groups:
        rival = min(group, key=lambda agent: found[agent].mean())
        cells = with_tail(found[OURS]), rival.rpartition(":")[2], with_tail(found[rival])
        row(task.info.name, *cells, ratio(found[rival], found[OURS]))
    return found


def rivals(folder):
    row("Problem", "Our regret (worst tenth)", "Rival", "Its regret", "Ratio")
    groups = BY_TOPIC, OTHERS["MMLU-Pro"], (VOWPAL,)
    against(Task("ReferralLLM-v0", {}, 50, name="MMLU-Pro"), *groups)
    against(one_pass("MMLU-Pro, odd tasks", half("mmlu-pro", False), 50), sum(groups, ()))
    for weight in (0, 1, 3, 10, 30, 100):
        task = one_pass(f"pareto, odd tasks, cost_weight={weight}", half("pareto", False), 100, cost_weight=weight)
        against(task, BY_TOPIC + OTHERS["pareto"] + VOWPALS["pareto"])
    against(Task("ReferralSAT-v0", {}, 40, name="SAT"), DIELS)
    for name, pattern in TOPICS.items():
        for how, keywords in (("by topic", {"topic_pattern": pattern}), ("as one topic", {})):
            against(Task("ReferralTable-v0", {"table": folder / name, **keywords}, 100, name=f"{name} {how}"), DIELS)

    tasks = [one_pass(name, folder / name, 50, features=True) for name in TEST]
    found = [against(task, VOWPALS["ASlib"], (UNTUNED,), LINEAR) for task in tasks]
    plain = [one_pass(name, folder / name, 50, features=True, feature_costs=False) for name in TEST]
    singles = regrets(plain, ["best-single"])
    for each, name in zip(found, TEST, strict=True):
        each["best-single"] = singles[name, "best-single"]
    for rival in (*VOWPALS["ASlib"], UNTUNED, *LINEAR, "best-single"):
        mean = np.exp2(statistics.mean_score([(each[OURS], each[rival]) for each in found])[:3])
        row("ASlib, geometric mean", "", rival.rpartition(":")[2], "", "{:.2f} ({:.2f} to {:.2f})".format(*mean))


def losses(table, runs, **keywords):
    """How many fewer questions each run gets right than each topic's best expert, which is the same with features or none."""
    keywords = {"table": table, "router": True, "once": True, **keywords}
    found = referral_envs.evaluate("ReferralTable-v0", OURS, runs, env_kwargs=keywords, progress=False)
    best = table.drop(columns="task").groupby("topic").sum().max(axis=1).sum()
    return best - len(table) * found.entries[0].metric("reward")


def harm(folder):
    random, table = np.random.default_rng(0), pd.read_csv(llm.TABLES["mmlu-pro"])
    noise = pd.DataFrame(random.random((len(table), 10))).add_prefix("noise ").assign(task=table["task"])
    row("MMLU-Pro with 10 random features", ratio(losses(table, 100, features=noise), losses(table, 100)))

    labelled = table.assign(topic=random.permutation(table["topic"]))
    luck = labelled.drop(columns="task").groupby("topic").sum()
    luck = luck.max(axis=1).sum() - luck.sum().max()
    alone = losses(table.assign(topic="all"), 200)
    row("MMLU-Pro with 14 random topics, against none", ratio(losses(labelled, 200) - luck, alone))

    together, apart = [], []
    for seed in range(60):
        means = random.beta(2, 3, (20, 10))
        tasks = [(means, 500), *((column[:, None], 50) for column in means.T)]
        tasks = [
            Task("ReferralNet-v0", {"expertise": each, "router": True, "horizon": n}, 2, seed=seed, name=str(place))
            for place, (each, n) in enumerate(tasks)
        ]
        first, *rest = map(np.mean, regrets(tasks, [OURS], 1).values())
        together.append(first)
        apart.append(sum(rest))
    row("10 topics with unrelated skills, against a learner for each", ratio(np.array(together), np.array(apart)))

    for horizon in (500, 1000, 2500, 5000):
        keywords = {"expertise": [[0.8], [0.7]], "router": True, "horizon": horizon}
        at = [horizon * 9 // 10, horizon]
        found = referral_envs.evaluate("ReferralNet-v0", OURS, 4000, at, env_kwargs=keywords, progress=False)
        last = np.diff(found.entries[0].values("curve.regret"))[:, 0] / (0.1 * 2 * (at[1] - at[0]))
        row(f"Runs of {2 * horizon:,} tasks whose last tenth went mostly to the worse", f"{np.mean(last > 0.5):.2%}")


def ablation(folder):
    tasks = [
        Task("ReferralLLM-v0", {}, 100, name="MMLU-Pro"),
        one_pass("pareto", half("pareto", False), 100, cost_weight=10),
        Task("ReferralSAT-v0", {}, 10, name="SAT"),
        Task("ReferralNet-v0", {}, 10, name="networks"),
        Task("ReferralNet-v0", {"drift": 0.15}, 10, name="drift 0.15"),
    ]
    scenarios = [one_pass(name, folder / name, 10, features=True) for name in TEST]
    priors, nothing = skills.RHO_PRIORS, (1e-6, 1e-6, 0)
    parts = {
        "levels across topics": (skills, {"RHO_PRIORS": (priors[0], nothing, priors[2])}),
        "each topic's ease": (skills, {"RHO_PRIORS": (*priors[:2], nothing)}),
        "learning the three ρs": (skills, {"RHO_PRIORS": tuple((mean, 1e-6, 0) for mean, *_ in priors)}),
        "the weight of graded rewards": (evidence, {"UNSURE": 1e9, "GRADED": 1e9}),
        "ageing": (drift, {"CALM": 1e30}),
        "features": (forest, {"FIRST_SAY": (0, 0, 0), "SAY_COUNT": 1e12}),
        "the slopes": (forest, {"FIRST_SAY": (0.85, 0, 0.1), "SAY_COUNT": 1e12}),
        "the trees": (forest, {"FIRST_SAY": (0, 0.85, 0), "SAY_COUNT": 1e12}),
        "exploring": None,
    }

    def logs(agent):
        found = np.log([each.mean() for each in regrets(tasks + scenarios, [agent], 1).values()])
        return np.append(found[: len(tasks)], found[len(tasks) :].mean())

    whole = logs(OURS)
    row("Without", *(task.info.name for task in tasks), "ASlib")
    for name, part in parts.items():
        with mock.patch.multiple(part[0], **part[1]) if part else mock.patch.object(forest, "BOLDNESS", 0):
            row(name, *(f"{each:.2f}" for each in np.exp(logs(OURS if part else f"{OURS},optimism=0") - whole)))


if __name__ == "__main__":
    for part in sys.argv[2:] or ("rivals", "harm", "ablation"):
        globals()[part](Path(sys.argv[1]))
