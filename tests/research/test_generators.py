"""Problems of the user's own, drawn anew for each instance; and ids registered with other defaults."""

import pickle

import gymnasium as gym
import networkx as nx
import numpy as np
import pettingzoo
import pytest
from support import assert_same, small_table

import baselines
from referral_envs import InputError, evaluate

NET, BANDIT, MDP = "ReferralNet-v0", "MultiplayerBandit-v0", "MultiplayerMDP-v0"


def tree(random):
    return nx.barabasi_albert_graph(12, 1, seed=random)


def chances(random):
    return random.random((12, 3))


def transitions(random):
    return np.eye(2)[random.integers(2, size=(3, 2, 2, 2))]


DRAWN = {
    NET: ({"graph": tree, "expertise": chances, "horizon": 30}, ("links", "expertise")),
    BANDIT: ({"means": chances, "horizon": 30}, ("means",)),
    MDP: ({"rewards": lambda random: random.random((3, 2, 2, 2)), "transitions": transitions}, ("rewards", "chances")),
}


@pytest.mark.parametrize("env_id", DRAWN)
def test_each_instance_has_a_draw_of_its_own(env_id):
    (keywords, parts), seen = DRAWN[env_id], []
    env = gym.make(env_id, **keywords)
    for instance in (1, 2, 1):
        assert env.observation_space.contains(env.reset(seed=len(seen), options={"instance": instance})[0])
        seen.append([getattr(env.unwrapped.problem, part) for part in parts])
    for first, other, again in zip(*seen, strict=True):
        assert np.array_equal(first, again) and not np.array_equal(first, other)
    vector = gym.make_vec(env_id, 3, **keywords, instance=None)
    vector.reset(seed=0)
    assert len({getattr(each, parts[0]).tobytes() for each in vector.get_attr("problem")}) == 3
    assert pettingzoo.make("parallel", env_id, **keywords).reset(seed=0)


@pytest.mark.parametrize(("env_id", "agent"), [(NET, "diel"), (BANDIT, "robust-agg-ucb"), (MDP, "multi-task-euler")])
def test_a_run_is_that_of_its_draw_given_as_data(env_id, agent):
    """That includes the ε which the agent is told."""
    keywords, arguments = DRAWN[env_id][0], {"runs": 1, "seed": 3, "episodes": 50 if env_id == MDP else None, "jobs": 1}
    drawn = evaluate(env_id, agent, env_kwargs=keywords, **arguments)
    env = gym.make(env_id, **keywords, instance=int(drawn.to_frame()["instance"][0]))
    problem = env.unwrapped.problem
    if env_id == NET:
        data = {"graph": problem.graph, "expertise": problem.expertise, "max_neighbours": env.action_space.n}
    elif env_id == BANDIT:
        data = {"means": problem.means, "epsilon": np.ptp(problem.means, axis=0).max()}
    else:
        data = {"rewards": problem.rewards, "transitions": problem.chances, "epsilon": None}
    assert_same(drawn, evaluate(env_id, agent, env_kwargs=keywords | data, **arguments))


def test_an_agent_in_a_loop_is_told_the_epsilon_of_the_present_draw():
    env = gym.make(BANDIT, means=chances)
    with pytest.raises(InputError, match="epsilon"):
        baselines.make("robust-agg-ts", env)
    env.reset(seed=5)
    assert baselines.make("robust-agg-ts", env).agent.epsilon == np.ptp(env.unwrapped.problem.means, axis=0).max()


def test_a_table_takes_a_drawn_graph():
    def ring(random):
        return nx.cycle_graph([f"e{expert}" for expert in random.permutation(5)])

    env = gym.make("ReferralTable-v0", table=small_table(), graph=ring)
    assert len({(env.reset(seed=seed), env.unwrapped.problem.links.tobytes())[1] for seed in range(6)}) > 2


def test_stored_runs_notice_a_change_and_workers_get_the_function(tmp_path):
    def first(observation, info):
        return np.zeros(2, int)

    def regret(gap):
        keywords = {"means": lambda random: [[0, gap], [0, gap]], "horizon": 10}
        return (
            evaluate(BANDIT, [first, "random"], 2, 10, env_kwargs=keywords, out=tmp_path).summary()["regret"].tolist()
        )

    assert regret(0.5)[0] == 10 and regret(0.25) == [each / 2 for each in regret(0.5)]


