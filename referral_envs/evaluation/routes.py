"""Who should refer to whom: as a table's estimates advise, or as an agent learned it."""

from typing import Any

import pandas as pd

from referral_envs.core.errors import InputError
from referral_envs.evaluation.frames import Frames

ADVISER, SINGLE = "best-by-topic", "best-single"
"""The agent that follows a table's advice, and the one that it has to beat."""
_COLUMNS = ["agent", "expert", "topic", "refer_to", "agreement"]


def routes(results: Frames, agent: str | None = None) -> pd.DataFrame:
    """A table's advice with its evidence. For a named agent, or where there is no table, what was learned instead."""
    advised = [name for name, task in results.tasks.items() if "routes" in task.about and agent in (None, ADVISER)]
    if not advised and not any(entry.names("routes") for entry in results.entries):
        raise InputError("routes need runs that share their experts and links: a table, or expertise with a graph")
    parts = [_frame(results.tasks[name].about["routes"], task=name, agent=ADVISER) for name in advised]
    rest = results.select([name for name in results.tasks if name not in advised])
    rest = rest.select(agent=agent) if not advised or agent in (None, *rest.agents) else Frames([])
    parts += [_learned(rest.select(name)).assign(task=name) for name in rest.tasks]
    found = pd.concat([part for part in parts if len(part)] or [pd.DataFrame(columns=["task", *_COLUMNS])])
    columns = ["task"] * (len(results.tasks) > 1) + [name for name in found if name != "task"]
    return found[columns].reset_index(drop=True)


def experts(results: Frames) -> pd.DataFrame:
    """Each expert's corrected mean over the whole table, with its interval, its rows and its cost."""
    about = {name: task.about for name, task in results.tasks.items() if "experts" in task.about}
    if not about:
        raise InputError("the experts' means are kept only for runs of ReferralTable-v0")
    found = pd.concat([_frame(each["experts"], task=name) for name, each in about.items()], ignore_index=True)
    return found if len(results.tasks) > 1 else found.drop(columns="task")


def _frame(columns: dict[str, Any], **labels: str) -> pd.DataFrame:
    return pd.DataFrame(labels | columns).astype({name: float for name in columns if "mean" in name or "net" in name})


def _learned(results: Frames) -> pd.DataFrame:
    """`refer_to` is the choice of most runs, and `agreement` their share."""
    if not any(entry.names("routes") for entry in results.entries) or (choices := results.details("routes")).empty:
        return pd.DataFrame(columns=_COLUMNS)
    keys = _COLUMNS[:3]
    shares = choices.groupby(keys)["refer_to"].value_counts(normalize=True).rename("agreement").reset_index()
    best = shares.sort_values(["agreement", "refer_to"], ascending=[False, True]).drop_duplicates(keys)
    return choices[keys].drop_duplicates().merge(best)
