import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from referral_envs.core.errors import InputError
from referral_envs.experts.table import read_table
from referral_envs.readers import files

CLEAN = "expert,topic,task,reward\nNA,math,t1,0.5\n007,math,t1,0.25\n007,law,t1,1\nNA,law,t2,0\nNA,law,t2,0.125\n"
ROWS = [
    ("law", "t1", "007", 1),
    ("law", "t2", "NA", 0),
    ("law", "t2", "NA", 0.125),
    ("math", "t1", "007", 0.25),
    ("math", "t1", "NA", 0.5),
]
WIDE = "topic,task,NA,007\nmath,t1,0.5,0.25\nlaw,t1,,1\nlaw,t2,0.125,NA\nlaw,t2,0\n"
RECORDS = [{"expert": e, "topic": topic, "task": task, "reward": r} for topic, task, e, r in reversed(ROWS)]


def rows(table):
    return [
        (table.topics[table.task_topic[t]], table.tasks[t], table.experts[e], r)
        for t, e, r in zip(table.task, table.expert, table.reward, strict=True)
    ]


@pytest.fixture
def read(tmp_path):
    def read(text, **keywords):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", **keywords)

    return read


def test_the_arrays_of_a_clean_table(read):
    table = read(CLEAN)
    assert (table.experts, table.topics, tuple(table.tasks)) == (("007", "NA"), ("law", "math"), ("t1", "t2", "t1"))
    assert table.has_tasks and table.cost is None
    assert table.task_topic.tolist() == [0, 0, 1]
    assert table.task.tolist() == [0, 1, 1, 2, 2]
    assert table.expert.tolist() == [0, 1, 1, 0, 1]
    assert table.reward.tolist() == [1, 0, 0.125, 0.25, 0.5]
    assert {table.task.dtype, table.expert.dtype, table.task_topic.dtype} == {np.dtype("int32")}


def semicolons(text):
    return text.replace(",", ";").replace(".", ",")


SAVED = {
    "as is": lambda t: t,
    "tabs": lambda t: t.replace(",", "\t"),
    "semicolons": semicolons,
    "tabs and decimal commas": lambda t: t.replace(",", "\t").replace(".", ","),
    "bom and crlf": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "header": lambda t: t.replace("topic,task", " Topic , TASK "),
    "spaces": lambda t: t.replace(",", " , "),
    "quotes": lambda t: re.sub(r"[^,\n]+", r'"\g<0>"', t),
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n,,,\n  \n"),
    "empty column": lambda t: t.replace("\n", ",\n"),
    "title": lambda t: "Results\n" + t,
    "padded title": lambda t: "Results,,,\n,,,\n" + t,
    "title with commas": lambda t: "Results, by solver, May, 2024\n" + t,
    "title above semicolons": lambda t: "Results, 2024\n" + semicolons(t),
    "export details": lambda t: "Exported,2024-05-01\nTopic,all\n\n" + t,
    "notes": lambda t: t.replace("\n", ",Notes\n", 1).replace("25\n", '25,"slow,\nbut right"\n'),
}


