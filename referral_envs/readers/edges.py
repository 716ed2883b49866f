"""Edge lists: files with a row for each link of a graph."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from referral_envs.core.errors import InputError
from referral_envs.readers.sheets import HEAD, Row, read_sheet, usual_width
from referral_envs.readers.words import SUMMARIES, clean, fold, is_number, plain

# A comment line, a comment after a link, and the attributes that networkx writes after one.
COMMENTS = r"^\s*(#|%|//|```|sep=.$).*|\s#\s+[^\d\s].*|\s\{('.*)?\}(?=\s*$)"
PAIRS = (
    "source target, from to, src dst, src dest, source destination, sourceid targetid, fromid toid, "
    "fromnodeid tonodeid, sender receiver, expert neighbour, expert neighbor, expert colleague"
)
STEMS = ("node", "expert", "id", "person", "name", "solver", "model", "agent")
ENDS = [pair.split() for pair in PAIRS.split(",")] + [[stem + a, stem + b] for stem in STEMS for a, b in ("12", "ab")]


def read_edges(path: Path, columns: Sequence[Any] | None, nodes: Collection[str] = ()) -> list[tuple[str, str]]:
    """The links. `columns` picks their ends by name or position, and `nodes` are names that cannot be a header's."""
    rows = read_sheet(path, COMMENTS).rows()
    header, ends = _find_header(rows, columns, path)
    rows = [row for row in rows if row[0] > header[0] and row[1] != header[1]] if header else _below_titles(rows)
    if not rows:
        raise InputError(f"{path} has no links")
    a, b = ends or _plain_columns(rows, path)
    for number, cells in rows:
        for end in (a, b):
            if end >= len(cells) or not cells[end]:
                raise InputError(f"{path}, row {number}: no node in column {end} (from 0); a link needs two")
    links = [(clean(cells[a]), clean(cells[b])) for _, cells in rows]
    if not ends and _may_be_header(links, nodes):
        raise InputError(
            f"{path}, row {rows[0][0]}: {list(links[0])} may be a header or a link; "
            "set graph_columns to the header's two names, or to [0, 1] if there is no header"
        )
    if plain(links[-1][0]) in SUMMARIES and sum(links[-1][0] in link for link in links) == 1 and not columns:
        raise InputError(
            f"{path}, row {rows[-1][0]}: {links[-1][0]!r} looks like a summary of the rows above; remove it"
        )
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(chain.from_iterable(links)):
        if (first := spellings.setdefault(plain(name), name)) != name:
            number = next(number for (number, _), link in zip(rows, links, strict=True) if name in link)
            raise InputError(f"{path}, row {number}: {name!r} may be {first!r}; spell them alike, or rename one")
    return links


def _find_header(rows: list[Row], columns: Sequence[Any] | None, path: Path) -> tuple[Row | None, Sequence[int] | None]:
    """The row that names the links' ends, if any, and the positions of the ends, if it or `columns` gives them."""
    asked = [c for c in columns or () if isinstance(c, str)]
    for row in rows[:HEAD]:
        cells, folded = row[1], [fold(cell) for cell in row[1]]
        for names in [asked] if asked else ENDS:
            if all(fold(name) in folded for name in names) and (asked or not _are_nodes(names, rows)):
                place = {name: cells.index(name) if name in cells else folded.index(fold(name)) for name in names}
                ends = [place[c] if isinstance(c, str) else c for c in columns or names]
                if ends[0] == ends[1]:
                    raise InputError(f"graph_columns names one column of {path} twice")
                return row, ends
    if asked:
        raise InputError(f"{path} has no header with the graph_columns {asked}")
    return None, columns


def _are_nodes(names: Sequence[str], rows: list[Row]) -> bool:
    """Whether names such as node1 and node2 belong to a series that other rows continue."""
    stem, end = names[0][:-1], r"\d+" if names[0].endswith("1") else "[a-z]"
    return stem == names[1][:-1] and sum(any(re.fullmatch(stem + end, fold(c)) for c in row) for _, row in rows) > 1


def _may_be_header(links: list[tuple[str, str]], nodes: Collection[str]) -> bool:
    """Whether the first link is two words that are like no other node. Single letters need nodes below that recur."""
    below = Counter(chain.from_iterable(links[1:]))
    like = {re.sub(r"\d+", "0", plain(name)) for name in chain(below, nodes)}
    strange = not any(is_number(name) or re.sub(r"\d+", "0", plain(name)) in like for name in links[0])
    words = len(links) > 1 and min(map(len, links[0])) > 1
    return strange and links[0][0] != links[0][1] and (words or max(below.values(), default=0) > 1)


def _below_titles(rows: list[Row]) -> list[Row]:
    """The rows without the titles above them, nor a header whose words stand over columns of numbers."""
    width = usual_width(rows)
    for _ in range(min(len(rows) - 1, HEAD)):
        (number, cells), below = rows[0], [cells for _, cells in rows[1:]]
        numeric = [all(j < len(row) and is_number(row[j]) for row in below) for j in range(width)]
        over_numbers = numeric[:2] == [True, True] or any(numeric[2 : len(cells)])
        header = over_numbers and not any(map(is_number, cells[:width]))
        title = len(cells) == 1 < width or (len(cells) > width and (over_numbers or rows[1][0] > number + 1))
        ends = cells[0].split() if len(cells) == 1 and len(cells[0].split()) == 2 else cells[:2]
        recurs = any(end in row for row in below for end in ends if len(cells) == 1 or not is_number(end))
        if is_number(cells[0]) or recurs or not (header or title):
            break
        rows = rows[1:]
    return rows


def _plain_columns(rows: list[Row], path: Path) -> tuple[int, int]:
    """The first two columns, if no other could hold nodes: the others are numbers beside names, or fractions."""
    number, widest = max(rows, key=lambda row: len(row[1]))
    columns = [[cells[j] for _, cells in rows if j < len(cells) and cells[j]] for j in range(len(widest))]
    numeric = [all(map(is_number, column)) for column in columns]
    fractions = [any(is_number(cell) and ("." in cell or "," in cell) for cell in column) for column in columns]
    weights = all(numeric[2:]) and (not any(numeric[:2]) or (all(fractions[2:]) and not any(fractions[:2])))
    if len(widest) > 2 and not weights:
        raise InputError(
            f"{path}, row {number}: {len(widest)} columns, and which two are the nodes is unclear; "
            "pick them with graph_columns, as in [0, 1]"
        )
    return 0, 1
