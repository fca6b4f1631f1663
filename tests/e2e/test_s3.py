"""The S3 API against the mock: each provider's quirks, faults and credentials. tests/peers has a real server."""

import dataclasses
import shutil
import threading

import pytest

from tests.support.buckets import flip_a_bit, on_nth, problems
from tests.support.gcs_mock import HANG_UP, Response
from tests.support.models import trainer_checkpoint
from tests.support.s3_mock import ACCESS_KEY, PROVIDERS, SECRET_KEY, fault
from tests.support.trees import KB, MB, MIB, assert_same, make_tree
from tests.support.watching import finish

on_s3 = pytest.mark.parametrize("store", ["s3"], indirect=True)
on_each_provider = pytest.mark.parametrize("store", list(PROVIDERS), indirect=True)
LOGIN_PAGE = Response(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"large.bin": 16 * MIB, "a b+c": b"1", "x../y\\z": b"2", "sub/d": KB})


def assert_arrives(owner, store, run, out):
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")
    assert store.unfinished() == []


@on_each_provider
def test_a_restart_on_a_new_machine_keeps_what_the_provider_lets_it(owner, store, run, out):
    store.mock.intercept = on_nth("complete", [0], lambda _: fault(403, "AccessDenied"))
    owner.send(run, store.url).finish(1)
    quirks = store.mock.quirks
    if quirks.lists_uploads:
        shutil.rmtree(owner.home / ".local")
    moved = owner.send(run, store.url).finish()["bytes_moved"]
    assert moved == (0 if quirks.lists_parts and not quirks.opaque_etags else 16 * MIB)
    assert_arrives(owner, store, run, out)


class Meeting:
    """An intercept that answers none of these requests, each a kind and a part of a name, until all have come."""

    def __init__(self, *awaited, after=None):
        self.after = after
        self.awaited, self.all_here, self.gave_up = set(awaited), threading.Event(), False

    def __call__(self, request):
        name = request.name + request.query.get("prefix", "") + request.query.get("partNumber", "")
        if self.after and self.after[0] == request.kind and self.after[1] in name:
            self.after = None
        for kind, part in [] if self.after else list(self.awaited):
            if kind == request.kind and part in name:
                self.awaited.discard((kind, part))
                if not self.awaited:
                    self.all_here.set()
                self.gave_up |= not self.all_here.wait(20)


@on_s3
def test_requests_that_need_no_order_share_a_round_trip(owner, store, tmp_path, out):
    file = make_tree(tmp_path / "run", {"model.bin": 17 * MIB}) / "model.bin"

    def meet(*meetings):
        def intercept(request):
            for meeting in meetings:
                meeting(request)

        store.mock.log.clear()
        store.mock.intercept = intercept
        return lambda: [meeting.awaited for meeting in meetings if meeting.gave_up or meeting.awaited]

    missed = meet(
        Meeting(("stat", "model.bin.manifest"), ("stat", "backup.manifest"), ("list", "pending"), ("list", "commits")),
        Meeting(("small", "manifest"), ("small", "reserve"), ("small", "claim-")),
        Meeting(("start", "model.bin"), ("list", "pending"), after=("small", "claim-")),
        Meeting(("part", "model.bin4"), ("small", ".table")),
    )
    owner.send(file, store.url, "--stall-timeout", 60).finish()
    assert missed() == []
    assert (store.mock.count("uploads"), store.mock.count("delete")) == (0, 1)

    missed = meet(
        Meeting(("stat", "model.bin.manifest"), ("list", "model.bin.pending"), ("list", "model.bin/")),
        Meeting(("media", "manifest"), ("list", "model.bin.commits")),
    )
    owner.receive(f"{store.url}/model.bin", "-o", out, "--stall-timeout", 60).finish()
    assert missed() == []
    assert [kind for kind, name, _ in store.mock.log if name.endswith(".table")] == ["media"]


