"""Zhang and Wang, "Provably Efficient Multi-Task Reinforcement Learning with Model Transfer".

The paper has bounds and no experiments, so these test what its bounds predict.
"""

from collections.abc import Iterator

from referral_envs.evaluation.frames import Frames
from referral_envs.experiments.experiment import Case, Curves, Experiment, Sweep, Table

MULTI, ALONE, POOLED = EULERS = ("multi-task-euler", "individual-euler", "pooled-euler")
TUNED = (f"{MULTI},optimism=0.2", f"{ALONE},optimism=0.125")
"""The best settings on training instances of `random` alone. The defaults have to suit every layout."""
LAYOUTS = ("random", "opposed", "riverswim", "deepsea")
PLAYERS = {f"{n} players": n for n in (2, 5, 10, 40)} | {"random": 20}
EPSILONS = {f"ε = {epsilon:g}": epsilon for epsilon in (0, 0.02, 0.1, 0.2, 0.4)} | {"random": 0.05}
SPLIT = {"regret": "In all", "regret_subpar": "On subpar pairs", "regret_near_optimal": "On near-optimal pairs"}


def mean(results: Frames, case: str, agent: str, metric: str = "regret", at: int | None = None) -> float:
    """A metric's mean over the runs."""
    return results.select(case, agent).entries[0].metric(metric, at).mean()


def growth(results: Frames, case: str, agent: str) -> float:
    """The regret of a run's second half over that of its first: 1 if it is linear, and 0.41 if it grows as √K."""
    return mean(results, case, agent) / mean(results, case, agent, at=2500) - 1


def findings(results: Frames) -> Iterator[str]:
    yield "Paper: sharing cuts the regret on subpar pairs by up to a factor M, and does no harm on the others."
    shares = [mean(results, "random", MULTI, metric) / mean(results, "random", ALONE, metric) for metric in SPLIT]
    tuned = mean(results, "random", TUNED[0]) / mean(results, "random", TUNED[1])
    yield (
        f"On random, {MULTI} has {shares[0]:.2f} of the regret of {ALONE}: {shares[1]:.2f} on subpar pairs and "
        f"{shares[2]:.2f} on the others. With each tuned for this layout alone, {tuned:.2f}."
    )
    others = [f"{mean(results, case, MULTI) / mean(results, case, ALONE):.2f} on {case}" for case in LAYOUTS[1:]]
    yield f"The same ratio is {', '.join(others)}."
    each = {n: mean(results, case, MULTI) / n for case, n in PLAYERS.items()}
    yield "Its regret per player: " + ", ".join(f"{each[n]:.0f} with {n}" for n in sorted(each)) + " players."
    halves = ", ".join(f"{growth(results, layout, MULTI):.2f} on {layout}" for layout in LAYOUTS)
    yield f"Its second half's regret over its first's (1 is linear): {halves}."
    yield f"That of {POOLED} on opposed: {growth(results, 'opposed', POOLED):.2f}."


_AGENTS = (*EULERS, "ucbvi", "psrl", "q-learning")
EXPERIMENTS = (
    Experiment(
        "mperl",
        "Multi-player episodic RL: Multi-task-Euler against learning alone and pooling",
        "MultiplayerMDP-v0",
        _AGENTS,
        [
            Case("random", {}, (*_AGENTS, *TUNED)),
            *(Case(layout, {"layout": layout}) for layout in LAYOUTS[1:]),
            *(Case(case, {"n_players": n}, EULERS) for case, n in PLAYERS.items() if case != "random"),
            *(Case(case, {"epsilon": value}, EULERS) for case, value in EPSILONS.items() if case != "random"),
        ],
        runs=40,
        quick_runs=5,
        at=range(100, 5001, 100),
        tables=[Table("Collective regret after 5,000 episodes", list(SPLIT), cases=LAYOUTS)],
        panels=[
            *(Curves(layout, "regret", [layout], _AGENTS, log=False) for layout in LAYOUTS),
            *(
                panel
                for metric, title in SPLIT.items()
                for panel in (
                    Sweep(f"{title}, per player", metric, "players", PLAYERS, EULERS, per_x=True),
                    Sweep(f"{title}, against ε", metric, "ε", EPSILONS, EULERS),
                )
            ),
        ],
        findings=findings,
    ),
)
