"""An assignment with its scores, kept up to date flip by flip.

A variable's gain is make − break: the weight of the false clauses that flipping it would satisfy, less that of the
clauses that it alone satisfies. Weights are integers, and work is a count of the clauses and variables visited, so a
run is the same on any machine.
"""

import numpy as np

from referral_envs.experts.sat.formula import Formula
from referral_envs.toolkit import Struct

UNLISTED, PROMISING, UNDOING = range(3)  # UNDOING: the variable improves only because it was flipped for the worse


class Assignment(Struct):
    """A search pays only for what it reads: without `with_make` a gain is −break; `with_list` keeps `improving`."""

    bounds_checked = False

    def __init__(self, formula: Formula, weight: int, with_make: bool, with_list: bool) -> None:
        self.literals, self.clause_start = formula.literals, formula.clause_start
        self.occurrences, self.literal_start = formula.occurrences, formula.literal_start
        self.with_make, self.with_list = with_make, with_list
        self.work = self.steps = self.flips = 0

        variables = len(formula.names)
        self.value = np.zeros(variables, np.uint8)
        self.gain = np.zeros(variables, np.int64)
        self.flipped_at = np.zeros(variables, np.int64)  # the step of its last flip; 0 for never
        self.listed = np.zeros(variables, np.uint8)  # UNLISTED, PROMISING or UNDOING
        self.improving, self.n_improving = np.zeros(variables, np.int64), 0  # the variables of positive gain

        clauses = formula.n_clauses
        self.weight = np.full(clauses, weight, np.int64)
        self.n_true = np.zeros(clauses, np.uint32)
        self.critical = np.zeros(clauses, np.uint32)  # the XOR of its true variables: if there is just one, that one
        self.false, self.n_false = np.zeros(clauses, np.uint32), 0  # the false clauses
        self.false_at = np.zeros(clauses, np.uint32)  # where a false clause stands in `false`

    def clause(self, c: int) -> range:
        """Where a clause stands in `literals`. Reading it is work."""
        start, stop = int(self.clause_start[c]), int(self.clause_start[c + 1])
        self.work += stop - start
        return range(start, stop)

    def clauses_with(self, literal: int) -> range:
        """Where a literal's clauses stand in `occurrences`. Reading them is work."""
        start, stop = int(self.literal_start[literal]), int(self.literal_start[literal + 1])
        self.work += stop - start
        return range(start, stop)

    def variable(self, i: int) -> int:
        return int(self.literals[i]) >> 1

    def score(self) -> None:
        """Score the first assignment."""
        for c in range(len(self.weight)):
            for i in self.clause(c):
                if self.value[self.variable(i)] != self.literals[i] & 1:
                    self.n_true[c] += 1
                    self.critical[c] ^= self.variable(i)
            if self.n_true[c] == 0:
                self.falsify(c)
            elif self.n_true[c] == 1:
                self.gain[self.critical[c]] -= self.weight[c]

    def flip(self, v: int) -> None:
        """Flip a variable, visiting only the clauses in which it occurs."""
        now_true = 2 * v + int(self.value[v])
        self.value[v] ^= 1
        self.flipped_at[v] = self.steps
        self.flips += 1
        for i in self.clauses_with(now_true):
            c = self.occurrences[i]
            if self.n_true[c] == 0:
                self.satisfy(c)
                self.gain[v] -= self.weight[c]
            elif self.n_true[c] == 1:
                self.credit(self.critical[c], self.weight[c])
            self.n_true[c] += 1
            self.critical[c] ^= v
        for i in self.clauses_with(now_true ^ 1):
            c = self.occurrences[i]
            self.n_true[c] -= 1
            self.critical[c] ^= v
            if self.n_true[c] == 0:
                self.falsify(c)
                self.credit(v, self.weight[c])
            elif self.n_true[c] == 1:
                self.gain[self.critical[c]] -= self.weight[c]
        if self.listed[v] != UNLISTED:
            self.listed[v] = UNDOING

    def reweigh(self, c: int, weight: int) -> None:
        change = weight - self.weight[c]
        self.weight[c] = weight
        self.work += 1
        if self.n_true[c] == 0:
            self.add_make(c, change)
        elif self.n_true[c] == 1:
            self.credit(self.critical[c], -change)

    def falsify(self, c: int) -> None:
        self.false[self.n_false] = c
        self.false_at[c] = self.n_false
        self.n_false += 1
        self.add_make(c, self.weight[c])

    def satisfy(self, c: int) -> None:
        self.n_false -= 1
        last = self.false[self.n_false]
        self.false[self.false_at[c]] = last
        self.false_at[last] = self.false_at[c]
        self.add_make(c, -self.weight[c])

    def add_make(self, c: int, amount: int) -> None:
        if self.with_make:
            for i in self.clause(c):
                self.credit(self.variable(i), amount)

    def credit(self, v: int, amount: int) -> None:
        """Change a variable's gain, and list it if it now improves."""
        self.gain[v] += amount
        if self.with_list and self.gain[v] > 0 and self.listed[v] == UNLISTED:
            self.listed[v] = PROMISING
            self.improving[self.n_improving] = v
            self.n_improving += 1

    def prune(self) -> None:
        """Drop from `improving` the variables that no longer improve."""
        kept = 0
        for v in self.improving[: self.n_improving]:
            if self.gain[v] > 0:
                self.improving[kept] = v
                kept += 1
            else:
                self.listed[v] = UNLISTED
        self.work += self.n_improving
        self.n_improving = kept
