"""The hot path of a single env: one call into compiled code, then fresh copies of what it wrote."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from gymnasium.error import ResetNeeded

from referral_envs._jit.fields import reader
from referral_envs.agents.actions import as_integers, bad_action
from referral_envs.core.simulation import NEEDS_RESET, OutOfRange, Steppable

Step = Callable[[Any], tuple[Any, float, bool, bool, dict[str, Any]]]
Show = Callable[[bool], tuple[Any, dict[str, Any]]]


def needs_reset(action: Any = None) -> NoReturn:
    """Stands in for `step` where there is no episode to step."""
    raise ResetNeeded(NEEDS_RESET)


def stepper(stepped: Steppable, joint: bool) -> tuple[Step, Show]:
    """`step(action)`, and `show(restart)`, which gives an observation and an info, of a new episode if asked.

    If `joint`, an action is an array with one for each mover.
    """
    play, present, public = stepped.play, stepped.present, stepped.public
    observation, actions, n_actions = stepped.observation.reshape(-1).copy, stepped.actions, stepped.n_actions
    info, info_with_news = reader(public, public.info), reader(public, public.info + public.news_info)
    shape = actions.shape if joint else ()

    def step(action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if joint:
            actions[:] = as_integers(action, shape, n_actions)
        else:
            if type(action) is not int and type(action) is not np.int64:
                action = int(as_integers(action, shape, n_actions))
            if not 0 <= action < n_actions:
                raise bad_action(action, shape, n_actions)
        try:
            reward, done, news = play(-1 if joint else action)
        except OutOfRange:
            raise bad_action(action, shape, n_actions) from None
        return observation(), reward, done, False, info_with_news() if news else info()

    def show(restart: bool) -> tuple[Any, dict[str, Any]]:
        news = present(restart)
        return observation(), info_with_news() if news else info()

    return step, show
