"""UCB1-Normal (Auer, Cesa-Bianchi and Fischer 2002)."""

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.toolkit import Values


class UcbNormal(IndexRule):
    """UCB-normal: any option with n < ⌈8 log₁₀ N⌉, else m + √(16 s² ln(N − 1) / n).

    The base-10 logarithm, and starting with no imaginary rewards, are what match the referral paper's row.
    """

    name = "ucb-normal"
    imagined = False

    def index(self, arms: Arms) -> Values:
        too_few = arms.count < np.maximum(np.ceil(8 * np.log10(arms.total)), 2)
        return np.where(too_few, np.inf, arms.mean + arms.sd * np.sqrt(16 * np.log(arms.total - 1) / arms.count))
