"""The experiments' findings, on made-up regrets."""

import numpy as np
from support import simulated

from referral_envs.experiments import adaptive, experiments


def test_findings_take_the_better_rival():
    regrets = {"weak": [[90, 90]], "strong": [[30, 30]], adaptive.ALL: [[20, 20]], adaptive.NONE: [[10, 10]]}
    claims = [adaptive.Claim("task 0", adaptive.ALL, rivals) for rivals in (["weak", "strong"], ["weak"])]
    lines = list(adaptive.findings(claims, [("task 0", adaptive.ALL)], simulated(regrets)))
    assert lines[2] == f"- task 0: strong / {adaptive.ALL} = 1.50, from 30.0 (30.0) and 20.0 (20.0)"
    assert "= 4.50," in lines[3]
    assert lines[5].endswith("= 2.00")
    assert lines[7] == "- weak: 100 ns"
    assert adaptive.with_tail(np.arange(20.0) * 100) == "950 (1,850)"


def test_every_comparison_is_played_and_sat_has_its_own_env():
    for name in ("adaptive-referral", "adaptive-bandit", "adaptive-mdp"):
        experiment = experiments()[name]
        played = {(task.info.name, each.label): task.info.env_id for task, each in experiment.work(quick=True)}
        claims, harms = experiment.findings.args
        needed = {(claim.case, agent) for claim in claims for agent in (claim.agent, *claim.rivals)}
        assert needed | {*harms, *((case, adaptive.NONE) for case, _ in harms)} <= played.keys()
        assert all((env_id == "ReferralSAT-v0") == (case == "SAT") for (case, _), env_id in played.items())
