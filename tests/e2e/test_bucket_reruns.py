"""What a second upload to the same prefix may replace, and what a receiver makes of one that went wrong."""

import json
import os
import shutil
import signal
import time

import pytest

from tests.support.buckets import COMMITS, URL, on_nth, problems
from tests.support.gcs_mock import error_response, json_response
from tests.support.trees import KB, assert_same, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import finish, wait_for_delivery

RUN = URL + "/run"
ALWAYS = range(9999)


def watch(user, run):
    time.sleep(0.15)
    return user.send(run, URL, "--watch", "--settle", 0.1)


def watch_until(user, run, path):
    sender = watch(user, run)
    sender.wait_for("file", path=path)
    return sender


def watch_until_sent(user, run, *flags, url=URL):
    sender = user.send(run, url, "--watch", "--settle", 0.1, *flags)
    wait_for_delivery(sender, time.time())
    return sender


def checkpoint(version):
    files = {"model.bin": b"model " + version, "optimizer.pt": b"optimizer " + version, "trainer_state.json": b"{}"}
    return {f"checkpoint-1/{name}": content for name, content in files.items()}


def block(gcs, name):
    gcs.intercept = on_nth("small", ALWAYS, lambda _: error_response(503), name)


def kill(sender, gcs):
    sender.kill()
    gcs.lift_intercept()


def kill_when_blocked(sender, gcs):
    wait_until(lambda: gcs.count("small", 503) + gcs.count("start", 503), "the blocked upload")
    kill(sender, gcs)


def kept_in(folder):
    """What has had to give up its name, by that name."""
    return {path.name.partition(".replaced-")[0]: path for path in folder.glob("*.replaced-*")}


def warnings(process):
    return "\n".join(event["text"] for event in process.events_of("notice", severity="warning"))


def test_a_failed_replacement_does_not_pass_for_a_whole_upload(user, gcs, tmp_path, out):
    run = make_tree(tmp_path / "run", {"a": b"a1", "b": b"b1"})
    user.send(run, URL).finish()
    make_tree(run, {"a": b"a, again", "b": b"b, again"})
    gcs.intercept = on_nth("small", [0], lambda _: (run / "b").unlink(), "/claim-")
    user.send(run, URL, "--overwrite", "--streams", 1).finish(4)
    problems = user.receive(RUN, "-o", out).finish(4)["problems"]
    assert [(problem["path"], problem["code"]) for problem in problems] == [("run", "unfinished_upload")]


def test_a_checkpoint_that_died_half_way_up_makes_way_for_its_successor(user, gcs, tmp_path, out):
    entries = {"model.bin": 300 * KB, "optimizer.pt": 1200 * KB, "trainer_state.json": b"{}"}
    make_tree(tmp_path / "vm1/run/checkpoint-1", entries, seed=1)
    gcs.intercept = on_nth("start", ALWAYS, lambda _: error_response(503), "optimizer.pt")
    kill_when_blocked(watch(user, tmp_path / "vm1/run"), gcs)

    second = make_tree(tmp_path / "vm2/run/checkpoint-1", entries, seed=2)
    sender = watch_until(user, tmp_path / "vm2/run", "run/checkpoint-1/optimizer.pt")
    sender.signal(signal.SIGINT)
    sender.finish()
    user.receive(RUN, "-o", out).finish()
    assert_same(second, out / "run/checkpoint-1")


def test_a_moved_prefix_keeps_its_results(user, gcs, tmp_path, out):
    finish(watch_until_sent(user, make_tree(tmp_path / "vm1/run", {**checkpoint(b"A"), "final.pt": b"A"})))
    for name in list(gcs.store.objects):
        old = gcs.store.objects.pop(name)
        gcs.store.put(name.replace("backup/", "moved/"), old.data, old.metadata)
    second = make_tree(tmp_path / "vm2/run", {**checkpoint(b"BB"), "final.pt": b"BB"})
    finish(watch_until_sent(user, second, url="gs://bkt/moved"))
    user.receive("gs://bkt/moved/run", "-o", out).finish()
    kept = kept_in(out / "run")
    assert (kept["checkpoint-1"] / "model.bin").read_bytes() == b"model A"
    assert kept["final.pt"].read_bytes() == b"A"


@pytest.mark.parametrize("watching", [True, False])
def test_a_checkpoint_stays_whole_until_its_replacement_is(user, gcs, tmp_path, out, watching):
    run = make_tree(tmp_path / "run", checkpoint(b"1"))
    sender = watch_until_sent(user, run) if watching else user.send(run, URL).finish()
    block(gcs, ".plain")
    make_tree(run, checkpoint(b"2"))
    kill_when_blocked(sender if watching else user.send(run, URL, "--overwrite"), gcs)
    user.receive(RUN, "--latest", "-o", out / "early").finish()
    assert_same(make_tree(tmp_path / "first", checkpoint(b"1")), out / "early/run")

    user.send(run, URL, "--overwrite").finish()
    user.receive(RUN, "-o", out).finish()
    assert_same(run, out / "run")


