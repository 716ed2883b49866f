import gymnasium as gym
import numpy as np
import pytest
from support import fused

import baselines
import referral_envs
from referral_envs.experiments.mdp import TUNED
from referral_envs.mdp.config import MdpConfig
from referral_envs.mdp.layouts import LAYOUTS
from referral_envs.mdp.public import TRAJECTORIES

ID = "MultiplayerMDP-v0"
SHAPES = [
    {"n_players": 3, "horizon": 3, "n_states": 7, "n_actions": 3},
    {"n_players": 2, "horizon": 2, "n_states": 2, "n_actions": 19},
    {"n_players": 2, "horizon": 2, "n_states": 35, "n_actions": 1},
    {"n_players": 4, "layout": "gridworld", "n_states": 9, "horizon": 6, "epsilon": 0.01},
]


def trained(name, keywords, episodes, **settings):
    """An agent after a run in a user's loop, and the run's trajectories."""
    env = gym.make(ID, **keywords)
    agent, trajectories = baselines.make(name, env, seed=0, episodes=episodes, **settings), []
    for episode in range(episodes):
        (observation, info), done = env.reset(seed=None if episode else 0), False
        while not done:
            observation, reward, done, _, info = env.step(agent.act(observation, info))
            agent.observe(observation, reward, info)
        trajectories.append([info[name] for name in TRAJECTORIES])
    return agent.agent, trajectories


def tallies(trajectories, shape):
    """Dense counts of next states, and sums of rewards."""
    moves, earned, (players, steps) = np.zeros((*shape, shape[2])), np.zeros(shape), np.indices(shape[:2])
    for states, actions, rewards in trajectories:
        moves[players, steps, states[:, :-1], actions, states[:, 1:]] += 1
        earned[players, steps, states[:, :-1], actions] += rewards
    return moves, earned


def match(name, seed=0, episodes=10**6, **keywords):
    return fused(ID, name, episodes, seed, **keywords)


def regrets(agents, runs, **keywords):
    """Each agent's mean regret after 2,500 and 5,000 episodes, on test instances."""
    results = referral_envs.evaluate(ID, agents, runs, [2500, 5000], env_kwargs=keywords, jobs=1, progress=False)
    return results.summary()["regret"].to_numpy().reshape(-1, 2)


@pytest.mark.parametrize("keywords", SHAPES)
@pytest.mark.parametrize("name", ["multi-task-euler", "individual-euler", "pooled-euler"])
def test_euler_agrees_with_its_formula_on_dense_counts(name, keywords):
    c, config = 0.0005, MdpConfig(**keywords)
    agent, trajectories = trained(name, keywords, 300, bonus_scale=c)
    shape = M, H, n_states, A = config.n_players, config.horizon, config.n_states, config.n_actions
    own, S = tallies(trajectories, shape), H * n_states
    pool = [part.sum(axis=0, keepdims=True) for part in own]
    models = {"m": [(*own, 0), (*pool, config.epsilon)], "i": [(*own, 0)], "p": [(*pool, 0)]}[name[0]]
    uppers, lowers = agent.q.copy(), agent.lower_q.copy()
    U = W = np.zeros((len(uppers), 1, 1, n_states))
    for h in reversed(range(H)):
        upper, lower = H - h, 0
        for moves, earned, kappa in models:
            visits = moves[:, h].sum(axis=-1)
            n = np.maximum(visits, 1)
            P, R, L = moves[:, h] / n[..., None], earned[:, h] / n, np.log(M * S * A * n / 0.05)
            PU, PW, D = (P * U).sum(axis=-1), (P * W).sum(axis=-1), (P * (U - W) ** 2).sum(axis=-1)
            variance = (P * (U - PU[..., None]) ** 2).sum(axis=-1)
            b = np.minimum(1, kappa + c * np.sqrt(L / n))
            b = b + np.minimum(H, 2 * kappa + c * (np.sqrt(variance * L / n) + np.sqrt(D * L / n) + H * L / n))
            b = b + kappa + c * (np.sqrt(S * D * L / n) + H * S * L / n) + np.where(visits, 0, np.inf)
            upper, lower = np.minimum(upper, R + PU + b), np.maximum(lower, R + PW - b)
        np.testing.assert_allclose(uppers[:, h], upper, atol=1e-4)
        np.testing.assert_allclose(lowers[:, h], lower, atol=1e-4)
        greedy = uppers[:, h].argmax(axis=-1)[..., None]
        U, W = (np.take_along_axis(q, greedy, -1).swapaxes(1, 2)[:, None] for q in (upper, lower))
    assert (lowers > 0).any()
    assert (uppers[:, 0] < H).any()


