"""The referral protocol in plain Python, in turns and in rounds, with regret by enumerating every chain.

It shares only the definition of the random streams with the product.
"""

import collections
import hashlib
import math
from dataclasses import dataclass, field
from statistics import fmean

MASK = 2**64 - 1


def word(key, counter):
    x = (key + (counter + 1) * 0x9E3779B97F4A7C15) & MASK
    x = ((x ^ x >> 30) * 0xBF58476D1CE4E5B9) & MASK
    x = ((x ^ x >> 27) * 0x94D049BB133111EB) & MASK
    return x ^ x >> 31


def best_worth(neighbours, prospect, chain, left, free=lambda expert: True):
    """Each possible referral's worth, with `left` attempts to go. `prospect(chain, expert)` is (reward, miss)."""
    worth = {}
    for expert in neighbours(chain[-1]):
        if expert not in chain and free(expert):
            reward, miss = prospect(chain, expert)
            later = best_worth(neighbours, prospect, [*chain, expert], left - 1, free) if left > 1 and miss else {}
            worth[expert] = reward + miss * max(later.values(), default=0)
    return worth


class Generated:
    """Experts who solve a task with `expertise[expert, topic]` as the chance, independently."""

    dearest = 0.0

    def __init__(self, expertise):
        self.expertise, (self.k, self.n_topics) = expertise, expertise.shape

    def attempt(self, expert, topic, luck):
        """Whether the expert solves the task, and the reward."""
        solved = bool((word(luck, expert) >> 11) / 2**53 < self.expertise[expert, topic])
        return solved, float(solved)

    def prospect(self, expert, topic, failed):
        """The expert's expected reward and its chance of failing, on a task that those in `failed` have failed."""
        return self.expertise[expert, topic], 1 - self.expertise[expert, topic]


class Recorded:
    """Experts who answer as a complete table says. `quality` and `cost` are experts × topics × tasks."""

    def __init__(self, quality, cost, cost_weight):
        self.k, self.n_topics, self.n_tasks = quality.shape
        self.solves, self.net, self.dearest = quality > 0, quality - cost_weight * cost, cost_weight * cost.max()

    def attempt(self, expert, topic, luck):
        task = (word(luck, -1) & 0xFFFFFFFF) * self.n_tasks >> 32
        return bool(self.solves[expert, topic, task]), self.net[expert, topic, task]

    def prospect(self, expert, topic, failed):
        left = ~self.solves[failed, topic].any(axis=0)
        return fmean(self.net[expert, topic, left]), fmean(~self.solves[expert, topic, left])


@dataclass
class Task:
    number: int
    topic: int
    luck: int
    chain: list
    """Who has had it, the holder last. An invalid referral adds −1."""
    slots: list = field(default_factory=list)
    outcome: float = 0.0


