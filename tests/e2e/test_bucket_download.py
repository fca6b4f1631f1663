"""Downloads from the strict mock, of what ptx uploaded and of what other tools did."""

import gzip
import os
import random
import shutil
import stat

import pytest

from tests.support.buckets import COMMITS, MANIFEST, URL, flip_a_bit, on_nth, problem_codes, problems, through
from tests.support.gcs_mock import Response, error_response
from tests.support.trees import KB, MB, assert_same, make_tree, snapshot
from tests.support.web import LOGIN_PAGE

RUN = URL + "/run"
BIG = "backup/run/big.bin"
UNFINISHED = "unfinished_upload"


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"big.bin": 6 * MB, "sub/small.txt": b"hello"})


@pytest.fixture(params=["uploaded by ptx", "foreign"])
def stored(request, user, gcs, run):
    """`run`, in the bucket with a manifest or without."""
    gcs.page_size = 2
    user.send(run, URL).finish()
    if request.param == "foreign":
        for item in gcs.store.starting_with("backup/.ptx/"):
            del gcs.store.objects[item.name]
    return run


def kill_midway(start, proxy):
    proxy.hold_at(4 * MB)
    receiver = start()
    proxy.wait_for_bytes(4 * MB)
    receiver.wait_for("progress", lambda event: event["bytes_done"] >= MB)
    receiver.kill()


@pytest.mark.parametrize("stored", ["foreign"], indirect=True)
def test_part_of_another_tools_folder(user, stored, out):
    for part in "sub", "big.bin":
        user.receive(f"{RUN}/{part}", "-o", out).finish()
        assert_same(stored / part, out / part, metadata=True)
    assert sorted(os.listdir(out)) == ["big.bin", "sub"]
    assert "gcloud storage ls gs://bkt" in user.receive(URL + "/ru", "-o", out).finish(1)["message"]


def test_a_whole_bucket_arrives_under_its_name(user, stored, out):
    user.receive("gs://bkt", "-o", out).finish()
    assert_same(stored, out / "bkt/backup/run")


def test_filters_dry_run_and_verify(user, gcs, stored, out):
    user.receive(RUN, "-o", out, "--dry-run").finish()
    assert not out.exists()
    assert user.receive(RUN, "-o", out, "--exclude", "*.bin").finish()["bytes_moved"] == 5
    assert list(problems(user.verify(RUN, "-o", out).finish(4))) == ["run/big.bin"]
    user.receive(RUN, "-o", out).finish()

    gcs.log.clear()
    user.verify(RUN, "-o", out).finish()
    (out / "run/big.bin").write_bytes(flip_a_bit((stored / "big.bin").read_bytes(), 3 * MB))
    assert list(problems(user.verify(RUN, "-o", out).finish(4))) == ["run/big.bin"]
    assert ("media", BIG) not in {entry[:2] for entry in gcs.log}


def test_it_gets_through_resets(user, gcs, link, stored, out):
    bad = link(gcs.url, reset_every_bytes=2 * MB)
    user.receive(RUN, "-o", out, env=through(bad)).finish()
    assert_same(stored, out / "run")
    assert bad.resets >= 2


def test_it_resumes_after_kill_9(user, gcs, link, stored, out):
    bad = link(gcs.url, rate=8 * MB)
    kill_midway(lambda: user.receive(RUN, "-o", out, env=through(bad)), bad)
    assert user.receive(RUN, "-o", out).finish()["bytes_moved"] <= 5 * MB + 5
    assert_same(stored, out / "run")


def test_a_flipped_bit_is_repaired(user, gcs, stored, out):
    def damage(request):
        response = gcs.serve(request)
        return Response(response.status, flip_a_bit(response.body, 7), response.headers)

    gcs.intercept = on_nth("media", [0], damage, "big.bin")
    result = user.receive(RUN, "-o", out).finish()
    assert_same(stored, out / "run")
    if MANIFEST in gcs.store.objects:
        assert result["bytes_repaired"] == 256 * 1024