@pytest.mark.parametrize("text", [CLEAN, WIDE], ids=["tidy", "wide"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(read, text, way):
    assert rows(read(SAVED[way](text))) == ROWS


def test_every_kind_of_source(tmp_path):
    frame = pd.DataFrame(RECORDS)
    frame.set_index("task").to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "indexed.csv")
    (tmp_path / "t.CSV.gz").write_bytes(gzip.compress(CLEAN.encode()))
    (tmp_path / "t.json").write_text(json.dumps(RECORDS))
    categories = frame.astype({"expert": "category", "reward": "Float32"})
    for source in [frame, categories, RECORDS, frame.to_dict("list"), *map(str, tmp_path.iterdir())]:
        assert rows(read_table(source)) == ROWS
    assert frame.equals(pd.DataFrame(RECORDS))
    pivot = frame.pivot_table("reward", ["topic", "task"], "expert", "max")
    assert rows(read_table(pivot)) == ROWS[:1] + ROWS[2:]


def test_names_of_other_types_become_text():
    table = read_table(
        {"expert": [7, "007", "Jose\u0301", "José"], "reward": [True, "FALSE", 0.5, "1"]}, assignment="random"
    )
    assert [row[2:] for row in rows(table)] == [("007", 0), ("7", 1), ("José", 0.5), ("José", 1)]


def test_without_tasks_each_topic_is_one(read):
    table = read("expert,topic,reward\na,y,true\na,x,False\na,y,0\n")
    assert not table.has_tasks
    assert rows(table) == [("x", "x", "a", 0), ("y", "y", "a", 0), ("y", "y", "a", 1)]
    assert read("expert,reward\na,1\n").topics == ("all",)


def test_rows_of_a_wide_table_are_tasks_even_without_names(read):
    table = read("a,b\n1,0\n0,0.5\n")
    assert table.has_tasks
    assert rows(table) == rows(read("b,a\n0.5,0\n0,1\n"))
    assert [row[1:] for row in rows(table)] == [("0", "a", 0), ("0", "b", 0.5), ("1", "a", 1), ("1", "b", 0)]
    assert not read("topic,a,b\nx,1,0\ny,0,1\n").has_tasks


@pytest.mark.parametrize("first", ["", "id", "Instance", "question_id"])
def test_usual_names_for_the_tasks_of_a_wide_table(read, first):
    table = read(f"{first},expert1,expert2\n1,5,20\n2,10,inf\n", cutoff=20)
    assert (table.experts, tuple(table.tasks)) == (("expert1", "expert2"), ("1", "2"))
    assert table.reward.tolist() == [0.75, 0, 0.5, 0]


def test_a_list_names_the_columns_of_a_wide_table(read):
    table = read("case,model,Costa,size\nx,1,0.5,900\n", columns={"task": "case", "expert": ["model", "Costa"]})
    assert rows(table) == [("all", "x", "Costa", 0.5), ("all", "x", "model", 1)]


@pytest.mark.parametrize("flip", [False, True])
def test_other_column_names_run_times_and_costs(read, flip):
    columns = {"expert": "solver", "runtime": "CPU time", "task": "file", "cost": "usd"}
    columns = {v: k for k, v in columns.items()} if flip else columns
    text = "Solver,File,CPU Time,USD\na,k5/1,10,3\na,k3/1,2.5,2\na,k3/1,2.5,1\nb,k3/1,99,0\n"
    table = read(text, columns=columns, cutoff=10, topic_pattern=r"(k\d)/")
    assert rows(table) == [("k3", "k3/1", "a", 0.75)] * 2 + [("k3", "k3/1", "b", 0), ("k5", "k5/1", "a", 0)]
    assert table.cost.tolist() == [1, 2, 0, 3]


def test_run_time_can_be_the_cost_too(read):
    table = read("expert;runtime\na;1,250\n", columns={"cost": "runtime"}, cutoff=5)
    assert (table.reward.tolist(), table.cost.tolist()) == ([0.75], [1.25])


def test_durations_are_seconds():
    times = pd.to_timedelta([2.5, 60], "s")
    for runtime in (times, list(times.to_pytimedelta())):
        data = {"expert": ["a", "b"], "runtime": runtime}
        for source in (data, pd.DataFrame(data)):
            assert read_table(source, cutoff=10).reward.tolist() == [0.75, 0]


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("Title\n\nexpert,Reward\na,1\n\nb,1.5\n", {}, "row 6, column 'Reward': '1.5' is not a reward"),
        ("expert,reward\n" + "a,1\n" * 1000 + "\nb,x\n", {}, "row 1003, column 'reward': 'x' is not a number"),
        ("expert,reward\na,\n", {}, "row 2, column 'reward': an empty cell"),
        ("expert,reward\na,NaN\n", {}, "row 2, column 'reward'"),
        ("expert,reward\n,1\n", {}, "row 2, column 'expert'"),
        ("expert,reward\na,0,5\n", {}, "row 2: more cells"),
        ("task,a,b\nx,0,5,0,3\n", {}, "row 2: more cells"),
        ('expert,reward,notes\na,1,"x\nb,0,y\n', {}, "row 2: a stray quote"),
        ("expert,reward,cost\na,1,-1\n", {}, "row 2, column 'cost'"),
        ("expert,reward,Reward\na,1,0\n", {}, "2 columns named 'reward'"),
        ("expert,runtime\na,-1\n", {"cutoff": 1}, "row 2, column 'runtime'"),
        ("expert\truntime\na\t1,250\n", {"cutoff": 9}, "'1,250' may be thousands"),
        ("expert;runtime\na;1.250\nb;0,5\n", {"cutoff": 9}, "'1.250' may be thousands"),
        ("expert,runtime,runstatus\na,1,fine\n", {"cutoff": 9}, "row 2, column 'runstatus'"),
        ("expert,runtime\na,0.5\n", {}, "needs the keyword cutoff"),
        (CLEAN, {"cutoff": 5}, "cutoff is for run times"),
        (CLEAN, {"cutoff": 0}, "cutoff must be"),
        (CLEAN, {"cutoff": "5"}, "cutoff must be"),
        (CLEAN, {"topic_pattern": "t"}, "one group"),
        (CLEAN, {"topic_pattern": "("}, "topic_pattern"),
        (CLEAN, {"topic_pattern": "t(1)"}, "row 5, column 'task': 't2' has no topic"),
        (CLEAN, {"columns": {"expret": "a"}}, "did you mean expert"),
        (CLEAN, {"columns": {"cost": "price"}}, "'price'"),
        (CLEAN.replace("topic", "topics"), {}, "if 'topics' is meant"),
        ("task,a,b\nx,1,0\ny,1,2\n", {}, "row 3, column 'b'"),
        ("task,a,b\nx,1,0\nTotal,1,0\n", {}, "row 3, column 'task'"),
        ("expert,reward\na,1\nb,0\nTotal,1\n", {}, "row 4, column 'expert': 'Total' looks like a summary"),
        ('expert,reward,notes\na,1,"x\nb,0,y\nc,1,"z\n', {}, "row 2: a stray quote"),
        ("task,a,a\nx,1,0\n", {}, "named 'a'"),
        ("task,a,b\nx,,\n", {}, "no results"),
        ("task,a,b,cost\nx,1,0,1\n", {}, "needs a tidy table"),
        ("1,0\n0,1\n", {}, "header"),
        ("expert,reward\n", {}, "no rows"),
        ("", {}, "is empty"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
    ],
    ids=lambda x: str(x)[:30],
)
def test_refusals_name_the_cause(read, text, keywords, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, **keywords)


