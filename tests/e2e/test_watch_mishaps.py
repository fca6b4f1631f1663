"""A watch whose checkpoints are rewritten, unreadable or in the way of others."""

import shutil
import signal
import time

import pytest

from tests.support.buckets import problems
from tests.support.platforms import UNPRIVILEGED
from tests.support.trees import KB, MB, assert_same, make_tree
from tests.support.watching import by_code, finish, save_checkpoint, wait_for_delivery

MODEL = "checkpoint-1/model.bin"


def test_a_checkpoint_that_is_written_again_is_updated(route):
    save_checkpoint(route.run, 1)
    sender, receiver = route.watch(), route.follow()
    receiver.wait_for("file", path=f"run/{MODEL}")
    wait_for_delivery(sender, time.time())
    make_tree(route.run, {MODEL: b"again", "checkpoint-1/trainer_state.json": b"{}"})
    finish(sender)
    receiver.finish()
    assert_same(route.run, route.copy)


@by_code  # A store keeps both: see test_store_safety.py.
def test_a_restarted_watch_does_not_replace_a_checkpoint_with_another_experiments(route):
    kept = save_checkpoint(route.run, 1)
    sender, receiver = route.watch(), route.follow()
    route.wait_for_checkpoint(kept)
    wait_for_delivery(sender, time.time())
    sender.kill()
    make_tree(route.run, {MODEL: b"another experiment"})
    route.watch("--remove-sent", "--keep-last", 0)
    receiver.wait_for("file", path=f"run/{MODEL}", status="different", timeout=30)
    assert_same(kept, route.copy / "checkpoint-1")
    assert (route.run / MODEL).read_bytes() == b"another experiment"


def test_a_watch_under_another_code_may_not_update_what_the_last_one_delivered(ptx, tmp_path, out):
    for content, status in ((b"first", "delivered"), (b"other", "different")):
        sender = ptx.send(make_tree(tmp_path / "run", {"last.ckpt": content}), "--watch", "--settle", 0)
        receiver = ptx.receive(sender.code, "-o", out)
        receiver.wait_for("file", path="run/last.ckpt", status=status, timeout=30)
        receiver.kill()
        sender.kill()
    assert (out / "run/last.ckpt").read_bytes() == b"first"


def test_a_checkpoint_with_an_unreadable_file_is_held_back_and_named(route):
    save_checkpoint(route.run, 1)
    second = save_checkpoint(route.run, 2)
    (route.run / MODEL).chmod(0)
    sender, receiver = route.watch(under=UNPRIVILEGED), route.follow()
    route.wait_for_checkpoint(second)
    sender.signal(signal.SIGINT)
    for end in (sender, receiver):
        assert "model.bin" in problems(end.finish(4))["run/checkpoint-1"]
    assert not (route.copy / "checkpoint-1").exists()


@by_code
def test_a_growing_temporary_delays_its_checkpoint(route):
    route.watch(settle=1.5)
    route.follow()
    folder = make_tree(route.run / "checkpoint-1", {"trainer_state.json": b"{}"})
    with (folder / "model.bin.tmp").open("wb", buffering=0) as file:
        for _ in range(70):
            file.write(b"w" * KB)
            time.sleep(0.05)
    (folder / "model.bin.tmp").rename(folder / "model.bin")
    route.wait_for_checkpoint(folder)


@by_code
def test_a_blocked_checkpoint_does_not_starve_older_ones(route):
    first = save_checkpoint(route.run, 1)
    save_checkpoint(route.run, 2)
    make_tree(route.copy, {"checkpoint-2/trainer_state.json": b"from another run"})
    route.watch(settle=0)
    route.follow()
    route.wait_for_checkpoint(first)
    assert (route.copy / "checkpoint-2/trainer_state.json").read_bytes() == b"from another run"


@pytest.mark.parametrize("change", ["rewritten", "unfinished"])
def test_a_checkpoint_that_changes_in_the_last_round_arrives_or_is_named(route, change):
    save_checkpoint(route.run, 1, 12 * MB)
    route.link.hold_at(MB)
    sender, receiver = route.watch("--streams", 1), route.follow("--streams", 1)
    route.link.wait_for_bytes(MB)
    sender.signal(signal.SIGINT)
    told = sender.wait_for("notice", code="finishing")
    sender.wait_for("progress", lambda event: event["at"] > told["at"] + 0.5)
    state = {"checkpoint-1/trainer_state.json": b"{" if change == "unfinished" else b"{}"}
    make_tree(route.run, {MODEL: b"new", "checkpoint-1/optimizer.pt": b"new", **state})
    route.link.release()
    if change == "rewritten":
        sender.finish()
        receiver.finish()
        assert_same(route.run, route.copy)
    else:
        for end in (sender, receiver):
            assert any(path.startswith("run/checkpoint-1") for path in problems(end.finish(4)))
        assert not (route.copy / "checkpoint-1").exists()


def test_a_receiver_survives_the_deletion_of_its_partial_folder(route):
    first = save_checkpoint(route.run, 1)
    sender, receiver = route.watch(), route.follow()
    route.wait_for_checkpoint(first)
    arrived_at = time.monotonic()
    receiver.wait_for("progress", lambda event: event["at"] > arrived_at, activity="watching")
    shutil.rmtree(route.copy.parent / ".ptx-partial")
    save_checkpoint(route.run, 2)
    finish(sender)
    receiver.finish()
    assert_same(route.run, route.copy)
