"""What tests over the whole catalog share: a small setting of every id, and a few loops."""

import time

import gymnasium as gym
import numpy as np
import pandas as pd

from referral_envs import Results, evaluate
from referral_envs.agents.compiled import FusedLoop
from referral_envs.agents.given import AgentSource
from referral_envs.catalog import CATALOG, find
from referral_envs.core.config import Run
from referral_envs.evaluation.entries import Entry
from referral_envs.evaluation.tasks import TaskInfo


def small_table(seed=0, experts=5, topics=2, tasks=12):
    """Records of continuous rewards, in which some tasks are hard for everyone."""
    random = np.random.default_rng(seed)
    skill, ease = random.random((experts, topics)), random.random((topics, tasks))
    return [
        {"expert": f"e{e}", "topic": f"t{t}", "task": f"{t}-{q}", "reward": round(random.random(), 3) * solved}
        for e in range(experts)
        for t in range(topics)
        for q in range(tasks)
        for solved in [bool(random.random() < (skill[e, t] + ease[t, q]) / 2)]
    ]


PROMPT_FEATURES = {"task": list(range(17_000)), "size": [task % 97 for task in range(17_000)]}
_BY_FAMILY = {
    "referral": {"n_experts": 12, "n_topics": 3, "horizon": 20},
    "bandit": {"n_players": 3, "horizon": 40},
    "mdp": {"n_players": 3},
}
SMALL = {entry.id: _BY_FAMILY[entry.family] for entry in CATALOG.values()} | {
    "ReferralTable-v0": {"table": small_table(), "solved_at": 0.001, "horizon": 30},
    "ReferralSAT-v0": {"horizon": 2},
    "ReferralLLM-v0": {"dataset": "pareto", "solved_at": 0.9, "horizon": 120, "features": PROMPT_FEATURES},
}
IDS = list(CATALOG)
MULTI_AGENT_IDS = [entry.id for entry in CATALOG.values() if not entry.one_seat]


def make(env_id, **keywords):
    return gym.make(env_id, **(SMALL[env_id] | keywords))


def some_action(space, info, random):
    """A random action, an available one if there is a mask."""
    if "action_mask" in info:
        return int(random.choice(np.flatnonzero(info["action_mask"])))
    return random.integers(space.nvec) if isinstance(space, gym.spaces.MultiDiscrete) else int(random.integers(space.n))


def play(env, seed=0, limit=10**9, reset=True):
    """One episode of random play: the actions, and what reset and each step returned."""
    random = np.random.default_rng(seed)
    results, actions = [env.reset(seed=seed) if reset is True else reset], []
    while len(actions) < limit and not (actions and results[-1][2]):
        actions.append(some_action(env.action_space, results[-1][-1], random))
        results.append(env.step(actions[-1]))
    return actions, results


def drive(env, agent, start):
    """One episode with an agent, from what reset returned: the actions, and the last info."""
    (observation, info), done, actions = start, False, []
    while not done:
        actions.append(agent.act(observation, info))
        observation, reward, done, _, info = env.step(actions[-1])
        agent.observe(observation, reward, info)
    return actions, info


def fused(env_id, agent, length=None, seed=0, instance=None, **keywords):
    """The loop that `evaluate` would run, for a look at the agent and the simulation between its steps."""
    game = find(env_id).game(keywords)
    length = length or game.config.length()
    simulation = game.start(Run(seed if instance is None else instance, seed, (length,), length, length))
    return FusedLoop(simulation, AgentSource(agent).factory(game).compiled(length, seed, lambda: simulation))


def simulated(regrets, sharing=None, task_names=None, own=()):
    """Results made from final regrets: tasks × runs for each agent."""
    entries = []
    for agent, by_task in regrets.items():
        for number, finals in enumerate(by_task):
            name = task_names[number] if task_names else f"task {number}"
            task = TaskInfo(
                name, "ReferralNet-v0", "referral", "samples", {"drift": 0.1}, [1, 2], 0, None, "diel", f"{number:x}"
            )
            curves = {
                "curve.at": np.array([1, 2]),
                "curve.decisions": np.array([5.0, 10.0]),
                "curve.invalid": np.zeros(2),
            }
            records = {
                run: {
                    "run": run,
                    "instance": run,
                    "seed": run,
                    "seconds": 1e-6,
                    **curves,
                    "curve.regret": final * np.array([0.6, 1]),
                }
                for run, final in enumerate(finals)
            }
            entries.append(
                Entry(
                    task,
                    agent,
                    {},
                    (sharing or {}).get(agent, "none"),
                    agent == "oracle",
                    len(finals),
                    "",
                    records,
                    agent,
                    own=agent in own,
                )
            )
    return Results(entries)


def wait_until(condition, process=None):
    for _ in range(6000):
        if condition():
            return
        assert process is None or process.poll() is None
        time.sleep(0.02)
    raise AssertionError("it never happened")


def small(agents, out=None, runs=4, keywords=None, **arguments):
    return evaluate(
        "ReferralNet-v0",
        agents,
        runs,
        env_kwargs=SMALL["ReferralNet-v0"] | (keywords or {}),
        out=out,
        **{"jobs": 1} | arguments,
    )


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), check_exact=True)
