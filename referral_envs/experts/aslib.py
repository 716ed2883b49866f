"""An ASlib scenario folder (Bischl et al., 2016; github.com/coseal/aslib-spec) as a tidy table."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from referral_envs.core.errors import InputError
from referral_envs.experts.roles import Wanted, named
from referral_envs.experts.scores import Scale
from referral_envs.readers.arff import read_arff
from referral_envs.readers.columns import Column, to_numbers
from referral_envs.readers.files import as_path, kind, open_text, reading
from referral_envs.readers.words import clean, fold

RUNS, FEATURES, FEATURE_COSTS = "algorithm_runs.arff", "feature_values.arff", "feature_costs.arff"


def find_runs(source: Any) -> Path | None:
    """The file of runs, if `source` is a scenario's folder or that file."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = as_path(source)
    if os.path.exists(path / "description.txt") and not os.path.exists(path / RUNS) and any(path.glob("*.arff")):
        raise InputError(f"{path} is an ASlib scenario with no {RUNS}")
    return path if kind(path) == ".arff" else path / RUNS if os.path.exists(path / RUNS) else None


def read_description(path: Path) -> dict[str, Any]:
    """A scenario's description.txt, with every value as text. It is empty if there is no such file."""
    if not path.exists():
        return {}
    with reading(path, yaml.YAMLError), open_text(path) as file:
        # ASlib writes ? for a limit that was not set, and YAML needs it quoted.
        description = yaml.load(re.sub(r"(?m)(: +)\?(?=\s*$| +#)", r"\1'?'", file.read()), yaml.BaseLoader) or {}
    if not isinstance(description, dict):
        raise InputError(f"{path} must hold lines such as 'performance_measures: [runtime]'")
    return description


def read_scenario(runs: Path, wanted: Wanted, scale: Scale) -> tuple[list[Column], Wanted, Scale]:
    """The runs, with `wanted` and `scale` as the description completes them. `wanted` may name the measure to use."""
    table, about = read_arff(runs), runs.with_name("description.txt")
    description = read_description(about)

    def entries(key: str) -> list[str]:
        return [entry.lower() for entry in _listed(description.get(key))]

    bookkeeping = ("instanceid", "repetition", "algorithm", "runstatus")
    measures = {name: column for column in table if (name := fold(str(column.name))) not in bookkeeping}
    listed = [fold(name) for name in entries("performance_measures")]
    asked = wanted.get("runtime") or wanted.get("reward")
    name = fold(asked) if asked else next((name for name in [*listed[:1], *measures] if name in measures), "")
    if name not in measures:
        choices = ", ".join(str(column.name) for column in measures.values()) or "none"
        raise InputError(f"{runs} has no measure {asked or ''!r}; it has {choices}")
    at = listed.index(name) if name in listed else list(measures).index(name)
    kinds, directions = entries("performance_type")[at : at + 1], entries("maximize")[at : at + 1]
    if not {*kinds} <= {"runtime", "solution_quality"} or not {*directions} <= {"true", "false", "yes", "no"}:
        raise InputError(f"{about}: performance_type must be runtime or solution_quality, and maximize true or false")
    maximize = bool({*directions} & {"true", "yes"})

    usual: Wanted = {"expert": "algorithm", "task": "instance_id", "runstatus": "runstatus"}
    usual |= {role: column for role, column in wanted.items() if role not in ("reward", "runtime")}
    measure = measures[name]
    timed = kinds == ["runtime"] and not maximize if kinds else not wanted.get("reward")
    if timed or (wanted.get("runtime") and scale.cutoff):
        cutoff = scale.cutoff or _stated_cutoff(description, about)
        return table, usual | {"runtime": str(measure.name)}, replace(scale, cutoff=cutoff)
    if scale.ends is None and not scale.cutoff:
        if kinds and not directions:
            raise InputError(
                f"{about} does not say whether to maximize {measure.name!r}; set reward_range=[worst, best]"
            )
        ends = _range(measure)
        scale = replace(scale, ends=ends if maximize or not directions else ends[::-1])
    elif scale.ends and directions and maximize != (scale.ends[1] > scale.ends[0]):
        better = "higher" if maximize else "lower"
        raise InputError(f"reward_range is [worst, best], and {about} says that a {better} {measure.name!r} is better")
    return table, usual | {"reward": str(measure.name)}, scale