@pytest.mark.parametrize("keywords", SHAPES)
def test_ucbvi_agrees_with_its_formula_on_dense_counts(keywords):
    agent, trajectories = trained("ucbvi", keywords, 200, bonus_scale=0.05, optimism=0.02)
    q = agent.q.copy()
    (moves, earned), H, V = tallies(trajectories, q.shape), q.shape[1], np.zeros_like(q[:, 0, :, 0])
    L = np.log(q[0].size * 200 / 0.05)
    for h in reversed(range(H)):
        n = moves[:, h].sum(axis=-1) + 1e-30
        backup = (earned[:, h] + np.einsum("psat,pt->psa", moves[:, h], V)) / n
        expected = np.minimum(H - h, backup + 0.05 * (H - h) * np.sqrt(L / n) + 0.02 * L / n)
        np.testing.assert_allclose(q[:, h], expected, atol=1e-4)
        V = expected.max(axis=-1)


def test_q_learning_agrees_with_updates_made_at_every_step():
    agent, trajectories = trained("q-learning", SHAPES[0], 200, bonus_scale=0.02, optimism=0.01, recency=1)
    q = np.zeros((3, 4, 7, 3)) + np.arange(3, -1, -1)[:, None, None]
    visits, L = np.zeros_like(q), np.log(3 * 7 * 3 * 200 / 0.05)
    for states, actions, rewards in trajectories:
        for p, h in np.ndindex(3, 3):
            pair = p, h, states[p, h], actions[p, h]
            visits[pair] += 1
            bonus = 0.02 * (3 - h) * np.sqrt(3 * L / visits[pair]) + 0.01 * L / visits[pair]
            target = rewards[p, h] + min(q[p, h + 1, states[p, h + 1]].max(), 2 - h) + bonus
            q[pair] += 4 / (3 + visits[pair]) * (target - q[pair])
    np.testing.assert_allclose(agent.q.ravel(), q[:, :3].ravel(), atol=1e-6)


@pytest.mark.parametrize("evidence", [1, 3])
def test_psrl_draws_like_numpys_beta_and_dirichlet(evidence):
    keywords, n = {"n_players": 1, "horizon": 2, "n_states": 6, "n_actions": 3}, 20_000
    agent, trajectories = trained("psrl", keywords, 40, evidence=evidence)
    ours = np.array([(agent.sync(), agent.q.copy()[0, 0])[1] for _ in range(n)])
    moves, earned = (evidence * part[0] for part in tallies(trajectories, (1, 2, 6, 3)))
    random = np.random.default_rng(0)
    rewards = random.beta(1 + earned, 1 + moves.sum(axis=-1) - earned, (n, 2, 6, 3))
    weights = random.gamma(moves[0] + 1 / 6, size=(n, 6, 3, 6))
    theirs = rewards[:, 0] + np.einsum("nsat,nt->nsa", weights, rewards[:, 1].max(axis=-1)) / weights.sum(axis=-1)
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    np.testing.assert_allclose(np.quantile(ours, levels, axis=0), np.quantile(theirs, levels, axis=0), atol=0.025)


