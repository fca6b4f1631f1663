"""Empty things, links, special files, modes and times, and the largest sizes and counts."""

import os
import shutil
import socket
import stat
import tempfile
from pathlib import Path

import pytest

from tests.e2e.fixtures import notices, problems, relay, transfer  # noqa: F401
from tests.shim.model import read_tree
from tests.shim.shim import LIBRARY
from tests.support.platforms import UNPRIVILEGED
from tests.support.trees import MB, MIB, Link, assert_same, make_tree


@pytest.mark.parametrize(
    "tree",
    [{"a": 0, "m": 9000, "z": 0}, {"alone": 0}, {}, {"a/b/c": None}],
    ids=["first and last", "only file", "empty folder", "nested folders"],
)
def test_empty_things_arrive(ptx, tmp_path, out, tree):
    run = make_tree(tmp_path / "run", tree)
    transfer(ptx, run, out)
    assert_same(run, out / "run")
    assert os.listdir(out) == ["run"]


def test_an_empty_file_arrives_alone(ptx, tmp_path, out):
    transfer(ptx, make_tree(tmp_path, {"done": 0}) / "done", out)
    assert read_tree(out) == {"done": b""}


def test_sizes_around_a_chunk_arrive(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {str(size): size for size in (1, 4095, 4096, 4097, 8192)})
    transfer(ptx, run, out)
    assert_same(run, out / "run")


def test_links_are_kept_and_never_followed(ptx, tmp_path, out):
    links = {"last": Link("step/model.pt"), "best": Link("step"), "dangling": Link("gone"), "here": Link(".")}
    run = make_tree(tmp_path / "run", {"step/model.pt": 9000, "step/up": Link(".."), "loop": Link("loop"), **links})

    _, receiver = transfer(ptx, run, out)

    assert_same(run, out / "run")
    assert receiver.finish()["bytes"] == 9000


def test_an_absolute_link_into_the_tree_points_into_the_copy(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"step/model.pt": 10, "links/last": Link(str(tmp_path / "run/step/model.pt"))})
    transfer(ptx, run, out)
    assert os.readlink(out / "run/links/last") == "../step/model.pt"


def test_a_link_by_way_of_a_name_that_the_copy_lacks_works_in_the_copy(ptx, tmp_path, out):
    make_tree(
        tmp_path, {"exp-7/step/model.pt": 10, "exp-7/best": Link("../exp-7/step/model.pt"), "latest": Link("exp-7")}
    )
    transfer(ptx, tmp_path / "latest", out)
    assert os.readlink(out / "latest/best") == "step/model.pt"


def test_a_link_to_a_folder_that_is_sent_too_works_in_the_copy(ptx, tmp_path, out):
    make_tree(tmp_path, {"disk/scratch/a": b"a", "run/scratch": Link("../disk/scratch")})
    sender = ptx.send(tmp_path / "run", tmp_path / "disk/scratch")
    ptx.receive(sender.code, "-o", out).finish()
    sender.finish()
    assert (out / "run/scratch/a").read_bytes() == b"a"


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_including_a_link_brings_the_file_that_it_leads_to(ptx, tmp_path, out, end):
    links = {"model.safetensors": "../blobs/1", "README.md": "../blobs/2", "secret.safetensors": "../blobs/3"}
    blobs = {"blobs/1": Link("0"), "blobs/0": b"weights", "blobs/2": b"text", "blobs/3": b"secret"}
    hub = make_tree(tmp_path / "hub", {**blobs, **{f"main/{name}": Link(target) for name, target in links.items()}})
    flags = ["--include", "*.safetensors", "--exclude", "3"]
    sender = ptx.send(hub, *(flags if end == "sender" else []))

    ptx.receive(sender.code, "-o", out, *(flags if end == "receiver" else [])).finish()

    assert (out / "hub/main/model.safetensors").read_bytes() == b"weights"
    assert sorted(os.listdir(out / "hub/blobs")) == ["0", "1"]


def test_a_hugging_face_snapshot_arrives_as_files(ptx, tmp_path, out):
    hub = make_tree(tmp_path / "hub", {"blobs/h": b"{}", "snapshots/main/config.json": Link("../../blobs/h")})

    sender, _ = transfer(ptx, hub / "snapshots/main", out)

    assert read_tree(out) == {"main": None, "main/config.json": b"{}"}
    assert any("config.json" in note for note in notices(sender, "note"))


def make_socket(path):
    # A socket's address is too short for a test's folder.
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{short}/s")
        os.rename(f"{short}/s", path)


UNSENDABLE = {
    "fifo": os.mkfifo,
    "socket": make_socket,
    "notes.gdoc": lambda path: path.write_text("{}"),
    "unreadable": lambda path: path.touch(0o000),
    "unlistable": lambda path: path.mkdir(0o000),
    "link to a folder outside": lambda path: path.symlink_to(make_tree(path.parents[1] / "outside", {"secret": 1})),
}


@pytest.mark.parametrize("name", UNSENDABLE)
def test_what_cannot_be_sent_is_named(ptx, tmp_path, out, name):
    run = make_tree(tmp_path / "run", {"a": b"first", "z": b"last"})
    UNSENDABLE[name](run / name)

    ends = transfer(ptx, run, out, exit_code=4, sending={"under": UNPRIVILEGED})

    assert read_tree(out / "run") == {"a": b"first", "z": b"last"}
    for end in ends:
        assert problems(end) == {f"run/{name}": "undelivered"}
        assert end.finish(4)["problems"][0]["reason"]