@on_s3
def test_an_upload_that_began_before_its_look_gives_way_to_what_that_shows(owner, store, tmp_path, out):
    ours, theirs = (make_tree(tmp_path / name, {"model.bin": size}) for name, size in (("a", 40 * MIB), ("b", KB)))
    claimed, has_part, raced = threading.Event(), threading.Event(), threading.Event()

    def race(request):
        if request.kind == "part":
            has_part.set()
        elif request.kind == "small" and "claim-" in request.name:
            claimed.set()
        elif request.kind == "list" and claimed.is_set() and not raced.is_set() and has_part.wait(20):
            raced.set()
            owner.send(theirs / "model.bin", store.url).finish()

    store.mock.intercept = race
    assert list(problems(owner.send(ours / "model.bin", store.url, "--stall-timeout", 60).finish(4))) == ["model.bin"]
    assert (raced.is_set(), store.mock.count("complete"), store.unfinished()) == (True, 0, [])
    owner.receive(f"{store.url}/model.bin", "-o", out).finish()
    assert (out / "model.bin").read_bytes() == (theirs / "model.bin").read_bytes()


@on_each_provider
def test_an_object_that_appears_during_an_upload_is_left_alone(owner, store, run):
    store.mock.intercept = on_nth("part", [0], lambda _: store.write("run/large.bin", b"theirs"))
    assert list(problems(owner.send(run, store.url).finish(4))) == ["run/large.bin"]
    assert store.read("run/large.bin") == b"theirs"
    assert store.unfinished() == []


@on_each_provider
def test_another_tools_object_arrives_as_one_version(owner, store, out):
    old, new = bytes(3 * MB), bytes([1]) * 3 * MB
    store.write("run/a", old)
    store.write("run/", b"")
    store.mock.intercept = on_nth("media", [1], lambda _: store.write("run/a", new))
    owner.receive(f"{store.url}/run", "-o", out, "--streams", 1).finish()
    assert (out / "run/a").read_bytes() in (old, new)


@on_s3
@pytest.mark.parametrize("kind", ["start", "part", "complete", "small", "list", "stat", "delete"])
def test_faults_are_outlasted(owner, store, run, out, kind):
    answers = iter([fault(503, "SlowDown"), fault(400, "RequestTimeout"), LOGIN_PAGE, Response(502), None])

    def answer(request):
        return next(answers) or (store.mock.serve(request) and HANG_UP)

    if kind == "stat":  # An answer to HEAD has no body to give its code in.
        answers = iter([Response(503), LOGIN_PAGE, Response(502), Response(500), None])
    store.mock.intercept = on_nth(kind, range(5), answer)
    owner.send(run, store.url).finish()
    assert store.mock.count(kind, 0) == 1
    assert_arrives(owner, store, run, out)


@on_s3
@pytest.mark.parametrize("body", [b"   " + fault(200, "InternalError").body, b"  <CompleteMultipartUploadResult><ET"])
def test_a_completion_that_fails_after_its_200_is_repeated(owner, store, run, out, body):
    store.mock.intercept = on_nth("complete", [0], lambda _: Response(200, body))
    assert owner.send(run, store.url).finish()["bytes_moved"] < 17 * MIB
    assert_arrives(owner, store, run, out)


@on_s3
def test_a_damaged_part_goes_again_and_an_expired_upload_starts_again(owner, store, run, out):
    def harm(request):
        request.body = flip_a_bit(request.body, 5)

    store.mock.intercept = on_nth("part", [0], harm)
    assert owner.send(run, store.url).finish()["bytes_repaired"] in (MIB, 5 * MIB)
    store.mock.intercept = on_nth("complete", [0], lambda _: store.mock.uploads.clear())
    owner.send(make_tree(run, {"other.bin": 6 * MIB}), store.url).finish()
    assert_arrives(owner, store, run, out)


@on_s3
def test_a_dead_watchs_half_checkpoint_gives_way(owner, store, tmp_path):
    old, new = trainer_checkpoint(1, KB), trainer_checkpoint(1, KB, seed=1)
    run = make_tree(tmp_path / "run", old)
    store.mock.intercept = on_nth("small", [0], lambda _: fault(403, "AccessDenied"), "trainer_state.json")
    owner.send(run, store.url, "--watch", "--settle", 0).finish(1)
    sender = owner.send(make_tree(run, new), store.url, "--watch", "--settle", 0)
    sender.wait_for("file")
    finish(sender)
    assert {name: store.read(f"run/{name}") for name in old} == new


