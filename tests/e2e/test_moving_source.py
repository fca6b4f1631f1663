"""The source changes, vanishes or fails while it is sent, as a Drive mount does under a running trainer."""

import contextlib
import errno
import itertools
import os
import shutil
import threading

import pytest

from tests.e2e.fixtures import problems, relay, transfer  # noqa: F401
from tests.shim.model import read_tree
from tests.shim.shim import Shim, delay, fail
from tests.support.trees import KB, MB, assert_same, make_tree, sha256, write_random
from tests.support.waiting import wait_until

# More than the sockets between the two ends can hold, so the sender has some left to read when the link stops.
LARGE = 48 * MB


@contextlib.contextmanager
def repeating(action):
    """Calls action(0), action(1) and so on in the background."""
    stop = threading.Event()

    def loop():
        for count in itertools.count():
            action(count)
            if stop.wait(0.01):
                return

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def overwrite(path, data):
    with path.open("r+b") as file:
        file.write(data)


def test_a_growing_log_arrives_as_a_true_prefix(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"model.pt": MB, "train.log": 100 * KB})

    with (run / "train.log").open("ab", buffering=0) as log, repeating(lambda step: log.write(b"step %d\n" % step)):
        transfer(ptx, run, out)

    arrived = (out / "run/train.log").read_bytes()
    assert len(arrived) >= 100 * KB
    assert (run / "train.log").read_bytes().startswith(arrived)
    assert_same(run / "model.pt", out / "run/model.pt")


def rewrite_in_place(model, new):
    overwrite(model, new.read_bytes())


def rewrite_and_restore_mtime(model, new):
    before = model.stat()
    rewrite_in_place(model, new)
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))


