"""The true worth of each referral, from which regret and the oracles follow.

With r the expected reward of asking expert j, and f the chance that its answer is rejected, both given that all the
chain's answers so far were:

    worth(chain, j) = r − p + f · best(chain + j)   while budget is left and j has anyone to ask, else r
    best(chain)     = the highest worth among the holder's neighbours who are offered, free and not on the chain

A rejected answer may still be worth something: it may just fall short of `solved_at`, or the checker may be wrong. That
part of r is p, and the next answer replaces it. With `can_stop` the holder is its own neighbour, worth what its answer is.
"""

import numpy as np

from referral_envs.referral.capacity import Capacity
from referral_envs.referral.config import ReferralConfig
from referral_envs.referral.outcomes import Outcomes, chain_key
from referral_envs.toolkit import Struct, separate

_FAVOURITES = 6


class Lookahead(Struct):
    """Plans from `chain[: hop + 1]`, and uses the rest of `chain` as scratch. Call `survey` after any change.

    First hops are tabulated. Later ones are memoised without regard to loads, which makes them upper bounds for the
    search that does regard loads. Loads are taken as they are at the decision.
    """

    def __init__(self, config: ReferralConfig, links: np.ndarray, outcomes: Outcomes, capacity: Capacity) -> None:
        budget, first_seat = config.budget, config.n_experts * config.router
        self.links, self.outcomes, self.capacity, self.budget = links, outcomes, capacity, budget
        self.first_seat = first_seat  # tasks start at the seats from here on
        self.chain = np.zeros(budget, np.int64)
        self.used = np.zeros(len(links), np.int32)  # one past each seat's last filled slot
        n_topics = outcomes.expertise.shape[1]
        self.direct = budget == 2 and not (outcomes.recorded or config.can_stop)
        n_tabulated = 0 if self.direct or outcomes.by_task else len(links) - first_seat
        self.first_worth = np.zeros((n_tabulated, n_topics, links.shape[1]))
        self.first_best = np.zeros((len(links), n_topics))
        self.first_slot = np.zeros((len(links), n_topics), np.int32)
        self.overall = np.zeros(0 if outcomes.recorded else len(outcomes.expertise))
        ranks = not (outcomes.recorded or config.can_stop) and (budget > 2 or capacity.limited)
        self.favourites = np.zeros((len(links) * ranks, n_topics, _FAVOURITES), np.int32)
        """Where failures are independent: each seat's best few slots for a last referral, then −1."""
        states = len(links) * n_topics * 16 ** max(budget - 3 + outcomes.recorded, 0)
        self.memo_names = np.zeros(min(2**20, 1 << (2 * states).bit_length()), np.int64)
        self.memo_values = np.zeros(len(self.memo_names))
        self.found = 0
        """The slot that the last `search` found best."""
        if config.is_plain:
            self.fix("budget", "direct")

    @separate
    def survey(self) -> None:
        self.outcomes.version += 1
        self.overall[:] = 0.0
        for seat in range(len(self.links)):
            self.used[seat] = 0
            for slot in range(self.links.shape[1]):
                if self.links[seat, slot] >= 0:
                    self.used[seat] = slot + 1
        for topic in range(self.first_best.shape[1]):
            for seat in range(len(self.favourites)):
                self.rank(seat, topic)
            for seat in range(self.first_seat, 0 if self.outcomes.by_task else len(self.links)):
                self.chain[0] = seat
                best, found = -np.inf, 0
                for slot in range(self.used[seat]):
                    if self.may_ask(0, topic, self.links[seat, slot], False):
                        worth = self.look_ahead(0, topic, self.links[seat, slot], False)
                        if not self.direct:
                            self.first_worth[seat - self.first_seat, topic, slot] = worth
                        best, found = (worth, slot) if worth > best else (best, found)
                self.first_best[seat, topic], self.first_slot[seat, topic] = best, found
            for expert in range(len(self.overall)):
                self.overall[expert] += self.outcomes.expertise[expert, topic]

    def rank(self, seat: int, topic: int) -> None:
        favourites, links = self.favourites[seat, topic], self.links[seat]
        favourites[:] = -1
        for slot in range(self.used[seat]):
            if links[slot] >= 0:
                chance, place = self.outcomes.chance(seat, links[slot], topic), _FAVOURITES
                while place and (
                    favourites[place - 1] < 0
                    or chance > self.outcomes.chance(seat, links[favourites[place - 1]], topic)
                ):
                    place -= 1
                for later in range(_FAVOURITES - 1, place - 1, -1):
                    favourites[later] = favourites[later - 1] if later > place else slot

    def gap(self, holder: int, hop: int, topic: int, slot: int, expert: int, worst: float) -> float:
        """The regret of referring to the expert in a slot. An invalid referral, to −1, is worth the `worst` possible."""
        if self.direct and not self.capacity.limited and expert >= 0:
            return self.first_best[holder, topic] - self.outcomes.chance(holder, expert, topic)
        return self.searched_gap(hop, topic, slot if expert >= 0 else -1, worst)

    @separate
    def searched_gap(self, hop: int, topic: int, slot: int, worst: float) -> float:
        worth = self.worth(hop, topic, slot, self.capacity.limited) if slot >= 0 else worst
        if self.is_tabulated(hop, topic):
            return self.first_best[self.chain[0], topic] - worth
        return self.best(hop, topic, self.capacity.limited) - worth

    def best_slot(self, hop: int, topic: int) -> int:
        """A slot with no regret."""
        if self.is_tabulated(hop, topic):
            return self.first_slot[self.chain[0], topic]
        self.search(hop, topic, self.capacity.limited)
        return self.found

    def is_tabulated(self, hop: int, topic: int) -> bool:
        """Whether the survey's best choice stands, whatever the loads."""
        if hop > 0 or self.outcomes.by_task or not self.capacity.limited:
            return hop == 0 and not self.outcomes.by_task
        holder = self.chain[0]
        return self.budget == 2 and self.capacity.is_free(self.links[holder, self.first_slot[holder, topic]])

    def worth(self, hop: int, topic: int, slot: int, loaded: bool) -> float:
        holder = self.chain[hop]
        if hop == 0 and len(self.first_worth) and not (loaded and self.budget > 2):
            return self.first_worth[holder - self.first_seat, topic, slot]
        return self.look_ahead(hop, topic, self.links[holder, slot], loaded)

    def look_ahead(self, hop: int, topic: int, expert: int, loaded: bool) -> float:
        if self.stops(hop, expert):
            return self.outcomes.kept(self.chain, hop, topic)
        reward, miss, partial = self.outcomes.prospect(self.chain, hop, topic, expert)
        if hop + 2 == self.budget or miss == 0.0:
            return reward
        self.chain[hop + 1] = expert
        following = self.best(hop + 1, topic, loaded)
        return reward - partial + miss * following if following > -np.inf else reward

    def best(self, hop: int, topic: int, loaded: bool) -> float:
        """best(chain), from the holder's favourites, the memo or a search. With nobody to ask, it is −inf."""
        if hop + 2 == self.budget and len(self.favourites):
            holder = self.chain[hop]
            for slot in self.favourites[holder, topic]:
                if slot < 0:
                    return -np.inf
                expert = self.links[holder, slot]
                if not self.is_on_chain(expert, hop) and (not loaded or self.capacity.is_free(expert)):
                    return self.outcomes.chance(holder, expert, topic)
        if loaded:
            return self.search(hop, topic, True)
        name = chain_key(self.chain, hop + 1, self.outcomes.situation(topic), self.outcomes.version)
        place = name & (len(self.memo_names) - 1)
        if self.memo_names[place] != name:
            value = self.search(hop, topic, False)
            self.memo_names[place], self.memo_values[place] = name, value
        return self.memo_values[place]

    def stops(self, hop: int, expert: int) -> bool:
        """Whether this is the holder, to whom a referral keeps the present answer."""
        return self.outcomes.can_stop and expert == self.chain[hop]

    def may_ask(self, hop: int, topic: int, expert: int, loaded: bool) -> bool:
        """Whether the holder may refer to the expert in one of its slots."""
        if self.stops(hop, expert):
            return hop > 0 or self.outcomes.tries_first
        if expert < 0 or self.is_on_chain(expert, hop) or (loaded and not self.capacity.is_free(expert)):
            return False
        return self.outcomes.is_offered(expert, topic)

    def is_on_chain(self, expert: int, hop: int) -> bool:
        """Whether one of the holder's neighbours has had the task. A chain has at most two before its holder."""
        return (expert == self.chain[0]) | (expert == self.chain[max(hop - 1, 0)])

    @separate
    def search(self, hop: int, topic: int, loaded: bool) -> float:
        """best(chain). Where asking can be worse than not, an unloaded value is no bound, so none is pruned."""
        chain, links = self.chain, self.links[self.chain[hop]]
        prunes = loaded and hop + 2 < self.budget and not (self.outcomes.cost_weight or self.outcomes.keeps_answers)
        best, found = -np.inf, 0
        for slot in range(self.used[chain[hop]]):
            if not self.may_ask(hop, topic, links[slot], loaded):
                continue
            if prunes and self.worth(hop, topic, slot, False) <= best:
                continue
            worth = self.worth(hop, topic, slot, loaded)
            best, found = (worth, slot) if worth > best else (best, found)
        self.found = found
        return best
