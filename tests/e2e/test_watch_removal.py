"""--remove-sent: what it frees, and all that it must spare."""

import os
import shutil
import signal
import time

import pytest

from tests.support.buckets import problems
from tests.support.trees import KB, MB, Link, assert_same, make_tree
from tests.support.watching import by_code, finish, save_checkpoint, wait_for_delivery

REMOVE_ALL = ("--remove-sent", "--keep-last", 0)


def removed(sender):
    return sorted(event["path"] for event in sender.events_of("file", status="removed"))


def checkpoints(*steps):
    return sorted(f"checkpoint-{step}" for step in steps)


@pytest.mark.parametrize(("flags", "spared"), [((), [11]), (("--keep-last", 2), [10, 11])])
def test_all_but_the_newest_are_removed_and_logged(route, flags, spared):
    make_tree(route.run, {"train.log": b"1", "samples/a.png": b"2"})
    kept = [save_checkpoint(route.run, step) for step in (8, 9, 10)]
    sender, receiver = route.watch("--remove-sent", *flags), route.follow()
    sender.wait_for("file", path="run/checkpoint-8", status="removed")
    kept.append(save_checkpoint(route.run, 11))
    finish(sender)
    receiver.finish()
    assert sorted(os.listdir(route.run)) == [*checkpoints(*spared), "samples", "train.log"]
    assert removed(sender) == [f"run/{name}" for name in checkpoints(*{8, 9, 10} - {*spared})]
    for checkpoint in kept:
        assert_same(checkpoint, route.copy / checkpoint.name)


def test_the_best_checkpoint_is_spared_until_another_is_better(route):
    for step in (1, 2, 3):
        save_checkpoint(route.run, step, best_model_checkpoint="/elsewhere/run/checkpoint-1")
    sender, _ = route.watch("--remove-sent"), route.follow()
    wait_for_delivery(sender, time.time())
    assert sorted(os.listdir(route.run)) == checkpoints(1, 3)
    save_checkpoint(route.run, 4, best_model_checkpoint="run/checkpoint-3")
    finish(sender)
    assert sorted(os.listdir(route.run)) == checkpoints(3, 4)


def test_nothing_is_removed_before_it_is_confirmed_or_after_it_has_changed(route):
    kept = save_checkpoint(route.run, 1, MB)
    route.link.hold_at(1900 * KB)
    sender, receiver = route.watch(*REMOVE_ALL), route.follow()
    route.link.wait_for_bytes(1900 * KB)
    held_at = time.monotonic()
    sender.wait_for("progress", lambda event: event["at"] > held_at + 0.5)
    assert_same(kept, route.run / "checkpoint-1")

    for folder in (kept, route.run / "checkpoint-1"):
        make_tree(folder, {"rng_state_1.pth": b"from a slow rank"})
    route.link.release()
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    finish(sender)
    receiver.finish()
    assert_same(kept, route.copy / "checkpoint-1")


def test_a_checkpoint_with_anything_left_out_is_spared_whole(route):
    kept = [save_checkpoint(route.run, step) for step in (1, 2, 3, 4)]
    make_tree(route.run, {"checkpoint-1/secret.key": b"filtered", "checkpoint-2/model.bin.tmp": b"a temporary"})
    os.mkfifo(route.run / "checkpoint-3/pipe")
    sender, _ = route.watch(*REMOVE_ALL, "--exclude", "*.key"), route.follow()
    wait_for_delivery(sender, time.time())
    finish(sender, 4)
    assert removed(sender) == ["run/checkpoint-4"]
    for checkpoint in kept[:3]:
        assert len(os.listdir(route.run / checkpoint.name)) == 4
        assert any(f"{checkpoint.name}' is not removed" in event["text"] for event in sender.events_of("notice"))


@by_code
@pytest.mark.parametrize("why", ["filter", "clash"])
def test_what_the_receiver_did_not_take_is_spared(route, why):
    kept = save_checkpoint(route.run, 1)
    if why == "clash":
        make_tree(route.copy, {"checkpoint-1/optimizer.pt": b"from another run"})
    sender = route.watch(*REMOVE_ALL)
    route.follow(*(["--exclude", "optimizer.pt"] if why == "filter" else []))
    sender.wait_for("notice", code="not_removed", timeout=30)
    assert_same(kept, route.run / "checkpoint-1")


@by_code
def test_a_dry_run_confirms_nothing(route):
    kept = save_checkpoint(route.run, 1)
    sender = route.watch(*REMOVE_ALL, settle=0)
    route.follow("--dry-run").finish()
    looked_at = time.monotonic()
    sender.wait_for("progress", lambda event: event["at"] > looked_at + 0.5)
    assert_same(kept, route.run / "checkpoint-1")


def test_nothing_is_removed_through_a_link(route, tmp_path):
    outside = make_tree(tmp_path / "outside", {})
    kept = save_checkpoint(outside, 1)
    save_checkpoint(route.run, 2)
    links = {"checkpoint-1": outside / "checkpoint-1", "checkpoint-2/data": outside, "more": outside}
    make_tree(route.run, {name: Link(str(target)) for name, target in links.items()})
    sender, _ = route.watch(*REMOVE_ALL), route.follow()
    wait_for_delivery(sender, time.time())
    assert_same(kept, outside / "checkpoint-1")
    assert (route.run / "checkpoint-1").is_symlink()


