"""The bridge from the compiled agent to its forests, which are plain Python: one for each seat that has met a task."""

import numpy as np

from referral_envs import Feedback, Spec, Turn
from referral_envs.routing.forest import Forest
from referral_envs.toolkit import Callback, Pending, Struct, call_python

WIDTH, TIME_LEFT, ACTION, REWARD = range(4)


class _Forests:
    """It works on arrays that it shares with the agent."""

    def __init__(self, features: np.ndarray, numbers: np.ndarray, row: np.ndarray, seed: int) -> None:
        self.features, self.numbers, self.row, self.seed = features, numbers, row, seed
        self.by_seat: dict[int, Forest] = {}

    def of(self, seat: int) -> tuple[Forest, np.ndarray, np.ndarray]:
        """A seat's forest, and the index and the mean of each of its slots."""
        width = int(self.numbers[WIDTH])
        forest = self.by_seat.get(seat) or self.by_seat.setdefault(seat, Forest(width, self.seed + seat))
        while forest.counts.shape[1] < width:
            forest.add_expert()
        return forest, self.row[0, :width], self.row[1, :width]

    def adjust(self, seat: int, topic: int) -> float:
        forest, index, _ = self.of(seat)
        index[:] = forest.index(self.features, topic, index, self.numbers[TIME_LEFT])
        return 0.0

    def learn(self, seat: int, topic: int) -> float:
        (forest, _, mean), action = self.of(seat), int(self.numbers[ACTION])
        forest.add(self.features, topic, action, self.numbers[REWARD], mean[action])
        return 0.0


class Similar(Struct):
    """`row` holds the index and the mean of each of a seat's slots, of which the first `width` may be filled."""

    def __init__(self, spec: Spec, row: np.ndarray, seed: int) -> None:
        self.pending = Pending(spec.n_features, max(1024, 4 * spec.n_seats))
        self.features, self.numbers = np.zeros(spec.n_features, np.float32), np.zeros(4)
        forests = _Forests(self.features, self.numbers, row, seed)
        self.adjusts, self.learns = Callback(forests.adjust), Callback(forests.learn)

    def adjust(self, turn: Turn, width: int) -> None:
        """Change the indices by what similar tasks suggest."""
        self.pending.put(turn.id, turn.features)
        self.take(turn.features)
        self.numbers[WIDTH], self.numbers[TIME_LEFT] = width, turn.time_left
        call_python(self.adjusts, turn.seat, turn.context)

    def learn(self, feedback: Feedback, width: int) -> None:
        """The means must not have counted this reward yet."""
        row = self.pending.find(feedback.id)
        if row >= 0:
            self.take(self.pending.features[row])
            self.numbers[WIDTH], self.numbers[ACTION], self.numbers[REWARD] = width, feedback.action, feedback.reward
            call_python(self.learns, feedback.seat, feedback.context)

    def take(self, features: np.ndarray) -> None:
        for place in range(len(self.features)):
            self.features[place] = features[place]
