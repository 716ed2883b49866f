"""`referral-envs route`, as a user runs it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from referral_envs import Router, Study, cli
from referral_envs.experts import llm

SKILL = {"small": [0.9, 0.3], "large": [0.9, 0.8], "coder": [0.4, 0.95]}
PRICE = {"small": 1, "large": 10, "coder": 4}


def table(skill=SKILL, tasks=400, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {"expert": name, "topic": f"t{topic}", "task": f"{topic}-{task}", "reward": int(random.random() < chance)}
        for name, chances in skill.items()
        for topic, chance in enumerate(chances)
        for task in range(tasks)
    )


def priced():
    return table().assign(cost=lambda rows: rows["expert"].map(PRICE))


@pytest.fixture
def route(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def route(rows, options="", status=0):
        rows.to_csv("runs.csv", index=False)
        assert cli.run(["route", "runs.csv", "--out", "out", *options.split()]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in options else printed.out

    return route


def policy(printed, name):
    return next(each for each in printed["policies"] if each["name"] == name)


def test_routes_and_policies_are_those_worked_out_by_hand(route):
    rows = priced()
    printed, means = route(rows, "--json --set cost_weight=0.02"), rows.groupby(["topic", "expert"])["reward"].mean()
    routes = [
        [each[key] for key in ("topic", "expert", "reward", "cost", "rows", "runner_up")] for each in printed["routes"]
    ]
    assert routes == [
        ["t0", "small", pytest.approx(means["t0", "small"]), 1, 400, "large"],
        ["t1", "coder", pytest.approx(means["t1", "coder"]), 4, 400, "large"],
    ]
    ours, single, reward = policy(printed, "router"), policy(printed, "best-single"), (routes[0][2] + routes[1][2]) / 2
    assert [ours[key] for key in ("reward", "cost", "net")] == pytest.approx([reward, 2.5, reward - 0.05])
    assert ours["reward_high"] - ours["reward_low"] == pytest.approx(
        3.92 * np.sqrt(reward * (1 - reward) / 800), rel=0.05
    )
    assert [single["reward"], single["cost"]] == pytest.approx([means.unstack()["large"].mean(), 10])
    assert pd.read_csv("out/routes.csv")["expert"].tolist() == ["small", "coder"]
    assert [Router.load("out/router.npz").best(topic) for topic in ("t0", "t1")] == ["small", "coder"]


def test_it_says_first_when_routing_is_not_worth_it(route):
    equal = table({f"e{number}": [0.7] * 6 for number in range(12)}, 50)
    assert route(equal).startswith("Routing is not worth it")
    assert "give every task to a." in route(table({"a": [0.9, 0.8], "b": [0.6, 0.5]})).splitlines()[0]
    assert route(table()).startswith("Routing is worth it")


def test_luck_is_seldom_taken_for_a_gain():
    """Fitted and scored on the same tasks, these experts would reach over 80%."""
    studies = [Study(table({f"e{number}": [0.7] * 6 for number in range(12)}, 50, seed)) for seed in range(20)]
    assert np.mean([study.policies["reward"][0] for study in studies]) == pytest.approx(0.7, abs=0.025)
    assert sum(study.gains["best-single"].low > 0 for study in studies) <= 1


def test_the_gain_is_over_the_expert_who_is_named(route):
    rows = table({name: [0.6] * 4 for name in "abc"}, 100)
    study = Study(rows)
    gain = study.policies["reward"][0] - rows.groupby("expert")["reward"].mean().max()
    assert study.gains["best-single"].value == pytest.approx(gain)
    apart = table({"a": [0.9, 0.9], "b": [0.8, 0.8]}).query("(expert == 'a') == (topic == 't0')")
    assert route(apart, "--set assignment=random").startswith("Follow the routes")


@pytest.mark.parametrize("budget", [1, 4, 9])
def test_a_budget_may_split_a_topic(route, budget):
    rows = table({"small": [0.3], "large": [0.8]}, 4000).assign(cost=lambda rows: rows["expert"].map(PRICE) / 1000)
    printed = route(rows, f"--json --max-cost {budget / 1000}")
    found = policy(printed, "router")
    assert [found["reward"], 100 * found["cost"]] == pytest.approx(
        [0.3 + 0.5 * (budget - 1) / 9, budget / 10], abs=0.025
    )
    assert not printed["verdict"][0].startswith("Routing is worth it")


def test_costs_follow_the_features():
    """The large model is worth its cost only below the length 30."""
    rows, lengths = table({"small": [0.6], "large": [0.9]}, 2000), np.random.default_rng(1).uniform(0, 100, 2000)
    rows["length"] = np.tile(lengths, 2)
    study = Study(rows.assign(cost=(rows["expert"] == "large") * rows["length"]), features=["length"], cost_weight=0.01)
    assert [study.router.best(features={"length": length}) for length in (10, 60)] == ["large", "small"]
    assert study.gains["best-single"].value == pytest.approx(0.3 * 0.3 / 2, abs=0.02)


def test_max_cost_picks_a_point_of_the_frontier(route):
    printed = route(priced(), "--json --max-cost 2.6")
    assert [each["expert"] for each in printed["routes"]] == ["small", "coder"]
    assert policy(printed, "router")["cost"] == pytest.approx(2.6, abs=0.05)
    assert policy(printed, "best-single")["cost"] == pytest.approx(1)
    assert [each["cost"] for each in printed["frontier"]][:2] == pytest.approx([1, 2.5])
    assert "even the cheapest experts cost 1" in route(priced(), "--max-cost 0.5", 2)
    assert "needs a cost column" in route(table(), "--max-cost 3", 2)


@pytest.mark.parametrize("checker", [(0, 0), (0.2, 0.1)])
def test_a_cascade_is_scored_as_by_brute_force(route, checker):
    rows = table({"small": [0.6], "large": [0.9]}, 1000).assign(cost=lambda rows: rows["expert"].map(PRICE))
    printed = route(rows, "--json --set cost_weight=0.02 --set checker=[{},{}]".format(*checker))
    small, large = (rows.query("expert == @name")["reward"].to_numpy() for name in ("small", "large"))
    again = np.where(small, checker[1], 1 - checker[0])
    assert printed["routes"][0]["expert"] == "small → large"
    found = policy(printed, "router")
    assert [found["reward"], found["cost"]] == pytest.approx(
        [np.mean(small + again * (large - small)), 1 + 10 * again.mean()]
    )


def test_features_route_within_a_topic_and_shuffled_ones_gain_nothing(route):
    size = np.random.default_rng(0).random(400)
    rows = pd.concat(
        pd.DataFrame({"task": range(400), "expert": name, "reward": (size > 0.5) == (name == "b")}) for name in "ab"
    )
    for values, expected in ((size, 0.98), (size[::-1], 0.5)):
        printed = route(rows.assign(size=np.tile(values, 2)), "--json --set features=size")
        assert policy(printed, "router")["reward"] == pytest.approx(expected, abs=0.02 if expected > 0.5 else 0.08)


def test_a_routers_own_log_is_scored_without_bias(route):
    router, random = Router(SKILL, seed=0), np.random.default_rng(0)
    for topic in random.integers(2, size=20_000):
        choice = router.choose(f"t{topic}")
        router.feedback(choice.id, random.random() < SKILL[choice.expert][topic])
    printed = route(router.log(), "--json")
    for name, truth in {"router": 0.925, **{name: np.mean(chances) for name, chances in SKILL.items()}}.items():
        assert policy(printed, name)["reward_low"] < truth < policy(printed, name)["reward_high"]


def test_on_pareto_routing_nears_the_best_model_for_a_twentieth_of_its_cost():
    [saving] = [each for each in Study(llm.TABLES["pareto"]).savings if each.margin == 0.005]
    assert saving.expert == "google/gemini-2.5-pro" and saving.expert_cost == pytest.approx(0.015, abs=1e-4)
    assert saving.reward > 0.929 and saving.cost < 0.00075


@pytest.mark.parametrize("costs", [False, True])
def test_names_stay_text(route, costs):
    names = {"small": "<script>alert(1)</script>", "large": "$\\frac{$", "coder": "=1+1"}
    printed = route((priced() if costs else table()).replace(names))
    page = Path("out/report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;alert(1)" in page and names["large"] in printed
    assert "'=1+1" in Path("out/routes.csv").read_text()


def test_it_never_writes_over_its_input_and_names_a_wrong_keyword(route, capsys):
    assert "cost_weight" in route(priced(), "--set costweight=1", 2)
    priced().to_csv("routes.csv")
    assert cli.run(["route", "routes.csv", "--out", "."]) == 2 and "written over" in capsys.readouterr().err
    assert len(pd.read_csv("routes.csv")) == 2400
