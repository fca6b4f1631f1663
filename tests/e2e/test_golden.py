"""What released versions left in stores and in downloads opens, whole. tests/golden/README.md has the recordings.

These tests must outlive every format, so they look only at exit codes, events and bytes.
"""

import itertools
import os
import shutil
from pathlib import Path

import pytest

from tests.e2e.fixtures import SMALL_CHUNKS, relay  # noqa: F401
from tests.golden import recording
from tests.golden.recording import hash_of, restore_store, restore_tree
from tests.support.file_server import FileServer
from tests.support.gcs_mock import error_response
from tests.support.models import trainer_checkpoint
from tests.support.stores import FolderStore, GcsStore, open_store
from tests.support.trees import KIB, MIB, assert_same, make_tree, snapshot
from tests.support.watching import SETTLE, finish

SERIES = ["--checkpoints", "snap_*"]
SPARED = {"checkpoint-1", "checkpoint-2"}  # The recorded best, and the one that a link leads to.
FRAME_OVERHEAD = 33  # What sealing adds to a small file.
REPLY_OVERHEAD = 500  # For the frames around the payload that moves by code.


def each(*patterns):
    return pytest.mark.parametrize("golden", [name for one in patterns for name in recording.names(one)], indirect=True)


@pytest.fixture
def golden(request):
    return recording.load(request.param)


@pytest.fixture
def store(golden, tmp_path):
    with open_store(golden["store"]["kind"], tmp_path) as opened:
        restore_store(golden["store"], opened)
        yield opened


@pytest.fixture
def run(golden, tmp_path):
    """What the store or the download holds once it is finished."""
    return restore_tree(golden["run"], tmp_path / "run")


class User:
    """Works on the recorded run in the recorded store."""

    def __init__(self, ptx, store, golden, run):
        self.ptx, self.store, self.golden, self.run = ptx, store, golden, run
        self.url = f"{store.url}/run"
        self.sealing = ["--seal"] if golden["sealed"] else []
        ptx.env["PTX_CODE"] = golden["code"]

    def send(self, *flags):
        if any(self.run.rglob("*.replaced-*")):  # Only a receiver has those. The machine that trained does not.
            flags = (*flags, "--exclude", "*.replaced-*")
        return self.ptx.send(self.run, self.store.url, *SERIES, *(self.sealing or SMALL_CHUNKS), *flags)

    def watch_once(self):
        sender = self.send("--watch", "--settle", SETTLE)
        sender.wait_for("overview")
        return finish(sender)

    def receive(self, out, *flags, exit_code=0):
        self.ptx.receive(self.url, "-o", out, "--no-follow", *self.sealing, *flags).finish(exit_code)
        return out / "run"

    def events(self, name, command, *flags):
        process = self.ptx.run(command, "--json", self.url, *flags)
        process.finish()
        return {event["path"].removeprefix("run/"): event for event in process.events_of(name)}

    def checkpoints(self):
        return self.events("checkpoint", "ls", *SERIES)

    def assert_whole(self, out):
        copy = self.receive(out)
        self.ptx.verify(self.url, "-o", out).finish()
        assert_same(self.run, copy, metadata=True)


@pytest.fixture
def user(owner, store, golden, run):
    return User(owner, store, golden, run)


def trainers_checkpoints(run):
    """From the oldest."""
    return sorted(path.name for path in run.glob("checkpoint-*"))


def size_of(path):
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def data_objects(store):
    """A mark for each object with a file's bytes, which changes if that is written again, even with the same bytes."""

    def mark(name):
        if isinstance(store, FolderStore):
            status = (store.folder / name).stat()
            return status.st_ino, status.st_ctime_ns
        if isinstance(store, GcsStore):
            return store.mock.store.objects[f"backup/{name}"].generation
        return sum(entry[0] in ("small", "complete") and entry[1] == f"backup/{name}" for entry in store.mock.log)

    return {
        name: mark(name) for name in store.names() if name.startswith("run/") or name.endswith((".data", ".sealed"))
    }


def assert_untouched(store, before):
    after = data_objects(store)
    assert before
    assert [name for name in before if name not in after or after[name] != before[name]] == []


whole_stores = each(*(f"*/store-*-{state}" for state in ["finished", "dead-watch", "pruned", "cut-prune", "*graded"]))


@whole_stores
def test_a_store_is_listed_received_and_verified_and_stays_as_it_is(user, store, run, out):
    before = {name: store.read(name) for name in store.names()}
    names = trainers_checkpoints(run)

    listed = user.checkpoints()
    expected = [*names, *(f"snaps/{path.name}" for path in run.glob("snaps/*"))]
    assert {path: (event["size"], event["unfinished"]) for path, event in listed.items() if "ema/" not in path} == {
        path: (size_of(run / path), False) for path in expected
    }
    assert [name for name in names if listed[name]["latest"]] == names[-1:]
    assert [name for name in names if listed[name]["best"]] == ["checkpoint-1"]

    user.assert_whole(out)
    make_tree(out, {"run/checkpoint-1/config.json": b"[]"})
    problems = user.ptx.verify(user.url, "-o", out).finish(4)["problems"]
    assert "run/checkpoint-1/config.json" in [problem["path"] for problem in problems]
    assert {name: store.read(name) for name in store.names()} == before


