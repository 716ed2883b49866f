"""`Router` as an application uses it."""

import collections
import gc
import math
import random
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from referral_envs import InputError, Router, Study
from referral_envs.experts.table import read_table

SKILL = {"small": {"chat": 0.9, "code": 0.3}, "large": {"chat": 0.6, "code": 0.8}, "weak": {"chat": 0.2, "code": 0.2}}
PRICE = {"small": 1.0, "large": 10.0, "weak": 0.5}


def table(tasks=300, seed=0):
    luck = random.Random(seed)
    rows = [
        (name, topic, f"{topic} {task}", luck.random() < chance, PRICE[name])
        for name, chances in SKILL.items()
        for topic, chance in chances.items()
        for task in range(tasks)
    ]
    return pd.DataFrame(rows, columns=["expert", "topic", "task", "reward", "cost"])


def serve(router, n, seed=0, delay=0, lost=0.0, skill=SKILL):
    """The (topic, choice) of n tasks. Feedback comes in a random order, some `delay` choices late, or is `lost`."""
    luck, waiting, made = random.Random(seed), [], []
    for _ in range(n):
        topic = luck.choice(["chat", "code"])
        made.append((topic, router.choose(topic)))
        waiting += made[-1:] * (luck.random() >= lost)
        if len(waiting) > delay:
            topic, choice = waiting.pop(luck.randrange(len(waiting)))
            router.feedback(choice.id, luck.random() < skill[choice.expert][topic], PRICE.get(choice.expert, 1.0))
    return made


def share(made, topic, expert):
    return np.mean([choice.expert == expert for own, choice in made if own == topic])


@pytest.mark.parametrize(("delay", "lost"), [(0, 0), (100, 0), (20, 0.7)])
def test_it_learns_from_nothing_with_feedback_late_shuffled_or_lost(delay, lost):
    router = Router(SKILL, seed=0)
    late = serve(router, 4000, delay=delay, lost=lost)[2000:]
    assert (router.best("chat"), router.best("code")) == ("small", "large")
    assert share(late, "chat", "small") > 0.9 < share(late, "code", "large")


def test_a_fitted_router_starts_from_the_table_and_weighs_cost():
    router = Router.fit(table(), seed=0)
    assert [router.best(topic) for topic in ("chat", "code", " Code")] == ["small", "large", "large"]
    assert share([("code", router.choose("code")) for _ in range(100)], "code", "large") > 0.9
    assert router.best() == router.best("never seen") == "large"  # 0.7 against 0.6
    assert Router.fit(table(), cost_weight=0.1).best("code") == "small"  # 0.3 − 0.1 against 0.8 − 1 and 0.2 − 0.05


def test_an_expert_without_rows_on_a_topic_does_not_get_it_until_it_is_added():
    rows = table().query("expert != 'large' or topic == 'chat'")
    router = Router.fit(rows, seed=0)
    assert share(serve(router, 1000), "code", "large") == 0
    router.add("large")
    serve(router, 1000)
    assert router.best("code") == "large"


@pytest.mark.parametrize("ends", [(1, 10), (1, 0), (-5, 5)])
def test_rewards_are_in_the_users_units(ends):
    router, luck = Router(["a", "b"], reward_range=ends, seed=0), random.Random(0)
    for _ in range(400):
        choice = router.choose()
        router.feedback(choice.id, ends[luck.random() < (0.8 if choice.expert == "b" else 0.3)])
    assert router.best() == Router.fit(router.log(), reward_range=ends).best() == "b"


def test_the_probability_is_the_chance_that_the_expert_had():
    """Then Σ 1 / probability over an expert's choices estimates the number of tasks."""
    made = serve(Router(SKILL, seed=1), 40_000, delay=30)
    for name in SKILL:
        weights = np.array([(choice.expert == name) / choice.probability for _, choice in made])
        assert abs(weights.mean() - 1) < 3.5 * weights.std() / math.sqrt(len(weights)) < 0.3


def test_its_log_gives_unbiased_means_where_plain_ones_mislead():
    router, luck = Router(["a", "b"], seed=0), random.Random(0)
    chances = {("a", True): 0.9, ("b", True): 0.8, ("a", False): 0.1, ("b", False): 0.4}
    for _ in range(30_000):
        easy = luck.random() < 0.5
        choice = router.choose("easy" if easy else "hard")
        router.feedback(choice.id, luck.random() < chances[choice.expert, easy])
    log = router.log().drop(columns="topic")
    assert log.groupby("expert")["reward"].mean().idxmax() == "a"
    means = read_table(log).means().set_index("expert")
    for name, truth in (("a", 0.5), ("b", 0.6)):
        assert means.loc[name, "mean_low"] < truth < means.loc[name, "mean_high"] < truth + 0.12


