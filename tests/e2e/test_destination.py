"""What the destination holds already is used where it helps, and never harmed."""

import errno
import os
import shutil

import pytest

from tests.e2e.fixtures import SMALL_CHUNKS, notices, problems, relay, transfer  # noqa: F401
from tests.shim.model import read_tree
from tests.shim.shim import Shim, delay, fail
from tests.support.platforms import UNPRIVILEGED
from tests.support.trees import KB, KIB, MB, Link, assert_same, make_tree

CHUNK = 4 * KIB


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"config.json": 100, "model.pt": MB, "z/optimizer.pt": 50 * KB})


def alter(path, *offsets):
    """Flips these bytes, and leaves the size and the mtime as they were."""
    before, data = path.stat(), bytearray(path.read_bytes())
    for offset in offsets:
        data[offset] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_identical_files_are_kept(ptx, run, out):
    shutil.copytree(run, out / "run")
    inode = (out / "run/model.pt").stat().st_ino

    _, receiver = transfer(ptx, run, out)

    assert receiver.finish()["bytes_moved"] == 0
    assert receiver.wait_for("file", path="run/model.pt")["status"] == "identical"
    assert (out / "run/model.pt").stat().st_ino == inode
    assert os.listdir(out) == ["run"]


@pytest.mark.parametrize("flags", [[], ["--overwrite"]], ids=["plain", "overwrite"])
def test_only_overwrite_gives_an_identical_file_its_mode_and_time(ptx, run, out, flags):
    shutil.copytree(run, out / "run")
    os.link(out / "run/model.pt", out / "backup.pt")
    before = (out / "run/model.pt").stat(), (out / "run/config.json").stat()
    for name in ("model.pt", "config.json"):
        (run / name).chmod(0o400)
        os.utime(run / name, (1e9, 1e9))

    transfer(ptx, run, out, *flags)

    after = (out / "backup.pt").stat(), (out / "run/config.json").stat()
    wanted = before[0], (run / "config.json").stat() if flags else before[1]
    assert [(s.st_mode, s.st_mtime_ns) for s in after] == [(s.st_mode, s.st_mtime_ns) for s in wanted]


@pytest.mark.linux
def test_new_folders_keep_an_inherited_setgid_bit(ptx, run, out):
    out.mkdir()
    out.chmod(0o2775)
    run.chmod(0o777)
    (run / "z").chmod(0o555)

    transfer(ptx, run, out)

    assert [(out / name).stat().st_mode & 0o7777 for name in ("run", "run/z")] == [0o2777, 0o2555]


@pytest.mark.linux
def test_a_recheck_shows_as_checking(ptx, run, tmp_path, out):
    shutil.copytree(run, out / "run")
    slow = Shim(tmp_path, out, delay("read", 0.01))

    _, receiver = transfer(ptx, run, out, receiving={"env": slow.env})

    midway = [event for event in receiver.events_of("progress") if 0 < event["bytes_done"] < MB]
    assert {event["activity"] for event in midway} == {"checking"}


@pytest.mark.parametrize("held", [0, 100, 200 * CHUNK, 200 * CHUNK + 100, MB - 1])
def test_a_download_that_was_cut_short_is_completed(ptx, run, out, held):
    make_tree(out, {"model.pt": (run / "model.pt").read_bytes()[:held]})

    _, receiver = transfer(ptx, run / "model.pt", out)

    assert_same(run / "model.pt", out / "model.pt")
    assert receiver.finish()["bytes_moved"] <= MB - held + 2 * CHUNK


