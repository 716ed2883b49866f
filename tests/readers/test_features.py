"""Features as users bring them, and those that are really outcomes."""

import numpy as np
import pandas as pd
import pytest

from referral_envs import InputError
from referral_envs.experts.table import read_table

RESULTS = pd.DataFrame({"task": [*"pqrs"], "small": [1, 0, 0, 1], "large": [1, 1, 0, 0]})


def tidy(wide, *kept):
    return wide.melt(["task", *kept], var_name="expert", value_name="reward")


def read(table, **keywords):
    found = read_table(table, **keywords)
    return pd.DataFrame(found.features.values, found.tasks, found.features.encoding.names)


def test_missing_constant_huge_and_categorical_features_however_they_are_given(tmp_path):
    columns = {
        "size": [1e300, -np.inf, 3, np.nan],
        "same": [7] * 4,
        "never": [np.nan] * 4,
        "kind": ["Code", "chat", "code ", None],
        "flag": [True, False, False, True],
    }
    expected = {
        "size": [5 / 6, 1 / 6, 1 / 2, 1 / 2],
        "same": [0.5] * 4,
        "never": [0.5] * 4,
        "flag": [0.75, 0.25, 0.25, 0.75],
        "kind is code": [1, 0, 1, 0],
        "size is missing": [0, 0, 0, 1],
    }
    beside, wide = RESULTS[["task"]].assign(**columns), RESULTS.assign(**columns)
    beside[::-1].assign(task=[*"SRQP"]).to_csv(tmp_path / "features.csv", sep=";", decimal=",")
    for table, features in (
        (wide, list(columns)),
        (tidy(wide, *columns).sample(frac=1, random_state=0), ",".join(columns)),
        (RESULTS, pd.concat([beside, beside[:1].assign(task="unused", size=4)])),
        (RESULTS, beside.set_index("task")),
        (tidy(RESULTS), str(tmp_path / "features.csv")),
    ):
        found = read(table, features=features)
        pd.testing.assert_frame_equal(found, pd.DataFrame(expected, [*"pqrs"], dtype=np.float32))


def test_a_row_that_is_left_out_and_a_table_with_no_task_column_keep_their_own_features():
    rows = {"small": [1, None, 0, 0], "large": [0, None, 1, 0], "x": [30, 99, 10, 20]}
    table = read_table(rows, features=["x"])
    by_task = dict(
        zip(table.features.values[:, 0].round(2).tolist(), table.reward.reshape(-1, 2).tolist(), strict=True)
    )
    assert sorted(by_task.items()) == [(pytest.approx(0.17), [1, 0]), (0.5, [0, 0]), (pytest.approx(0.83), [0, 1])]


def test_a_column_of_vectors_is_a_feature_for_each_part():
    found = read(RESULTS.assign(vector=[[1, 8], [2, 7], [3, 6], [4, 5]]), features=["vector"])
    assert (8 * found.to_numpy()).tolist() == [[1, 7], [3, 5], [5, 3], [7, 1]]


def test_texts_on_one_subject_lie_together():
    random = np.random.default_rng(0)
    subjects = [
        ["def", "return", "python", "loop", "list"],
        ["integral", "prove", "prime", "sum", "angle"],
        [*"你好世界天"],
    ]
    texts = [" ".join([*random.choice(subjects[task % 3], 3), "please"]) for task in range(90)]
    table = pd.DataFrame({"task": range(100, 190), "a": random.random(90), "b": random.random(90), "prompt": texts})
    vectors = read(table, text="prompt").to_numpy()
    distance = np.linalg.norm(vectors[:, None] - vectors, axis=2) + 99 * np.eye(90)
    assert (distance.argmin(axis=1) % 3 == np.arange(90) % 3).all()


def test_embed_gets_each_text_once_and_may_be_named(tmp_path):
    calls, table = [], RESULTS.assign(prompt=["ccc", "a", "bb", "a"])
    found = read(
        tidy(table, "prompt"), text="prompt", embed=lambda texts: calls.append(texts) or [[len(x)] for x in texts]
    )
    assert calls == [["a", "bb", "ccc"]] and (8 * found["text 0"]).tolist() == [7, 2, 5, 2]
    (tmp_path / "mine.py").write_text("def lengths(texts):\n    return [[len(text)] for text in texts]\n")
    beside = {"features": table[["task", "prompt"]], "text": "prompt", "embed": f"{tmp_path}/mine.py:lengths"}
    assert read(RESULTS, **beside).equals(found)


def test_a_prompt_names_its_task_where_nothing_else_does():
    table = tidy(RESULTS.assign(prompt=["one", "two", "three", "four"]), "prompt").drop(columns="task")
    assert read_table(table, text="prompt").tasks == ("four", "one", "three", "two")


def noisy():
    random = np.random.default_rng(0)
    wide = pd.DataFrame(random.random((60, 3)), columns=["ann", "bob", "cy"])
    return wide.assign(task=range(60))