@whole_stores
def test_the_latest_and_the_best_are_taken(user, run, out):
    latest = trainers_checkpoints(run)[-1]
    for flag, name in ("--latest", latest), ("--best", "checkpoint-1"):
        copy = user.receive(out / name, flag, "--exclude", "data")
        assert trainers_checkpoints(copy) == [name]
        assert_same(run / name, copy / name, metadata=True)


@whole_stores
def test_a_store_is_added_to_and_pruned_and_nothing_goes_up_again(user, store, run, out):
    before = data_objects(store)
    old = trainers_checkpoints(run)
    added = trainer_checkpoint(9, 100, best_model_checkpoint="run/checkpoint-1")
    make_tree(run, added)
    assert user.send().finish()["bytes_moved"] <= sum(len(data) + FRAME_OVERHEAD for data in added.values())
    if "half_pruned" in user.golden:  # The send finishes that prune.
        before = {name: mark for name, mark in before.items() if name in store.names()}
    assert_untouched(store, before)
    user.assert_whole(out / "added")

    doomed = {*old, *(f"snaps/{path.name}" for path in run.glob("snaps/*"))} - SPARED - {"snaps/snap_3.pt"}
    before = data_objects(store)
    pruned = user.events("pruned", "prune", "--keep-last", 1) | user.events(
        "pruned", "prune", "--keep-last", 1, *SERIES
    )
    assert doomed <= set(pruned) <= {*doomed, *user.golden.get("half_pruned", [])}
    files = sum(len(list((run / name).iterdir())) if (run / name).is_dir() else 1 for name in doomed)
    assert len(before.keys() - store.names()) >= files
    for name in doomed:
        shutil.rmtree(run / name) if (run / name).is_dir() else (run / name).unlink()
    assert [name for name in store.names() if name.startswith("run/") and not (run.parent / name).exists()] == []
    user.assert_whole(out / "pruned")


@each("1.1.0/store-gcs-plain-cut-prune")
def test_a_conversion_that_ends_at_any_write_leaves_a_whole_store_and_is_repeated(user, store, run, out):
    recorded = dict(store.mock.store.objects)
    added = make_tree(out / "added/run", {"added.txt": b"1"})

    def convert(writes=None):
        """The store takes so many writes and no more, which leaves what a crash would. Returns its commits."""
        count = itertools.count()

        def refuse(request):
            is_write = request.kind not in ("token", "metadata", "list", "stat", "media")
            return error_response(403) if is_write and writes is not None and next(count) >= writes else None

        store.mock.intercept = refuse
        status = user.ptx.send(added, store.url, *user.sealing, "--streams", 1).wait()
        assert (status == 0) == (writes is None)
        return [name for name in store.names() if ".commits/" in name]

    expected = len(convert())
    for writes in itertools.count():
        store.mock.store.objects = dict(recorded)
        convert(writes)
        assert_same(run, user.receive(out / str(writes)), metadata=True)
        is_through = not any(".index/" in name for name in store.names())
        assert len(convert()) == expected, f"after {writes} writes"
        if is_through:
            break
    assert writes > expected


@each("*/store-*-dead-watch")
def test_a_dead_watch_is_taken_over(user, store, run, out):
    before = data_objects(store)
    assert user.watch_once()["bytes_moved"] == 0
    assert_untouched(store, before)
    user.ptx.receive(user.url, "-o", out).finish()  # It ends, since the watch has now finished.
    assert_same(run, out / "run", metadata=True)


@each("*/store-*-cut-send")
def test_a_cut_upload_is_no_success_and_is_finished(user, store, golden, run, out):
    early = make_tree(user.receive(out / "early", exit_code=4), {})
    assert snapshot(early).items() <= snapshot(run).items()

    for name, text in golden["upload_state"].items():
        file = recording.upload_state_file(user.ptx.home, store, name)
        make_tree(file.parent, {file.name: text.encode()})
    if golden["store"]["kind"] == "s3":
        store.mock.quirks.lists_uploads = False  # So only the sender's note leads to the parts.
    before = data_objects(store)
    assert user.send().finish()["bytes_moved"] <= golden["bytes_to_finish"]
    assert_untouched(store, before)
    if not golden["sealed"]:  # Those hold no start of a large file, and a small one's is swept only after a week.
        assert store.unfinished() == []
    user.assert_whole(out / "whole")


