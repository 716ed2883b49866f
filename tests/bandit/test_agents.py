"""Each agent against its formula, written again in NumPy and solved numerically where it has a closed form."""

import math

import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, special, stats

import baselines
from baselines.bandit.kl_ucb import kl_bound
from baselines.bandit.robust_agg_ucb import robust_bound
from referral_envs import InputError, evaluate
from referral_envs.toolkit import Struct, entry, fill

ID = "MultiplayerBandit-v0"
T = 300
L = math.log(T)


class Formulas(Struct):
    def __init__(self, *columns):
        self.given = np.array(columns, np.float32)
        self.out = np.zeros(self.given.shape[1], np.float32)

    @entry
    def robust(self, c_log: float, epsilon: float) -> None:
        given = self.given
        fill(self.out, robust_bound, (given[0], given[1], given[2], given[3], c_log, epsilon))

    @entry
    def kl(self) -> None:
        fill(self.out, kl_bound, (self.given[0], self.given[1]))


def solved_kl(x, delta):
    low, high = x + 0 * delta, np.ones_like(x + delta)
    for _ in range(45):
        q = (low + high) / 2
        above = special.rel_entr(x, q) + special.rel_entr(1 - x, 1 - q) > delta
        low, high = np.where(above, low, q), np.where(above, q, high)
    return low


@pytest.mark.parametrize("epsilon", [0, 0.01, 0.15, 1])
def test_the_closed_form_is_the_bound_at_the_lambda_that_a_search_finds(epsilon):
    random, c_log = np.random.default_rng(0), 2 * math.log(50_000)
    (n, m), (x, y) = np.round(10 ** random.uniform(0, [[5], [8]], (2, 96))), random.random((2, 96))
    formulas = Formulas(n, n * x, m, m * y)
    formulas.robust(c_log, epsilon)
    for i, bound in enumerate(formulas.out):

        def width(weight, i=i):
            return math.sqrt(c_log * (weight**2 / n[i] + (1 - weight) ** 2 / m[i])) + (1 - weight) * epsilon

        best = optimize.minimize_scalar(width, bounds=(0, 1), method="bounded", options={"xatol": 1e-10}).x
        assert bound == pytest.approx(best * x[i] + (1 - best) * y[i] + width(best), abs=1e-5)


def test_the_kl_bound_is_the_root_that_bisection_finds():
    near = np.geomspace(1e-7, 0.5, 31)
    x, delta = (grid.ravel() for grid in np.meshgrid([0, 1, *near, *(1 - near)], [0, *np.geomspace(1e-9, 40, 200)]))
    formulas = Formulas(x, delta)
    formulas.kl()
    x, delta = formulas.given.astype(float)
    root = solved_kl(x, delta)
    assert (np.abs(formulas.out - root) <= 1e-3 * (root - x) + 1e-6).all()


def history(agent, **keywords):
    """Before each round: everyone's pulls and wins, the arms chosen, and who is active."""
    env = gym.make(ID, **{"n_players": 3, "n_arms": 5, "layout": "uniform", "horizon": T} | keywords)
    observation, info = env.reset(seed=0)
    player = baselines.make(agent, env, seed=0)
    pulls, wins = np.zeros((2, *env.unwrapped.problem.means.shape))
    for _ in range(T):
        action = player.act(observation, info)
        yield pulls, wins, action, info["active"]
        observation, reward, _, _, info = env.step(action)
        player.observe(observation, reward, info)
        pulled = info["actions"][:, None] == np.arange(pulls.shape[1])
        pulls, wins = pulls + pulled, wins + pulled * info["rewards"][:, None]


def robust_index(pulls, wins, epsilon, linear=False):
    n, m = np.maximum(pulls, 1), np.maximum(pulls.sum(axis=0) - pulls, 1)
    x, y = wins / n, (wins.sum(axis=0) - wins) / m
    if linear:
        return np.minimum(x + np.sqrt(2 * L / n), y + np.sqrt(2 * L / m) + epsilon)
    weight = n / (n + m) * (1 + epsilon * m / np.sqrt(np.abs(2 * L * (n + m) - epsilon**2 * n * m)))
    weight = np.where(n * epsilon**2 >= 2 * L, 1, weight)
    width = np.sqrt(2 * L * (weight**2 / n + (1 - weight) ** 2 / m)) + (1 - weight) * epsilon
    return weight * x + (1 - weight) * y + width


def once_then(index):
    return lambda pulls, wins: np.where(pulls == 0, 99, index(np.maximum(pulls, 1), wins / np.maximum(pulls, 1)))


INDICES = {
    "individual-ucb": once_then(lambda n, x: x + np.sqrt(2 * L / n)),
    "kl-ucb": once_then(lambda n, x: solved_kl(x, np.log(n.sum(axis=1, keepdims=True)) / n)),
    "naive-agg": lambda pulls, wins: robust_index(pulls, wins, 0),
    "robust-agg-ucb": lambda pulls, wins: robust_index(pulls, wins, 0.5),
    "robust-agg-ucb,epsilon=0.1": lambda pulls, wins: robust_index(pulls, wins, 0.1),
    "robust-agg-ucb,width=linear": lambda pulls, wins: robust_index(pulls, wins, 0.5, linear=True),
}