def test_a_damaged_commit_is_fetched_again(user, gcs, run, out):
    def damage(request):
        response = gcs.serve(request)
        return Response(response.status, flip_a_bit(response.body, 100), response.headers)

    user.send(run, URL).finish()
    gcs.intercept = on_nth("media", [0], damage, COMMITS)
    assert user.receive(RUN, "-o", out).finish()["bytes_repaired"] == 0
    assert_same(run, out / "run")
    reads = [name for kind, name, _ in gcs.log if kind == "media" and name.startswith(COMMITS)]
    assert len(reads) == len(set(reads)) + 1


def test_an_object_that_rots_is_never_published(user, gcs, stored, out):
    gcs.store.objects[BIG].data = flip_a_bit(gcs.store.objects[BIG].data, MB)
    assert list(problems(user.receive(RUN, "-o", out).finish(4))) == ["run/big.bin"]
    assert os.listdir(out / "run") == ["sub"]


@pytest.mark.parametrize("most_per_range", [0, 100 * KB])
def test_a_range_answered_whole_or_short(user, gcs, stored, out, most_per_range):
    gcs.most_per_range = most_per_range
    make_tree(out, {"run/big.bin": (stored / "big.bin").read_bytes()[: 2 * MB]})
    assert user.receive(RUN, "-o", out, "--overwrite").finish()["bytes_repaired"] == 0
    assert_same(stored, out / "run")


def test_a_range_from_the_wrong_place_is_not_used(user, gcs, stored, out):
    def shift(request):
        request.headers.replace_header("Range", f"bytes={6 * MB - 300 * KB}-")

    gcs.intercept = on_nth("media", [0], shift, "big.bin")
    assert user.receive(RUN, "-o", out).finish()["bytes_repaired"] == 0
    assert_same(stored, out / "run")


@pytest.mark.parametrize("kind", ["list", "stat", "media"])
def test_login_pages_and_passing_errors_are_waited_out(user, gcs, stored, out, kind):
    html = {"Content-Type": "text/html", "Location": gcs.url + "/login"}
    failures = [*(Response(status, LOGIN_PAGE, html) for status in (200, 302, 404, 511)), error_response(429)]
    gcs.intercept = on_nth(kind, range(len(failures)), lambda _: failures.pop())
    assert user.receive(RUN, "-o", out).finish()["bytes_repaired"] == 0
    assert not failures
    assert_same(stored, out / "run")


def test_a_login_page_as_long_as_the_object_is_not_taken_for_it(user, gcs, out):
    gcs.store.put("page", b"x" * len(LOGIN_PAGE))
    gcs.intercept = on_nth("media", [0], lambda _: Response(200, LOGIN_PAGE, {"Content-Type": "text/html"}))
    assert user.receive("gs://bkt/page", "-o", out).finish()["bytes_moved"] == len(LOGIN_PAGE)
    assert (out / "page").read_bytes() == b"x" * len(LOGIN_PAGE)


def test_begun_over_a_relay_and_finished_from_a_bucket(ptx, user, link, run, out):
    bad = link(rate=8 * MB)
    kill_midway(lambda: ptx.receive(ptx.send(run).code, "-o", out, server=bad.url), bad)
    user.send(run, URL).finish()
    assert user.receive(RUN, "-o", out).finish()["bytes_reused"] >= MB
    assert_same(run, out / "run")


def test_begun_from_a_bucket_and_finished_over_a_relay(ptx, user, gcs, link, stored, out):
    bad = link(gcs.url, rate=8 * MB)
    kill_midway(lambda: user.receive(RUN, "-o", out, env=through(bad)), bad)
    assert ptx.receive(ptx.send(stored).code, "-o", out).finish()["bytes_reused"] >= MB
    assert_same(stored, out / "run")


