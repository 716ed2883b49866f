"""The advice, its evidence and its heading, as the command and `evaluate` give them."""

import json
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from support import play

from referral_envs import InputError, Results, cli, evaluate
from referral_envs.wrappers import CollectiveRegret, TaskAccuracy

ID = "ReferralTable-v0"
PAIR = ["best-by-topic", "best-single"]
RANDOM = {"assignment": "random"}


def rows(expert, right, of, topic="all", first=0, **more):
    """An expert who solves the first so many of a topic's tasks."""
    return [{"expert": expert, "topic": topic, "task": first + q, "reward": int(q < right), **more} for q in range(of)]


def advised(table, agents="random", runs=1, **keywords):
    return evaluate(ID, agents, runs, 100, env_kwargs={"table": table, "router": True} | keywords)


@pytest.fixture
def command(tmp_path, capsys):
    """Runs `evaluate` on a file of some rows, and returns what it printed and saved."""

    def run(table, *settings, more=()):
        pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)
        settings = (
            f"table={tmp_path / 'table.csv'}",
            *(settings if "router=false" in settings else (*settings, "router=true")),
        )
        options = [*(f"--set={each}" for each in settings), "--runs=30", "--at=200", f"--out={tmp_path / 'out'}"]
        assert cli.run(["evaluate", ID, *options, *more]) == 0
        summary, routes = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("summary", "routes"))
        printed = capsys.readouterr()
        return SimpleNamespace(
            text=printed.out, errors=printed.err, scores=summary.set_index("agent"), routes=routes.set_index("topic")
        )

    return run


def test_a_biased_log_is_corrected(command):
    easy = rows("small", 144, 180, propensity=0.9) + rows("large", 20, 20, first=180, propensity=0.1)
    hard = rows("small", 2, 20, first=200, propensity=0.1) + rows("large", 72, 180, first=220, propensity=0.9)
    found = command(easy + hard)
    route = found.routes.loc["all"]
    assert (route["refer_to"], route["runner_up"], route["rows"], route["clear"]) == ("large", "small", 200, True)
    assert (route["mean"], route["runner_up_mean"]) == pytest.approx((0.7, 0.45))
    np.testing.assert_allclose(found.scores.loc[[*PAIR, "oracle"], ["reward", "holdout_reward"]], 0.7, atol=0.03)
    assert "1 / its propensity" in found.text and "cannot be told apart" not in found.text


def test_an_expert_who_never_ran_a_topic_is_not_chosen_there(command):
    chat = rows("small", 16, 20, "chat", cost=5) + rows("large", 18, 20, "chat", cost=10)
    proof = rows("small", 2, 20, "proof", cost=5) + rows("large", 6, 20, "proof", cost=10)
    found = command(chat + proof + rows("vision", 10, 20, "chat", cost=20), "cost_weight=0.04")
    assert found.routes.loc["proof", ["refer_to", "runner_up", "cost"]].tolist() == ["small", "large", 5]
    assert found.scores["holdout_cost"].min() >= 5 and "no rows: vision on proof" in found.text


@pytest.mark.parametrize("others", [[], rows("poor", 50, 100)])
@pytest.mark.parametrize(("first", "keywords"), [(0, {}), (88, {}), (0, RANDOM), (200, RANDOM)])
def test_three_lucky_rows_do_not_beat_a_steady_expert_but_sixty_do(others, first, keywords):
    results = advised(rows("steady", 90, 100) + rows("newcomer", 3, 3, first=first) + others, PAIR, 10, **keywords)
    assert results.routes()["refer_to"].item() == "steady"
    assert set(results.details("routes")["refer_to"]) == {"steady"}
    proven = advised(rows("steady", 90, 100) + rows("newcomer", 60, 60, first=40) + others, **keywords)
    assert proven.routes()["refer_to"].item() == "newcomer"


def test_the_best_single_expert_of_a_log_is_not_just_the_one_that_met_the_most_topics():
    dice = np.random.default_rng(0)
    is_rare, topic = dice.random(3000) < 0.1, dice.integers(600, size=3000)
    reward = dice.random(3000) < np.where(is_rare, 0.8, 0.5)
    log = pd.DataFrame({"expert": np.where(is_rare, "rare", "usual"), "topic": topic, "reward": reward})
    choices = advised(log, "best-single", holdout=0, **RANDOM).routes("best-single").set_index("topic")["refer_to"]
    assert set(choices[topic[is_rare].astype(str)]) == {"rare"}


