"""The log that a `Router` writes. It is known by its ids, and its features stand between `topic` and `expert`."""

import re

from referral_envs.readers.columns import Column

IDS = re.compile("router-[0-9a-f]{12}-[0-9]+")
COLUMNS = ("task", "topic", "expert", "reward", "loss", "cost", "propensity", "text")


def logged_features(table: list[Column]) -> list[Column]:
    """What the router knew before it chose. These have no role in the table and are no outcomes, whatever their names."""
    names = [column.name for column in table]
    if not {"task", "topic", "expert", "propensity"} <= set(names):
        return []
    between = table[names.index("topic") + 1 : names.index("expert")]
    is_log = between and IDS.fullmatch(table[names.index("task")].text[0].as_py() or "")
    return [column for column in between if is_log and column.name not in COLUMNS[:-1]]