def read_features(folder: Path, names: list[str] | None, charged: bool | None) -> tuple[list[Column], list[Column]]:
    """The named features, or else those of the default steps; and unless not `charged`, the times of their steps.

    Each list starts with the tasks' names.
    """
    if not (folder / FEATURES).exists():
        raise InputError(f"{folder} has no {FEATURES}, so its tasks have no features")
    description, (task, *columns) = read_description(folder / "description.txt"), _by_task(folder / FEATURES)
    described = description.get("feature_steps")
    steps = (
        {name: step for name, step in described.items() if isinstance(step, dict)}
        if isinstance(described, dict)
        else {}
    )
    provided = {name: {*map(fold, _listed(step.get("provides")))} for name, step in steps.items()}
    if names is None:
        usual = [provided[name] for name in _listed(description.get("default_steps")) if name in provided]
        columns = [c for c in columns if any(fold(str(c.name)) in each for each in usual)] or columns
    else:
        columns = list(dict.fromkeys(named(columns, name) for name in names))
    if charged is False or not (folder / FEATURE_COSTS).exists():
        return [task, *columns], []
    needed = [name for name in steps if provided[name] & {fold(str(column.name)) for column in columns}]
    for name in needed:  # which grows as it goes
        needed += [each for each in _listed(steps.get(name, {}).get("requires")) if each not in needed]
    costs = _by_task(folder / FEATURE_COSTS)
    return [task, *columns], [costs[0], *(named(costs, name) for name in needed)] if needed else costs


def read_folds(source: Any, tasks: Sequence[str]) -> np.ndarray | None:
    """Each task's fold, if `source` is a scenario whose cv.arff has one for all of them."""
    if not (runs := find_runs(source)) or not runs.with_name("cv.arff").exists():
        return None
    names, *rest = _by_task(runs.with_name("cv.arff"))
    first = dict(zip(map(clean, names.text.to_pylist()[::-1]), named(rest, "fold").coded.codes[::-1], strict=True))
    folds = np.array([first.get(task, -1) for task in tasks])
    return folds if 0 <= folds.min() < folds.max() else None


def _by_task(path: Path) -> list[Column]:
    """A file's columns, with the tasks' names first and without the numbers of the repetitions."""
    columns = read_arff(path)
    task = named(columns, "instance_id")
    if not (rest := [c for c in columns if c is not task and fold(str(c.name)) != "repetition"]):
        raise InputError(f"{path} has no columns but the tasks' names")
    return [task, *rest]


def _listed(value: Any) -> list[str]:
    """A description's list, which older ones write between commas."""
    return [str(entry).strip() for entry in (value.split(",") if isinstance(value, str) else value or ())]


def _stated_cutoff(description: dict[str, Any], about: Path) -> float:
    stated = str(description.get("algorithm_cutoff_time"))
    if not re.fullmatch(r"[0-9]+\.?[0-9]*([eE]\+?[0-9]{1,2})?", stated) or not float(stated):
        raise InputError(f"{about} gives no algorithm_cutoff_time, so the keyword cutoff is needed")
    return float(stated)


def _range(measure: Column) -> tuple[float, float]:
    """A quality has no stated range: it is [0, 1] if that holds every value, and else what the values span."""
    [values] = to_numbers([measure])
    values = values[np.isfinite(values)]
    if ((values >= 0) & (values <= 1)).all():
        return 0.0, 1.0
    low, high = float(values.min()), float(values.max())
    return (low, high) if low < high else (low - abs(low), high + abs(high))
