"""The random draws, against published outputs and SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import stats

from referral_envs.toolkit import Stream, Struct, entry, fill, uniforms, word, words

N = 160_000


class Draws(Struct):
    """Rows of Gamma(a), Beta(a, b), normal and uniform draws: by a formula, or one at a time."""

    def __init__(self, a, b, size=N, width=16):
        self.a, self.b = (np.resize(np.float64(shape), width) for shape in (a, b))
        self.out, self.random = np.zeros((4, size // width, width)), Stream("test")

    def four(self, a, b):
        random = self.random
        return random.gamma(a), random.beta(a, b), random.normal(0 * a, 2), random.uniform(0 * a, 1)

    def draw(self, singly):
        out = self.out
        for row in range(out.shape[1]):
            if not singly:
                fill((out[0, row], out[1, row], out[2, row], out[3, row]), self.four, (self.a, self.b), self.random)
            for at in range(len(self.a) if singly else 0):
                out[0, row, at], out[1, row, at], out[2, row, at], out[3, row, at] = self.four(self.a[at], self.b[at])

    @entry
    def compiled(self, singly: bool) -> None:
        self.draw(singly)

    @entry
    def choose(self) -> int:
        return self.random.choice(self.a)


def drawn(a, b, singly=False, **sizes):
    draws = Draws(a, b, **sizes)
    draws.compiled(singly)
    return draws.out


def test_words_are_splitmix64():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]  # its reference outputs for this seed
    assert words(1234567, 3).view(np.uint64).tolist() == [word(1234567, n) % 2**64 for n in range(3)] == published
    assert stats.kstest(uniforms(5, (9999,)), "uniform").pvalue > 0.001


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize(
    ("a", "b"),
    [(1, 1), (1, 2), (2, 1), (1.001, 1.3), (0.5, 0.5), (0.2, 3), (3.7, 0.9), (12, 30), (400, 7), (3, 2e7), (4e6, 9e6)],
)
def test_draws_follow_the_distribution_into_its_tails(a, b, singly):
    for sample, law in zip(
        drawn(a, b, singly), (stats.gamma(a), stats.beta(a, b), stats.norm(0, 2), stats.uniform()), strict=True
    ):
        ranks = law.cdf(sample.ravel())
        assert stats.kstest(ranks, "uniform").pvalue > 1e-4
        assert [np.sum(ranks < 0.002), np.sum(ranks > 0.998)] == pytest.approx([N * 0.002] * 2, rel=0.2)


def test_elements_have_their_own_parameters_and_are_independent():
    a, b = np.geomspace(0.3, 1e6, 20), np.geomspace(50, 0.8, 20) * np.geomspace(1, 1e5, 20)
    _, betas, normals, flat = drawn(a, b, width=20, size=300_000)
    ranks = stats.beta(a, b).cdf(betas)
    assert stats.kstest(ranks, "uniform").pvalue.min() > 1e-4
    assert np.abs(np.corrcoef(np.hstack([ranks, normals, normals**2, flat]).T) - np.eye(80)).max() < 0.045


@pytest.mark.parametrize("singly", [False, True])
def test_python_draws_the_same(singly):
    a, b = np.geomspace(0.3, 100, 37), np.geomspace(50, 0.8, 37)
    plain = Draws(a, b, size=740, width=37)
    plain.draw(singly)
    np.testing.assert_allclose(plain.out, drawn(a, b, singly, size=740, width=37), rtol=1e-12 * singly)


def test_tiny_shapes_give_a_weighted_coin_and_impossible_ones_nan():
    betas = drawn(1e-4, 3e-4)[1]
    assert betas.min() >= 0 and betas.max() <= 1
    assert betas.mean() == pytest.approx(0.25, abs=0.005)
    for singly in (False, True):
        assert (
            np.isnan(drawn([-0.5, -7, np.nan, -1], 1, singly, size=160)[:2]).all()
            and not drawn(0, 1, singly, size=160)[:2].any()
        )


def test_a_weighted_choice():
    draws = Draws([0, 1, 3, 0, 6, 0], 1, size=6, width=6)
    counts = np.bincount([draws.choose() for _ in range(5000)], minlength=6)
    assert not counts[[0, 3, 5]].any() and stats.chisquare(counts[[1, 2, 4]], [500, 1500, 3000]).pvalue > 0.001
    for bad in (0, [1, -1, 1, 1, 1, 1], np.nan, np.inf):
        draws.a[:] = bad
        with pytest.raises(ValueError, match="choice needs weights"):
            draws.choose()