@pytest.mark.parametrize(
    ("agent", "keywords"),
    [(agent, {}) for agent in INDICES] + [("robust-agg-ucb", {"n_players": 19, "n_arms": 18, "active_share": 0.6})],
)
def test_an_optimist_always_pulls_an_arm_with_the_highest_index(agent, keywords):
    for pulls, wins, action, active in history(agent, epsilon=0.5, **keywords):
        index = INDICES[agent](pulls, wins)
        assert (index[np.arange(len(index)), action] >= index.max(axis=1) - 1e-4)[active].all()


@pytest.mark.parametrize("agent", ["individual-ucb", "robust-agg-ucb", "robust-agg-ts", "hier-ts,spread=1000"])
def test_the_first_pulls_favour_no_arm(agent):
    action = next(history(agent, n_players=5000))[2]
    assert stats.chisquare(np.bincount(action, minlength=5)).pvalue > 1e-3


def gaussian_twin(random, pulls, wins, state):
    n = np.maximum(pulls, 1)
    return random.normal(wins / n, n**-0.5)


def beta_twin(random, pulls, wins, state):
    return random.beta(1 + wins, 1 + pulls - wins)


def robust_twin(epsilon, always):
    def draw(random, pulls, wins, state):
        total, n = pulls.sum(axis=-2, keepdims=True), np.maximum(pulls, 1)
        alone = (pulls - 2 * 3) * epsilon**2 >= L / 2
        centre = np.where(alone, wins / n, wins.sum(axis=-2, keepdims=True) / np.maximum(total, 1) + epsilon)
        variance = 1 / np.where(alone, n, np.maximum(total - 3, 1))
        fresh = total > 0 if always else pulls > state.get("pulls", 0)
        state["centre"] = np.where(fresh, centre, state.get("centre", 0))
        state["variance"], state["pulls"] = np.where(fresh, variance, state.get("variance", 1)), pulls
        return random.normal(state["centre"], np.sqrt(state["variance"]))

    return draw


def hierarchical_twin(random, pulls, wins, state):
    var, var_0, var_q, x = 0.4**2, 0.25**2, 0.3**2, wins / np.maximum(pulls, 1)
    w = pulls / (pulls * var_0 + var)
    precision = 1 / var_q + w.sum(axis=-2, keepdims=True)
    g = random.normal((0.2 / var_q + (w * x).sum(axis=-2, keepdims=True)) / precision, precision**-0.5)
    precision = 1 / var_0 + pulls / var
    return random.normal((g / var_0 + pulls * x / var) / precision, precision**-0.5)


TWINS = {
    "individual-ts": gaussian_twin,
    "thompson": beta_twin,
    "robust-agg-ts": robust_twin(0.5, False),
    "robust-agg-ts,epsilon=0": robust_twin(0, False),
    "robust-agg-ts,refresh=always": robust_twin(0.5, True),
    "hier-ts,sigma=0.4,spread=0.5,sigma_q=0.3,mu_q=0.2": hierarchical_twin,
}


@pytest.mark.parametrize("agent", TWINS)
def test_a_sampler_has_the_regret_of_its_numpy_twin(agent):
    means, runs = np.array([[0.8, 0.6, 0.3, 0.1], [0.5, 0.7, 0.4, 0.1], [0.7, 0.4, 0.5, 0.3]]), 600
    keywords, at = {"means": means, "epsilon": 0.5, "horizon": T}, (5, 30, 150)
    ours = evaluate(ID, agent, runs, at, env_kwargs=keywords, jobs=1, progress=False).to_frame()
    random, state, (pulls, wins) = np.random.default_rng(0), {}, np.zeros((2, runs, *means.shape))
    for time in range(1, at[-1] + 1):
        pulled = TWINS[agent](random, pulls, wins, state).argmax(axis=-1)[..., None] == np.arange(4)
        pulls, wins = pulls + pulled, wins + (pulled & (random.random(pulls.shape) < means))
        if time in at:
            theirs = (pulls * (means.max(axis=1, keepdims=True) - means)).sum(axis=(1, 2))
            assert stats.ttest_ind(ours["regret"][ours["at"] == time], theirs).pvalue > 1e-3


def test_thompson_counts_a_fractional_reward_as_part_success_and_part_failure():
    env = gym.make("ReferralNet-v0", expertise=[[0.5]] * 3, graph=[(0, 1), (0, 2)])
    observation, info = env.reset(seed=0)
    agent = baselines.make("thompson", env, seed=0)
    agent.act(observation, info)
    info = {name: value for name, value in info.items() if name not in ("links", "renewed", "replaced")}
    info |= {"expert": 0, "action_mask": np.arange(len(info["action_mask"])) < 2, "referrer": 0, "referred": 1}
    info |= {"slot": 0, "last_topic": 0}
    for slot, outcome in [(0, 0.3), (0, 0.4), (1, 0.85)]:
        agent.observe(observation, outcome, info | {"slot": slot, "outcome": outcome, "closed": True})
    chance = stats.beta(1.85, 1.15).expect(stats.beta(1.7, 2.3).cdf)
    assert np.mean([agent.act(observation, info) for _ in range(20_000)]) == pytest.approx(chance, abs=0.01)


def test_naive_agg_takes_no_epsilon():
    with pytest.raises(InputError, match="unknown setting 'epsilon'"):
        baselines.make("naive-agg", gym.make(ID), epsilon=0.1)
