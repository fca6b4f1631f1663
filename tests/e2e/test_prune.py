"""`ptx prune`. tests/unit/store has the choice of checkpoints, and a death at every step."""

import shutil

import pytest

from tests.support.models import torch_file, trainer_checkpoint
from tests.support.trees import KB, assert_same, make_tree


@pytest.fixture
def run(owner, store, tmp_path):
    folder = make_tree(tmp_path / "run", {"train.log": b"1\n"})
    for step in range(1, 6):
        make_tree(folder, trainer_checkpoint(step, KB, best_model_checkpoint="run/checkpoint-1"))
    owner.send(folder, store.url).finish()
    return folder


def prune(owner, url, *flags):
    process = owner.run("prune", "--json", url, *flags)
    process.finish()
    return sorted(event["step"] for event in process.events_of("pruned"))


def test_a_dry_run_shows_what_then_goes_and_the_rest_reads_whole(owner, store, run, out):
    before = store.names()
    shown = owner.run("prune", f"{store.url}/run", "--keep-last", 2, "-n")
    assert "checkpoint-3" in shown.stdout
    assert "Would delete 2 checkpoints" in shown.stderr
    assert store.names() == before

    assert prune(owner, store.url, "--keep-last", 2) == [2, 3]
    assert prune(owner, store.url, "--keep-last", 2) == []
    for step in 2, 3:
        shutil.rmtree(run / f"checkpoint-{step}")
    assert store.users_names() == sorted(str(p.relative_to(run.parent)) for p in run.rglob("*") if p.is_file())
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")


@pytest.mark.usefixtures("run")
def test_only_what_ptx_recorded_goes_and_only_for_a_confirmed_newer_one(owner, store):
    theirs = {
        "run/checkpoint-0/model.bin": b"x",
        "run/checkpoint-2/notes.txt": b"x",
        "run/checkpoint-3/config.json": b"[]",
    }
    for name, data in theirs.items():
        store.write(name, data)
    store.delete("run/checkpoint-5/optimizer.pt")
    assert prune(owner, store.url, "--keep-last", 1) == [2]
    assert {name: store.read(name) for name in theirs} == theirs
    assert {"run/checkpoint-3/optimizer.pt", "run/checkpoint-4/optimizer.pt"} < set(store.names())


def test_other_names_go_only_if_they_are_declared_and_runs_are_kept_apart(owner, store, tmp_path):
    names = [f"{run}/epoch=0-step={step}.ckpt" for run in "ab" for step in (1, 2)]
    owner.send(make_tree(tmp_path / "runs", {name: torch_file(KB, name) for name in names}), store.url).finish()
    assert prune(owner, store.url, "--keep-last", 1) == []
    assert prune(owner, f"{store.url}/runs/a", "--keep-last", 1, "--checkpoints", "*.ckpt") == [1]
    assert store.users_names() == [f"runs/{name}" for name in names[1:]]


@pytest.mark.parametrize("store", ["folder"], indirect=True)
def test_a_slip_deletes_nothing(owner, store, run):
    before = store.names()
    for words in [store.url], [store.url, "--keep-last", -1], [run, "--keep-last", 1], ["--keep-last", 1]:
        owner.run("prune", *words).finish(2)
    assert "recorded nothing" in owner.run("prune", "--json", f"{store.url}/rnu", "--keep-last", 1).finish(1)["message"]
    assert prune(owner, f"{store.url}/run/checkpoint-2", "--keep-last", 1) == []
    assert "needs one as the destination" in owner.send(run, "--watch", "--prune", 1).finish(2)["message"]
    assert store.names() == before
