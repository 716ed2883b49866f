"""How often the 95% intervals from a biased log cover the truth of the full table that the log was drawn from.

    python benchmarks/log_coverage.py mmlu-pro.csv.gz --logs 500

The table is wide: topic, task, and a column of 0 and 1 for each expert. In each log every task goes to one expert.
"""

import argparse

import numpy as np
import pandas as pd

from referral_envs import InputError, evaluate

AGENTS = ["best-by-topic", "best-single"]


def policies(results: np.ndarray, topic: np.ndarray) -> dict[str, np.ndarray]:
    """Each policy's chances, as tasks × experts."""
    k = results.shape[1]
    ease, skill = (pd.Series(results.mean(axis=axis)).rank(pct=True).to_numpy() - 0.5 for axis in (1, 0))
    matched, favourite = np.exp(-12 * np.outer(ease, skill)), np.eye(k)[(5 * topic + (ease > 0)) % k]
    return {
        "hard tasks to strong experts": 0.8 * matched / matched.sum(axis=1, keepdims=True) + 0.2 / k,
        "a favourite by topic and ease": 0.7 * favourite + 0.3 / k,
        "to those who will solve it": (1 + 4 * results) / (1 + 4 * results).sum(axis=1, keepdims=True),
        "the favourite, nearly always": 0.999 * favourite + 0.001 / k,
    }


def covered(table: pd.DataFrame, chances: np.ndarray, seed: int, runs: int) -> dict[str, float]:
    """For one log: the share of each kind of interval that covers the truth."""
    results, names, tasks = table.iloc[:, 2:], table.columns[2:], np.arange(len(table))
    chosen = (chances.cumsum(axis=1) > np.random.default_rng(seed).random((len(table), 1))).argmax(axis=1)
    log = table[["topic", "task"]].assign(
        expert=names[chosen], reward=results.to_numpy()[tasks, chosen], propensity=chances[tasks, chosen]
    )
    keywords = {"table": log, "router": True, "horizon": 1}
    try:
        found = evaluate("ReferralTable-v0", AGENTS, runs, 1, seed, keywords, jobs=1, progress=False)
    except InputError:
        return {"refused": 1}
    truth, shares = results.groupby(table["topic"]).mean().stack(), table["topic"].value_counts(normalize=True)

    def true_means(routes: pd.DataFrame) -> np.ndarray:
        return truth[list(zip(routes["topic"], routes["refer_to"], strict=True))].to_numpy()

    def share(rows: pd.DataFrame, metric: str, true: np.ndarray) -> float:
        return ((rows[f"{metric}_low"] <= true) & (true <= rows[f"{metric}_high"])).mean()

    experts, routes, played = found.experts(), found.routes(), found.details("routes")
    worth = (true_means(played) * played["topic"].map(shares)).groupby(played["agent"]).sum() / runs
    held, gain = found.summary().set_index("agent"), found.compare("holdout_reward", against=AGENTS[0])
    return {
        "refused": 0,
        "experts": share(experts, "mean", results.mean()[experts["expert"]].to_numpy()),
        "routes": share(routes, "mean", true_means(routes)),
        **{agent: share(held.loc[[agent]], "holdout_reward", worth[agent]) for agent in AGENTS},
        "gain": share(gain, "difference", worth[AGENTS[0]] - worth[AGENTS[1]]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--logs", type=int, default=500)
    parser.add_argument("--runs", type=int, default=10, help="splits of each log")
    parser.add_argument("--best", type=int, help="keep only so many of the best experts")
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.table)
    table = table.loc[:, table.notna().mean() > 0.99].dropna()
    table = table[["topic", "task", *table.iloc[:, 2:].mean().sort_values(ascending=False).index[: arguments.best]]]
    for name, chances in policies(table.iloc[:, 2:].to_numpy(), pd.factorize(table["topic"])[0]).items():
        found = pd.DataFrame([covered(table, chances, seed, arguments.runs) for seed in range(arguments.logs)])
        print(f"{name}:", ", ".join(f"{kind} {share:.1%}" for kind, share in found.mean().items()), flush=True)


if __name__ == "__main__":
    main()
