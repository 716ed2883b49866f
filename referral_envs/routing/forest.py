"""What similar tasks say of each other: each expert's mean near a task, by `trees` and by `slopes`.

Every prediction is scored before its reward is learned from, and each of the two has as much say beside `skills` as its
predictions have earned. So useless features get none.
"""

import math
from typing import Any

import numpy as np

from referral_envs.routing.skills import padded
from referral_envs.routing.slopes import Slopes
from referral_envs.routing.trees import Trees

MEMORY = 8192
"""It remembers so many of the latest tasks."""
REFRESH, REGROW = 0.1, 0.4
"""The leaves are brought up to date, and the trees grown anew, whenever the tasks have grown by these shares at first. The
shares double by the 2,000th task, and go on rising."""
FIRST_SAY, SAY_COUNT = (0.6, 0.25, 0.1), 20.0
"""Where the three `weights` start, and 1 / the variance of that guess."""
HOPE, BOLDNESS = 0.15, 0.28
"""An untried expert is expected to do this share of the way from the usual reward to 1; and standard errors count so much."""
TREES, FITTED_TREES = 24, 64
"""How many there are, and how many for a router that was fitted to a table."""


class Forest:
    """One learner's. The topic is one more feature, and features may be added at a row's end."""

    def __init__(self, n_experts: int, seed: int, contrasts: bool = True) -> None:
        self.seed, self.n_trees, self.contrasts = seed, TREES, contrasts
        """With `contrasts`, only the differences between experts on a task matter, as far as those are known."""
        self.features = np.zeros((0, 1), np.float32)
        self.counts, self.sums = np.zeros((2, 0, n_experts), np.float32)
        """Tasks × experts: how many rewards there were, and their sum."""
        self.fresh: list[tuple[Any, ...]] = []
        """The arguments of `add` that are not learned yet."""
        self.seen = self.due = self.regrow = 0
        self.trees: Trees | None = None
        self.slopes = Slopes(*np.zeros((4, 0)))
        self.beliefs = np.zeros((0, 3, n_experts), np.float32)
        """Nodes × 3 × experts: the expert's mean; how much easier all found such tasks, as far as its own rewards do not
        show that; and 1 / its effective count."""
        self.scores, self.weights = np.zeros((3, 4)), np.array(FIRST_SAY)
        """The normal equations of how rewards have followed the trees, the slopes and that ease; and their solution."""
        self.noise = 0.1

    @classmethod
    def fitted(
        cls,
        features: np.ndarray,
        topics: np.ndarray,
        counts: np.ndarray,
        sums: np.ndarray,
        expected: np.ndarray,
        seed: int,
        contrasts: bool = True,
    ) -> "Forest":
        """From a table's tasks in a random order, which are learned in three lots so that the later ones are scored."""
        forest, n = cls(counts.shape[1], seed, contrasts), len(features)
        for lot in (slice(0, n // 2), slice(n // 2, 3 * n // 4), slice(3 * n // 4, n)):
            forest.n_trees, forest.regrow = FITTED_TREES if lot.stop == n else forest.n_trees, 0
            if len(topics[lot]):
                forest.learn(features[lot], topics[lot], counts[lot], sums[lot], expected[lot])
        return forest

    def add_expert(self) -> None:
        """Make room for one more, who is like an untried one."""
        self.counts, self.sums = (padded(each, (len(each), each.shape[1] + 1)) for each in (self.counts, self.sums))
        if self.trees is not None:
            self._refresh(self.trees)

    # Learning.

    def add(self, features: np.ndarray, topic: int, expert: int, reward: float, expected: float) -> None:
        """Note a reward, and the mean that was `expected` without features."""
        self.fresh.append((features.copy(), topic, expert, reward, expected))
        if self.seen + len(self.fresh) >= self.due:
            rows, *rest = zip(*self.fresh, strict=True)
            width, (topics, experts, rewards, means) = max(map(len, rows)), map(np.array, rest)
            counts, self.fresh = (experts[:, None] == np.arange(self.counts.shape[1])).astype(np.float32), []
            table = np.array([row if len(row) == width else padded(row, (width,), np.nan) for row in rows])
            self.learn(table, topics, counts, counts * rewards[:, None], means[:, None])

    def learn(
        self, features: np.ndarray, topics: np.ndarray, counts: np.ndarray, sums: np.ndarray, expected: np.ndarray
    ) -> None:
        """Learn from some tasks, with the count and the sum of each expert's rewards on each."""
        self.features = padded(self.features, (len(self.features), 1 + features.shape[1]), np.nan)
        features = self._inputs(features, topics)
        if self.trees is not None:
            self._score(self._predictions(features), counts, sums, expected)
        self.features, self.counts, self.sums = (
            np.concatenate([old, new], dtype=np.float32)[-MEMORY:]
            for old, new in ((self.features, features), (self.counts, counts), (self.sums, sums))
        )
        self.seen += len(features)
        growth = self.seen * (1 + self.seen / 2000)
        self.due = self.seen + min(int(REFRESH * growth), MEMORY // 2) + 1
        if self.trees is None or self.seen >= self.regrow:
            self.regrow = self.seen + min(int(REGROW * growth), 2 * MEMORY) + 3
            self.trees = self._grown()
        self._refresh(self.trees)

    def _grown(self) -> Trees:
        """Trees that part the tasks on which an expert does better than is usual for it from those on which it does worse."""
        usual = (self.sums.sum(axis=0) + 3 * self._usual()) / (self.counts.sum(axis=0) + 3)
        targets = (self.sums - self.counts * usual)[:, self.counts.any(axis=0)]
        random, width = np.random.RandomState([self.seed % 2**32, self.seen % 2**32]), self.features.shape[1]
        if self.counts.sum() < 1.5 * len(
            targets
        ):  # one reward for each task says too little to choose splits with care
            options = {"max_features": min(width, 8), "min_samples_leaf": 1 + (len(targets) > 500)}
            return Trees.grown(self.features, targets, self.n_trees, 1024, random, **options)
        targets -= self.contrasts * targets.mean(axis=1, keepdims=True)
        options = {"max_features": min(width, 64), "min_samples_leaf": 2}
        return Trees.grown(self.features, targets, self.n_trees, 2048, random, **options)

    def _usual(self) -> float:
        return float(self.sums.sum() + 1.2) / float(self.counts.sum() + 2)

    def _refresh(self, trees: Trees) -> None:
        centre = self._usual() + HOPE * (1 - self._usual())
        excess = self.sums - self.counts * centre
        self.noise = float((excess * excess).sum() + 0.2) / float(self.counts.sum() + 2)
        # Beside each expert's column there is one for all of them together, and one with no evidence.
        together = self.sums.sum(axis=1) - self.counts @ (
            (self.sums.sum(axis=0) + centre) / (self.counts.sum(axis=0) + 1)
        )
        counts = np.column_stack([self.counts, self.counts.sum(axis=1), 0 * together])
        mean, v = trees.posterior(self.features, counts, np.column_stack([excess, together, 0 * together]))
        self.beliefs = np.empty((len(v), 3, v.shape[1] - 2), np.float32)
        np.add(mean[:, :-2], centre, out=self.beliefs[:, 0])
        np.multiply(v[:, :-2], mean[:, -2:-1] / v[:, -1:], out=self.beliefs[:, 1])
        self.beliefs[:, 2] = v[:, :-2]
        self.slopes = Slopes.fitted(self.features[:, 1:], self.counts, self.sums, centre)

    def _score(self, predictions: np.ndarray, counts: np.ndarray, sums: np.ndarray, expected: np.ndarray) -> None:
        from scipy.optimize import nnls

        rows = np.concatenate([predictions, [sums / np.maximum(counts, 1e-9)]], dtype=float)
        rows[[0, 1, 3]] -= expected
        several = self.contrasts & (np.count_nonzero(counts, axis=1) > 1)[:, None]
        rows -= several * (rows * counts).sum(axis=2, keepdims=True) / counts.sum(axis=1, keepdims=True)
        self.scores += np.einsum("itk,jtk->ij", rows[:3] * counts, rows)
        prior = SAY_COUNT * self.noise * np.eye(3)
        root = np.linalg.cholesky(self.scores[:, :3] + prior)
        self.weights = nnls(root.T, np.linalg.solve(root, self.scores[:, 3] + prior @ FIRST_SAY))[0]
        self.weights /= [max(self.weights[:2].sum(), 1)] * 2 + [max(self.weights[2], 1)]

    # Predicting.

    def _inputs(self, features: np.ndarray, topics: Any) -> np.ndarray:
        inputs = np.full((*features.shape[:-1], self.features.shape[1]), np.nan, np.float32)
        inputs[..., 0], inputs[..., 1 : 1 + features.shape[-1]] = topics, features[..., : inputs.shape[-1] - 1]
        return inputs

    def _predictions(self, inputs: np.ndarray) -> np.ndarray:
        """3 × tasks × experts: what the `weights` apply to."""
        assert self.trees is not None
        total = self.trees.members(inputs) @ self.beliefs.reshape(len(self.beliefs), -1)
        own, easier, _ = total.reshape(len(inputs), 3, -1).transpose(1, 0, 2) / self.trees.starts[1]
        return np.array([own, self.slopes.means(inputs[:, 1:]), easier])

    def means(self, features: np.ndarray, topic: int, mean: np.ndarray) -> np.ndarray:
        """Tasks × experts, from each expert's `mean` on the tasks' topic."""
        if self.trees is None:
            return np.tile(mean, (len(features), 1))
        lots = np.array_split(self._inputs(features, topic), len(features) // MEMORY + 1)
        found = [np.tensordot(self.weights, self._predictions(lot), 1) for lot in lots]
        return (1 - self.weights[:2].sum()) * mean + np.vstack(found)

    def index(self, features: np.ndarray, topic: int, index: Any, time_left: float) -> Any:
        """Each expert's index on one task, from its index on the topic. With no time left, a mean gives a mean."""
        if self.trees is None:
            return index
        inputs, (trees, slopes, ease) = self._inputs(features, topic), self.weights.tolist()
        leaves = self.trees.leaves(inputs)
        (own, easier, v), n = np.add.reduce(self.beliefs.take(leaves, axis=0)), len(leaves)
        bonus = (trees + slopes) * BOLDNESS * math.sqrt(self.noise * time_left / n) * np.sqrt(v)
        near = trees / n * own + slopes * self.slopes.means(inputs[1:]) + ease / n * easier
        return (1 - trees - slopes) * index + near + bonus
