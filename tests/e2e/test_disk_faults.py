"""The destination's disk fails, fills, crawls or loses power, at each step of a transfer in turn."""

import errno
import itertools
import os
import random
import shutil
import signal

import pytest

from tests.e2e.fixtures import SMALL_CHUNKS, problems, relay, transfer  # noqa: F401
from tests.shim.model import DiskModel, lacking, misnamed, read_tree
from tests.shim.shim import CHANGES, RENAMES, SYNCS, Shim, delay, fail, kill
from tests.support.platforms import shares_syncs
from tests.support.trees import KB, MB, Link, assert_same, make_tree

pytestmark = pytest.mark.linux

NEW, CUT, CHANGED, SAME = (random.Random(seed).randbytes(9000) for seed in range(4))
# One of each way for a file to arrive, and what the destination holds beforehand.
SOURCE = {
    "run": None,
    "run/changed": CHANGED,
    "run/cut": CUT,
    "run/empty": b"",
    "run/hollow": None,
    "run/link": Link("step/new"),
    "run/same": SAME,
    "run/step": None,
    "run/step/new": NEW,
    "run/twin": NEW,
}
BEFORE = {"run": None, "run/changed": b"?" + CHANGED[1:], "run/cut": CUT[:5000], "run/same": SAME}


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "source", SOURCE) / "run"


def reset(out, tree):
    shutil.rmtree(out, ignore_errors=True)
    make_tree(out, tree)


def assert_unharmed(tree):
    """Each final name holds what it held before, or the whole of what was sent."""
    assert misnamed(tree, BEFORE, SOURCE) == []
    assert BEFORE.keys() <= tree.keys()


@pytest.mark.parametrize(
    ("calls", "error"),
    [
        ("write,truncate", errno.ENOSPC),
        ("sync", errno.EIO),
        (RENAMES, errno.EIO),
        ("create,mkdir,symlink", errno.EDQUOT),
        ("chmod,utime,unlink", errno.EIO),
        ("open,read", errno.EIO),
        ("close", errno.EIO),
        ("stat,fstat", errno.EIO),
    ],
)
def test_each_call_fails_in_turn(ptx, run, tmp_path, out, calls, error):
    for turn in itertools.count(1):
        reset(out, BEFORE)
        disk = Shim(tmp_path, out, fail(calls, error, first=turn, times=1))
        sender = ptx.send(run, *SMALL_CHUNKS)
        receiver = ptx.receive(sender.code, "-o", out, "--overwrite", env=disk.env)

        if receiver.wait() != 0:
            assert receiver.exit_code in (1, 4), receiver
            assert os.strerror(error) in receiver.stdout
            assert_unharmed(read_tree(out))
            if receiver.events_of("overview"):
                sender.wait_for("notice", severity="warning", timeout=20)
            ptx.receive(sender.code, "-o", out, "--overwrite").finish()
            assert os.listdir(out) == ["run"]
        sender.finish()
        assert_same(run, out / "run")
        if not disk.hits:
            break
        assert calls != "sync" or receiver.exit_code != 0, "a failed sync was passed over"
    assert turn > 3


def test_a_write_that_fails_only_on_close_is_never_passed_over(ptx, tmp_path, out):
    model = make_tree(tmp_path, {"model.pt": NEW}) / "model.pt"
    sender = ptx.send(model)
    for turn in itertools.count(1):
        reset(out, {})
        # The delay lets a rename that does not wait for the close overtake it.
        when = {"first": turn, "times": 1, "ending": ".data1"}
        disk = Shim(tmp_path, out, delay("close", 0.2, **when), fail("close", errno.EDQUOT, **when))
        receiver = ptx.receive(sender.code, "-o", out, env=disk.env)
        receiver.wait()
        if not disk.hits:
            break
        assert os.strerror(errno.EDQUOT) in receiver.finish(1)["message"]
        assert not (out / "model.pt").exists()
    assert turn > 2


def receive_with_slow_syncs(ptx, run, tmp_path, out, root, *rules):
    """Returns the journal of a whole transfer, with a mark where the sender took it as delivered."""
    # The delay lets a confirmation that was sent too early overtake the sync that it should have waited for.
    disk = Shim(tmp_path, root, *rules, delay(SYNCS, 0.02), journal=True)
    sender = ptx.send(run, *SMALL_CHUNKS)
    receiver = ptx.receive(sender.code, "-o", out, "--overwrite", env=disk.env)
    sender.wait_for("result")
    disk.mark()
    sender.finish()
    receiver.finish()
    return disk.journal


def test_a_power_cut_at_each_step(ptx, run, tmp_path, out):
    reset(out, BEFORE)
    model = DiskModel(out)
    confirmed = False
    remains = []

    for step in model.replay(receive_with_slow_syncs(ptx, run, tmp_path, out, out)):
        confirmed = confirmed or step == "mark"
        for tree in [model.tree(), *model.after_power_cut()]:
            assert_unharmed(tree)
            assert not confirmed or lacking(tree, SOURCE) == []
            if tree not in remains:
                remains.append(tree)

    assert model.tree() == read_tree(out), "ptx changed the disk by a call that the shim does not know"
    for tree in remains:
        reset(out, tree)
        transfer(ptx, run, out, "--overwrite", receiving={"env": Shim(tmp_path, out).env})
        assert read_tree(out) == SOURCE


