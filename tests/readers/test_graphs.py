import gzip
import re

import networkx as nx
import pytest

from referral_envs.core.errors import InputError
from referral_envs.referral.graphs import read_graph

CLEAN = "007,NA\nNA,ann\nann,NA\nann,ann\n"
LINKS = [["007", "NA"], ["NA", "ann"]]


def links(graph):
    return sorted(map(sorted, graph.edges))


@pytest.fixture
def read(tmp_path):
    def read(text, columns=None, name="g.edges"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_graph(str(tmp_path / name), columns=columns)

    return read


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   ", ", ", "|"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffSource,Target\r\n\r\n" + CLEAN,
        '# who, "whom\n% more\n' + CLEAN.replace("\n", " # seen, twice\n"),
        "Network\n" + CLEAN,
        "Our advice network\n\n" + CLEAN,
        "Our network\nfrom,to\n" + CLEAN + "from,to\n",
        "node1,node2\n" + CLEAN,
        CLEAN.replace("\n", ",1\n"),
        "mentor,mentee,weight\n" + CLEAN.replace("\n", ",0.5\n"),
        "kind,to,from\n" + "".join(f"x,{line}\n" for line in CLEAN.split()),
    ],
)
def test_edge_lists_as_people_save_them(read, text, separator):
    assert links(read(text.replace(",", separator))) == LINKS


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("1 2 3 1\n2 3 4 1\n", [1, 2], [["2", "3"], ["3", "4"]]),
        ("layer i j w\n1 2 3 1\n", [1, 2], [["2", "3"]]),
        ("layer,i,j\n1,2,3\n", ["I", 2], [["2", "3"]]),
        ("i j\n1 2\n", None, [["1", "2"]]),
        ("1 2 0.5\n2 3 1\n", None, [["1", "2"], ["2", "3"]]),
        ("a b\nc 007\n", None, [["007", "c"], ["a", "b"]]),
        ("node1 node2\nnode3 node4\n", None, [["node1", "node2"], ["node3", "node4"]]),
        ("asker,helper\nann,bob\n", ["asker", "helper"], [["ann", "bob"]]),
        ("n1 n2\nn3 n4\nn4 n5\n", None, [["n1", "n2"], ["n3", "n4"], ["n4", "n5"]]),
        ("Ann Lee,bob\ncy,Ann\u00a0Lee\n", None, [["Ann Lee", "bob"], ["Ann Lee", "cy"]]),
        ("Ann Lee,Agent # 1\n", None, [["Agent # 1", "Ann Lee"]]),
        ("x y\na b\nb c\nc a\n", [0, 1], [["a", "b"], ["a", "c"], ["b", "c"], ["x", "y"]]),
    ],
)
def test_columns_and_headers(read, text, columns, expected):
    assert links(read(text, columns)) == expected


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("1 2 3 1\n2 3 4 1\n", None, "graph_columns"),
        ("1 2 1\n2 3 1\n", None, "graph_columns"),
        ("advice a b\nadvice b c\n", None, "graph_columns"),
        ("mentor mentee\na b\nb c\nc a\n", None, "row 1: ['mentor', 'mentee'] may be a header"),
        ("asker,helper\nann,bob\nbob,cy\ndan,eve\nfay,ann\n", None, "['asker', 'helper'] may be a header"),
        ("asker,helper\nann,bob\n", None, "may be a header"),
        ("ann,bob\nbob,cy\ncy,Ann\n", None, "row 3: 'Ann' may be 'ann'"),
        ("ann,bob,1\nbob,cy,2\nTotal,all,3\n", None, "row 3: 'Total' looks like a summary"),
        ("a,b\n\nc\nb,c\n", None, "row 3: no node in column 1"),
        ("a b\nb\tc\nc\td\n", None, "row 1: no node in column 1"),
        (CLEAN, [0, 2], "row 1: no node in column 2"),
        (CLEAN, ["x", "y"], "no header"),
        ("x,y\na,b\n", ["x", 0], "twice"),
        (CLEAN, [1, 1], "two different"),
        (CLEAN, [-1, 0], "two different"),
        ("# nothing\n", None, "no links"),
    ],
)
def test_refusals_name_the_cause(read, text, columns, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, columns)


@pytest.mark.parametrize("kind", ["graphml", "gml", "edgelist"])
@pytest.mark.parametrize("end", ["", ".gz"])
def test_files_that_networkx_writes(tmp_path, kind, end):
    graph = nx.MultiDiGraph()
    graph.add_edges_from([line.split(",") for line in CLEAN.split()] * 2 + [("alone", "alone")], weight=2, kind="x")
    path = tmp_path / f"g.{kind}{end}"
    getattr(nx, f"write_{kind}")(graph, path)
    result = read_graph(path)
    assert type(result) is nx.Graph
    assert (links(result), sorted(result)) == (LINKS, ["007", "NA", "alone", "ann"])


def test_gml_from_other_tools(read):
    text = "graph [ node [ id 1 label 007 ] node [ id 2 label %s ] node [ id 3 %s ] "
    text += "edge [ source 1 target 2 ] edge [ source 2 target 1 ] ]"
    assert list(read(text % ('"a label b"', 'label "é"'), name="g.gml")) == ["007", "a label b", "é"]
    assert links(read(text % ('"b"', ""), name="g.gml")) == [["1", "2"]]
    with pytest.raises(InputError, match="2 nodes named '007'"):
        read(text % ('"007"', 'label "c"'), name="g.gml")
    with pytest.raises(InputError, match="cannot read"):
        read(gzip.compress(b"graph [")[:-4], name="g.gml.gz")


def test_graphs_and_lists_keep_their_nodes():
    given = nx.DiGraph([(1, 2), (2, 1), (3, 3)])
    for source in (given, [[1, 2], (2, 1), [3, 3]]):
        graph = read_graph(source)
        assert (list(graph), links(graph)) == ([1, 2, 3], [[1, 2]])
    assert given.number_of_edges() == 3
    assert links(read_graph([["x", 1, 2]], columns=[1, 2])) == [[1, 2]]
    for bad in ([], [[1, 2, 3]], ["ab"], [[1, None]], [[1, [2]]], 5, {"a": "b"}):
        with pytest.raises(InputError, match=r"^graph|graph\[0\]"):
            read_graph(bad)
