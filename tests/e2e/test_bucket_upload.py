"""Uploads to the strict mock."""

import os
import stat
import time

import pytest

from tests.support.buckets import COMMITS, MANIFEST, URL, flip_a_bit, on_nth, problems, through
from tests.support.gcs_mock import HANG_UP, Response, error_response
from tests.support.gcs_store import GRANULE
from tests.support.trees import KB, MB, MIB, Link, assert_same, make_tree, write_random
from tests.support.web import LOGIN_PAGE

BIG = "backup/run/big.bin"


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"big.bin": 8 * MB, "small.txt": b"hello"})


def assert_stored(gcs, run):
    for path in run.iterdir():
        assert gcs.store.objects[f"backup/run/{path.name}"].data == path.read_bytes()


def saved_uploads(user):
    return list((user.home / ".local/state/ptx/uploads").glob("*"))


def kill_midway(user, link, gcs, run):
    """Returns the link, which the next run must use too, since a bookmark belongs to one server."""
    bad = link(gcs.url)
    bad.hold_at(5 * MB)
    sender = user.send(run, URL, env=through(bad))
    bad.wait_for_bytes(5 * MB)
    sender.kill()
    bad.reset()
    bad.release()
    return bad


def test_files_become_plain_objects_with_gsutils_keys(user, gcs, run):
    (run / "small.txt").chmod(0o640)
    os.utime(run / "small.txt", ns=(0, 1_600_000_000_999_999_999))
    sender = user.send(run, URL + "/")
    result = sender.finish()
    assert_stored(gcs, run)
    assert {name for name in gcs.store.objects if "/.ptx/" not in name} == {BIG, "backup/run/small.txt"}
    assert gcs.store.objects["backup/run/small.txt"].metadata == {
        "goog-reserved-file-mtime": "1600000000",
        "goog-reserved-posix-mode": "640",
    }
    assert sender.events_of("overview")[0]["command"] == "ptx receive gs://bkt/backup/run"
    assert (result["files"], result["bytes"], result["bytes_moved"]) == (2, 8 * MB + 5, 8 * MB + 5)
    assert [kind for kind, name, _ in gcs.log if name.endswith("small.txt")] == ["small"]
    assert not saved_uploads(user)


@pytest.mark.parametrize("size", [0, 1, MIB, MIB + 1, MIB + GRANULE, MIB + GRANULE + 1])
def test_sizes_at_the_protocols_edges(user, gcs, tmp_path, size):
    file = write_random(tmp_path / "model.pt", size)
    user.send(file, "gs://bkt", "--chunk-size", "12KiB").finish()
    assert gcs.store.objects["model.pt"].data == file.read_bytes()


def test_sending_again_writes_nothing(user, gcs, run):
    user.send(run, URL).finish()
    gcs.writers = "nobody"
    sender = user.send(run, URL)
    assert sender.finish()["bytes_reused"] == 8 * MB + 5
    assert len(sender.events_of("file", status="identical")) == 2


def test_an_object_that_appears_meanwhile_is_not_clobbered(user, gcs, run):
    gcs.intercept = on_nth("piece", [0], lambda _: gcs.store.put(BIG, b"theirs"))
    assert list(problems(user.send(run, URL).finish(4))) == ["run/big.bin"]
    assert gcs.store.objects[BIG].data == b"theirs"


def test_it_continues_from_a_short_308(user, gcs, run):
    gcs.most_per_piece = 3 * MB
    user.send(run, URL).finish()
    assert_stored(gcs, run)
    assert (gcs.count("start"), gcs.count("piece", 308), gcs.count("piece", 503)) == (1, 3, 0)


def test_a_gap_is_closed_from_the_servers_offset(user, gcs, run):
    def lose_stored_bytes(_):
        (upload,) = gcs.store.uploads.values()
        del upload.data[4 * GRANULE :]

    gcs.intercept = on_nth("piece", [1], lose_stored_bytes)
    user.send(run, URL).finish()
    assert_stored(gcs, run)
    assert (gcs.count("start"), gcs.count("piece", 503)) == (1, 1)


@pytest.mark.parametrize("keeps_cut_pieces", [True, False])
def test_it_gets_through_resets(user, gcs, link, run, keeps_cut_pieces):
    gcs.keeps_cut_pieces = keeps_cut_pieces
    bad = link(gcs.url, reset_every_bytes=3 * MB)
    user.send(run, URL, env=through(bad)).finish()
    assert_stored(gcs, run)
    assert bad.resets >= 2
    assert gcs.count("start") == 1


