"""The protocol: in each round every active player pulls one Bernoulli arm, and then all feedback is shared."""

from typing import Any

import numpy as np

from referral_envs.bandit.config import MAX_PLAYERS, BanditConfig
from referral_envs.bandit.problem import BanditProblem
from referral_envs.core.agent import Turn
from referral_envs.core.config import Run
from referral_envs.core.metrics import SUBPAR_REGRET, Metrics, by_kind
from referral_envs.core.public import Info, RoundState
from referral_envs.core.simulation import Simulation
from referral_envs.toolkit import Values, entry, fill, key, split, unit, word

PULLS, WINS = range(2)


class BanditState(RoundState):
    """The fields named in `info` are described in docs/bandits.md."""

    def own_view(self, observation: np.ndarray, info: Info, seat: int) -> tuple[np.ndarray, Info]:
        """As if the other players had never pulled an arm."""
        k, observation = self.n_actions, observation.copy()
        observation[2 * k : 3 * k], observation[3 * k : 4 * k] = 0.0, 1.0
        return super().own_view(observation, info, seat)


def _shown(pulls: Values, wins: Values) -> tuple[Values, Values]:
    return wins / np.maximum(pulls, 1), 1 / np.sqrt(pulls + 1)


def _shown_of_others(pulls: Values, wins: Values, all_pulls: Values, all_wins: Values) -> tuple[Values, Values]:
    return _shown(all_pulls - pulls, np.minimum(all_wins - wins, all_pulls - pulls))  # float32 rounds above 2²⁴


class BanditSimulation(Simulation):
    """A player's luck in a round is one uniform draw, whichever arm it pulls."""

    bounds_checked = False
    config: BanditConfig
    public: BanditState

    def __init__(self, config: BanditConfig, run: Run, public: BanditState) -> None:
        super().__init__(config, run, public)
        problem = config.problem(run.instance)
        self.means, self.best, self.subpar = problem.means, problem.best, problem.subpar
        self.counts = np.zeros((config.n_players, 2, config.n_arms), np.int32)
        """Per player: each arm's pulls, and the wins among them."""
        self.pooled = np.zeros((2, config.n_arms))
        self.luck, self.attendance = key("luck", run.seed), key("active", run.seed)
        self.active_share = config.active_share

    def new_metrics(self) -> Metrics:
        return Metrics(SUBPAR_REGRET + 1, self.run.checkpoints)

    def begin(self) -> None:
        if self.active_share < 1.0:
            self.call_players()

    @entry
    def call_players(self) -> None:
        """Draw who plays the coming round."""
        active, share, first = self.public.active, self.active_share, self.public.round * MAX_PLAYERS
        for player in range(len(active)):
            active[player] = unit(word(self.attendance, first + player)) < share

    def step(self) -> None:
        public, luck, first = self.public, self.luck, self.public.round * MAX_PLAYERS
        regret = subpar_regret = 0.0
        wins = hits = decisions = 0
        for player in range(len(self.actions)):
            arm, won = -1, False
            if public.active[player]:
                arm = self.actions[player]
                won = unit(word(luck, first + player)) < self.means[player, arm]
                gap = self.best[player] - self.means[player, arm]
                regret, subpar_regret = regret + gap, subpar_regret + gap * self.subpar[arm]
                wins, hits, decisions = wins + won, hits + (gap == 0.0), decisions + 1
                self.counts[player, PULLS, arm] += 1
            public.actions[player], public.rewards[player] = arm, won
        self.metrics.add(regret, decisions, hits)
        self.metrics.totals[SUBPAR_REGRET] += subpar_regret
        self.reward = wins
        self.end_round()
        if self.active_share < 1.0:
            self.call_players()

    def best_action(self, turn: Turn, criterion: int) -> int:
        best = 0
        while self.means[turn.seat, best] < self.best[turn.seat]:
            best += 1
        return best

    def remember(self) -> None:
        for player in range(len(self.actions)):
            arm, reward = self.public.actions[player], self.public.rewards[player]
            if arm >= 0:
                self.counts[player, WINS, arm] += reward > 0.0
                self.pooled[PULLS, arm] += 1.0
                self.pooled[WINS, arm] += reward

    def observe(self, mover: int, out: np.ndarray) -> None:
        """Per arm, the player's own mean reward and 1 / √(pulls + 1); the same of the others; the time left."""
        pulls, wins = self.counts[mover, PULLS], self.counts[mover, WINS]
        blocks = split(out, 4, len(pulls))
        fill((blocks[0], blocks[1]), _shown, (pulls, wins))
        fill((blocks[2], blocks[3]), _shown_of_others, (pulls, wins, self.pooled[PULLS], self.pooled[WINS]))
        out[-1] = self.public.time_left()

    @property
    def problem(self) -> BanditProblem:
        return BanditProblem(self.means.copy(), self.config.epsilon)

    @property
    def pulls(self) -> np.ndarray:
        """Players × arms: the pulls so far."""
        return self.counts[:, PULLS]

    def details(self) -> dict[str, dict[str, Any]]:
        lost = self.pulls * self.problem.gaps
        regrets = by_kind(lost.sum(axis=1), lost[:, self.subpar].sum(axis=1))
        return {"players": {"player": np.arange(len(lost)), **regrets, "pulls": self.pulls.sum(axis=1)}}

    def state(self) -> np.ndarray:
        """Per player and arm: the mean reward and 1 / √(n + 1). Then the time left."""
        means, widths = _shown(self.pulls, self.counts[:, WINS])
        return np.concatenate([means.ravel(), widths.ravel(), [self.public.time_left()]], dtype=np.float32)
