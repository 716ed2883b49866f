"""Sweeps, tuning, and the figures and tables of a paper."""

import functools
from typing import Annotated

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import assert_same, simulated

from referral_envs import InputError, Math, Results, evaluate, tune, with_settings
from referral_envs.core.settings import Search

BANDIT, SMALL = "MultiplayerBandit-v0", {"n_players": 2, "horizon": 100}
play = functools.partial(evaluate, BANDIT, runs=4, env_kwargs=SMALL, jobs=1)


class Stubborn:
    """It pulls the second arm in the share `rate` of 100 rounds."""

    sharing = "none"

    def __init__(self, spec, seed, rate: Annotated[float, Search(0, 1)] = 0.5, first=0):
        self.rate, self.first = rate, first

    def act(self, observation, info):
        return 1 if info["round"] < 100 * self.rate else self.first

    def observe(self, observation, reward, info):
        pass


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    play(["ucb1", "dmt"], sweep={"drift": [0, 0.2], "c": np.array([0.1, 2])}, out=out)
    return Results.load(out)


def test_each_point_of_a_sweep_is_that_setting_played_alone(swept):
    rows = swept.to_frame().query("agent == 'ucb1' and drift == 0.2 and c == 0.1")
    assert (
        rows["regret"].tolist() == play("ucb1,c=0.1", env_kwargs=SMALL | {"drift": 0.2}).to_frame()["regret"].tolist()
    )
    assert swept.summary().query("agent == 'dmt'")["c"].isna().all() and len(swept.select(agent="ucb1").entries) == 4
    assert swept.table()[["agent", "drift", "c"]].to_numpy().tolist()[:3] == [
        ["ucb1", "0", "0.1"],
        ["ucb1", "0", "2"],
        ["dmt", "0", ""],
    ]


def test_a_plot_against_a_swept_name(swept):
    [axes], ends = swept.plot(x="drift", at=50).axes, swept.summary().query("at == 50")
    assert sorted(text.get_text() for text in axes.get_legend().get_texts()) == ["dmt", "ucb1,c=0.1", "ucb1,c=2"]
    assert axes.lines[0].get_xydata() == pytest.approx(ends.query("c == 0.1")[["drift", "regret"]].to_numpy())
    panels = swept.plot(x="c").axes
    assert [each.get_title() for each in panels] == ["drift=0", "drift=0.2"] and np.ptp(
        panels[0].lines[1].get_ydata()
    ) == 0
    with pytest.raises(InputError, match="drift"):
        swept.plot(x="drifts")


def test_named_values_and_a_setting_that_shares_a_keywords_name():
    sweep = {"means": {"near": [[0.4, 0.5]] * 2, "far": [[0.1, 0.9]] * 2}, "agent.epsilon": [0, 1]}
    results = play("robust-agg-ucb", at=100, sweep=sweep)
    assert results.summary()[["means", "agent.epsilon"]].to_numpy().tolist() == [
        ["near", 0],
        ["near", 1],
        ["far", 0],
        ["far", 1],
    ]
    assert [text.get_text() for text in results.plot(x="means").axes[0].get_xticklabels()] == ["near", "far"]


@pytest.mark.parametrize(
    ("agent", "sweep", "cause"),
    [
        ("ucb1", {"drif": [0]}, "drift"),
        ("ucb1", {"drift": 0.1}, "list of values"),
        ("ucb1", {"drift": [0, 0.0]}, "twice"),
        ("ucb1", {"horizon": [5]}, "both swept and set"),
        ("ucb1,c=1", {"c": [5]}, "both swept and set"),
        ("ucb1", {"c": [1, -1]}, "c must be"),
        ("ucb1", ["drift"], "dict"),
    ],
)
def test_a_bad_sweep_is_refused(agent, sweep, cause):
    with pytest.raises(InputError, match=cause):
        play(agent, sweep=sweep)


def test_settings_need_no_string():
    assert_same(play("ucb1,c=0.5"), play(with_settings("ucb1", c=0.5)))
    assert_same(play(functools.partial(Stubborn, rate=0.2)), play(with_settings(Stubborn, rate=0.2)))
    assert play(functools.partial(Stubborn, rate=0.2)).entries[0].sharing == "none"


def test_a_plain_class_is_tuned_on_training_instances_and_resumes(tmp_path):
    arguments = {
        "trials": 8,
        "runs": 3,
        "env_kwargs": {"means": [[0.9, 0.4]], "horizon": 100},
        "jobs": 1,
        "out": tmp_path,
    }
    found = tune(BANDIT, Stubborn, **arguments)
    assert found.table["regret"].tolist() == pytest.approx(np.ceil(100 * found.table["rate"]) * 0.5)
    assert (
        found.settings == {"rate": found.table["rate"].min()} and found.table["tied"].tolist() == [True] + [False] * 7
    )
    assert found.results.to_frame()["instance"].max() < 10**9
    files = sorted(tmp_path.rglob("*.parquet"))
    assert tune(BANDIT, Stubborn, **arguments).table.equals(found.table) and files == sorted(
        tmp_path.rglob("*.parquet")
    )
    again = evaluate(BANDIT, {"tuned": found.best}, 1, 100, env_kwargs=arguments["env_kwargs"], jobs=1).summary()
    assert again[["agent", "regret"]].to_numpy().tolist() == [["tuned", pytest.approx(found.table["regret"][0])]]
    assert tune(BANDIT, with_settings(Stubborn, rate=0), {"first": (0, 1)}, **arguments).settings == {
        "rate": 0,
        "first": 0,
    }


