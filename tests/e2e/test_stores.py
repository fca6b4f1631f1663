"""What works the same on every kind of store, sealed or not."""

import itertools
import shutil
import time

import pytest

import ptx_transfer
from tests.support.buckets import has_a_record, problem_codes, problems
from tests.support.models import torch_file, trainer_checkpoint
from tests.support.stores import KINDS
from tests.support.trees import KB, MB, Link, assert_same, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import SETTLE, finish, wait_for_delivery

pytestmark = pytest.mark.usefixtures("sealing")


@pytest.fixture(params=["plain", "sealed"])
def sealing(request, owner):
    """The flags to send with."""
    if request.param == "plain":
        return []
    owner.env["PTX_CODE"] = owner.new_code()
    return ["--seal"]


@pytest.fixture
def run(tmp_path):
    others = {"empty": None, "none": b"", "newest": Link("checkpoint-2"), "odd/a\nb\\c": b"odd", "train.log": b"1\n"}
    return make_tree(tmp_path / "run", {**trainer_checkpoint(1, KB), **trainer_checkpoint(2, KB), **others})


def watch(owner, store, run, *flags):
    return owner.send(run, store.url, "--watch", "--settle", SETTLE, *flags)


def steps_in(owner, url):
    listing = owner.run("ls", "--json", url)
    listing.finish()
    return [event["step"] for event in listing.events_of("checkpoint")]


def test_a_run_goes_up_once_and_comes_back_whole(owner, store, sealing, run, out):
    make_tree(run, {"large.bin": 17 * MB})
    sender = owner.send(run, store.url, *sealing)
    sender.finish()
    assert sender.wait_for("overview")["command"].split() == ["ptx", "receive", f"{store.url}/run", *sealing]
    assert owner.send(run, store.url, *sealing).finish()["bytes_moved"] == 0
    assert store.unfinished() == []

    owner.receive(f"{store.url}/run", "-o", out, *sealing).finish()
    assert_same(run, out / "run", metadata=True)
    owner.receive(store.url, "-o", out).finish()
    whole = out / store.url.rpartition("/")[2]
    assert_same(run, whole / "run")
    assert [path.name for path in whole.iterdir()] == ["run"]
    owner.verify(f"{store.url}/run", "-o", out).finish()

    with (out / "run/large.bin").open("r+b") as damaged:
        damaged.write(b"damage")
    assert list(problems(owner.verify(f"{store.url}/run", "-o", out).finish(4))) == ["run/large.bin"]
    assert owner.receive(f"{store.url}/run", "-o", out, "--overwrite").finish()["bytes_moved"] < 300 * KB
    assert_same(run, out / "run")


def test_checkpoints_are_listed_and_picked(owner, store, sealing, tmp_path, out):
    for step in range(1, 7):
        make_tree(tmp_path / "run", trainer_checkpoint(step, KB, best_model_checkpoint="run/checkpoint-1"))
    owner.send(make_tree(tmp_path / "run", {"logs/train.log": b"1\n"}), store.url, *sealing).finish()
    assert steps_in(owner, store.url) == [6, 5, 4, 3, 2, 1]
    owner.receive(f"{store.url}/run", "-o", out, "--latest", "--best").finish()
    assert sorted(path.name for path in (out / "run").iterdir()) == ["checkpoint-1", "checkpoint-6", "logs"]
    owner.receive(f"{store.url}/run/checkpoint-3", "-o", out).finish()
    assert_same(tmp_path / "run/checkpoint-3", out / "checkpoint-3")


@pytest.mark.parametrize("sealing", ["sealed"], indirect=True)
def test_another_version_is_replaced_only_on_request(owner, store, sealing, run, out):
    owner.send(make_tree(run, {"last.pt": torch_file(KB, 1)}), store.url, *sealing).finish()
    before = len(store.names())
    make_tree(run, {"last.pt": torch_file(KB, 2)})
    assert list(problems(owner.send(run, store.url, *sealing).finish(4))) == ["run/last.pt"]
    owner.send(run, store.url, "--overwrite", *sealing).finish()
    assert len(store.names()) == before
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


def test_a_watch_is_followed_and_frees_the_disk_and_the_store(owner, store, sealing, tmp_path, out):
    run = make_tree(tmp_path / "run", {"train.log": b"0\n"})
    sender = watch(owner, store, run, "--remove-sent", "--prune", 2, *sealing)
    wait_until(lambda: has_a_record(store.names()), "the watch's first write")
    receiver = owner.receive(f"{store.url}/run", "-o", out)
    for step in range(1, 5):
        for folder in run, tmp_path / "all":
            make_tree(folder, {**trainer_checkpoint(step, KB), "train.log": b"0\n" * (step + 1)})
        wait_until((out / f"run/checkpoint-{step}").exists, f"checkpoint {step}")
    finish(sender)
    receiver.finish()
    assert_same(tmp_path / "all", out / "run")
    assert sorted(path.name for path in run.iterdir()) == ["checkpoint-4", "train.log"]
    assert steps_in(owner, store.url) == [4, 3]
    assert len([name for name in store.names() if ".commits/" not in name]) == 15


