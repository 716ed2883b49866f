"""Tables as text, in which users' names stay names: never markup, LaTeX or a spreadsheet's formula."""

import itertools
import json
import math
import re
from collections.abc import Iterable
from unicodedata import normalize

import pandas as pd

from referral_envs.evaluation.ranking import Standings
from referral_envs.evaluation.statistics import MAX_SCORE

LEGEND = (
    "Score: 0 is the regret of the reference agent, and each +1 halves it. It is the mean over a family's tasks.\n"
    "Agents are ranked beside those with the same sharing. Tied with: the ranks that a paired test at 5% cannot tell it from.\n"
    "Sharing `linked` and `all` use more information than the referral paper's agents do. Time is per decision."
)
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " ",
    "≥": r"$\geq$", "≤": r"$\leq$", "±": r"$\pm$", "−": "$-$", "µ": r"$\mu$", "ε": r"$\varepsilon$",
    "–": "--", "—": "---", "×": r"$\times$", "`": r"\textasciigrave{}", '"': r'\texttt{\char34}',
}  # fmt: skip


def duration(nanoseconds: float) -> str:
    """A short time, in a fitting unit."""
    if math.isnan(nanoseconds):
        return ""
    unit, size = next((each for each in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)) if nanoseconds >= each[1]), ("ns", 1))
    return f"{nanoseconds / size:.{int(nanoseconds / size < 10)}f} {unit}"


def signed(score: float) -> str:
    """A score with its sign, or the limit that it has reached."""
    if abs(score) > MAX_SCORE - 1e-9:
        return f"≥ +{MAX_SCORE:g}" if score > 0 else f"≤ −{MAX_SCORE:g}"
    return "" if math.isnan(score) else f"{round(score, 9) + 0.0:+.2f}".replace("-", "−")


def published(figure: float) -> str:
    """A paper's figure: a regret, or a percentage."""
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}"


def span(low: float, high: float) -> str:
    """An interval of scores, or nothing if there is none or it is a point."""
    return "" if math.isnan(low) or low == high else f"{signed(low)} to {signed(high)}"


def ranks(numbers: Iterable[int]) -> str:
    """Whole numbers, with each run of three or more as a range: "1, 3–5"."""
    stretches = itertools.groupby(enumerate(sorted(set(numbers))), key=lambda each: each[1] - each[0])
    parts = [[str(number) for _, number in stretch] for _, stretch in stretches]
    return ", ".join(f"{part[0]}–{part[-1]}" if len(part) > 2 else ", ".join(part) for part in parts)


def leaderboard(standings: Iterable[Standings]) -> pd.DataFrame:
    """The ranking for reading. Agents with exactly the same score share a rank, marked with "="."""
    rows = []
    for board in standings:
        places = {row["agent"]: row for row in board.rows}
        for agent, row in places.items():
            same = [other["rank"] for other in board.rows if other["information"] == row["information"]]
            uneven = row["worst_score"] < row["score"] - 1e-9
            unranked = "bound" if row["information"] == "truth" else "not ranked"
            rows.append(
                {
                    "family": board.name,
                    "sharing": row["information"],
                    "rank": f"{row['rank']}{'=' * (same.count(row['rank']) > 1)}" if row["rank"] else unranked,
                    "agent": agent,
                    "score": signed(row["score"]),
                    "95% interval": span(row["score_low"], row["score_high"]),
                    "tied with": ranks(places[other]["rank"] for other in board.ties.get(agent, ())),
                    "worst task": f"{signed(row['worst_score'])} {row['worst_task']}" if uneven else "",
                    "runs": str(row["runs"]),
                    "time": duration(row["ns_per_decision"]),
                    "invalid %": f"{100 * row['invalid']:.1f}" if row["invalid"] > 0 else "",
                    "note": row["note"],
                }
            )
    table = pd.DataFrame(rows)
    return table.drop(columns=[name for name in ("invalid %", "note") if name in table and not table[name].any()])


def is_numeric(column: pd.Series) -> bool:
    """Whether a column of text reads best aligned to the right."""
    return column.name not in ("agent", "task", "worst task") and all(
        re.match(r"[−+≥≤\d]|bound|not ranked|$", cell) for cell in column
    )


def markdown(table: pd.DataFrame) -> str:
    """A table of text as Markdown."""
    cells = [[re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(cell.split())) for cell in row] for row in _rows(table)]
    rule = ["--:" if is_numeric(table[name]) else "---" for name in table]
    return "".join(f"| {' | '.join(row)} |\n" for row in (cells[0], rule, *cells[1:]))


def latex(table: pd.DataFrame) -> str:
    """A table of text as a LaTeX tabular."""
    return tabular(
        [[*map(in_latex, row)] for row in _rows(table)],
        "".join("r" if is_numeric(table[name]) else "l" for name in table),
    )


def tabular(rows: list[list[str]], columns: str) -> str:
    """Cells that are LaTeX already, of which the first row is the heading."""
    lines = [" & ".join(row) + r" \\" for row in rows]
    body = "\n".join([r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"])
    return f"\\begin{{tabular}}{{{columns}}}\n{body}\n\\end{{tabular}}\n"


def in_latex(text: str) -> str:
    """Text that stays text. pdfLaTeX stops at a character that it has no glyph for, so there that is given by its number."""

    def one(character: str) -> str:
        if character in _LATEX or re.fullmatch(
            "[ -~][\u0300-\u0308\u030a-\u030c\u0327]?|[ßæøłœ]", normalize("NFD", character)
        ):
            return _LATEX.get(character, character)
        code = f"{{[}}U+{ord(character):04X}{{]}}"
        return rf"{{\ifdefined\Umathchar {character}\else {code}\fi}}" if character.isprintable() else " "

    return "{}".join("".join(map(one, part)) for part in re.split("(?<=-)(?=-)", normalize("NFC", text)))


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
