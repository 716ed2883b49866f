"""Tables as text, in which users' names stay names: never markup, LaTeX or a spreadsheet's formula."""

import json
import math
import re

import pandas as pd

from referral_envs.evaluation.statistics import MAX_SCORE

LEGEND = (
    "Score: 0 is the regret of the reference agent, and each +1 halves it; the interquartile mean over tasks.\n"
    "Agents are ranked beside those with the same sharing, and share a rank (=) where they cannot be told apart.\n"
    "Sharing `linked` and `all` use more information than the referral paper's agents do. Time is per decision."
)
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " ",
    "≥": r"$\geq$", "≤": r"$\leq$", "±": r"$\pm$", "−": "$-$", "µ": r"$\mu$", "ε": r"$\varepsilon$",
}  # fmt: skip


def duration(nanoseconds: float) -> str:
    """A short time, in a fitting unit."""
    unit, size = next((each for each in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)) if nanoseconds >= each[1]), ("ns", 1))
    return f"{nanoseconds / size:.{int(nanoseconds / size < 10)}f} {unit}"


def signed(score: float) -> str:
    """A score with its sign, or the limit that it has reached."""
    if abs(score) > MAX_SCORE - 1e-9:
        return f"≥ +{MAX_SCORE:g}" if score > 0 else f"≤ −{MAX_SCORE:g}"
    return "" if math.isnan(score) else f"{round(score, 2) + 0.0:+.2f}".replace("-", "−")


def published(figure: float) -> str:
    """A paper's figure: a regret, or a percentage."""
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}"


def leaderboard(ranking: pd.DataFrame) -> pd.DataFrame:
    """A ranking for reading. A shared rank is marked with "="."""
    shared = ranking.duplicated(["family", "information", "rank"], keep=False)
    rows = []
    for row, tied in zip(ranking.to_dict("records"), shared, strict=True):
        bound, ends = row["information"] == "truth", (signed(row["score_low"]), signed(row["score_high"]))
        rows.append(
            {
                "family": row["family"],
                "sharing": row["information"],
                "rank": "bound" if bound else f"{row['rank']}{'=' * tied}",
                "agent": row["agent"],
                "score": signed(row["score"]),
                "95% interval": " to ".join(ends) if ends[0] and ends[0] != ends[1] else "",
                "tasks": str(row["tasks"]),
                "time": duration(row["ns_per_decision"]),
                "invalid %": f"{100 * row['invalid']:.1f}",
            }
        )
    return pd.DataFrame(rows)


def is_numeric(column: pd.Series) -> bool:
    """Whether a column of text reads best aligned to the right."""
    return column.name not in ("agent", "task") and all(re.match(r"[−+≥≤\d]|bound|$", cell) for cell in column)


def markdown(table: pd.DataFrame) -> str:
    """A table of text as Markdown."""
    cells = [[re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(cell.split())) for cell in row] for row in _rows(table)]
    rule = ["--:" if is_numeric(table[name]) else "---" for name in table]
    return "".join(f"| {' | '.join(row)} |\n" for row in (cells[0], rule, *cells[1:]))


def latex(table: pd.DataFrame) -> str:
    """A table of text as a LaTeX tabular."""
    lines = [" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in _rows(table)]
    columns = "".join("r" if is_numeric(table[name]) else "l" for name in table)
    body = "\n".join([r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"])
    return f"\\begin{{tabular}}{{{columns}}}\n{body}\n\\end{{tabular}}\n"


def csv(frame: pd.DataFrame) -> str:
    """A frame as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = frame.astype(object).map(
        lambda cell: f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
    )
    return guarded.to_csv(index=False, lineterminator="\n")


def json_rows(frame: pd.DataFrame) -> str:
    """A frame as a JSON list of rows, with null for what is missing, and every digit kept."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return "[\n" + ",\n".join(json.dumps(row, allow_nan=False) for row in rows) + "\n]\n"


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [list(table.columns), *table.to_numpy().tolist()]
