"""Wang, Zhang, Singh, Riek and Chaudhuri 2021 (RobustAgg-UCB), and Wang, Zhang and Chaudhuri 2022 (RobustAgg-TS).

The published figures are read off the papers' plots: totals to about ±50, and their subpar parts to about ±150.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from referral_envs.evaluation.frames import Frames
from referral_envs.experiments.experiment import Case, Curves, Experiment, Sweep, Table
from referral_envs.reports.looks import styles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BANDIT = "MultiplayerBandit-v0"
PAPERS = ("individual-ucb", "individual-ts", "robust-agg-ucb", "robust-agg-ts")
ROBUST = ("robust-agg-ucb", "robust-agg-ts")
RIVALS = ("thompson", "kl-ucb", "hier-ts")
SPLIT = ("regret", "regret_subpar", "regret_near_optimal")

AT_100_000 = {"individual-ucb": 8900, "robust-agg-ucb": 4950, "naive-agg": 24_500}
AT_50_000 = {  # the total and its subpar part, for each of PAPERS
    "8 subpar arms": dict(zip(PAPERS, [(7450, 4050), (4830, 2950), (3820, 320), (2440, 520)], strict=True)),
    "5 subpar arms": dict(zip(PAPERS, [(14_210, 2450), (8420, 1780), (12_270, 170), (7200, 320)], strict=True)),
}


def regret(results: Frames, case: str, agent: str, at: int | None = None, metric: str = "regret") -> float:
    """An agent's mean regret in a case."""
    return float(results.select(case, agent).entries[0].metric(metric, at).mean())


def negative_transfer_findings(results: Frames) -> Iterator[str]:
    yield "Paper: only Naive-Agg has linear regret, and RobustAgg-UCB beats Individual-UCB."
    yield "Naive-Agg's slope varies by instance: the paper's mean of 30 has a 95% interval of ± 6,700."
    for case in results.tasks:
        growth = (
            f"{agent} {regret(results, case, agent) / regret(results, case, agent, 50_000):.2f}"
            for agent in results.select(case).agents
        )
        yield f"On {case}, regret at 100,000 rounds over that at 50,000 (2 is linear): {', '.join(growth)}."


def subpar_findings(results: Frames) -> Iterator[str]:
    yield "Paper: sharing saves regret on the subpar arms, so it gains less where there are fewer of them."
    for case in results.tasks:
        for kind in ("ucb", "ts"):
            total, subpar, near = (
                regret(results, case, f"robust-agg-{kind}", metric=part)
                / regret(results, case, f"individual-{kind}", metric=part)
                for part in SPLIT
            )
            yield (
                f"With {case}, robust-agg-{kind} has {total:.0%} of individual-{kind}'s regret: "
                f"{subpar:.0%} on the subpar arms and {near:.0%} on the others."
            )
        ratio = regret(results, case, "thompson") / regret(results, case, "robust-agg-ts")
        yield f"Not in the papers: thompson, which shares nothing, has {ratio:.0%} of robust-agg-ts's regret there."


PLAYERS = {f"{n} player{'s' * (n > 1)}": n for n in (1, 2, 5, 10, 20, 50)}
STATED = (0.0, 0.02, 0.05, 0.1, 0.15, 0.3, 0.6)
MISSTATED = "stated ε"
LOWER_BOUND = "lower bound"


def told(agent: str, epsilon: float) -> str:
    """An agent that is told this ε, whatever the env's is."""
    return f"{agent},epsilon={epsilon:g}"


def scaling_findings(results: Frames) -> Iterator[str]:
    for agent in results.select("1 player").agents:
        alone, many = regret(results, "1 player", agent), regret(results, "50 players", agent) / 50
        yield f"Regret per player under {agent}: {alone:,.0f} alone, {many:,.0f} among 50."
    for agent in ROBUST:
        regrets = [regret(results, MISSTATED, told(agent, epsilon)) for epsilon in STATED]
        yield (
            f"Where ε is 0.15, {agent} does best when told {STATED[np.argmin(regrets)]:g} ({min(regrets):,.0f}); "
            f"told the truth it loses {regrets[STATED.index(0.15)]:,.0f}, and told 0, {regrets[0]:,.0f}."
        )
    ratio = regret(results, LOWER_BOUND, "robust-agg-ucb") / regret(results, LOWER_BOUND, "individual-ucb")
    yield (
        "Paper: on the lower-bound instance, a learner that must allow for ε gains nothing by sharing. "
        f"Here robust-agg-ucb has {ratio:.0%} of individual-ucb's regret."
    )


