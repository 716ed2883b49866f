"""The choice among some options, with its evidence, and whether there is anything to choose."""

from typing import NamedTuple

import numpy as np

from referral_envs.routing.advice import Options
from referral_envs.routing.means import Z95
from referral_envs.routing.sample import ratio
from referral_envs.toolkit import key, uniforms

_CONTENDERS, _REDRAWS = 12, 200


class Routes(NamedTuple):
    """An element for each referrer and topic that has anyone to ask."""

    referrer: np.ndarray
    topic: np.ndarray
    expert: np.ndarray
    agreement: np.ndarray
    """How often the choice stays first when the leading scores are drawn again within their errors."""
    rows: np.ndarray
    reward: np.ndarray
    variance: np.ndarray
    size: np.ndarray
    cost: np.ndarray
    runner_up: np.ndarray
    """An expert, or −1."""
    runner_up_reward: np.ndarray
    runner_up_cost: np.ndarray
    clear: np.ndarray
    """Whether the choice's net mean is ahead of the runner-up's by more than chance, at the 5% level."""


def routes(options: Options, links: np.ndarray, cost_weight: float) -> Routes:
    """From options that are referrers × topics × slots, with `links` for the expert in each slot."""
    from scipy import special

    referrer, topic = np.nonzero(np.isfinite(options.score).any(axis=2))
    slots = np.argsort(-options.score[referrer, topic], axis=1, kind="stable")[:, :_CONTENDERS]
    top = Options(*(each[referrer[:, None], topic[:, None], slots] for each in options))
    experts, second = links[referrer[:, None], slots], min(1, slots.shape[1] - 1)
    rivalled = np.isfinite(top.score[:, second]) & (second > 0)

    wins, deviation = np.zeros(len(topic)), np.sqrt(top.error)
    for luck in special.ndtri(uniforms(key("agreement"), (_REDRAWS // 2, slots.shape[1]))):
        wins += sum((top.score + side * luck * deviation).argmax(axis=1) == 0 for side in (-1, 1))
    net = top.reward - cost_weight * top.cost
    ahead = net[:, 0] - net[:, second] > Z95 * np.sqrt(top.error[:, 0] + top.error[:, second]) + 1e-12
    return Routes(
        referrer,
        topic,
        experts[:, 0],
        wins / _REDRAWS,
        top.rows[:, 0].astype(np.int64),
        top.reward[:, 0],
        top.variance[:, 0],
        top.size[:, 0],
        top.cost[:, 0],
        np.where(rivalled, experts[:, second], -1),
        np.where(rivalled, top.reward[:, second], np.nan),
        top.cost[:, second],
        ~rivalled | (ahead & (np.minimum(top.rows[:, 0], top.rows[:, second]) > 1)),
    )


def differ(options: Options, cost_weight: float) -> bool:
    """Whether the net means of topics × experts differ by more than chance, topic by topic or over all: χ² tests at 5%."""
    from scipy import special

    weight, lead = _leads(options, cost_weight)
    known = weight > 0
    by_topic = (weight * lead**2).sum(), known.sum() - known.any(axis=1).sum()
    in_all = ratio((weight * lead).sum(axis=0) ** 2, weight.sum(axis=0)).sum(), known.any(axis=0).sum() - 1
    tests = [by_topic, in_all][: len(weight)]  # with one topic they are the same
    return any(freedom > 0 and special.chdtrc(freedom, found) < 0.05 / len(tests) for found, freedom in tests)


def differ_anywhere(options: Options, cost_weight: float) -> bool:
    """The same for any one referrer and topic, allowing for how many there are."""
    from scipy import special

    weight, lead = _leads(options, cost_weight)
    found, freedom = (weight * lead**2).sum(axis=-1), (weight > 0).sum(axis=-1) - 1
    chances = special.chdtrc(freedom[freedom > 0], found[freedom > 0])
    return bool((chances * len(chances) < 0.05).any())


def _leads(options: Options, cost_weight: float) -> tuple[np.ndarray, np.ndarray]:
    """The precision of each net mean, and its lead over the average of its rivals and itself."""
    net, weight = options.reward - cost_weight * options.cost, (options.size > 0) / (options.error + 1e-18)
    return weight, net - ratio((weight * net).sum(axis=-1), weight.sum(axis=-1))[..., None]
