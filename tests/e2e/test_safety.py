"""A watch never loses or misreports a checkpoint. test_safety_sending.py has the same for ordinary sends."""

import contextlib
import os
import re
import signal
import threading
import time

import pytest

from tests.shim.shim import Shim
from tests.support.buckets import URL, problems
from tests.support.models import ending_in_own_checksum, torch_file, trainer_checkpoint
from tests.support.trees import KB, MB, Link, assert_same, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import by_code, finish, wait_for_delivery

FIRST, SECOND = torch_file(100 * KB, 1), torch_file(100 * KB, 2)
KEPT = re.compile(r"last\.pt\.replaced-\d{8}T\d{6}Z")


def deliver(route, files):
    """Starts both ends, and returns them once these files have arrived."""
    make_tree(route.run, files)
    sender, receiver = route.watch(), route.follow()
    for name, content in files.items():
        route.wait_for_file(name, content)
    wait_for_delivery(sender, time.time())
    return sender, receiver


def warnings(*processes):
    return "\n".join(event["text"] for end in processes for event in end.events_of("notice", severity="warning"))


@pytest.mark.parametrize("has_md5", [True, False])
def test_equal_size_and_checksum_prove_nothing(user, gcs, tmp_path, out, has_md5):
    theirs, ours = ending_in_own_checksum(2 * MB, 1), ending_in_own_checksum(2 * MB, 2)
    name = "backup/run/checkpoint-1/array"
    stored = gcs.store.put(name, theirs)
    stored.composed = not has_md5
    run = make_tree(tmp_path / "run", {"checkpoint-1/array": ours})

    assert list(problems(user.verify(URL + "/run", "-o", tmp_path).finish(4))) == ["run/checkpoint-1/array"]
    user.verify(URL + "/run", "-o", make_tree(out, {"run/checkpoint-1/array": theirs})).finish()
    assert list(problems(user.send(run, URL).finish(4))) == ["run/checkpoint-1/array"]

    make_tree(run, {"checkpoint-1/trainer_state.json": b"{}"})
    sender = user.send(run, URL, "--watch", "--settle", 0, "--remove-sent", "--keep-last", 0, "--overwrite")
    sender.wait_for("file", status="removed")
    finish(sender)
    assert gcs.store.objects[name].crc32c == stored.crc32c
    assert gcs.store.objects[name].data == ours


@pytest.mark.parametrize("receiver_restarts", [False, True])
def test_a_new_machine_that_trains_from_scratch_replaces_no_only_copy(route, receiver_restarts):
    sender, receiver = deliver(route, {"last.pt": FIRST})
    sender.kill()
    if receiver_restarts:
        receiver.kill()

    make_tree(route.run, {"last.pt": SECOND})
    sender = route.watch()
    receiver = route.follow() if receiver_restarts else receiver
    route.wait_for_file("last.pt", SECOND)
    make_tree(route.run, {"last.pt": torch_file(KB)})
    finish(sender)
    receiver.finish()

    last, kept = sorted(os.listdir(route.copy))
    assert KEPT.fullmatch(kept)
    assert [(route.copy / name).read_bytes() for name in (last, kept)] == [torch_file(KB), FIRST]
    assert sender.events_of("notice", code="version_kept") or receiver.events_of("notice", code="version_kept")


def test_a_new_machine_that_restored_its_file_just_carries_on(route):
    for end in deliver(route, {"last.pt": FIRST}):
        end.kill()

    make_tree(route.run, {"last.pt": FIRST})
    sender = route.watch(settle=0)
    make_tree(route.run, {"last.pt": SECOND})
    receiver = route.follow()
    route.wait_for_file("last.pt", SECOND)
    finish(sender)
    receiver.finish()
    assert_same(route.run, route.copy)


def test_a_receiver_that_restarts_keeps_no_second_copy(route):
    sender, receiver = deliver(route, {"last.pt": FIRST, "notes.md": b"first"})
    receiver.kill()
    make_tree(route.run, {"last.pt": SECOND, "notes.md": b"other"})
    receiver = route.follow()
    finish(sender)
    receiver.finish()
    assert_same(route.run, route.copy)


AGAIN = trainer_checkpoint(100, 50 * KB, "again")
MODEL, OPTIMIZER = "checkpoint-100/model.safetensors", "checkpoint-100/optimizer.pt"


@pytest.mark.parametrize(
    ("crash", "named", "evidence"),
    [
        ({MODEL: AGAIN[MODEL], OPTIMIZER: AGAIN[OPTIMIZER][: 50 * KB]}, "checkpoint-100", "older than"),
        ({MODEL: AGAIN[MODEL]}, "checkpoint-100", "older than"),
        ({**AGAIN, OPTIMIZER: AGAIN[OPTIMIZER][: 50 * KB]}, "checkpoint-100", "cut short"),
        ({"checkpoint-100/checkpoint-is-incomplete.txt": b"", **AGAIN}, "checkpoint-100", "incomplete.txt"),
        ({"last.pt": SECOND[: 50 * KB]}, "last.pt", "cut short"),
        ({"last.pt": b""}, "last.pt", "cut short"),
    ],
    ids=["in the optimizer", "between files", "cut file", "flag", "half", "empty"],
)
def test_a_save_that_dies_leaves_the_good_copy_and_is_named(route, tmp_path, crash, named, evidence):
    good = {**trainer_checkpoint(100, 50 * KB), "last.pt": FIRST}
    sender, receiver = deliver(route, good)

    make_tree(route.run, crash)
    assert evidence in sender.wait_for("notice", lambda event: named in event["text"])["text"]

    assert evidence in problems(finish(sender, 4))[f"run/{named}"]
    receiver.finish(0 if route.bucket else 4)  # A store keeps no record of a save that failed.
    assert_same(make_tree(tmp_path / "good", good), route.copy)


