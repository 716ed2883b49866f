"""`referral-envs list`."""

import json

from referral_envs import catalog
from referral_envs.cli.common import print_table, say


def show() -> None:
    """The envs, agents, experiments and suites."""
    import pandas as pd

    from referral_envs.agents.registry import families_of, registered
    from referral_envs.core.agent import Oracle
    from referral_envs.experiments import experiments
    from referral_envs.experiments.suites import BUILT_IN

    envs = [(entry.id, entry.family, "no" if entry.one_seat else "yes", entry.step) for entry in catalog.usable()]
    print_table(pd.DataFrame(envs, columns=["env", "family", "PettingZoo", "one step is"]))
    rows = []
    for name, agents in registered().items():
        for agent in agents:
            settings = agent.settings() if hasattr(agent, "settings") else {}
            defaults = [
                f"{key}={json.dumps(each.default).strip(chr(34))}" for key, each in settings.items() if key != "sharing"
            ]
            sharing = (
                "truth" if isinstance(agent, type) and issubclass(agent, Oracle) else getattr(agent, "sharing", "all")
            )
            rows.append((name, ", ".join(families_of(agent)), sharing, ",".join(defaults)))
    print_table(pd.DataFrame(rows, columns=["agent", "plays", "sharing", "settings"]))
    titles = [(name, experiment.title) for name, experiment in experiments().items()]
    print_table(pd.DataFrame(titles, columns=["reproduce", "what"]))
    say(f"Suites for the leaderboard: {', '.join(BUILT_IN)}")
