"""Object stores in disguise, as a destination and as a source."""

import signal
import subprocess
import time

import pytest

from tests.golden import recording
from tests.support.models import trainer_checkpoint
from tests.support.mounts import KINDS, mounted_bucket
from tests.support.trees import KB, MB, make_tree, write_random
from tests.support.watching import SETTLE, finish, wait_for_delivery

SIZE = 20 * MB


@pytest.fixture(params=KINDS)
def bucket(request, tmp_path):
    with mounted_bucket(request.param, tmp_path / "bucket") as mounted:
        yield mounted


@pytest.fixture
def mount(bucket):
    return bucket[0]


def assert_same_bytes(source, copy):
    subprocess.run(["diff", "--recursive", "--brief", source, copy], check=True)


def stop_halfway(ptx, link, code, mount):
    held = link()
    held.hold_at(SIZE // 2)
    receiver = ptx.receive(code, "-o", mount, "--streams", 1, server=held.url)
    receiver.wait_for("progress", lambda event: event["bytes_done"] > 0.45 * SIZE)
    receiver.signal(signal.SIGINT)
    receiver.finish(130)


def test_a_tree_costs_about_what_cp_does_and_leaves_nothing_behind(ptx, bucket, tmp_path):
    mount, server = bucket
    run = make_tree(tmp_path / "run", {"model.bin": SIZE, "empty": b"", "logs/train.log": KB})
    ptx.receive(ptx.send(run).code, "-o", mount).finish()
    assert server.link.bytes_total < 1.2 * SIZE
    assert_same_bytes(run, mount / "run")
    assert not [*mount.glob(".ptx-partial/*"), *ptx.home.glob(".cache/ptx/*")]


def test_it_resumes_and_then_finds_the_copy_identical(ptx, link, mount, tmp_path):
    model = write_random(tmp_path / "model.bin", SIZE)
    code = ptx.send(model).code
    stop_halfway(ptx, link, code, mount)
    assert not (mount / model.name).exists()
    assert ptx.receive(code, "-o", mount).finish()["bytes_moved"] < 0.6 * SIZE
    assert ptx.receive(ptx.send(model).code, "-o", mount).finish()["bytes_moved"] == 0
    assert_same_bytes(model, mount / model.name)


def test_what_the_first_release_left_on_the_mount_is_taken_up(ptx, mount, tmp_path, out):
    golden = recording.load("1.0.0/download-partial-file")
    run = recording.restore_tree(golden["run"], tmp_path / "run")
    (partial,) = recording.restore_tree(golden["out"], out).glob(".ptx-partial/*.data1")
    make_tree(mount, {f".ptx-partial/{partial.name}": partial.read_bytes()})
    result = ptx.receive(ptx.send(run, "--chunk-size", "4KiB").code, "-o", mount).finish()
    assert result["bytes_moved"] < 0.6 * result["bytes"]
    assert_same_bytes(run, mount / "run")


def test_a_watch_is_followed_into_it(ptx, mount, tmp_path):
    run = make_tree(tmp_path / "run", {**trainer_checkpoint(1, MB), "last.bin": MB})
    sender = ptx.send(run, "--watch", "--settle", 0.2)
    receiver = ptx.receive(sender.code, "-o", mount)
    receiver.wait_for("file", path="run/last.bin")
    make_tree(run, {**trainer_checkpoint(2, MB), "last.bin": 2 * MB})
    receiver.wait_for("file", path="run/last.bin", size=2 * MB)
    sender.signal(signal.SIGINT)
    sender.finish()
    receiver.finish()
    assert_same_bytes(run, mount / "run")


def test_a_watch_follows_a_run_that_is_written_to_it(ptx, mount, tmp_path, out):
    run = make_tree(mount / "run", trainer_checkpoint(1, MB))
    sender = ptx.send(run, "--watch", "--settle", 0.5)
    receiver = ptx.receive(sender.code, "-o", out)
    receiver.wait_for("file", path="run/checkpoint-1/trainer_state.json")
    make_tree(run, trainer_checkpoint(2, MB))
    receiver.wait_for("file", path="run/checkpoint-2/trainer_state.json")
    sender.signal(signal.SIGINT)
    sender.finish()
    assert receiver.finish()["bytes_moved"] < 6.1 * MB
    assert_same_bytes(run, out / "run")


@pytest.mark.parametrize(("prefix", "is_removed"), [("runs", False), ("copies", True)])
def test_a_run_on_it_is_removed_only_if_its_path_cannot_be_that_of_its_copy(user, mount, prefix, is_removed):
    run = make_tree(mount / "runs/run", trainer_checkpoint(1, KB) | trainer_checkpoint(2, KB))
    sender = user.send(run, f"gs://bkt/{prefix}", "--watch", "--settle", SETTLE, "--remove-sent")
    wait_for_delivery(sender, time.time())
    finish(sender)
    assert (run / "checkpoint-1/trainer_state.json").exists() != is_removed


def test_a_plain_stream_is_unpacked_into_it(ptx, relay, mount, tmp_path):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, MB))
    ptx.send(run, f"{relay.url}/{tmp_path.name}")
    ptx.receive(f"{relay.url}/{tmp_path.name}", "-o", mount, "--extract").finish()
    assert_same_bytes(run, mount / "run")
