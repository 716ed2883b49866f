"""`Router` with features and text."""

import random
from datetime import date

import numpy as np
import pandas as pd
import pytest

from referral_envs import InputError, Router


def task(luck):
    """Features, and the expert who solves such a task."""
    size, language = luck.lognormvariate(5, 2), luck.choice(["C", "Rust", None])
    return {"size": size, "language": language, "noise": luck.random()}, "ab"[size > 150 or language == "Rust"]


def hits(router):
    luck = random.Random(9)
    return np.mean([router.best(features=features) == right for features, right in (task(luck) for _ in range(300))])


def test_features_are_learned_from_a_table_from_feedback_and_from_a_log():
    luck, router, rows = random.Random(0), Router(["a", "b"], seed=0), []
    for number in range(1500):
        features, right = task(luck)
        rows += [{"task": number, "expert": name, "reward": name == right, **features} for name in "ab"]
        choice = router.choose(features=features)
        router.feedback(choice.id, choice.expert == right)
    fitted = Router.fit(pd.DataFrame(rows), features=["size", "language", "noise"])
    assert min(hits(fitted), hits(router), hits(Router.fit(router.log()))) > 0.93
    assert fitted.best(features={"size": "1e6", "language": " c", "noise": None}) == "b"
    with pytest.raises(InputError, match="sise"):
        fitted.choose(features={"sise": 3})


@pytest.mark.parametrize("embed", [None, lambda texts: [[text.count("sum"), 1.0] for text in texts]])
def test_text_is_learned_from(embed):
    luck, words = random.Random(0), ["what", "is", "the", "a", "of", "please", "tell", "me"]
    texts = [(" ".join([*luck.sample(words, 3), key]), name) for key, name in [("sum", "a"), ("poem", "b")] * 200]
    rows = [
        {"task": n, "expert": each, "reward": each == name, "prompt": text}
        for n, (text, name) in enumerate(texts)
        for each in "ab"
    ]
    router = Router(["a", "b"], seed=0, embed=embed)
    for text, name in texts * 2:
        choice = router.choose(text=text)
        router.feedback(choice.id, choice.expert == name)
    for each in (router, Router.fit(pd.DataFrame(rows), text="prompt", embed=embed)):
        assert [each.best(text=f"tell me the {key}") for key in ("sum", "poem")] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("status", ["ok", "failed"]),
        ("answer", [1, 2]),
        ("version", ["3.1", "3.10"]),
        ("day", [date(2024, 1, 1), "2025-06-01 12:00"]),
    ],
)
def test_its_log_is_read_back_whatever_the_features_are_called_or_hold(name, values, tmp_path):
    router = Router(["a", "b"], seed=0)
    for place in [0, 1] * 200:
        choice = router.choose(" ", {name: values[place], "session": f"s{len(router.state.log)}"})
        router.feedback(choice.id, choice.expert == "ab"[place])
    log = router.log()
    log.assign(latency=log["reward"]).to_csv(tmp_path / "log.csv", index=False)
    fitted = Router.fit(tmp_path / "log.csv")
    assert [fitted.best(features={name: value}) for value in values] == ["a", "b"]
    assert "latency" not in fitted.state.inputs.numbers
