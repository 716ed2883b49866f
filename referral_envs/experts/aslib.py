"""An ASlib scenario folder (Bischl et al., 2016) as a tidy table."""

import re
from itertools import islice
from pathlib import Path

from referral_envs.core.errors import InputError
from referral_envs.experts.layout import Wanted
from referral_envs.readers.columns import Column, sheet_columns
from referral_envs.readers.sheets import Sheet, fold, is_number, open_text, reading

RUNS = "algorithm_runs.arff"


def read_scenario(path: Path, cutoff: float | None) -> tuple[list[Column], Wanted, float | None]:
    """The runs, which of their columns is which, and the cutoff. `path` is the folder, or its file of runs."""
    runs = path / RUNS if path.is_dir() else path
    if path.is_dir() and not runs.exists():
        raise InputError(f"{path} is a folder with no {RUNS}; give a table's file or an ASlib scenario")
    table = _read_arff(runs)
    about, description = runs.with_name("description.txt"), ""
    if about.exists():
        with reading(about), open_text(about) as file:
            description = file.read()

    def first(key: str) -> str:
        """A key's value, or the first of its list."""
        match = re.search(rf"^{key} *:(?:\s*- | *\[?) *['\"]?([^'\"\n,\]#]*)", description, re.MULTILINE)
        return match[1].strip() if match else ""

    measures = [str(c.name) for c in table if fold(str(c.name)) not in ("instanceid", "repetition", "algorithm")]
    measure = first("performance_measures")
    if measures and fold(measure) not in map(fold, measures):
        measure = measures[0]
    wanted: Wanted = {"expert": "algorithm", "task": "instance_id", "runstatus": "runstatus"}
    if first("performance_type") == "solution_quality":
        if first("maximize").lower() not in ("true", "yes"):
            raise InputError(f"{about}: {measure!r} is a quality to minimise, which is neither a reward nor a run time")
        return table, wanted | {"reward": measure}, cutoff
    if cutoff is None:
        stated = first("algorithm_cutoff_time")
        if not is_number(stated) or not 0 < (cutoff := float(stated)) < float("inf"):
            raise InputError(f"{about} gives no algorithm_cutoff_time, so the keyword cutoff is needed")
    return table, wanted | {"runtime": measure}, cutoff


def _read_arff(path: Path) -> list[Column]:
    names = []
    with reading(path), open_text(path) as file:
        for number, line in enumerate(file, 1):
            if match := re.match(r"""\s*@attribute\s+('.+?'|".+?"|\S+)""", line, re.IGNORECASE):
                names.append(match[1].strip("'\""))
            elif names and line.strip().lower() == "@data":
                quote = '"' if re.search(r'(^|,) *"', "".join(islice(file, 1000)), re.MULTILINE) else "'"
                sheet = Sheet(path, ",", comments=r"^\s*[%@].*", quote=quote, escape="\\")
                return sheet_columns(sheet, (number, names))
    raise InputError(f"{path} is not an ARFF file: it has no @ATTRIBUTE lines followed by @DATA")