@each("*/store-*-cut-watch")
def test_a_watchs_cut_checkpoint_is_passed_over_and_then_finished(user, store, golden, run, out):
    listed = user.checkpoints()
    assert [name for name in trainers_checkpoints(run) if listed.get(name, {}).get("latest")] == ["checkpoint-3"]
    copy = user.receive(out / "early", "--latest")
    assert trainers_checkpoints(copy) == ["checkpoint-3"]
    assert_same(run / "checkpoint-3", copy / "checkpoint-3", metadata=True)

    before = data_objects(store)
    assert user.watch_once()["bytes_moved"] <= golden["bytes_to_finish"]
    assert_untouched(store, before)
    user.assert_whole(out / "whole")


@each("*/store-*-two-branches")
def test_two_experiments_stay_two(user, run, out):
    user.assert_whole(out / "whole")
    copy = user.receive(out / "latest", "--latest")
    assert_same(run / "checkpoint-4", copy / "checkpoint-4", metadata=True)
    assert not (copy / "checkpoint-5").exists()

    user.events("pruned", "prune", "--keep-last", 1)
    for path in run / "checkpoint-3", run / "snaps/snap_1.pt", run / "snaps/snap_2.pt", *run.glob("*.replaced-*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    user.assert_whole(out / "pruned")


@each("1.0.0/store-*-finished")
def test_the_first_releases_store_is_read_without_the_right_to_list(user, store, run, out):
    store.mock.intercept = lambda request: error_response(401) if request.kind == "list" else None
    assert_same(run, user.receive(out), metadata=True)


def bytes_missing(run, out):
    """The size of the run's chunks that no file under `out` has in the same place."""

    def chunks(root):
        files = [Path(folder, name) for folder, _, names in os.walk(root) for name in names]
        contents = [file.read_bytes() for file in files if not file.is_symlink()]
        return {(at, data[at : at + 4 * KIB]) for data in contents for at in range(0, len(data), 4 * KIB)}

    return sum(len(data) for _, data in chunks(run) - chunks(out))


def assert_resumed(run, out):
    # A ledger shows that nobody edited the first version, but not always that this sender had it. Then it is kept.
    for kept in out.glob("run/notes.md.replaced-*"):
        assert kept.read_bytes() == b"first"
        kept.unlink()
    assert_same(run, out / "run")
    assert [path.name for path in out.iterdir()] == ["run"]


@each("*/download-partial-*", "*/download-follower-of-store")
def test_a_download_resumes_from_its_store(user, golden, run, out):
    missing = bytes_missing(run, restore_tree(golden["out"], out))
    assert user.ptx.receive(user.url, "-o", out).finish()["bytes_moved"] <= missing
    assert_resumed(run, out)


@each("*/download-partial-file", "*/download-partial-link", "*/download-follower-by-code")
def test_a_download_resumes_by_code(ptx, golden, run, out):
    missing = bytes_missing(run, restore_tree(golden["out"], out))
    watches = ".ptx-partial/watch.ledger1" in golden["out"]
    flags = ["--watch", "--settle", SETTLE] if watches else []
    sender = ptx.send(run, "--code", golden["code"], "--compress", "never", *SMALL_CHUNKS, *flags)
    receiver = ptx.receive(sender.code, "-o", out)
    finish(sender) if watches else sender.finish()
    assert receiver.finish()["bytes_moved"] <= missing + REPLY_OVERHEAD
    assert_resumed(run, out)


def test_a_download_resumes_under_its_pin(ptx, tmp_path, out):
    served = make_tree(tmp_path / "www", {"model.pt": 2 * MIB})
    with FileServer(served) as server:
        server.headers = {"ETag": '"7"'}
        pin = hash_of(f'{server.url.removeprefix("http://")}/model.pt?id=1 {2 * MIB} "7"')
        name, start = hash_of("model.pt"), (served / "model.pt").read_bytes()[:MIB]
        make_tree(out / ".ptx-partial", {f"{name}.data1": start, f"{name}.pin1": pin.encode()})
        assert ptx.receive(f"{server.url}/model.pt?id=1", "-o", out).finish()["bytes_reused"] == MIB
    assert_same(served, out)


def test_a_download_resumes_at_its_bookmark(ptx, hub, tmp_path, out):
    earlier = make_tree(tmp_path / "earlier", {"config.json": b"{}"})
    commit = hub.commit("acme/bert", earlier)
    hub.commit("acme/bert", make_tree(tmp_path / "later", {"config.json": b"[]"}))
    make_tree(out / ".ptx-partial", {f"{hash_of('hf://acme/bert')}.bookmark1": f"{commit} main\n".encode()})
    ptx.receive("hf://acme/bert", "-o", out, env={"HF_ENDPOINT": hub.url}).finish()
    assert_same(earlier, out / "bert")
