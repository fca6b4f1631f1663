"""--extract, on archives from real tar programs and on damaged and hostile ones."""

import gzip
import os
import shutil
import stat
import subprocess
import tarfile
import uuid

import pytest

from tests.e2e.preload import preload
from tests.support.archives import AWKWARD_TREE, BSD_TAR, GNU_TAR, hard_link, member, symlink, tar_of
from tests.support.models import torch_file
from tests.support.trees import KB, MB, Link, assert_same, make_tree, snapshot


@pytest.fixture
def extract(ptx, relay, tmp_path, out):
    """Streams an archive's bytes into `out` with --extract, and returns the result once it has this exit code."""

    def run(archive, *flags, name="a.tar.gz", exit_code=0, into=("-o", out), **options):
        source = tmp_path / "sent" / name
        source.parent.mkdir(exist_ok=True)
        source.write_bytes(archive)
        url = f"{relay.url}/{uuid.uuid4().hex}"
        ptx.send(source, url)
        return ptx.receive(url, *into, "--extract", *flags, **options).finish(exit_code)

    return run


def pack(tar, folder, *arguments):
    environment = {**os.environ, "LC_ALL": "C.UTF-8", "COPYFILE_DISABLE": "1"}
    return subprocess.check_output([tar, "-C", folder, "-cf", "-", *arguments], env=environment)


def problems(result):
    return {problem["path"]: problem["status"] for problem in result["problems"]}


def assert_refused(result, out, words):
    assert problems(result) == {"a.tar.gz": "undelivered"}
    assert words in result["problems"][0]["reason"]
    assert os.listdir(out) == ["a.tar.gz"]


@pytest.mark.parametrize(
    ("tar", "flags", "name"),
    [
        (GNU_TAR, ["--format=gnu", "-z"], "a.tgz"),
        (GNU_TAR, ["--format=pax", "-z"], "a.tar.gz"),
        (BSD_TAR, ["--format=gnutar"], "A.TAR"),
        (BSD_TAR, ["--format=pax", "-z", "--exclude=cafe*"], "a.tar.gz"),
    ],
)
def test_archives_from_both_tars_open(extract, tmp_path, out, tar, flags, name):
    source = make_tree(tmp_path / "run", AWKWARD_TREE)
    if "--exclude=cafe*" in flags:  # bsdtar composes the names in a pax archive.
        (source / "cafe\u0301").unlink(missing_ok=True)
    os.link(source / "data.bin", source / "hard link")
    (source / "--help").chmod(0o555)
    os.utime(source / "empty folder", (0, 1_500_000_000))
    archive = pack(tar, tmp_path, *flags, "./run")
    extract(archive, name=name, env={"LC_ALL": "C.UTF-8"})
    assert_same(source, out / "run", metadata=True)
    assert (out / "run/empty folder").stat().st_mtime == 1_500_000_000
    assert sorted(os.listdir(out)) == [name, "run"]
    assert (out / name).read_bytes() == archive