@pytest.mark.linux
@pytest.mark.parametrize(
    ("link", "target", "is_sent"), [("theirs", "mine", False), ("theirs", "theirs", True), ("mine", "theirs", True)]
)
def test_another_users_link_gets_none_of_my_files(ptx, tmp_path, out, link, target, is_sent):
    outside = make_tree(tmp_path / "outside", {target: b"private"})
    run = make_tree(tmp_path / "run", {"a": b"first"})
    (run / link).symlink_to(outside / target)
    shared = {"env": {"LD_PRELOAD": LIBRARY.with_name("libowner_shim.so")}}

    transfer(ptx, run, out, exit_code=0 if is_sent else 4, sending=shared)

    assert read_tree(out / "run") == {"a": b"first"} | ({link: b"private"} if is_sent else {})


def test_a_folder_past_the_limit_of_depth_is_named(ptx, tmp_path, out):
    deepest = "run" + "/d" * 255
    make_tree(tmp_path, {f"{deepest}/too deep": 1, "run/a": b"first"})

    ends = transfer(ptx, tmp_path / "run", out, "--include", "a", exit_code=4)

    assert (out / "run/a").read_bytes() == b"first"
    for end in ends:
        assert problems(end) == {deepest: "undelivered"}
        assert "more than 256 folders deep" in end.finish(4)["problems"][0]["reason"]


def test_modes_and_times_are_kept_without_setuid(ptx, tmp_path, out):
    modes = {"run.sh": 0o755, "key": 0o600, "frozen": 0o444, "setuid": 0o4755, "locked/file": 0o644, "locked": 0o555}
    run = make_tree(tmp_path / "run", {name: 9000 for name in modes if name != "locked"})
    times = [1_700_000_000_123_456_000, 0, -86_400 * 10**9, 2**32 * 10**9, 10**9, 10**18]
    for (name, mode), mtime in zip(modes.items(), times, strict=True):
        (run / name).chmod(mode)
        os.utime(run / name, ns=(mtime, mtime))

    transfer(ptx, run, out, receiving={"under": UNPRIVILEGED})

    assert_same(run, out / "run")
    for name, mode in modes.items():
        copy = (out / "run" / name).stat()
        assert (name, stat.S_IMODE(copy.st_mode)) == (name, mode & 0o777)
        assert (name, copy.st_mtime_ns) == (name, (run / name).stat().st_mtime_ns)


@pytest.fixture
def memory_disk():
    """A folder on Linux's RAM disk if that has room, where the largest tests spare the real one."""
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 8 * 2**30
    with tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None) as folder:
        yield Path(folder)


def write_sparse(path, size, islands):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        for offset, data in islands.items():
            file.seek(offset)
            file.write(data)
        file.truncate(size)


def test_a_file_resumes_past_4_gib(ptx, memory_disk):
    # An offset that wraps at 2^31 or 2^32 lands on one of the earlier islands.
    held = {0: b"start", 2**31: b"middle", 2**32 - 4: b"seam"}
    source, copy = memory_disk / "model.bin", memory_disk / "out/model.bin"
    write_sparse(source, 2**32 + 1, {**held, 2**32: b"!"})
    write_sparse(copy, 2**32, held)

    sender = ptx.send(source)
    result = ptx.receive(sender.code, "-o", copy.parent).finish(timeout=300)

    sender.finish()
    assert result["bytes"] == 2**32 + 1
    assert result["bytes_moved"] < MB
    with source.open("rb") as expected, copy.open("rb") as actual:
        while block := expected.read(MIB):
            same = actual.read(MIB) == block
            assert same, f"the copy differs before offset {expected.tell()}"
        assert actual.read() == b""


def test_a_quarter_of_a_million_files_need_few_descriptors_and_requests(ptx, link, memory_disk):
    folders, files = 250, 1000
    for folder in range(folders):
        os.makedirs(f"{memory_disk}/run/{folder}")
        for file in range(files):
            with open(f"{memory_disk}/run/{folder}/{file}", "wb", buffering=0) as stream:
                stream.write(b"%d/%d" % (folder, file))
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"]
    counted = link(capture=True)

    # Without --json, which would give a line to each file.
    code = ptx.new_code()
    sender = ptx.start("send", memory_disk / "run", "--code", code, under=limited)
    receiver = ptx.start("receive", code, "-o", memory_disk / "out", "--server", counted.url, under=limited)
    receiver.finish(timeout=300)

    sender.finish()
    assert 0 < sum(stream.count(b"PUT /") for stream in counted.captured()) < folders * files / 100
    assert os.listdir(memory_disk / "out") == ["run"]
    for folder in range(folders):
        assert len(os.listdir(f"{memory_disk}/out/run/{folder}")) == files
        for file in range(files):
            with open(f"{memory_disk}/out/run/{folder}/{file}", "rb", buffering=0) as stream:
                assert stream.read() == b"%d/%d" % (folder, file)


@pytest.mark.linux
def test_holes_stay_holes_and_need_no_space(ptx, tmp_path):
    source = tmp_path / "sparse.bin"
    with source.open("wb") as file:
        file.truncate(300 * MB)
        for offset in (0, 200 * MB):
            file.seek(offset)
            file.write(os.urandom(MB))
    small = tmp_path / "small"
    small.mkdir()
    script = 'mount -t tmpfs -o size=8m none "$0" && "$@" && cmp "$0/sparse.bin" "$0/../sparse.bin"'
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, small]
    ptx.receive(ptx.send(source).code, "-o", small, under=under).finish()