def breaches(name, seed, **keywords):
    """Through 6,000 episodes: how far Q* ever lay outside the bounds, and the bounds at the end."""
    run = match(f"{name},bonus_scale=1", seed, **keywords)
    q, worst = run.simulation.problem.q_values, 0
    for episodes in [1] * 200 + [20] * 290:
        run.run(episodes * q.shape[1], True)
        lower, upper = run.agent.lower_q.copy(), run.agent.q.copy()
        worst = max(worst, (lower - q).max(), (q - upper).max())
    return worst, lower, upper


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("multi-task-euler", {"epsilon": 0.02, "horizon": 3}),
        ("multi-task-euler", {"epsilon": 0.4, "horizon": 2, "layout": "opposed"}),
        ("individual-euler", {"epsilon": 0.1, "horizon": 2}),
        ("pooled-euler", {"epsilon": 0, "horizon": 3}),
    ],
)
def test_the_theorys_bounds_hold_throughout_and_leave_their_clips(name, keywords, seed):
    worst, lower, upper = breaches(name, seed, n_states=2, n_actions=2, **keywords)
    assert worst < 1e-6
    for step, clip in enumerate(range(keywords["horizon"], 0, -1)):
        assert (upper[:, step] < clip).any()
        assert (lower[:, step] > 0).any()


def test_the_bounds_fail_if_dissimilarity_is_ignored():
    keywords = {"epsilon": 0.4, "horizon": 2, "layout": "opposed", "n_states": 2, "n_actions": 2}
    assert breaches("multi-task-euler,epsilon=0", 0, **keywords)[0] > 0.05


@pytest.mark.parametrize("settings", ["", ",bonus_scale=0.01", ",bonus_scale=1"])
def test_alone_and_with_no_dissimilarity_multi_task_is_individual_euler(settings):
    runs = [match(name + settings, n_players=1, epsilon=0) for name in ("multi-task-euler", "individual-euler")]
    for run in runs:
        run.run(25_000, True)
    np.testing.assert_array_equal(*(run.agent.q.copy() for run in runs))
    np.testing.assert_array_equal(*(run.simulation.metrics.totals for run in runs))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_multi_task_euler_has_sublinear_regret_by_default(layout):
    [[half, whole]] = regrets("multi-task-euler", 4 if layout in ("random", "opposed") else 1, layout=layout)
    assert whole - half < 0.5 * half


def test_sharing_saves_a_third_of_the_regret_on_random():
    multi_task, individual = regrets(TUNED, 12)[:, 1]
    assert multi_task < 2 / 3 * individual


def test_regret_per_player_falls_as_players_are_added():
    few, some, many = (regrets("multi-task-euler", 16, n_players=n)[0, 1] / n for n in (2, 5, 20))
    assert few > some > many


def test_pooling_has_linear_regret_on_opposed():
    (half, whole), (_, multi_task) = regrets(["pooled-euler", "multi-task-euler"], 2, layout="opposed")
    assert whole - half == pytest.approx(2500 * 20 * 5 * 0.05 / 2, rel=0.03)
    assert multi_task < whole / 3


@pytest.mark.parametrize("layout", ["random", "riverswim", "deepsea"])
def test_the_rivals_learn(layout):
    *rivals, floor, oracle = regrets(["ucbvi", "psrl", "q-learning", "random", "oracle"], 1, layout=layout, n_players=3)
    assert (np.array(rivals) < floor / 4).all()
    assert not oracle.any()


def test_chaining_episodes_changes_nothing_for_a_learner():
    plain, chained = (regrets("ucbvi", 1, n_players=2, episodes_per_reset=n) for n in (1, 7))
    np.testing.assert_array_equal(plain, chained)


def test_a_sparse_layout_takes_memory_for_its_successors_only():
    run = match("ucbvi", layout="deepsea", horizon=300, n_players=1)
    run.run(3000, True)
    dense = 300 * 300 * 2 * 300
    assert run.simulation.problem.chances.size == dense / 150
    assert run.agent.model.moves.counts.size < dense / 15
    assert run.agent.model.visits.sum() == 3000
