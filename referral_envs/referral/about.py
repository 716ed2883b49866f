"""What results keep of a table: the advice with its evidence, and in words what the figures assume."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from referral_envs.referral.config import ReferralConfig
from referral_envs.routing.advice import Advice
from referral_envs.routing.gap import Gap
from referral_envs.routing.logs import out_of_reach
from referral_envs.routing.means import rewards
from referral_envs.routing.routes import differ, differ_anywhere, routes

if TYPE_CHECKING:
    from referral_envs.experts.table import ResultTable

_ALIKE = "The experts cannot be told apart: they differ by no more than chance would have it. More tasks might tell."


def described(config: ReferralConfig, table: "ResultTable") -> dict[str, Any]:
    """All that is kept of a user's table."""
    advice = Advice(table.sample, config.cost_weight / abs(table.span))
    about = advised(config, table, advice) | {
        "reward_range": list(table.reward_range),
        "experts": _plain(table.means()),
        "doubt": _doubt(table, advice),
    }
    return about | {"notes": [*_notes(config, table, advice), *[_ALIKE] * (not about["told_apart"])]}


def advised(config: ReferralConfig, table: "ResultTable", advice: Advice | None = None) -> dict[str, Any]:
    """The columns of `Results.routes`, in the user's units, and whether the experts can be told apart."""
    advice = advice or Advice(table.sample, config.cost_weight / abs(table.span))
    links = np.arange(config.n_experts)[None] if config.router else config.known_links
    assert links is not None
    links = links if links.size else np.full((len(links), 1), -1)
    untried = not config.tries_first
    options = advice.among(links) if untried else advice.after_failure(links)
    apart = config.n_experts == 1 or differ(advice.by_topic(), advice.cost_weight)
    apart = apart or (not untried and differ_anywhere(options, advice.cost_weight))
    found = routes(options, links, advice.cost_weight)
    seats, names = np.array(config.seat_names, object), np.array([*table.experts, None], object)
    low, high = table.interval(found.reward, found.variance, found.size)
    columns = {
        "expert": seats[found.referrer + config.n_experts * config.router],
        "topic": np.array(table.topics, object)[found.topic],
        "refer_to": names[found.expert],
        "agreement": found.agreement,
        "rows": found.rows,
        "mean": table.in_units(found.reward),
        "mean_low": low,
        "mean_high": high,
    }
    columns |= {"cost": found.cost} if config.has_costs else {}
    columns |= {"net": table.in_units(found.reward - advice.cost_weight * found.cost)} if config.cost_weight else {}
    runner_up = {"runner_up": names[found.runner_up], "runner_up_mean": table.in_units(found.runner_up_reward)}
    if config.cost_weight:
        runner_up["runner_up_net"] = table.in_units(found.runner_up_reward - advice.cost_weight * found.runner_up_cost)
    clear = found.clear & (apart | (found.runner_up < 0))
    return {"routes": _plain(columns | runner_up | {"clear": clear}), "told_apart": apart}


def ends(gap: Gap | None, table: "ResultTable") -> dict[str, Any]:
    """The two ends of the gap over the whole table, in the user's units. Neither pays for features."""
    if gap is None:
        return {}
    means = gap.values.mean(axis=0)
    values = np.array([means.max(), gap.values.max(axis=1).mean()])
    single, best = (-values * table.cutoff if gap.timed else table.in_units(values)).tolist()
    metric = "par10" if gap.timed else "net" if gap.cost_weight else "reward"
    return {"gap": {"metric": metric, "tasks": len(gap.values), "single": single, "best": best}}


def _doubt(table: "ResultTable", advice: Advice) -> float:
    """The standard error of a reward in [0, 1] that no split of the table can show, since every split shares it.

    It comes from correcting the advised experts' means, and from outcomes too rare for so few tasks to have shown.
    """
    sample = table.sample
    doubts = advice.means.doubt + out_of_reach(sample) / 2
    routed = doubts[np.arange(len(doubts)), advice.by_topic().score.argmax(axis=1)]
    corrected = max(sample.topic_weights @ each for each in (routed, doubts[:, advice.single().argmax()]))
    return float(np.hypot(corrected, 1.5 * np.ptp(table.reward) / (sample.arrivals.sum() + 1)))


def _plain(columns: Any) -> dict[str, list[Any]]:
    """Columns as JSON, with null for NaN."""
    return {name: [cell if cell == cell else None for cell in values.tolist()] for name, values in columns.items()}


def _notes(config: ReferralConfig, table: "ResultTable", advice: Advice) -> Iterator[str]:
    """The heading of the results."""
    from referral_envs.experts.notes import assumptions

    yield from table.reading
    yield from _protocol(config, table, advice)
    yield from assumptions(table, config.cost_weight)
    if not table.has_accuracy:
        failure = f" Until then only a reward of {table.reward_range[0]:g} is a failure." * (config.n_tries > 1)
        yield f"Rewards are graded, so there is no accuracy: set solved_at to say which count as solved.{failure}"


def _protocol(config: ReferralConfig, table: "ResultTable", advice: Advice) -> Iterator[str]:
    tries_first, tries = config.tries_first, config.n_tries
    if config.in_one_pass:
        yield f"One pass: {config.horizon:,} tasks arrive once each, and every figure is over all the tasks so far."
    if table.features is not None:
        count = f"{config.n_features:,} feature" + "s" * (config.n_features > 1)
        yield f"Agents see {count}, and regret is against the best expert on each very task."
    if table.features is not None and table.features.seconds is not None:
        yield f"Working out the features adds {table.features.seconds.mean():.3g} to the mean run time of every agent."
    start = "a random expert tries each task first" if tries_first else "a dispatcher chooses who tries each task"
    start = "a random expert passes each task on untried" if config.always_refer and not config.router else start
    if tries == 1:
        yield f"One try: {start}, and the first answer stands."
        return
    answers, sample = table.sample.answers, table.sample
    if table.has_accuracy:
        solved = replace(answers, reward=(answers.reward > answers.solved_above).astype(float))
        sample = replace(sample, answers=solved)
    first = rewards(sample) * sample.offered
    first = first.mean(axis=1) if tries_first else first[np.arange(len(first)), advice.by_topic().score.argmax(axis=1)]
    value = sample.topic_weights @ first
    figure = f"accuracy would be {value:.1%}" if table.has_accuracy else f"reward would be {table.in_units(value):.3g}"
    yield f"A cascade: {start}, and a failed task is referred on, for up to {tries} tries in all."
    checker = "That assumes a perfect checker, which catches every failure at no cost."
    if any(config.checker):
        checker = (
            "The checker accepts {:.4g}% of wrong answers and rejects {:.4g}% of right ones; the routes assume neither."
        )
        checker = checker.format(*(100 * chance for chance in config.checker))
    yield f"{checker} If no failure were ever caught, {'with the advised expert asked first, ' * (not tries_first)}{figure}."
    if not sample.shared:
        yield "The rows do not show who fails the same tasks, so failures are taken as independent. That flatters a cascade."