def test_completing_a_file_spares_its_other_names(ptx, run, out):
    start = (run / "model.pt").read_bytes()[: MB // 2]
    make_tree(out, {"backup.pt": start})
    os.link(out / "backup.pt", out / "model.pt")

    transfer(ptx, run / "model.pt", out)

    assert_same(run / "model.pt", out / "model.pt")
    assert (out / "backup.pt").read_bytes() == start


def same_size_and_mtime(path):
    alter(path, 0, MB // 2)


def longer(path):
    path.write_bytes(path.read_bytes() + b"more")


def shorter_with_another_last_byte(path):
    os.truncate(path, MB - 5000)
    alter(path, -1)


DIFFERENCES = [same_size_and_mtime, longer, shorter_with_another_last_byte]


@pytest.mark.parametrize("change", DIFFERENCES)
def test_a_different_file_is_kept_and_named(ptx, run, out, change):
    mine = make_tree(out / "run", {}) / "model.pt"
    shutil.copy2(run / "model.pt", mine)
    change(mine)
    before = mine.read_bytes()
    sender = ptx.send(run, *SMALL_CHUNKS)

    receiver = ptx.receive(sender.code, "-o", out)

    assert "--overwrite" in receiver.finish(4)["problems"][0]["reason"]
    assert problems(receiver) == {"run/model.pt": "different"}
    assert read_tree(out / "run") == {**read_tree(run), "model.pt": before}

    # The sender has waited, so the advice can be followed at once.
    ptx.receive(sender.code, "-o", out, "--overwrite").finish()
    sender.finish()
    assert_same(run, out / "run")


@pytest.mark.parametrize("change", DIFFERENCES)
def test_overwrite_moves_only_what_differs_and_swaps_it_in(ptx, run, out, change):
    shutil.copytree(run, out / "run")
    change(out / "run/model.pt")
    before = (out / "run/model.pt").read_bytes()

    with (out / "run/model.pt").open("rb") as reader:
        _, receiver = transfer(ptx, run, out, "--overwrite")
        assert reader.read() == before

    assert_same(run, out / "run")
    assert receiver.finish()["bytes_moved"] <= 4 * CHUNK


@pytest.mark.parametrize("flags", [[], ["--overwrite"]], ids=["plain", "overwrite"])
def test_a_folder_in_the_way_stops_no_other_file(ptx, run, out, flags):
    make_tree(out, {"run/model.pt/mine": b"mine"})

    receiver = ptx.receive(ptx.send(run).code, "-o", out, *flags)

    receiver.finish(4)
    assert list(problems(receiver)) == ["run/model.pt"]
    assert read_tree(out / "run") == {**read_tree(run), "model.pt": None, "model.pt/mine": b"mine"}


@pytest.mark.parametrize("flags", [[], ["--overwrite"]], ids=["plain", "overwrite"])
def test_nothing_is_written_through_a_link(ptx, tmp_path, run, out, flags):
    elsewhere = make_tree(tmp_path / "elsewhere", {"model.pt": b""})
    make_tree(out / "run", {"model.pt": Link(str(elsewhere / "model.pt")), "z": Link(str(elsewhere))})

    receiver = ptx.receive(ptx.send(run).code, "-o", out, *flags)

    receiver.wait()
    assert read_tree(elsewhere) == {"model.pt": b""}
    assert_same(run / "config.json", out / "run/config.json")
    arrived = read_tree(out / "run")
    absent = {f"run/{name}" for name, content in read_tree(run).items() if content and arrived.get(name) != content}
    assert absent <= problems(receiver).keys()
    assert receiver.exit_code == (4 if absent else 0)


def test_a_file_that_appears_midway_is_not_replaced(ptx, link, run, out):
    held = link()
    held.hold_at(MB // 2)
    receiver = ptx.receive(ptx.send(run, *SMALL_CHUNKS).code, "-o", out, server=held.url)
    held.wait_for_bytes(MB // 2)

    make_tree(out, {"run/model.pt": b"mine"})
    held.release()

    receiver.finish(4)
    assert list(problems(receiver)) == ["run/model.pt"]
    assert read_tree(out / "run") == {**read_tree(run), "model.pt": b"mine"}

    _, receiver = transfer(ptx, run, out, "--overwrite")
    assert receiver.finish()["bytes_moved"] == 0
    assert_same(run, out / "run")
    assert os.listdir(out) == ["run"]


def test_a_second_run_moves_only_the_new_checkpoint(ptx, link, tmp_path, out):
    run = make_tree(tmp_path / "run", {"checkpoint-1/model.pt": 2 * MB, "checkpoint-1/optimizer.pt": 2 * MB})
    transfer(ptx, run, out)
    make_tree(run, {"checkpoint-2/model.pt": MB})
    counted = link()

    transfer(ptx, run, out, receiving={"server": counted.url})

    assert_same(run, out / "run")
    assert counted.bytes_total < 1.15 * MB


def test_what_the_source_lacks_is_left_alone(ptx, run, out):
    make_tree(out, {"run/mine": b"mine"})
    transfer(ptx, run, out, "--overwrite")
    assert read_tree(out / "run") == {**read_tree(run), "mine": b"mine"}


def check_refusal(ptx, link, run, tmp_path, out, cause, **receiving):
    """Both ends name the cause before any payload moves, and the code still works."""
    counted = link()
    sender = ptx.send(run)

    error = ptx.receive(sender.code, "-o", out, server=counted.url, **receiving).finish(1)

    assert error["kind"] == "storage"
    assert cause in error["message"]
    assert counted.bytes_total < 20 * KB
    assert cause in sender.wait_for("notice", code="receiver_blocked", timeout=20)["text"]
    ptx.receive(sender.code, "-o", tmp_path / "other").finish()
    sender.finish()
    assert_same(run, tmp_path / "other/run")


def test_a_folder_without_write_permission(ptx, link, run, tmp_path, out):
    out.mkdir(0o555)
    check_refusal(ptx, link, run, tmp_path, out, os.strerror(errno.EACCES), under=UNPRIVILEGED)


@pytest.mark.linux
def test_a_read_only_disk(ptx, link, run, tmp_path, out):
    out.mkdir()
    disk = Shim(tmp_path, out, fail("create,mkdir", errno.EROFS))
    check_refusal(ptx, link, run, tmp_path, out, os.strerror(errno.EROFS), env=disk.env)


@pytest.mark.linux
def test_a_disk_that_is_too_small(ptx, link, run, tmp_path, out):
    disk = Shim(tmp_path, out, free_bytes=MB // 2)
    check_refusal(ptx, link, run, tmp_path, out, "not enough space", env=disk.env)


@pytest.mark.linux
def test_only_what_is_missing_needs_space(ptx, run, tmp_path, out):
    shutil.copytree(run, out / "run", ignore=shutil.ignore_patterns("z"))
    transfer(ptx, run, out, receiving={"env": Shim(tmp_path, out, free_bytes=MB // 2).env})
    assert_same(run, out / "run")


def test_a_locked_subfolder_stops_no_other_file(ptx, run, out):
    make_tree(out, {"run/z": None})
    (out / "run/z").chmod(0o000)

    receiver = ptx.receive(ptx.send(run).code, "-o", out, under=UNPRIVILEGED)

    receiver.finish(4)
    assert "run/z/optimizer.pt" in problems(receiver)
    assert_same(run / "model.pt", out / "run/model.pt")


@pytest.mark.linux
@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOTSUP, errno.EACCES, errno.EROFS], ids=errno.errorcode.get)
@pytest.mark.parametrize("calls", ["chmod", "symlink", "flock", "chmod,utime,symlink,flock"])
def test_a_disk_that_lacks_a_feature_takes_the_data_with_one_warning(ptx, run, tmp_path, out, calls, error):
    make_tree(run, {"best": Link("model.pt"), "last": Link("model.pt")})
    disk = Shim(tmp_path, out, fail(calls, error), fail("rename_new", errno.EINVAL))

    _, receiver = transfer(ptx, run, out, receiving={"env": disk.env})

    links = ["best", "last"] if "symlink" in calls else []
    assert read_tree(out / "run") == {name: content for name, content in read_tree(run).items() if name not in links}
    assert len(notices(receiver, "warning")) == 1


def test_a_second_receiver_says_so_and_harms_nothing(ptx, link, run, out):
    held = link()
    held.hold_at(MB // 2)
    sender = ptx.send(run, *SMALL_CHUNKS)
    first = ptx.receive(sender.code, "-o", out, server=held.url)
    held.wait_for_bytes(MB // 2)

    # Twice, because the first to be turned away must leave the lock as it found it.
    for _ in range(2):
        assert "another ptx" in ptx.receive(sender.code, "-o", out).finish(1)["message"]
    held.release()

    first.finish()
    sender.finish()
    assert_same(run, out / "run")
    assert os.listdir(out) == ["run"]
