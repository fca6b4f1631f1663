"""A watch and the receiver that follows it, by code and through a bucket."""

import os
import random
import shutil
import signal
import time

import psutil
import pytest

from tests.support.buckets import problems
from tests.support.trees import KB, MB, assert_same, make_tree, snapshot
from tests.support.watching import by_code, finish, save_checkpoint, wait_for_delivery


def times(root):
    return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in (root, *root.rglob("*"))}


def test_a_run_is_followed_round_after_round(route):
    log = route.run / "train.log"
    log.write_bytes(b"1\n")
    first = save_checkpoint(route.run, 1)
    untouched = times(route.run)
    sender, receiver = route.watch(), route.follow()
    route.wait_for_checkpoint(first)
    route.wait_for_file("train.log", b"1\n")
    assert times(route.run) == untouched

    shutil.rmtree(route.run / "checkpoint-1")
    second = save_checkpoint(route.run, 2)
    log.write_bytes(b"1\n2\n")
    make_tree(route.run, {"last.ckpt": b"old"})
    route.wait_for_checkpoint(second)
    route.wait_for_file("train.log", b"1\n2\n")
    route.wait_for_file("last.ckpt", b"old")

    log.unlink()
    make_tree(route.run, {"last.ckpt": b"new"})
    third = save_checkpoint(route.run, 3)
    sender.signal(signal.SIGTERM)
    sender.finish()
    receiver.finish()
    for kept in (first, second, third):
        assert_same(kept, route.copy / kept.name)
    assert (route.copy / "last.ckpt").read_bytes() == b"new"
    assert (route.copy / "train.log").read_bytes() == b"1\n2\n"
    assert os.listdir(route.copy.parent) == ["run"]


def test_a_file_that_was_edited_at_the_destination_is_kept(route):
    make_tree(route.run, {"train.log": b"1\n"})
    sender, receiver = route.watch(), route.follow()
    receiver.wait_for("file", path="run/train.log")
    (route.copy / "train.log").write_bytes(b"my notes\n")
    make_tree(route.run, {"train.log": b"1\n2\n"})
    receiver.wait_for("file", path="run/train.log", status="different")
    route.wait_for_checkpoint(save_checkpoint(route.run, 1))
    sender.signal(signal.SIGINT)
    assert list(problems(receiver.finish(4))) == ["run/train.log"]
    assert (route.copy / "train.log").read_bytes() == b"my notes\n"


@by_code
def test_a_checkpoint_is_deduplicated_and_coded_against_the_last(route):
    count = 500_000
    weights = bytearray(random.Random(0).randbytes(4 * count))
    weights[3::4] = b"\x3c" * count  # Little-endian fp32, all near 0.02.

    def cost_of(step):
        weights[0::4] = random.Random(step).randbytes(count)  # A small step moves only the lowest bits.
        entries = {"frozen.bin": 2 * MB, "model.bin": bytes(weights), "trainer_state.json": b"{}"}
        before = route.link.bytes_total
        route.wait_for_checkpoint(make_tree(route.run / f"checkpoint-{step}", entries))
        return route.link.bytes_total - before

    route.watch("--compress", "always", "--remove-sent")  # Removal must leave the base in place.
    route.follow()
    assert cost_of(1) > 3.4 * MB
    assert cost_of(2) < 1 * MB  # On their own, these weights shrink only to 1.5 MB.


def test_both_ends_catch_up_after_a_restart_newest_first(route):
    make_tree(route.run, {"train.log": b"1\n"})
    first = save_checkpoint(route.run, 8, MB)
    sender, receiver = route.watch(), route.follow()
    wait_for_delivery(sender, time.time())
    route.wait_for_checkpoint(first)
    receiver.wait_for("file", path="run/train.log")
    sender.kill()
    receiver.kill()

    make_tree(route.run, {"train.log": b"1\n2\n"})
    missed = [save_checkpoint(route.run, step, MB) for step in (9, 11, 10)]
    before = route.link.bytes_total
    sender = route.watch("--streams", 1, settle=0)
    if route.bucket:
        wait_for_delivery(sender, time.time())
    receiver = route.follow("--streams", 1)
    for kept in missed:
        route.wait_for_checkpoint(kept)
    finish(sender)
    receiver.finish()
    assert_same(route.run, route.copy)
    assert route.link.bytes_total - before < 6.5 * MB
    for end in (sender, receiver):
        arrivals = [event["path"] for event in end.events_of("file", status="delivered")]
        wanted = [f"run/checkpoint-{step}/model.bin" for step in (11, 10, 9)]
        assert [path for path in arrivals if path in wanted] == wanted


