"""A saved router: it goes on as it would have, survives a kill, and opens in later versions."""

import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import wait_until

from referral_envs import InputError, Router

FIXTURE = Path(__file__).with_name("format-1")


def serve(router, n, seed, rich):
    """The choices' experts and chances. Every seventh gets no feedback."""
    luck, made = random.Random(seed), []
    for count in range(n):
        size, topic = luck.random(), luck.choice(["chat", "code", None])
        known = {"features": {"size": size, "kind": luck.choice("xy")}, "text": f"some {topic}"} if rich else {}
        choice = router.choose(topic, **known)
        made.append(choice[:2])
        if count % 7:
            router.feedback(
                choice.id, float((size > 0.5) == (choice.expert == "b")), {"a": 1, "b": 3}.get(choice.expert)
            )
    return made


@pytest.mark.parametrize("rich", [False, True])
@pytest.mark.parametrize("n", [0, 1, 150])
def test_a_loaded_router_goes_on_as_the_saved_one_does(rich, n, tmp_path):
    router = Router(["a", "b", "c"], max_cost=2, cost_weight=0.01, seed=0)
    serve(router, n, 0, rich)
    router.retire("c")
    waiting = router.choose("code", {"size": 0.3} if rich else None)
    router.save(tmp_path / "router")
    copies = [router, Router.load(tmp_path / "router"), pickle.loads(pickle.dumps(router))]
    for each in copies:
        pd.testing.assert_frame_equal(each.log(), copies[1].log())
    for each in copies:
        each.feedback(waiting.id, 1.0)
    assert serve(copies[0], 100, 1, rich) == serve(copies[1], 100, 1, rich) == serve(copies[2], 100, 1, rich)
    assert len({each.choose().id for each in copies}) == 3


def test_format_1_opens_whole():
    router, then = Router.load(FIXTURE / "router.npz"), json.loads((FIXTURE / "then.json").read_text())
    assert router.experts == ["a", "b"]
    pd.testing.assert_frame_equal(router.log(), pd.DataFrame(then["log"]), check_dtype=False)
    assert [router.best("code", {"size": size, "kind": "x"}, text="some code") for size in (0.1, 0.9)] == ["a", "b"]
    for id in then["waiting"]:
        router.feedback(id, 1.0)
    assert router.log()["task"].tail(len(then["waiting"])).tolist() == then["waiting"]
    assert np.mean([{"a": 1, "b": 3}[expert] for expert, _ in serve(router, 500, 1, True)]) < 2.1


def test_the_file_is_plain_arrays_and_json():
    with np.load(FIXTURE / "router.npz", allow_pickle=False) as arrays:
        assert all(arrays[name].dtype.kind in "biuf" for name in arrays)
        assert json.loads(arrays["about"].tobytes())["format"] == 1


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    whole, path = (FIXTURE / "router.npz").read_bytes(), tmp_path / "router.npz"
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (b"", whole[:-40], flipped, pickle.dumps([1]), b"expert,reward\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a saved router, or is damaged"):
            Router.load(path)
    np.savez(path, about=np.frombuffer(b'{"kind": "referral-envs router", "format": 99}', np.uint8))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        Router.load(path)
    with pytest.raises(InputError, match="missing"):
        Router.load(tmp_path / "missing")


def test_killed_while_saving_it_loads_the_last_whole_state(tmp_path):
    """The process stops for good in the middle of writing its second state."""
    code = """
import pathlib, sys, time, numpy, referral_envs
router, folder = referral_envs.Router(["a", "b"]), pathlib.Path(sys.argv[1])
def stall(file, *_, **__):
    file.write(b"half")
    (folder / "stalled").touch()
    time.sleep(600)
for _ in range(2):
    for _ in range(100):
        router.feedback(router.choose().id, 1.0)
    router.save(folder / "router")
    numpy.lib.format.write_array = stall
"""
    with subprocess.Popen([sys.executable, "-c", code, tmp_path]) as process:
        try:
            wait_until((tmp_path / "stalled").exists, process)
        finally:
            process.kill()
    router = Router.load(tmp_path / "router")
    assert len(router.log()) == 100
    router.feedback(router.choose().id, 1.0)
    router.save(tmp_path / "router")
    assert len(Router.load(tmp_path / "router").log()) == 101


def test_an_embedder_must_be_given_again(tmp_path):
    def embed(texts):
        return [[len(text), 1] for text in texts]

    router = Router(["a", "b"], embed=embed)
    router.feedback(router.choose(text="one").id, 1.0)
    router.save(tmp_path / "router")
    with pytest.raises(InputError, match="embed"):
        Router.load(tmp_path / "router").choose(text="two")
    assert Router.load(tmp_path / "router", embed).best(text="two") == router.best(text="two")
