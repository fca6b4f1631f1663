"""Which files --extract takes for archives: every format, under any name, whole or split."""

import io
import os
import pickle
import shutil
import struct
import subprocess
import uuid
import zipfile
import zlib

import pytest

from tests.e2e.fixtures import notices, problems, relay  # noqa: F401
from tests.support.archives import BSD_TAR, GNU_TAR, member, tar_of
from tests.support.trees import KB, Link, assert_same, make_tree

# Each packs the folder `run` to its standard output.
PACKERS = {
    "tar": f"{GNU_TAR} -cf - run",
    "tgz": f"{GNU_TAR} -cf - run | gzip",
    "tar.xz": f"{GNU_TAR} -cf - run | xz -0",
    "tar.bz2": f"{BSD_TAR} -cjf - run",
    "tar.zst": f"{GNU_TAR} -cf - run | zstd --long=28",
    "zip": "zip -qry made.zip run && cat made.zip",
    "zip64.zip": "zip -qry -fz made64.zip run && cat made64.zip",
    "streamed.zip": f"{BSD_TAR} -cf - --format zip run",
}
PART = 20 * KB


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"model.bin": 70 * KB, "logs/a": b"1", "empty": None, "link": Link("model.bin")})


@pytest.fixture
def pack(run):
    return lambda kind: subprocess.check_output(PACKERS[kind], shell=True, cwd=run.parent)


@pytest.fixture
def by_code(ptx, tmp_path, out):
    """Sends these files in one transfer, and returns the finished receiver."""

    def transfer(files, exit_code=0):
        folder = make_tree(tmp_path / uuid.uuid4().hex, files)
        sender = ptx.send(*(folder / name for name in files))
        receiver = ptx.receive(sender.code, "-o", out, "--extract")
        receiver.finish(exit_code, timeout=300)
        return receiver

    return transfer


@pytest.fixture
def by_curl(ptx, relay, out):  # noqa: F811
    """Uploads bytes with `curl -T` to a URL that ends in `name`, and returns the finished receiver."""

    def transfer(content, name="b", exit_code=0):
        url = f"{relay.url}/{uuid.uuid4().hex}/{name}"
        receiver = ptx.receive(url, "-o", out, "--extract")
        subprocess.run(
            ["curl", "-sS", "--noproxy", "*", "-T", "-", url], input=content, capture_output=True, check=True
        )
        receiver.finish(exit_code)
        return receiver

    return transfer


