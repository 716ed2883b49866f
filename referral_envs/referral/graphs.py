"""A user's network of experts, from a networkx graph, a list of pairs or a file."""

import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from referral_envs.core.errors import InputError
from referral_envs.readers.sheets import (
    HEAD,
    Row,
    Sheet,
    as_path,
    fold,
    is_number,
    kind,
    open_text,
    read_json,
    reading,
    usual_width,
)

# A comment line, a comment after a link, and the attributes that networkx writes after one.
COMMENTS = r"^\s*(#|%|//|```).*|\s#\s+[^\d\s].*|\s\{('.*)?\}(?=\s*$)"
ENDS = [
    *(pair.split() for pair in ("source target", "from to", "src dst", "src dest", "source destination")),
    *(pair.split() for pair in ("sourceid targetid", "fromid toid", "fromnodeid tonodeid", "sender receiver")),
    *(
        [stem + a, stem + b]
        for stem in ("node", "expert", "id", "person", "name", "solver", "model", "agent")
        for a, b in ("12", "ab")
    ),
    *(["expert", other] for other in ("neighbour", "neighbor", "colleague")),
]


def read_graph(source: Any, *, columns: Sequence[int | str] | None = None) -> nx.Graph:
    """A new simple undirected graph: self-links are dropped, parallel links merged, and arcs become two-way links.

    `columns` picks an edge list's two columns, by position from 0 or by name. Names in a file stay text.
    """
    if columns is not None and not (
        isinstance(columns, list | tuple)
        and len(columns) == 2
        and all(
            isinstance(c, str) or (isinstance(c, Integral) and not isinstance(c, bool) and int(c) >= 0) for c in columns
        )
        and columns[0] != columns[1]
    ):
        raise InputError(f"graph_columns must be two different positions, from 0, or header names, not {columns!r}")
    name = "graph"
    if isinstance(source, str | os.PathLike):
        path = as_path(source)
        name = str(path)
        if kind(path) in (".graphml", ".xml", ".gml"):
            source = _read_markup(path)
        elif kind(path) == ".json":
            source = read_json(path)
        else:
            return _without_loops(nx.from_edgelist(_read_edge_list(Sheet(path, comments=COMMENTS), columns)))
    graph = nx.Graph()
    if isinstance(source, nx.Graph):
        if columns is not None:
            raise InputError(f"graph_columns is for edge lists, and {name} is not one")
        graph.add_nodes_from(source)
        graph.add_edges_from(source.edges())
    elif isinstance(source, list | tuple | nx.reportviews.EdgeView) or (isinstance(source, np.ndarray) and source.ndim):
        for i, link in enumerate(source.tolist() if hasattr(source, "tolist") else source):
            graph.add_edge(*_pair(link, columns, f"{name}[{i}]"))
    else:
        raise InputError(f"{name} must be a networkx graph, a list of pairs or a file, not {type(source).__name__}")
    if not graph:
        raise InputError(f"{name} has no nodes")
    return _without_loops(graph)


def _without_loops(graph: nx.Graph) -> nx.Graph:
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    return graph


def _pair(link: Any, columns: Any, place: str) -> list[Hashable]:
    if not isinstance(link, list | tuple) or (columns is None and len(link) != 2):
        raise InputError(f"{place} is not a pair of nodes; for longer rows, pick two positions with graph_columns")
    if columns and not all(isinstance(c, Integral) and c < len(link) for c in columns):
        raise InputError(f"{place} has no positions {list(columns)}, which graph_columns asks for")
    pair = [link[c] for c in columns or (0, 1)]
    with reading(place, TypeError):
        if any(node is None or node != node for node in set(pair)):
            raise InputError(f"{place} has a missing node")
    return pair


def _name(node: object) -> str:
    return unicodedata.normalize("NFC", str(node).strip())


def _read_markup(path: Path) -> nx.Graph:
    """GraphML nodes are named by their id, and GML nodes by their label if all have one."""
    with reading(path, Exception), open_text(path) as file, warnings.catch_warnings():  # networkx raises all kinds
        warnings.simplefilter("ignore")  # they concern attributes, which are not used
        if kind(path) == ".gml":
            # Allow parallel links, and keep a label such as 007 from becoming a number.
            text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", file.read(), count=1)
            graph = nx.parse_gml(re.sub(r'("[^"]*")|\blabel\s+([-+.\w]+)', _quote_label, text), label=None)
        else:
            graph = nx.parse_graphml(file.read().lstrip())
    labelled = kind(path) == ".gml" and all("label" in data for data in graph.nodes.values())
    names = {node: _name(data["label"] if labelled else node) for node, data in graph.nodes.items()}
    for name, count in Counter(names.values()).most_common(1):
        if count > 1:
            raise InputError(f"{path} has {count} nodes named {name!r}")
    return nx.relabel_nodes(graph, names)


def _quote_label(match: re.Match[str]) -> str:
    return match[1] or f'label "{match[2]}"'


def _read_edge_list(sheet: Sheet, columns: Sequence[Any] | None) -> list[tuple[str, str]]:
    rows = list(sheet.rows())
    header, ends = _find_header(rows, columns, sheet.path)
    rows = [row for row in rows if row[0] > header[0] and row[1] != header[1]] if header else _below_titles(rows)
    if not rows:
        raise InputError(f"{sheet.path} has no links")
    a, b = ends or _plain_columns(rows, sheet.path)
    for number, cells in rows:
        for end in (a, b):
            if end >= len(cells) or not cells[end]:
                raise InputError(f"{sheet.path}, row {number}: no node in column {end} (from 0); a link needs two")
    links = [(_name(cells[a]), _name(cells[b])) for _, cells in rows]
    if not ends and not any(map(is_number, links[0])):
        # Words that appear nowhere else, above links that all touch others, may be a header that we do not know.
        seen = Counter(chain.from_iterable(links))
        lone = [seen[u] == seen[v] == 1 for u, v in links]
        if lone[0] and lone.count(False) > 2 and lone == sorted(lone, reverse=True):
            raise InputError(
                f"{sheet.path}, row {rows[0][0]}: {list(links[0])} may be a header or a link; "
                "set graph_columns to the header's two names, or to [0, 1] if there is no header"
            )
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


def _are_nodes(names: list[str], rows: list[Row]) -> bool:
    """Whether names such as node1 and node2 belong to a series that other rows continue."""
    stem, end = names[0][:-1], r"\d+" if names[0].endswith("1") else "[a-z]"
    series = (cells for _, cells in rows if any(re.fullmatch(stem + end, fold(cell)) for cell in cells))
    return stem == names[1][:-1] and len(list(islice(series, 2))) > 1


def _below_titles(rows: list[Row]) -> list[Row]:
    """The rows without the titles above them, nor a header whose words stand over columns of numbers."""
    width = usual_width(rows) if rows else 0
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
    ends = [[cells[j] for _, cells in rows if j < len(cells)] for j in (0, 1)]
    names = not any(all(map(is_number, column)) for column in ends)
    for j in range(2, len(widest)):
        column = [cells[j] for _, cells in rows if j < len(cells) and cells[j]]
        if not (all(map(is_number, column)) and (names or (_fractions(column) and not any(map(_fractions, ends))))):
            raise InputError(
                f"{path}, row {number}: {len(widest)} columns, and which two are the nodes is unclear; "
                "pick them with graph_columns, as in [0, 1]"
            )
    return 0, 1


def _fractions(column: list[str]) -> bool:
    return any(is_number(cell) and ("." in cell or "," in cell) for cell in column)
