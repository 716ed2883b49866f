"""Stored runs are those of the agent that they name, whatever it reads, and merging keeps all of them apart."""

import os
import runpy
import subprocess

import numpy as np
import pytest
from support import assert_same, small

from referral_envs import Results
from referral_envs.evaluation.evaluate import AgentWarning

NET = "ReferralNet-v0"


class Loads:
    """It takes the slot in its file, in the runs from `since` on."""

    def __init__(self, spec, seed, path, since=0):
        self.slot = int(np.load(path)) if seed >= since else 0

    def act(self, observation, info):
        return self.slot

    def observe(self, observation, reward, info):
        pass


def save(path, slot):
    np.save(path, slot)
    os.utime(path, (1, 1))  # neither its size nor its time gives the change away


@pytest.mark.parametrize("since", [0, 2])
def test_retrained_weights_play_anew_and_both_sets_of_runs_stay(tmp_path, played, since):
    agent, found = {"mine": f'{__file__}:Loads,since={since},path="{tmp_path}/w.npy"'}, []
    for slot in (0, 1, 0):
        save(tmp_path / "w.npy", slot)
        expected = small(agent)
        played.clear()
        found.append(small(agent, tmp_path / "out"))
        assert_same(found[-1], expected)
    assert played == [("mine", 0)] and not found[0].to_frame().equals(found[1].to_frame())
    both = Results.load(tmp_path / "out")
    assert both.agents == ["mine (2)", "mine"]
    assert_same(both.select(agent="mine"), found[0])


def test_what_no_digest_can_see_is_found_by_playing_a_run_again(tmp_path, monkeypatch, capsys):
    def agent(observation, info):
        return int(os.getenv("SLOT"))

    for slot in "01":
        monkeypatch.setenv("SLOT", slot)
        assert_same(small(agent, tmp_path), small(agent))
    assert "agent no longer plays as its stored runs did" in capsys.readouterr().err


def test_weights_that_change_during_a_command_are_not_mixed(tmp_path):
    path = str(tmp_path / "w.npy")

    class Overtaken(Loads):
        def __init__(self, spec, seed):
            super().__init__(spec, seed, path)
            if seed == 1:
                subprocess.run(["cp", "-p", tmp_path / "next.npy", path], check=True)

    class KeepsNotes(Loads):
        def __init__(self, spec, seed):
            np.save(tmp_path / "notes.npy", seed % 2)
            super().__init__(spec, seed, tmp_path / "notes.npy")

    save(path, 0), save(tmp_path / "next.npy", 1)
    with pytest.warns(AgentWarning, match=r"Overtaken failed .*w.npy changed between its runs"):
        assert small([Overtaken, KeepsNotes]).agents == ["KeepsNotes"]


def test_a_script_that_an_agent_runs_counts_as_a_file_that_it_reads(tmp_path):
    class Runs(Loads):
        def __init__(self, spec, seed):
            self.slot = runpy.run_path(str(tmp_path / "settings.py"))["SLOT"] * seed

    for slot in "01":
        (tmp_path / "settings.py").write_text(f"SLOT = {slot}")
        os.utime(tmp_path / "settings.py", (1, 1))
        assert_same(small(Runs, tmp_path / "out"), small(Runs))


def test_a_task_that_is_played_again_with_other_luck_or_checkpoints_is_ranked_apart():
    merged = small(["diel", "dmt"]).merge(small(["diel", "ucb1"], seed=1), small(["diel", "dmt"], at=[3, 20]))
    ranking = merged.ranking()
    assert ranking["family"].nunique() == 3 and ranking["rank"].notna().all() and set(ranking["tasks"]) == {1}


def test_merging_drops_nothing(tmp_path):
    ann, bob = (
        small({"mine": lambda observation, info, slot=slot: slot, "diel": "diel"}, tmp_path / str(slot))
        for slot in (0, 1)
    )
    for both in (Results.load(tmp_path / "0", tmp_path / "1"), ann.merge(bob)):
        assert sorted(both.agents) == ["diel", "mine", "mine (2)"]
        assert_same(both.select(agent="mine"), bob.select(agent="mine"))
    many = small("dmt", tmp_path / "c", runs=9)
    assert_same(many.merge(small("dmt", tmp_path / "c", runs=2)), many)
    assert_same(Results.load(tmp_path / "c"), many)


def test_two_agents_with_one_label_do_not_complete_each_others_tasks():
    first = small({"mine": "dmt", "diel": "diel"})
    ranking = (
        first.merge(small({"mine": "ucb1", "diel": "diel"}, keywords={"instance": 1})).ranking().set_index("agent")
    )
    assert ranking["note"].to_dict() == {"diel": "", "mine (2)": f"lacks {NET}", "mine": f"lacks {NET} (2)"}


def test_a_failure_is_stored_until_it_is_made_good(tmp_path, monkeypatch):
    class Fragile(Loads):
        def __init__(self, spec, seed):
            self.slot = 0 // (seed - int(os.getenv("FATAL")))

    monkeypatch.setenv("FATAL", "3")
    small(["diel", Fragile], tmp_path, runs=2)
    with pytest.warns(AgentWarning):
        small(["diel", Fragile], tmp_path)
    small(["diel", Fragile], tmp_path, runs=3)
    with pytest.warns(UserWarning, match="unfinished: Fragile"):
        stored = Results.load(tmp_path)
    assert stored.failures[0].seed == 3 and stored.select(agent="Fragile").entries[0].runs == 3
    assert stored.ranking()["note"].tolist() == ["", f"failed on {NET}"]
    monkeypatch.setenv("FATAL", "9")
    small(["diel", Fragile], tmp_path)
    assert Results.load(tmp_path).ranking()["rank"].notna().all()