@pytest.mark.parametrize("cutoff", [None, 10])
@pytest.mark.parametrize(
    "text",
    [
        "exprt,rewrd\n0,1\n1,0\n",
        "task,experts,reward\nx,0,1\nx,1,0\n",
        "task,solver,points\nx,0,1\nx,1,0\n",
        "task,who,points\nx,ann,1\nx,bob,0\n",
        "task,who,points\nx,1,1\nx,2,0\n",
        "who,points\n17,0.5\n40,0.2\n",
        "name,precision,recall\nann,1,0\n",
        "tsak,a,b\n0,0.5,0.2\n1,0.2,0.1\n",
        "task,points\nx,1\n",
    ],
)
def test_a_tidy_or_misspelt_table_is_not_taken_for_a_wide_one(read, text, cutoff):
    with pytest.raises(InputError):
        read(text, cutoff=cutoff)


def test_limits_and_missing_files(read, monkeypatch, tmp_path):
    for name in ("none.csv", "none.parquet"):
        with pytest.raises(InputError, match="No such file"):
            read_table(tmp_path / name)
    with pytest.raises(InputError, match=r"row 1 \(from 0\), column 'reward'"):
        read_table({"expert": ["a", "b"], "reward": [1, None]})
    monkeypatch.setattr(files, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="limit of 10 cells"):
        read_table(RECORDS)


names = st.sampled_from(["007", "7", "NA", "a", "B", "é", "x,y", "x;y", 'say "hi"', "#1", "a b", "nan"])
eighths = st.integers(0, 8).map(lambda n: n / 8)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(names, names, names, eighths, eighths), min_size=1), st.sampled_from(",;\t"))
def test_any_table_reads_as_its_sorted_rows(tmp_path_factory, written, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame = pd.DataFrame(written, columns=["topic", "task", "expert", "reward", "cost"])
    frame.to_csv(path, sep=separator, decimal="," if separator == ";" else ".", index=False)
    for table in (read_table(source, assignment="random") for source in (path, frame)):
        assert [(*row, cost) for row, cost in zip(rows(table), table.cost, strict=True)] == sorted(written)
