"""Steps the envs through SuperSuit, TorchRL and RLlib, whichever are installed. No Ray cluster is started.

They are large, and RLlib pins Gymnasium, so give them an environment of their own. In the clone:

    python -m venv .frameworks
    .frameworks/bin/pip install . supersuit torchrl "ray[rllib]"
    .frameworks/bin/python benchmarks/frameworks.py

Each check plays one seeded episode with random available actions, replays those actions on the bare env, and compares
the sums of the rewards. The exit status is 1 if any check fails.
"""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Any

import gymnasium as gym
import numpy as np
import pettingzoo

from referral_envs.catalog import CATALOG, EnvId
from referral_envs.wrappers import MaskInDict

SEED = 7
SMALL = {
    "referral": {"n_experts": 12, "horizon": 5},
    "bandit": {"n_players": 3, "horizon": 20},
    "mdp": {"n_players": 3},
}
_TABLE = [
    {"expert": f"e{expert}", "topic": "sums", "task": task, "reward": float((task + expert) % 4 > expert % 3)}
    for expert in range(5)
    for task in range(12)
]
OWN_KEYWORDS: dict[str, Any] = {"ReferralTable-v0": {"table": _TABLE, "horizon": 10}, "ReferralSAT-v0": {"horizon": 1}}

Make = Callable[[], Any]
Play = Iterator[tuple[Any, float]]
"""For each step, the bare env's action and the sum of the rewards that the framework reported."""
random = np.random.default_rng(SEED)


def available(mask: np.ndarray) -> int:
    """One of the actions that a mask allows."""
    return int(random.choice(np.flatnonzero(mask)))


def supersuit_vector(make: Make) -> Play:
    """Two copies with a row per agent. The first copy's rows are reported."""
    import supersuit

    env = MaskInDict(make())
    agents, n = env.possible_agents, len(env.possible_agents)
    vector = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 2)
    observations, done = vector.reset(seed=SEED)[0], False
    while not done:
        actions = np.array([available(mask) for mask in observations["action_mask"]])
        observations, rewards, ended, _, _ = vector.step(actions)
        yield dict(zip(agents, actions[:n], strict=True)), rewards[:n].sum()
        done = ended[0]


def torchrl_single(make: Make) -> Play:
    """With the mask applied by TorchRL's `ActionMask`, where there is one action a step."""
    from torchrl.envs import ActionMask, GymWrapper

    env = GymWrapper(MaskInDict(make()), categorical_action_encoding=True)
    if isinstance(env.action_space, gym.spaces.Discrete):
        env = env.append_transform(ActionMask())
    for step in env.rollout(10**6, auto_reset=False, tensordict=env.reset(seed=SEED)):
        yield step["action"].numpy(), step["next", "reward"].sum().item()


def torchrl_vector(make: Make) -> Play:
    """The native batched env. The first copy is reported."""
    from torchrl.envs import GymWrapper

    env = GymWrapper(make(), categorical_action_encoding=True)
    for step in env.rollout(50, auto_reset=False, tensordict=env.reset(seed=SEED), break_when_any_done=False)[0]:
        yield step["action"].numpy(), step["next", "reward"].sum().item()
        if step["next", "done"]:
            return


def torchrl_pettingzoo(make: Make, wrap: Any = MaskInDict) -> Play:
    """All agents in one group, for the parallel API and the turn-based one."""
    from torchrl.envs import PettingZooWrapper

    bare = make()
    agents, in_turn = bare.possible_agents, isinstance(bare, pettingzoo.AECEnv)
    env = PettingZooWrapper(wrap(bare), group_map={"all": agents}, use_mask=True)
    state, done = env.reset(seed=SEED), False
    while not done:
        mover = bare.agent_selection if in_turn else None
        step = env.rand_step(state)
        actions = dict(zip(agents, step["all", "action"].tolist(), strict=True))
        yield actions[mover] if in_turn else actions, step["next", "all", "reward"].sum().item()
        state, done = env.step_mdp(step), bool(step["next", "done"])