def test_an_unfinished_upload_is_named_and_never_exit_0(user, gcs, run, out):
    gcs.intercept = on_nth("start", [0], lambda _: error_response(403))
    (run / "big.bin").rename(run / "weights.bin")
    user.send(run, URL, "--streams", 1).finish(1)
    named = dict(problem_codes(user.receive(RUN, "-o", out).finish(4)))
    assert set(named) == {"run/weights.bin", "run/sub/small.txt", "run"}
    assert named["run/weights.bin"] == "not_uploaded"
    assert ("run", UNFINISHED) in problem_codes(user.receive(RUN, "-o", out, "--include", "small.txt").finish(4))
    user.verify(RUN, "-o", out).finish(4)

    user.send(run, URL).finish()
    user.receive(RUN, "-o", out).finish()
    assert_same(run, out / "run", metadata=True)


def test_an_upload_that_lacks_only_its_commit_is_unfinished(user, gcs, run, out):
    gcs.intercept = on_nth("small", [0], lambda _: error_response(403), COMMITS)
    user.send(run, URL).finish(1)
    for url in (RUN, URL, RUN + "/big.bin"):
        assert (url.rpartition("/")[2], UNFINISHED) in problem_codes(user.receive(url, "-o", out).finish(4))


def test_half_of_a_folder_that_the_source_lost_stays_named(user, gcs, tmp_path, out):
    run = make_tree(tmp_path / "run", {"step-1/a": b"a", "step-1/b": b"b"})
    gcs.intercept = on_nth("small", [0], lambda _: error_response(403), "step-1/b")
    user.send(run, URL, "--streams", 1).finish(1)
    shutil.rmtree(run / "step-1")
    user.send(make_tree(run, {"step-2/a": b"c"}), URL).finish()
    assert "run/step-1/b" in problems(user.receive(RUN, "-o", out).finish(4))
    assert (out / "run/step-2/a").read_bytes() == b"c"


def test_an_object_replaced_during_the_download_is_never_mixed(user, gcs, stored, out):
    newer = random.Random(1).randbytes(6 * MB)
    gcs.most_per_range = MB
    gcs.intercept = on_nth("media", [2], lambda _: gcs.store.put(BIG, newer), "big.bin")
    receiver = user.receive(RUN, "-o", out)
    if MANIFEST in gcs.store.objects:
        assert problem_codes(receiver.finish(4)) == [("run/big.bin", "object_changed")]
        assert not (out / "run/big.bin").exists()
    else:
        receiver.finish()
        assert (out / "run/big.bin").read_bytes() == newer


def test_foreign_pages_placeholders_and_attributes(user, gcs, tmp_path, out):
    files = {f"shard-{number}": b"%d" % number for number in range(7)}
    for name, data in {**files, "": b"", "hollow/": b"\n", "empty": b""}.items():
        gcs.store.put(f"data/{name}", data)
    gcs.store.put("data/tool", b"#!", {"goog-reserved-file-mtime": "1500000000", "goog-reserved-posix-mode": "4750"})
    gcs.store.put("data-not-this/x", b"x")
    gcs.page_size = 3
    user.receive("gs://bkt/data", "-o", out).finish()
    assert os.listdir(out) == ["data"]
    assert_same(make_tree(tmp_path / "data", {**files, "hollow": None, "empty": b"", "tool": b"#!"}), out / "data")
    tool, shard = (out / "data/tool").stat(), (out / "data/shard-0").stat()
    assert (stat.S_IMODE(tool.st_mode), tool.st_mtime) == (0o750, 1_500_000_000)
    assert (stat.S_IMODE(shard.st_mode), shard.st_mtime) == (0o644, 1_709_208_000)


def test_gzip_encoded_objects_arrive_unpacked(user, gcs, link, out):
    text = random.Random(0).randbytes(2 * MB).hex().encode()
    gcs.store.put("data/log.txt", gzip.compress(text, 1), encoding="gzip")
    gcs.store.put("data/empty.txt", gzip.compress(b""), encoding="gzip")
    gcs.store.put("data/archive.gz", gzip.compress(b"stays packed"))
    user.receive("gs://bkt/data", "-o", out, env=through(link(gcs.url, reset_every_bytes=1500 * KB))).finish()
    assert (out / "data/log.txt").read_bytes() == text
    assert (out / "data/empty.txt").read_bytes() == b""
    assert gzip.decompress((out / "data/archive.gz").read_bytes()) == b"stays packed"

    assert user.receive("gs://bkt/data", "-o", out).finish()["bytes_moved"] == 0
    (out / "data/log.txt").write_bytes(flip_a_bit(text, MB))
    assert list(problems(user.verify("gs://bkt/data", "-o", out).finish(4))) == ["data/log.txt"]