@dataclass
class Twin:
    """One run. `held` has the task that each deciding seat must refer, and is empty once the run has ended."""

    experts: Generated | Recorded
    links: list
    """For each seat, {slot: expert}."""
    seed: int
    in_rounds: bool
    horizon: int
    budget: int = 2
    always_refer: bool = False
    load_factor: float | None = None
    load_window: int | None = None
    churn_every: int | None = None

    def __post_init__(self):
        self.k, self.worst = self.experts.k, -self.experts.dearest * (self.budget - 1)
        self.key = int.from_bytes(hashlib.blake2b(f"tasks/{self.seed}".encode(), digest_size=8).digest(), "little")
        self.latest = collections.deque(maxlen=self.load_window or 10 * self.k)
        self.memory = collections.defaultdict(list)  # (seat, topic, slot) -> the feedback that it remembers
        self.regret, self.n_solved, self.n_stranded = 0.0, 0, 0
        self.run = self.rounds() if self.in_rounds else self.turns()
        self.step(None)

    def step(self, actions, changed=None):
        """Play {seat: slot}. If there is churn before the next decision, `changed` is the new (experts, links)."""
        self.changed, self.replaced = changed, []
        self.rewards, self.referred, self.credits, self.feedback = {}, {}, [], []
        self.held = self.run.send(actions)

    def turns(self):
        for number in range(self.horizon * self.k):
            task = self.arrive(number)
            goes_on = task and self.options(task)
            while goes_on:
                holder = task.chain[-1]
                actions = yield {holder: task}
                goes_on = self.refer(task, actions[holder])
                self.receive(task.chain[-1])
                goes_on = goes_on and self.options(task)
                if not goes_on:
                    self.close(task)
        yield {}

    def rounds(self):
        for first in range(0, self.horizon * self.k, self.k):
            waiting = [task for number in range(first, first + self.k) if (task := self.arrive(number))]
            while held := self.assign(waiting):
                actions = yield held
                for holder, task in held.items():
                    if not (self.refer(task, actions[holder]) and self.options(task)):
                        waiting.remove(task)
                        self.close(task)
                for task in held.values():  # only now, since loads count as they were when the step began
                    self.receive(task.chain[-1])
        yield {}

    def assign(self, waiting):
        """Each seat's oldest task. One whose turn comes when there is nobody left to ask is closed."""
        held = {}
        for task in waiting.copy():
            if task.chain[-1] in held:
                continue
            if self.options(task):
                held[task.chain[-1]] = task
            else:
                self.n_stranded += len(task.slots) > 0
                waiting.remove(task)
                self.close(task)
        return dict(sorted(held.items()))

    def arrive(self, number):
        """The task with this number, or None if its initial expert solves it."""
        if self.churn_every and number and number % (self.churn_every * self.k) == 0:
            self.churn(*self.changed)
        luck = word(self.key, number)
        expert = number % self.k if self.in_rounds else (luck >> 32) * self.k >> 32
        topic = (luck & 0xFFFFFFFF) * self.experts.n_topics >> 32
        solved = not self.always_refer and self.experts.attempt(expert, topic, luck)[0]
        self.receive(expert)
        self.n_solved += solved
        return None if solved else Task(number, topic, luck, [expert])

    def receive(self, expert):
        if expert >= 0:
            self.latest.append(expert)

    def is_free(self, expert):
        return self.load_factor is None or self.latest.count(expert) < self.load_factor * self.latest.maxlen / self.k

    def options(self, task):
        """The holder's available slots."""
        links = self.links[task.chain[-1]]
        return [slot for slot, expert in links.items() if expert not in task.chain and self.is_free(expert)]

    def refer(self, task, slot):
        """The holder refers the task. Returns whether it is unsolved, with budget left."""

        def prospect(chain, expert):
            return self.experts.prospect(expert, task.topic, chain[self.always_refer :])

        holder, left = task.chain[-1], self.budget - len(task.chain)
        worth = best_worth(lambda seat: self.links[seat].values(), prospect, task.chain, left, self.is_free)
        expert = self.links[holder][slot] if slot in self.options(task) else -1
        solved, reward = self.experts.attempt(expert, task.topic, task.luck) if expert >= 0 else (False, self.worst)
        self.regret += max(worth.values()) - worth.get(expert, self.worst)
        self.n_solved += solved
        self.rewards[holder], self.referred[holder] = reward, expert
        task.outcome = task.outcome + reward if expert >= 0 else self.worst
        task.chain.append(expert)
        task.slots.append(slot)
        return expert >= 0 and not solved and left > 1

    def close(self, task):
        """Credit every referrer with the outcome. Those who reached somebody learn from it, scaled into [0, 1]."""
        scaled = (task.outcome - self.worst) / (1 - self.worst)
        for referrer, slot, referred in zip(task.chain[:-1], task.slots, task.chain[1:], strict=True):
            self.credits.append((referrer, task.topic, slot, referred, task.outcome))
            if referred >= 0:
                self.feedback.append((referrer, task.topic, slot, scaled))
                self.memory[referrer, task.topic, slot].append(scaled)

    def churn(self, experts, links):
        """Newcomers, told by their fresh expertise, have no load and know nothing, and nobody knows them."""
        new = self.replaced = [j for j in range(self.k) if any(experts.expertise[j] != self.experts.expertise[j])]
        self.latest = collections.deque((None if j in new else j for j in self.latest), self.latest.maxlen)
        for seat, topic, slot in list(self.memory):
            if seat in new or self.links[seat][slot] in new:
                del self.memory[seat, topic, slot]
        self.experts, self.links = experts, links

    def remembered(self, task):
        """The holder's feedback on the task's topic, for each slot that is not empty."""
        return {slot: self.memory[task.chain[-1], task.topic, slot] for slot in self.links[task.chain[-1]]}

    def ucb1(self, task):
        """Each option's index m + √(2 ln N / n), with two imaginary rewards for each option."""
        seen, options = self.remembered(task), self.options(task)
        total = sum(map(len, seen.values())) + 2 * len(options)
        rewards = {slot: [0, 1, *seen[slot]] for slot in options}
        return {slot: fmean(own) + math.sqrt(2 * math.log(total) / len(own)) for slot, own in rewards.items()}
