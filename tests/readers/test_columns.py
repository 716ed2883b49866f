"""What the columns of a result table are taken for, and what their cells mean."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from referral_envs.core.errors import InputError
from referral_envs.experts.table import read_table

ANSWERS = "question,worker,answer\n1,w1,0\n2,w1,0\n3,w1,1\n1,w2,1\n2,w2,1\n3,w2,1\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **keywords):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.csv", **keywords)

    return read


def means(table, values="reward"):
    return {name: getattr(table, values)[table.expert == i].mean() for i, name in enumerate(table.experts)}


def pair(a, b, column="reward"):
    return f"expert;task;{column}\na;q;{a}\nb;q;{b}\n"


@pytest.mark.parametrize(
    ("text", "ends", "expected"),
    [
        (pair("70%", "90 %"), None, [0.7, 0.9]),
        (pair("12,5%", "0,5"), None, [0.125, 0.5]),
        (pair("70%", "90"), [0, 100], [0.7, 0.9]),
        (pair("pass", "FAIL"), None, [1, 0]),
        (pair("pass", "fail"), [10, 1], [1, 0]),
        (pair(7, 10), [1, 10], [2 / 3, 1]),
        (pair(-1.5, 0.5), (-2, 3), [0.1, 0.5]),
        (pair(0.25, 1, "error_rate"), [1, 0], [0.75, 0]),
        (pair(2, 5, "stars"), np.array([1, 5]), [0.25, 1]),
        ("task,a,b\nq,2,5\n", [1, 5], [0.25, 1]),
        ("model,task,score\na,q,0.1\nb,q,0.9\n", None, [0.1, 0.9]),
        ("model,task,score,success\na,q,10,true\nb,q,4,true\n", [1, 10], [1, 1 / 3]),
        ("model,task,score,success\na,q,0.5,1\nb,q,0.25,1\n", [0, 1], [0.5, 0.25]),
        ("model,task,error,success\na,q,0.25,true\nb,q,1,false\n", [1, 0], [0.75, 0]),
        ("model,task,score,error\na,q,1,0.25\nb,q,0,1\n", [1, 0], [0.75, 0]),
        ("expert,task,stars,passed\na,q,5,1\nb,q,2,1\n", [1, 5], [1, 0.25]),
        ("model,task,correct,tokens\na,q,5,9\nb,q,1,3\n", [0, 10], [0.5, 0.1]),
        ("task,a_error,b_error\nq,0.25,0.5\n", [1, 0], [0.75, 0.5]),
        ("task,greedy,regret_matching,ucb\nq,0,1,0.5\n", None, [0, 1, 0.5]),
        ("model,task,is_correct\na,q,yes\nb,q,no\n", None, [1, 0]),
    ],
)
def test_scores_become_rewards(read, text, ends, expected):
    table = read(text, reward_range=ends)
    assert table.reward.tolist() == expected and not table.timed
    assert table.reward_range == ((0, 1) if ends is None else tuple(ends))


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=2, unique=True), st.booleans())
def test_any_range_gives_the_scores_back(scores, lower_is_better):
    worst, *_, best = sorted(scores, reverse=lower_is_better)
    table = read_table({"expert": ["a"] * len(scores), "reward": scores}, reward_range=[worst, best])
    assert table.reward.min() == 0 and table.reward.max() == 1
    assert sorted(worst + (best - worst) * table.reward) == pytest.approx(sorted(scores), abs=1e-6)


@pytest.mark.parametrize(
    ("cells", "costs"),
    [
        (("$0.01", "$0.20"), [0.01, 0.2]),
        (("1.200 €", "0.9 €"), [1.2, 0.9]),
        (("0,5 €", "1.200,50\u00a0€"), [0.5, 1200.5]),
        (("USD 1,200.50", "0"), [1200.5, 0]),
        (("1\u202f200", "2,5"), [1200, 2.5]),
    ],
)
def test_amounts_of_money(read, cells, costs):
    assert read(pair(*(f"1;{cell}" for cell in cells), "reward;cost")).cost.tolist() == costs


@pytest.mark.parametrize("columns", [None, {"expert": "solver"}, {"solver": "expert", "status": "runstatus"}])
def test_a_quick_crash_is_a_failure(read, columns):
    text = "solver,instance,runtime,status\nfrail,1,0.1,crash\nfrail,2,0.2,MemOut\nsolid,1,10,ok\nsolid,2,30,ok\n"
    table = read(text, cutoff=100, columns=columns)
    assert table.timed and means(table) == {"frail": 0, "solid": pytest.approx(0.8)}
    assert "Rows that count as failures by their status: 2" in table.reading
    assert means(read(text, cutoff=100, columns={"status": None}))["frail"] > 0.99


@pytest.mark.parametrize("solved", ["SAT", "UNSATISFIABLE", "Solved"])
def test_a_solvers_own_words_for_its_status(read, solved):
    assert read(pair(f"1;{solved}", ";timed out", "runtime;runstatus"), cutoff=10).reward.tolist() == [0.9, 0]
    assert read("task,a,b\nq,1,timeout\n", cutoff=10).reward.tolist() == [0.9, 0]


@pytest.mark.parametrize("name", ["propensity", "probability", "Propensity Score", "pscore"])
def test_propensities_stay_with_their_rows(read, name):
    table = read(f"item_id,click,{name}\nb,1,25%\na,0,0.25\nb,0,0.75\na,,\nb,0,0.5\n")
    assert table.experts == ("a", "b") and table.reward.tolist() == [0, 0, 0, 1]
    assert table.propensity.tolist() == [0.25, 0.5, 0.75, 0.25]


@pytest.mark.parametrize(
    "rows", ["a,1,1,0.9\nb,1,0,0\n", "a,1,1,0.9\nb,1,1,0.8\na,2,0,0.3\nb,3,0,0.4\n", "a,1,1,0.9\n"]
)
def test_a_probability_is_no_propensity_outside_a_log(read, rows):
    table = read("worker,task,correct,probability\n" + rows)
    assert table.propensity is None and "Columns ignored: probability" in table.reading


def test_a_probability_is_a_propensity_in_a_log_or_when_named(read):
    text = "expert,task,reward,probability\na,1,1,0.5\nb,2,0,0.5\na,3,0,0.25\nb,4,1,0.5\n"
    assert read(text).means()["mean"].tolist() == pytest.approx([2 / (2 + 4), 0.5])
    assert read(text + "b,1,1,0.5\n", columns={"propensity": "probability"}).propensity is not None


@pytest.mark.parametrize(
    "text",
    [
        "expert,task,reward,cost\na,1,1,2\nb,2,,\na,3,0,2\nb,4,1,2\n",
        "expert,task,reward,status\na,1,1,ok\nb,1,,pending\na,3,0,ok\nb,3,1,ok\n",
    ],
)
def test_outcomes_still_to_come_are_left_out_and_counted(read, text):
    table = read(text, assignment="random")
    assert means(table) == {"a": 0.5, "b": 1} and "2" not in table.tasks
    assert "Rows left out, since their outcome is still to come: 1" in table.reading


def test_answers_with_every_kind_of_truth(read, tmp_path):
    (tmp_path / "truth.csv").write_text("Question;Truth\n3;1.0\n1;0\n2;0\n9;1\n")
    frame = pd.DataFrame({"id": [1, 2, 3], "duck": [False, False, True]})
    for truth in (
        tmp_path / "truth.csv",
        str(tmp_path / "truth.csv"),
        frame,
        frame.set_index("id").duck,
        {1: 0, 2: 0, 3: 1},
    ):
        assert means(read(ANSWERS, truth=truth)) == {"w1": 1, "w2": 1 / 3}
    table = read(ANSWERS, truth={1: 0, 3: 1, 2: None})
    assert means(table) == {"w1": 1, "w2": 0.5}
    assert "Rows left out, since their task has no right answer: 2" in table.reading


def test_answers_with_a_column_of_truth(read):
    tidy = "task,expert,answer,gold\n1,a,B,b\n1,b,None,b\n2,a,none,None\n2,b,none,None\n"
    assert means(read(tidy)) == means(read(tidy, truth="gold")) == {"a": 1, "b": 0.5}
    assert means(read("task,a,b,key\n1,B,C,B\n2,A,,A\n3,D,D,D\n", truth="key")) == {"a": 1, "b": 0.5}
    assert means(read("task,a,b\n1,None,x\n2,y,y\n", truth={1: "x", 2: "y"})) == {"a": 1, "b": 1}
    assert means(read("task,expert,answer\n1,a,None\n1,b,x\n", truth={1: "x"})) == {"a": 0, "b": 1}


def test_one_task_name_under_two_topics_has_two_truths(read):
    truth = {"topic": ["x", "y"], "task": ["Q1", "Q1"], "answer": ["A", "B"]}
    assert read("topic,task,expert,answer\nx,q1,a,A\ny,q1,a,A\n", truth=truth).reward.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("small,large,large|total_cost,small|total_cost", None),
        ("small,large,Cost of large (USD),Cost of small (USD)", None),
        ("small,large,largePrice,smallPrice", {"expert": ["small", "large"]}),
        ("small,large,x,y", {"expert": ["small", "large"], "cost": ["y", "x"]}),
    ],
)
def test_a_wide_table_with_costs(read, header, columns):
    table = read(f"prompt,{header}\nadd,1,1,$4,$1\nsort,0,1,$6,$2\nname,1,,,$3\n", columns=columns)
    assert means(table) == {"large": 1, "small": 2 / 3} and means(table, "cost") == {"large": 5, "small": 2}


def benchmarks(name):
    """A gets 8 of 10 on one benchmark and 0 of 2 on the other; B gets 6 and 2."""
    right = {("A", "mmlu"): 8, ("A", "gsm"): 0, ("B", "mmlu"): 6, ("B", "gsm"): 2}
    return pd.DataFrame(
        {"model": model, "task": kind, name: i, "correct": i < count}
        for (model, kind), count in right.items()
        for i in range(10 if kind == "mmlu" else 2)
    )


@pytest.mark.parametrize("name", ["question_id", "instance", "doc_id", "qid"])
def test_kinds_of_task_beside_a_finer_id_are_topics(name):
    tidy = benchmarks(name)
    wide = tidy.pivot(index=["task", name], columns="model", values="correct")
    for table in map(read_table, (tidy, wide)):
        assert table.topics == ("gsm", "mmlu") and len(table.tasks) == 12
        assert table.means()["mean"].tolist() == pytest.approx([8 / 12, 8 / 12])
        assert f"'task' was read as the topic, since {name!r} tells its rows apart" in table.reading
    table = read_table(tidy.assign(topic=tidy.task.str.upper()))
    assert table.topics == ("GSM", "MMLU") and len(table.tasks) == 12


def test_an_id_that_may_not_be_the_task_is_a_question():
    for frame in (benchmarks("sample_id"), benchmarks("question_id").assign(topic="exam")):
        with pytest.raises(InputError, match=re.escape(f'columns={{"topic": "task", "task": "{frame.columns[2]}"}}')):
            read_table(frame)
        assert len(read_table(frame, columns={"topic": "task", "task": frame.columns[2]}).tasks) == 12
        assert len(read_table(frame, columns={"task": "task"}).tasks) == 2


def test_repeats_of_a_task_stay_repeats(read):
    rows = [f"{m},{t},text {t},{m}{t}{i},{i},{i}" for m in "ab" for t in "xy" for i in (0, 1)]
    for tries in ("sample_id", "prompt_id"):
        table = read("\n".join([f"model,task,question,id,{tries},correct", *rows]))
        assert table.topics == ("all",) and tuple(table.tasks) == ("x", "y")


def test_a_log_with_kinds_of_task():
    log = benchmarks("question_id").assign(question_id=range(24))
    assert read_table(log.assign(probability=0.5)).propensity.tolist() == [0.5] * 24
    with pytest.raises(InputError, match="one 'task' has several 'question_id'"):
        read_table(log)


@pytest.mark.parametrize(
    ("name", "good", "bad", "columns"),
    [
        ("solved", "true", "false", None),
        ("is_correct", 1, 0, None),
        ("solved", "1.0", "0.0", {"status": "solved"}),
        ("status", "True", "False", None),
        ("status", "AC", "TLE", None),
        ("status", 200, 503, None),
        ("status", 1, 0, {"solved": "status"}),
        ("status", 0, 1, {"failed": "status"}),
        ("runstatus", 0, 1, {"failed": "runstatus"}),
        ("exit_code", 0, 1, None),
        ("returncode", 10, -11, None),
        ("crashed", "no", "yes", None),
        ("status;solved", "ok;yes", "ok;no", None),
        ("timed_out;crashed", "0;0", "0;1", None),
    ],
)
def test_every_way_to_say_that_a_run_failed(read, name, good, bad, columns):
    table = read(pair(f"20;{good}", f"0.1;{bad}", f"runtime;{name}"), cutoff=100, columns=columns)
    assert table.reward.tolist() == [0.8, 0] and not any("ignored" in line for line in table.reading)


def test_a_status_overrules_no_written_reward(read):
    table = read(pair("1;200", "0;200", "reward;status"))
    assert table.reward.tolist() == [1, 0]
    table = read(pair("1;draft", "0;1", "reward;status"))
    assert table.reward.tolist() == [1, 0] and "Columns ignored: status" in table.reading
    graded = pair("0.8;fail", ";timeout", "reward;status")
    assert read(graded).reward.tolist() == [0.8, 0]
    assert "Rows whose result counts as written, whatever their status: 1" in read(graded).reading
    assert read(graded, columns={"status": "status"}).reward.tolist() == [0, 0]
    assert read(graded.replace("status", "runstatus")).reward.tolist() == [0, 0]


@pytest.mark.parametrize("filler", [0, -1, ""])
def test_a_filler_beside_a_failure_is_no_score(read, filler):
    assert read(pair("0.25;ok", f"{filler};crash", "error;status"), reward_range=[1, 0]).reward.tolist() == [0.75, 0]


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "null", "None", "-"])
def test_a_task_with_a_gap_for_its_truth_is_left_out(read, gap):
    table = read(f"question,worker,answer,truth\n1,a,B,B\n2,a,C,{gap}\n1,b,C,B\n2,b,A,{gap}\n")
    assert means(table) == {"a": 1, "b": 0}
    assert "Rows left out, since their task has no right answer: 2" in table.reading
    assert means(read("task,a,b\n1,B,C\n2,C,A\n", truth={1: "B", 2: gap})) == {"a": 1, "b": 0}


def test_na_is_a_label_where_the_experts_give_it(read):
    assert means(read("task,a,b,key\n1,EU,EU,EU\n2,NA,EU,NA\n", truth="key")) == {"a": 1, "b": 0.5}


def test_the_reading_accounts_for_every_column(read):
    features = [f"emb_{i}" for i in range(20)]
    table = read(f"instance,small,Costello,oracle,{','.join(features)}\nq,1,0,1{',0.5' * 20}\n")
    assert table.reading == (
        "Columns read: 'instance' as task",
        "Columns read as experts: Costello, small",
        "Columns ignored: oracle, emb_0 to emb_19 (20 columns)",
    )
    table = read("expert,subject,prompt,reward,cost_usd\na,law,p,1,0.1\nb,law,p,0,0.5\n")
    assert table.reading == ("Columns read: expert, reward", "Columns ignored: subject, prompt, cost_usd")
    assert read("task,a,b,truth\nq,1,0,0\n", columns={"truth": None}).reading[-1] == "Columns ignored: truth"


@pytest.mark.parametrize("other", ["small\u00a0one", "small  one", "small one\u200b", "Small One", "small one."])
def test_spellings_of_one_name(read, other):
    one = "small one"
    table = read(f"expert,topic,task,reward\n{one},{other},1,1\n{one},{one},2,1\n{other},{one},3,0\n")
    assert table.experts == table.topics == (one,)
    assert len(read(f"expert,task,reward\na,{one},1\nb,{other},0\n").tasks) == 1


def test_spellings_are_reported(read):
    assert read("expert,task,reward\na,x,1\nb,X,1\nc,x,1\n").reading[1:] == (
        "Spellings such as 'X' and 'x' were read as one task",
    )
    table = read("expert,task,reward\na,xY,1\na,Xy,0\n")
    assert tuple(table.tasks) == ("Xy", "xY") and "were read as two tasks" in table.reading[-1]


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        (pair(7, 9), {}, "'7' is not a reward in [0, 1]; set reward_range"),
        (pair(7, 11), {"reward_range": [1, 10]}, "row 3, column 'reward': '11' is not a reward in [1, 10]"),
        (pair(0, 1), {"reward_range": [1, 1]}, "two different numbers"),
        (pair(0, 1), {"reward_range": "0,1"}, "two different numbers"),
        (pair(0, 1, "error rate"), {"columns": {"reward": "error rate"}}, "a lower 'error rate' may be better"),
        (pair(0, 1, "runtime"), {"cutoff": 5, "reward_range": [5, 0]}, "reward_range is for scores"),
        (pair("1;$1", "1;€1", "reward;cost"), {}, "row 3, column 'cost': '€1' is in another unit"),
        ('expert,reward,cost\na,1,"$1,200"\n', {}, "'$1,200' may be thousands"),
        (pair("1;5%", "1;1", "reward;cost"), {}, "'5%' is not a number"),
        (pair("1;ok", "1;draft", "runtime;status"), {"cutoff": 5}, "row 3, column 'status': 'draft' is not a status"),
        (pair("1;0.5", "1;0", "reward;propensity"), {}, "row 3, column 'propensity': '0' is not the chance"),
        (pair(1, ""), {}, "row 3, column 'reward': an empty cell is not a result"),
        (pair(";pending", ";queued", "reward;status"), {}, "no results"),
        ("expert,task,reward\nAnn,q,1\nann,q,0\n", {}, "'ann' and 'Ann' may be one"),
        ("task,Ann,ann\nq,1,0\n", {}, "2 column(s) named 'ann'"),
        ("model,agent,reward\na,b,1\n", {}, "no 'expert' column"),
        ("task,a,b,truth\nq,1,0,0\n", {}, 'if the other cells are answers, set truth="truth"'),
        ("task,a,b,a_cost\nq,1,0,0.5\n", {}, "not just one for each expert"),
        ("task,a,b,cost_usd\nq,1,0,0.5\n", {}, "the cost columns 'cost_usd'"),
        ("task,a_error,b_error\nq,0.1,0.5\n", {}, "a lower 'a_error' may be better"),
        ("task,valLossA,valLossB\nq,0.1,0.5\n", {}, "a lower 'valLossA' may be better"),
        ("task,a time,b time\nq,0.1,0.5\n", {}, "or cutoff for run times"),
        ("model,task,score\na,q,7\n", {}, "set reward_range"),
        ("model,task,stars,success\na,q,5,1\n", {"reward_range": [1, 5]}, '"reward": ...'),
        (pair("true", "false"), {"reward_range": [1, 10]}, "'true' is not a number"),
        (pair("1;0", "1;1", "runtime;status"), {"cutoff": 5}, '1 is a success, {"failed": "status"} if 0 is'),
        (pair("1;1", "1;7", "runtime;solved"), {"cutoff": 5}, '{"solved": null} to leave it out'),
        (pair("1;1.200 €", "1;900 €", "reward;cost"), {}, "row 2, column 'cost': '1.200 €' may be thousands"),
        (pair("1;900", "1;1.200", "reward;cost"), {}, "row 3, column 'cost': '1.200' may be thousands"),
        ("expert,reward,cost\na,1,1.200 €\nb,1,900 €\n", {}, "'1.200 €' may be thousands"),
        ("task,a,b,key\n1,NA,B,B\n2,A,C,NA\n", {"truth": "key"}, "may be a label or a gap"),
        ("task,silver,gold,bronze\nq,1,0,0\n", {}, 'list the experts with {"expert": [...]}'),
        ("model,task,qid,correct\na,x,1,1\na,x,2,1\nTotal,,,1\n", {}, "'Total' looks like a summary"),
        (ANSWERS, {}, "needs the keyword truth"),
        (ANSWERS, {"truth": "missing.csv"}, "unknown file or column for truth 'missing.csv'"),
        (ANSWERS, {"truth": {"x": 1}}, "none is given for its tasks"),
        (ANSWERS, {"truth": {1: "duck"}}, "among the right ones, such as 'duck'"),
        (ANSWERS, {"truth": {"task": [1, 1], "truth": [0, 1]}}, "that an earlier row gives"),
        (ANSWERS, {"truth": {"x": [1], "y": [0]}}, "truth needs rows under a 'question'"),
        (ANSWERS, {"truth": {1: 0}, "cutoff": 1}, "neither cutoff nor reward_range"),
    ],
    ids=lambda x: str(x)[:30],
)
def test_refusals_name_the_cause(read, text, keywords, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, **keywords)