def test_gzip_streams_in_a_row_are_all_unpacked(user, gcs, out):
    gcs.store.put("log", gzip.compress(b"one ") + gzip.compress(b"two"), encoding="gzip")
    user.receive("gs://bkt/log", "-o", out).finish()
    assert (out / "log").read_bytes() == b"one two"


def test_odd_foreign_objects_are_named_and_the_rest_arrive(user, gcs, tmp_path):
    unsafe = ["../../escaped", "/absolute", "a/../../x", "./y", ".ptx-partial/z", "slash/", "d/" * 300 + "deep", "both"]
    for name in [*unsafe, "both/inner", "good", "forbidden"]:
        gcs.store.put(f"data/{name}", b"content")
    gcs.store.put("data/\x1b[2J/..", b"content")
    gcs.store.put("data/keyed", b"content").crc32c = None
    gcs.store.put("data/cut", gzip.compress(b"content")[:-3], encoding="gzip")
    gcs.intercept = on_nth("media", range(99), lambda _: error_response(403), "forbidden")
    jail = tmp_path / "jail"
    named = problems(user.receive("gs://bkt/data", "-o", jail / "a/out").finish(4))
    assert len(named) == len(unsafe) + 4
    assert not any("\x1b" in reason for reason in named.values())
    written = {path for path, what in snapshot(jail).items() if what != "folder" and ".ptx-partial/" not in path}
    assert written == {"a/out/data/both/inner", "a/out/data/good"}


def link_record(path, target):
    return bytes([len(path)]) + path + bytes([2, 0, 0, 0, 0, len(target)]) + target


def manifest_of(*records):
    return b"PTXM\x01" + bytes(17) + bytes([len(records)]) + b"".join(records)


@pytest.mark.parametrize(
    "manifest",
    [
        manifest_of(link_record(b"run/../../x", b"y")),
        manifest_of(link_record(b"/x", b"y")),
        manifest_of(link_record(b"run/.ptx-partial/x", b"y")),
        manifest_of(link_record(b"run/x", b"y"), link_record(b"run/x", b"z")),
        manifest_of(link_record(b"run/sub", b"../..")),
        b"PTXM\x01" + bytes(17) + b"\xff" * 9 + b"\x01",
        b"PTXM\x02",
        b"",
    ],
    ids=["dots", "absolute", "partial", "twice", "file beneath link", "huge count", "newer", "empty"],
)
def test_a_hostile_manifest_is_named_and_leads_nowhere(user, gcs, tmp_path, manifest):
    gcs.store.put(MANIFEST, manifest)
    gcs.store.put("backup/run/sub/file", b"content")
    jail = tmp_path / "jail"
    assert len(problems(user.receive(RUN, "-o", jail / "out").finish(4))) == 1
    assert [path for path, what in snapshot(jail).items() if what != "folder"] == ["out/run/sub/file"]


def test_a_dot_name_needs_a_chosen_folder(user, gcs, out):
    gcs.store.put("x/.bashrc", b"x")
    assert user.receive("gs://bkt/x/.bashrc").finish(1)["code"] == "hidden_name"
    assert not (user.home / ".bashrc").exists()
    user.receive("gs://bkt/x/.bashrc", "-o", out).finish()


def test_without_the_right_to_list_one_object_arrives_and_a_folder_is_refused(user, gcs, run, out):
    user.send(run, URL).finish()
    gcs.intercept = on_nth("list", range(99), lambda _: error_response(401))
    assert "cannot list" in user.receive(RUN, "-o", out).finish(1)["message"]
    user.receive(RUN + "/big.bin", "-o", out).finish()
    assert_same(run / "big.bin", out / "big.bin")
