"""Routing's time beside Vowpal Wabbit's, and its memory: python benchmarks/router_speed.py [times|memory|features]

It needs Linux, and `pip install vowpalwabbit`.
"""

import itertools
import random
import sys
import time

import numpy as np
import ours
import pandas as pd
import psutil
import survey
import vowpalwabbit
from real_problems import VOWPAL

from referral_envs import Router


def problem(n_experts, n_features, n_tasks=20_000):
    """Each task's topic, its features, and every expert's reward."""
    draw = np.random.default_rng(0)
    topics, features = draw.integers(14, size=n_tasks), draw.random((n_tasks, n_features))
    skill = draw.normal(size=n_experts) + 0.3 * draw.normal(size=(14, n_experts))[topics]
    skill += (features[:, :5] - 0.5) @ draw.normal(size=(min(n_features, 5), n_experts))
    return topics, features, (draw.logistic(size=skill.shape) < skill).astype(float)


def as_table(topics, features, rewards):
    """The keywords of an env."""
    table = pd.DataFrame(rewards).add_prefix("e").assign(topic=topics, task=range(len(topics)))
    return {
        "table": table,
        "features": pd.DataFrame(features).add_prefix("f").assign(task=table["task"]),
        "router": True,
    }


def with_router(topics, features, rewards):
    router, names = Router(map(str, range(rewards.shape[1]))), [f"f{place}" for place in range(features.shape[1])]
    tasks = [
        (f"t{topic}", dict(zip(names, row, strict=True)) or None)
        for topic, row in zip(topics, features.tolist(), strict=True)
    ]
    began = time.process_time()
    for task, results in zip(tasks, rewards.tolist(), strict=True):
        choice = router.choose(*task)
        router.feedback(choice.id, results[int(choice.expert)])
    return (time.process_time() - began) / len(tasks)


def with_vowpal(topics, features, rewards):
    """Its text is written in advance, so only its own predicting and learning is timed."""
    model = vowpalwabbit.Workspace("--cb_explore_adf -q sa --squarecb --gamma_scale 1000 --quiet")
    experts = [f"|a e{expert}" for expert in range(rewards.shape[1])]
    tasks = [
        f"shared |s t{topic} " + " ".join(f"f{place}:{x:.4f}" for place, x in enumerate(row))
        for topic, row in zip(topics, features, strict=True)
    ]
    began = time.process_time()
    for task, results in zip(tasks, rewards.tolist(), strict=True):
        lines = [task, *experts]
        [(expert, chance)] = random.choices([*enumerate(chances := model.predict(lines))], chances)
        lines[1 + expert] = f"0:{-results[expert]}:{chance} {lines[1 + expert]}"
        model.learn(lines)
    return (time.process_time() - began) / len(tasks)


def times():
    def rows():
        with_router(*problem(2, 2, 100))
        for sizes in ((4, 0), (30, 0), (300, 0), (4, 10), (30, 50), (30, 384)):
            tasks = problem(*sizes)
            mine, theirs = with_router(*tasks), with_vowpal(*(each[:4000] for each in tasks))
            yield "`Router`, {} experts and {} features".format(*sizes), mine, theirs
        keywords = as_table(*problem(30, 50))
        theirs = 1 / ours.decisions("ReferralTable-v0", VOWPAL, 1, repeats=1, **keywords)
        for agent in ("linucb", "lin-ts", "lin-greedy", "squarecb", "adaptive-agg"):
            mine = 1 / ours.decisions(
                "ReferralTable-v0", agent, 2 if agent == "adaptive-agg" else 10, repeats=1, **keywords
            )
            yield f"`{agent}` in `evaluate`, 30 experts and 50 features", mine, theirs

    cells = (
        (name, f"{1e6 * mine:.1f}", f"{1e6 * theirs:.0f}", f"{theirs / mine:.1f}×") for name, mine, theirs in rows()
    )
    survey.table("Microseconds to choose and learn.", ("What", "Ours", "Vowpal Wabbit", "Ratio"), cells)


def memory():
    """A third of the choices never get feedback."""
    router, topics = Router(map(str, range(30))), itertools.cycle("abcdefghijklmn")
    for count in range(1, 10**7 + 1):
        choice = router.choose(next(topics))
        if count % 3:
            router.feedback(choice.id, random.random() < 0.3 + int(choice.expert) / 60)
        if count in (10**6, 2 * 10**6, 5 * 10**6, 10**7):
            print(f"{count:,} choices: {psutil.Process().memory_info().rss / 2**20:.0f} MB", flush=True)


def features():
    code = """
import numpy as np, pandas as pd, referral_envs
draw = np.random.default_rng(0)
table = pd.DataFrame(draw.integers(2, size=(100_000, 10))).add_prefix("e").reset_index(names="task")
features = pd.DataFrame(draw.random((100_000, 384), np.float32)).add_prefix("f").reset_index(names="task")
referral_envs.evaluate("ReferralTable-v0", "{}", 1, env_kwargs=dict(table=table, features=features, router=True), jobs=1)
"""
    for agent in ("random", "linucb", "adaptive-agg"):
        print(
            "{} on 100,000 tasks with 384 features: {:.0f} s, {:.0f} MB".format(
                agent, *survey.in_a_fresh_process(code.format(agent))
            )
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("times", "memory", "features"):
        globals()[part]()