def test_it_resumes_after_kill_9(user, gcs, link, run):
    bad = kill_midway(user, link, gcs, run)
    (bookmark,) = saved_uploads(user)
    assert stat.S_IMODE(bookmark.stat().st_mode) == 0o600
    assert stat.S_IMODE(bookmark.parent.stat().st_mode) == 0o700
    status = (run / "big.bin").stat()
    (secret,) = gcs.store.uploads
    assert bookmark.read_text().splitlines() == [
        "ptx upload 1",
        f"{status.st_size} {status.st_mtime_ns} {stat.S_IMODE(status.st_mode)} 0",
        f"/upload/storage/v1/b/bkt/o?uploadType=resumable&upload_id={secret}",
    ]

    result = user.send(run, URL, env=through(bad)).finish()
    assert_stored(gcs, run)
    assert gcs.count("start") == 1
    assert result["bytes_reused"] > 0
    assert result["bytes_moved"] + result["bytes_reused"] == 8 * MB + 5
    assert not saved_uploads(user)


@pytest.mark.parametrize("change", ["expiry", "new time", "same time", "damaged bookmark"])
def test_it_starts_anew_when_the_upload_cannot_go_on(user, gcs, link, run, change):
    bad = kill_midway(user, link, gcs, run)
    before = (run / "big.bin").stat()
    if change == "expiry":
        gcs.store.uploads.clear()
    elif change == "damaged bookmark":
        saved_uploads(user)[0].write_bytes(b"\0" * 100)
    else:
        write_random(run / "big.bin", 8 * MB, seed="other")
    if change == "same time":
        os.utime(run / "big.bin", ns=(before.st_atime_ns, before.st_mtime_ns))
    user.send(run, URL, env=through(bad)).finish()
    assert_stored(gcs, run)
    assert gcs.count("start") == 2


def test_a_finished_upload_whose_object_is_gone_is_not_believed(user, gcs, link, run):
    bad = kill_midway(user, link, gcs, run)
    (upload,) = gcs.store.uploads.values()
    upload.result = gcs.store.put(BIG, (run / "big.bin").read_bytes())
    del gcs.store.objects[BIG]
    user.send(run, URL, env=through(bad)).finish()
    assert_stored(gcs, run)


def test_old_saved_uploads_are_swept(user, run):
    folder = make_tree(user.home / ".local/state/ptx/uploads", {"old": b"", "recent": b""})
    os.utime(folder / "old", (0, time.time() - 8 * 86400))
    user.send(run, URL).finish()
    assert saved_uploads(user) == [folder / "recent"]


def test_it_works_without_a_state_folder(user, gcs, run):
    sender = user.send(run, URL, env={"XDG_STATE_HOME": run / "small.txt"})
    sender.finish()
    assert_stored(gcs, run)
    assert "XDG_STATE_HOME" in sender.wait_for("notice", code="no_scratch_space")["text"]


@pytest.mark.parametrize("server_checks", [True, False])
@pytest.mark.parametrize(("kind", "name"), [("piece", "big.bin"), ("small", "medium.bin")])
def test_damage_on_the_way_is_never_left_in_the_bucket(user, gcs, run, kind, name, server_checks):
    def damage(request):
        request.body = flip_a_bit(request.body, 50 * KB)

    write_random(run / "medium.bin", 100 * KB)
    gcs.store.checks_crc = server_checks
    gcs.intercept = on_nth(kind, [0], damage, name)
    assert user.send(run, URL).finish()["bytes_repaired"] == (run / name).stat().st_size
    assert_stored(gcs, run)


def test_endless_damage_is_an_error_that_keeps_the_uri_secret(user, gcs, run):
    gcs.intercept = on_nth("piece", range(99), lambda request: error_response(400, f"bad {request.query}"))
    sender = user.send(run, URL, "-v")
    assert "status 400" in sender.finish(1)["message"]
    assert gcs.store.uploads
    assert not any(secret in sender.stdout + sender.stderr for secret in gcs.store.uploads)


@pytest.mark.parametrize("kind", ["list", "stat", "small", "start", "piece"])
def test_each_request_is_retried(user, gcs, run, kind):
    page = Response(200, LOGIN_PAGE, {"Content-Type": "text/html"})
    failures = [error_response(408), error_response(429), error_response(503), page, Response(404, LOGIN_PAGE)]
    gcs.intercept = on_nth(kind, range(len(failures)), lambda _: failures.pop())
    user.send(run, URL).finish()
    assert not failures
    assert len(gcs.store.uploads) == 1
    assert_stored(gcs, run)


@pytest.mark.parametrize(
    ("kind", "nth", "name"),
    [
        ("small", 0, "small.txt"),
        ("piece", 1, ""),
        ("small", 0, MANIFEST),
        ("small", 0, COMMITS),
        ("small", 1, "/claim-"),
    ],
)
def test_a_lost_answer_to_a_commit_is_no_failure(user, gcs, run, out, kind, nth, name):
    gcs.intercept = on_nth(kind, [nth], lambda request: gcs.serve(request) and HANG_UP, name)
    user.send(run, URL).finish()
    assert gcs.count(kind, 0) == 1
    user.receive(URL + "/run", "-o", out).finish()
    assert_same(run, out / "run")