def torchrl_bare(make: Make) -> Play:
    """The same, with the mask left in the infos."""
    return torchrl_pettingzoo(make, lambda env: env)


def rllib_pettingzoo(make: Make) -> Play:
    """With the key names of RLlib's action masking."""
    from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv

    bare = make()
    in_turn = isinstance(bare, pettingzoo.AECEnv)
    env = (PettingZooEnv if in_turn else ParallelPettingZooEnv)(MaskInDict(bare, observation_key="observations"))
    observations, done = env.reset(seed=SEED)[0], False
    while not done:
        actions = {agent: available(each["action_mask"]) for agent, each in observations.items()}
        observations, rewards, ended, _, _ = env.step(actions)
        yield next(iter(actions.values())) if in_turn else actions, sum(rewards.values())
        done = ended["__all__"]


CHECKS = [
    ("supersuit", supersuit_vector, "parallel"),
    ("torchrl", torchrl_single, "single"),
    ("torchrl", torchrl_vector, "vector"),
    ("torchrl", torchrl_pettingzoo, "parallel"),
    ("torchrl", torchrl_pettingzoo, "aec"),
    ("torchrl", torchrl_bare, "parallel"),
    ("torchrl", torchrl_bare, "aec"),
    ("ray", rllib_pettingzoo, "parallel"),
    ("ray", rllib_pettingzoo, "aec"),
]


def applies(entry: EnvId, api: str) -> bool:
    """TorchRL's vector wrapper needs the first info's keys at every step, and a network's `links` come only as news."""
    return entry.family != "referral" if api == "vector" else api == "single" or not entry.one_seat


def make(entry: EnvId, api: str) -> Any:
    """A small env of an id."""
    keywords = OWN_KEYWORDS.get(entry.id, SMALL[entry.family])
    if api == "vector":
        return gym.make_vec(entry.id, 2, autoreset_mode="SameStep", **keywords)
    return gym.make(entry.id, **keywords) if api == "single" else pettingzoo.make(api, entry.id, **keywords)


def replayed(env: Any, actions: list[Any]) -> float:
    """The sum of the bare env's rewards, over what must be one whole episode."""
    env.reset(seed=SEED)
    total, done = 0.0, False
    for action in actions:
        result = env.step(action)
        rewards, ended = (env.rewards, env.terminations) if result is None else result[1:3]
        total += sum(rewards.values()) if isinstance(rewards, dict) else rewards
        done = all(ended.values()) if isinstance(ended, dict) else ended
    if not done:
        raise AssertionError("the framework ended the episode early")
    return total


def check(play: Callable[[Make], Play], entry: EnvId, api: str) -> str:
    """What came of one check. It begins with "ok" if it passed."""
    try:
        actions, rewards = zip(*play(lambda: make(entry, api)), strict=True)
        expected = replayed(make(entry, "single" if api == "vector" else api), list(actions))
    except Exception as error:
        return f"FAILED: {error!r}"
    if not np.isclose(sum(rewards), expected, rtol=1e-5):
        return f"FAILED: a return of {sum(rewards):g}, not {expected:g}"
    return f"ok, {len(actions)} steps, return {expected:g}"


def main() -> int:
    """Run the checks of each installed framework on every id that has the API."""
    print(f"gymnasium {gym.__version__}, pettingzoo {metadata.version('pettingzoo')}")
    failed = False
    for package, play, api in CHECKS:
        if importlib.util.find_spec(package) is None:
            print(f"{package} ({api}) is not installed: the top of this file says how to get it")
            continue
        for entry in CATALOG.values():
            if applies(entry, api):
                result = check(play, entry, api)
                failed |= not result.startswith("ok")
                print(f"{package} {metadata.version(package):8} {api:9}{entry.id:22}{result}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
