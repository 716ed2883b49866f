"""When a second try pays: MMLU-Pro's language models, behind a checker that errs."""

from collections.abc import Iterator

import numpy as np

from referral_envs.evaluation.frames import Frames
from referral_envs.experiments.experiment import Case, Experiment, Sweep, Table

ERRORS = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
AGENTS = ("oracle", "adaptive-agg", "diel")
ONE_TRY = "one try"
KINDS = {"a rejected answer is always replaced": False, "a rejected answer may be kept": True}


def _cases(can_stop: bool) -> dict[str, float]:
    return {f"{error:.0%} errors" + ", can stop" * can_stop: error for error in ERRORS}


def _accuracy(results: Frames, case: str, agent: str) -> float:
    return results.select(case, agent).entries[0].metric("accuracy").mean()


def _findings(results: Frames) -> Iterator[str]:
    yield "The checker accepts a wrong answer as often as it rejects a right one. A second try stops paying:"
    for kind, can_stop in KINDS.items():
        for agent in AGENTS:
            gains = np.array([_accuracy(results, case, agent) for case in _cases(can_stop)])
            gains -= _accuracy(results, ONE_TRY, agent)
            first = int(np.argmax(gains <= 0))
            where = f"not up to {ERRORS[-1]:.0%} errors" if gains[first] > 0 else "even with a perfect checker"
            if first:
                where = f"at {np.interp(0, -gains[first - 1 : first + 1], ERRORS[first - 1 : first + 1]):.0%} errors"
            yield f"- {agent}, if {kind}: {where}"


EXPERIMENTS = (
    Experiment(
        "cascade",
        "A second try on MMLU-Pro, against the checker's error rate",
        "ReferralLLM-v0",
        AGENTS,
        [
            Case(ONE_TRY, agents=(*AGENTS, "best-single")),
            *(
                Case(name, {"budget": 3, "checker": [error, error], "can_stop": can_stop})
                for can_stop in KINDS.values()
                for name, error in _cases(can_stop).items()
            ),
        ],
        runs=50,
        quick_runs=3,
        at=None,
        tables=[Table("Over one pass of 11,954 questions", ["accuracy", "regret"])],
        panels=[
            Sweep(f"If {kind}", "accuracy", "the checker's error rate", _cases(can_stop), level=ONE_TRY)
            for kind, can_stop in KINDS.items()
        ],
        findings=_findings,
    ),
)
