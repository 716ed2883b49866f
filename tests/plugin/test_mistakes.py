"""A family that breaks its contract is told how."""

from unittest import mock

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

from referral_envs import Config, Family, InputError, Simulation, evaluate, register_family
from referral_envs.agents.registry import names_for
from referral_envs.catalog import CATALOG


class Given(Config):
    horizon: int = 3
    paid: float = 0.5
    regret: float = 0.25
    hits: int = 1
    shown: float = 0.0

    def prepare(self):
        self.n_seats, self.n_actions, self.observation_size = 2, 2, 1


class Repeats(Simulation):
    def __init__(self, config, run, public):
        super().__init__(config, run, public)
        self.paid, self.regret, self.hits, self.shown = config.paid, config.regret, config.hits, config.shown

    def play_round(self, actions, rewards):
        rewards[1] = self.paid
        return self.regret, self.hits

    def observe(self, mover, out):
        out[0] = self.shown


@pytest.fixture(autouse=True)
def registered():
    with (
        mock.patch.dict(CATALOG),
        mock.patch.dict(gym.registry),
        mock.patch.dict(pettingzoo.aec_registry),
        mock.patch.dict(pettingzoo.parallel_registry),
    ):
        register_family(Family("given", {"Given-v0": Given}, Repeats))
        yield


def test_the_books_are_kept_for_it():
    env = gym.make("Given-v0")
    env.reset(seed=0)
    _, reward, done, _, info = env.step([1, 0])
    assert (reward, done, info["round"], info["actions"].tolist()) == (0.5, False, 1, [1, 0])
    [row] = evaluate("Given-v0", "random", 1, at=3).to_frame().itertuples()
    assert (row.regret, row.decisions, row.optimal_share) == (0.75, 6, 0.5)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"paid": 4}, "rewards in"),
        ({"paid": -1}, "rewards in"),
        ({"regret": -0.1}, "a regret of 0 or more"),
        ({"hits": 3}, "at most the seats"),
        ({"shown": np.e}, "observe must write"),
    ],
)
def test_a_value_out_of_range_is_named(keywords, cause):
    env = gym.make("Given-v0", **keywords)
    with pytest.raises(InputError, match=cause):
        env.reset(seed=0)
        env.step([0, 0])


@pytest.mark.parametrize("name", ["advance", "play", "restart", "fix"])
def test_a_helper_cannot_take_the_place_of_the_machinery(name):
    with pytest.raises(InputError, match=f"Mine.{name} would replace"):
        type("Mine", (Repeats,), {name: lambda self: None})


@pytest.mark.parametrize("private", ["paid", ("payed",)])
def test_a_slip_in_private_gives_nothing_away(private):
    with pytest.raises(InputError, match="private must be a tuple of Mine's keywords"):
        type("Mine", (Given,), {"private": private})()


def test_a_slip_in_the_borrowed_agents_is_named():
    with pytest.raises(InputError, match="borrows must be a tuple"):
        Family("given", {"Given-v0": Given}, Repeats, borrows="ucb1")
    register_family(Family("given", {"Given-v0": Given}, Repeats, borrows=("ucb",)))
    with pytest.warns(UserWarning, match="unknown agent 'ucb'"):
        names_for("given")
