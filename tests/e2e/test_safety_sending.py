"""An ordinary send of a source that is being saved: it is whole or named, and never looks finished before it is."""

import errno
import os
import signal
import subprocess
import time

import pytest

from tests.e2e.fixtures import notices, problems, relay  # noqa: F401
from tests.shim.model import DiskModel
from tests.shim.shim import Shim, fail
from tests.support.buckets import URL, on_nth
from tests.support.models import safetensors_file, torch_file, trainer_checkpoint
from tests.support.platforms import UNPRIVILEGED, shares_syncs
from tests.support.trees import KB, MB, assert_same, make_tree
from tests.support.waiting import wait_until

MARKER = "checkpoint-1/trainer_state.json"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def write_shards_in_turn(run, has_arrived):
    """Each shard is finished, and the next one begun, only after its first half has arrived."""
    shards = {f"model-{number}-of-6.safetensors": safetensors_file(40 * KB, number) for number in range(1, 7)}
    halves = [{name: data[: 20 * KB]} for name, data in shards.items()]
    make_tree(run, halves[0])
    yield
    for (name, data), following in zip(shards.items(), [*halves[1:], {}], strict=True):
        wait_until(lambda name=name: has_arrived(name), name)
        make_tree(run, following)
        append(run / name, data[20 * KB :])


def test_shards_that_are_written_in_turn_all_arrive(ptx, tmp_path, out):
    run = tmp_path / "run"
    trainer = write_shards_in_turn(run, lambda name: (out / "run" / name).exists())
    next(trainer)
    sender = ptx.send(run)
    receiver = ptx.receive(sender.code, "-o", out)
    list(trainer)
    receiver.finish()
    sender.finish()
    assert_same(run, out / "run")


def test_shards_that_are_written_in_turn_all_reach_a_bucket(user, gcs, tmp_path, out):
    run = tmp_path / "run"
    trainer = write_shards_in_turn(run, lambda name: f"backup/run/{name}" in gcs.store.objects)
    next(trainer)
    sender = user.send(run, URL)
    list(trainer)
    sender.finish()
    user.receive(URL + "/run", "-o", out).finish()
    assert_same(run, out / "run")


def test_a_receipt_that_is_cut_to_fit_hides_no_change(ptx, link, tmp_path, out):
    small = {f"{number:03}.{'skip' if number % 2 else 'keep'}": b"x" for number in range(400)}
    run = make_tree(tmp_path / "run", {**small, "model.pt": 50 * KB, "z": 2 * MB})
    held = link()
    held.hold_at(MB)
    sender = ptx.send(run)
    receiver = ptx.receive(sender.code, "-o", out, "--exclude", "*.skip", "--streams", 1, server=held.url)
    receiver.wait_for("file", path="run/model.pt")
    append(run / "model.pt", b"the rest")
    held.release()
    receiver.finish()
    sender.finish()
    assert_same(run / "model.pt", out / "run/model.pt")


@pytest.mark.parametrize(
    ("content", "age", "exit_code"),
    [(50 * KB, 0, 4), (torch_file(100 * KB)[: 50 * KB], 3600, 4), (50 * KB, 3600, 0), (torch_file(50 * KB), 0, 0)],
    ids=["fresh", "cut", "at rest", "whole"],
)
def test_without_a_confirmation_what_may_have_grown_is_named(ptx, link, tmp_path, out, content, age, exit_code):
    model = make_tree(tmp_path, {"model.pt": content}) / "model.pt"
    os.utime(model, (0, time.time() - age))
    bad = link()
    bad.silence_when = lambda _: (out / "model.pt").exists()
    sender = ptx.send(model)
    receiver = ptx.receive(sender.code, "-o", out, server=bad.url)
    receiver.wait_for("file", path="model.pt")
    sender.kill()
    reasons = [problem["reason"] for problem in receiver.finish(exit_code)["problems"]]
    assert [reason.split(":")[0] for reason in reasons] == (["it is unconfirmed"] if exit_code else [])


def test_a_plain_stream_names_what_grew_behind_it(ptx, relay, link, tmp_path, out):  # noqa: F811
    run = make_tree(tmp_path / "run", {"a.pt": 50 * KB, "z": 24 * MB})
    held = link()
    held.hold_at(MB)
    sender = ptx.send(run, f"{held.url}/{tmp_path.name}", "--stall-timeout", 30)
    receiver = ptx.receive(f"{relay.url}/{tmp_path.name}", "-o", out, "--stall-timeout", 30)
    held.wait_for_bytes(MB)
    append(run / "a.pt", b"the rest")
    held.release()
    receiver.finish()
    sender.finish(4)
    assert problems(sender) == {"run/a.pt": "undelivered"}


