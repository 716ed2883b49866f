"""`adaptive-agg` against the papers' best agents, and against itself with sharing off."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from referral_envs.evaluation import statistics
from referral_envs.evaluation.frames import Frames
from referral_envs.experiments.experiment import Case, Curves, Experiment, Table
from referral_envs.reports import tables

OURS = "adaptive-agg"
NONE, LINKED, ALL = (f"{OURS},sharing={sharing}" for sharing in ("none", "linked", "all"))


class Claim(NamedTuple):
    """In a case, `agent` is compared with the best of some `rivals`."""

    case: str
    agent: str
    rivals: Sequence[str]


def regret(results: Frames, case: str, agent: str) -> np.ndarray:
    """An agent's final regret in each run of a case."""
    return results.select(case, agent).entries[0].metric("regret")


def ratio(above: np.ndarray, below: np.ndarray) -> str:
    """The ratio of two means over the same runs, with its 95% interval."""
    value, low, high = np.exp2(statistics.mean_score([(below, above)])[:3])
    return f"{value:.2f}" if np.isnan(low) else f"{value:.2f} ({low:.2f} to {high:.2f})"


def with_tail(regrets: np.ndarray) -> str:
    """The mean, and in brackets that of the worst tenth of the runs."""
    worst, decimals = np.sort(regrets)[-max(len(regrets) // 10, 1) :], int(regrets.mean() < 100)
    return f"{regrets.mean():,.{decimals}f} ({worst.mean():,.{decimals}f})"


def findings(claims: Sequence[Claim], harms: Sequence[tuple[str, str]], results: Frames) -> Iterator[str]:
    """The claims, then for each (case, agent) of `harms` what sharing costs, then the times."""
    yield "The rival's regret over ours. With sharing=linked or all, ours may use more than the papers' agents do."
    yield "Each regret is a mean, with that of the worst tenth of the runs in brackets."
    for case, agent, rivals in claims:
        rival = min(rivals, key=lambda each: regret(results, case, each).mean())
        theirs, ours = regret(results, case, rival), regret(results, case, agent)
        yield f"- {case}: {rival} / {agent} = {ratio(theirs, ours)}, from {with_tail(theirs)} and {with_tail(ours)}"
    yield "Negative transfer: our regret with sharing over that without."
    for case, agent in harms:
        yield f"- {case}: {agent} = {ratio(regret(results, case, agent), regret(results, case, NONE))}"
    yield f"Time per decision on {claims[0].case}, the env's included:"
    for entry in results.select(claims[0].case).entries:
        each = np.quantile(entry.values("seconds") / entry.metric("decisions"), 0.5, method="lower")
        yield f"- {entry.agent}: {tables.duration(1e9 * each)}"


_REFERRAL = [
    Case("the paper's networks"),
    Case("drift 0.05", {"drift": 0.05}),
    Case("drift 0.15", {"drift": 0.15}),
    Case("ε = 0.3", {"epsilon": 0.3}),
    Case("ε = 1", {"epsilon": 1.0}),
    Case("multi-hop", {"budget": 3}),
    Case("churn", {"churn_share": 0.05, "churn_every": 500}),
    Case("capacity", {"load_factor": 2}),
    Case("SAT", env_id="ReferralSAT-v0"),
]
DIELS = ("diel", "diel,c=0.65", "diel,c=0.81")
"""As published, tuned on the paper's networks, and tuned on all of the suites' referral tasks."""
ROBUST = ("robust-agg-ts", "robust-agg-ts,c1=0.0302,c2=0.0235")
SAMPLERS = ("thompson", "hier-ts", "hier-ts,spread=0.199,sigma=0.308,sigma_q=0.263")
PLANNERS = ("multi-task-euler", "multi-task-euler,optimism=0.0264", "psrl", "psrl,evidence=22.1")
POOLED = "pooled-euler,optimism=0.0896"
_SUBPAR = [Case(f"{n} subpar arms", {"n_subpar": n}) for n in (8, 5)]
_UNLIKE = [Case("opposed", {"layout": "opposed"}), Case("unrelated players", {"layout": "uniform", "epsilon": 1.0})]
_MDPS = [
    Case("random"),
    Case("opposed", {"layout": "opposed"}),
    Case("random, ε = 1", {"epsilon": 1.0}),
    Case("riverswim", {"layout": "riverswim"}),
    Case("deepsea", {"layout": "deepsea"}),
]


def _panels(cases: Sequence[Case]) -> list[Curves]:
    return [Curves(case.name, "regret", [case.name], log=False) for case in cases]


EXPERIMENTS = (
    Experiment(
        "adaptive-referral",
        "adaptive-agg on referral networks, against DIEL",
        "ReferralNet-v0",
        (*DIELS, NONE, LINKED, ALL),
        _REFERRAL,
        runs=40,
        quick_runs=2,
        at=range(100, 5001, 100),
        tables=[Table("After 5,000 samples per expert", ["regret", "accuracy"])],
        panels=_panels(_REFERRAL),
        findings=functools.partial(
            findings,
            [Claim(case.name, NONE, DIELS[:1]) for case in _REFERRAL]
            + [Claim(case.name, agent, DIELS) for case in _REFERRAL for agent in (NONE, LINKED, ALL)],
            [(case, agent) for case in ("ε = 0.3", "ε = 1") for agent in (LINKED, ALL)],
        ),
    ),
    Experiment(
        "adaptive-bandit",
        "adaptive-agg on multiplayer bandits, against RobustAgg-TS and Thompson sampling",
        "MultiplayerBandit-v0",
        (*ROBUST, *SAMPLERS, NONE, ALL),
        [*_SUBPAR, *_UNLIKE],
        runs=150,
        quick_runs=5,
        at=range(1000, 50_001, 1000),
        tables=[Table("Collective regret after 50,000 rounds", ["regret"])],
        panels=_panels([*_SUBPAR, *_UNLIKE]),
        findings=functools.partial(
            findings,
            [Claim(case.name, ALL, rivals) for case in _SUBPAR + _UNLIKE for rivals in (ROBUST[:1], ROBUST, SAMPLERS)],
            [(case.name, ALL) for case in _UNLIKE],
        ),
    ),
    Experiment(
        "adaptive-mdp",
        "adaptive-agg on multi-player MDPs, against Multi-task-Euler and PSRL",
        "MultiplayerMDP-v0",
        (*PLANNERS, POOLED, NONE, ALL),
        _MDPS,
        runs=20,
        quick_runs=2,
        at=range(100, 5001, 100),
        tables=[Table("Collective regret after 5,000 episodes", ["regret"])],
        panels=_panels(_MDPS),
        findings=functools.partial(
            findings,
            [Claim(case.name, ALL, rivals) for case in _MDPS for rivals in (PLANNERS, [POOLED])],
            [(case.name, ALL) for case in _MDPS[1:3]],
        ),
    ),
)