def rewrite_shorter(model, new):
    model.write_bytes(new.read_bytes()[: LARGE // 3])


def replace_by_rename(model, new):
    new.rename(model)


@pytest.mark.parametrize("rewrite", [rewrite_in_place, rewrite_and_restore_mtime, rewrite_shorter, replace_by_rename])
def test_a_model_rewritten_midway_arrives_as_one_version(ptx, link, tmp_path, out, rewrite):
    model = write_random(tmp_path / "model.pt", LARGE, "old")
    new = write_random(tmp_path / "new.pt", LARGE, "new")
    old_version = sha256(model)
    held = link()
    held.hold_at(LARGE // 2)
    sender = ptx.send(model, server=held.url)
    receiver = ptx.receive(sender.code, "-o", out)
    held.wait_for_bytes(LARGE // 2)

    rewrite(model, new)
    held.release()

    receiver.finish()
    sender.finish()
    assert sha256(out / "model.pt") in (old_version, sha256(model))


def test_a_model_rewritten_between_two_runs_is_not_mixed(ptx, link, tmp_path, out):
    model = write_random(tmp_path / "model.pt", 2 * MB, "old")
    held = link()
    held.hold_at(MB)
    sender = ptx.send(model, "--chunk-size", "4KiB")
    first = ptx.receive(sender.code, "-o", out, server=held.url)
    first.wait_for("progress", lambda event: event["bytes_done"] > MB // 2)
    first.kill()
    rewrite_and_restore_mtime(model, write_random(tmp_path / "new.pt", 2 * MB, "new"))

    ptx.receive(sender.code, "-o", out).finish()

    sender.finish()
    assert_same(model, out / "model.pt")


@pytest.mark.linux
def test_a_model_that_never_rests_is_named(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"model.pt": 200 * KB, "notes": b"still"})
    slow = Shim(tmp_path, run, delay("read", 0.01))

    with repeating(lambda version: overwrite(run / "model.pt", bytes([version % 256]) * 200 * KB)):
        ends = transfer(ptx, run, out, exit_code=4, sending={"env": slow.env})

    assert read_tree(out / "run") == {"notes": b"still"}
    assert [problems(end) for end in ends] == [{"run/model.pt": "undelivered"}] * 2


@pytest.mark.parametrize("midway", [False, True], ids=["before the receiver", "midway"])
@pytest.mark.parametrize("remove", [shutil.rmtree, lambda path: path.rename(f"{path}.old")], ids=["deleted", "renamed"])
def test_a_checkpoint_that_goes_after_the_listing_is_named(ptx, link, tmp_path, out, remove, midway):
    gone = {"checkpoint-2/config.json": 10, "checkpoint-2/model.pt": 9000}
    run = make_tree(tmp_path / "run", {"checkpoint-3/model.pt": LARGE if midway else MB, **gone, "last/model.pt": 9000})
    held = link()
    sender = ptx.send(run, server=held.url)
    code = sender.code
    if midway:
        held.hold_at(MB)
        receiver = ptx.receive(code, "-o", out, "--streams", 1)
        held.wait_for_bytes(MB)
        remove(run / "checkpoint-2")
        held.release()
    else:
        remove(run / "checkpoint-2")
        receiver = ptx.receive(code, "-o", out)

    receiver.finish(4)
    sender.finish(4)
    for name in ["checkpoint-3", "last"]:
        assert_same(run / name, out / "run" / name)
    missing = {f"run/{name}": "undelivered" for name in gone if not (out / "run" / name).exists()}
    assert problems(sender) == problems(receiver) == missing


def test_a_receiver_that_is_sent_back_for_another_round_still_times_out(ptx, link, tmp_path, out):
    run = make_tree(tmp_path / "run", {"a.pt": b"half", "z.pt": MB})
    held = link()
    held.hold_at(MB // 2)
    receiver = ptx.receive(ptx.send(run).code, "-o", out, "--timeout", 5, "--streams", 1, server=held.url)
    receiver.wait_for("file", path="run/a.pt", status="delivered")

    write_random(run / "a.pt", 2 * MB, "whole")
    held.release()
    held.hold_at(2 * MB)

    receiver.finish(3)


@pytest.fixture
def drive(tmp_path):
    return make_tree(tmp_path / "run", {"a": 9000, "step/model.pt": 20 * KB, "z": 9000})


@pytest.mark.linux
@pytest.mark.parametrize(
    "fault",
    [
        fail("read", errno.EIO, first=3, times=1, ending="model.pt"),
        fail("open", errno.EIO, times=1, ending="model.pt"),
        fail("stat", errno.EIO, times=1, ending="model.pt"),
        fail("open", errno.ENOTCONN, times=2, ending="step"),
        fail("list", errno.EIO, first=2, times=1, ending="step"),
    ],
    ids=["read", "open", "stat", "open a folder", "list"],
)
def test_a_passing_error_is_retried(ptx, tmp_path, drive, out, fault):
    disk = Shim(tmp_path, drive, fault)

    transfer(ptx, drive, out, sending={"env": disk.env})

    assert len(disk.hits) == fault.times
    assert_same(drive, out / "run")


@pytest.mark.linux
@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (fail("read", errno.EIO, first=3, ending="model.pt"), "run/step/model.pt"),
        (fail("stat", errno.EIO, ending="model.pt"), "run/step/model.pt"),
        (fail("list", errno.EIO, ending="step"), "run/step"),
    ],
    ids=["read", "stat", "list"],
)
def test_a_lasting_error_is_named(ptx, tmp_path, drive, out, fault, named):
    ends = transfer(ptx, drive, out, exit_code=4, sending={"env": Shim(tmp_path, drive, fault).env})

    for end in ends:
        assert problems(end) == {named: "undelivered"}
        assert os.strerror(errno.EIO) in end.finish(4)["problems"][0]["reason"]
    assert not (out / named).exists()
    for name in "az":
        assert_same(drive / name, out / "run" / name)


@pytest.mark.linux
@pytest.mark.parametrize("end", ["sender", "receiver"])
@pytest.mark.parametrize("error", [errno.EIO, errno.ENOENT], ids=errno.errorcode.get)
def test_a_folder_that_cannot_be_examined_is_named_despite_include(ptx, tmp_path, drive, out, error, end):
    flags = ["--include", "*.pt", "--include", "a"]
    disk = Shim(tmp_path, drive, fail("stat", error, ending="step"))
    sender = ptx.send(drive, *(flags if end == "sender" else []), env=disk.env)
    receiver = ptx.receive(sender.code, "-o", out, *(flags if end == "receiver" else []))

    for process in receiver, sender:
        process.finish(4)
        assert problems(process) == {"run/step": "undelivered"}


@pytest.mark.linux
def test_a_folder_that_failed_at_the_start_is_listed_for_the_receiver(ptx, tmp_path, drive, out):
    disk = Shim(tmp_path, drive, fail("list", errno.EIO, times=4, ending="step"))
    sender = ptx.send(drive, env=disk.env)
    sender.wait_for("progress", code="awaiting_receiver")
    assert sender.wait_for("overview")["files"] == 2

    # A scan stands for half a second, which is two of these.
    wait_until(lambda: len(sender.events_of("progress", reason="for the receiver")) > 3, "the scan to age")
    ptx.receive(sender.code, "-o", out).finish()

    sender.finish()
    assert_same(drive, out / "run")


@pytest.mark.linux
def test_a_dead_mount_is_reported_without_a_pause_for_each_file(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {f"{number}.pt": 10 for number in range(100)})
    disk = Shim(tmp_path, run, fail("open", errno.ENOTCONN, ending=".pt"))
    sender = ptx.send(run, env=disk.env)
    ptx.receive(sender.code, "-o", out)

    warning = sender.wait_for("notice", lambda event: event["severity"] == "warning")
    assert os.strerror(errno.ENOTCONN) in warning["text"]
    # With its pauses, each file would cost over a second.
    wait_until(lambda: len(disk.hits) >= 100, "a try at every file")


@pytest.mark.linux
def test_a_slow_source_is_not_a_stall(ptx, tmp_path, drive, out):
    disk = Shim(tmp_path, drive, delay("read", 5, times=1, ending="model.pt"))

    _, receiver = transfer(ptx, drive, out, sending={"env": disk.env})

    assert disk.hits
    assert not receiver.events_of("progress", activity="reconnecting")
    assert_same(drive, out / "run")