@pytest.mark.parametrize("ending", ["plain", "killed"])
def test_another_experiment_adds_nothing_to_a_checkpoint(user, gcs, tmp_path, out, ending):
    first = make_tree(tmp_path / "vm1/run", {"checkpoint-1/adapter.bin": b"A", "checkpoint-1/trainer_state.json": b"1"})
    finish(watch_until_sent(user, first))
    second = make_tree(tmp_path / "vm2/run", checkpoint(b"B"))
    if ending == "killed":
        block(gcs, "checkpoint-2/trainer_state.json")
        sender = user.send(make_tree(second, {"checkpoint-2/trainer_state.json": b"2"}), URL)
        kill_when_blocked(sender, gcs)
    else:
        user.send(second, URL).finish(4)
    user.receive(RUN + "/checkpoint-1", "-o", out).finish()
    assert_same(first / "checkpoint-1", out / "checkpoint-1")


@pytest.mark.parametrize("replacing", [True, False])
def test_a_file_that_was_cut_off_is_forgotten_only_on_request(user, gcs, tmp_path, out, replacing):
    run = make_tree(tmp_path / "run", {"a": b"a1", "b": b"b1"})
    if replacing:
        user.send(run, URL).finish()
        make_tree(run, {"a": b"a, again", "b": b"b, again"})
    block(gcs, ".plain" if replacing else "run/b")
    kill_when_blocked(user.send(run, URL, "--overwrite"), gcs)
    (run / "b").unlink()
    for flags, exit_code in ((["--overwrite"], 4), (["--exclude", "b"], 4), (["--overwrite", "--exclude", "b"], 0)):
        sender = user.send(run, URL, *flags)
        sender.finish()
        assert "'run/b'" in warnings(sender)
        user.receive(RUN, "-o", out).finish(exit_code)


def test_a_watch_on_a_new_machine_keeps_what_the_last_one_lost(user, gcs, tmp_path, out):
    block(gcs, "shard-2")
    kill_when_blocked(watch(user, make_tree(tmp_path / "vm1/run", {"shard-2": b"2"})), gcs)
    shutil.rmtree(user.home / ".local")
    sender = watch_until_sent(user, make_tree(tmp_path / "vm2/run", {"train.log": b"again"}))
    finish(sender)
    assert "'run/shard-2'" in warnings(sender)
    assert "run/shard-2" in problems(user.receive(RUN, "-o", out).finish(4))


def test_a_checkpoint_that_was_rotated_away_stays_named_until_it_is_given_up(user, gcs, tmp_path, out):
    run = make_tree(tmp_path / "run", {**checkpoint(b"1"), "train.log": b"step 1"})
    block(gcs, "optimizer.pt")
    kill_when_blocked(watch(user, run), gcs)
    shutil.rmtree(run / "checkpoint-1")
    user.send(run, URL, "--exclude", "checkpoint-*").finish()
    assert "run/checkpoint-1/optimizer.pt" in problems(user.receive(RUN, "-o", out).finish(4))

    user.send(run, URL, "--overwrite", "--exclude", "checkpoint-1").finish()
    assert gcs.store.starting_with("backup/run/checkpoint-1/") == []
    user.receive(RUN, "-o", out).finish()
    assert_same(run, out / "run")


def test_a_dead_watchs_committed_files_arrive_and_the_rest_are_named(user, gcs, tmp_path, out):
    block(gcs, "shard-2")
    sender = watch_until(user, make_tree(tmp_path / "run", {"shard-1": b"1"}), "run/shard-1")
    make_tree(tmp_path / "run", {"shard-2": b"2"})
    kill_when_blocked(sender, gcs)
    receiver = user.receive(RUN, "-o", out)
    assert "'run/shard-2'" in receiver.wait_for("notice", code="upload_awaited")["text"]
    receiver.wait_for("file", path="run/shard-1", status="delivered")
    assert (out / "run/shard-1").read_bytes() == b"1"


@pytest.mark.parametrize(("kind", "status"), [("small", 412), ("media", 404)])
def test_a_commit_that_is_refused_for_no_reason_is_an_error(user, gcs, tmp_path, kind, status):
    run = make_tree(tmp_path / "run", {"a": b"a"})
    user.send(run, URL).finish()
    gcs.intercept = on_nth(kind, ALWAYS, lambda _: error_response(status), COMMITS)
    assert "run this again" in user.send(make_tree(run, {"b": b"b"}), URL).finish(1)["message"]


def test_a_list_without_checksums_is_made_up_for(user, gcs, tmp_path, out):
    def list_without_checksums(request):
        page = json.loads(bytes(gcs._list(request).body))
        for item in page.get("items", []):
            del item["crc32c"]
        return json_response(page)

    gcs.intercept = lambda request: list_without_checksums(request) if request.kind == "list" else None
    run = make_tree(tmp_path / "run", {"a": b"a"})
    user.send(run, URL).finish()
    assert user.send(run, URL).finish()["bytes_moved"] == 0
    user.receive(RUN, "-o", out).finish()
    assert_same(run, out / "run")


def test_a_receiver_that_may_not_read_the_manifest_is_warned(user, gcs, tmp_path, out):
    user.send(make_tree(tmp_path / "run", {"a": b"a"}), URL).finish()
    gcs.intercept = lambda request: error_response(403) if request.name.endswith(".manifest") else None
    receiver = user.receive(RUN, "-o", out)
    receiver.finish()
    assert os.listdir(out / "run") == ["a"]
    assert receiver.events_of("notice", code="index_denied")