def test_topics_count_by_their_tasks(command):
    table = rows("small", 162, 180, "faq") + rows("large", 108, 180, "faq")
    table += [row for topic in ("law", "tax") for row in rows("small", 3, 10, topic) + rows("large", 8, 10, topic)]
    found = command(table)
    assert found.routes["refer_to"].to_dict() == {"faq": "small", "law": "large", "tax": "large"}
    np.testing.assert_allclose(found.scores.loc[PAIR, "holdout_reward"], [0.89, 0.84], atol=0.015)
    assert "by their numbers of tasks" in found.text and "Routing wins" in found.text
    equal = advised(table, "best-single", 40, topic_weights="equal")
    assert set(equal.routes("best-single")["refer_to"]) == {"large"} and "count equally" in repr(equal)
    assert equal.summary()["holdout_reward"].item() == pytest.approx(2.2 / 3, abs=0.04)


def test_with_costs_the_net_figure_is_compared(command, tmp_path):
    table = rows("small", 85, 100, "chat", cost=1) + rows("small", 10, 100, "code", cost=1)
    table += rows("large", 90, 100, "chat", cost=10) + rows("large", 90, 100, "code", cost=10)
    found = command(table, "cost_weight=0.03")
    np.testing.assert_allclose(found.scores.loc[PAIR, "holdout_net"], [0.71, 0.6], atol=0.015)
    np.testing.assert_allclose(found.routes[["mean", "cost", "net"]], [[0.85, 1, 0.82], [0.9, 10, 0.6]])
    assert "net of cost" in found.text and "Routing wins" in found.text
    stored = Results.load(tmp_path / "out").select(agent=PAIR)
    assert stored.compare("holdout_net", against=PAIR[0])["improvement"].item() > 0.95
    assert stored.routes()["refer_to"].tolist() == ["small", "large"]


def test_the_advice_does_not_rest_on_a_learner_that_locks_in():
    results = advised(rows("a little worse", 7, 10) + rows("good", 8, 10), ["diel", "best-by-topic"], 200, holdout=0)
    assert results.routes("diel")["agreement"].item() < 0.95 and "mean" not in results.routes("diel")
    assert results.routes()["refer_to"].item() == "good"
    assert results.summary().set_index("agent")["regret"]["best-by-topic"] == 0


def test_a_cascade_says_that_it_assumes_a_perfect_checker(command):
    table = {"task": range(80), "a": [0, 1] * 40, "b": [0, 0, 1, 1] * 20}
    found = command(table, "router=false", more=["--json"])
    assert "perfect checker" in found.errors and "accuracy would be 50.0%" in found.errors
    assert json.loads(found.text)[0]["holdout_accuracy"] == pytest.approx(0.75, abs=0.03)
    assert "checker" not in repr(advised(table)) and "dispatcher" in repr(advised(table))


def test_a_cascade_is_advised_by_who_solves_what_the_first_expert_fails():
    table = {"task": range(80), "first": [1, 1, 1, 0] * 20, "twin": [1, 1, 1, 0] * 20, "odd": [0, 0, 0, 1] * 20}
    results = advised(table, PAIR, 10, router=False)
    route = results.routes().set_index("expert").loc["first"]
    assert route[["refer_to", "rows", "mean", "runner_up", "runner_up_mean"]].tolist() == ["odd", 20, 1, "twin", 0]
    assert results.summary()["holdout_accuracy"].tolist() == pytest.approx([1, 1 - 2 / 3 / 4], abs=0.05)