def test_experts_are_added_retired_and_ruled_out():
    router = Router(SKILL, seed=0)
    serve(router, 1000)
    assert {router.choose("chat", among=["large", "weak"]).expert for _ in range(300)} <= {"large", "weak"}
    assert router.choose("chat", among=["weak"]).probability == 1 and router.best("chat", among=["weak"]) == "weak"
    early = router.choose("chat", among=["small"])
    router.retire("small")
    router.feedback(early.id, 1.0)
    assert share(serve(router, 500), "chat", "small") == 0 and router.experts == ["large", "weak"]
    router.add("new")
    assert router.best("code") == "large"
    serve(router, 1500, skill=SKILL | {"new": {"chat": 0.95, "code": 0.95}})
    assert router.best("code") == "new"
    router.add("small")
    assert router.experts == ["small", "large", "weak", "new"]


def test_it_leaves_an_expert_who_breaks_down_and_returns_when_that_is_over():
    router = Router.fit(table(5000), seed=0)
    during = serve(router, 2000, skill=SKILL | {"small": {"chat": 0.0, "code": 0.0}})
    assert share(during, "chat", "small") < 0.15 and router.best("chat") == "large"
    assert share(serve(router, 3000)[1000:], "chat", "small") > 0.95


@pytest.mark.parametrize(("leader", "second"), [(0.9, 0.2), (0.5, 0.3), (0.35, 0.15)])
def test_it_leaves_one_who_breaks_down_even_for_a_poor_runner_up(leader, second):
    router, skill = Router(["a", "b"], seed=0), {"b": dict.fromkeys(["chat", "code"], second)}
    serve(router, 8000, skill=skill | {"a": dict.fromkeys(["chat", "code"], leader)})
    assert share(serve(router, 2000, skill=skill | {"a": {"chat": 0, "code": 0}}), "chat", "a") < 0.25


def test_an_expert_who_never_gets_feedback_does_not_take_the_tasks():
    router, luck = Router(["heard", "silent"], seed=0), random.Random(0)
    for _ in range(3000):
        if (choice := router.choose()).expert == "heard":
            router.feedback(choice.id, luck.random() < 0.9)
    assert len(router.log()) > 2800


def test_a_very_dear_expert_is_hardly_ever_tried_and_an_unknown_cost_is_not_zero():
    rows = table().assign(cost=lambda rows: rows["cost"].replace(0.5, 5000))
    assert share(serve(Router.fit(rows, cost_weight=0.01, seed=0), 2000), "chat", "weak") == 0
    router = Router(["a", "b"])
    for name, cost in (("a", 2), ("b", None)):
        router.feedback(router.choose(among=[name]).id, 1, cost)
    assert router.log()["cost"].tolist() == [2, 2]


def test_an_expert_is_not_blamed_for_hard_tasks_that_only_it_may_take():
    router, luck = Router(["small", "large"], seed=0), random.Random(0)
    for _ in range(8000):
        easy = luck.random() < 0.5
        choice = router.choose("q", among=None if easy else ["large"])
        router.feedback(choice.id, luck.random() < ({"small": 0.85, "large": 0.95}[choice.expert] if easy else 0.4))
    study = Study(router.log())
    assert router.best("q") == study.router.best("q") == "large"
    assert study.policies["reward_low"][0] < (0.95 + 0.4) / 2 < study.policies["reward_high"][0]


def test_retiring_an_expert_retires_its_cascades():
    router = Router.fit(table(), checker=[0, 0], cost_weight=0.01)
    assert "large" in router.best("code")
    router.retire("large")
    assert router.experts == ["small", "weak", "small → weak", "weak → small"]


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("budget", [2.0, 4.0])
def test_it_paces_itself_to_a_mean_cost(fitted, budget):
    """The best for the money is small on chat, and on code large as far as the budget goes."""
    router = Router.fit(table(), max_cost=budget, seed=0) if fitted else Router(SKILL, max_cost=budget, seed=0)
    made = serve(router, 6000, delay=10)
    assert np.mean([PRICE[choice.expert] for _, choice in made]) == pytest.approx(budget, rel=0.05)
    best = 0.6 + 0.5 * (budget - 1) / 9
    assert np.mean([SKILL[choice.expert][topic] for topic, choice in made[1000:]]) > best - 0.03


