"""Machines that each have their part of a save. tests/training does the same with torchrun."""

import os
import shutil
import types

import pytest

import ptx_transfer
from ptx_transfer import _ranks
from tests.support.stores import open_store
from tests.support.trees import KB, make_tree


class Machines:
    """The watches of one attempt."""

    def __init__(self, folder, store, attempt, count=2, **options):
        self.runs = [make_tree(folder / f"{attempt}{index}/run", {}) for index in range(count)]
        self._store, self._attempt, self._options = store, attempt, {"in_parts": True, "quiet": True, **options}

    def start(self, *, restores=False):
        self.watches = []
        for run in self.runs:
            os.environ["XDG_STATE_HOME"] = str(run.with_name("state"))
            if restores:
                ptx_transfer.restore(f"{self._store.url}/run", run, quiet=True)
            self.watches.append(ptx_transfer.watch(run, self._store.url, **self._options))
        return self

    def write(self, index, step, name=None):
        files = {f"__{index}_0.distcp": f"{self._attempt}{step}".encode() * KB, ".metadata": b"%d" % step}
        return make_tree(self.runs[index] / (name or f"step_{step}"), files)

    def save(self, step, on=None, name=None, **facts):
        for index in range(len(self.runs)) if on is None else on:
            path = self.write(index, step, name)
            part = (index, len(self.runs))
            self.watches[index].saved(
                path, step=step, part=part, attempt=self._attempt, **(facts if index == 0 else {})
            )
            self.watches[index].flush(40)

    def finish(self):
        for watch in self.watches:
            watch.finish(40)

    def die(self):
        for watch in self.watches:
            watch.cancel()


@pytest.fixture
def store(request, python_environment, tmp_path):
    with open_store(getattr(request, "param", "folder"), tmp_path) as opened:
        os.environ.update(opened.environment())
        yield opened


def listed(store):
    return {save.step: "unfinished" if save.unfinished else "whole" for save in ptx_transfer.ls(f"{store.url}/run")}


def restored(store, out):
    """What the shards of the save say of their attempt and step."""
    shutil.rmtree(out, ignore_errors=True)
    path = ptx_transfer.restore(f"{store.url}/run", out, quiet=True)
    return [shard.read_text()[:2] for shard in sorted((out / path).glob("*.distcp"))]


def shards_in(store):
    return sum(name.endswith(".plain") and len(store.read(name)) > KB for name in store.names())


@pytest.mark.parametrize(("store", "seal"), [("folder", False), ("s3", True)], indirect=["store"])
def test_nothing_is_deleted_or_restored_on_the_strength_of_a_faster_machine(store, seal, tmp_path, out, ptx):
    os.environ["PTX_CODE"] = ptx.new_code()
    machines = Machines(tmp_path, store, "a", prune=1, remove_sent=True, seal=seal).start()
    machines.save(1, on=[0])
    with pytest.raises(ptx_transfer.NotFoundError, match="another machine"):
        restored(store, out)
    machines.save(1, on=[1])
    for step in (2, 3):
        machines.save(step, on=[0])
    assert listed(store) == {1: "whole", 2: "unfinished", 3: "unfinished"}
    assert restored(store, out) == ["a1", "a1"]
    assert os.listdir(out / "run") == ["step_1"]
    assert sorted(os.listdir(machines.runs[0])) == ["step_1", "step_2", "step_3"]

    for step in (2, 3):
        machines.save(step, on=[1])
    machines.finish()
    assert listed(store) == {3: "whole"}
    assert restored(store, out) == ["a3", "a3"]
    assert os.listdir(machines.runs[1]) == ["step_3"]
    assert seal or shards_in(store) == 2


def test_parts_join_only_within_an_attempt_and_the_next_clears_what_the_last_left(store, tmp_path, out):
    first = Machines(tmp_path, store, "a", count=3).start()
    first.save(1, best="run/step_1")
    first.save(2)
    first.save(3, on=[0])
    first.die()
    second = Machines(tmp_path, store, "b", prune=1).start(restores=True)
    second.save(3, on=[1])
    assert restored(store, out) == ["a2"] * 3
    second.save(3, on=[0])
    assert restored(store, out) == ["b3"] * 2
    second.save(4)
    second.finish()
    assert listed(store) == {4: "whole", 1: "whole"}
    assert shards_in(store) == 2 + 3