@by_code
def test_a_watch_does_not_take_its_own_removal_for_a_loss(route):
    make_tree(route.run, {f"data/{number}": b"" for number in range(300)})
    for step in range(25):
        save_checkpoint(route.run, step, KB)
    sender, receiver = route.watch(*REMOVE_ALL, settle=0), route.follow()
    sender.wait_for("file", path="run/checkpoint-0", status="removed")
    wait_for_delivery(sender, time.time())
    finish(sender)
    receiver.finish()
    assert len(removed(sender)) == 25


@by_code
def test_nothing_is_removed_when_the_destination_is_the_source(route):
    kept = save_checkpoint(route.run, 1)
    sender = route.watch(*REMOVE_ALL)
    route.follow("-o", route.run.parent)
    assert ".ptx-partial" in sender.wait_for("notice", code="not_removed", timeout=30)["text"]
    finish(sender)
    assert_same(kept, route.run / "checkpoint-1")


@by_code
def test_an_old_receipt_removes_nothing(route):
    kept = save_checkpoint(route.run, 1)
    sender, receiver = route.watch("--remove-sent"), route.follow()
    wait_for_delivery(sender, time.time())
    receiver.kill()
    shutil.rmtree(route.copy)
    save_checkpoint(route.run, 2)
    saved_at = time.monotonic()
    sender.wait_for("progress", lambda event: event["at"] > saved_at + 1.5)
    assert_same(kept, route.run / "checkpoint-1")

    route.follow()
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    assert_same(kept, route.copy / "checkpoint-1")


def test_a_new_run_keeps_its_checkpoint_beside_an_old_runs_higher_steps(route):
    save_checkpoint(route.run, 5000)
    sender, _ = route.watch("--remove-sent"), route.follow()
    for step in (100, 200):
        wait_for_delivery(sender, time.time())
        save_checkpoint(route.run, step)
    finish(sender)
    assert sorted(os.listdir(route.run)) == checkpoints(200, 5000)


def test_a_removed_checkpoint_is_not_replaced_when_training_starts_again(route):
    kept = save_checkpoint(route.run, 1)
    sender, receiver = route.watch(*REMOVE_ALL), route.follow()
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    route.wait_for_checkpoint(kept)
    other = {"model.bin": 300 * KB, "trainer_state.json": (kept / "trainer_state.json").read_bytes()}
    again = make_tree(route.run / "checkpoint-1", other, seed=99)
    refusal = sender.wait_for("file", path="run/checkpoint-1", status="undelivered")
    assert ("again with --overwrite" if route.bucket else "its receiver --overwrite") in refusal["reason"]
    sender.signal(signal.SIGINT)
    assert list(problems(sender.finish(4))) == ["run/checkpoint-1"]
    receiver.finish(0 if route.bucket else 4)
    assert_same(kept, route.copy / "checkpoint-1")

    # The advice works.
    if route.bucket:
        finish(route.watch("--overwrite"))
    else:
        route.watch().signal(signal.SIGINT)
    route.follow("--overwrite").finish()
    assert (route.copy / "checkpoint-1/model.bin").read_bytes() == (again / "model.bin").read_bytes()


def test_a_removed_checkpoint_may_be_copied_back(route):
    kept = save_checkpoint(route.run, 1, 3 * MB)
    sender, receiver = route.watch(*REMOVE_ALL), route.follow()
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    shutil.copytree(kept, route.run / "checkpoint-1", copy_function=shutil.copyfile)
    finish(sender)
    receiver.finish()
    assert removed(sender) == ["run/checkpoint-1"] * 2
    assert_same(kept, route.copy / "checkpoint-1")


@pytest.mark.parametrize("route", ["bucket"], indirect=True)
def test_overwrite_lets_a_watch_replace_what_it_removed(route):
    save_checkpoint(route.run, 1)
    sender = route.watch(*REMOVE_ALL, "--overwrite")
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    again = save_checkpoint(route.run, 1, KB)
    finish(sender)
    route.follow().finish()
    assert_same(again, route.copy / "checkpoint-1")


def test_a_run_that_was_restored_from_a_dead_watch_is_still_freed(ptx, tmp_path, out):
    store, first = f"file://{tmp_path}/store", tmp_path / "run"
    save_checkpoint(first, 1)
    dead = ptx.send(first, store, "--watch", "--settle", 0.2)
    wait_for_delivery(dead, time.time())
    dead.kill()
    ptx.receive(f"{store}/run", "--latest", "-o", out).finish()

    save_checkpoint(out / "run", 2)
    sender = ptx.send(out / "run", store, "--watch", "--settle", 0.2, "--remove-sent")
    sender.wait_for("file", path="run/checkpoint-1", status="removed")
    finish(sender)
    assert os.listdir(out / "run") == checkpoints(2)
