"""Formulas, choices and sparse products against NumPy: compiled, and in their Python form, which must agree exactly."""

import numpy as np
import pytest

from referral_envs import InputError
from referral_envs.toolkit import (
    Ranking,
    RewardStats,
    Stream,
    Struct,
    TransitionCounts,
    argmax,
    entry,
    fill,
    find,
    leaders,
    rank,
)


def formulas(x, y):
    return (
        (2 * x - y / 3 + 1) * -x,
        np.sqrt(x) + np.log(x) * np.log10(y),
        np.exp(-x) + x**2 + x**0.5 + y**-1 + y**1.7,
        np.where((x > y) | ~(y <= 1) & (x != 2), np.minimum(x, 3), np.maximum(np.floor(y), np.ceil(np.abs(-x)))),
        (x > 1) * 0.1 + (-np.minimum(y, 50)) ** 5 + 2 ** np.minimum(x, 9),
    )


class Both(Struct):
    """`work` is plain Python when Python calls it, and `compiled` is the same compiled."""

    def __init__(self, **fields):
        vars(self).update(fields)

    @entry
    def compiled(self) -> float:
        return self.work()


class Formulas(Both):
    def work(self):
        out = self.out
        fill((out[0], out[1], out[2], out[3], out[4]), formulas, (self.x, self.y))


@pytest.mark.parametrize("size", [3, 16, 4099])
def test_a_formula_gives_what_it_gives_on_arrays(size):
    x, y = np.exp(np.random.default_rng(0).uniform(-12, 12, (2, size))).astype(np.float32)
    x[:3] = 0, -1, np.inf
    memory = np.full((2, 5, size + 1), 7, np.float32)
    Formulas(x=x, y=y.astype(float), out=memory[0, :, :-1]).compiled()
    Formulas(x=x, y=y.astype(float), out=memory[1, :, :-1]).work()
    np.testing.assert_array_equal(*memory)
    assert (memory[..., -1] == 7).all()
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(memory[0, :, :-1], formulas(x.astype(float), y.astype(float)), rtol=2e-5, atol=2e-4)


def test_arrays_of_different_lengths_are_refused():
    uneven = Formulas(x=np.ones(20), y=np.ones(19), out=np.zeros((5, 20)))
    for run in (uneven.work, uneven.compiled):
        with pytest.raises(ValueError, match="same length"):
            run()


class Choices(Both):
    def work(self):
        for row in range(len(self.chosen)):
            self.chosen[row] = argmax(self.scores[row], self.masks[row], self.random)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("width", [1, 10, 48, 64, 65, 203])
def test_argmax_takes_a_best_allowed_action(width, dtype):
    dice = np.random.default_rng(width)
    scores = dice.integers(4, size=(300, width)).astype(dtype) + (0 if dtype is np.float32 else 2**40)
    if dtype is not np.int64:
        scores[dice.random(scores.shape) < 0.02], scores[:20] = np.nan, -np.inf
    masks = (dice.random(scores.shape) < dice.random((300, 1))).astype(np.int8)
    masks[np.arange(300), dice.integers(width, size=300)] = 1
    runs = [Choices(scores=scores, masks=masks, chosen=np.zeros(300, int), random=Stream("test")) for _ in range(2)]
    runs[0].compiled(), runs[1].work()
    np.testing.assert_array_equal(runs[0].chosen, runs[1].chosen)
    for row, mask, action in zip(np.nan_to_num(scores, nan=np.inf, neginf=-np.inf), masks, runs[0].chosen, strict=True):
        assert mask[action] and row[action] == row[mask == 1].max()
    masks[7] = 0
    with pytest.raises(ValueError, match="allows no action"):
        runs[0].compiled()


class Chooser(Struct):
    def __init__(self, links):
        self.ranking, self.mask, self.stats = (
            Ranking((1, 1, len(links))),
            np.zeros(len(links), np.int8),
            RewardStats((1, 1, 1)),
        )
        self.random, self.twins = Stream("test"), Stream("test")
        self.ranking.relink(links[None])

    @entry
    def choose(self, action: int, score: float) -> tuple[int, int]:
        self.ranking.set(0, 0, action, score)
        return self.ranking.best(0, 0, self.mask, self.random), argmax(self.ranking.scores[0, 0], self.mask, self.twins)

    @entry
    def add(self, times: int, reward: float) -> None:
        for _ in range(times):
            self.stats.update(0, 0, 0, reward)


@pytest.mark.parametrize("width", [10, 48, 208])
def test_a_ranking_chooses_as_a_full_scan_does(width):
    dice = np.random.default_rng(width)
    linked = dice.random(width) < 0.6
    chooser, chosen = Chooser(linked - 1), 0
    for _ in range(3000):
        away = dice.choice(np.flatnonzero(linked)) if dice.random() < 0.5 else chosen
        chooser.mask[:] = linked & ((np.arange(width) != away) | (dice.random() < 0.7))
        chosen, scanned = chooser.choose(
            chosen if dice.random() < 0.7 else dice.integers(width), dice.integers(-3, 40) / 4
        )
        assert chosen == scanned
    with pytest.raises(IndexError):
        chooser.choose(width, 1.0)


def test_counts_stay_exact_past_2_to_the_24():
    chooser = Chooser(np.ones(16, int))
    chooser.add(2**24 + 5, 0.5)
    assert chooser.stats.sums.ravel().tolist() == [2**24 + 5, (2**24 + 5) / 2, (2**24 + 5) / 4]


class Searches(Both):
    def work(self):
        for value in range(len(self.found)):
            self.found[value, 0], self.found[value, 1] = find(self.row, value), rank(self.ascending, value)
        leaders(self.scores, self.leaders)


@pytest.mark.parametrize("size", [1, 15, 16, 17, 100])
@pytest.mark.parametrize("how", ["work", "compiled"])
def test_searches(size, how):
    dice = np.random.default_rng(size)
    row, scores = dice.integers(1, 30, size), dice.integers(5, size=(4, size)).astype(np.float32)
    run = Searches(
        row=row,
        ascending=np.sort(row).astype(np.float32),
        scores=scores,
        found=np.zeros((32, 2)),
        leaders=np.zeros(size),
    )
    getattr(run, how)()
    assert run.found.tolist() == [
        [[*row, value].index(value) if value in row else -1, sum(row <= value)] for value in range(32)
    ]
    assert run.leaders.tolist() == [
        column.index(max(column)) if column.count(max(column)) == 1 else -1 for column in scores.T.tolist()
    ]


class Product(Both):
    def work(self):
        for pair, state in self.moves:
            self.counts.add(1, pair, state)
        self.counts.total(1, self.values, self.out)


def test_sparse_transitions_multiply_as_dense_ones_do():
    dice, dense = np.random.default_rng(0), np.zeros((40 * 3, 40))
    pairs = dice.integers(120, size=2000)
    moves, values = (
        np.column_stack([pairs, (pairs // 3 + dice.integers(2, size=2000)) % 40]),
        dice.random(40, np.float32),
    )
    np.add.at(dense, tuple(moves.T), 1)
    runs = [
        Product(moves=moves, values=values, out=np.zeros(120, np.float32), counts=TransitionCounts(2, 40, 3, 2))
        for _ in range(2)
    ]
    runs[0].compiled(), runs[1].work()
    np.testing.assert_array_equal(runs[0].out, runs[1].out)
    np.testing.assert_allclose(runs[0].out, dense @ values, rtol=1e-5)
    moves[:, 1] = dice.integers(40, size=2000)
    with pytest.raises(InputError, match="more states"):
        runs[0].compiled()
