"""What works the same on every kind of store, where other tools can read and write the files too."""

import os
import signal
import time

import pytest

from tests.support.buckets import problem_codes
from tests.support.trees import KB, Link, assert_same, make_tree
from tests.support.watching import SETTLE, finish, save_checkpoint, wait_for_delivery

MODEL = "run/checkpoint-1/model.bin"


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"a.bin": 10 * KB, "sub/small.txt": b"hello"})


def watch_until_sent(owner, store, run, *flags):
    sender = owner.send(run, store.url, "--watch", "--settle", SETTLE, *flags)
    wait_for_delivery(sender, time.time())
    return sender


def statuses(process):
    process.finish()
    return {event["path"]: event["status"] for event in process.events_of("file")}


def test_every_kind_of_entry_and_name_comes_back(owner, store, tmp_path, out):
    names = ["a+b", "a b", "%2F", "a#b", "x[1]", "a?b&c=d", "--help", "run-22:00:00/x", "日本語", 'q"']
    unholdable = ["a\nb", "a\\b", "Icon\r", ".ptx/run.manifest"]
    if os.uname().sysname == "Linux":
        names += ["caf\u00e9", "cafe\u0301"]
        unholdable += [os.fsdecode(b"\xff.pt"), "/".join(["n" * 250] * 5)]
    others = {"empty": b"", "hollow": None, "link": Link("a b"), "dangling": Link("nowhere")}
    run = make_tree(tmp_path / "run", {**dict.fromkeys(names + unholdable, 10), **others})
    (run / "empty").chmod(0o444)
    os.utime(run / "a b", ns=(0, 1_600_000_000_123_456_789))
    owner.send(run, store.url).finish()
    assert {f"run/{name}" for name in names} < set(store.names())
    assert owner.send(run, store.url).finish()["bytes_moved"] == 0
    owner.receive(store.url, "-o", out).finish()
    assert os.listdir(out / "backup") == ["run"]
    assert_same(run, out / "backup/run", metadata=True)
    assert (out / "backup/run/a b").stat().st_mtime_ns == 1_600_000_000_123_456_789


def test_a_lone_root_comes_back(owner, store, tmp_path, out):
    roots = list(make_tree(tmp_path / "in", {"a\nb": b"x", "hollow": None, "empty": b""}).iterdir())
    owner.send(*roots, store.url).finish()
    for root in roots:
        owner.receive(f"{store.url}/{root.name}", "-o", out).finish()
        assert_same(root, out / root.name)


def test_part_of_an_upload_arrives_and_a_wrong_name_is_an_error(owner, store, run, out):
    owner.send(run, store.url).finish()
    for part in "sub/", "a.bin":
        owner.receive(f"{store.url}/run/{part}", "-o", out).finish()
        assert_same(run / part, out / part, metadata=True)
    assert sorted(os.listdir(out)) == ["a.bin", "sub"]
    for name in "ru", "run/typo":
        assert owner.receive(f"{store.url}/{name}", "-o", out).finish(1)["code"] == "not_found"


def test_another_tools_object_is_adopted_if_it_is_right_and_a_dry_run_writes_nothing(owner, store, run, out):
    store.write("run/a.bin", (run / "a.bin").read_bytes())
    store.write("run/sub/small.txt", b"other")
    shown = statuses(owner.send(make_tree(run, {"new": b"new"}), store.url, "--dry-run"))
    assert shown == {"run/a.bin": "identical", "run/sub/small.txt": "different", "run/new": "missing"}
    assert store.names() == ["run/a.bin", "run/sub/small.txt"]
    assert not (owner.home / ".local").exists()

    assert owner.send(run, store.url, "--overwrite").finish()["bytes_moved"] == len("hello" + "new")
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run", metadata=True)


def test_other_bytes_of_the_same_size_and_time_and_another_target_need_overwrite(owner, store, run, out):
    file = run / "sub/small.txt"
    owner.send(make_tree(run, {"newest": Link("a")}), store.url).finish()
    before = file.stat()
    file.write_bytes(b"HELLO")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    (run / "newest").unlink()
    (run / "newest").symlink_to("b")
    refused = problem_codes(owner.send(run, store.url).finish(4))
    assert sorted(refused) == [("run/newest", "differs"), ("run/sub/small.txt", "differs")]
    assert store.read("run/sub/small.txt") == b"hello"

    assert owner.send(run, store.url, "--overwrite").finish()["bytes_moved"] == 5
    assert store.read("run/sub/small.txt") == b"HELLO"
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


def test_what_cannot_be_read_is_named_at_both_ends(owner, store, run, out):
    os.mkfifo(run / "pipe")
    assert problem_codes(owner.send(run, store.url).finish(4)) == [("run/pipe", "never_sent")]
    assert problem_codes(owner.receive(f"{store.url}/run", "-o", out).finish(4)) == [("run/pipe", "never_sent")]
    (run / "pipe").unlink()
    owner.send(run, store.url).finish()
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


