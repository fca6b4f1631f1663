"""What --remove-sent must know about a bucket before it deletes a checkpoint."""

import time

import pytest

from tests.support.buckets import URL, problems
from tests.support.paths import BINARY
from tests.support.trees import assert_same, make_tree
from tests.support.watching import finish, save_checkpoint, wait_for_delivery

MODEL = "run/checkpoint-1/model.bin"
FUSE_SHIM = BINARY.parents[1] / "tests/shim/libfuse_shim.so"


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {})


def watch_until_sent(user, run, *flags, env=None):
    sender = user.send(run, URL, "--watch", "--settle", 0.1, "--remove-sent", *flags, env=env)
    wait_for_delivery(sender, time.time())
    return sender


def test_a_checkpoint_whose_object_was_deleted_goes_up_again_first(user, gcs, run, out):
    kept = save_checkpoint(run, 1)
    sender = watch_until_sent(user, run)
    del gcs.store.objects[f"backup/{MODEL}"]
    save_checkpoint(run, 2)
    finish(sender)
    assert not (run / "checkpoint-1").exists()
    user.receive(URL + "/run", "-o", out).finish()
    assert_same(kept, out / "run/checkpoint-1")


def test_a_checkpoint_whose_object_was_replaced_stays(user, gcs, run):
    kept = save_checkpoint(run, 1)
    sender = watch_until_sent(user, run)
    gcs.store.put(f"backup/{MODEL}", b"another experiment")
    save_checkpoint(run, 2)
    sender.wait_for("file", path=MODEL, status="different")
    assert list(problems(finish(sender, 4))) == [MODEL]
    assert_same(kept, run / "checkpoint-1")


@pytest.mark.linux
def test_a_mount_may_be_the_bucket_itself_until_a_checkpoint_has_to_go_up(user, run):
    assert FUSE_SHIM.exists(), "build the target fuse_shim"
    kept = save_checkpoint(run, 1)
    user.send(run, URL).finish()
    make_tree(run, {"train.log": b"a mount has no object for a file that is still open"})
    sender = watch_until_sent(user, run, "--keep-last", 0, env={"LD_PRELOAD": FUSE_SHIM})
    sender.wait_for("notice", lambda event: "may be that very bucket" in event["text"])
    assert_same(kept, run / "checkpoint-1")
    save_checkpoint(run, 2)
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    finish(sender)


def test_a_local_disk_is_freed_of_what_the_bucket_had_already(user, run):
    save_checkpoint(run, 1)
    user.send(run, URL).finish()
    assert finish(watch_until_sent(user, run, "--keep-last", 0))["bytes_moved"] == 0
    assert not (run / "checkpoint-1").exists()