def test_a_graded_score_is_not_passed_off_as_accuracy(command):
    table = {"task": range(20), "weak": [0.1] * 20, "strong": [0] * 2 + [0.9] * 18}
    found = command(table)
    assert not [name for name in found.scores if "accuracy" in name] and "accuracy %" not in found.text
    assert found.scores["holdout_reward"][["random", PAIR[0]]].tolist() == pytest.approx([0.455, 0.81], abs=0.04)
    for solved_at, accuracy in ((0.1, 0.95), (0.9, 0.45)):
        scores = advised(table, runs=50, solved_at=solved_at, holdout=0).summary()
        assert scores[["accuracy", "reward"]].to_numpy()[0] == pytest.approx([accuracy, 0.455], abs=0.015)
    with pytest.warns(UserWarning, match="solved_at"):
        env = TaskAccuracy(gym.make(ID, table=table, router=True, horizon=5))
    assert np.isnan(play(env)[1][-1][-1]["task_accuracy"]) and "accuracy" not in env.history[-1]
    timed = advised({"task": range(4), "a": [1, 2, 3, 10], "b": [10, 10, 1, 1]}, "oracle", 50, cutoff=10, holdout=0)
    assert timed.summary()["accuracy"].item() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("reward_range", [[1, 9], [0, -256], [-3, -1]])
def test_everything_is_reported_in_the_users_units(reward_range):
    worst, span = reward_range[0], reward_range[1] - reward_range[0]
    table = pd.DataFrame(rows("a", 0, 40, "x", cost=1) + rows("b", 0, 40, "x", cost=2) + rows("b", 0, 9, "y", cost=2))
    table["reward"] = np.random.default_rng(0).integers(9, size=len(table)) / 8
    keywords = {"solved_at": worst + span / 2, "cost_weight": abs(span) / 8, "reward_range": reward_range}
    keywords["table"] = table.assign(reward=worst + span * table["reward"])
    plain = advised(table, [*PAIR, "random"], 5, solved_at=0.5, cost_weight=1 / 8)
    scaled = advised(agents=[*PAIR, "random"], runs=5, **keywords)
    for name in ("reward", "net", "holdout_reward", "holdout_net"):
        np.testing.assert_allclose(scaled.summary()[name], worst + span * plain.summary()[name])
        assert (scaled.summary()[f"{name}_low"] < scaled.summary()[name]).all()
    np.testing.assert_allclose(scaled.summary()["regret"], abs(span) * plain.summary()["regret"])
    np.testing.assert_allclose(scaled.summary()[["accuracy", "cost"]], plain.summary()[["accuracy", "cost"]])
    np.testing.assert_allclose(scaled.routes()[["mean", "net"]], worst + span * plain.routes()[["mean", "net"]])
    env = CollectiveRegret(gym.make(ID, horizon=20, **keywords))
    assert play(env)[1][-1][-1]["collective_regret"] == pytest.approx(env.history[-1]["regret"])


def test_where_less_is_better_the_lower_mean_wins():
    table = {"topic": ["x"] * 20 + ["y"] * 20, "task": range(40), "a": [0.1] * 20 + [0.5] * 20, "b": [0.4] * 40}
    results = advised(table, PAIR, 5, reward_range=[1, 0])
    assert results.routes()["refer_to"].tolist() == ["a", "b"] and "Routing wins: the gain is +0.050" in repr(results)


def test_equal_experts_cannot_be_told_apart_and_unequal_ones_can():
    def says_alike(seed, gap):
        chances = np.array([0.7 + gap, *[0.7] * 7])
        table = pd.DataFrame(np.random.default_rng(seed).random((300, 8)) < chances, columns=list("abcdefgh"))
        return "cannot be told apart" in repr(advised(table.assign(topic=np.arange(300) % 5, task=range(300))))

    assert sum(says_alike(seed, 0) for seed in range(40)) >= 36 and not any(says_alike(seed, 0.2) for seed in range(5))


def test_rare_clicks_in_a_log_tell_nothing_apart():
    dice, chances = np.random.default_rng(0), 0.85 ** np.arange(30) / (0.85 ** np.arange(30)).sum()
    item = dice.choice(30, 10_000, p=chances)
    results = advised(
        pd.DataFrame({"expert": item, "reward": dice.random(10_000) < 0.005, "propensity": chances[item]})
    )
    assert "cannot be told apart" in repr(results) and not results.routes()["clear"].item()


def test_what_is_held_out_never_shapes_the_advice():
    dice = np.random.default_rng(0)
    table = pd.DataFrame(dice.random((30, 4)), columns=list("abcd")).assign(topic=np.arange(30) % 3, task=range(30))
    env = gym.make(ID, table=table, router=True, instance=3)
    env.reset(seed=0)
    held, choices = ~table["a"].isin([env.step(0)[1] for _ in range(500)]), set()
    for _ in range(6):
        table.loc[held, list("abcd")] = dice.random((held.sum(), 4)) ** dice.uniform(0.1, 9, 4)
        choices.add(tuple(advised(table, PAIR, instance=3).details("routes")["refer_to"]))
    assert held.sum() == 9 and len(choices) == 1


