"""The features of decisions whose feedback is still to come."""

import numpy as np

from referral_envs._jit.struct import Struct


class Pending(Struct):
    """Keeps those of the latest `size` decisions, by their ids."""

    def __init__(self, n_features: int, size: int) -> None:
        self.features = np.zeros((size if n_features else 1, n_features), np.float32)
        self.ids, self.count = np.zeros(len(self.features), np.int64), 0

    def put(self, id: int, features: np.ndarray) -> None:
        """Note a turn's features."""
        row = self.count % len(self.ids)
        self.ids[row], self.count = id, self.count + 1
        for place in range(self.features.shape[1]):
            self.features[row, place] = features[place]

    def find(self, id: int) -> int:
        """The row of `features` that a decision has, or −1 if it was never `put` or is too old. With no features, 0."""
        if self.features.shape[1] == 0:
            return 0
        for age in range(min(self.count, len(self.ids))):
            row = (self.count - 1 - age) % len(self.ids)
            if self.ids[row] == id:
                return row
        return -1
