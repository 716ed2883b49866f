"""A ridge regression for each expert. Trees are slow to see many small effects that add up, and this is not."""

from typing import NamedTuple

import numpy as np

PENALTY, SHARED = 2.0, 0.7
"""The ridge's λ for each feature; and how much of it is waived for what all the experts' slopes have in common."""


class Slopes(NamedTuple):
    """A feature is scaled so that its middle 80% spans 2.5 around 0, and then kept within ±2. A missing one is 0."""

    middle: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    """Features × experts."""
    level: np.ndarray

    @classmethod
    def fitted(cls, features: np.ndarray, counts: np.ndarray, sums: np.ndarray, centre: float) -> "Slopes":
        """`counts` and `sums` are tasks × experts. An expert with no rewards is expected to earn `centre`."""
        from scipy.sparse.linalg import LinearOperator, cg

        sample = np.sort(features[-512:], axis=0)  # NaN comes last
        places = np.outer([0, 0.1, 0.5, 0.9, 1], np.count_nonzero(~np.isnan(sample), axis=0) - 1).round().astype(int)
        least, low, middle, high, most = np.nan_to_num(np.take_along_axis(sample, places, axis=0)).astype(float)
        width = np.where(high > low, high - low, most - least)
        scale = 2.5 / np.where(width > 0, width, np.inf)
        found = cls(middle, scale, np.zeros(0), np.zeros(0))
        x = np.hstack([found.scaled(features), np.ones((len(features), 1))], dtype=np.float32)
        shape = x.shape[1], counts.shape[1]
        penalty = np.append(np.full(len(scale), PENALTY * max(int(np.count_nonzero(scale)), 1)), 1).astype(np.float32)[
            :, None
        ]

        def normal(flat: np.ndarray) -> np.ndarray:
            weights = flat.reshape(shape)
            common = weights.sum(axis=1, keepdims=True) * np.float32(SHARED / shape[1])
            common[-1] = 0
            return (x.T @ (counts * (x @ weights)) + penalty * (weights - common)).ravel()

        diagonal, size = (counts.sum(axis=0) + penalty).ravel(), (shape[0] * shape[1],) * 2
        system, hint = (LinearOperator(size, each, dtype=np.float32) for each in (normal, lambda flat: flat / diagonal))
        weights = cg(system, (x.T @ (sums - counts * centre)).ravel(), rtol=0.03, maxiter=12, M=hint)[0].reshape(shape)
        return found._replace(weights=weights[:-1].astype(float), level=centre + weights[-1])

    def scaled(self, features: np.ndarray) -> np.ndarray:
        """One task's, or a row for each of several."""
        x = (features - self.middle) * self.scale
        x[np.isnan(x)] = 0
        return np.minimum(np.maximum(x, -2, out=x), 2, out=x)

    def means(self, features: np.ndarray) -> np.ndarray:
        """Each expert's."""
        return self.scaled(features[..., : len(self.scale)]) @ self.weights + self.level