@pytest.mark.parametrize("rules", [[], [fail("syncfs", errno.ENOSYS)]], ids=["syncfs", "fsync"])
def test_many_files_in_new_folders_survive_a_power_cut(ptx, tmp_path, out, rules):
    """For this many, ptx syncs the whole disk at once where it can."""
    many = {f"a/b/run/{number % 20}/{number}": b"%d" % number for number in range(100)}
    wanted = read_tree(make_tree(tmp_path / "source", many))
    model = DiskModel(make_tree(out, {}))
    journal = receive_with_slow_syncs(ptx, tmp_path / "source/a/b/run", tmp_path, out / "a/b", out, *rules)
    steps = set()

    for step in model.replay(journal):
        steps.add(step)
        for tree in model.after_power_cut():
            assert misnamed(tree, wanted) == []
            assert "mark" not in steps or lacking(tree, wanted) == []

    assert "mark" in steps
    assert ("syncfs" in steps) == (not rules and shares_syncs(out))


def test_a_power_cut_at_each_step_of_a_watch_that_removes(ptx, tmp_path):
    contents = {"model.pt": NEW, "shards": None, "shards/0": SAME, "trainer_state.json": b"{}"}
    names = ["run/checkpoint-1", "run/checkpoint-2"]
    # One disk holds both ends, so that one journal orders the removals among the syncs.
    both = make_tree(tmp_path / "both", {"out": None})
    for name in names:
        make_tree(both / name, contents)
    model = DiskModel(both)
    disk = Shim(tmp_path, both, delay(SYNCS, 0.02), journal=True)

    sender = ptx.send(both / "run", "--watch", "--settle", 0.1, "--remove-sent", env=disk.env)
    receiver = ptx.receive(sender.code, "-o", both / "out", env=disk.env)
    sender.wait_for("file", status="removed")
    sender.signal(signal.SIGINT)
    sender.finish()
    receiver.finish()

    for _ in model.replay(disk.journal):
        for name, tree in itertools.product(names, model.after_power_cut()):
            original = {f"{name}/{member}": content for member, content in contents.items()}
            if f"out/{name}" in tree or lacking(model.tree(), original):
                assert lacking(tree, {f"out/{path}": content for path, content in original.items()}) == []
    assert names[0] not in model.tree()


def test_a_kill_at_each_step_and_a_power_cut_after_the_next_run(ptx, run, tmp_path, out):
    """The second run finds files that look right and were never synced."""
    for turn in itertools.count(1):
        reset(out, BEFORE)
        model = DiskModel(out)
        sender = ptx.send(run, *SMALL_CHUNKS)
        code = sender.code
        deadly = Shim(tmp_path, out, kill(f"{CHANGES},{SYNCS}", first=turn), journal=True)
        first = ptx.receive(code, "-o", out, "--overwrite", env=deadly.env)
        if first.wait() == 0:
            break
        first.finish(-signal.SIGKILL)
        sender.kill()
        sound = Shim(tmp_path, out, journal=True)
        transfer(ptx, run, out, "--overwrite", receiving={"env": sound.env})

        for _ in itertools.chain(model.replay(deadly.journal), model.replay(sound.journal)):
            for tree in model.after_power_cut():
                assert_unharmed(tree)
        for tree in model.after_power_cut():
            assert lacking(tree, SOURCE) == [], f"killed at step {turn}"
        assert read_tree(out) == SOURCE
    assert turn > 20


@pytest.mark.parametrize("error", [errno.ENOSPC, errno.EDQUOT, errno.EIO], ids=errno.errorcode.get)
def test_a_disk_that_fails_midway_is_named_on_both_ends_and_keeps_progress(ptx, tmp_path, out, error):
    model = make_tree(tmp_path, {"model.pt": 2 * MB}) / "model.pt"
    sender = ptx.send(model, *SMALL_CHUNKS)
    disk = Shim(tmp_path, out, fail("write", error, first=MB // 4096))

    failure = ptx.receive(sender.code, "-o", out, env=disk.env).finish(1)

    assert failure["kind"] == "storage"
    assert os.strerror(error) in failure["message"]
    assert os.strerror(error) in sender.wait_for("notice", code="receiver_blocked", timeout=20)["text"]
    assert not (out / "model.pt").exists()
    assert ptx.receive(sender.code, "-o", out).finish()["bytes_moved"] < MB + 50 * KB
    sender.finish()
    assert_same(model, out / "model.pt")


def test_a_name_that_the_disk_refuses_stops_no_other_file(ptx, run, tmp_path, out):
    disk = Shim(tmp_path, out, fail(RENAMES, errno.EILSEQ, ending="/cut"))

    receiver = ptx.receive(ptx.send(run).code, "-o", out, env=disk.env)

    receiver.finish(4)
    assert problems(receiver) == {"run/cut": "undelivered"}
    assert lacking(read_tree(out), SOURCE) == ["run/cut"]


@pytest.mark.parametrize("calls", ["write", SYNCS])
def test_a_disk_that_pauses_for_longer_than_the_stall_time(ptx, tmp_path, out, calls):
    model = make_tree(tmp_path, {"model.pt": 2 * MB}) / "model.pt"
    out.mkdir()
    disk = Shim(tmp_path, out, delay(calls, 5, times=1))

    _, receiver = transfer(ptx, model, out, receiving={"env": disk.env})

    assert disk.hits
    assert receiver.finish()["bytes_moved"] < 2.1 * MB
    assert_same(model, out / "model.pt")


def test_a_slow_disk_holds_the_link_back_instead_of_filling_memory(ptx, tmp_path, out):
    model = make_tree(tmp_path, {"model.pt": 96 * MB}) / "model.pt"
    disk = Shim(tmp_path, out, delay("write", 0.1))
    receiver = ptx.receive(ptx.send(model).code, "-o", out, env=disk.env)

    receiver.wait_for("progress", lambda event: event["bytes_done"] > 8 * MB)

    assert receiver.running
    assert receiver.peak_rss < 64 * MB
