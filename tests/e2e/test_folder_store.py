"""What is particular to a folder as a store. tests/peers has real mounts."""

import errno
import os

import pytest

from tests.shim.shim import RENAMES, SYNCS, Shim, fail
from tests.support.buckets import flip_a_bit, problems
from tests.support.platforms import bytes_read
from tests.support.trees import MB, Link, assert_same, make_tree

pytestmark = pytest.mark.parametrize("store", ["folder"], indirect=True)


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"a": b"a", "sub/b": b"b"})


def test_the_copy_is_an_ordinary_folder(owner, store, run):
    owner.send(run, store.url, "-n").finish()
    assert not store.folder.exists()
    owner.send(run, store.url).finish()
    assert_same(run, store.folder / "run", metadata=True)


@pytest.mark.usefixtures("store")
def test_a_store_that_overlaps_its_source_is_refused(owner, run, tmp_path):
    (tmp_path / "alias").symlink_to(run / "sub")
    for folder in run, run / "new/deeper", tmp_path / "alias", tmp_path:
        assert "would overlap" in owner.send(run, f"file://{folder}").finish(2)["message"]
    assert sorted(path.name for path in run.rglob("*")) == ["a", "b", "sub"]


@pytest.mark.usefixtures("store")
def test_a_disk_that_is_not_mounted_is_neither_made_nor_taken_for_empty(owner, run, tmp_path):
    url = f"file://{tmp_path}/drive/MyDrive/backup"
    assert "Mount the disk" in owner.send(run, url).finish(1)["message"]
    assert "not_found" not in owner.receive(f"{url}/run").finish(1)
    assert not (tmp_path / "drive").exists()
    assert "three slashes" in owner.send(run, "file://backup").finish(2)["message"]


@pytest.mark.linux
@pytest.mark.usefixtures("store")
@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_new_machine_knows_a_bare_mount_point_by_its_place(owner, run, is_mounted):
    mount = "mount -t tmpfs none /mnt/nas &&" if is_mounted else ""
    script = f'mount -t tmpfs none /mnt && mkdir /mnt/nas && {mount} exec "$@"'
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    assert ("not_found" in owner.receive("file:///mnt/nas/runs/run", under=under).finish(1)) == is_mounted
    owner.send(run, "file:///mnt/nas/runs", under=under).finish(0 if is_mounted else 1)


def test_another_tools_folder_arrives_and_its_links_are_named(owner, store, out):
    make_tree(store.folder / "run", {"a": b"a", "empty": None, "link": Link("/etc")})
    assert list(problems(owner.receive(f"{store.url}/run", "-o", out).finish(4))) == ["run/link"]
    (store.folder / "run/link").unlink()
    assert_same(store.folder / "run", out / "run")


def test_a_folder_in_a_files_place_costs_only_that_file(owner, store, run):
    make_tree(store.folder / "run", {"a/theirs": b"x"})
    assert list(problems(owner.send(run, store.url, "--overwrite").finish(4))) == ["run/a"]
    assert store.users_names() == ["run/a/theirs", "run/sub/b"]
    assert store.unfinished() == []


@pytest.mark.linux
@pytest.mark.parametrize("calls", ["write", SYNCS, RENAMES])
def test_a_disk_that_fails_is_no_success_and_the_next_run_ends_identical(owner, store, run, tmp_path, out, calls):
    disk = Shim(tmp_path, store.folder.parent, fail(calls, errno.EIO))
    assert owner.send(run, store.url, env=disk.env).wait() in (1, 4)
    assert disk.hits
    owner.send(run, store.url).finish()
    assert store.unfinished() == []
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


@pytest.mark.linux
def test_sending_again_reads_each_side_once_and_still_finds_damage(owner, store, tmp_path):
    run = make_tree(tmp_path / "run", {"model.bin": 12 * MB})
    owner.send(run, store.url).finish()
    before = bytes_read()
    assert owner.send(run, store.url).finish()["bytes_moved"] == 0
    assert 24 * MB <= bytes_read() - before < 26 * MB

    stored = store.folder / "run/model.bin"
    status = stored.stat()
    stored.write_bytes(flip_a_bit(stored.read_bytes(), 12 * MB - 1))
    os.utime(stored, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert owner.send(run, store.url, "--overwrite").finish()["bytes_moved"] >= 12 * MB
    assert_same(run, store.folder / "run")
