"""The family's record."""

from referral_envs.bandit.config import BanditConfig
from referral_envs.bandit.rendering import describe, draw
from referral_envs.bandit.rules import BanditSimulation, BanditState
from referral_envs.core.family import Family

FAMILY = Family(
    name="bandit",
    title="Multiplayer bandits",
    envs={"MultiplayerBandit-v0": BanditConfig},
    one_seat={"BanditPlayer-v0": "MultiplayerBandit-v0"},
    simulation=BanditSimulation,
    public=BanditState,
    reference="robust-agg-ts",
    describe=describe,
    draw=draw,
)
