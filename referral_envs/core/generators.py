"""The user's functions that draw a part of each instance's problem, such as its graph."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from referral_envs._jit.fingerprint import fingerprint
from referral_envs.core.errors import InputError
from referral_envs.core.loading import load_function, load_named, read_file
from referral_envs.toolkit import key

_NAMED = re.compile(r"(.+\.py|[A-Za-z_][\w.]+):[A-Za-z_]\w*")


def is_generator(value: Any) -> bool:
    """Whether a keyword's value is a function, or names one as `file.py:name` or `module:name`."""
    return callable(value) or (isinstance(value, str) and bool(_NAMED.fullmatch(value)) and not Path(value).exists())


class Generator:
    """One keyword's. A file's function travels to a worker as the file's content."""

    def __init__(self, keyword: str, given: Any) -> None:
        self.keyword, self.function = keyword, load_function(given, keyword)
        place, _, name = given.rpartition(":") if isinstance(given, str) else ("", "", "")
        path = str(Path(place).expanduser().resolve())
        self._file = (f"{path}:{name}", read_file(path)) if place.endswith(".py") else None
        if fingerprint(self.draw(0)) != fingerprint(self.draw(0)):
            raise InputError(
                f"the function for {keyword} gave two results for one instance, so agents would not meet the same problems: "
                "take all its randomness from the generator that it is given, as in seed=random"
            )

    def draw(self, instance: int) -> Any:
        """Each keyword and instance has a stream of its own."""
        try:
            value = self.function(np.random.default_rng(key("draw", self.keyword, instance) % 2**64))
        except Exception as error:
            raise InputError(
                f"the function for {self.keyword}, which is called with a numpy.random.Generator, failed on instance "
                f"{instance}: {type(error).__name__}: {error}"
            ) from error
        if value is None:
            raise InputError(f"the function for {self.keyword} returned nothing on instance {instance}")
        return value

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"function": None} if self._file else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._file:
            self.function = load_named(*self._file, "function")
