"""The keywords of `Router`, `Router.fit` and `route`."""

import contextlib
import inspect
from typing import Annotated, Any

from referral_envs.core.errors import unknown
from referral_envs.core.loading import load_function
from referral_envs.core.settings import Settings, Within
from referral_envs.experts.table import ResultTable, read_table
from referral_envs.routing.checker import checked_checker
from referral_envs.routing.features import NoFeatures
from referral_envs.serving.cascades import with_cascades

_READING = [name for name in inspect.signature(read_table).parameters if name != "source"]


class Options(Settings):
    """Those that are not about reading a table. docs/router.md describes them."""

    cost_weight: Annotated[float, Within(0, 1e12)] = 0.0
    max_cost: Annotated[float, Within(0, 1e300, above=True)] | None = None
    memory: Annotated[int, Within(1, 10**8)] = 100_000
    seed: Annotated[int, Within(0, 2**63 - 1)] | None = None
    embed: Any = None

    def __init__(self, **given: Any) -> None:
        self.configure(given)
        self.embed = None if self.embed is None else load_function(self.embed, "embed")


def read(source: Any, keywords: dict[str, Any]) -> tuple[ResultTable, ResultTable, Options]:
    """The table as it is, the same with any cascades as further experts, and the options."""
    known = dict.fromkeys([*Options.settings(), "checker", *_READING])
    for name in (name for name in keywords if name not in known):
        raise unknown("keyword", name, known)
    options = Options(**{name: value for name, value in keywords.items() if name in Options.settings()})
    checker = None if keywords.get("checker") is None else checked_checker(keywords["checker"])
    reading = {name: value for name, value in keywords.items() if name in _READING and name != "embed"}
    table = read_table(source, **reading, embed=options.embed if reading.get("text") else None)
    if table.logged and not reading.keys() & {"features", "text"}:
        features, text = [name for name in table.logged if name != "text"], "text" if "text" in table.logged else None
        with contextlib.suppress(NoFeatures):
            table = read_table(source, **reading, features=features or None, text=text, embed=text and options.embed)
    return table, table if checker is None else with_cascades(table, checker), options
