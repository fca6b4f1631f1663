"""Either end, or the relay, is killed and started again."""

import re
import signal
import time

import pytest

from tests.support.ptx import Ptx
from tests.support.trees import KIB, MB, assert_same, make_tree

SIZE = 16 * MB
HALF = SIZE // 2
# A cut loses at most a chunk on each lane, so small chunks let a small transfer show that the rest is kept.
SMALL_CHUNKS = ["--chunk-size", "16KiB"]
LOSS_AT_A_CUT = 8 * 16 * KIB


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"model.bin": 10 * MB, "optimizer.pt": 6 * MB})


def receive_until(ptx, code, out, held, count, *flags):
    """Starts a receiver, and returns it once it has stored nearly all of the `count` bytes that the link lets by."""
    held.hold_at(count)
    receiver = ptx.receive(code, "-o", out, *flags, server=held.url)
    held.wait_for_bytes(count)
    receiver.wait_for("progress", lambda event: event["bytes_done"] > 0.97 * count - LOSS_AT_A_CUT)
    return receiver


def test_a_killed_receiver_resumes(ptx, link, run, out):
    held = link()
    sender = ptx.send(run, *SMALL_CHUNKS)
    receive_until(ptx, sender.code, out, held, HALF).kill()
    assert not (out / "run/model.bin").exists()
    assert sender.running

    result = ptx.receive(sender.code, "-o", out).finish()

    sender.finish()
    assert result["bytes_reused"] > 0.9 * HALF
    assert result["bytes_moved"] < 1.1 * HALF
    assert_same(run, out / "run")
    assert [path.name for path in out.iterdir()] == ["run"]


def test_a_receiver_outlives_its_sender(ptx, link, run, out):
    held = link()
    first = ptx.send(run, *SMALL_CHUNKS, server=held.url)
    held.hold_at(HALF)
    receiver = ptx.receive(first.code, "-o", out)
    held.wait_for_bytes(HALF)
    first.kill()
    held.reset()
    receiver.wait_for("progress", lambda event: event["bytes_done"] and event["activity"] != "moving")

    ptx.send(run, "--code", first.code, *SMALL_CHUNKS).finish()

    assert receiver.finish()["bytes_moved"] < 1.05 * SIZE
    assert_same(run, out / "run")


@pytest.mark.parametrize("chunks", [SMALL_CHUNKS, ["--chunk-size", "64KiB"]], ids=["same chunks", "other chunks"])
def test_a_new_code_on_new_machines_resumes(ptx, link, relay, run, tmp_path, out, chunks):
    first = ptx.send(run, *SMALL_CHUNKS)
    receive_until(ptx, first.code, out, link(), HALF).kill()
    first.kill()

    with Ptx(tmp_path / "new home", relay.url) as fresh:
        sender = fresh.send(run, *chunks)
        result = fresh.receive(sender.code, "-o", out).finish()
        sender.finish()

    assert sender.code != first.code
    assert result["bytes_moved"] < 1.2 * HALF
    assert_same(run, out / "run")


def test_a_rename_at_the_source_keeps_progress_and_the_leftover_is_named(ptx, link, run, out):
    first = ptx.send(run, *SMALL_CHUNKS)
    receive_until(ptx, first.code, out, link(), HALF).kill()
    renamed = run.rename(run.with_name("renamed"))

    receiver = ptx.receive(ptx.send(renamed, *SMALL_CHUNKS).code, "-o", out)

    assert receiver.finish()["bytes_moved"] < 1.1 * HALF
    assert_same(renamed, out / "renamed")
    [note] = [event["text"] for event in receiver.events_of("notice", severity="note")]
    assert re.search(r"\.ptx-partial' holds [\d.]+ MB of files that never finished", note)


def test_damage_to_a_partial_file_is_mended(ptx, link, run, out):
    sender = ptx.send(run, *SMALL_CHUNKS)
    receive_until(ptx, sender.code, out, link(), HALF).kill()
    partial = max((out / ".ptx-partial").iterdir(), key=lambda path: path.stat().st_size)
    with partial.open("r+b") as file:
        file.write(b"bit rot")

    result = ptx.receive(sender.code, "-o", out).finish()

    assert result["bytes_moved"] < 1.1 * HALF
    assert_same(run, out / "run")


def test_a_sender_outlives_many_failed_receivers(ptx, link, run, tmp_path, out):
    sender = ptx.send(run)
    for attempt in range(12):
        held = link()
        held.hold_at(MB)
        receiver = ptx.receive(sender.code, "-o", tmp_path / f"attempt-{attempt}", server=held.url)
        held.wait_for_bytes(MB)
        receiver.kill()
        # Every other one leaves its connections half-open.
        (held.silence if attempt % 2 else held.reset)()
    assert sender.running

    ptx.receive(sender.code, "-o", out).finish()

    sender.finish()
    assert_same(run, out / "run")


def test_both_ends_wait_for_a_relay_that_is_gone(ptx, own_relay, link, run, out):
    held = link(own_relay.url)
    impatient = ["--stall-timeout", 1]
    sender = ptx.send(run, *SMALL_CHUNKS, *impatient, server=own_relay.url)
    receiver = receive_until(ptx, sender.code, out, held, SIZE * 6 // 10, *impatient)
    own_relay.kill()
    gone_at = time.monotonic()
    held.refuse()
    held.reset()
    held.release()
    for end in (sender, receiver):
        assert end.wait_for("progress", lambda event: event["at"] > gone_at + 5, activity="reconnecting")["reason"]

    own_relay.start()
    held.accept()

    assert receiver.finish()["bytes_moved"] < 1.05 * SIZE
    sender.finish()
    assert_same(run, out / "run")


def test_timeout_gives_up_and_keeps_progress(ptx, link, run, out):
    sender = ptx.send(run, *SMALL_CHUNKS)
    error = receive_until(ptx, sender.code, out, link(), HALF, "--timeout", 3).finish(3)
    assert error["kind"] == "link"
    assert "again" in error["message"]

    assert ptx.receive(sender.code, "-o", out).finish()["bytes_reused"] > 0.9 * HALF
    assert_same(run, out / "run")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_keeps_progress(ptx, link, run, out, number):
    sender = ptx.send(run, *SMALL_CHUNKS)
    receiver = receive_until(ptx, sender.code, out, link(), HALF)
    receiver.signal(number)
    assert receiver.finish(128 + number)["kind"] == "cancelled"

    assert ptx.receive(sender.code, "-o", out).finish()["bytes_reused"] > 0.9 * HALF
    sender.finish()
    assert_same(run, out / "run")