# As Apple's does since macOS 14.
SUBSTITUTING_ICONV = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
void* iconv_open(const char* to, const char* from) {
  void* (*real)(const char*, const char*) = dlsym(RTLD_NEXT, "iconv_open");
  char lenient[100];
  snprintf(lenient, sizeof lenient, "%s//TRANSLIT", to);
  return real(lenient, from);
}
"""


@pytest.mark.linux
def test_names_keep_their_bytes_where_iconv_substitutes(extract, tmp_path, out):
    names = ["caf\u00e9", "cafe\u0301", "\u6a21\u578b", "\u6570\u636e", "\udcff", "\udcfe"]
    source = make_tree(tmp_path / "run", {**dict.fromkeys(names, 10), "link": Link(names[2])})
    extract(pack(GNU_TAR, tmp_path, "--format=pax", "run"), name="a.tar", env=preload(tmp_path, SUBSTITUTING_ICONV))
    assert_same(source, out / "run")


@pytest.mark.parametrize(("tar", "flags"), [(GNU_TAR, ["-S"]), (GNU_TAR, ["-S", "--format=pax"]), (BSD_TAR, [])])
def test_a_sparse_member_over_8_gib_keeps_its_holes(extract, tmp_path, out, tar, flags):
    marks = {4096: b"start", 2**33 + 5: b"past 8 GiB"}
    with (tmp_path / "huge").open("wb") as file:
        for offset, mark in marks.items():
            os.pwrite(file.fileno(), mark, offset)
        file.truncate(2**33 + MB)
    extract(pack(tar, tmp_path, *flags, "-z", "huge"))
    status = (out / "huge").stat()
    assert status.st_size == 2**33 + MB
    assert status.st_blocks * 512 < MB
    with (out / "huge").open("rb") as file:
        for offset, mark in marks.items():
            assert os.pread(file.fileno(), len(mark) + 2, offset - 1) == b"\0" + mark + b"\0"


def test_concatenated_gzip_members_and_archives_open(extract, out):
    first, second = tar_of(member("a", b"1" * 5000)), tar_of(member("b", b"2"))
    extract(gzip.compress(first[:1000]) + gzip.compress(b"") + gzip.compress(first[1000:]) + gzip.compress(second))
    assert [(out / name).read_bytes() for name in "ab"] == [b"1" * 5000, b"2"]


def test_an_appended_version_wins_and_a_hard_link_keeps_the_earlier_one(extract, out):
    extract(tar_of(member("a", b"old"), hard_link("b", "./a"), member("a", b"newer")))
    assert [(out / name).read_bytes() for name in "ab"] == [b"newer", b"old"]


SOUND = tar_of(member("first", b"1" * 2000), member("second", b"2" * 2000))
PACKED = gzip.compress(SOUND)
DAMAGED = {
    "cut gzip": (PACKED[: len(PACKED) // 2], "cut short"),
    "cut trailer": (PACKED[:-1], "cut short"),
    "wrong CRC": (PACKED[:-8] + bytes(4) + PACKED[-4:], "corrupt"),
    "cut later member": (PACKED + PACKED[:-3], "cut short"),
    "cut between files": (gzip.compress(SOUND[:2560]), "cut short"),
    "cut inside a file": (SOUND[:4000], "cut short"),
    "bad header": (SOUND[:2560] + b"X" + SOUND[2561:], "corrupt"),
    "not an archive": (b"just some text\n" * 100, "no tar archive"),
    "empty": (b"", "cut short"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_archive_publishes_nothing(extract, out, damage):
    archive, words = DAMAGED[damage]
    assert_refused(extract(archive, exit_code=4), out, words)


@pytest.mark.parametrize(
    "members",
    [
        lambda _: [member("../victim")],
        lambda _: [member("a/../../victim")],
        lambda victim: [member(str(victim))],
        lambda _: [member(".ptx-partial/lock")],
        lambda _: [member("d/" * 300 + "deep")],
        lambda victim: [symlink("up", victim.parent), member("up/victim")],
        lambda victim: [symlink("same", victim), member("same")],
        lambda victim: [hard_link("copy", victim)],
        lambda _: [hard_link("copy", "../victim")],
        lambda _: [hard_link("copy", "a.tar.gz")],
    ],
)
def test_an_archive_that_reaches_outside_publishes_nothing(extract, tmp_path, out, members):
    victim = make_tree(tmp_path, {"victim": b"safe"}) / "victim"
    archive = tar_of(member("harmless"), *members(victim))
    assert_refused(extract(archive, "--overwrite", exit_code=4), out, "refused the path")
    assert victim.read_bytes() == b"safe"


def test_nothing_is_written_through_a_link_that_was_there(extract, tmp_path, out):
    make_tree(tmp_path, {"elsewhere/f": b"safe", "out/d": Link("../elsewhere"), "out/f": Link("../elsewhere/f")})
    before = snapshot(tmp_path / "elsewhere")
    result = extract(tar_of(member("d/f", b"new"), member("f", b"new")), "--overwrite", exit_code=4)
    assert problems(result) == {"d/f": "different"}
    assert (out / "f").read_bytes() == b"new"
    assert snapshot(tmp_path / "elsewhere") == before


def test_a_hidden_name_needs_a_chosen_folder(extract, ptx, out):
    archive = tar_of(member("harmless"), member("./.ssh/config", b"x"))
    assert_refused(extract(archive, into=(), exit_code=4), ptx.home, "hidden name")
    extract(archive)
    assert (out / ".ssh/config").read_bytes() == b"x"


def test_the_attribute_file_of_a_mac_archive_does_not_stop_the_rest(extract, ptx):
    extract(tar_of(member("._run", b"x"), member("run/a", b"a")), into=())
    assert (ptx.home / "run/a").read_bytes() == b"a"
    assert not (ptx.home / "._run").exists()


def test_special_members_are_named_and_setuid_is_dropped(extract, out):
    members = [member("pipe", type=tarfile.FIFOTYPE), member("n" * 300), member("tool", b"x", mode=0o4755)]
    assert problems(extract(tar_of(*members), exit_code=4)) == {"pipe": "undelivered", "n" * 300: "undelivered"}
    assert sorted(os.listdir(out)) == ["a.tar.gz", "tool"]
    assert stat.S_IMODE((out / "tool").stat().st_mode) == 0o755


def test_a_repeat_changes_nothing_and_a_different_file_needs_overwrite(extract, tmp_path, out):
    source = make_tree(tmp_path / "run", {"a": 900 * KB, "b": 10, "l": Link("a"), **{f"s/{i}": 1 for i in range(40)}})
    archive = pack(GNU_TAR, tmp_path, "-z", "run")
    extract(archive)
    inode = (out / "run/b").stat().st_ino
    extract(archive)

    with (out / "run/a").open("r+b") as file:
        file.seek(800 * KB)
        file.write(b"edited")
    (out / "run/l").unlink()
    (out / "run/l").symlink_to("b")
    edited = snapshot(out)
    assert problems(extract(archive, exit_code=4)) == {"run/a": "different", "run/l": "different"}
    assert snapshot(out) == edited
    extract(archive, "--overwrite")
    assert_same(source, out / "run")
    assert (out / "run/b").stat().st_ino == inode


def test_a_save_that_replaces_another_sets_its_other_weights_aside(extract, out):
    def save(weights, time):
        files = {weights: torch_file(KB), "trainer_state.json": b'{"global_step": %d}' % time}
        return tar_of(*(member(f"checkpoint-5/{name}", content, mtime=time) for name, content in files.items()))

    extract(save("old.pt", 1000))
    extract(tar_of(member("checkpoint-5/first_shard.pt", torch_file(KB), mtime=2000)), "--overwrite")
    extract(save("second_shard.pt", 2000), "--overwrite")
    names = [name.partition("-")[0] for name in sorted(os.listdir(out / "checkpoint-5"))]
    assert names == ["first_shard.pt", "old.pt.replaced", "second_shard.pt", "trainer_state.json"]


def test_neither_the_archive_nor_a_folder_is_ever_replaced(extract, out):
    make_tree(out, {"folder/mine": b"kept"})
    archive = tar_of(member("a.tar.gz", b"x"), member("folder", b"x"))
    assert problems(extract(archive, "--overwrite", exit_code=4)) == {"a.tar.gz": "different", "folder": "different"}
    assert (out / "a.tar.gz").read_bytes() == archive
    assert (out / "folder/mine").read_bytes() == b"kept"


def test_filters_choose_members_even_through_a_hard_link(extract, out):
    archive = tar_of(member("run/a.pt", b"shared"), hard_link("run/b.pt", "run/a.pt"), member("run/notes"))
    extract(archive, "--include", "*.pt", "--exclude", "a.pt")
    assert os.listdir(out / "run") == ["b.pt"]
    assert (out / "run/b.pt").read_bytes() == b"shared"


@pytest.mark.parametrize(
    ("flags", "arrivals", "idle_globs"),
    [
        ("--include *.json", "a.json a.tgz b.json b.tar.aa b.tar.ab c.json", 0),
        ("--include *.json --exclude b.tar.*", "a.json a.tgz c.json", 0),
        ("--include a.tgz --include *.json", "a.json a.tgz c.json", 0),
        ("--include a.tgz --include notes", "a.bin a.json a.tgz notes", 0),
        ("--include a.tgz --include b.tar.*", "a.bin a.json a.tgz b.json b.tar.aa b.tar.ab", 0),
        ("--exclude *.bin", "a.json a.tgz b.json b.tar.aa b.tar.ab c.json notes", 0),
        ("--include *.jsno", "a.tgz b.tar.aa b.tar.ab", 1),
    ],
)
def test_filters_choose_members_of_a_stores_archives(ptx, tmp_path, out, flags, arrivals, idle_globs):
    packed, split = gzip.compress(tar_of(member("a.json"), member("a.bin"))), tar_of(member("b.json", bytes(9000)))
    files = {"a.tgz": packed, "b.tar.aa": split[:11000], "b.tar.ab": split[11000:], "c.json": 2, "notes": 2}
    store = make_tree(tmp_path / "run", files).as_uri()
    assert ptx.receive(store, "-o", out, "--extract", "--dry-run", *flags.split()).finish()["files"] > 0
    receiver = ptx.receive(store, "-o", out, "--extract", *flags.split())
    receiver.finish()
    assert sorted(os.listdir(out / "run")) == arrivals.split()
    assert [event.get("code") for event in receiver.events].count("no_effect") == idle_globs


def test_filters_choose_members_of_a_lone_file_sent_by_code(ptx, tmp_path, out):
    sender = ptx.send(make_tree(tmp_path, {"backup": PACKED}) / "backup")
    ptx.receive(sender.code, "-o", out, "--extract", "--include", "sec*").finish()
    assert sorted(os.listdir(out)) == ["backup", "second"]


def test_a_top_folder_with_no_name_is_the_destination(extract, tmp_path, out):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(make_tree(tmp_path / "run", {"sub/model": b"m"}), arcname="")
    extract((tmp_path / "a.tar").read_bytes(), name="a.tar")
    assert (out / "sub/model").read_bytes() == b"m"


def test_a_bomb_is_refused_before_anything_is_unpacked(extract, tmp_path, out):
    size = 64 * MB
    copies = 2 * shutil.disk_usage(tmp_path).free // size
    archive = tar_of(member("zeros", bytes(size)), *(hard_link(f"copy{i}", "zeros") for i in range(copies)))
    assert "not enough space" in extract(gzip.compress(archive, 1), exit_code=1)["message"]
    assert os.listdir(out) == ["a.tar.gz"]


def test_a_transfer_by_code_unpacks_each_archive_beside_itself(ptx, tmp_path, out):
    archives = {"good/a.tgz": PACKED, "bad/a.tar.gz": PACKED[:-1], "plain.gz": gzip.compress(b"no tar")}
    sender = ptx.send(make_tree(tmp_path / "run", archives))
    assert problems(ptx.receive(sender.code, "-o", out, "--extract").finish(4)) == {"run/bad/a.tar.gz": "undelivered"}
    assert sorted(os.listdir(out / "run")) == ["bad", "good", "plain.gz"]
    assert sorted(os.listdir(out / "run/good")) == ["a.tgz", "first", "second"]
    assert os.listdir(out / "run/bad") == ["a.tar.gz"]


def test_an_archive_from_a_bucket_is_unpacked(user, tmp_path, out):
    user.send(make_tree(tmp_path / "run", {"a.tgz": PACKED}), "gs://bkt/backup").finish()
    user.receive("gs://bkt/backup/run", "-o", out, "--extract", "--dry-run").finish()
    assert not out.exists()
    user.receive("gs://bkt/backup/run", "-o", out, "--extract").finish()
    assert sorted(os.listdir(out / "run")) == ["a.tgz", "first", "second"]


def test_an_archive_that_arrived_earlier_is_unpacked_too(ptx, tmp_path, out):
    make_tree(tmp_path, {"a.tar": SOUND, "out/a.tar": SOUND})
    sender = ptx.send(tmp_path / "a.tar")
    ptx.receive(sender.code, "-o", out, "--extract", "--include", "*.tar").finish()
    assert (out / "second").read_bytes() == b"2" * 2000


def test_overwrite_never_puts_a_cut_model_over_a_whole_one(extract, out):
    whole = torch_file(KB)
    make_tree(out, {"last.pt": whole})
    for name, content in {"a.tar": tar_of(member("last.pt", whole[:500])), "last.pt": whole[:500]}.items():
        [problem] = extract(content, "--overwrite", name=name, exit_code=4)["problems"]
        assert (problem["path"], problem["code"]) == ("last.pt", "cut_short")
        assert (out / "last.pt").read_bytes() == whole