@by_code
def test_a_file_that_changes_behind_the_last_round_is_sent_again(route):
    make_tree(route.run, {"last.ckpt": torch_file(12 * MB)})
    route.link.hold_at(MB)
    sender = route.watch(settle=0)
    sender.signal(signal.SIGINT)
    sender.wait_for("notice", code="finishing")
    receiver = route.follow()
    route.link.wait_for_bytes(MB)
    make_tree(route.run.parent, {"new": SECOND}).joinpath("new").rename(route.run / "last.ckpt")
    replaced_at = time.monotonic()
    sender.wait_for("progress", lambda event: event["at"] > replaced_at + 1)
    route.link.release()
    sender.finish()
    receiver.finish()
    assert_same(route.run, route.copy)


@pytest.mark.parametrize("successor", [Link("epoch=2.ckpt"), b"a file now"], ids=["link", "file"])
def test_a_link_is_followed_as_it_changes(route, successor):
    make_tree(route.run, {"last.ckpt": Link("epoch=1.ckpt")})
    sender, receiver = deliver(route, {"epoch=1.ckpt": FIRST})
    wait_until((route.copy / "last.ckpt").is_symlink, "the link")
    (route.run / "last.ckpt").unlink()
    make_tree(route.run, {"epoch=2.ckpt": SECOND, "last.ckpt": successor})
    finish(sender)
    receiver.finish()
    assert_same(route.run, route.copy)


@contextlib.contextmanager
def rewriting(path, size):
    """Rewrites the file in place every second, and gives the versions so far."""
    versions, stop = [], threading.Event()

    def write():
        versions.append(torch_file(size, len(versions)))
        path.write_bytes(versions[-1])

    def loop():
        while not stop.wait(1):
            write()

    write()
    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield versions
    finally:
        stop.set()
        thread.join()


def test_a_file_that_is_rewritten_faster_than_the_link_gets_through(route, link):
    route.send_through(link, rate=6 * MB)
    with rewriting(route.run / "last.pt", 24 * MB) as versions:
        sender, receiver = route.watch("--streams", 1, "--stall-timeout", 10), route.follow("--stall-timeout", 10)
        arrived = []
        for count in (1, 2):
            wait_until(
                lambda count=count: len(receiver.events_of("file", status="delivered")) >= count,
                "a version",
                timeout=90,
            )
            arrived.append(versions.index((route.copy / "last.pt").read_bytes()))
    assert arrived[0] < arrived[1]
    finish(sender)
    receiver.finish()
    assert_same(route.run, route.copy)


@pytest.mark.linux
@by_code
def test_without_room_for_a_pinned_copy_there_is_a_warning(route, link, tmp_path):
    scratch = make_tree(tmp_path / "scratch", {})
    route.sender_environment.update({**Shim(tmp_path, scratch, free_bytes=30 * MB).env, "TMPDIR": scratch})
    route.send_through(link, rate=6 * MB)
    with rewriting(route.run / "last.pt", 24 * MB):
        sender, _ = route.watch(), route.follow("--streams", 1)
        warning = sender.wait_for("notice", code="no_scratch_space")
    assert "half of the free space" in warning["text"]
    assert os.listdir(scratch) == []


def test_a_folder_that_only_looks_like_a_checkpoint_is_sent_and_stays(route):
    make_tree(route.run, {"100/cat.png": KB, "200/features.pt": KB, "300/features.pt": KB, "latest": b"cat"})
    sender, receiver = route.watch("--remove-sent", "--keep-last", 0), route.follow()
    finish(sender)
    receiver.finish()
    assert sorted(os.listdir(route.run)) == ["100", "200", "300", "latest"]
    assert_same(route.run, route.copy)


@pytest.mark.parametrize(
    "secret",
    [
        '{"type": "service_account", "private_key": "-----BEGIN PRIVATE KEY-----\\nSECRET"}',
        "ya29.SECRET",
        "SECRET" * 900,
    ],
    ids=["json", "token", "base64"],
)
def test_a_credential_in_the_place_of_its_path_is_not_shown(user, gcs, tmp_path, secret):
    settings = {
        "STORAGE_EMULATOR_HOST": None,
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": gcs.url,
        "GOOGLE_APPLICATION_CREDENTIALS": secret,
    }
    for process in (
        user.send(make_tree(tmp_path / "run", {"a": 1}), URL, "-v", env=settings),
        user.receive(URL, env=settings),
    ):
        assert "must be the path of a key file" in process.finish(1)["message"]
        assert "SECRET" not in process.stdout + process.stderr