def test_a_receiver_waits_for_a_restarted_sender(route):
    first = save_checkpoint(route.run, 1)
    sender, receiver = route.watch(), route.follow()
    route.wait_for_checkpoint(first)
    sender.kill()
    second = save_checkpoint(route.run, 2)
    sender = route.watch()
    route.wait_for_checkpoint(second)
    finish(sender)
    receiver.finish()


@pytest.mark.linux
def test_delivered_files_are_not_read_again_and_an_idle_watch_is_silent(route):
    first = save_checkpoint(route.run, 1, 3 * MB)
    sender, receiver = route.watch("--stall-timeout", 15), route.follow("--stall-timeout", 15)
    route.wait_for_checkpoint(first)
    wait_for_delivery(sender, time.time())

    def bytes_read():
        return sum(psutil.Process(end.pid).io_counters().read_chars for end in (sender, receiver))

    read, crossed = bytes_read(), route.link.bytes_total
    wait_for_delivery(sender, time.time() + 2)
    assert route.link.bytes_total - crossed < 5 * KB
    for step in (b"1", b"2"):
        make_tree(route.run, {"train.log": step})
        route.wait_for_file("train.log", step)
    assert bytes_read() - read < MB


def test_a_checkpoint_waits_for_its_state_and_temporaries_stay_behind(route):
    temporaries = {".tmpAbC123": b"x", "model.bin.tmp": b"x", "tmp-checkpoint-2/model.bin": b"x"}
    make_tree(route.run, {**temporaries, "checkpoint-1/model.bin": 300 * KB, "train.log": b"1"})
    sender, receiver = route.watch(), route.follow()
    warning = sender.wait_for("notice", code="checkpoint_unfinished")
    assert "trainer_state.json" in warning["text"]
    assert "--ready-file" in warning["text"]
    sender.wait_for("progress", lambda event: "checkpoint-1" in event["reason"])

    make_tree(route.run, {"checkpoint-1/trainer_state.json": b'{"loss": NaN', "train.log": b"2"})
    sender.wait_for("notice", lambda event: event != warning, code="checkpoint_unfinished")
    route.wait_for_file("train.log", b"2")
    assert os.listdir(route.copy) == ["train.log"]

    make_tree(route.run, {"checkpoint-1/trainer_state.json": b'{"loss": NaN}'})
    route.wait_for_checkpoint(route.run / "checkpoint-1")
    finish(sender)
    receiver.finish()
    assert sorted(os.listdir(route.copy)) == ["checkpoint-1", "train.log"]


@pytest.mark.parametrize(("ready_file", "arrivals"), [("none", [1, 2]), ("DONE", [2])])
def test_another_trainer_names_its_own_ready_file_or_none(route, ready_file, arrivals):
    make_tree(route.run, {"checkpoint-1/weights": b"1", "checkpoint-2/weights": b"2", "checkpoint-2/DONE": b""})
    sender, receiver = route.watch("--ready-file", ready_file), route.follow()
    route.wait_for_checkpoint(route.run / "checkpoint-2")
    finish(sender)
    receiver.finish()
    assert sorted(os.listdir(route.copy)) == [f"checkpoint-{step}" for step in arrivals]


def test_a_file_that_is_being_filled_waits_though_its_size_is_final(route):
    make_tree(route.run, {"train.log": b"1"})
    sender, receiver = route.watch(settle=2), route.follow()
    with (route.run / "model.safetensors").open("wb", buffering=0) as file:
        file.truncate(60 * KB)
        for _ in range(60):
            file.write(b"w" * KB)
            time.sleep(0.05)
    assert not (route.copy / "model.safetensors").exists()
    assert sender.events_of("progress", code="changing")
    route.wait_for_file("model.safetensors", b"w" * 60 * KB)
    finish(sender)
    receiver.finish()
    assert len(receiver.events_of("file", path="run/model.safetensors")) == 1


def test_a_checkpoint_that_is_rotated_away_in_mid_transfer_appears_whole(route):
    kept = save_checkpoint(route.run, 1, 12 * MB)
    route.link.hold_at(MB)
    sender, receiver = route.watch("--streams", 1), route.follow("--streams", 1)
    route.link.wait_for_bytes(MB)
    shutil.rmtree(route.run / "checkpoint-1")
    held_at = time.monotonic()
    sender.wait_for("progress", lambda event: event["at"] > held_at + 1)
    assert not (route.copy / "checkpoint-1").exists()
    route.link.release()
    route.wait_for_checkpoint(kept)
    finish(sender)
    receiver.finish()


