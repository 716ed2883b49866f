"""Who should refer to whom."""

import pandas as pd

from referral_envs.core.errors import InputError
from referral_envs.evaluation.frames import Frames


def routes(results: Frames, agent: str | None = None) -> pd.DataFrame:
    """Who should refer to whom on each topic, as each agent learned it, or the one named.

    `refer_to` is the choice of most runs, and `agreement` their share. A low share means that several experts do
    about equally well there, or that the data cannot tell them apart.
    """
    if not any(entry.names("routes") for entry in results.entries):
        raise InputError("routes need runs that share their experts and links: a table, or expertise with a graph")
    choices = results.select(agent=agent).details("routes")
    if choices.empty:
        return pd.DataFrame(columns=["agent", "expert", "topic", "refer_to", "agreement"])
    keys = [name for name in ("task", "agent", "expert", "topic") if name in choices]
    shares = choices.groupby(keys)["refer_to"].value_counts(normalize=True).rename("agreement").reset_index()
    best = shares.sort_values(["agreement", "refer_to"], ascending=[False, True]).drop_duplicates(keys)
    return choices[keys].drop_duplicates().merge(best)
