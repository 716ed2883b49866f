"""Matches the nodes of a user's graph with the experts, and lays its links out in slots."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from referral_envs.core.errors import InputError, unknown
from referral_envs.readers.words import plain
from referral_envs.referral.graphs import read_graph
from referral_envs.system.limits import check_memory


def named_links(source: Any, columns: Any, experts: Sequence[str]) -> np.ndarray:
    """The links of a graph whose nodes are named as the experts. An expert that it leaves out has none."""
    return _by_name(read_graph(source, columns=columns, experts=experts), experts)


def numbered_links(
    source: Any, columns: Any, n_rows: int, experts: Sequence[str] | None
) -> tuple[np.ndarray, Sequence[str]]:
    """The links and the experts' names, where `n_rows` experts (0 if any number will do) may have names already."""
    graph = read_graph(source, columns=columns, experts=experts or ())
    if not len(graph):
        raise InputError("graph has no nodes")
    names = [str(node) for node in graph]
    numbers = [str(row) for row in range(n_rows or len(graph))]
    from_one = [str(row + 1) for row in range(n_rows)]
    if experts is not None and set(names) == set(from_one) and set(names).isdisjoint(experts):
        return _by_name(graph, from_one), experts
    if experts is not None and (set(names) <= set(experts) or not set(names) <= set(numbers)):
        return _by_name(graph, experts), experts
    if set(names) <= set(numbers):
        return _by_name(graph, numbers), experts or numbers
    numeric = all(name.removeprefix("-").isdecimal() for name in names)
    ordered = sorted(names, key=(lambda name: (int(name), name)) if numeric else None)
    if n_rows and n_rows != len(ordered):
        raise InputError(
            f"graph has {len(ordered)} nodes, but n_experts or expertise says that there are {n_rows} experts"
        )
    if n_rows and not numeric and names != ordered:
        raise InputError(
            "it is unclear which row of expertise belongs to which node of graph: "
            "number the nodes from 0, or label the rows of expertise with their names"
        )
    return _by_name(graph, ordered), ordered


def complete_links(n_experts: int) -> np.ndarray:
    """Everyone linked to everyone else."""
    check_memory(8 * n_experts**2, f"linking all {n_experts:,} experts to each other (give a graph, or router=True)")
    slots = np.arange(n_experts - 1, dtype=np.int32)
    return slots + (slots >= np.arange(n_experts)[:, None])


def _by_name(graph: nx.Graph, experts: Sequence[str]) -> np.ndarray:
    """Seats × the highest degree, int32: each expert's neighbours in ascending order, then −1."""
    number = {name: expert for expert, name in enumerate(experts)}
    spellings = Counter(map(plain, experts))
    number = {plain(name): expert for name, expert in number.items() if spellings[plain(name)] == 1} | number
    seat: dict[Hashable, int] = {}
    for node in graph:
        if (name := str(node) if str(node) in number else plain(node)) not in number:
            raise InputError(f"graph has an {unknown('expert', str(node), experts[:1000])}")
        seat[node] = number[name]
    if len(set(seat.values())) < len(seat):
        raise InputError("graph has two nodes with the same name, such as 1 and '1', or Ann and ann")
    width = max((degree for _, degree in graph.degree), default=0)
    check_memory(4 * len(experts) * width, f"a graph of {len(experts):,} experts with up to {width:,} links each")
    links = np.full((len(experts), width), -1, np.int32)
    for node, neighbours in graph.adjacency():
        links[seat[node], : len(neighbours)] = sorted(seat[other] for other in neighbours)
    return links
