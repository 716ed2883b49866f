"""KhudaBukhsh, Carbonell and Jansen, "Robust Learning in Expert Networks: A Comparative Analysis"."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from referral_envs import catalog
from referral_envs.evaluation.frames import Frames
from referral_envs.evaluation.statistics import interval
from referral_envs.experiments.experiment import Case, Curves, Experiment, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NET = "ReferralNet-v0"
EVERY_100 = range(100, 5001, 100)
COLUMNS = (500, 1000, 1500, 2000, 3000, 4000, 5000)
TABLE_2 = {
    "oracle": (79.47, 79.31, 79.27, 79.42, 79.38, 79.41, 79.47),
    "diel": (67.73, 73.35, 75.35, 76.33, 77.33, 77.76, 77.96),
    "dmt": (70.63, 73.06, 73.83, 74.20, 74.54, 74.71, 74.69),
    "epsilon-greedy": (55.33, 56.63, 57.80, 58.95, 60.57, 61.95, 62.97),
    "epsilon-greedy1": (70.22, 72.91, 73.97, 74.48, 74.92, 75.19, 75.32),
    "ucb1": (57.78, 59.60, 60.80, 61.61, 63.28, 64.49, 65.49),
    "ucb2": (63.71, 64.16, 64.19, 64.21, 64.18, 64.19, 64.28),
    "ucb-normal": (54.38, 54.47, 54.71, 54.97, 56.43, 58.91, 61.39),
    "ucbv": (54.99, 55.92, 56.44, 56.87, 57.83, 58.60, 59.15),
    "q-learning": (65.46, 69.19, 70.98, 72.08, 73.46, 74.27, 74.75),
    "double-q-learning": (70.23, 72.68, 73.74, 74.37, 75.14, 75.60, 75.91),
    "random": (54.48, 54.46, 54.45, 54.41, 54.48, 54.44, 54.60),
}
BEST_OF_KIND = ("diel", "dmt", "epsilon-greedy1", "ucb1", "double-q-learning")


def accuracy(results: Frames, case: str, agent: str, at: int | None = None) -> np.ndarray:
    """An agent's accuracy in each run of a case, in percent."""
    return 100 * results.select(case, agent).entries[0].metric("accuracy", at)


def lead(first: np.ndarray, second: np.ndarray) -> str:
    """A paired difference in points, with its 95% interval."""
    mean, _, high = interval(first - second)
    return f"{mean:+.2f} ± {high - mean:.2f} points"


def diel_leads(results: Frames, metric: str, checkpoints: tuple[int, ...]) -> Iterator[str]:
    """The paper's paired t-test of DIEL against every other learner."""
    learners = results.select(agent=[agent for agent in results.agents if agent != "oracle"])
    for at in checkpoints:
        closest = learners.compare(metric, at, against="diel").sort_values("difference")
        beaten = closest[(closest["difference"] > 0) & (closest["p"] < 0.0001)]
        others = ", ".join(closest["other"][~closest.index.isin(beaten.index)])
        first = closest.iloc[0]
        yield (
            f"At {at:,} samples DIEL beats {len(beaten)} of {len(closest)} agents with p < 0.0001"
            f"{f' (not {others})' if others else ''}; against {first['other']}: "
            f"{100 * first['difference']:+.2f} points, p {'=' if first['p'] > 1e-300 else '<'} {max(first['p'], 1e-300):.1g}."
        )


def table2_findings(results: Frames) -> Iterator[str]:
    yield "Paper: beyond 1,000 samples DIEL beats every other agent, with p < 0.0001 in a paired t-test."
    yield from diel_leads(results, "accuracy", COLUMNS)


def multi_hop_findings(results: Frames) -> Iterator[str]:
    difference = lead(accuracy(results, "budget 3", "diel"), accuracy(results, "budget 4", "ucb1"))
    yield f"Paper: DIEL with budget 3 beats UCB1 with budget 4. Here, at the end: {difference}."


def churn_findings(results: Frames) -> Iterator[str]:
    for at in (1100, 2000, 5000):
        gap = lead(accuracy(results, "20% once", "diel", at), accuracy(results, "20% once", "oracle", at))
        static = lead(accuracy(results, "static", "diel", at), accuracy(results, "static", "oracle", at))
        yield f"With 20% replaced at 1,000 samples, DIEL against the oracle at {at:,}: {gap} (static: {static})."


def capacity_findings(results: Frames) -> Iterator[str]:
    loads = results.select("no limit", "diel").details("load")
    r = np.mean([np.corrcoef(run["expertise"], run["load"])[0, 1] for _, run in loads.groupby("run")])
    yield f"Under DIEL with no limit, expertise and load correlate with r = {r:.2f} within a network (paper: 0.69)."
    yield "Paper: DMT with load factor 2 slightly beats DMT with no limit."
    for case in ("load factor 1.5", "load factor 2", "load factor 3"):
        yield f"DMT with {case}, against no limit: {lead(accuracy(results, case, 'dmt'), accuracy(results, 'no limit', 'dmt'))}."


def long_horizon_findings(results: Frames) -> Iterator[str]:
    yield "Paper: by 20,000 samples none of the best agents of each kind has caught up with DIEL."
    yield from diel_leads(results, "accuracy", (20_000,))


def sat_findings(results: Frames) -> Iterator[str]:
    final = results.summary().groupby("agent")["reward"].last().drop(["oracle", "random"]).sort_values(ascending=False)
    yield "Paper: DIEL leads, DMT, double Q-learning and ε-Greedy1 are close behind, and UCB1 improves slowest."
    yield "Here, at the end: " + ", ".join(f"{agent} {reward:.3f}" for agent, reward in final.items()) + "."


