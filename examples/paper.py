"""A paper's figure and table: a new agent against tuned rivals, on Barabási–Albert networks, as expertise drifts."""

import networkx as nx
import numpy as np

import referral_envs

RUNS, TRIALS, HORIZON = 30, 20, 5000


class Forgetful(referral_envs.IndexRule):
    """DIEL, but an option's count is taken to be at most `memory`, so its bonus never dies away."""

    memory: int = 50

    def index(self, arms):
        return arms.mean + arms.sd / np.sqrt(np.minimum(arms.count, self.memory))


def barabasi_albert(random):
    return nx.barabasi_albert_graph(100, 8, seed=random)


env = {"graph": barabasi_albert, "horizon": HORIZON}
training = {"trials": TRIALS, "runs": 3, "env_kwargs": env | {"drift": 0.05}}
agents = {
    "Forgetful (ours)": referral_envs.tune("ReferralNet-v0", Forgetful, {"memory": (5, 200)}, **training).best,
    "DIEL": referral_envs.tune("ReferralNet-v0", "diel", **training).best,
    "UCB1": referral_envs.tune("ReferralNet-v0", "ucb1", **training).best,
    referral_envs.Math(r"$\epsilon$-greedy"): referral_envs.tune("ReferralNet-v0", "epsilon-greedy1", **training).best,
}
results = referral_envs.evaluate("ReferralNet-v0", agents, RUNS, env_kwargs=env, sweep={"drift": [0, 0.05, 0.1, 0.15]})
results.plot(x="drift", path="figure.pdf")
print(results.to_latex("table.tex"))
