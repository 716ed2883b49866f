"""The referral protocol.

A task arrives at an expert. If that expert fails, it refers the task to a neighbour, who tries in turn and may refer on
while the budget lasts. Each referral is a step; all else plays by itself.
"""

import numpy as np

from referral_envs.core.config import Run
from referral_envs.core.metrics import DECISIONS, INVALID, REGRET, Metrics
from referral_envs.core.simulation import Simulation
from referral_envs.referral.arrivals import COST, QUALITY, SOLVED, Arrivals
from referral_envs.referral.capacity import Capacity
from referral_envs.referral.changes import Changes
from referral_envs.referral.config import ReferralConfig
from referral_envs.referral.network import Network
from referral_envs.referral.outcomes import Outcomes
from referral_envs.referral.public import ReferralState
from referral_envs.referral.regret import Lookahead
from referral_envs.toolkit import as_index, entry, separate

WINDOW = 100
"""Accuracy at a checkpoint is taken over this many samples per expert before it."""


class Referrals(Simulation):
    """The rules. Time is counted in tasks."""

    bounds_checked = False
    in_rounds = False
    config: ReferralConfig
    public: ReferralState

    def __init__(self, config: ReferralConfig, run: Run, public: ReferralState) -> None:
        super().__init__(config, run, public)
        self.network = Network(config, run.instance, public)
        self.outcomes = Outcomes(config, run.instance, self.network.expertise)
        self.capacity = Capacity(config)
        self.changes = Changes(config, self.network, self.outcomes, self.capacity)
        self.lookahead = Lookahead(config, public.links, self.outcomes, self.capacity)
        self.arrivals = Arrivals(config, run.seed, self.outcomes, self.capacity, self.metrics.totals, self.in_rounds)
        self.chain, self.luck = self.lookahead.chain, 0
        """Who has had the present task, and the key of their luck with it."""
        self.referred = np.zeros(config.n_seats, np.int64)
        self.due, self.end = 0, config.n_experts * run.end
        """At `due` there is a checkpoint, a change or the end."""
        self.idle = False
        """Whether no decision is left, so that the next step only ends the episode."""

    def new_metrics(self) -> Metrics:
        samples = (max(at - back, 0) for at in self.run.checkpoints for back in (0, WINDOW))
        return Metrics(COST + 1, [self.config.n_experts * each for each in samples])

    def play_on(self) -> None:
        """The holder refers the task, and the network plays on to the next decision."""
        self.public.news = False
        if self.idle:
            self.done = self.finished = True
            self.reward, self.public.closed = 0.0, False
        elif self.refer(self.actions[0]):
            self.next_task()

    def next_task(self) -> None:
        """Let tasks arrive until one needs a referral and can have one, or the run ends."""
        while self.arrivals.arrived < self.due or self.pause():
            task = self.arrivals.next_unsolved(self.due)
            if task >= 0:
                self.public.task, (expert, self.public.topic, self.luck) = task, self.arrivals.recall(task)
                if self.offer(expert, 0):
                    return
        self.close(self.public.expert)

    def offer(self, expert: int, hop: int) -> bool:
        """Put the task before an expert who has failed it. Returns whether it has anyone to refer to."""
        public = self.public
        public.expert, public.hop, self.chain[hop] = expert, hop, expert
        public.restricted = hop > 0 or self.capacity.limited or self.outcomes.has_gaps
        if public.restricted:
            self.restrict()
        return public.options()[1] > 0

    @separate
    def restrict(self) -> None:
        """The holder may refer to neighbours who are offered on the topic, have not had the task and are not overloaded."""
        public, count = self.public, 0
        links, hop = public.links[public.expert], public.hop
        public.action_mask[:] = 0
        for slot in range(self.lookahead.used[public.expert]):
            expert = links[slot]
            free = (expert >= 0) & (not self.lookahead.is_on_chain(expert, hop)) & self.capacity.is_free(expert)
            free &= self.outcomes.is_offered(expert, public.topic)
            public.action_mask[slot], count = free, count + free
        public.n_options = count

    def refer(self, slot: int) -> bool:
        """The holder refers the task; an empty or unavailable slot fails it. Returns whether the chain has closed."""
        public, totals = self.public, self.metrics.totals
        holder, hop, topic = as_index(public.expert), public.hop if public.budget > 2 else 0, as_index(public.topic)
        expert = -1 if public.restricted and not public.action_mask[slot] else public.links[holder, slot]
        totals[REGRET] += self.lookahead.gap(holder, hop, topic, slot, expert, public.worst) * self.outcomes.reward_unit
        totals[DECISIONS] += 1.0
        replaced = self.withdraw(hop, topic) if self.outcomes.solved_above > 0.0 else 0.0
        if expert < 0:
            totals[INVALID] += 1.0
            ends, self.reward = True, public.worst
        else:
            self.referred[expert] += 1
            if not self.in_rounds:  # a round counts its loads once all have referred
                self.capacity.receive(expert)
            ends, self.reward = self.attempt(holder, expert, topic)
            self.reward -= replaced
        public.record(slot, expert, self.reward)
        public.closed = ends or hop + 2 == public.budget or not self.offer(expert, hop + 1)
        return public.closed

    def attempt(self, referrer: int, expert: int, topic: int) -> tuple[bool, float]:
        """An expert tries the present task. Returns whether it has solved it, and the reward."""
        totals, (quality, cost) = self.metrics.totals, self.outcomes.attempt(referrer, expert, topic, self.luck)
        solved = quality > self.outcomes.solved_above
        totals[SOLVED] += solved
        if not self.outcomes.recorded:
            return solved, quality
        totals[QUALITY] += quality
        totals[COST] += cost
        return solved, quality - self.outcomes.cost_weight * cost

    @separate
    def withdraw(self, hop: int, topic: int) -> float:
        """A referral replaces the holder's failed answer. Returns what an earlier step was rewarded for that answer."""
        if hop == 0 and not self.outcomes.tries_first:
            return 0.0
        quality = self.outcomes.attempt(self.chain[max(hop - 1, 0)], self.chain[hop], topic, self.luck)[0]
        self.metrics.totals[QUALITY] -= quality
        return quality * (hop > 0)

    @separate
    def pause(self) -> bool:
        """With every task closed: record any checkpoint, and make any change that is due. Returns False at the end."""
        self.metrics.note(self.arrivals.arrived)
        if self.changes.due == self.arrivals.arrived < self.end:
            self.survey(self.changes.make(self.public.news))
        self.due = min(self.metrics.due, self.changes.due, self.end)
        return self.arrivals.arrived < self.end

    @separate
    def survey(self, relinked: bool) -> None:
        """Take in the network as it is now."""
        public = self.public
        self.lookahead.survey()
        public.news |= relinked
        for seat in range(public.n_seats if relinked else 0):
            public.degrees[seat] = 0
            for slot in range(public.n_actions):
                public.linked[seat, slot] = public.links[seat, slot] >= 0
                public.degrees[seat] += public.links[seat, slot] >= 0

    @separate
    def close(self, expert: int) -> None:
        """End the run, and show an expert a dummy decision. A mask is never empty, so it offers slot 0."""
        public = self.public
        self.done = self.finished = public.restricted = True
        public.expert, public.task, public.hop = expert, self.end, 0
        public.action_mask[:] = 0
        public.action_mask[0] = public.n_options = 1

    def begin(self) -> None:
        self.survey(True)
        self.resume()

    @entry(nogil=True)
    def resume(self) -> None:
        """Go to the next decision."""
        self.done = self.finished = self.public.closed = False
        self.next_task()
        self.idle, self.done, self.finished = self.finished, False, False

    def in_range(self) -> bool:
        return 0 <= self.actions[0] < self.n_actions

    def n_chances(self) -> float:
        """The tasks before the present one."""
        return self.public.task
