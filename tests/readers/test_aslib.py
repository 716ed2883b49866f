import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from referral_envs.core.errors import InputError
from referral_envs.experts.table import read_table

HEADER = """% a scenario
@RELATION runs

@ATTRIBUTE instance_id STRING
@attribute\trepetition\tNUMERIC
@ATTRIBUTE algorithm {x, y} % the solvers
@ATTRIBUTE PAR10 NUMERIC
@ATTRIBUTE 'the gap' NUMERIC
@ATTRIBUTE size NUMERIC
@ATTRIBUTE runstatus {ok , timeout , crash}

@DATA % one run a line
"""
RUNS = """'k3/a,b.cnf',1,x,25,0.25,10,ok
% it's a comment
'k3/a,b.cnf',1,y,1,0,50,crash
k5/c.cnf,1,x,?,?,?,timeout
k5/c.cnf,1,y,50,0.125,40,ok
"""
DESCRIPTION = """features_cutoff_time: 5
algorithm_cutoff_time: 100.0  # seconds
algorithm_cutoff_memory: ?
performance_measures: [PAR10, the gap, size]
maximize:
    - false
    - no
    - true
performance_type:  # one for each measure
    - runtime
    - solution_quality
    - solution_quality
"""


@pytest.fixture
def read(tmp_path):
    def read(runs=RUNS, description=DESCRIPTION, **keywords):
        (tmp_path / "algorithm_runs.arff").write_text(HEADER + runs, encoding="utf-8")
        (tmp_path / "description.txt").write_text(description)
        return read_table(tmp_path, **keywords)

    return read


def test_the_first_measure_is_the_default(read):
    table = read(topic_pattern="^(.*)/")
    assert (table.topics, tuple(table.tasks)) == (("k3", "k5"), ("k3/a,b.cnf", "k5/c.cnf"))
    assert table.timed and table.reward.tolist() == [0.75, 0, 0, 0.5]
    assert "Columns ignored: repetition, the gap, size" in table.reading
    assert read(cutoff=50).reward.tolist() == [0.5, 0, 0, 0]


@pytest.mark.parametrize(
    ("keywords", "ends", "rewards"),
    [
        ({"columns": {"reward": "the gap"}}, (1, 0), [0.75, 0, 0, 0.875]),
        ({"columns": {"reward": "size"}}, (10, 50), [0, 0, 0, 0.75]),
        ({"columns": {"reward": "size"}, "reward_range": [0, 80]}, (0, 80), [0.125, 0, 0, 0.5]),
        ({"columns": {"reward": "par10"}}, (0, 1), [0.75, 0, 0, 0.5]),
    ],
)
def test_any_measure_in_either_direction(read, keywords, ends, rewards):
    table = read(**keywords)
    assert (table.reward_range, table.reward.tolist()) == (ends, rewards)


@pytest.mark.parametrize(
    "description",
    [
        "performance_measures: the gap\nmaximize: true\nperformance_type: # a remark\n  - solution_quality\n"
        "algorithm_cutoff_time: 10\n",
        '{"performance_measures": ["the gap"], "maximize": [true], "performance_type": ["solution_quality"]}',
        "performance_measures: the gap, PAR10\nmaximize: true, false\nperformance_type: solution_quality, runtime\n",
    ],
)
def test_a_description_in_any_style_of_yaml(read, description):
    assert read(description=description).reward.tolist() == [0.25, 0, 0, 0.125]


@pytest.mark.parametrize(
    "row",
    [
        '"a b",1,y,50,0,0,ok',
        "'a b'\t1\ty\t50\t0\t0\tok",
        "'a b' 1 \"y\" 50 0 0 'ok'",
        "'a b' , 1 , y , 50 , 0 , 0 , ok % it's \"fine\", really",
        "'a b',1,y,50,0,0,ok%fine",
        "'a b',1,y,50,0,0,ok,{2}",
        "{0 'a b', 2 y, 3 50}",
        "a b,1,y,50,,0,ok",
    ],
)
def test_every_way_to_write_a_row(read, row):
    table = read(f"'a b',1,x,25,0,0,ok\n{row}\n")
    assert (tuple(table.tasks), table.experts, table.reward.tolist()) == (("a b",), ("x", "y"), [0.75, 0.5])


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.text("a,%'\"\\{}@é", min_size=1))
def test_any_name_in_either_kind_of_quotes(tmp_path_factory, name):
    single, double = (quote + re.sub(rf"([\\{quote}])", r"\\\1", name) + quote for quote in "'\"")
    path = tmp_path_factory.getbasetemp() / "runs.arff"
    path.write_text(f"{HEADER}{single},1,x,1,0,0,ok\n{double},1,y,1,0,0,ok\n", encoding="utf-8")
    assert tuple(read_table(path, cutoff=2).tasks) == (name,)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"description": ""}, "cutoff is needed"),
        ({"description": DESCRIPTION.replace("100.0", "?")}, "cutoff is needed"),
        ({"description": "maximize: [true"}, "cannot read"),
        ({"description": "performance_type: quality"}, "runtime or solution_quality"),
        ({"description": "performance_type: solution_quality"}, "does not say whether to maximize"),
        ({"columns": {"reward": "speed"}}, "no measure 'speed'; it has PAR10, the gap, size"),
        ({"columns": {"reward": "the gap"}, "reward_range": [0, 1]}, "a lower 'the gap' is better"),
        ({"columns": {"reward": "size"}, "cutoff": 5}, "cutoff is for run times"),
        ({"runs": "a,1,x,1,0,0,ok\n\nb,1,x,1,ok\n"}, "row 15: 5 values, but there are 7 attributes"),
        ({"runs": "a,1,x,fast,0,0,ok\n"}, "row 13, column 'PAR10'"),
    ],
)
def test_refusals_name_the_cause(read, keywords, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(**keywords)


def test_a_scenario_needs_its_runs(read, tmp_path):
    read()
    (tmp_path / "algorithm_runs.arff").rename(tmp_path / "cv.arff")
    with pytest.raises(InputError, match=r"no algorithm_runs\.arff"):
        read_table(tmp_path)
