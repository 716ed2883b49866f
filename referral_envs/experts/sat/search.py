"""One stochastic local search, whose parameters span WalkSAT, Novelty+, probSAT, G2WSAT, SAPS and PAWS.

Each algorithm is a method that returns the variable to flip, or NO_FLIP.
"""

import numpy as np

from referral_envs.experts.sat.assignment import PROMISING, Assignment
from referral_envs.experts.sat.formula import Formula
from referral_envs.experts.sat.parameters import Parameters
from referral_envs.toolkit import entry, unit, word

HEURISTICS = {"walksat": 0, "novelty": 1, "probsat": 2, "saps": 3, "paws": 4}
WALKSAT, NOVELTY, PROBSAT, SAPS, PAWS = HEURISTICS.values()
NO_FLIP = -1
STEP_WORK = 10  # what a step costs besides its visits
MAX_BREAK = 63  # probSAT treats larger breaks like this one
SAPS_UNIT = 1 << 16  # SAPS's weight of 1, in fixed point
SAPS_CEILING = SAPS_UNIT << 14  # past this all weights are scaled down, so that sums of them fit in 64 bits


class LocalSearch(Assignment):
    """One run on a formula with no empty clause: call `start` once, then `advance`."""

    def __init__(self, formula: Formula, parameters: Parameters, seed: int) -> None:
        p = Parameters(**vars(parameters))  # checked again, since attributes can be assigned
        self.heuristic = HEURISTICS[p.heuristic]
        self.take_promising, self.take_oldest = p.promising != "none", p.promising == "oldest"
        with_list = self.take_promising or self.heuristic in (SAPS, PAWS)
        weight = SAPS_UNIT if self.heuristic == SAPS else 1
        super().__init__(formula, weight, with_list or self.heuristic == NOVELTY, with_list)
        self.seed, self.draws = seed, 0
        self.walk, self.walk_to_oldest, self.tabu = p.walk, p.walk_to == "oldest", p.tabu
        self.noise, self.adaptive, self.phi, self.theta = 0.0 if p.adaptive else p.noise, p.adaptive, p.phi, p.theta
        self.adapted_at = self.adapted_false = 0  # the step and the false clauses at the last change of noise
        odds = [(1 + b) ** -p.cb if p.shape == "polynomial" else p.cb**-b for b in range(MAX_BREAK + 1)]
        self.odds = np.array([1 + round(x * 2**24) for x in odds])  # rounded, since powers' last bits vary by machine
        self.alpha, self.rho, self.smooth, self.escape = p.alpha, p.rho, p.smooth, p.escape
        self.flat, self.max_inc, self.increases = p.flat, p.max_inc, 0
        self.heavy, self.n_heavy = np.zeros(formula.n_clauses, np.uint32), 0  # PAWS: the clauses of weight above 1

    @entry(nogil=True)
    def start(self) -> None:
        """Draw the first assignment."""
        for v in range(len(self.value)):
            self.value[v] = self.below(2)
        self.score()
        self.adapted_false = self.n_false

    def step(self) -> None:
        """Diversify; else take a promising variable; else ask the heuristic. Then adapt the noise."""
        self.steps += 1
        self.work += STEP_WORK
        self.prune()
        v = NO_FLIP
        if self.walk > 0 and self.uniform() < self.walk:
            v = self.diversify()
        elif self.take_promising:
            v = self.g2wsat()
        if v == NO_FLIP:
            if self.heuristic == WALKSAT:
                v = self.walksat()
            elif self.heuristic == NOVELTY:
                v = self.novelty()
            elif self.heuristic == PROBSAT:
                v = self.probsat()
            elif self.heuristic == SAPS:
                v = self.saps()
            else:
                v = self.paws()
        if v != NO_FLIP:
            self.flip(v)
        if self.adaptive:
            self.adapt_noise()

    @entry(nogil=True)
    def advance(self, until: int) -> None:
        """Step until no clause is false, or the work done reaches `until`."""
        while self.n_false and self.work < until:
            self.step()

    def diversify(self) -> int:
        """Diversify within a false clause: any variable (Novelty+), or the least recently flipped (Novelty++)."""
        places = self.clause(self.false_clause())
        if not self.walk_to_oldest:
            return self.variable(places.start + self.below(len(places)))
        pick = NO_FLIP
        for i in places:
            if self.older(self.variable(i), pick):
                pick = self.variable(i)
        return pick

    def g2wsat(self) -> int:
        """G2WSAT (Li and Huang 2005): the best or the oldest promising variable.

        A variable is promising if its gain is positive, and became so by something other than its own flip.
        """
        pick = NO_FLIP
        for v in self.improving[: self.n_improving]:
            if self.listed[v] == PROMISING and (self.older(v, pick) if self.take_oldest else self.better(v, pick)):
                pick = v
        return pick

    def walksat(self) -> int:
        """WalkSAT (Selman, Kautz and Cohen 1994), among the variables of a false clause that are not tabu.

        Take one that breaks nothing; else, with probability `noise`, any; else one that breaks least.
        """
        best, least, ties, anyone, allowed = NO_FLIP, 0, 0, NO_FLIP, 0
        for i in self.clause(self.false_clause()):
            v = self.variable(i)
            if self.flipped_at[v] > 0 and self.steps - self.flipped_at[v] <= self.tabu:
                continue
            allowed += 1
            if self.below(allowed) == 0:
                anyone = v
            broken = self.breaks(i)
            if best == NO_FLIP or broken < least:
                best, least, ties = v, broken, 1
            elif broken == least:
                ties += 1
                if self.below(ties) == 0:
                    best = v
        return anyone if least > 0 and self.uniform() < self.noise else best

    def novelty(self) -> int:
        """Novelty (McAllester, Selman and Kautz 1997): the best variable of a false clause.

        If that is the clause's most recently flipped one, take the second best with probability `noise`.
        """
        best, second, latest = NO_FLIP, NO_FLIP, 0
        for i in self.clause(self.false_clause()):
            v = self.variable(i)
            latest = max(latest, self.flipped_at[v])
            if self.better(v, best):
                best, second = v, best
            elif self.better(v, second):
                second = v
        if second != NO_FLIP and 0 < latest == self.flipped_at[best] and self.uniform() < self.noise:
            return second
        return best

    def probsat(self) -> int:
        """probSAT (Balint and Schöning 2012): a variable of a false clause, with odds (1 + break)^−cb or cb^−break."""
        pick, total = NO_FLIP, 0
        for i in self.clause(self.false_clause()):
            odds = self.odds[min(self.breaks(i), MAX_BREAK)]
            total += odds
            pick = self.variable(i) if self.uniform() * total < odds else pick
        return pick

    def adapt_noise(self) -> None:
        """Adaptive noise (Hoos 2002).

        When fewer clauses are false than at the last change, p ← p − p · phi / 2. After theta × clauses steps without
        that, p ← p + (1 − p) · phi.
        """
        if self.n_false < self.adapted_false:
            self.noise -= self.noise * self.phi / 2
        elif self.steps - self.adapted_at > self.theta * len(self.weight):
            self.noise += (1 - self.noise) * self.phi
        else:
            return
        self.adapted_at, self.adapted_false = self.steps, self.n_false

    def steepest(self) -> int:
        """Any of the variables with the highest gain, if that is positive."""
        pick, ties = NO_FLIP, 0
        for v in self.improving[: self.n_improving]:
            if pick == NO_FLIP or self.gain[v] > self.gain[pick]:
                pick, ties = v, 1
            elif self.gain[v] == self.gain[pick]:
                ties += 1
                if self.below(ties) == 0:
                    pick = v
        return pick

    def saps(self) -> int:
        """SAPS (Hutter, Tompkins and Hoos 2002): descend on the weighted score.

        At a local minimum, flip any variable with probability `escape`. Otherwise scale the false clauses' weights,
        w ← alpha · w, and then, with probability `smooth`, smooth all of them: w ← rho · w + (1 − rho) · mean w.
        """
        if self.n_improving:
            return self.steepest()
        if self.uniform() < self.escape:
            return self.below(len(self.value))
        heaviest = 0
        for c in self.false[: self.n_false]:
            self.reweigh(c, int(self.alpha * self.weight[c]) + 1)
            heaviest = max(heaviest, self.weight[c])
        if self.uniform() < self.smooth:
            pull = int((1 - self.rho) * (self.weight.sum() // len(self.weight)))
            for c in range(len(self.weight)):
                self.reweigh(c, max(1, int(self.rho * self.weight[c]) + pull))
        if heaviest > SAPS_CEILING:
            for c in range(len(self.weight)):
                self.reweigh(c, 1 + (self.weight[c] >> 8))
        return NO_FLIP

    def paws(self) -> int:
        """PAWS (Thornton, Pham, Bain and Ferreira 2004): descend on the weighted score.

        At a local minimum, take a flip of gain 0 in a false clause with probability `flat`. Otherwise add 1 to the
        false clauses' weights and, every `max_inc` times, take 1 from all weights above 1.
        """
        if self.n_improving:
            return self.steepest()
        if self.uniform() < self.flat:
            pick, ties = NO_FLIP, 0
            for c in self.false[: self.n_false]:
                for i in self.clause(c):
                    if self.gain[self.variable(i)] == 0:
                        ties += 1
                        if self.below(ties) == 0:
                            pick = self.variable(i)
            if pick != NO_FLIP:
                return pick
        for c in self.false[: self.n_false]:
            if self.weight[c] == 1:
                self.heavy[self.n_heavy] = c
                self.n_heavy += 1
            self.reweigh(c, self.weight[c] + 1)
        self.increases += 1
        if self.increases % self.max_inc == 0:
            kept = 0
            for c in self.heavy[: self.n_heavy]:
                self.reweigh(c, self.weight[c] - 1)
                self.heavy[kept] = c
                kept += self.weight[c] > 1
            self.n_heavy = kept
        return NO_FLIP

    def false_clause(self) -> int:
        return self.false[self.below(self.n_false)]

    def better(self, v: int, other: int) -> bool:
        """Whether v has the higher gain or, in a tie, was flipped longer ago."""
        if other == NO_FLIP or self.gain[v] > self.gain[other]:
            return True
        return self.gain[v] == self.gain[other] and self.older(v, other)

    def older(self, v: int, other: int) -> bool:
        return other == NO_FLIP or self.flipped_at[v] < self.flipped_at[other]

    def breaks(self, i: int) -> int:
        """How many clauses would turn false if the false literal at place i were made true."""
        if not self.with_make:
            return -self.gain[self.variable(i)]
        count = 0
        for j in self.clauses_with(self.literals[i] ^ 1):
            count += self.n_true[self.occurrences[j]] == 1
        return count

    def uniform(self) -> float:
        self.draws += 1
        return unit(word(self.seed, self.draws - 1))

    def below(self, n: int) -> int:
        return int(self.uniform() * n)
