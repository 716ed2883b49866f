"""JSON Lines, workbooks, and tables in several files."""

import datetime
import gzip
import json
import re

import openpyxl
import pandas as pd
import pytest

from referral_envs.core.errors import InputError
from referral_envs.experts.table import read_table

ROWS = [["a", "q1", 1], ["a", "q2", 0], ["b", "q1", 1], ["b", "q2", 1]]
HEADER = ["expert", "task", "reward"]


def means(table):
    """By (topic, expert)."""
    names = [
        (table.topics[table.task_topic[t]], table.experts[e]) for t, e in zip(table.task, table.expert, strict=True)
    ]
    return pd.Series(table.reward, pd.MultiIndex.from_tuples(names)).groupby(level=[0, 1]).mean().to_dict()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return [folder / name for name in files]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        page.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            page.append(row)
    book.save(path)
    return path


def test_json_lines(tmp_path):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    records[2] = {"usage": {"tokens": 7}, "reward": True, "task": "q1", "expert": "b"}
    text = "\n\n".join(map(json.dumps, records))
    (tmp_path / "t.jsonl").write_text(text)
    (tmp_path / "t.ndjson.gz").write_bytes(gzip.compress(text.encode()))
    for path in tmp_path.iterdir():
        table = read_table(path)
        assert means(table) == {("all", "a"): 0.5, ("all", "b"): 1}
        assert "Columns ignored: usage" in table.reading
    (tmp_path / "t.jsonl").write_text(text[:-5])
    with pytest.raises(InputError, match="row 7: not one whole JSON object"):
        read_table(tmp_path / "t.jsonl")


def test_a_workbook_with_a_title_notes_and_a_hidden_sheet(tmp_path):
    rows = [[None, *row] for row in [["Results"], [], HEADER, *ROWS]]
    table = read_table(
        workbook(tmp_path / "t.xlsx", about=[["Made in May"]], runs=rows, hidden=[HEADER, ["a", "q1", 0]])
    )
    assert means(table) == {("all", "a"): 0.5, ("all", "b"): 1}
    assert "Not read, since they hold no table: about" in table.reading


def test_a_workbooks_numbers_durations_and_errors(tmp_path):
    rows = [["task", "a", "b"], [7, datetime.timedelta(seconds=30), 90], [8, datetime.time(0, 1), 120]]
    table = read_table(workbook(tmp_path / "t.xlsx", runs=rows), cutoff=120)
    assert (tuple(table.tasks), table.reward.tolist()) == (("7", "8"), [0.75, 0.25, 0.5, 0])
    with pytest.raises(InputError, match="sheet 'runs', row 4, column 'b': '#DIV/0!'"):
        read_table(workbook(tmp_path / "t.xlsx", runs=[*rows, [9, 1, "#DIV/0!"]]), cutoff=120)


def test_each_sheet_is_a_topic(tmp_path):
    path = workbook(tmp_path / "t.xlsx", law=[HEADER, *ROWS], art=[HEADER, ["a", "q1", 0], ["b", "q1", 0.25]])
    assert means(read_table(path)) == {("law", "a"): 0.5, ("law", "b"): 1, ("art", "a"): 0, ("art", "b"): 0.25}


def test_each_file_is_a_topic(tmp_path):
    files = {"law.csv": "prompt,small,large\np1,True,True\np2,False,True\n", "v1.2.TSV": "Large\tSmall\n0,5\t0\n"}
    paths = write(tmp_path, files | {"README.md": "Results", ".hidden.csv": "x"})
    expected = {("law", "small"): 0.5, ("law", "large"): 1, ("v1.2", "small"): 0, ("v1.2", "large"): 0.5}
    for source in (tmp_path, paths[:2], [str(path) for path in paths[:2]]):
        assert means(read_table(source)) == expected
    assert "Columns read: 'file name' as topic" in read_table(tmp_path).reading
    assert "Not read, since they hold no table: README.md" in read_table(tmp_path).reading
    assert read_table(tmp_path, columns={"topic": None}).topics == ("all",)


def test_files_with_no_expert_column_are_the_experts(tmp_path):
    paths = write(tmp_path, {"a/runs.csv": "task,correct\n1,1\n2,0\n", "b/runs.jsonl": '{"task": 1, "correct": 1}'})
    assert means(read_table(paths)) == {("all", "a/runs"): 0.5, ("all", "b/runs"): 1}


def test_a_file_name_that_repeats_the_expert_is_no_topic(tmp_path):
    header = "model,task,correct\n"
    write(tmp_path, {"run1.csv": header + "a,1,1\na,2,0\n", "run2.csv": header + "b,1,1\nb,2,1\n"})
    assert means(read_table(tmp_path)) == {("all", "a"): 0.5, ("all", "b"): 1}
    write(tmp_path, {"run3.csv": header + "a,1,1\na,2,1\n"})
    with pytest.raises(InputError, match="may be topics or repeats"):
        read_table(tmp_path)
    assert means(read_table(tmp_path, columns={"topic": None})) == {("all", "a"): 0.75, ("all", "b"): 1}


def test_files_with_topics_of_their_own_are_only_joined(tmp_path):
    write(
        tmp_path, {"1.csv": "expert,topic,task,reward\na,law,t,1\n", "2.csv": "topic,task,expert,reward\nlaw,t,b,0\n"}
    )
    assert means(read_table(tmp_path)) == {("law", "a"): 1, ("law", "b"): 0}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "has no table"),
        (
            {"a.csv": "expert,reward\nx,1\n", "b.csv": "expert,reward\n\nx,1\ny,7\n"},
            "b.csv, row 4, column 'reward': '7'",
        ),
        ({"a.csv": "expert,reward,cost\nx,1,1\n", "b.csv": "expert,reward\nx,1\n"}, "b.csv, row 2, column 'cost'"),
        ({"a.csv": "task,x,y\nt,1,0\n", "b.csv": "task,u,v\nt,1,0\n"}, "b.csv has other columns than 'a'"),
        ({"a.csv": "expert,reward\nx,1\n", "a.tsv": "expert\treward\nx\t1\n"}, "two files named 'a'"),
        ({"a.xls": ""}, "save it as .xlsx"),
        ({"a.xlsx": "expert,reward"}, "cannot read"),
    ],
)
def test_refusals_name_the_file(tmp_path, files, message):
    write(tmp_path, files)
    with pytest.raises(InputError, match=re.escape(message)):
        read_table(tmp_path)