def test_the_heading_shows_how_each_column_was_read_and_names_stay_text(command, tmp_path):
    table = {"expert": ["=a", "=a", "b_&$"], "topic": ["x", "y\\z", "x"], "task": 1, "reward": 1, "mood": "calm"}
    assert "mood" in command(table).text and "mood" in (tmp_path / "out" / "notes.txt").read_text()
    results = Results.load(tmp_path / "out")
    assert all("mood" in text for text in (repr(results), results.to_markdown(), results.to_latex()))
    assert r"b\_\&\$ on y\\z" in results.to_markdown() and "'=a" in (tmp_path / "out" / "routes.csv").read_text()
    assert all(line.startswith("% ") for line in results.to_latex().partition("\\begin")[0].splitlines())
    assert "=a" in {text.get_text() for text in results.plot_routes().axes[0].texts}


def test_everything_that_changes_a_run_changes_its_digest():
    table = pd.DataFrame(
        rows("a", 2, 6, "x") + rows("b", 3, 5, "x") + rows("a", 1, 3, "y", 6) + rows("b", 1, 3, "y", 6)
    )
    answers = table.rename(columns={"reward": "answer"})
    variants = [
        {},
        {"topic_weights": "equal"},
        {"topic_weights": {"x": 1, "y": 2}},
        {"topic_weights": {"x": 1, "y": 3}},
        {"solved_at": 0.5},
        RANDOM,
        {"reward_range": [1, 0]},
        {"reward_range": (0, 2)},
        {"table": table.assign(reward=2 * table["reward"]), "reward_range": [0, 2]},
        {"table": table.assign(propensity=0.5)},
        {"table": table.assign(propensity=0.5 + table["reward"] / 10)},
        {"table": table.assign(cost=1)},
        {"table": table.assign(cost=2)},
        {"table": table.assign(expert=table["expert"] + "!")},
        *({"table": answers, "truth": pd.DataFrame({"task": range(9), "truth": np.arange(9) % n})} for n in (1, 2)),
    ]
    digests = [advised(**{"table": table} | each).entries[0].task.digest for each in [*variants, {}]]
    assert len(set(digests)) == len(variants) and digests[0] == digests[-1]


def test_any_small_table_is_refused_or_gives_sound_advice():
    accepted = 0
    for seed in range(80):
        dice = np.random.default_rng(seed)
        n, (k, topics, tasks) = dice.integers(1, 40), dice.integers(1, 5, 3)
        table = pd.DataFrame(dice.integers([k, topics, 2 * tasks], size=(n, 3)), columns=["expert", "topic", "task"])
        table = table.assign(reward=dice.choice([0, 1, 0.3][: dice.integers(1, 4)], n), cost=dice.integers(3, size=n))
        table = table.assign(propensity=dice.uniform(0.1, 0.6, n)) if seed % 4 == 0 else table
        keywords = {"router": seed % 3 == 0, "budget": 2 + (seed % 5 == 0), "cost_weight": dice.choice([0, 0.1])}
        keywords |= RANDOM if seed % 4 == 1 else {}
        try:
            results = advised(table.drop(columns=["task"] * (seed % 7 == 0)), PAIR, 2, **keywords)
        except InputError as error:
            assert "comparable tasks" in str(error) or "too little overlap" in str(error)
            continue
        accepted += 1
        routes, scores = results.routes(), results.summary()
        met = set(zip(table["topic"].astype(str), table["expert"].astype(str), strict=True))
        assert set(zip(routes["topic"], routes["refer_to"], strict=True)) <= met and repr(results)
        assert (
            scores["reward"].between(0, 1 + 1e-9).all()
            and (scores["regret"] >= 0).all()
            and not scores["invalid"].any()
        )
        assert results.experts()["mean"].between(0, 1 + 1e-9).all()
        json.dumps(results.entries[0].task.about, allow_nan=False)
    assert accepted > 50
