"""Vowpal Wabbit's contextual bandit as an agent, after `pip install vowpalwabbit`.

    referral-envs evaluate ReferralLLM-v0 --agent examples/vowpal.py:VowpalWabbit --agent linucb --runs 5

Its defaults were tuned on the same training tables as the linear agents'.
"""

import numpy as np
import vowpalwabbit


class VowpalWabbit:
    """SquareCB on a linear model of the expert, the task, and their products. Each seat has its own."""

    sharing = "none"

    def __init__(self, spec, seed, gamma_scale=1000.0, learning_rate=0.15, prior=0.8):
        options = f"--squarecb --gamma_scale {gamma_scale} --learning_rate {learning_rate} --random_seed {seed % 2**31}"
        self.model = vowpalwabbit.Workspace(f"--cb_explore_adf -q sa {options} --quiet")
        self.random, self.prior = np.random.default_rng(seed), prior

    def act(self, observation, info):
        features = np.asarray(info.get("features", ())) - 0.5
        features = (features * np.sqrt(12 / max(len(features), 1))).tolist()
        task = " ".join(f"f{place}:{value:.4f}" for place, value in enumerate(features))
        slots = np.flatnonzero(info["action_mask"]).tolist()
        self.lines = [f"shared |s topic{info['topic']} {task}", *(f"|a expert{slot}" for slot in slots)]
        chances = np.array(self.model.predict(self.lines))
        self.chosen = self.random.choice(len(slots), p=chances / chances.sum())
        self.chance = chances[self.chosen]
        return slots[self.chosen]

    def observe(self, observation, reward, info):
        self.lines[1 + self.chosen] = f"0:{self.prior - reward}:{self.chance} {self.lines[1 + self.chosen]}"
        self.model.learn(self.lines)