def test_a_file_rewritten_midway_goes_up_as_one_version(user, gcs, run):
    gcs.most_per_piece = 3 * MB
    gcs.intercept = on_nth("piece", [0], lambda _: write_random(run / "big.bin", 8 * MB, seed="new"))
    user.send(run, URL).finish()
    assert_stored(gcs, run)
    assert gcs.count("piece", 200) == 1


def test_a_file_whose_writer_had_only_paused_goes_up_finished(user, gcs, run, out):
    make_tree(run, {"optimizer.pt": b"half"})

    def finish_writing(_):
        if "backup/run/optimizer.pt" in gcs.store.objects and not (run / "state.json").exists():
            make_tree(run, {"optimizer.pt": b"half and half", "state.json": b"{}"})

    gcs.intercept = finish_writing
    user.send(run, URL).finish()
    user.receive(f"{URL}/run", "-o", out).finish()
    assert (run / "state.json").exists()
    assert_same(run, out / "run")


def test_a_file_renamed_after_its_upload_spoils_nothing(user, gcs, run, out):
    def rename(_):
        if "backup/run/small.txt" in gcs.store.objects and (run / "small.txt").exists():
            (run / "small.txt").rename(run / "final.json")

    gcs.intercept = rename
    user.send(run, URL).finish()
    user.receive(f"{URL}/run", "-o", out).finish()
    assert (out / "run/final.json").read_bytes() == b"hello"


def test_two_senders_of_one_name_lose_none_of_each_others_records(user, gcs, tmp_path, out):
    ours, theirs = {"run/a": b"a", "run/la": Link("a")}, {"run/b": b"b", "run/lb": Link("b")}
    other = make_tree(tmp_path / "2", theirs) / "run"
    gcs.intercept = on_nth("small", [0], lambda _: user.send(other, URL).finish(), "run/a")
    user.send(make_tree(tmp_path / "1", ours) / "run", URL).finish()
    user.receive(URL, "-o", out).finish()
    assert_same(make_tree(tmp_path / "all", {**ours, **theirs}), out / "backup")


def test_a_retention_policy_lets_uploads_through_and_says_once_what_piles_up(user, gcs, run, out):
    gcs.store.retains = True
    user.send(run, URL).finish()
    user.send(make_tree(run, {"more": b"more"}), URL).finish()
    user.receive(URL + "/run", "-o", out).finish()
    assert_same(run, out / "run")
    sender = user.send(make_tree(run, {"more": b"other", "new": b"new"}), URL, "--overwrite")
    sender.finish()
    (warning,) = sender.events_of("notice", code="leftovers")
    assert "retention policy" in warning["text"]
    user.receive(URL + "/run", "-o", out / "later").finish()
    assert_same(run, out / "later/run")


def test_a_saved_upload_that_is_forbidden_starts_again(user, gcs, run):
    gcs.most_per_piece = 3 * MB
    gcs.intercept = on_nth("piece", [1], lambda _: error_response(403))
    user.send(run, URL).finish(1)
    (stale,) = gcs.store.uploads
    gcs.intercept = lambda request: error_response(403) if request.query.get("upload_id") == stale else None
    user.send(run, URL).finish()
    assert_stored(gcs, run)


@pytest.mark.parametrize("kind", ["start", "small"])
def test_a_410_at_the_start_of_an_upload_is_tried_again(user, gcs, run, kind):
    gcs.intercept = on_nth(kind, [0], lambda _: error_response(410), "backup/run/")
    user.send(run, URL).finish()
    assert gcs.count(kind, 410) == 1
    assert_stored(gcs, run)


@pytest.mark.parametrize("size", [1, 2 * MB])
def test_a_name_that_the_bucket_refuses_costs_only_that_file(user, gcs, run, size):
    refusal = error_response(400, "The folder name is too long")
    gcs.intercept = lambda request: refusal if request.kind in ("small", "start") and "/deep/" in request.name else None
    result = user.send(make_tree(run, {"deep/file": size}), URL).finish(4)
    assert list(problems(result)) == ["run/deep/file"]
    assert BIG in gcs.store.objects


def test_the_rate_limit_holds(user, tmp_path):
    run = make_tree(tmp_path / "run", {"a": 500 * KB, "b": 1500 * KB})
    assert user.send(run, URL, "--limit-rate", "2M").finish()["seconds"] > 0.7


@pytest.mark.parametrize("url", ["gs://", "gs://Bucket/x", "gs://../x", "gs://b?x=1", "gs://bkt/a\nb"])
def test_a_bad_url_is_refused_before_any_request(user, gcs, run, url):
    assert user.send(run, url).finish(2)["kind"] == "usage"
    assert not gcs.log