MISTAKES = [
    (lambda router, id: router.feedback("nobody's", 1.0), "no choice with the id"),
    (lambda router, id: router.feedback(router.log()["task"][0], 1.0), "has had it"),
    (lambda router, id: router.feedback(id, math.nan), "reward"),
    (lambda router, id: router.feedback(id, 1.5), "from 0 to 1"),
    (lambda router, id: router.feedback(id, "1"), "reward"),
    (lambda router, id: router.feedback(id, 1.0, math.inf), "cost"),
    (lambda router, id: router.feedback(id, 1.0, -1), "cost"),
    (lambda router, id: router.choose("new", {"x": 1.0}, ["smal"]), "small"),
    (lambda router, id: router.choose("new", among=[]), "at least one"),
    (lambda router, id: router.choose("new", [1, 2]), "mapping"),
    (lambda router, id: router.choose("new", {"x": 1.0, "cost": 2.0}), "cannot be named"),
    (lambda router, id: router.choose("new", {"x": 1.0, "y": object()}), "'y'"),
    (lambda router, id: router.choose({"x": 1.0}), "topic"),
    (lambda router, id: router.choose("new", text=3), "text"),
    (lambda router, id: router.retire("nobody"), "nobody"),
    (lambda router, id: router.add(""), "name"),
]


@pytest.mark.parametrize(("mistake", "cause"), MISTAKES)
def test_a_mistake_raises_and_changes_nothing(mistake, cause, tmp_path):
    router = Router(SKILL, seed=0)
    serve(router, 20)
    waiting = router.choose("chat")
    router.save(tmp_path / "before")
    with pytest.raises(InputError, match=cause):
        mistake(router, waiting.id)
    router.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize(
    ("experts", "keywords", "cause"),
    [
        ("small", {}, "list of names"),
        ([], {}, "list of names"),
        (["a", "A "], {}, "2 experts"),
        (["a"], {"max_cost": 0}, "max_cost"),
        (["a"], {"reward_range": [1, 1]}, "reward_range"),
    ],
)
def test_bad_settings_are_refused(experts, keywords, cause):
    with pytest.raises(InputError, match=cause):
        Router(experts, **keywords)


@pytest.mark.parametrize("features", [None, {"size": 1.0}])
def test_eight_threads_lose_no_feedback(features, tmp_path):
    router, given = Router(SKILL, seed=0), []

    def work(number):
        for count in range(400):
            choice = router.choose(f"topic {count % 7}", features)
            router.feedback(choice.id, reward := (number * 400 + count) / 3200)
            given.append((choice.id, choice.expert, reward))
        router.save(tmp_path / "router")

    interval, threads = sys.getswitchinterval(), [threading.Thread(target=work, args=(n,)) for n in range(8)]
    sys.setswitchinterval(1e-5)
    try:
        for act in (threading.Thread.start, threading.Thread.join):
            collections.deque(map(act, threads))
    finally:
        sys.setswitchinterval(interval)
    log = Router.load(tmp_path / "router").log()
    assert len({id for id, *_ in given}) == 3200
    assert sorted(log[["task", "expert", "reward"]].itertuples(index=False, name=None)) == sorted(given)


def test_memory_stays_bounded_with_lost_feedback_and_ever_new_topics():
    router, sizes = Router(["a", "b"], memory=200, seed=0), []
    first = router.choose()
    for lot in range(3):
        if lot == 1:
            tracemalloc.start()
        for count in range(1500):
            choice = router.choose(f"{lot} {count}")
            if count % 2:
                router.feedback(choice.id, 1.0)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] < 1.1 * sizes[1] and len(router.log()) == 200
    with pytest.raises(InputError, match="200"):
        router.feedback(first.id, 1.0)


def test_logs_of_several_processes_merge():
    """Each has met only one topic."""
    routers, luck = {topic: Router(SKILL, seed=0) for topic in ("chat", "code")}, random.Random(0)
    for topic, router in [*routers.items()] * 500:
        choice = router.choose(topic)
        router.feedback(choice.id, luck.random() < SKILL[choice.expert][topic])
    merged = Router.fit(pd.concat([router.log(clear=True) for router in routers.values()]))
    assert (merged.best("chat"), merged.best("code")) == ("small", "large")
    assert routers["chat"].log().empty


def test_a_choice_compiles_nothing():
    code = """
from numba.core import event
import referral_envs
with event.install_recorder("numba:compile") as compiled:
    router = referral_envs.Router(["a", "b"])
    for size in range(30):
        router.feedback(router.choose("code", {"size": size}, text="a b").id, 1)
print(len(compiled.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"
