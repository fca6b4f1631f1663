"""Looking after a store: `ls` with metrics, `check`, `copy`, `rm` and `prune --keep-last 0`."""

import math
import os
import queue
import re
import shutil

import pytest

from tests.support.buckets import flip_a_bit, on_nth, problem_codes, problems
from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.models import safetensors_file, trainer_checkpoint
from tests.support.s3_mock import ACCESS_KEY, SECRET_KEY
from tests.support.stores import FolderStore, open_store
from tests.support.trees import KB, MB, assert_same, make_tree

on_a_disk = pytest.mark.parametrize("store", ["folder"], indirect=True)
on_s3 = pytest.mark.parametrize("store", ["s3"], indirect=True)
plain_and_sealed = pytest.mark.parametrize("sealed", [False, True])
WEIGHTS = "a/checkpoint-2/model.safetensors"


def train(folder, losses, size=KB, seed=0, first=1):
    """What a Trainer leaves that has evaluated at each save."""
    make_tree(folder, {"train.log": b"1\n"})
    log = []
    for step, loss in enumerate(losses, first):
        log.append({"step": step, "eval_loss": loss})
        best = min(log, key=lambda line: line["eval_loss"])
        state = {"best_metric": best["eval_loss"], "best_model_checkpoint": f"{folder.name}/checkpoint-{best['step']}"}
        make_tree(folder, trainer_checkpoint(step, size, f"{folder.name}{seed}", **state, log_history=log))
    return folder


@pytest.fixture
def run(tmp_path):
    return train(tmp_path / "a", [0.9, 0.5, 0.7])


@pytest.fixture
def usb(tmp_path):
    return FolderStore(tmp_path / "usb")


def do(owner, *words, status=0):
    return owner.run(*words, "--json").finish(status)


def saves(owner, url, *flags):
    """All that `ls` says of the checkpoints."""
    process = owner.run("ls", "--json", url, *flags)
    process.finish()
    return [{**event, "at": None} for event in process.events_of("checkpoint")]


def steps(owner, url):
    return sorted(save["step"] for save in saves(owner, url))


def seal(owner, sealed=True):
    return ["--seal", "--code", owner.new_code()] if sealed else []


