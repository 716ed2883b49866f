"""Whatever a reader is given, it returns a sound result or raises a one-line InputError."""

import gzip
import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from referral_envs.core.errors import InputError
from referral_envs.experts.table import read_table
from referral_envs.readers.matrix import read_matrix
from referral_envs.referral.graphs import read_graph

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
words = st.sampled_from(
    ["expert", "topic", "task", "reward", "runtime", "cost", "source", "target", "a", "b", ""]
) | st.sampled_from(["status", "propensity", "answer", "truth", "a_cost", "A", "ok", "pending", "model"])
odd = st.sampled_from(
    ["0", "1", "2", "0.5", "0,5", "1,000", "-0", "1e999", "nan", "true", '"', "#", "\0", "\n", "5%", "$1"]
)
cells = words | odd | st.text(max_size=3)
scalars = cells | st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([0, 1, 0.5])
data = st.one_of(
    st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=10),
    st.lists(st.lists(scalars, min_size=2, max_size=2), max_size=3),
    st.dictionaries(words, st.lists(scalars, min_size=2, max_size=2)),
    st.lists(st.fixed_dictionaries({"expert": scalars, "reward": scalars}), max_size=3),
).filter(lambda x: not isinstance(x, str))
table_keywords = st.just({}) | st.fixed_dictionaries(
    {},
    optional={
        "cutoff": st.just(2) | scalars,
        "columns": st.dictionaries(words, words | scalars | st.lists(words), max_size=2),
        "reward_range": st.sampled_from([[1, 0], [0, 100]]) | st.lists(scalars, max_size=2) | scalars,
        "truth": words | data,
        "topic_pattern": st.just("(.)") | scalars,
    },
)
graph_columns = st.none() | st.lists(st.integers(0, 2) | scalars, min_size=2, max_size=2)


def npy():
    np.save(buffer := io.BytesIO(), np.eye(2))
    return buffer.getvalue()


def workbook():
    pd.DataFrame({"expert": ["a"], "reward": [1.0]}).to_excel(buffer := io.BytesIO())
    return buffer.getvalue()


SAMPLES = {
    "tidy.csv": b"expert,topic,task,reward,cost\na,x,t,0.5,1\nb,x,t,1,2\n",
    "wide.csv": b"task;a;b\nt;0,5;1\nu;;0\n",
    "matrix.txt": b"0.5 1\n1 0\n",
    "links.csv": b"source,target\na,b\nb,c\n",
    "t.arff": b"@attribute instance_id s\n@attribute algorithm s\n@attribute t n\n@attribute runstatus s\n"
    b"@data\nx,a,1,ok",
    "t.parquet": pd.DataFrame({"expert": ["a"], "reward": [1.0]}).to_parquet(),
    "t.jsonl": b'{"expert": "a", "reward": 1}\n{"expert": "b", "reward": 0.5, "cost": null}\n',
    "answers.csv": b"task,expert,answer,truth,status,propensity\nt,a,1,1,ok,0.5\nu,b,,2,pending,1\n",
    "t.xlsx": workbook(),
    "t.json": b"[[0, 1], [1, 0.5]]",
    "t.csv.gz": gzip.compress(b"expert,reward\na,1\n", mtime=0),
    "m.npy": npy(),
    "g.gml": "\n".join(nx.generate_gml(nx.path_graph(2))).encode(),
    "g.graphml": "".join(nx.generate_graphml(nx.path_graph(2))).encode(),
}


def check(source, keywords, columns):
    def attempt(reader, *args, **kwargs):
        try:
            return reader(source, *args, **kwargs)
        except InputError as error:
            assert "\n" not in str(error)

    if table := attempt(read_table, **keywords):
        assert ((table.reward >= 0) & (table.reward <= 1)).all()
        assert np.unique(table.task).tolist() == list(range(len(table.tasks)))
        assert np.unique(table.task_topic).tolist() == list(range(len(table.topics)))
        assert table.expert.max() < len(table.experts) == len(set(table.experts))
    if (graph := attempt(read_graph, columns=columns)) is not None:
        assert len(graph) and not nx.number_of_selfloops(graph)
    if (matrix := attempt(read_matrix, "means")) is not None:
        assert matrix.ndim == 2 and matrix.size and np.isfinite(matrix).all()


@quick
@given(data, table_keywords, graph_columns)
def test_any_json_data(source, keywords, columns):
    check(source, keywords, columns)


@quick
@given(st.lists(st.lists(cells, max_size=4), max_size=5), st.sampled_from(",;\t "), table_keywords, graph_columns)
def test_any_text(tmp_path_factory, rows, separator, keywords, columns):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("\n".join(map(separator.join, rows)).encode())
    check(path, keywords, columns)


@pytest.mark.parametrize("name", SAMPLES)
@settings(quick, max_examples=quick.max_examples // 4)
@given(st.randoms(), st.lists(cells.map(str.encode) | st.binary(max_size=2), max_size=3), table_keywords)
def test_any_damaged_file(tmp_path_factory, name, random, patches, keywords):
    content = bytearray(SAMPLES[name])
    for patch in patches:
        at = random.randint(0, len(content))
        content[at : at + random.choice([0, 1, len(patch)])] = patch
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content)
    check(path, keywords, None)
