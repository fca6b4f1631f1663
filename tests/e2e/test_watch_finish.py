"""The exit status of a watch that finishes with something left behind."""

import errno
import os
import signal
import time

import pytest

from tests.shim.shim import Shim, fail
from tests.support.buckets import problems
from tests.support.platforms import UNPRIVILEGED
from tests.support.trees import KB, assert_same, make_tree
from tests.support.watching import finish, save_checkpoint, wait_for_delivery


def break_reads(route, scratch, **when):
    route.sender_environment.update(Shim(scratch, route.run, fail("read", errno.EIO, **when)).env)


def keep_writing(path, until):
    """Rewrites the file well within any settle time here."""
    deadline = time.monotonic() + 40
    while not until():
        assert time.monotonic() < deadline
        path.write_bytes(os.urandom(8))
        time.sleep(0.05)


@pytest.mark.linux
def test_a_ready_file_that_cannot_be_read_fails_its_checkpoint(route, tmp_path):
    save_checkpoint(route.run, 1)
    break_reads(route, tmp_path)
    sender, receiver = route.watch(), route.follow()
    sender.wait_for("file", path="run/checkpoint-1", status="undelivered")
    wait_for_delivery(sender, time.time() + 0.5)
    sender.signal(signal.SIGINT)
    for end in (sender, receiver):
        assert "'trainer_state.json': the source cannot read it" in problems(end.finish(4))["run/checkpoint-1"]
    assert len(sender.events_of("file", status="undelivered")) == 1


@pytest.mark.linux
def test_a_ready_file_is_tried_until_the_disk_recovers(route, tmp_path):
    kept = save_checkpoint(route.run, 1)
    break_reads(route, tmp_path, times=9)
    sender, receiver = route.watch(), route.follow()
    sender.wait_for("file", path="run/checkpoint-1", status="undelivered")
    route.wait_for_checkpoint(kept)
    finish(sender)
    receiver.finish()


@pytest.mark.linux
def test_a_checkpoint_that_is_waiting_to_be_read_again_is_not_forgotten(route, tmp_path):
    make_tree(route.run, {"checkpoint-1/array": 300_000})  # Of no known format, so it is first read to be sent.
    save_checkpoint(route.run, 1)
    break_reads(route, tmp_path, ending="array")
    sender, receiver = route.watch(settle=1), route.follow()
    # The finish is timed by the other file, and so comes just after the checkpoint's first failure.
    sender.wait_for("progress", lambda event: event["activity"] in ("checking", "moving"))
    time.sleep(0.7)
    make_tree(route.run, {"final.bin": b"x"})
    sender.signal(signal.SIGINT)
    for end in (sender, receiver):
        assert end.wait(60) == 4
    assert sender.events_of("notice", code="source_failing")
    assert not (route.copy / "checkpoint-1").exists()


@pytest.mark.parametrize("name", ["last.ckpt", "new.ckpt", "checkpoint-1/predictions.bin"])
def test_what_is_being_written_at_the_finish_is_waited_for(route, name):
    save_checkpoint(route.run, 1)
    make_tree(route.run, {"last.ckpt": b"old"})
    sender, receiver = route.watch(settle=0.6), route.follow()
    route.wait_for_file("last.ckpt", b"old")
    wait_for_delivery(sender, time.time())
    (route.run / name).write_bytes(b"half")
    sender.signal(signal.SIGINT)
    written_by = time.monotonic() + 1.2
    keep_writing(route.run / name, until=lambda: time.monotonic() > written_by)
    sender.finish()
    receiver.finish()
    assert_same(route.run, route.copy)


def test_a_file_that_never_settles_is_named(route):
    make_tree(route.run, {"train.log": b"1"})
    sender, receiver = route.watch(settle=1), route.follow()
    route.wait_for_file("train.log", b"1")
    make_tree(route.run, {"metrics.db": b"1"})
    sender.signal(signal.SIGINT)
    keep_writing(route.run / "metrics.db", until=lambda: not sender.running)
    for end in (sender, receiver):
        assert [(one["path"], one["code"]) for one in end.finish(4)["problems"]] == [("run/metrics.db", "changing")]


@pytest.mark.parametrize(("flag", "glob", "status"), [("--include", "model.bin", 4), ("--exclude", "checkpoint-2", 0)])
def test_only_an_exclude_hides_a_checkpoint_that_failed(route, flag, glob, status):
    save_checkpoint(route.run, 1)
    save_checkpoint(route.run, 2)
    (route.run / "checkpoint-2/model.bin").chmod(0)
    sender, receiver = route.watch(under=UNPRIVILEGED), route.follow(flag, glob)
    receiver.wait_for("file", path="run/checkpoint-1/model.bin")
    sender.signal(signal.SIGINT)
    assert list(problems(receiver.finish(status))) == (["run/checkpoint-2"] if status else [])


def test_a_watch_that_never_saw_a_ready_file_fails(route):
    make_tree(route.run, {"checkpoint-1/model.bin": KB, "checkpoint-2/model.bin": KB, "checkpoint-3": None})
    sender, receiver = route.watch(), route.follow()
    assert "none is being sent" in sender.wait_for("notice", code="checkpoint_unfinished")["text"]
    sender.signal(signal.SIGINT)
    for end in (sender, receiver):
        named = problems(end.finish(4))
        assert sorted(named) == ["run/checkpoint-1", "run/checkpoint-2"]
        assert all("--ready-file" in reason for reason in named.values())


def test_the_checkpoint_that_a_stopped_trainer_left_half_written_is_no_failure(route):
    save_checkpoint(route.run, 9)
    make_tree(route.run, {"checkpoint-10/model.bin": KB})
    sender, receiver = route.watch(), route.follow()
    assert "none is being sent" not in sender.wait_for("notice", code="checkpoint_unfinished")["text"]
    finish(sender)
    receiver.finish()
    assert any(event["text"].startswith("not sent: run/checkpoint-10") for event in sender.events_of("notice"))
    assert os.listdir(route.copy) == ["checkpoint-9"]