def test_a_machine_that_kept_its_disk_gets_the_same_save_as_the_others(store, tmp_path):
    machines = Machines(tmp_path, store, "a").start()
    for index, run in enumerate(machines.runs):
        make_tree(run, {"step_1/trainer_state.json": b"%d" % index})
        machines.save(1, on=[index])
    machines.die()
    os.environ.update(WORLD_SIZE="4", LOCAL_WORLD_SIZE="2")
    with pytest.warns(UserWarning, match="trainer_state.json.replaced"):
        ptx_transfer.restore(f"{store.url}/run", machines.runs[0], quiet=True)
    assert (machines.runs[0] / "step_1/trainer_state.json").read_text() == "1"
    assert (machines.runs[0] / "step_1/__1_0.distcp").exists()


def test_a_part_is_confirmed_though_another_has_a_later_version_of_its_file(store, tmp_path):
    machines = Machines(tmp_path, store, "a", remove_sent=True).start()
    for step in (1, 2):
        for index, run in enumerate(machines.runs):
            os.utime(make_tree(run, {f"step_{step}/args": b"%d" % index}) / f"step_{step}/args", (0, 9 - index))
        machines.save(step)
    machines.finish()
    assert os.listdir(machines.runs[1]) == ["step_2"]


def test_a_name_that_is_saved_again_is_never_mixed(store, tmp_path, out):
    machines = Machines(tmp_path, store, "a").start()
    machines.save(1, name="last")
    machines.save(2, on=[1], name="last")
    assert restored(store, out) == ["a1", "a1"]
    machines.save(2, on=[0], name="last")
    assert restored(store, out) == ["a2", "a2"]
    machines.finish()
    assert shards_in(store) == 2


def test_a_share_that_is_not_declared_never_passes_for_a_save(store, tmp_path, out):
    machines = Machines(tmp_path, store, "a", settle=0).start()
    machines.save(1)
    machines.write(0, 2)
    machines.finish()
    assert listed(store) == {1: "whole"}
    assert "checkpoint_unfinished" in [notice.code for notice in machines.watches[0].notices]


def test_a_receiver_waits_for_the_other_parts_or_names_the_save(store, tmp_path, out):
    machines = Machines(tmp_path, store, "a").start()
    machines.save(1, on=[0])
    follower = ptx_transfer.receive(f"{store.url}/run", out, background=True, quiet=True)
    machines.save(1, on=[1])
    machines.save(2, on=[0])
    machines.finish()
    with pytest.raises(ptx_transfer.IncompleteError, match="run/step_2"):
        follower.wait(40)
    assert os.listdir(out / "run") == ["step_1"]
    assert len(os.listdir(out / "run/step_1")) == 3


def test_machines_that_declare_nothing_destroy_nothing(store, tmp_path, out):
    machines = Machines(tmp_path, store, "a", in_parts=False, settle=0.2, prune=1, checkpoints="step_*").start()
    for index, step in [(0, 1), (1, 1), (0, 2), (0, 3)]:
        machines.write(index, step)
        machines.watches[index].flush(40)
    assert "not_pruned" in [notice.code for notice in machines.watches[0].notices]
    assert [save.unfinished for save in ptx_transfer.ls(f"{store.url}/run") if save.step == 1] == [True, True]
    with pytest.raises(ptx_transfer.Error, match="several senders"):
        restored(store, out)


def test_a_save_that_lands_while_the_machines_restore_splits_none_off(store, tmp_path, out, monkeypatch):
    notes = {}
    board = types.SimpleNamespace(read=notes.get, agree=notes.setdefault)
    monkeypatch.setattr(_ranks.Board, "find", lambda: board)
    machines = Machines(tmp_path, store, "a").start()
    for step in (1, 2):
        machines.save(step)
        monkeypatch.setattr("ptx_transfer._restore._calls", iter([0]))  # Each is the first call of its process.
        assert restored(store, out / str(step)) == ["a1", "a1"]
