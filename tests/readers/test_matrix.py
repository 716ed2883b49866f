import re
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import referral_envs  # noqa: F401
from referral_envs.core.errors import InputError
from referral_envs.readers.matrix import read_matrix

MATRIX = [[0.5, 1.0, 0.25], [0.0, 0.125, 1.0]]
CLEAN = "0.5,1,0.25\n0,0.125,1\n"


def read(folder, text):
    (folder / "m.csv").write_bytes(text.encode())
    return read_matrix(folder / "m.csv", "means").tolist()


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "Means\n\nlaw,math,art\n" + CLEAN,
        "Means of the four experts\n\n" + CLEAN,
        "# saved by numpy 2\n" + CLEAN,
        "0,1,2\n" + CLEAN,
        "50%,100%,25%\n0%,12.5%,100%\n",
        "ann,0.5,1,0.25\nbob,0,0.125,1\n",
        "law,math,art\nann,0.5,1,0.25\nbob,0,0.125,1\n",
        "player,1,2,3\n0,0.5,1,0.25\n1,0,0.125,1\n",
        '"",0,1,2\n0,0.5,1,0.25\n1,0,0.125,1\n',
        "expert,law,math,art\n007,0.5,1,0.25\nbob,0,0.125,1\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text, separator):
    text = text.replace(",", separator)
    assert read(tmp_path, text.replace(".", ",") if separator == ";" else text) == MATRIX


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0,1\n1,0\n", [[0, 1], [1, 0]]), ("0.5\n0.2\n", [[0.5], [0.2]]), (",0,1\n0,0.5,1\n", [[0.5, 1]])],
)
def test_small_matrices_lose_no_row_or_column(tmp_path, text, expected):
    assert read(tmp_path, text) == expected


def test_every_kind_of_source(tmp_path):
    array = np.array(MATRIX)
    np.save(tmp_path / "m.npy", np.asfortranarray(array, np.float32))
    np.savetxt(tmp_path / "m.txt.gz", array)
    (tmp_path / "m.json").write_text(str(MATRIX))
    labelled = pd.DataFrame(array, index=["ann", "bob"])
    labelled.to_excel(tmp_path / "m.xlsx")
    for source in [MATRIX, array, list(array), labelled, labelled.reset_index(), *tmp_path.iterdir()]:
        result = read_matrix(source, "means")
        assert result.tolist() == MATRIX
        assert type(result) is np.ndarray and result.dtype == np.float64 and result.flags.c_contiguous
        assert not np.shares_memory(result, array)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[1, 0], [1]], "means[1] has 1 values"),
        ([[1, 0], [1, np.nan]], "means[1][1]"),
        (np.array([[1, np.inf]]), "means[0][1]"),
        ([[1, "x"]], "means[0][1]"),
        ([[10**400]], "means[0][0]"),
        ([1, 0], "means[0] is not a list"),
        ([[]], "shape"),
        (np.zeros((1, 1, 1)), "shape"),
        (None, "must be a list of rows"),
        ("0.5,x\n1,0\n", "row 1, column 2: 'x'"),
        ("x,0.5\n0.2,0\n", "row 1, column 1: 'x'"),
        ("50%,#DIV/0!\n1,0\n", "row 1, column 2"),
        ("NaN,NaN\n1,0\n", "row 1, column 1"),
        ("a,b\n\n1,0\n,1\n", "row 4, column 1"),
        ("1,0,1\n1,0\n1,1,1\n", "row 2: 2 cells"),
        ("a,b,c\n1,0,\n1,0,\n", "row 2: 2 cells"),
        ("0,1\n0.5,0.2\n", "may be a header"),
        ("a,1,0\nTotal,1,0\n", "row 2: 'Total'"),
        ("a,b\n", "no numbers"),
    ],
)
def test_refusals_name_the_place(tmp_path, source, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, source) if isinstance(source, str) else read_matrix(source, "means")


NAMED = "name,chat,code\nzoe,0.9,0.8\nann,0.1,0.2\nmax,0.5,0.4\n"


def network(folder, matrix, graph):
    """Each expert's first expertise and its neighbours, by name."""
    (folder / "m.csv").write_text(matrix)
    (folder / "g.csv").write_text(graph)
    sources = [folder / "m.csv", pd.read_csv(folder / "m.csv"), pd.read_csv(folder / "m.csv", index_col=0)]
    for source in sources:
        found = gym.make("ReferralNet-v0", expertise=source, graph=folder / "g.csv").unwrapped.problem
        names = found.experts
        assert list(found.topics) == ["chat", "code"]
        yield {x: (found.expertise[i, 0], {names[j] for j in found.graph[i]}) for i, x in enumerate(names)}


@pytest.mark.parametrize(
    "graph", ["source,target\nann,max\nmax,zoe\n", "ANN,Max\nMax,Zoe\n", "1,2\n2,0\n", "2,3\n3,1\n"]
)
def test_rows_are_matched_with_nodes_by_name_or_else_by_number(tmp_path, graph):
    expected = {"ann": (0.1, {"max"}), "max": (0.5, {"ann", "zoe"}), "zoe": (0.9, {"max"})}
    assert list(network(tmp_path, NAMED, graph)) == [expected] * 3


def test_a_first_row_of_known_experts_is_a_link(tmp_path):
    assert next(network(tmp_path, NAMED + "eve,1,1\n", "zoe,ann\nmax,eve\n"))["zoe"] == (0.9, {"ann"})


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(NAMED.replace("zoe", "zed"), "unknown expert 'zoe'"), (NAMED.replace("zoe", "ann"), "2 rows named")],
)
def test_names_that_cannot_be_matched_are_refused(tmp_path, matrix, message):
    with pytest.raises(InputError, match=message):
        next(network(tmp_path, matrix, "ann,max\nmax,zoe\n"))


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "m.npy", np.array([[1, 2]], object))
    with pytest.raises(InputError, match="objects"):
        read_matrix(tmp_path / "m.npy", "means")


def test_lists_do_not_import_pandas():
    code = "import sys; from referral_envs.readers.matrix import read_matrix as r; r([[1]], 'x'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "pyarrow"} & set(loaded)
