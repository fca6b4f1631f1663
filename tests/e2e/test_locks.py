"""Two receivers in one folder never publish a mix of their files, whatever has become of the lock."""

import errno
import os
import signal

import pytest

from tests.e2e.fixtures import SMALL_CHUNKS, relay, transfer  # noqa: F401
from tests.shim.shim import RENAMES, Shim, fail, kill
from tests.support.trees import MB, assert_same, make_tree
from tests.support.watching import finish, save_checkpoint

NO_LOCKS = fail("flock", errno.ENOSYS)


@pytest.fixture
def models(tmp_path):
    """Two different files of one name."""
    return [make_tree(tmp_path / str(seed), {"model.pt": MB}, seed=seed) / "model.pt" for seed in (1, 2)]


def receive_until(ptx, link, model, out, count, **options):
    held = link()
    held.hold_at(count)
    receiver = ptx.receive(ptx.send(model, *SMALL_CHUNKS).code, "-o", out, server=held.url, **options)
    receiver.wait_for("progress", lambda event: event["bytes_done"] > 0.7 * count)
    return receiver, held


def test_deleting_the_lock_file_lets_nobody_in(ptx, link, models, out):
    first, held = receive_until(ptx, link, models[0], out, MB // 2)

    (out / ".ptx-partial/lock").unlink()

    assert "another ptx" in ptx.receive(ptx.send(models[1]).code, "-o", out).finish(1)["message"]
    held.release()
    first.finish()
    assert_same(models[0], out / "model.pt")


@pytest.mark.linux
def test_without_locks_a_file_that_another_receiver_wrote_to_gets_no_name(ptx, link, models, tmp_path, out):
    disk = Shim(tmp_path, out, NO_LOCKS)
    first, held = receive_until(ptx, link, models[0], out, 9 * MB // 10, env=disk.env)
    second, _ = receive_until(ptx, link, models[1], out, 6 * MB // 10, env=disk.env)
    second.kill()

    held.release()

    assert first.finish(4)["problems"][0]["code"] == "disturbed"
    assert not (out / "model.pt").exists()
    _, again = transfer(ptx, models[0], out, receiving={"env": disk.env})
    assert again.finish()["bytes_moved"] < 0.7 * MB
    assert_same(models[0], out / "model.pt")


@pytest.mark.linux
def test_without_locks_a_receiver_that_is_overtaken_stops_writing(ptx, link, models, tmp_path, out):
    disk = Shim(tmp_path, out, NO_LOCKS)
    # Its stall time is long, so it keeps the partial file open throughout.
    held = link()
    held.hold_at(MB // 2)
    code = ptx.send(models[0], *SMALL_CHUNKS, "--stall-timeout", 30).code
    first = ptx.receive(code, "-o", out, "--stall-timeout", 30, "--streams", 1, server=held.url, env=disk.env)
    first.wait_for("progress", lambda event: event["bytes_done"] > MB // 3)
    transfer(ptx, models[1], out, receiving={"env": disk.env})

    held.release()

    first.finish(4)
    assert_same(models[1], out / "model.pt")


@pytest.mark.linux
def test_without_locks_a_kill_before_the_last_rename_loses_nothing(ptx, models, tmp_path, out):
    deadly = Shim(tmp_path, out, NO_LOCKS, kill(RENAMES, ending="/model.pt"))
    ptx.receive(ptx.send(models[0]).code, "-o", out, env=deadly.env).finish(-signal.SIGKILL)

    _, receiver = transfer(ptx, models[0], out)

    assert receiver.finish()["bytes_moved"] == 0
    assert os.listdir(out) == ["model.pt"]
    assert_same(models[0], out / "model.pt")


@pytest.mark.linux
def test_without_locks_a_watch_still_delivers(ptx, tmp_path, out):
    kept = save_checkpoint(tmp_path / "run", 1)
    sender = ptx.send(tmp_path / "run", "--watch", "--settle", 0)
    receiver = ptx.receive(sender.code, "-o", out, env=Shim(tmp_path, out, NO_LOCKS).env)
    receiver.wait_for("file", path="run/checkpoint-1/model.bin", status="delivered")
    finish(sender)
    receiver.finish()
    assert_same(kept, out / "run/checkpoint-1")
    assert os.listdir(out) == ["run"]


@pytest.mark.linux
def test_without_locks_objects_that_have_only_a_checksum_still_arrive(user, gcs, tmp_path, out):
    content = bytes(range(256)) * 4000
    gcs.store.put("run/plain.bin", content)
    user.receive("gs://bkt/run", "-o", out, env=Shim(tmp_path, out, NO_LOCKS).env).finish()
    assert (out / "run/plain.bin").read_bytes() == content
    assert os.listdir(out) == ["run"]
