"""A watch that sends to the strict mock, and a receiver that follows it."""

import os
import shutil
import time
from itertools import groupby

import pytest

from tests.support.buckets import URL, on_nth, problems, writes_commit
from tests.support.gcs_mock import error_response
from tests.support.trees import KB, assert_same, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import finish

RUN = URL + "/run"
LOG = "backup/run/train.log"


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"train.log": b"step 1\n"})


def watch(user, run, *flags):
    """What is there already is left to settle first, so that it makes one round."""
    time.sleep(0.15)
    return user.send(run, URL, "--watch", "--settle", 0.1, *flags)


def save_checkpoint(run, step):
    """Returns a copy of it that stays."""
    entries = {"model.bin": 300 * KB, "optimizer.pt": 1200 * KB, "trainer_state.json": b'{"global_step": %d}' % step}
    make_tree(run / f"checkpoint-{step}", entries, seed=step)
    return make_tree(run.parent / "kept" / f"checkpoint-{step}", entries, seed=step)


def writes(gcs):
    return [name for kind, name, status in gcs.log if kind in ("small", "piece") and status == 200]


def test_the_newest_checkpoint_is_recorded_before_the_next_begins(user, gcs, run):
    for step in (9, 10):
        save_checkpoint(run, step)
    sender = watch(user, run)
    sender.wait_for("file", path="run/checkpoint-9/model.bin")
    finish(sender)
    order = [name for name, _ in groupby(name.split("/")[2] for name in writes(gcs) if name != LOG)]
    start = order.index("checkpoint-10")
    assert order[start : start + 3] == ["checkpoint-10", "run.commits", "run.pending"]
    assert order.count("checkpoint-10") == 1


def test_an_idle_watch_makes_no_request_and_does_not_time_out(user, gcs, run):
    sender = watch(user, run, "--timeout", 1)
    sender.wait_for("file", path="run/train.log")
    idle = sender.wait_for("progress", activity="watching", bytes_done=7)
    requests = len(gcs.log)
    sender.wait_for("progress", lambda event: event["at"] > idle["at"] + 2)
    assert len(gcs.log) == requests
    finish(sender)


def test_half_a_checkpoint_is_neither_offered_nor_removed(user, gcs, run, out):
    kept = [save_checkpoint(run, step) for step in (1, 2)]
    gcs.intercept = on_nth("start", range(9999), lambda _: error_response(503), "checkpoint-1/optimizer.pt")
    sender = watch(user, run, "--remove-sent", "--keep-last", 0)
    wait_until(lambda: gcs.count("start", 503), "the older checkpoint")
    sender.kill()
    assert_same(kept[0], run / "checkpoint-1")
    assert "run/checkpoint-1/optimizer.pt" in problems(user.verify(RUN, "-o", out).finish(4))
    user.receive(RUN + "/checkpoint-2", "-o", out / "one").finish()
    receiver = user.receive(RUN, "-o", out)
    receiver.wait_for("progress", activity="watching")
    assert "checkpoint-1" not in os.listdir(out / "run")

    gcs.lift_intercept()
    sender = watch(user, run, "--remove-sent", "--keep-last", 0)
    wait_until(lambda: not (run / "checkpoint-1").exists(), "the checkpoint to be removed")
    finish(sender)
    receiver.finish()
    for checkpoint in kept:
        assert_same(checkpoint, out / "run" / checkpoint.name)


def test_checkpoints_rotated_away_arrive_if_begun_and_are_named_if_not(user, gcs, run, out):
    def rotate(_):
        for step in (1, 2):
            shutil.rmtree(run / f"checkpoint-{step}")

    kept = [save_checkpoint(run, step) for step in (1, 2)]
    gcs.intercept = on_nth("start", [0], rotate)
    sender = watch(user, run)
    sender.wait_for("file", path="run/checkpoint-1", status="undelivered")
    assert "run/checkpoint-1" in problems(finish(sender, 4))
    assert list(problems(user.receive(RUN, "-o", out).finish(4))) == ["run/checkpoint-1"]
    assert sorted(os.listdir(out / "run")) == ["checkpoint-2", "train.log"]
    assert_same(kept[1], out / "run/checkpoint-2")


def test_nothing_is_removed_before_the_commit_is_written(user, gcs, run):
    (run / "train.log").unlink()
    kept = save_checkpoint(run, 1)
    gcs.intercept = lambda request: (
        error_response(503) if writes_commit(request) and "backup/run/checkpoint-1/model.bin" in writes(gcs) else None
    )
    sender = watch(user, run, "--remove-sent", "--keep-last", 0)
    wait_until(lambda: gcs.count("small", 503) >= 7, "the commit to be retried")
    sender.kill()
    assert_same(kept, run / "checkpoint-1")


def test_a_restarted_watch_updates_a_log_that_it_did_not_live_to_record(user, gcs, run):
    gcs.intercept = lambda request: error_response(403) if writes_commit(request) and LOG in writes(gcs) else None
    watch(user, run).finish(1)
    gcs.lift_intercept()
    (run / "train.log").write_bytes(b"newer\n")
    sender = watch(user, run)
    sender.wait_for("file", path="run/train.log", status="delivered")
    finish(sender)
    assert gcs.store.objects[LOG].data == b"newer\n"
