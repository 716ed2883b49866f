"""Many ridge regressions on one kind of input, each updated one observation at a time."""

import numpy as np

from referral_envs.toolkit import Struct, dot


class Ridge(Struct):
    """The input x is a topic's indicator, then 1, then the features, centred and scaled to a length of about 1.

    With A = λI + Σ x xᵀ, a model keeps its weights and the upper triangle of I / λ − A⁻¹, row by row. Both start at 0.
    Only one topic's indicator is set, so a prediction does not take longer with more topics.
    """

    def __init__(self, n_models: int, n_topics: int, n_features: int, penalty: float) -> None:
        self.n_topics = n_topics if n_topics > 1 else 0
        self.size, self.prior_variance = self.n_topics + 1 + n_features, 1 / penalty
        self.scale = np.sqrt(12 / max(n_features, 1))
        self.weights = np.zeros((n_models, self.size))
        self.learned = np.zeros((n_models, self.size * (self.size + 1) // 2))
        self.x, self.gain = np.zeros((2, self.size))
        self.products = np.zeros((1 + n_features) * (2 + n_features) // 2)
        """What the triangle's rows after the topics' are multiplied by."""
        self.topic, self.length = 0, 0.0

    def start_of(self, row: int) -> int:
        """Where a row of the triangle starts."""
        return row * self.size - row * (row - 1) // 2

    def look_at(self, topic: int, features: np.ndarray) -> None:
        """Set the input."""
        x, first = self.x, self.n_topics
        if first:
            x[self.topic], self.topic = 0.0, topic
            x[topic] = 1.0
        x[first] = 1.0
        for place in range(self.size - first - 1):
            x[first + 1 + place] = (np.float64(features[place]) - 0.5) * self.scale
        self.length = dot(x[first:], x[first:]) + (first > 0)

    def expect_variances(self) -> None:
        """Call this once for an input, before any `variance`."""
        x, start = self.x[self.n_topics :], 0
        for row in range(len(x)):
            products, rest, twice = self.products[start:], x[row:], 2 * x[row]
            for place in range(len(rest)):
                products[place] = twice * rest[place]
            products[0] /= 2
            start += len(rest)

    def mean(self, model: int) -> float:
        """θᵀx."""
        weights, first = self.weights[model], self.n_topics
        return dot(weights[first:], self.x[first:]) + (weights[self.topic] if first else 0.0)

    def variance(self, model: int) -> float:
        """xᵀA⁻¹x."""
        learned, first = self.learned[model], self.n_topics
        known = dot(learned[self.start_of(first) :], self.products)
        if first:
            row = learned[self.start_of(self.topic) : self.start_of(self.topic + 1)]
            known += row[0] + 2 * dot(row[first - self.topic :], self.x[first:])
        return max(self.length * self.prior_variance - known, 0.0)

    def update(self, model: int, target: float) -> None:
        """Count an observation at the input, by the Sherman–Morrison formula."""
        x, gain, learned, weights = self.x, self.gain, self.learned[model], self.weights[model]
        for place in range(self.size):
            gain[place] = x[place] * self.prior_variance
        for row in range(self.size):  # the gain becomes A⁻¹x
            cells, rest = learned[self.start_of(row) : self.start_of(row + 1)], gain[row:]
            gain[row] -= dot(cells, x[row:])
            for place in range(1, len(rest) if x[row] else 0):
                rest[place] -= cells[place] * x[row]
        shrink, error = 1 / (1 + dot(gain, x)), target - self.mean(model)
        for row in range(self.size):
            cells, rest, step = learned[self.start_of(row) :], gain[row:], gain[row] * shrink
            weights[row] += step * error
            for place in range(len(rest)):
                cells[place] += step * rest[place]

    def clear(self, model: int) -> None:
        """Forget all that a model has seen."""
        self.weights[model], self.learned[model] = 0.0, 0.0