def rot(path):
    """As a disk does it: the size and the time stay."""
    before = path.stat()
    path.write_bytes(flip_a_bit(path.read_bytes(), before.st_size // 2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@on_a_disk
def test_ls_shows_each_metric_and_compares_the_runs(owner, store, run, tmp_path):
    owner.send(run, train(tmp_path / "b", [0.25, math.nan]), store.url).finish()
    shown = owner.run("ls", store.url).stdout
    assert re.search(r"checkpoint-2 +step 2 .* eval_loss 0.5 +best\n", shown)
    assert re.search(r"checkpoint-2 +step 2 .* eval_loss NaN +latest\n", shown)
    assert [re.sub(r" +[\d.]+ kB +|  +", "|", line) for line in shown.splitlines()[-2:]] == [
        "backup/a|3 saves|step 3|best eval_loss 0.5",
        "backup/b|2 saves|step 2|best eval_loss 0.25",
    ]
    assert "saves" not in owner.run("ls", f"{store.url}/a").stdout


def test_by_code_too_and_a_name_stays_text(ptx, tmp_path):
    state = {"best_metric": 2, "log_history": [{"step": 1, "eval_\x1b[2J\n": 2}]}
    sender = ptx.send(make_tree(tmp_path / "run", trainer_checkpoint(1, KB, **state)))
    shown = ptx.run("ls", sender.code).stdout
    assert re.search(r"eval_\S+ 2  latest\n", shown)
    assert "\x1b" not in shown


@on_a_disk
def test_a_sealed_run_among_others_is_named_and_hides_none(owner, store, run, tmp_path):
    owner.send(run, store.url).finish()
    owner.send(train(tmp_path / "secret", [1]), store.url, *seal(owner)).finish()
    listing = owner.run("ls", "--json", store.url)
    listing.finish()
    assert len(listing.events_of("checkpoint")) == 3
    assert "secret" in listing.events_of("problem", code="not_sealed")[0]["reason"]
    assert problem_codes(do(owner, "check", store.url, status=4)) == [("backup", "not_sealed")]


def test_check_names_what_is_damaged_missing_or_unrecorded(owner, store, run):
    sent = owner.send(run, store.url).finish()
    checked = do(owner, "check", f"{store.url}/a")
    assert checked["bytes_moved"] == checked["bytes"] == sent["bytes"]

    store.write(WEIGHTS, flip_a_bit(store.read(WEIGHTS), 500))
    store.delete("a/checkpoint-1/optimizer.pt")
    store.write("a/notes.txt", b"x")
    result = do(owner, "check", f"{store.url}/a", status=4)
    assert sorted(problems(result)) == ["a/checkpoint-1/optimizer.pt", WEIGHTS, "a/notes.txt"]
    assert "damaged" in problems(result)[WEIGHTS]
    assert ("a/notes.txt", "unrecorded") in problem_codes(result)
    assert do(owner, "check", f"{store.url}/a", "--latest", "--exclude", "*.txt")["files"] == 7


@on_a_disk
@plain_and_sealed
def test_a_rotten_byte_is_called_damage_and_sending_again_moves_only_that_file(owner, store, run, out, sealed):
    flags = seal(owner, sealed)
    make_tree(run, {"checkpoint-2/model.safetensors": safetensors_file(600 * KB)})
    owner.send(run, store.url, *flags).finish()
    rot(max(store.folder.rglob("*.sealed" if sealed else "*.safetensors"), key=lambda path: path.stat().st_size))
    assert problem_codes(do(owner, "check", f"{store.url}/a", *flags, status=4)) == [(WEIGHTS, "damaged")]
    assert "damaged" in str(owner.receive(f"{store.url}/a", "-o", out, *flags).finish(4)["problems"])

    sender = owner.send(run, store.url, *flags)
    assert sender.finish()["bytes_moved"] < 601 * KB
    do(owner, "check", f"{store.url}/a", *flags)
    if not sealed:
        assert_same(run, store.folder / "a")


@plain_and_sealed
def test_check_names_a_lost_or_cut_head_and_sending_again_mends_it(owner, store, run, out, sealed):
    flags, head = seal(owner, sealed), ".ptx/a.manifest"
    owner.send(run, store.url, *flags).finish()
    store.delete(head)
    assert head in problems(do(owner, "check", f"{store.url}/a", *flags, status=4))["a"]
    owner.receive(f"{store.url}/a", "-o", out, *flags).finish()
    assert_same(run / "checkpoint-3", out / "a/checkpoint-3")
    assert owner.send(run, store.url, *flags).finish()["bytes_moved"] == 0
    do(owner, "check", f"{store.url}/a", *flags)

    store.write(head, store.read(head)[:10])
    do(owner, "check", f"{store.url}/a", *flags, status=4)
    assert owner.send(run, store.url, "--overwrite", *flags).finish()["bytes_moved"] == 0
    do(owner, "check", f"{store.url}/a", *flags)


def test_check_and_copy_name_what_a_lost_sealed_commit_leaves(owner, store, usb, run):
    flags = seal(owner)
    owner.send(run, store.url, *flags).finish()
    before = set(store.names())
    owner.send(make_tree(run, trainer_checkpoint(4, KB)), store.url, *flags).finish()
    new = set(store.names()) - before
    for name in new:
        if ".commits/" in name:
            store.delete(name)
    for words in ["check", f"{store.url}/a"], ["copy", f"{store.url}/a", usb.url]:
        result = do(owner, *words, *flags, status=4)
        assert problem_codes(result) == [("a", "unreadable_index")]
        assert min(name for name in new if name.endswith(".sealed")) in problems(result)["a"]
    owner.send(run, store.url, *flags).finish()
    do(owner, "check", f"{store.url}/a", *flags)


@pytest.mark.parametrize("harm", ["first", "second", "deleted"])
def test_check_names_one_bad_copy_of_a_sealed_commit_and_sending_again_mends_it(owner, store, run, harm):
    flags = seal(owner)
    owner.send(run, store.url, *flags).finish()
    harmed = [name for name in store.names() if ".commits/" in name and name.endswith(".2") == (harm != "first")]
    for name in harmed:
        store.delete(name) if harm == "deleted" else store.write(name, flip_a_bit(store.read(name), 40))
    assert problem_codes(do(owner, "check", f"{store.url}/a", *flags, status=4)) == [("a", "damaged")] * len(harmed)
    assert owner.send(run, store.url, *flags).finish()["bytes_moved"] == 0
    do(owner, "check", f"{store.url}/a", *flags)


@on_a_disk
def test_a_folder_that_was_copied_without_its_records_is_not_verified_against_itself(owner, store, run, out):
    owner.send(run, store.url).finish()
    owner.verify(f"{store.url}/a", "-o", store.folder).finish()
    shutil.copytree(store.folder / "a", out / "a")
    result = owner.verify(f"file://{out}/a", "-o", out).finish(4)
    assert {code for _, code in problem_codes(result)} == {"unrecorded"}


@plain_and_sealed
def test_a_copy_says_all_that_its_source_says_there_and_back(owner, store, usb, run, tmp_path, out, sealed):
    flags = seal(owner, sealed)
    source = f"file://{usb.folder.parent}/runs"
    owner.send(run, train(tmp_path / "b", [0.3]), source, *flags).finish()
    do(owner, "copy", source, store.url, *flags)
    assert saves(owner, f"{store.url}/runs", *flags) == saves(owner, source, *flags)
    assert any("model" in name for name in store.names()) != sealed
    assert do(owner, "copy", source, store.url, *flags)["bytes_moved"] == 0
    assert owner.send(run, f"{store.url}/runs", *flags).finish()["bytes_moved"] == 0

    do(owner, "copy", f"{store.url}/runs/a", usb.url, *flags)
    owner.receive(f"{usb.url}/a", "-o", out, *flags).finish()
    assert_same(run, out / "a", metadata=True)


@on_a_disk
def test_a_copy_keeps_two_experiments_apart_and_takes_the_filters(owner, store, usb, tmp_path):
    owner.send(train(tmp_path / "1/a", [2, 1], first=3), store.url).finish()
    owner.send(train(tmp_path / "2/a", [2, 1], seed=1), store.url).finish()
    do(owner, "copy", f"{store.url}/a", usb.url)
    assert saves(owner, f"{usb.url}/a") == saves(owner, f"{store.url}/a")
    do(owner, "prune", f"{usb.url}/a", "--keep-last", 1)
    assert steps(owner, f"{usb.url}/a") == [2, 4]

    small = FolderStore(tmp_path / "small")
    do(owner, "copy", f"{store.url}/a", small.url, "--latest", "--weights-only")
    (only,) = saves(owner, f"{small.url}/a")
    assert (only["step"], only["unfinished"], only["resumable"]) == (2, False, False)


def latest(owner, url, out):
    shutil.rmtree(out, ignore_errors=True)
    owner.receive(url, "-o", out, "--latest").finish()
    (only,) = out.glob("*/checkpoint-*")
    return only.name


def test_new_work_is_the_latest_of_a_copy_though_its_source_was_emptied(owner, store, usb, run, tmp_path, out):
    owner.send(run, usb.url).finish()
    do(owner, "copy", f"{usb.url}/a", store.url)
    do(owner, "rm", f"{usb.url}/a")
    owner.send(train(tmp_path / "later/a", [1], first=4), usb.url).finish()
    do(owner, "copy", f"{usb.url}/a", store.url)
    assert latest(owner, f"{store.url}/a", out) == "checkpoint-4"


def test_an_old_experiment_is_copied_below_a_newer_one_and_keeps_its_descent(owner, store, usb, tmp_path, out):
    old = tmp_path / "old/a"
    for step in 1, 2, 3:
        owner.send(make_tree(old, trainer_checkpoint(step, KB)), usb.url).finish()
    for step in 2, 3:
        shutil.rmtree(old / f"checkpoint-{step}")
    owner.send(make_tree(old, trainer_checkpoint(4, KB)), usb.url).finish()  # It goes on from step 1.
    owner.send(make_tree(tmp_path / "new/a", trainer_checkpoint(9, KB)), store.url).finish()
    do(owner, "copy", f"{usb.url}/a", store.url)
    assert latest(owner, f"{store.url}/a", out) == "checkpoint-9"

    do(owner, "prune", f"{store.url}/a", "--keep-last", 1)
    assert steps(owner, f"{store.url}/a") == [3, 4, 9]
    do(owner, "rm", f"{store.url}/a/checkpoint-9")
    assert latest(owner, f"{store.url}/a", out) == "checkpoint-4"


@on_a_disk
def test_a_sender_goes_on_from_a_copy_that_was_made_in_steps(owner, store, usb, run, out):
    owner.send(run, usb.url).finish()
    for flags in ["--best"], ["--latest"], []:
        do(owner, "copy", f"{usb.url}/a", store.url, *flags)
    assert saves(owner, f"{store.url}/a") == saves(owner, f"{usb.url}/a")
    owner.send(make_tree(run, trainer_checkpoint(4, KB, best_model_checkpoint="a/checkpoint-2")), store.url).finish()
    do(owner, "prune", f"{store.url}/a", "--keep-last", 1)
    assert latest(owner, f"{store.url}/a", out) == "checkpoint-4"
    assert steps(owner, f"{store.url}/a") == [2, 4]


@on_s3
@pytest.mark.parametrize("flags", [[], ["--latest"]])
@pytest.mark.parametrize("rival", ["send", "rm"])
def test_a_copy_commits_no_part_of_a_save_that_changes_under_it(owner, store, usb, run, tmp_path, rival, flags):
    owner.send(run, store.url).finish()
    again = train(tmp_path / "again/a", [1], seed=1, first=3)
    words = [again, store.url, "--overwrite"] if rival == "send" else [f"{store.url}/a/checkpoint-3"]

    def interfere(request):
        if request.kind == "media" and request.name.endswith("checkpoint-3/optimizer.pt"):
            store.mock.intercept = lambda _: None
            do(owner, rival, *words)

    store.mock.intercept = interfere
    do(owner, "copy", f"{store.url}/a", usb.url, *flags, status=4)
    assert not [name for name in usb.names() if "checkpoint-3" in name]
    do(owner, "copy", f"{store.url}/a", usb.url, *flags)
    do(owner, "check", f"{usb.url}/a")
    assert steps(owner, f"{usb.url}/a")[-1] == steps(owner, f"{store.url}/a")[-1]


@on_a_disk
def test_a_copy_gives_up_nothing_that_a_send_has_announced(owner, store, usb, run, tmp_path):
    sender = owner.send(train(tmp_path / "2/a", [1], 2 * MB, first=4), store.url, "--limit-rate", "200k")
    sender.wait_for("progress", lambda event: event["bytes_moved"] > 50 * KB)
    sender.kill()
    owner.send(run, usb.url).finish()
    do(owner, "copy", f"{usb.url}/a", store.url)
    assert ("a", "unfinished_upload") in problem_codes(do(owner, "check", f"{store.url}/a", status=4))


@pytest.mark.parametrize("command", ["send", "copy"])
@pytest.mark.parametrize("first", ["run", "sweep"])
def test_a_run_belongs_to_one_upload_whether_it_came_alone_or_in_its_sweep(owner, store, usb, tmp_path, command, first):
    for name in "ab":
        train(tmp_path / "sweep" / name, [1])
    owner.send(tmp_path / "sweep", usb.url).finish()
    store.write("notes.txt", b"x")  # On a disk, the folder above the destination must be there.
    source = tmp_path if command == "send" else usb.url
    run, sweep = [f"{source}/sweep/a", f"{store.url}/sweep"], [f"{source}/sweep", store.url]
    earlier, later = (run, sweep) if first == "run" else (sweep, run)
    do(owner, command, *earlier)
    before = store.names()
    assert f"{store.url}/sweep/a" in str(do(owner, command, *later, "--overwrite", status=2))
    assert store.names() == before

    do(owner, command, *earlier)
    do(owner, command, *sweep, "--exclude", "a")
    owner.send(train(tmp_path / "c", [1]), f"{store.url}/sweep").finish()
    assert do(owner, "check", f"{store.url}/sweep")["files"] == 21


@on_a_disk
def test_a_copy_passes_on_no_damage_and_replaces_nothing_unasked(owner, store, usb, run, tmp_path):
    owner.send(run, store.url).finish()
    do(owner, "copy", f"{store.url}/a", usb.url, "-n")
    assert usb.names() == []
    rot(store.folder / WEIGHTS)
    assert (WEIGHTS, "damaged") in problem_codes(do(owner, "copy", f"{store.url}/a", usb.url, status=4))
    assert [save["step"] for save in saves(owner, f"{usb.url}/a") if not save["unfinished"]] == [3, 1]
    assert not [name for name in usb.names() if "checkpoint-2" in name]

    other = FolderStore(tmp_path / "other")
    owner.send(train(tmp_path / "2/a", [1], seed=1), other.url).finish()
    do(owner, "copy", f"{other.url}/a", usb.url, status=4)
    assert_same(run / "checkpoint-1", usb.folder / "a/checkpoint-1")
    do(owner, "copy", f"{other.url}/a", usb.url, "--overwrite")
    assert_same(tmp_path / "2/a/checkpoint-1", usb.folder / "a/checkpoint-1")
    for words in [store.url], [store.url, f"{store.url}/a"], [run, usb.url], [store.url, "hf://acme/bert"]:
        do(owner, "copy", *words, status=2)


@on_s3
def test_a_killed_copy_shows_only_whole_saves_and_resumes(owner, store, usb, tmp_path, out):
    run = train(tmp_path / "a", [3, 2, 1], 700 * KB)
    sent = owner.send(run, usb.url).finish()
    copier = owner.start("copy", "--json", f"{usb.url}/a", store.url, "--limit-rate", "1M")
    copier.wait_for("file", path="a/checkpoint-3/trainer_state.json")
    copier.kill()
    assert [save["step"] for save in saves(owner, f"{store.url}/a") if not save["unfinished"]][:1] == [3]
    assert do(owner, "copy", f"{usb.url}/a", store.url)["bytes_moved"] < sent["bytes"] * 0.7
    owner.receive(f"{store.url}/a", "-o", out).finish()
    assert_same(run, out / "a")


@on_s3
def test_a_copy_to_another_s3_server_outlasts_a_link_that_flips_bits(owner, store, tmp_path):
    run = make_tree(tmp_path / "a", {"model.safetensors": safetensors_file(17 * MB)})
    owner.send(run, store.url).finish()
    with open_store("s3", tmp_path) as other, FaultProxy(store.server_url, Faults(flip_every_bytes=3 * MB)) as link:
        keys = f"aws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}"
        make_tree(owner.home, {".aws/config": f"[profile b]\nendpoint_url={other.server_url}\n{keys}\n".encode()})
        owner.run("copy", f"{store.url}/a", other.url, "--to-profile", "b", env=store.environment(link.url)).finish()
        assert other.read("a/model.safetensors") == (run / "model.safetensors").read_bytes()


@on_a_disk
def test_a_model_is_copied_from_the_hub_and_then_has_a_record(owner, store, hub, tmp_path):
    model = make_tree(
        tmp_path / "bert", {"config.json": b"{}", "empty": b"", "model.safetensors": safetensors_file(MB)}
    )
    hub.commit("acme/bert", model)
    owner.env["HF_ENDPOINT"] = hub.url
    do(owner, "copy", "hf://acme/bert", store.url)
    assert_same(model, store.folder / "bert")
    assert do(owner, "check", f"{store.url}/bert")["files"] == 3


@plain_and_sealed
def test_rm_deletes_one_checkpoint_or_one_run_and_names_what_it_leaves(owner, store, run, tmp_path, sealed):
    flags = seal(owner, sealed)
    owner.send(run, train(tmp_path / "b", [1]), store.url, *flags).finish()
    store.write("a/notes.txt", b"x")
    before = store.names()
    assert "Would delete 19 files" in owner.run("rm", f"{store.url}/a", "-n", *flags).stderr
    for address in store.url, f"{store.url}/{WEIGHTS}":
        do(owner, "rm", address, *flags, status=2)
    assert do(owner, "rm", f"{store.url}/a/checkpoint-9", *flags, status=1)["code"] == "not_found"
    assert store.names() == before

    do(owner, "rm", f"{store.url}/a/checkpoint-1", *flags)
    assert [save["step"] for save in saves(owner, f"{store.url}/a", *flags)] == [3, 2]
    removal = owner.run("rm", "--json", f"{store.url}/a", *flags)
    removal.finish()
    assert [event["step"] for event in removal.events_of("pruned")] == [3, 2]
    assert "a/notes.txt" in removal.events_of("notice", code="leftovers")[0]["text"]
    assert [name for name in store.names() if name.startswith(("a/", ".ptx/a."))] == [".ptx/a.manifest", "a/notes.txt"]
    do(owner, "check", f"{store.url}/b", *flags)


@on_a_disk
def test_rm_takes_one_run_out_of_a_sweep_that_was_sent_as_one_folder(owner, store, tmp_path, out):
    for name in "ab":
        train(tmp_path / "sweep" / name, [2, 1])
    make_tree(tmp_path / "sweep/a/final", {"config.json": b"{}", "model.safetensors": safetensors_file(KB)})
    owner.send(tmp_path / "sweep", store.url).finish()
    do(owner, "rm", f"{store.url}/sweep", status=2)
    do(owner, "rm", f"{store.url}/sweep/a")
    shutil.rmtree(tmp_path / "sweep/a")
    owner.receive(f"{store.url}/sweep", "-o", out).finish()
    assert_same(tmp_path / "sweep", out / "sweep")
    assert not [name for name in store.names() if name.startswith("sweep/a/")]


@on_a_disk
def test_rm_tells_a_replaced_version_from_the_one_that_has_its_name(owner, store, tmp_path, out):
    owner.send(train(tmp_path / "1/a", [1]), store.url).finish()
    later = train(tmp_path / "2/a", [1], seed=1)
    watch = owner.send(later, store.url, "--watch", "--settle", 0)
    watch.wait_for("file", path="a/checkpoint-1/trainer_state.json")
    assert do(owner, "rm", f"{store.url}/a", status=1)["code"] == "destination_busy"
    watch.signal(2)
    watch.finish()
    (replaced,) = (save["path"] for save in saves(owner, f"{store.url}/a") if "replaced" in save["path"])
    do(owner, "rm", f"{store.url}/{replaced}")
    owner.receive(f"{store.url}/a", "-o", out).finish()
    assert_same(later, out / "a")


@on_a_disk
def test_rm_needs_overwrite_where_a_sender_has_a_fresh_claim(owner, store, tmp_path):
    sender = owner.send(train(tmp_path / "a", [1], 2 * MB), store.url, "--limit-rate", "200k")
    sender.wait_for("progress", lambda event: event["bytes_moved"] > 50 * KB)
    sender.kill()
    assert do(owner, "rm", f"{store.url}/a", status=1)["code"] == "destination_busy"
    do(owner, "rm", f"{store.url}/a", "--overwrite")
    assert store.users_names() == store.unfinished() == []
    assert do(owner, "ls", f"{store.url}/a", status=1)["code"] == "not_found"


@on_a_disk
def test_rm_clears_what_is_left_of_a_run_that_was_deleted_by_hand(owner, store, run, tmp_path, out):
    owner.send(run, store.url).finish()
    shutil.rmtree(store.folder / "a")
    assert "`ptx rm`" in owner.run("ls", f"{store.url}/a").stderr
    again = train(tmp_path / "again/a", [1], seed=1)
    assert "`ptx rm`" in str(owner.send(again, store.url).finish(4)["problems"])
    do(owner, "rm", f"{store.url}/a")
    owner.send(again, store.url).finish()
    owner.receive(f"{store.url}/a", "-o", out, "--latest").finish()
    assert_same(again, out / "a")


@on_a_disk
def test_keeping_none_keeps_the_best_and_the_final_model_and_needs_one_of_them(owner, store, run, tmp_path):
    other = make_tree(tmp_path / "b", trainer_checkpoint(1, KB) | trainer_checkpoint(2, KB))
    owner.send(run, other, store.url).finish()
    before = store.names()
    assert do(owner, "prune", store.url, "--keep-last", 0, status=1)["code"] == "no_best_checkpoint"
    assert store.names() == before

    make_tree(other, {"config.json": b"{}", "model.safetensors": safetensors_file(KB)})
    owner.send(other, store.url).finish()
    for _ in range(2):
        do(owner, "prune", store.url, "--keep-last", 0)
        assert [(save["path"], save["best"]) for save in saves(owner, store.url)] == [("backup/a/checkpoint-2", True)]
    assert [name for name in store.names() if name.startswith("b/")] == ["b/config.json", "b/model.safetensors"]


def export(folder, name="model.safetensors"):
    return make_tree(folder, {"config.json": b"{}", name: safetensors_file(KB)})


def another_experiments_model(owner, store, run):
    owner.send(run, store.url).finish()
    other = make_tree(run.parent / "other/a", trainer_checkpoint(1, KB, seed=1))
    owner.send(export(other), store.url).finish()


def a_model_of_something_else(owner, store, run):
    export(run / "reward_model")
    owner.send(run, store.url).finish()


def one_shard_of_two(owner, store, run):
    owner.send(export(run, "model-00001-of-00002.safetensors"), store.url).finish()


def a_rotten_model(owner, store, run):
    owner.send(export(run), store.url).finish()
    rot(store.folder / "a/model.safetensors")


def a_rotten_best(owner, store, run):
    owner.send(train(run, [1, 2], first=10), store.url).finish()
    rot(store.folder / "a/checkpoint-10/model.safetensors")


@on_a_disk
@pytest.mark.parametrize(
    "prepare", [another_experiments_model, a_model_of_something_else, one_shard_of_two, a_rotten_model, a_rotten_best]
)
def test_keeping_none_is_refused_for(owner, store, tmp_path, prepare):
    prepare(owner, store, make_tree(tmp_path / "a", trainer_checkpoint(10, KB) | trainer_checkpoint(11, KB)))
    before = store.names()
    assert do(owner, "prune", store.url, "--keep-last", 0, status=1)["code"] == "no_best_checkpoint"
    assert store.names() == before


@on_a_disk
def test_a_final_model_may_have_a_folder_of_its_own(owner, store, tmp_path):
    run = make_tree(tmp_path / "a", trainer_checkpoint(1, KB))
    export(run / "final_model")
    owner.send(run, store.url).finish()
    do(owner, "prune", store.url, "--keep-last", 0)
    assert steps(owner, store.url) == []
    assert_same(run / "final_model", store.folder / "a/final_model")


@on_a_disk
def test_a_rotten_checkpoint_does_not_count_among_the_last(owner, store, tmp_path):
    owner.send(train(tmp_path / "a", [3, 2, 1]), store.url).finish()
    rot(store.folder / "a/checkpoint-3/optimizer.pt")
    do(owner, "prune", store.url, "--keep-last", 1)
    assert steps(owner, store.url) == [2, 3]


@on_a_disk
@pytest.mark.parametrize("command", ["send", "copy"])
@pytest.mark.parametrize("flags", ["--weights-only", "--exclude *.safetensors", "--include *.json"])
def test_a_filtered_checkpoint_does_not_stand_in_for_a_whole_one(owner, store, usb, tmp_path, command, flags):
    run = make_tree(tmp_path / "a", trainer_checkpoint(1, KB))
    owner.send(run, store.url).finish()
    do(owner, "copy", f"{store.url}/a", usb.url)
    owner.send(make_tree(run, trainer_checkpoint(2, KB)), store.url).finish()
    do(owner, command, run if command == "send" else f"{store.url}/a", usb.url, *flags.split())

    do(owner, "prune", usb.url, "--keep-last", 1)

    assert_same(run / "checkpoint-1", usb.folder / "a/checkpoint-1")


@on_s3
@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_rm_again_after_a_crash_spares_the_version_that_took_the_name(owner, store, tmp_path, out, flags):
    first = train(tmp_path / "1/a", [1])
    owner.send(first, store.url).finish()
    watch = owner.send(train(tmp_path / "2/a", [1], seed=1), store.url, "--watch", "--settle", 0)
    watch.wait_for("file", path="a/checkpoint-1/trainer_state.json")
    watch.signal(2)
    watch.finish()
    address = f"{store.url}/a/checkpoint-1"
    started = queue.Queue()
    store.mock.intercept = on_nth("delete", [0], lambda _: started.get().kill(), "checkpoint-1/")
    started.put(removal := owner.start("rm", address, *flags))
    removal.wait()
    store.mock.lift_intercept()

    assert do(owner, "rm", address, *flags, status=1)["code"] == "destination_busy"
    owner.receive(address, "-o", out).finish()
    assert_same(first / "checkpoint-1", out / "checkpoint-1")
    do(owner, "rm", address, "--overwrite")
    assert steps(owner, store.url) == []