def test_a_broken_file_at_rest_is_sent_with_a_warning(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"last.pt": torch_file(KB)[:500]})
    os.utime(run / "last.pt", (0, 0))
    sender = ptx.send(run)
    ptx.receive(sender.code, "-o", out).finish()
    sender.finish()
    assert_same(run, out / "run")
    assert notices(sender, "warning") == ["'run/last.pt' was sent as it is, but it is cut short"]


def test_ctrl_c_leaves_no_marker_without_its_files(ptx, link, tmp_path, out):
    run = make_tree(tmp_path / "run", {**trainer_checkpoint(1, 10 * KB), "checkpoint-1/vocabulary": 4 * MB})
    held = link()
    held.hold_at(2 * MB)
    sender = ptx.send(run)
    receiver = ptx.receive(sender.code, "-o", out, "--streams", 1, server=held.url)
    held.wait_for_bytes(2 * MB)
    receiver.wait_for("file", path="run/checkpoint-1/model.safetensors")
    receiver.signal(signal.SIGINT)
    receiver.finish(130)
    assert not (out / "run" / MARKER).exists()


@pytest.mark.linux
@pytest.mark.parametrize("how", ["code", "archive"])
@pytest.mark.parametrize("before", ["nothing", "another save", "another save with this marker"])
def test_at_no_moment_is_a_marker_beside_files_of_another_save(ptx, tmp_path, out, how, before):
    new, old = trainer_checkpoint(1, 10 * KB, "new"), trainer_checkpoint(1, 10 * KB, "old")
    if before == "another save with this marker":
        old[MARKER] = new[MARKER]
    source = run = make_tree(tmp_path / "run", new)
    if how == "archive":
        source = tmp_path / "run.tar"
        subprocess.run(["tar", "-cf", source, "-C", tmp_path, "run"], check=True)
    make_tree(out / "run", {} if before == "nothing" else old)
    model, disk = DiskModel(out), Shim(tmp_path, out, journal=True)

    ptx.receive(ptx.send(source).code, "-o", out, "--overwrite", "--extract", env=disk.env).finish()

    assert_same(run, out / "run")
    for _ in model.replay(disk.journal):
        for tree in [model.tree(), *model.after_power_cut()]:
            found = {name: tree.get(f"run/{name}") for name in new}
            assert found[MARKER] is None or found in (old, new)


def test_a_marker_stays_behind_with_a_file_that_cannot_be_read(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, KB))
    (run / "checkpoint-1/optimizer.pt").chmod(0)
    receiver = ptx.receive(ptx.send(run, under=UNPRIVILEGED).code, "-o", out)
    receiver.finish(4)
    assert sorted(problems(receiver)) == ["run/checkpoint-1/optimizer.pt", f"run/{MARKER}"]
    assert (out / "run/checkpoint-1/model.safetensors").exists()
    assert not (out / "run" / MARKER).exists()


def test_a_marker_goes_up_after_its_files(user, gcs, tmp_path):
    files = trainer_checkpoint(1, MB)
    present = []
    gcs.intercept = on_nth("small", [0], lambda _: present.extend(gcs.store.objects), MARKER)
    user.send(make_tree(tmp_path / "run", files), URL).finish()
    assert {f"backup/run/{name}" for name in files} - {*present} == {f"backup/run/{MARKER}"}


def test_a_marker_is_last_in_a_plain_archive(ptx, relay, tmp_path, out):  # noqa: F811
    url = f"{relay.url}/{tmp_path.name}"
    ptx.send(make_tree(tmp_path / "run", trainer_checkpoint(1, KB)), url)
    ptx.receive(url, "-o", out).finish()
    names = subprocess.run(
        ["tar", "-tf", out / "run.tar.gz"], check=True, capture_output=True, text=True
    ).stdout.split()
    assert names[-1] == f"run/{MARKER}"


@pytest.mark.linux
@pytest.mark.parametrize("nth", [1, 2])
def test_a_write_that_fails_in_a_shared_sync_fails_the_transfer(ptx, tmp_path, out, nth):
    """The system reports such a failure once, so a second sync would hide it."""
    run = make_tree(tmp_path / "run", {f"checkpoint-1/{number}": b"x" for number in range(40)})
    disk = Shim(tmp_path, out, fail("syncfs", errno.EIO, first=nth, times=1))
    sender = ptx.send(run, "--watch", "--settle", 0, "--ready-file", "none", "--remove-sent", "--keep-last", 0)
    receiver = ptx.receive(sender.code, "-o", out, env=disk.env)
    if shares_syncs(tmp_path):
        assert os.strerror(errno.EIO) in receiver.finish(1)["message"]
        assert len(os.listdir(run / "checkpoint-1")) == 40
    else:
        sender.wait_for("file", status="removed")
        assert not disk.hits