@pytest.mark.parametrize(
    ("env_id", "keywords", "cause"),
    [
        (
            BANDIT,
            {"means": lambda random: random.random((2, random.integers(2, 9)))},
            r"draw of means for instance \d+.*n_arms",
        ),
        (BANDIT, {"means": lambda random: random.random((2, 2)) * 1.1}, r"draw of means.*\[0, 1\]"),
        (BANDIT, {"means": chances, "epsilon": 0.1}, "draw of means.*epsilon"),
        (BANDIT, {"means": lambda: 1}, "means.*Generator"),
        (BANDIT, {"means": lambda random: None}, "means returned nothing"),
        (BANDIT, {"means": "nowhere.py:means"}, "nowhere.py"),
        (NET, {"expertise": lambda random: np.random.random((5, 2))}, "expertise gave two results"),
        (NET, {"graph": tree, "expertise": np.ones((5, 2))}, "draw of graph"),
        (NET, {"graph": tree, "max_neighbours": 1}, "max_neighbours"),
        (MDP, {"rewards": chances, "transitions": transitions}, "draw of rewards"),
    ],
)
def test_a_bad_draw_is_refused_by_name(env_id, keywords, cause):
    with pytest.raises(InputError, match=cause):
        env = gym.make(env_id, **keywords)
        for seed in range(40):
            env.reset(seed=seed)


def test_an_env_with_a_generator_from_a_file_can_be_pickled(tmp_path):
    (tmp_path / "mine.py").write_text("def means(random):\n    return random.random((2, 3))\n")
    env = gym.make(BANDIT, means=f"{tmp_path / 'mine.py'}:means").unwrapped
    copy = pickle.loads(pickle.dumps(env))
    assert all(each.reset(seed=1) for each in (env, copy)) and np.array_equal(env.problem.means, copy.problem.means)


def test_evaluate_takes_an_id_with_other_defaults(monkeypatch):
    usual, small = gym.spec(BANDIT), {"n_players": 2, "horizon": 40}
    for name, more in {"Small-v0": {}, "Limited-v0": {"max_episode_steps": 5}}.items():
        spec = gym.envs.registration.EnvSpec(name, usual.entry_point, kwargs=usual.kwargs | small, **more)
        monkeypatch.setitem(gym.registry, name, spec)
    arguments = {"agents": "ucb1", "runs": 2, "jobs": 1}
    results = evaluate("Small-v0", env_kwargs={"horizon": 30}, **arguments)
    assert_same(results, evaluate(BANDIT, env_kwargs=small | {"horizon": 30}, **arguments))
    assert list(results.tasks) == ["Small-v0"]
    for name, cause in (("Limited-v0", "TimeLimit"), ("CartPole-v1", "no env of this suite")):
        with pytest.raises(InputError, match=cause):
            evaluate(name, **arguments)


def test_stored_runs_notice_a_set_epsilon_and_a_file_that_few_draws_read(tmp_path):
    first = gym.make(BANDIT, means=lambda random: [[random.random()]], instance=0).unwrapped.problem.means.item()

    def means(random):
        return [[0, 0.5 if random.random() == first else float((tmp_path / "gap").read_text())]] * 2

    def regret(out, **more):
        keywords = {"means": means, "horizon": 200, **more}
        return (
            evaluate(BANDIT, "robust-agg-ts", 2, 200, env_kwargs=keywords, out=out, jobs=1).summary()["regret"].item()
        )

    for gap, more in (("0.2", {}), ("0.9", {}), ("0.9", {"epsilon": 0.15})):
        (tmp_path / "gap").write_text(gap)
        assert regret(tmp_path / "out", **more) == regret(None, **more)


def test_a_batch_is_told_each_rows_epsilon():
    class Told:
        batched = True

        def __init__(self, spec, seed):
            self.epsilon = spec.epsilon

        def act(self, observations, info):
            return np.zeros((len(observations), 12), int)

        def metrics(self):
            return {"told": self.epsilon}

    rows = evaluate(BANDIT, Told, 3, 1, env_kwargs={"means": chances}, jobs=1).to_frame()
    truths = [gym.make(BANDIT, means=chances, instance=each).unwrapped.problem.epsilon for each in rows["instance"]]
    assert rows["told"].tolist() == truths