@dataclass(frozen=True)
class SolverExpertise:
    """Each solver's mean reward on each distribution."""

    title: str

    def draw(self, axes: "Axes", results: Frames) -> None:
        config = catalog.find("ReferralSAT-v0").config_class()()
        expertise = config.known_expertise  # type: ignore[attr-defined]
        image = axes.imshow(expertise.T, aspect="auto", vmin=0, vmax=1, interpolation="nearest")
        axes.set_yticks(range(expertise.shape[1]), config.topic_names)  # type: ignore[attr-defined]
        axes.set_xlabel("solver")
        axes.grid(False)
        axes.figure.colorbar(image, ax=axes, label="mean reward")


_CHURN = (
    Case("static"),
    Case("5% every 500", {"churn_share": 0.05, "churn_every": 500}),
    Case("5% every 1,000", {"churn_share": 0.05, "churn_every": 1000}),
    Case("20% once", {"churn_share": 0.2, "churn_at": 1000}),
    Case("20% once, at 100", {"churn_share": 0.2, "churn_at": 100}),
    Case("new links", {"new_links": 40, "new_links_every": 500}),
)
_LIMITS = (Case("no limit"), *(Case(f"load factor {factor:g}", {"load_factor": factor}) for factor in (3, 2, 1.5)))

EXPERIMENTS = (
    Experiment(
        "table2",
        "Referral networks, Table 2: task accuracy with budget 2",
        NET,
        tuple(TABLE_2),
        [Case("budget 2")],
        runs=1000,
        quick_runs=30,
        at=EVERY_100,
        tables=[
            Table(
                "Accuracy in %, by samples per expert",
                ["accuracy"],
                COLUMNS,
                published={("budget 2", agent): row for agent, row in TABLE_2.items()},
            )
        ],
        panels=[
            Curves(
                "Lines: ours. Dots: the paper's.",
                "accuracy",
                published={
                    agent: dict(zip(COLUMNS, np.divide(row, 100), strict=True)) for agent, row in TABLE_2.items()
                },
            )
        ],
        findings=table2_findings,
    ),
    Experiment(
        "multi-hop",
        "Referral networks, Figure 1: budgets 3 and 4",
        NET,
        ("oracle", "oracle-myopic", *BEST_OF_KIND),
        [Case("budget 3", {"budget": 3}), Case("budget 4", {"budget": 4})],
        runs=1000,
        quick_runs=10,
        at=EVERY_100,
        tables=[
            Table(
                "Accuracy in %, by samples per expert",
                ["accuracy"],
                (500, 1000, 2000, 5000),
                published={("budget 3", "oracle-myopic"): (None, None, None, 93.05)},
            )
        ],
        panels=[Curves(case, "accuracy", [case]) for case in ("budget 3", "budget 4")],
        findings=multi_hop_findings,
    ),
    Experiment(
        "churn",
        "Referral networks, Figure 2: DIEL as experts and links change",
        NET,
        ("diel", "oracle"),
        _CHURN,
        runs=1000,
        quick_runs=20,
        at=EVERY_100,
        tables=[
            Table(
                "Accuracy in %, by samples per expert",
                ["accuracy"],
                (500, 1100, 2000, 5000),
                published={
                    ("static", "diel"): (67.73, None, 76.33, 77.96),
                    ("5% every 500", "diel"): (None, None, None, 76.91),
                    ("5% every 1,000", "diel"): (None, None, None, 76.91),
                },
            )
        ],
        panels=[
            Curves(
                "5% of the experts replaced, repeatedly",
                "accuracy",
                ["static", "5% every 500", "5% every 1,000"],
                ["diel"],
            ),
            Curves(
                "20% replaced once, at 1,000 or 100 samples",
                "accuracy",
                ["static", "20% once", "20% once, at 100"],
                ["diel"],
            ),
            Curves("40 new links every 500 samples", "accuracy", ["static", "new links"]),
        ],
        findings=churn_findings,
    ),
    Experiment(
        "capacity",
        "Referral networks, Figure 3: capacity limits",
        NET,
        ("diel", "dmt", "oracle"),
        _LIMITS,
        runs=1000,
        quick_runs=10,
        at=EVERY_100,
        tables=[Table("Accuracy in %, by samples per expert", ["accuracy"], (500, 1000, 2000, 5000))],
        panels=[Curves(title, "accuracy", agents=[agent]) for title, agent in (("DIEL", "diel"), ("DMT", "dmt"))],
        findings=capacity_findings,
    ),
    Experiment(
        "long-horizon",
        "Referral networks: 200 scenarios to 20,000 samples",
        NET,
        ("oracle", *BEST_OF_KIND),
        [Case("budget 2", {"horizon": 20_000})],
        runs=200,
        quick_runs=10,
        at=range(250, 20_001, 250),
        tables=[Table("Accuracy in %, by samples per expert", ["accuracy"], (5000, 10_000, 15_000, 20_000))],
        panels=[Curves("The best agent of each kind", "accuracy")],
        findings=long_horizon_findings,
    ),
    Experiment(
        "sat",
        "Referral networks, Figure 4: SAT solvers as experts",
        "ReferralSAT-v0",
        ("oracle", *BEST_OF_KIND, "random"),
        [Case("SAT", {"horizon": 4000})],
        runs=10,
        quick_runs=3,
        at=range(100, 4001, 100),
        tables=[Table("Mean reward, by samples per expert", ["reward"], (500, 1000, 2000, 4000))],
        panels=[SolverExpertise("The solvers' expertise by distribution"), Curves("Learning curves", "reward")],
        findings=sat_findings,
    ),
)
