"""A plain stream and its unpacking, on disks that fill, fail, fold names or lose power."""

import errno
import itertools
import os
import shutil
import signal
import tarfile
import uuid

import pytest

from tests.shim.model import DiskModel, lacking, misnamed, read_tree
from tests.shim.shim import RENAMES, SYNCS, Shim, fail, kill
from tests.support.archives import member, symlink, tar_of
from tests.support.trees import KB, MB, Link, make_tree

pytestmark = pytest.mark.linux

ARCHIVE = tar_of(member("run/a", b"new a"), member("run/deep/b", b"new b"), symlink("run/l", "a"))
BEFORE = {"run": None, "run/a": b"old a"}
AFTER = {"a.tar": ARCHIVE, "run": None, "run/a": b"new a", "run/deep": None, "run/deep/b": b"new b", "run/l": Link("a")}


@pytest.fixture
def receive(ptx, relay, tmp_path, out):
    """Starts to receive and unpack an archive's bytes in `out`, which is on `disk`."""

    def start(archive, disk):
        url = f"{relay.url}/{uuid.uuid4().hex}"
        ptx.send(make_tree(tmp_path / "sent", {"a.tar": archive}) / "a.tar", url)
        return ptx.receive(url, "-o", out, "--extract", "--overwrite", env=disk.env)

    return start


@pytest.mark.parametrize("rules", [[], [fail("syncfs", errno.ENOSYS)]], ids=["syncfs", "fsync"])
def test_a_power_cut_at_any_step_leaves_only_whole_files(receive, tmp_path, out, rules):
    files = {f"{i}/file": b"%d" % i for i in range(40)}
    archive = tar_of(member("run/a", b"new a"), *(member(name, content) for name, content in files.items()))
    after = {"a.tar": archive, "run/a": b"new a", **files, **{str(i): None for i in range(40)}}
    model = DiskModel(make_tree(out, BEFORE))
    disk = Shim(tmp_path, out, *rules, journal=True)
    receive(archive, disk).finish()
    for _ in model.replay(disk.journal):
        for tree in model.after_power_cut():
            assert misnamed(tree, BEFORE, after) == []
    for tree in model.after_power_cut():
        assert lacking(tree, after) == []


def test_a_second_run_finishes_what_a_kill_at_any_step_left(receive, tmp_path, out):
    for turn in itertools.count(1):
        shutil.rmtree(out, ignore_errors=True)
        make_tree(out, BEFORE)
        if (exit_code := receive(ARCHIVE, Shim(tmp_path, out, kill(f"{RENAMES},{SYNCS}", first=turn))).wait()) == 0:
            break
        assert exit_code == -signal.SIGKILL
        assert misnamed(read_tree(out), BEFORE, AFTER) == []
        receive(ARCHIVE, Shim(tmp_path, out)).finish()
        assert read_tree(out) == AFTER
    assert turn > 8


@pytest.mark.parametrize("ending", ["a.tar", "deep/b"])
@pytest.mark.parametrize("rule", [("write", errno.ENOSPC), (SYNCS, errno.EIO)], ids=["full", "failing"])
def test_a_disk_error_publishes_nothing_of_its_stage(receive, tmp_path, out, rule, ending):
    make_tree(out, BEFORE)
    error = receive(ARCHIVE, Shim(tmp_path, out, fail(*rule, ending=ending))).finish(1)
    assert os.strerror(rule[1]) in error["message"]
    assert read_tree(out) == (BEFORE if ending == "a.tar" else {**BEFORE, "a.tar": ARCHIVE})


def test_space_is_needed_for_all_members_at_once_and_for_none_on_a_repeat(receive, tmp_path, out):
    archive = tar_of(*(member(f"{i}", bytes([i]) * 100 * KB) for i in range(10)))
    make_tree(out, {"a.tar": archive})
    assert "not enough space" in receive(archive, Shim(tmp_path, out, free_bytes=MB // 2)).finish(1)["message"]
    assert os.listdir(out) == ["a.tar"]
    receive(archive, Shim(tmp_path, out, free_bytes=2 * MB)).finish()
    receive(archive, Shim(tmp_path, out, free_bytes=10 * KB)).finish()


@pytest.mark.parametrize("twins", [("Model.pt", "model.pt"), ("Best/model.pt", "best/model.pt")])
def test_twins_never_replace_each_other(receive, tmp_path, out, twins):
    archive = tar_of(*(member(name, name.encode()) for name in twins))
    for _ in range(2):
        result = receive(archive, Shim(tmp_path, out, fold_names=True)).finish(4)
        assert [problem["path"] for problem in result["problems"]] == [twins[1]]
        assert read_tree(out)[twins[0]] == twins[0].encode()


@pytest.mark.parametrize("mine", ["A.TAR", "run/A"])
def test_a_file_that_is_spelt_otherwise_is_kept(receive, tmp_path, out, mine):
    make_tree(out, {mine: b"mine"})
    result = receive(ARCHIVE, Shim(tmp_path, out, fold_names=True)).finish(4)
    assert [problem["path"] for problem in result["problems"]] == [mine.lower()]
    assert read_tree(out)[mine] == b"mine"


def test_a_folder_keeps_an_inherited_setgid_bit(receive, tmp_path, out):
    out.mkdir()
    out.chmod(0o2775)
    receive(tar_of(member("run", type=tarfile.DIRTYPE, mode=0o750)), Shim(tmp_path, out)).finish()
    assert (out / "run").stat().st_mode & 0o7777 == 0o2750