def zip_of(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parts_of(archive, prefix="run_p_"):
    starts = range(0, len(archive), PART)
    return {f"{prefix}a{letter}": archive[at : at + PART] for letter, at in zip("abcdefgh", starts, strict=False)}


def only_reason(receiver):
    [problem] = receiver.wait_for("result")["problems"]
    return problem["reason"]


TORCH = zip_of({"archive/data.pkl": b"x", "archive/data/0": b"weights", "archive/version": b"3"})


@pytest.mark.parametrize("kind", PACKERS)
def test_curl_to_a_path_that_says_nothing(by_curl, pack, run, out, kind):
    archive = pack(kind)
    assert "cut short" in only_reason(by_curl(archive[: len(archive) // 2], "cut", exit_code=4))
    assert os.listdir(out) == ["cut"]
    by_curl(archive)
    assert_same(run, out / "run")


@pytest.mark.parametrize("name", ["run.tar.xz", "run.zip", "RUN.TGZ", "run.2025-01-31", "run.gz"])
def test_content_decides_and_not_the_ending(by_code, pack, run, out, name):
    by_code({name: pack("tar.xz")})
    assert_same(run, out / "run")


def test_an_archive_with_the_name_of_its_folder_steps_aside(by_curl, pack, run, out):
    archive = pack("tgz")
    for _ in range(2):
        by_curl(archive, "run")
        assert_same(run, out / "run")
        assert sorted(os.listdir(out)) == ["run", "run.archive"]


def test_models_and_documents_are_left_alone(by_code, out):
    ordinary = zip_of({"inside": b"1"})
    files = {
        **{f"a.{ending}": ordinary for ending in ["pt", "bin", "ckpt", "keras", "npz", "whl", "docx"]},
        "a.nemo": tar_of(member("inside")),
        "model_best.pth.tar": TORCH,
        "checkpoint.tar": TORCH,
        "legacy.tar": pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2),
        "weights": TORCH,
        "arrays": zip_of({"a.npy": b"1"}),
        "notes": b"text",
    }
    assert any("nothing was unpacked" in text for text in notices(by_code(files), "warning"))
    assert sorted(os.listdir(out)) == sorted(files)


def test_every_route_says_that_nothing_was_unpacked(by_curl, user, tmp_path, out):
    user.send(make_tree(tmp_path / "sent", {"notes": b"text"}), "gs://bkt/x").finish()
    from_bucket = user.receive("gs://bkt/x/sent", "-o", out, "--extract")
    from_bucket.finish()
    for receiver, why in [(from_bucket, "no tar or zip"), (by_curl(TORCH), "is a model")]:
        [warning] = notices(receiver, "warning")
        assert "nothing was unpacked" in warning
        assert why in warning


def test_a_zip_from_windows_gets_folders_and_readable_files(by_code, out):
    entry = zipfile.ZipInfo("run\\caf\u00e9.txt")
    entry.create_system = 0
    without_mode = zipfile.ZipInfo("run/b")
    without_mode.external_attr = 1
    by_code({"a.zip": zip_of({entry: b"1", without_mode: b"2"})})
    assert {path.name: path.stat().st_mode & 0o600 for path in (out / "run").iterdir()} == {
        "caf\u00e9.txt": 0o600,
        "b": 0o600,
    }


def test_a_zip_in_a_windows_code_page_keeps_its_folders(by_code, out):
    # The second byte of the first Japanese letter is that of a backslash.
    japanese, korean = "\u8868\u793a".encode("cp932"), "\uc2e4\ud5d8".encode("cp949")
    archive = zip_of({"JJJJ\\a": b"1", "KKKK\\b": b"2"}).replace(b"JJJJ", japanese).replace(b"KKKK", korean)
    [warning] = by_code({"a.zip": archive}).events_of("notice", code="unknown_encoding")
    assert "CP932" in warning["text"]
    assert (out / os.fsdecode(japanese) / "a").read_bytes() == b"1"
    assert (out / os.fsdecode(korean) / "b").read_bytes() == b"2"


@pytest.mark.parametrize("kind", ["tgz", "tar.bz2", "zip"])
def test_stray_bytes_around_an_archive_are_noted(by_code, pack, run, out, kind):
    archive = b"<html>" + pack(kind) if kind == "zip" else pack(kind) + b"<html>"
    assert len(by_code({f"a.{kind}": archive}).events_of("notice", code="stray_bytes")) == 1
    assert_same(run, out / "run")


def test_endless_zeros_after_a_tar_are_refused(by_code, pack, out):
    gibibyte = subprocess.check_output(["zstd"], input=bytes(2**24)) * 64
    assert "no member" in only_reason(by_code({"a.tar.zst": pack("tar.zst") + gibibyte * 100}, exit_code=4))
    assert os.listdir(out) == ["a.tar.zst"]


def test_the_files_that_drive_leaves_beside_its_zips_are_named(by_code, out):
    zips = {f"run-20261226T143100Z-1-00{part}.zip": zip_of({f"run/{part}.json": b"{}"}) for part in (1, 3)}
    receiver = by_code({**zips, "optimizer-002.pt": TORCH, "step-1000.pt": TORCH}, exit_code=4)
    assert problems(receiver) == {"optimizer-002.pt": "undelivered"}
    assert "--base" in only_reason(receiver)
    assert sorted(os.listdir(out / "run")) == ["1.json", "3.json"]


def test_a_member_over_4_gib_in_a_zip_without_zip64_is_never_cut_to_its_listed_size(ptx, tmp_path, out):
    """As macOS writes it: each size is the low 32 bits of the true one. libarchive 3.8.9 refuses that."""
    piece, packer, checksum = bytes(2**24), zlib.compressobj(wbits=-15), 0
    data = (packer.compress(piece) + packer.flush(zlib.Z_FULL_FLUSH)) * 257 + packer.flush()
    for _ in range(257):
        checksum = zlib.crc32(piece, checksum)
    sizes = struct.pack("<3I", checksum, len(data), len(piece))
    common = struct.pack("<5H", 20, 8, 8, 0, 33)
    member = b"PK\3\4" + common + bytes(12) + b"\3\0\0\0big" + data + b"PK\7\x08" + sizes
    listed = b"PK\1\2\x15\3" + common + sizes + struct.pack("<5H2I", 3, 0, 0, 0, 0, 0o100644 << 16, 0) + b"big"
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(listed), len(member), 0)
    sender = ptx.send(make_tree(tmp_path / "sent", {"a.zip": member + listed + end}) / "a.zip")
    receiver = ptx.receive(sender.code, "-o", out, "--extract")
    if receiver.wait(timeout=300) == 0:
        assert (out / "big").stat().st_size == 257 * len(piece)
        (out / "big").unlink()
    else:
        assert "ditto -xk" in only_reason(receiver)
        assert "larger than the declared entry size" in only_reason(receiver)
        assert not (out / "big").exists()


SOUND_ZIP = zip_of({"first": b"1" * 100, "model.pt": TORCH, "last": b"3"})
BAD_ZIPS = {
    "flipped bit": (SOUND_ZIP.replace(b"1111", b"1101", 1), "corrupt"),
    "cut after a zip inside it": (SOUND_ZIP[: SOUND_ZIP.index(TORCH) + len(TORCH)], "cut short"),
    "path that leads out": (zip_of({"first": b"1", "../out": b"2"}), "refused the path"),
    "Deflate64": (zip_of({"a": b"1"}).replace(b"\x14\0\0\0\0\0", b"\x14\0\0\0\x09\0"), "7-Zip"),
    "another format": (b"7z\xbc\xaf\x27\x1c" + bytes(100), "does not unpack"),
}


@pytest.mark.parametrize("fault", BAD_ZIPS)
def test_a_bad_zip_publishes_nothing(by_code, out, fault):
    archive, words = BAD_ZIPS[fault]
    assert words in only_reason(by_code({"a.zip": archive}, exit_code=4))
    assert os.listdir(out) == ["a.zip"]


def test_a_zip_in_volumes_names_the_tool_for_it(by_code, run):
    subprocess.check_call("zip -q -s 64k set.zip run/model.bin", shell=True, cwd=run.parent)
    volumes = {name: (run.parent / name).read_bytes() for name in ("set.z01", "set.zip")}
    assert "`7z x`" in only_reason(by_code(volumes, exit_code=4))


def test_a_zip_with_a_password_says_so(by_code, run):
    archive = subprocess.check_output(
        "zip -q -P word locked.zip run/model.bin && cat locked.zip", shell=True, cwd=run.parent
    )
    assert "password" in only_reason(by_code({"a.zip": archive}, exit_code=4))


@pytest.mark.parametrize(
    ("kind", "prefix", "flags"),
    [
        ("tgz", "run_p_", []),
        ("tar", "x", []),
        ("zip", "run.zip.", ["-d", "-a", "3"]),
        ("tar.zst", "run.tar.zst.part-", ["-d"]),
        ("tar.bz2", "run", []),
        ("tar.xz", "run.", ["-a", "1"]),
    ],
)
def test_the_parts_that_split_makes_are_joined(by_code, pack, run, tmp_path, out, kind, prefix, flags):
    folder = make_tree(tmp_path / "parts", {})
    subprocess.run(["split", "-b", str(PART), *flags, "-", prefix], input=pack(kind), cwd=folder, check=True)
    parts = {path.name: path.read_bytes() for path in folder.iterdir()}
    by_code(parts)
    assert_same(run, out / "run")
    assert sorted(os.listdir(out)) == sorted([*parts, "run"])


@pytest.mark.parametrize("kind", ["tar", "tgz", "zip"])
@pytest.mark.parametrize("fault", ["missing", "short"])
def test_a_missing_or_short_part_is_named(by_code, pack, out, kind, fault):
    whole = parts_of(pack(kind))
    for name in ["run_p_aa", "run_p_ab", "run_p_ad"]:
        parts = {**whole, name: whole[name][: 5 * KB]}
        if fault == "missing":
            del parts[name]
        assert f"'{name}'" in only_reason(by_code(parts, exit_code=4))
        assert sorted(os.listdir(out)) == sorted(parts)
        shutil.rmtree(out)


def test_parts_that_come_one_by_one_are_unpacked_with_the_last(by_curl, pack, run, out):
    *earlier, (last, content) = parts_of(pack("tgz")).items()
    for (name, part), following in zip(earlier, ["run_p_ab", "run_p_ac", "run_p_ad"], strict=True):
        assert f"'{following}' is missing" in only_reason(by_curl(part, name, exit_code=4))
    by_curl(content, last)
    assert_same(run, out / "run")


def test_a_part_of_an_earlier_tar_is_never_mixed_in(by_code, pack, out):
    parts = parts_of(pack("tar"))
    make_tree(out, {"run_p_ab": bytes(len(parts.pop("run_p_ab")))})
    assert "'run_p_ab' did not come with this transfer" in only_reason(by_code(parts, exit_code=4))
    assert not (out / "run").exists()


def test_numbered_archives_that_are_whole_are_not_joined(by_code, out):
    shards = {f"shard-0{number}.tar": tar_of(member(f"file{number}", b"x")) for number in (0, 1, 3)}
    assert problems(by_code(shards)) == {}
    assert sorted(os.listdir(out)) == ["file0", "file1", "file3", *shards]


def test_a_watch_unpacks_once_the_last_part_has_come(ptx, pack, run, tmp_path, out):
    parts = parts_of(pack("tgz"))
    folder = make_tree(tmp_path / "parts", dict(list(parts.items())[:2]))
    sender = ptx.send("--watch", "--settle", 0.2, folder)
    receiver = ptx.receive(sender.code, "-o", out, "--extract")
    receiver.wait_for("file", path="parts/run_p_ab")
    for name in list(parts)[2:]:
        (tmp_path / name).write_bytes(parts[name])
        (tmp_path / name).rename(folder / name)
    receiver.wait_for("file", path="parts/run/model.bin")
    assert_same(run, out / "parts/run")
    assert not receiver.events_of("file", status="undelivered")
