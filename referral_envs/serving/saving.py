"""A router's state as one file: NumPy's zip of plain arrays, one of which holds JSON. Nothing in it is pickled."""

import collections
import dataclasses
import itertools
import json
import os
import random
import zipfile
from typing import Any, NamedTuple

import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.readers.files import as_path, reading
from referral_envs.routing.forest import Forest
from referral_envs.routing.slopes import Slopes
from referral_envs.routing.trees import Trees
from referral_envs.serving.estimates import Estimates
from referral_envs.serving.inputs import Inputs, Known
from referral_envs.serving.pacing import Pacer
from referral_envs.serving.state import Asked, State
from referral_envs.system.files import write_whole

KIND, FORMAT = "referral-envs router", 1
_SKILLS = ("cells", "levels", "ease", "usual", "rho", "contenders", "visits", "seen", "due")
_FOREST = ("features", "counts", "sums", "beliefs", "scores", "weights")
_FOREST_NUMBERS = ("seed", "contrasts", "n_trees", "seen", "due", "regrow", "noise")
_NO_ROW = np.zeros(0, np.float32)


class Packed(NamedTuple):
    """It shares nothing with the state that could still change."""

    about: dict[str, Any]
    arrays: dict[str, np.ndarray]
    pending: dict[str, Asked]
    log: list[tuple[Any, ...]]
    fresh: dict[str, list[tuple[Any, ...]]]


def packed(state: State) -> Packed:
    """A snapshot, which is quick to take."""
    inputs, estimates = dataclasses.asdict(state.inputs), state.estimates
    forests = {role: forest for role in ("forest", "sizes") if (forest := getattr(state, role))}
    arrays = {
        "cells": estimates.cells,
        "narrowed": estimates.narrowed,
        "shortfalls": estimates.shortfalls,
        "barred": state.barred,
        "directions": inputs.pop("directions"),
    }
    arrays |= {f"skills.{name}": getattr(estimates.skills, name) for name in _SKILLS}
    for role, forest in forests.items():
        arrays |= {f"{role}.{name}": getattr(forest, name) for name in _FOREST}
        arrays |= {f"{role}.slopes.{name}": values for name, values in forest.slopes._asdict().items()}
        arrays |= {
            f"{role}.{name}": values for name, values in (forest.trees._asdict() if forest.trees else {}).items()
        }
    about = {
        "kind": KIND,
        "format": FORMAT,
        "experts": list(state.experts),
        "retired": sorted(state.retired),
        "topics": list(state.topics),
        "most_topics": state.most_topics,
        "reward_range": state.reward_range,
        "cost_weight": state.cost_weight,
        "harsh": state.harsh,
        "usual": estimates.usual,
        "memory": state.memory,
        "pacer": state.pacer and dataclasses.asdict(state.pacer),
        "random": state.random.getstate(),
        "inputs": inputs,
        "forests": {
            role: {name: getattr(forest, name) for name in _FOREST_NUMBERS} for role, forest in forests.items()
        },
        "parted": sorted(state.parted),
        "recent": list(state.recent),
    }
    arrays = {name: values.copy() for name, values in arrays.items() if values is not None}
    return Packed(
        about,
        arrays,
        dict(state.pending),
        list(state.log),
        {role: list(forest.fresh) for role, forest in forests.items()},
    )


def flattened(packed: Packed) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What goes into the JSON, and the arrays. The choices' rows of numbers go end to end, beside their lengths."""
    about = packed.about | {
        "pending": [(id, *asked[:-2], *asked.known[1:]) for id, asked in packed.pending.items()],
        "log": [(*row, *known[1:]) for *row, known in packed.log],
        "fresh": {role: [rest for _, *rest in fresh] for role, fresh in packed.fresh.items()},
    }
    rows = {
        "pending.numbers": [asked.known.numbers for asked in packed.pending.values()],
        "pending.inputs": [_NO_ROW if asked.inputs is None else asked.inputs for asked in packed.pending.values()],
        "log.numbers": [row[-1].numbers for row in packed.log],
        **{f"{role}.fresh": [row[0] for row in fresh] for role, fresh in packed.fresh.items()},
    }
    arrays = {name: np.concatenate([_NO_ROW, *filter(len, each)]) for name, each in rows.items()}
    arrays |= {f"{name}.lengths": np.fromiter(map(len, each), np.int64) for name, each in rows.items()}
    return about, packed.arrays | arrays


