"""Agents that are handed the truth. They are bounds, not competitors."""

from referral_envs import Oracle


class BestAction(Oracle):
    """The best action, for the whole budget or episode that is left. Its regret is 0."""

    name = "oracle"


class MyopicOracle(Oracle):
    """The neighbour who is most likely to solve the task, whatever could follow if it fails."""

    name = "oracle-myopic"
    families = ("referral",)
    criterion = 1


class BestByTopic(Oracle):
    """The table's advice: on each topic, the available expert who is best by the corrected and shrunk means."""

    name = "best-by-topic"
    families = ("referral",)
    criterion = 3


class BestSingle(Oracle):
    """No routing by topic: always the available expert who is best over all topics together."""

    name = "best-single"
    families = ("referral",)
    criterion = 2