class StatedEpsilon:
    """Final regret against the ε that each agent is told."""

    title = "Agents told another ε than the true 0.15"

    def draw(self, axes: "Axes", results: Frames) -> None:
        from referral_envs.reports import plots

        looks, lines = styles(results.entries), []
        for agent in (*ROBUST, "hier-ts"):
            entries = [results.select(MISSTATED, told(agent, epsilon)).entries[0] for epsilon in STATED]
            lines.append((agent, STATED, np.array([entry.metric("regret") for entry in entries]).T, looks[agent]))
        plots.draw_lines(axes, lines, marker="o", markersize=4)
        plots.label_metric(axes, "regret", log=True)
        axes.axvline(0.15, color="grey", linestyle=":")
        axes.set_xlabel(MISSTATED)


EXPERIMENTS = (
    Experiment(
        "negative-transfer",
        "Multiplayer bandits, experiment 1: resistance to negative transfer",
        BANDIT,
        ("naive-agg", "individual-ucb", *ROBUST),
        [
            Case("8 subpar arms", {"horizon": 100_000}),
            Case("opposed groups", {"horizon": 100_000, "layout": "opposed"}),
        ],
        runs=200,
        quick_runs=10,
        at=range(2000, 100_001, 2000),
        tables=[
            Table(
                "Collective regret, by rounds",
                ["regret"],
                (10_000, 50_000, 100_000),
                published={("8 subpar arms", agent): (None, None, value) for agent, value in AT_100_000.items()},
            )
        ],
        panels=[
            Curves(
                "8 subpar arms. Lines: ours. Dots: the paper's.",
                "regret",
                ["8 subpar arms"],
                published={agent: {100_000: value} for agent, value in AT_100_000.items()},
            ),
            Curves("Two groups with opposed best arms", "regret", ["opposed groups"], log=False),
        ],
        findings=negative_transfer_findings,
    ),
    Experiment(
        "subpar-arms",
        "Multiplayer bandits, experiment 2: the effect of subpar arms",
        BANDIT,
        (*PAPERS, *RIVALS),
        [Case("8 subpar arms"), Case("5 subpar arms", {"n_subpar": 5})],
        runs=100,
        quick_runs=5,
        at=range(1000, 50_001, 1000),
        tables=[
            Table(
                "Collective regret after 50,000 rounds; the paper's last column is the difference of the other two",
                SPLIT,
                published={
                    (case, agent): (total, subpar, total - subpar)
                    for case, figures in AT_50_000.items()
                    for agent, (total, subpar) in figures.items()
                },
            )
        ],
        panels=[
            Curves(
                f"{case}: {title}",
                metric,
                [case],
                published={agent: {50_000: part(*pair)} for agent, pair in figures.items()},
                log=False,
            )
            for title, metric, part in (
                ("all regret. Dots: the paper's.", "regret", lambda total, subpar: total),
                ("from the subpar arms", "regret_subpar", lambda total, subpar: subpar),
                ("from the near-optimal arms", "regret_near_optimal", lambda total, subpar: total - subpar),
            )
            for case, figures in AT_50_000.items()
        ],
        findings=subpar_findings,
    ),
    Experiment(
        "bandit-scaling",
        "Multiplayer bandits: more players, a mis-stated ε, and the lower bound",
        BANDIT,
        (*PAPERS, "thompson", "hier-ts"),
        [
            *(Case(name, {"n_players": n}) for name, n in PLAYERS.items()),
            Case(LOWER_BOUND, {"layout": "lower-bound"}, (*PAPERS, "thompson", "hier-ts", "naive-agg")),
            Case(MISSTATED, {}, [told(agent, epsilon) for agent in (*ROBUST, "hier-ts") for epsilon in STATED]),
        ],
        runs=40,
        quick_runs=3,
        at=range(1000, 50_001, 1000),
        tables=[
            Table("Collective regret by the number of players", SPLIT, cases=list(PLAYERS)),
            Table("Collective regret by the ε that the agent is told; the env's is 0.15", SPLIT, cases=[MISSTATED]),
            Table("Collective regret on the lower-bound instance", ["regret"], (10_000, 50_000), [LOWER_BOUND]),
        ],
        panels=[
            Sweep("Regret per player", "regret", "players", PLAYERS, per_x=True),
            Sweep("Its part from the subpar arms", "regret_subpar", "players", PLAYERS, per_x=True, log=True),
            StatedEpsilon(),
            Curves(
                "The lower-bound instance: all players alike, with a gap of ε / 5", "regret", [LOWER_BOUND], log=False
            ),
        ],
        findings=scaling_findings,
    ),
)