def restored(about: dict[str, Any], arrays: dict[str, np.ndarray]) -> State:
    """The reverse of `packed` and `flattened`."""

    def rows(name: str) -> list[np.ndarray]:
        ends = itertools.pairwise([0, *arrays[f"{name}.lengths"].cumsum().tolist()])
        return [arrays[name][start:end].copy() if end > start else _NO_ROW for start, end in ends]

    estimates = Estimates(arrays["cells"])
    estimates.narrowed, estimates.shortfalls = arrays["narrowed"], arrays["shortfalls"]
    for name in _SKILLS:
        getattr(estimates.skills, name)[...] = arrays[f"skills.{name}"]
    topics = {topic: row for row, topic in enumerate(about["topics"])}
    state = State(
        about["experts"], topics, estimates, arrays["barred"], tuple(about["reward_range"]), about["cost_weight"]
    )
    state.retired, state.memory, state.most_topics = set(about["retired"]), about["memory"], about["most_topics"]
    state.harsh, estimates.usual = about["harsh"], tuple(about["usual"])
    state.pacer, state.random = about["pacer"] and Pacer(**about["pacer"]), random.Random()
    state.random.setstate((about["random"][0], tuple(about["random"][1]), about["random"][2]))
    state.inputs = Inputs(**about["inputs"], directions=arrays.get("directions"))
    for (id, *asked, levels, text), numbers, inputs in zip(
        about["pending"], rows("pending.numbers"), rows("pending.inputs"), strict=True
    ):
        state.pending[id] = Asked._make([*asked, Known(numbers, levels, text), inputs if len(inputs) else None])
    for (*row, levels, text), numbers in zip(about["log"], rows("log.numbers"), strict=True):
        state.log.append((*row, Known(numbers, levels, text)))
    state.recent = collections.OrderedDict.fromkeys(about["recent"])
    state.parted = set(about["parted"])
    for role, numbers in about["forests"].items():
        setattr(state, role, forest := Forest(len(state.experts), 0))
        vars(forest).update(numbers, **{name: arrays[f"{role}.{name}"] for name in _FOREST})
        forest.fresh = [(row, *rest) for row, rest in zip(rows(f"{role}.fresh"), about["fresh"][role], strict=True)]
        forest.slopes = Slopes(*(arrays[f"{role}.slopes.{name}"] for name in Slopes._fields))
        forest.trees = Trees(*(arrays[f"{role}.{name}"] for name in Trees._fields)) if f"{role}.rho" in arrays else None
    return state


def write(path: str | os.PathLike[str], packed: Packed) -> None:
    """The file is replaced only once the new one is whole and on disk."""
    about, arrays = flattened(packed)
    arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)

    def write_to(draft: Any) -> None:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, values in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, values, allow_pickle=False)

    write_whole(as_path(path), write_to)


def read(path: str | os.PathLike[str]) -> State:
    """Each part of the file has a checksum, so a damaged one is refused."""
    with reading(path), open(as_path(path), "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive) if archive.zip.testzip() is None else {}  # type: ignore[union-attr]
            about = json.loads(arrays.pop("about").tobytes())
            if about["kind"] == KIND and about["format"] > FORMAT:
                raise InputError(f"{path} has format {about['format']}, and this version reads up to {FORMAT}: upgrade")
            return restored(about, arrays)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{path} is not a saved router, or is damaged ({type(error).__name__}: {error})"
            ) from error