@on_s3
def test_a_profile_with_a_session_token_and_an_endpoint_works(owner, store, run):
    store.mock.session_token = "token/+="
    keys = f"aws_access_key_id = {ACCESS_KEY}\r\naws_secret_access_key = {SECRET_KEY}\r\naws_session_token = token/+="
    files = {"credentials": f"[mine]\r\n{keys}", "config": f"[profile mine]\nendpoint_url = {store.server_url}/"}
    make_tree(owner.home / ".aws", {name: text.encode() for name, text in files.items()})
    owner.send(run, store.url, env={**dict.fromkeys(store.environment()), "AWS_PROFILE": "mine"}).finish()


@on_s3
@pytest.mark.parametrize(
    ("settings", "bucket", "advice"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "bkt", "Check the keys in the environment"),
        ({"AWS_SESSION_TOKEN": "wrong-secret"}, "bkt", "Check the keys in the environment"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "bkt", "No keys were found"),
        ({}, "other", "Check the bucket's name"),
    ],
)
def test_a_refusal_names_its_cause_and_no_key(owner, store, run, settings, bucket, advice):
    url = store.url.replace("bkt", bucket)
    for process in owner.send(run, url, "-v", env=settings), owner.receive(url, "-v", env=settings):
        error = process.finish(1)
        assert advice in error["message"]
        assert "not_found" not in error
        assert not any(key in process.stdout for key in (ACCESS_KEY, SECRET_KEY, "wrong-secret"))


@on_s3
def test_an_archived_object_is_named_with_the_way_to_restore_it(owner, store, out):
    store.write("run/a", b"1")
    store.mock.intercept = on_nth("media", range(9), lambda _: fault(403, "InvalidObjectState"))
    assert "restore-object" in problems(owner.receive(f"{store.url}/run", "-o", out).finish(4))["run/a"]


@on_s3
def test_an_upload_that_ends_in_a_conflict_starts_again(owner, store, run, out):
    def conflict(request):
        is_first = request.kind == "complete" and store.mock.count("start") == 1
        return fault(409, "ConditionalRequestConflict") if is_first else None

    store.mock.intercept = conflict
    owner.send(run, store.url).finish()
    assert (store.mock.count("start"), store.mock.count("complete", 409)) == (2, 1)
    assert_arrives(owner, store, run, out)


@on_s3
def test_a_directory_bucket_is_refused_by_name(owner, store, run):
    assert "not supported" in owner.send(run, "s3://mine--usw2-az1--x-s3/runs").finish(2)["message"]
    assert store.mock.log == []


@on_s3
def test_a_range_may_be_answered_with_200(owner, store, run, out):
    def as_rclone_does(request):
        return dataclasses.replace(store.mock.serve(request), status=200) if request.kind == "media" else None

    store.mock.intercept = as_rclone_does
    owner.send(run, store.url).finish()
    assert_arrives(owner, store, run, out)


@pytest.mark.parametrize("store", ["b2"], indirect=True)
def test_a_follower_outlasts_an_allowance_that_has_run_out(owner, store, tmp_path, out):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, KB))
    sender = owner.send(run, store.url, "--watch", "--settle", 0)
    sender.wait_for("file", path="run/checkpoint-1/trainer_state.json")
    follower = owner.receive(f"{store.url}/run", "-o", out)
    follower.wait_for("file", path="run/checkpoint-1/trainer_state.json")
    store.mock.intercept = on_nth("list", range(999), lambda _: fault(403, "AccessDenied"))
    follower.wait_for("notice", code="server_busy")
    store.mock.lift_intercept()
    make_tree(run, trainer_checkpoint(2, KB))
    finish(sender)
    follower.finish()
    assert_same(run, out / "run")