def test_later_uploads_keep_what_earlier_ones_recorded(owner, store, tmp_path, out):
    old = {"run/checkpoint-1/w": 300 * KB, "run/checkpoint-1/l": Link("w"), "run/checkpoint-1/empty": None}
    new = {"run/checkpoint-2/w": 100 * KB}
    other = {"notes.txt": b"n", "extra/x": KB}
    owner.send(make_tree(tmp_path / "1", old) / "run", store.url).finish()
    owner.send(make_tree(tmp_path / "2", new) / "run", store.url, "--chunk-size", "64KiB").finish()
    owner.send(*make_tree(tmp_path / "3", other).iterdir(), store.url).finish()
    owner.send(make_tree(tmp_path / "4", {"run/inner/y": b"y"}) / "run/inner", f"{store.url}/run").finish()

    owner.receive(store.url, "-o", out).finish()
    assert_same(make_tree(tmp_path / "all", {**old, **new, **other, "run/inner/y": b"y"}), out / "backup")


def test_a_head_that_is_too_new_is_replaced_only_on_request(owner, store, run):
    store.write(".ptx/run.manifest", b"PTXM\x04")
    assert owner.send(run, store.url).finish(1)["code"] == "unreadable_index"
    assert store.names() == [".ptx/run.manifest"]
    owner.send(run, store.url, "--overwrite").finish()


def test_an_object_that_is_added_or_copied_later_arrives_and_one_that_is_replaced_is_named(owner, store, run, out):
    owner.send(run, store.url).finish()
    store.write("run/a.bin", store.read("run/a.bin"))
    store.write("run/added", b"new")
    store.write("run/sub/small.txt", b"x")
    named = problem_codes(owner.receive(f"{store.url}/run", "-o", out).finish(4))
    assert named == [("run/sub/small.txt", "object_changed")]
    assert sorted(path.name for path in (out / "run").rglob("*")) == ["a.bin", "added", "sub"]


def test_a_watch_leaves_alone_an_object_that_someone_else_replaced(owner, store, tmp_path):
    run = make_tree(tmp_path / "run", {"train.log": b"step 1\n"})
    sender = watch_until_sent(owner, store, run)
    store.write("run/train.log", b"edited")
    make_tree(run, {"train.log": b"step 1\nstep 2\n"})
    sender.wait_for("file", path="run/train.log", status="different")
    assert problem_codes(finish(sender, 4)) == [("run/train.log", "differs")]
    assert store.read("run/train.log") == b"edited"


def test_a_finished_watchs_file_is_kept_unless_it_is_a_log_that_has_only_grown(owner, store, tmp_path, out):
    start = b"a line\n" * KB
    first = make_tree(tmp_path / "vm1/run", {"train.log": start, "scores.csv": b"first"})
    finish(watch_until_sent(owner, store, first))
    second = make_tree(tmp_path / "vm2/run", {"train.log": start + b"more", "scores.csv": b"the second"})
    finish(watch_until_sent(owner, store, second, "--chunk-size", "4KiB"))
    assert store.read("run/scores.csv") == b"the second"
    owner.receive(f"{store.url}/run", "-o", out).finish()
    (kept,) = out.glob("run/scores.csv.replaced-*")
    assert_same(make_tree(second, {kept.name: b"first"}), out / "run")


def test_only_the_end_of_the_watch_ends_its_follower(owner, store, run, out):
    sender = watch_until_sent(owner, store, run)
    receiver = owner.receive(f"{store.url}/run", "-o", out)
    receiver.wait_for("progress", activity="watching")
    owner.send(run, store.url).finish()
    receiver.wait_for("notice", code="rival_sender")
    receiver.signal(signal.SIGSTOP)  # So it misses the moment at which the watch's end is the last news.
    make_tree(run, {"b": b"b"})
    finish(sender)
    owner.send(run, store.url).finish()
    receiver.signal(signal.SIGCONT)
    receiver.finish()
    assert_same(run, out / "run")


def test_a_checkpoint_whose_object_was_deleted_goes_up_again_before_it_is_removed(owner, store, run):
    kept = save_checkpoint(run, 1, KB)
    sender = watch_until_sent(owner, store, run, "--remove-sent")
    store.delete(MODEL)
    save_checkpoint(run, 2, KB)
    finish(sender)
    assert not (run / "checkpoint-1").exists()
    assert store.read(MODEL) == (kept / "model.bin").read_bytes()


def test_a_checkpoint_whose_object_was_replaced_is_not_removed(owner, store, run):
    kept = save_checkpoint(run, 1, KB)
    sender = watch_until_sent(owner, store, run, "--remove-sent")
    store.write(MODEL, b"another experiment")
    save_checkpoint(run, 2, KB)
    sender.wait_for("file", path=MODEL, status="different")
    assert problem_codes(finish(sender, 4)) == [(MODEL, "differs")]
    assert_same(kept, run / "checkpoint-1")


def test_a_local_disk_is_freed_of_what_the_store_had_already(owner, store, run):
    save_checkpoint(run, 1, KB)
    owner.send(run, store.url).finish()
    assert finish(watch_until_sent(owner, store, run, "--remove-sent", "--keep-last", 0))["bytes_moved"] == 0
    assert not (run / "checkpoint-1").exists()