def test_a_suite_is_tuned_by_the_geometric_mean(tmp_path):
    tasks = "".join(f'[[tasks]]\nenv = "{BANDIT}"\nagents = []\nkeywords = {{ horizon = {n} }}\n' for n in (50, 200))
    (tmp_path / "suite.toml").write_text(tasks)
    found = tune(tmp_path / "suite.toml", "ucb1", {"c": [0.1, 2]}, trials=8, runs=5, jobs=1)
    best, ends = found.table.iloc[0], found.results.scores().groupby("agent")["regret"].prod() ** 0.5
    assert best["regret_low"] < best["regret"] == pytest.approx(ends.min()) and best["c"] == 0.1


@pytest.mark.parametrize(
    ("space", "cause"), [({"rat": (0, 1)}, "rate"), ({"rate": (1, 0)}, "upward"), ({"rate": 3}, "Search")]
)
def test_a_bad_space_is_refused(space, cause):
    with pytest.raises(InputError, match=cause):
        tune(BANDIT, Stubborn, space)


def test_curves_are_smooth_and_go_on_the_users_axes():
    results, axes = play({"$5 or $6": "dmt", Math(r"\alpha"): "ucb1"}, at=100), Figure().subplots()
    assert results.plot(ax=axes) is axes.figure and len(results.summary()) == 2
    assert axes.lines[0].get_xydata()[24] == pytest.approx([50, play("dmt", at=50).summary()["regret"][0]])
    assert {text.get_text(): text.get_parse_math() for text in axes.get_legend().get_texts()} == {
        "$5 or $6": False,
        r"$\alpha$": True,
    }
    assert r"\$5 or \$6 &" in results.to_latex() and r"$\alpha$ &" in results.to_latex()


def test_the_table_has_the_best_in_bold_and_marks_significance():
    base = np.array([10.0, 20, 30, 40])
    regrets = {"a": [base, base], "b": [base + 1, base + np.array([5, -4, 3, -2])], "oracle": [0 * base] * 2}
    rows = [
        line.removesuffix(r" \\").split(" & ")
        for line in simulated(regrets).to_latex(at=2).splitlines()
        if " & " in line
    ]
    assert rows[:3] == [
        ["agent", "task 0", "task 1"],
        ["a", r"\textbf{25.0 $\pm$ 20.5}$^{*}$", r"\textbf{25.0 $\pm$ 20.5}"],
        ["b", r"26.0 $\pm$ 20.5", r"25.5 $\pm$ 18.7$^{\dagger}$"],
    ]
    assert "15.0" in simulated(regrets).to_latex(at=1)
    with pytest.raises(InputError, match="checkpoint"):
        simulated(regrets).to_latex(at=3)


def test_results_show_themselves_in_a_notebook_and_names_stay_text():
    shown = play({"<b>x</b>": "dmt"})._repr_html_()
    assert "<table" in shown and "&lt;b&gt;x&lt;/b&gt;" in shown and "<b>" not in shown


def test_a_search_is_continuous_for_float_ends_and_keeps_values_of_one_name_apart():
    arguments = {"trials": 12, "runs": 2, "env_kwargs": SMALL, "jobs": 1}

    def policy(observation, info, rate=0, pick=None):
        return [int(pick(info) if pick else info["round"] < 100 * rate)] * 2

    assert len(tune(BANDIT, policy, {"rate": (0.0, 1.0)}, **arguments).table) == 12
    assert len(tune(BANDIT, policy, {"pick": [lambda _: 0, lambda _: 1]}, **arguments).table) == 2
    with pytest.raises(InputError, match="both searched and set"):
        tune(BANDIT, with_settings(policy, rate=1), {"rate": (0, 1)}, **arguments)


def test_two_versions_of_a_swept_agent_stay_apart(tmp_path):
    for first in (0, 2):
        play(
            {"mine": with_settings(Stubborn, first=first)}, at=100, sweep={"rate": np.linspace(0, 0.3, 4)}, out=tmp_path
        )
    rows = Results.load(tmp_path).summary()
    assert rows["agent"].value_counts().to_dict() == {"mine (2)": 4, "mine": 4} and set(rows["rate"]) == {
        0,
        0.1,
        0.2,
        0.3,
    }


def test_only_the_mathematics_of_a_label_is_latex():
    assert r"$\epsilon_0$ 10\% a\_b &" in play({Math(r"$\epsilon_0$ 10% a_b"): "dmt"}).to_latex()
    with pytest.raises(InputError, match="nosuch"):
        play({Math(r"\nosuch"): "dmt"}).plot()