@pytest.mark.parametrize(
    ("column", "values", "cause"),
    [
        ("hint", lambda wide: -np.exp(wide["bob"]), "copy of the results of 'bob'"),
        ("hint", lambda wide: wide[["ann", "bob", "cy"]].mean(axis=1), "mean result"),
        ("hint", lambda wide: wide[["ann", "bob", "cy"]].max(axis=1), "best result"),
        ("hint", lambda wide: wide[["ann", "bob", "cy"]].idxmax(axis=1), "names the best expert"),
        ("oracle", lambda wide: 1, "name of an outcome"),
        ("Bob", lambda wide: 1, "of an expert"),
    ],
)
def test_a_feature_that_is_an_outcome_is_refused_by_name(column, values, cause):
    wide = noisy()
    with pytest.raises(InputError, match=f"'{column}' cannot be a feature: .*{cause}"):
        read_table(wide, features=wide[["task"]].assign(**{column: values(wide)}))


@pytest.mark.parametrize("column", ["score", "cost", "latency", "model"])
def test_so_is_a_tidy_tables_own_outcome(column):
    table = tidy(noisy()).rename(columns={"reward": "score", "expert": "model"}).assign(cost=1, latency=range(180))
    with pytest.raises(InputError, match=f"'{column}' cannot be a feature"):
        read_table(table, features=[column])


def test_so_is_a_logs_copy_of_its_rewards_but_not_a_cause_with_no_noise():
    kind = np.arange(80) // 2 % 2
    log = pd.DataFrame({"expert": [*"ab"] * 40, "kind": kind, "reward": kind ^ np.arange(80) % 2})
    assert read(log, features=["kind"], assignment="random").shape == (80, 1)
    assert read({"a": kind, "b": 1 - kind, "kind": kind}, features=["kind"]).shape == (80, 1)
    with pytest.raises(InputError, match="'copy' cannot be a feature"):
        read_table(log.assign(copy=log["reward"]), features=["copy"], assignment="random")


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"features": {"task": [*"pqs"], "x": [1, 2, 3]}}, "the task 'r' has no features"),
        ({"features": {"name": [*"pqrs"], "x": [1, 2, 3, 4]}}, "needs a 'task' column"),
        ({"features": {"task": [*"pqrsp"], "x": [1, 2, 3, 4, 5]}}, "differs between the rows of the task 'p'"),
        ({"features": {"task": [*"pqrs"], "x": [*"abcd"]}}, "no feature can be used"),
        ({"features": ["sise"]}, "sise"),
        ({"features": []}, "no columns"),
        ({"features": "nowhere.csv"}, "features: cannot read"),
        ({"features": 3}, "features: "),
        ({"embed": len}, "embed needs text"),
        ({"text": "task", "embed": 3}, "embed must be a function"),
        ({"text": "task", "embed": lambda texts: [1, 2, 3, 4]}, "a row for each of 4 texts"),
        ({"text": "task", "embed": lambda texts: [[np.nan]] * 4}, "not finite for the text 'p'"),
        ({"text": "task", "embed": lambda texts: np.ones((4, 5000))}, "at most 4,096 features"),
    ],
)
def test_what_is_wrong_with_features_is_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        read_table(RESULTS, **keywords)


def test_a_stray_word_among_numbers_is_named():
    wide = noisy()
    with pytest.raises(InputError, match="'12 kB' is not a number"):
        read_table(wide.assign(size=[*range(59), "12 kB"]), features=["size"])


@pytest.mark.parametrize("leak", ["time", "least", "solved", "gaps"])
def test_a_run_time_is_known_for_an_outcome_despite_timeouts(leak):
    random = np.random.default_rng(0)
    times = pd.DataFrame(random.lognormal(4.5, 1.5, (200, 3)), columns=["a", "b", "c"])
    leaks = {"time": times["a"], "least": times.min(axis=1), "solved": times["a"] < 100}
    values = leaks.get(leak, times["a"].where(random.random(200) < 0.9))
    keywords = {"features": pd.DataFrame({"task": range(200), "x": values}), "cutoff": 100}
    with pytest.raises(InputError, match=r"'x' cannot be a feature.*check_features"):
        read_table(times.assign(task=range(200)), **keywords)
    assert read_table(times.assign(task=range(200)), **keywords, check_features=False).features


def test_dates_and_vectors_are_read_from_text_too(tmp_path):
    rows = {"task": [1, 2, 3], "a": [1, 0, 1], "b": [0, 1, 1], "day": ["2024-03-01", "2023-12-31T08:00Z", "2024-01-15"]}
    pd.DataFrame(rows | {"v": [[1, 9], [2, 8], [3, 7]]}).to_csv(tmp_path / "runs.csv", index=False)
    found = read_table(tmp_path / "runs.csv", features=["day", "v"]).features.values
    assert pytest.approx(np.array([[5, 1, 3], [1, 3, 5], [5, 3, 1]]) / 6) == found.T


def test_a_column_of_text_is_not_taken_for_the_tasks_names():
    results = pd.DataFrame({"task": ["q1", "q2"], "a": [1, 0], "b": [0, 1]})
    beside = pd.DataFrame({"id": ["q2", "q1"], "question": ["a longer one", "short"]})
    assert read_table(results, features=beside, text="question").features.values[:, 0].tolist() == [0.25, 0.75]
    with pytest.raises(InputError, match="question"):
        read_table(results, features=beside, text="questoin")
