"""The floor."""

from referral_envs import CompiledAgent, Turn


class Random(CompiledAgent):
    """Any available action, uniformly: the referral paper's expertise-blind baseline."""

    name = "random"
    sharing = "none"

    def act(self, turn: Turn) -> int:
        return self.any_option(turn)

    def chance_of(self, turn: Turn, action: int) -> float:
        return 1 / turn.n_options
