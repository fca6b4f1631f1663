"""What is particular to Google Drive: folders that ptx never wrote, links, twins and shortcuts."""

import os
import threading
import time

import pytest

from tests.support.buckets import flip_a_bit, on_nth, problems
from tests.support.drive_store import DOCUMENT, FOLDER, SHORTCUT, Item
from tests.support.mock_server import HANG_UP, Response, json_response
from tests.support.models import trainer_checkpoint, write_large_checkpoint
from tests.support.trees import KB, MB, assert_same, make_tree
from tests.support.watching import SETTLE, finish, wait_for_delivery

pytestmark = pytest.mark.parametrize("store", ["drive"], indirect=True)


@pytest.fixture
def drive(store):
    return store.mock.drive


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {**trainer_checkpoint(500, KB), **trainer_checkpoint(1000, KB), "log": 2 * MB})


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def paths_in(drive):
    return [path for path, _ in drive.root.walk()]


def test_a_trainers_folder_comes_home_over_a_link_that_drops(owner, store, drive, link, tmp_path, out):
    """PTX_RUN_BYTES=8600000000 runs it at the size of a real run."""
    size = int(os.environ.get("PTX_RUN_BYTES", 24 * MB))
    run = tmp_path / "gpt2"
    for step in (500, 1000):
        write_large_checkpoint(run, step, size // 6)
    drive.put_tree(run, "Colab Notebooks/gpt2")
    flaky = link(store.server_url, reset_every_bytes=size // 20)
    receiver = owner.receive("gdrive://Colab Notebooks/gpt2", "-o", out, env=store.environment(flaky.url))
    result = receiver.finish(timeout=90 + size / MB)
    print(f"{size} bytes: {result}, {flaky.resets} resets, {receiver.peak_rss} bytes of memory")
    assert_same(run, out / "gpt2")
    assert flaky.resets >= 10
    models = [event["path"] for event in receiver.events_of("file") if event["path"].endswith((".safetensors", "r.pt"))]
    assert models[0] == "gpt2/checkpoint-1000/model.safetensors"


def test_a_killed_receiver_resumes_and_latest_takes_one_checkpoint(owner, store, drive, link, tmp_path, out):
    run = make_tree(tmp_path / "run", {**trainer_checkpoint(500, KB), **trainer_checkpoint(1000, 6 * MB)})
    drive.put_tree(run, "run")
    stuck = link(store.server_url)
    stuck.hold_at(10 * MB)
    first = owner.receive("gdrive://run", "-o", out, "--latest", "--streams", 1, env=store.environment(stuck.url))
    first.wait_for("progress", lambda event: event["bytes_done"] >= 8 * MB)
    first.kill()
    assert owner.receive("gdrive://run", "-o", out, "--latest").finish()["bytes_moved"] <= 11 * MB
    assert [path.name for path in (out / "run").iterdir()] == ["checkpoint-1000"]
    assert_same(run / "checkpoint-1000", out / "run/checkpoint-1000")


def test_the_loose_files_of_drives_own_download_are_put_in_place(owner, drive, tmp_path, out):
    files = {**trainer_checkpoint(500, MB), **trainer_checkpoint(1000, MB)}
    drive.put_tree(make_tree(tmp_path / "run", files), "run")
    loose = {"checkpoint-1000/optimizer.pt": "optimizer-002.pt", "checkpoint-500/optimizer.pt": "optimizer-005.pt"}
    downloads = make_tree(tmp_path / "dl", {loose.get(name, f"run/{name}"): data for name, data in files.items()})
    assert owner.receive("gdrive://run", "-o", out, "--base", downloads).finish()["bytes_moved"] < 10 * KB
    assert_same(tmp_path / "run", out / "run")
    # The same folder serves as the destination too.
    assert owner.receive("gdrive://run", "-o", downloads, "--base", downloads).finish()["bytes_moved"] < 10 * KB
    assert_same(tmp_path / "run", downloads / "run")


@pytest.mark.parametrize("digest", ["sha256Checksum", "md5Checksum"])
def test_a_file_is_held_to_drives_own_hash(owner, store, drive, out, digest):
    item = drive.put("run/a", bytes(KB))
    item.hashes = {"md5Checksum": item.hashes["md5Checksum"], digest: item.hashes[digest]}
    item.data = flip_a_bit(item.data, 5)
    assert list(problems(owner.receive("gdrive://run", "-o", out).finish(4))) == ["run/a"]
    assert not (out / "run/a").exists()
    item.data = bytes(KB)
    store.mock.log.clear()
    owner.receive("gdrive://run", "-o", out).finish()
    owner.verify("gdrive://run", "-o", out).finish()
    assert (out / "run/a").read_bytes() == bytes(KB)
    assert store.mock.count("media") == 1


@pytest.mark.parametrize("size", [KB, 5 * MB])
def test_a_file_that_is_saved_over_meanwhile_arrives_as_one_version(owner, store, drive, out, size):
    item, new = drive.put("run/a", bytes(size)), b"n" * (size if size > KB else size + 1)
    store.mock.intercept = on_nth("media", [1 if size > KB else 0], lambda _: item.fill(new))
    owner.receive("gdrive://run", "-o", out, "--streams", 1).finish()
    assert (out / "run/a").read_bytes() == new


@pytest.mark.parametrize("where", ["my drive", "shared with me", "shared drive"])
def test_links_and_shortcuts_lead_to_a_folder_or_a_file(owner, drive, run, out, where):
    is_team = where == "shared drive"
    top = drive.root if where == "my drive" else drive.add(Item("Theirs", None, FOLDER, is_shared_drive=is_team))
    folder = drive.put_tree(run, "runs/run", top)
    log = next(item for item in folder.children if item.name == "log")
    if where == "shared with me":
        folder.key, log.key = "0-folder", "0-file"
    drive.add(Item("short", drive.root, SHORTCUT, target=folder))
    for number, (address, name, source) in enumerate(
        [(folder.link, "run", run), (log.link, "log", run / "log"), ("gdrive://short", "short", run)]
    ):
        owner.receive(address, "-o", out / str(number)).finish()
        assert_same(source, out / str(number) / name)


def test_a_link_finds_the_records_above_it_and_can_be_sent_to(owner, drive, run, out):
    shared = drive.add(Item("Theirs", None, FOLDER))
    (run / "checkpoint-500/config.json").chmod(0o600)
    owner.send(run, shared.link).finish()
    owner.receive(drive.folder("run/checkpoint-500", shared).link, "-o", out).finish()
    assert_same(run / "checkpoint-500", out / "checkpoint-500", metadata=True)
    assert paths_in(drive) == []


def test_a_place_that_is_out_of_reach_is_never_taken_for_an_empty_one(owner, drive):
    trashed, deleted = drive.folder("trashed"), drive.folder("deleted")
    trashed.is_trashed = True
    drive.add(Item("short", drive.root, SHORTCUT, target=deleted))
    drive.delete(deleted)
    for address, words in [(trashed.link, "trash"), (deleted.link, "shared with"), ("gdrive://short/run", "shortcut")]:
        error = owner.receive(address).finish(1)
        assert words in error["message"]
        assert error.get("code") != "not_found"
    assert owner.receive("gdrive://trashed").finish(1)["code"] == "not_found"


def test_twins_both_arrive_and_what_is_no_file_is_named(owner, drive, out):
    folder = drive.folder("run")
    drive.put("run/a.pt", b"old").created -= 1
    drive.put("run/sub/x", b"first").parent.created -= 1
    file, other = drive.put("run/a.pt", b"new"), drive.add(Item("sub", folder, FOLDER))
    drive.put("x", b"second", other)
    drive.put("run/trashed", b"").is_trashed = True
    drive.add(Item("a/b", folder).fill(b"slash"))
    drive.add(Item("elsewhere", folder, SHORTCUT, target=drive.put("far", b"far")))
    drive.add(Item("loop", folder, SHORTCUT, target=folder))
    drive.add(Item("dangling", folder, SHORTCUT, target=Item("gone", None)))
    drive.add(Item("notes", folder, DOCUMENT))
    drive.folder("run/empty")
    receiver = owner.receive("gdrive://run", "-o", out)
    assert sorted(problems(receiver.finish(4))) == ["run/dangling", "run/loop", "run/notes"]
    assert contents(out / "run") == {
        "a.pt": b"old",
        f"a (twin {file.id}).pt": b"new",
        "sub/x": b"first",
        f"sub (twin {other.id})/x": b"second",
        "a\uff0fb": b"slash",
        "elsewhere": b"far",
    }
    assert (out / "run/empty").is_dir()
    assert len(receiver.events_of("notice", code="name_substituted")) == 2


def test_an_address_that_fits_two_folders_is_refused_with_one_for_each(owner, drive, out):
    drive.put("run/a", b"first").parent.created -= 1
    second = drive.add(Item("run", drive.root, FOLDER))
    drive.put("a", b"second", second)
    assert f"gdrive://id:{second.id} " in owner.receive("gdrive://run/a").finish(2)["message"]
    owner.receive(f"gdrive://id:{second.id}", "-o", out).finish()
    assert contents(out) == {"run/a": b"second"}


def test_a_list_that_is_incomplete_or_loses_its_place_is_read_again(owner, store, drive, out):
    for number in range(20):
        drive.put(f"run/{number}", b"1")
    incomplete = json_response({"files": [], "incompleteSearch": True})
    answers = {0: incomplete, 2: Response(400), 5: incomplete}
    count = iter(range(999))
    store.mock.intercept = lambda request: answers.get(next(count)) if request.name == "run" else None
    owner.receive("gdrive://run", "-o", out).finish()
    assert len(contents(out)) == 20


def test_a_lost_answer_makes_no_twin(owner, store, drive, run, out):
    seen = set()

    def lose_each_first_answer(request):
        key = (request.kind, request.name, request.headers["Content-Range"])
        if request.kind not in ("folder", "small", "start", "piece", "copy") or key in seen:
            return None
        seen.add(key)
        store.mock.serve(request)
        return HANG_UP

    store.mock.intercept = lose_each_first_answer
    owner.send(run, store.url).finish()
    assert len(set(paths_in(drive))) == len(paths_in(drive))
    assert store.mock.count("small", 409) > 0
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


@pytest.mark.parametrize("kind", ["small", "piece"])
def test_a_file_that_arrived_damaged_is_deleted_and_sent_again(owner, store, tmp_path, kind):
    run = make_tree(tmp_path / "run", {"a": 2 * MB if kind == "piece" else 10 * KB})
    store.mock.intercept = on_nth(kind, [0], lambda it: setattr(it, "body", flip_a_bit(it.body, 5 * KB)), "run/a")
    owner.send(run, store.url).finish()
    assert store.read("run/a") == (run / "a").read_bytes()
    assert ("delete", "backup/run/a", 204) in store.mock.log


def test_a_file_that_appears_during_an_upload_is_left_alone(owner, store, run):
    store.mock.intercept = on_nth("piece", [0], lambda _: store.write("run/log", b"theirs"))
    assert list(problems(owner.send(run, store.url).finish(4))) == ["run/log"]
    assert store.read("run/log") == b"theirs"


def test_two_senders_that_make_one_folder_at_once_lose_nothing(owner, store, drive, tmp_path, out):
    both = threading.Barrier(2, timeout=60)

    def meet(request):
        if (request.kind, request.name) == ("folder", "backup"):
            both.wait()

    store.mock.intercept = meet
    runs = [make_tree(tmp_path / name / "run", trainer_checkpoint(step, KB)) for step, name in enumerate("ab", 1)]
    for sender in [owner.send(run, store.url, env={"HOME": run.parent}) for run in runs]:
        sender.finish()
    assert len(drive.find("backup")) == 2
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert contents(out / "run") == contents(runs[0]) | contents(runs[1])


def test_senders_that_a_shared_drive_hides_from_each_other_lose_nothing(owner, store, drive, tmp_path, out):
    team = drive.add(Item("Team", None, FOLDER, is_shared_drive=True))
    store.mock.shared_lag = 3600
    runs = [make_tree(tmp_path / name / "run", trainer_checkpoint(1, KB, name)) for name in "ab"]
    for run in runs:
        owner.send(run, team.link, env={"HOME": run.parent}).finish()
    assert [item.name for item in team.children].count(".ptx") == 2
    store.mock.shared_lag = 0
    owner.receive(f"gdrive://id:{team.id}/Team/run", "-o", out).finish()
    # Each sender also made a copy under the plain names, and those arrive as twins.
    saves = [contents(folder) for folder in (out / "run").iterdir()]
    assert all(any(contents(run / "checkpoint-1").items() <= save.items() for save in saves) for run in runs)


def test_pruning_frees_a_full_drive_at_once_and_deletes_only_what_ptx_wrote(owner, store, drive, tmp_path):
    files = trainer_checkpoint(1, MB) | trainer_checkpoint(2, KB)
    owner.send(make_tree(tmp_path / "run", files), store.url).finish()
    theirs = [drive.put(f"backup/run/checkpoint-1/{name}", b"mine") for name in ("notes.txt", "optimizer.pt")]
    drive.quota = drive.usage()
    owner.start("prune", f"{store.url}/run", "--keep-last", 1).finish()
    assert drive.usage() < 200 * KB
    assert store.item("run/checkpoint-1").children == theirs


def test_a_watch_goes_on_when_its_folder_is_put_in_the_trash(owner, store, drive, tmp_path, out):
    run = make_tree(tmp_path / "run", trainer_checkpoint(1, KB))
    sender = owner.send(run, store.url, "--watch", "--settle", 0)
    sender.wait_for("file", path="run/checkpoint-1/trainer_state.json")

    def trash(_):
        drive.find("backup/run")[0].is_trashed = True

    store.mock.intercept = on_nth("small", [0], trash, "checkpoint-2")
    make_tree(run, trainer_checkpoint(2, KB))
    finish(sender)
    owner.receive(f"{store.url}/run/checkpoint-2", "-o", out).finish()
    assert_same(run / "checkpoint-2", out / "checkpoint-2")


def test_a_mounted_folder_is_never_sent_onto_itself(owner, drive, tmp_path):
    run = make_tree(tmp_path / "drive/MyDrive/runs/run", trainer_checkpoint(1, KB))
    for address in "gdrive://runs", drive.folder("runs").link:
        assert "'gdrive://runs/run'" in owner.send(run, address, "--watch", "--remove-sent").finish(2)["message"]
    owner.send(run, "gdrive://copies").finish()


@pytest.mark.parametrize("flags", [[], ["--seal"]], ids=["plain", "sealed"])
def test_a_mounted_folder_that_a_shortcut_could_lead_to_is_removed_only_if_sealed(owner, drive, tmp_path, flags):
    run = make_tree(tmp_path / "drive/MyDrive/runs/run", trainer_checkpoint(1, KB) | trainer_checkpoint(2, KB))
    owner.env["PTX_CODE"] = owner.new_code()
    sender = owner.send(run, "gdrive://copies", "--watch", "--settle", SETTLE, "--remove-sent", *flags)
    wait_for_delivery(sender, time.time())
    finish(sender)
    assert (run / "checkpoint-1").exists() == (not flags)
    assert any(event["code"] == "not_removed" for event in sender.events_of("notice")) == (not flags)


def test_a_list_that_never_ends_is_refused(owner, store):
    endless = json_response({"files": [], "nextPageToken": "more"})
    store.mock.intercept = on_nth("list", range(9999), lambda _: endless)
    assert "does not end" in owner.receive(store.url).finish(1)["message"]
