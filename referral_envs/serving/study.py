"""From a table or a log to who should get what, what that gains, and a fitted router: what `referral-envs route` does."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from referral_envs.core.errors import InputError
from referral_envs.experts import aslib
from referral_envs.routing import means
from referral_envs.routing.advice import Advice
from referral_envs.routing.gap import Gap, par10
from referral_envs.routing.routes import differ
from referral_envs.routing.sample import MISS, QUALITY
from referral_envs.serving import pacing
from referral_envs.serving.heldout import HeldOut, Score, Scorer, best_single, choose, folds_of
from referral_envs.serving.options import read
from referral_envs.serving.router import Router

ROUTER, SINGLE, ONE_TRY, MIXTURE = "router", "best-single", "router, one try", "random mixture"
CLOSE = 0.005
"""Within this share of the range of rewards, a policy is about as good as the best expert."""


@dataclass(frozen=True)
class Gain:
    """How much better one policy is than another, in the user's units, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Saving:
    """The cheapest router that is within a `margin` of the best expert, beside the cheapest single expert that is."""

    margin: float
    reward: float
    cost: float
    expert: str
    expert_cost: float
    over_mixture: Gain
    """Against the best random mixture of experts that costs as much."""


class Study:
    """docs/router.md describes the tables. Every figure but those of `routes` is from tasks that were held out."""

    def __init__(self, source: Any, **keywords: Any) -> None:
        self.table, self._choices, self.options = table, choices, options = read(source, keywords)
        self.checker = keywords.get("checker")
        if table.cost is None and (options.cost_weight or options.max_cost):
            raise InputError(f"{'max_cost' if options.max_cost else 'cost_weight'} needs a cost column in the table")
        if len(table.sample.task_group) < 2:
            raise InputError("the table has only one task, so none can be held out")
        folds = aslib.read_folds(source, table.tasks)
        self.own_folds, seed, k = folds is not None, options.seed or 0, len(table.experts)
        folds = folds_of(table.sample, seed) if folds is None else folds
        self.n_folds, self._weight = len(np.unique(folds)), options.cost_weight / abs(table.span)
        self.router = Router.of(choices, options)
        self._held = HeldOut(choices, folds, seed, k, self._weight, options.max_cost)
        self._score, self._charged = Scorer(choices.sample), choices.charged.answers.cell_means
        self._price, self._paced = self._price_for(None), options.max_cost is not None
        if options.max_cost is not None:
            self.router.state.pacer = pacing.Pacer.at(options.max_cost, self._price - self._weight)
        self._contested = self._score.contested(self._price) | (table.features is not None)

        chosen = {ROUTER: self._held.routed(self._price, None, self._paced), SINGLE: self._held.single}
        chosen |= {ONE_TRY: self._held.routed(self._price_for(k), k, self._paced)} if len(choices.experts) > k else {}
        scores = {name: self._score(each, None if name == SINGLE else self._charged) for name, each in chosen.items()}
        self.routes = self._routes()
        single = best_single(choices.sample, k, self._weight, options.max_cost)
        covered = np.bincount(single, table.sample.topic_weights)
        self.single, self.covers = table.experts[covered.argmax()], float(covered.max())
        """The best single expert by the whole table, and its share of the tasks. The next best has the rest."""
        rivals = scores | {SINGLE: self._score(single[table.sample.task_group])}
        self.rival = self._row(rivals[SINGLE])
        """The figures that the gain is against. The folds' own picks would do too badly where experts are close."""
        self.told_apart = k == 1 or differ(Advice(table.sample, self._weight).by_topic(), self._weight)
        self.gains = {name: self._gain(scores[ROUTER], score) for name, score in rivals.items() if name != ROUTER}
        self.gains[SINGLE] = (
            replace(  # that expert was picked with hindsight, so the gain may be as high as over the folds' picks
                self.gains[SINGLE], high=max(self.gains[SINGLE].high, self._gain(scores[ROUTER], scores[SINGLE]).high)
            )
        )
        self.shares = pd.Series(
            np.bincount(chosen[ROUTER], choices.sample.task_shares, len(choices.experts)), choices.experts
        )
        self.policies = self._policies(scores, chosen)
        self.frontier, self.mixtures, self.savings = pd.DataFrame(), pd.DataFrame(), list[Saving]()
        if table.cost is not None and table.cost.any():
            self._weigh_costs(scores[ROUTER])

    def _routed(self, price: float) -> Score:
        return self._score(self._held.routed(price), self._charged)

    def _price_for(self, n_experts: int | None) -> float:
        """The price of cost at which routing among the first so many keeps to any `max_cost`."""

        def cost_at(more: float) -> float:
            return self._score(self._held.routed(self._weight + more, n_experts, paced=True)).cost

        return self._weight + (pacing.lowest_price(self.options.max_cost, cost_at) if self.options.max_cost else 0.0)

    def _variance(self, errors: np.ndarray, doubts: np.ndarray) -> float:
        """Where the choice is contested, each fold's luck also shapes the others' routes, which up to doubles the variance."""
        return float(errors**2 @ (1 + self._contested) * len(errors) / (len(errors) - 1) + doubts.sum() ** 2)

    def _row(self, score: Score) -> dict[str, float]:
        table, size = self._choices, np.array(float(len(score.reward_errors)))
        variance = np.array(self._variance(score.reward_errors, score.doubts))
        low, high = table.interval(np.array(score.reward), variance, size).ravel().tolist()
        rewards = {"reward": table.in_units(score.reward), "reward_low": low, "reward_high": high}
        return rewards | {"cost": score.cost, "net": table.in_units(score.reward - self._weight * score.cost)}

    def _gain(self, one: Score, other: Score) -> Gain:
        from scipy import special

        errors = one.reward_errors - other.reward_errors - self._weight * (one.cost_errors - other.cost_errors)
        value, n = one.reward - other.reward - self._weight * (one.cost - other.cost), len(errors)
        variance = self._variance(errors, (one.doubts + other.doubts) * (one.doubts != other.doubts))
        half = special.stdtrit(n - 1, 0.975) * np.sqrt(variance + (value != 0) * (np.ptp(self.table.reward) / n) ** 2)
        return Gain(*(abs(self.table.span) * np.array([value, value - half, value + half])).tolist())

    def _routes(self) -> pd.DataFrame:
        """By the whole table: a row for each topic."""
        table, found, sample = self._choices, self._score.means, self._choices.sample
        worth, cost, where = self.router.state.worths(table, np.arange(len(sample.task_group)))
        chosen, topics = choose(worth, cost, where, self._price, self._paced), np.arange(len(table.topics))
        counts, net = np.zeros((2, *sample.shape))
        np.add.at(counts, (sample.task_group, chosen), sample.arrivals)
        topic_of = np.zeros(len(worth), np.int64)
        topic_of[where] = sample.task_group
        np.add.at(net, topic_of, worth - self._price * cost)
        first, second = np.lexsort((-net, -counts)).T[[0, min(1, len(table.experts) - 1)]]
        names, cell = np.array(table.experts, object), (topics, first)
        low, high = table.interval(found.reward[cell], found.variance[cell], found.size[cell])
        rivalled = sample.offered[topics, second] & (first != second)
        columns = {"topic": table.topics, "expert": names[first], "share": counts[cell] / counts.sum(axis=1)}
        columns |= {"reward": table.in_units(found.reward[cell]), "reward_low": low, "reward_high": high}
        columns |= {
            "cost": found.cost[cell],
            "rows": found.rows[cell],
            "runner_up": np.where(rivalled, names[second], None),
        }
        columns["runner_up_reward"] = np.where(rivalled, table.in_units(found.reward[topics, second]), np.nan)
        return pd.DataFrame(columns).drop(columns=["share"] * (table.features is None and not self._paced))

    def _policies(self, scores: dict[str, Score], chosen: dict[str, np.ndarray]) -> pd.DataFrame:
        table, sample = self.table, self.table.sample
        experts = table.means().rename(columns=lambda name: name.replace("mean", "reward").replace("expert", "name"))
        experts["cost"] = experts.get("cost", 0.0)
        experts["net"] = experts["reward"] - self._weight * table.span * experts["cost"]
        experts["covers"] = (sample.topic_weights @ sample.offered)[sample.offered.any(axis=0)].round(12)
        rows = pd.DataFrame({"name": name, **self._row(score), "covers": 1.0} for name, score in scores.items())
        gap = (
            None
            if self.checker is not None
            else Gap.of(sample, self._weight, table.timed and table.solved_at is None and not self._weight)
        )
        if gap is not None and table.weighting == "tasks" and self.options.max_cost is None:
            plain, charged = (each.reshape(*gap.values.shape, 4) for each in (sample.answers.cell_means, self._charged))
            tasks = np.arange(len(plain))
            routed = np.array(
                [(plain if name == SINGLE else charged)[tasks, each].mean(axis=0) for name, each in chosen.items()]
            )
            for frame, found in ((rows, routed), (experts, plain.mean(axis=0))):
                if gap.timed:
                    frame["par10"] = table.cutoff * par10(found[:, QUALITY], found[:, MISS])
                if (closed := gap.closed(gap.value(*found.T[:3]), tasks, np.array([len(tasks)]))) is not None:
                    frame["gap_closed"] = closed
        experts = experts.sort_values("net", ascending=table.span < 0, kind="stable").drop(columns="rows")
        return pd.concat([rows.assign(kind="policy"), experts.assign(kind="expert")], ignore_index=True)

    def _weigh_costs(self, router: Score) -> None:
        """The frontier over prices of cost, the experts' mixtures, and what the first saves."""
        table, n_tasks = self.table, len(self.table.sample.task_group)
        everywhere = np.flatnonzero(table.sample.offered[table.sample.topic_weights > 0].all(axis=0))
        found = means.overall(table.sample, means.by_group(table.sample))
        dearest, cheapest = self._held.cost.max(), self._held.cost[self._held.cost > 0].min(initial=np.inf)
        prices = np.unique([0.0, self._price, *np.geomspace(1e-3 / dearest, 10 / max(cheapest, 1e-6 * dearest), 80)])
        distinct = {pacing.best(self._held.worth, self._held.cost, price).tobytes(): price for price in prices[::-1]}
        points = pd.DataFrame(
            {"cost_weight": price * abs(table.span), **self._row(self._routed(price))} for price in distinct.values()
        )
        self.frontier = points.drop(columns="net").sort_values("cost", kind="stable", ignore_index=True)
        if not len(everywhere):
            return
        corners = everywhere[_hull(found.cost[0, everywhere], found.reward[0, everywhere])]
        reward, cost = found.reward[0], found.cost[0]
        self.mixtures = pd.DataFrame(
            {
                "expert": np.array(table.experts)[corners],
                "cost": cost[corners],
                "reward": table.in_units(reward[corners]),
            }
        )

        def over_mixture(score: Score) -> Gain:
            place = np.interp(score.cost, cost[corners], np.arange(len(corners)))
            cheaper, dearer = (self._score(np.full(n_tasks, corners[int(each)])) for each in (place, np.ceil(place)))
            mixture = cheaper.mixed(dearer, place % 1)
            return self._gain(score, mixture._replace(cost=score.cost, cost_errors=score.cost_errors))

        self.gains[MIXTURE] = over_mixture(router)
        scaled = (self.frontier["reward"] - table.reward_range[0]) / table.span
        for margin in (0.0, CLOSE):
            enough = reward[corners[-1]] - margin - 1e-12
            expert = min(everywhere[reward[everywhere] >= enough], key=cost.__getitem__)
            for _, point in self.frontier[scaled >= enough].head(1).iterrows():
                gain = over_mixture(self._routed(point["cost_weight"] / abs(table.span)))
                found_at = margin * abs(table.span), point["reward"], point["cost"]
                self.savings.append(Saving(*found_at, table.experts[expert], cost[expert], gain))


def _hull(cost: np.ndarray, reward: np.ndarray) -> list[int]:
    """The experts whose random mixtures no others beat, from the cheapest to the best."""
    corners = [int(np.lexsort((-reward, cost))[0])]
    while len(better := np.flatnonzero(reward > reward[corners[-1]])):
        slopes = (reward[better] - reward[corners[-1]]) / np.maximum(cost[better] - cost[corners[-1]], 1e-300)
        corners.append(int(better[slopes.argmax()]))
    return corners