@pytest.mark.parametrize("slowly", [False, True])
def test_a_checkpoint_that_is_rotated_away_unsent_is_named_at_both_ends(route, slowly):
    first = save_checkpoint(route.run, 1)
    sender, receiver = route.watch(), route.follow()
    route.wait_for_checkpoint(first)
    wait_for_delivery(sender, time.time())
    doomed = make_tree(route.run / "checkpoint-2", {"model.bin": 300 * KB})
    sender.wait_for("notice", lambda event: "checkpoint-2" in event["text"])
    if slowly:  # As on a network mount, where a poll can come between the last file's removal and the folder's.
        (doomed / "model.bin").unlink()
        wait_for_delivery(sender, time.time())
    shutil.rmtree(doomed)
    route.wait_for_checkpoint(save_checkpoint(route.run, 3))
    sender.signal(signal.SIGINT)
    for end in (sender, receiver):
        assert list(problems(end.finish(4))) == ["run/checkpoint-2"]
    assert len(sender.events_of("file", path="run/checkpoint-2", status="undelivered")) == 1
    assert not (route.copy / "checkpoint-2").exists()


@by_code
def test_a_checkpoint_that_is_rotated_away_before_the_receiver_comes_is_named(route):
    save_checkpoint(route.run, 1)
    sender = route.watch(settle=0)
    shutil.rmtree(route.run / "checkpoint-1")
    second = save_checkpoint(route.run, 2)
    sender.wait_for("file", path="run/checkpoint-1", status="undelivered")
    sender.signal(signal.SIGINT)
    for end in (route.follow(), sender):
        assert list(problems(end.finish(4))) == ["run/checkpoint-1"]
    assert_same(second, route.copy / "checkpoint-2")


def test_the_first_signal_finishes_what_is_ready_and_the_second_stops_at_once(route):
    save_checkpoint(route.run, 1, 2 * MB)
    before = snapshot(route.run)
    route.link.hold_at(MB)
    sender, receiver = route.watch(), route.follow()
    route.link.wait_for_bytes(MB)
    sender.signal(signal.SIGINT)
    told = sender.wait_for("notice", code="finishing")
    sender.wait_for("progress", lambda event: event["at"] > told["at"] + 0.5)
    assert finish(sender, 130)["kind"] == "cancelled"
    assert receiver.running

    route.link.release()
    finish(route.watch())
    receiver.finish()
    assert snapshot(route.copy) == before


def test_a_long_log_is_not_sent_again_for_each_line_and_is_whole_at_the_finish(route):
    log = route.run / "train.log"
    start = os.urandom(2 * MB)
    log.write_bytes(start)
    sender, receiver = route.watch(), route.follow()
    route.wait_for_file("train.log", start)
    for step in range(3):
        with log.open("ab") as file:
            file.write(b"a line\n")
        route.wait_for_checkpoint(save_checkpoint(route.run, step, 10 * KB))
    wait_for_delivery(sender, time.time())
    assert (route.copy / "train.log").read_bytes() == start
    finish(sender)
    receiver.finish()
    assert_same(log, route.copy / "train.log")
    assert route.link.bytes_up < 2.5 * len(start)


@by_code
def test_a_long_log_that_is_deleted_with_lines_unsent_is_named(route):
    log = make_tree(route.run, {"train.log": MB}) / "train.log"
    sender, _ = route.watch(), route.follow()
    route.wait_for_file("train.log", log.read_bytes())
    wait_for_delivery(sender, time.time())
    with log.open("ab") as file:
        file.write(b"a line\n")
    wait_for_delivery(sender, time.time())
    log.unlink()
    assert "train.log" in sender.wait_for("notice", code="save_missed")["text"]


@by_code
def test_a_large_quiet_tree_still_shows_a_new_checkpoint_and_a_growing_log(route):
    make_tree(route.run, {f"samples/{number}": b"" for number in range(2100)})
    make_tree(route.run, {"train.log": b"1\n"})
    sender, receiver = route.watch(), route.follow("--exclude", "samples")
    route.wait_for_file("train.log", b"1\n")
    route.wait_for_checkpoint(save_checkpoint(route.run, 1))
    with (route.run / "train.log").open("ab") as log:
        log.write(b"2\n")
    route.wait_for_file("train.log", b"1\n2\n")
    finish(sender)
    receiver.finish()
