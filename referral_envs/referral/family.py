"""The family's record."""

import dataclasses

from referral_envs.core.family import Family
from referral_envs.referral import rendering, rounds
from referral_envs.referral.config import NetConfig
from referral_envs.referral.datasets import LlmConfig, SatConfig, TableConfig
from referral_envs.referral.public import ReferralState
from referral_envs.referral.seat import ExpertSeat
from referral_envs.referral.simulation import ReferralSimulation
from referral_envs.referral.team import ExpertTeam

_IN_TURNS = Family(
    name="referral",
    title="Referral networks",
    envs={
        "ReferralNet-v0": NetConfig,
        "ReferralTable-v0": TableConfig,
        "ReferralSAT-v0": SatConfig,
        "ReferralLLM-v0": LlmConfig,
    },
    one_seat={"ReferralExpert-v0": "ReferralNet-v0"},
    simulation=ReferralSimulation,
    public=ReferralState,
    reference="diel",
    seat=ExpertSeat,
    team=ExpertTeam,
    describe=rendering.describe,
    draw=rendering.draw,
)
_IN_ROUNDS = dataclasses.replace(
    _IN_TURNS, simulation=rounds.Rounds, public=rounds.RoundsState, describe=rounds.describe, draw=rounds.draw
)
FAMILY = dataclasses.replace(_IN_TURNS, rounds=_IN_ROUNDS)