def test_a_new_machine_keeps_the_last_ones_file_and_checkpoint(owner, store, sealing, tmp_path, out):
    run = make_tree(tmp_path / "run", {**trainer_checkpoint(1, KB), "last.pt": torch_file(KB, 1), "train.log": b"1\n"})
    first = watch(owner, store, run, *sealing)
    wait_for_delivery(first, time.time())
    first.kill()
    shutil.rmtree(run)
    make_tree(run, {**trainer_checkpoint(1, KB, seed=1), "last.pt": torch_file(KB, 2), "train.log": b"1\n2\n"})
    second = watch(owner, store, run, *sealing)
    second.wait_for("overview")
    finish(second)

    owner.receive(f"{store.url}/run", "-o", out).finish()
    folder, file = sorted((out / "run").glob("*.replaced-*"))
    assert (file.read_bytes(), (out / "run/last.pt").read_bytes()) == (torch_file(KB, 1), torch_file(KB, 2))
    assert_same(make_tree(tmp_path / "first", trainer_checkpoint(1, KB)) / "checkpoint-1", folder)
    assert_same(run / "checkpoint-1", out / "run/checkpoint-1")


def test_a_copy_of_the_store_works_as_the_original(owner, store, sealing, run, out):
    owner.send(run, store.url, *sealing).finish()
    for name in store.names():
        store.write(name, store.read(name))
    owner.receive(f"{store.url}/run", "-o", out).finish()
    owner.verify(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run", metadata=True)
    assert owner.send(run, store.url, *sealing).finish()["bytes_moved"] == 0


@pytest.mark.parametrize(
    ("store", "harm"),
    [*itertools.product(KINDS, ["changed", "missing"]), ("s3", "cut"), ("gcs", "swapped"), ("folder", "table missing")],
    indirect=["store"],
)
def test_a_harmed_object_is_named_the_rest_arrives_and_sending_again_mends_it(
    owner, store, sealing, tmp_path, out, harm
):
    run = make_tree(tmp_path / "run", {"a": 17 * MB if harm == "table missing" else 300 * KB, "b": 300 * KB, "c": b"c"})
    owner.send(run, store.url, *sealing).finish()
    first, second = [name for name in store.names() if len(store.read(name)) >= 300 * KB]
    data, other = store.read(first), store.read(second)
    if harm == "missing":
        store.delete(first)
    elif harm == "table missing":
        for table in [name for name in store.names() if ".table" in name]:
            store.delete(table)
    else:
        store.write(first, {"changed": data[:-1] + bytes([data[-1] ^ 1]), "cut": data[:-1], "swapped": other}[harm])

    (named,) = problems(owner.receive(f"{store.url}/run", "-o", out).finish(4))
    assert not (out / named).exists()
    assert len(list((out / "run").iterdir())) == 2
    assert list(problems(owner.verify(f"{store.url}/run", "-o", tmp_path).finish(4))) == [named]
    owner.send(run, store.url, "--overwrite", *sealing).finish()
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


def test_a_harmed_commit_is_named_the_rest_arrives_and_sending_again_mends_it(owner, store, sealing, run, out):
    owner.send(run, store.url, *sealing).finish()
    first = min(name for name in store.names() if ".commits/" in name)
    for name in store.names():
        if name.startswith(first):
            store.write(name, store.read(name)[:-1])
    assert ("run", "unreadable_index") in problem_codes(owner.receive(f"{store.url}/run", "-o", out).finish(4))
    assert owner.run("ls", "--json", f"{store.url}/run").wait_for("problem")["code"] == "unreadable_index"
    assert_same(run / "checkpoint-1", out / "run/checkpoint-1")
    owner.send(run, store.url, *sealing).finish()
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


def test_a_killed_upload_is_named_and_then_resumes(owner, store, sealing, tmp_path, out):
    run = make_tree(tmp_path / "run", {"large.bin": 30 * MB})
    sender = owner.send(run, store.url, "--limit-rate", "8M", "--streams", 1, *sealing)
    sender.wait_for("progress", lambda event: event["bytes_moved"] > 12 * MB)
    sender.kill()
    assert ("run", "unfinished_upload") in problem_codes(owner.receive(f"{store.url}/run", "-o", out).finish(4))
    assert owner.send(run, store.url, *sealing).finish()["bytes_moved"] < 25 * MB
    assert store.unfinished() == []
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


@pytest.mark.parametrize("store", ["s3", "folder"], indirect=True)
@pytest.mark.parametrize("fate", ["lost", "rewritten"])
def test_the_start_of_a_file_that_will_never_be_sent_is_deleted(owner, store, sealing, tmp_path, fate):
    run = make_tree(tmp_path / "run", {"large.bin": 12 * MB})
    sender = owner.send(run, store.url, "--limit-rate", "1M", *sealing)
    sender.wait_for("progress", lambda event: event["bytes_moved"])
    sender.kill()
    assert store.unfinished() != []
    (run / "large.bin").unlink() if fate == "lost" else make_tree(run, {"large.bin": 7 * MB}, seed=1)
    owner.send(run, store.url, *sealing).finish()
    assert store.unfinished() == []


@pytest.mark.usefixtures("python_environment")
def test_python_sends_restores_and_prunes(owner, store, sealing, run, out, monkeypatch):
    for name, value in store.environment().items():
        monkeypatch.setenv(name, value)
    code = owner.env.get("PTX_CODE")
    assert ptx_transfer.restore(f"{store.url}/run", out, code=code, quiet=True) is None
    ptx_transfer.send(run, store.url, code=code, seal=bool(sealing), quiet=True)
    assert ptx_transfer.restore(f"{store.url}/run", out, code=code, quiet=True) == str(out / "run/checkpoint-2")
    assert [checkpoint.step for checkpoint in ptx_transfer.prune(store.url, 1, code=code)] == [1]
    assert [checkpoint.step for checkpoint in ptx_transfer.ls(store.url, code=code)] == [2]
