"""What the destination refuses is said early, with its true cause, and stops nothing else."""

import errno
import os
import shutil

import pytest

from tests.e2e.fixtures import SMALL_CHUNKS, problems, relay, transfer  # noqa: F401
from tests.shim.shim import RENAMES, Shim, fail
from tests.support.platforms import UNPRIVILEGED
from tests.support.trees import KB, MB, Link, assert_same, make_tree
from tests.support.watching import save_checkpoint


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"config.json": 100, "step/deep/model.pt": MB})


def reasons(result):
    return {problem["path"]: problem["reason"] for problem in result["problems"]}


def test_a_receiver_that_cannot_write_confirms_nothing_to_a_watch(ptx, tmp_path):
    run = make_tree(tmp_path / "drive/run", {})
    kept = save_checkpoint(run, 1)
    sender = ptx.send(run, "--watch", "--settle", 0, "--remove-sent", "--keep-last", 0)
    run.parent.chmod(0o555)

    error = ptx.receive(sender.code, "-o", run.parent, under=UNPRIVILEGED).finish(1)

    assert os.strerror(errno.EACCES) in error["message"]
    assert_same(kept, run / "checkpoint-1")


@pytest.mark.linux
def test_a_folder_name_that_the_disk_refuses_stops_no_other_file(ptx, run, tmp_path, out):
    make_tree(run, {"22:00/log": 10})
    disk = Shim(tmp_path, out, fail("mkdir,open,stat", errno.EINVAL, ending="22:00"))

    receiver = ptx.receive(ptx.send(run).code, "-o", out, env=disk.env)

    assert reasons(receiver.finish(4)).keys() == {"run/22:00", "run/22:00/log"}
    assert_same(run / "step", out / "run/step")


@pytest.mark.linux
@pytest.mark.parametrize("series", [[], ["--watch", "--settle", 0]], ids=["once", "watch"])
def test_a_link_that_fails_is_named_and_stops_no_data(ptx, tmp_path, out, series):
    run = make_tree(tmp_path / "run", {"checkpoint-1/best": Link("model.bin")})
    kept = save_checkpoint(run, 1)
    disk = Shim(tmp_path, out, fail("symlink", errno.EIO))

    receiver = ptx.receive(ptx.send(run, *series).code, "-o", out, env=disk.env)

    assert os.strerror(errno.EIO) in receiver.wait_for("file", path="run/checkpoint-1/best")["reason"]
    for name in os.listdir(kept):
        receiver.wait_for("file", path=f"run/checkpoint-1/{name}", status="delivered")
    assert_same(kept, out / "run/checkpoint-1")


@pytest.mark.parametrize("old", [None, b"old"], ids=["new", "replaced"])
def test_a_read_only_subfolder_is_named_before_its_files_move(ptx, run, out, old):
    make_tree(out, {"run/step/deep/model.pt": old} if old else {"run/step": None})
    (out / ("run/step/deep" if old else "run/step")).chmod(0o555)

    result = ptx.receive(ptx.send(run).code, "-o", out, "--overwrite", under=UNPRIVILEGED).finish(4)

    assert os.strerror(errno.EACCES) in reasons(result)["run/step/deep/model.pt"]
    assert result["bytes_moved"] < KB
    assert_same(run / "config.json", out / "run/config.json")


def test_a_subfolder_that_is_read_only_at_the_source_too_takes_new_files(ptx, run, out):
    make_tree(out, {"run/step": None})
    for top in (run, out / "run"):
        (top / "step").chmod(0o555)
    transfer(ptx, run, out, receiving={"under": UNPRIVILEGED})
    assert_same(run, out / "run")


@pytest.mark.linux
def test_a_mount_point_is_named_before_its_files_move(ptx, run, tmp_path, out):
    make_tree(out, {"run/step": None})
    disk = Shim(tmp_path, out / "run/step", fail(RENAMES, errno.EXDEV))

    result = ptx.receive(ptx.send(run).code, "-o", out, env=disk.env).finish(4)

    assert "another mount" in reasons(result)["run/step/deep/model.pt"]
    assert result["bytes_moved"] < KB
    assert_same(run / "config.json", out / "run/config.json")


@pytest.mark.linux
@pytest.mark.parametrize("size", [MB // 2, MB, 2 * MB])
def test_a_replacement_that_cannot_fit_is_not_fetched(ptx, link, run, tmp_path, out, size):
    make_tree(out, {"run/step/deep/model.pt": bytes(size)})
    disk = Shim(tmp_path, out, free_bytes=MB // 4)
    counted = link()

    error = ptx.receive(ptx.send(run).code, "-o", out, "--overwrite", server=counted.url, env=disk.env).finish(1)

    assert "not enough space" in error["message"]
    assert counted.bytes_total < 20 * KB


@pytest.mark.linux
@pytest.mark.parametrize("held", [100, 40_960, 41_000])
def test_a_shorter_file_needs_space_only_if_it_is_to_be_completed(ptx, run, tmp_path, out, held):
    model = "step/deep/model.pt"
    disk = Shim(tmp_path, out, free_bytes=MB // 4)
    code = ptx.send(run, *SMALL_CHUNKS).code

    make_tree(out / "run", {model: bytes(held)})
    receiver = ptx.receive(code, "-o", out, env=disk.env)
    receiver.finish(4)
    assert problems(receiver) == {f"run/{model}": "different"}
    assert_same(run / "config.json", out / "run/config.json")

    make_tree(out / "run", {model: (run / model).read_bytes()[:held]})
    assert "not enough space" in ptx.receive(code, "-o", out, env=disk.env).finish(1)["message"]


def test_a_claim_that_fails_gives_its_own_cause(ptx, run, out):
    shutil.copytree(run, out / "run")
    make_tree(out, {".ptx-partial": Link("run"), "run/config.json": bytes(100)})

    result = ptx.receive(ptx.send(run).code, "-o", out, "--overwrite").finish(4)

    assert ".ptx-partial" in reasons(result)["run/config.json"]


@pytest.mark.parametrize("below", ["", "/", "/models"])
def test_a_destination_behind_a_link_that_leads_nowhere(ptx, run, out, below):
    out.symlink_to("unplugged/disk")
    error = ptx.receive(ptx.send(run).code, "-o", f"{out}{below}").finish(1)
    assert f"'{out}' is a link that leads nowhere" in error["message"]
