"""Runs, as opposed to files: the order of arrival, --latest and its like, and ls."""

import os
import shutil
import time

import pytest

from tests.support.buckets import URL
from tests.support.models import safetensors_file, torch_file, trainer_checkpoint
from tests.support.trees import KB, MB, assert_same, make_tree
from tests.support.watching import wait_for_delivery

BEST = {"best_model_checkpoint": "/content/run/checkpoint-20"}


def make_run(run, steps=(9, 20, 30, 100), size=100 * KB):
    for step in steps:
        make_tree(run, trainer_checkpoint(step, size, **BEST))
    return make_tree(run, {"tokenizer.json": b"{}", "a.log": b"loss\n"})


def add_unfinished(run, step):
    files = trainer_checkpoint(step, KB)
    del files[f"checkpoint-{step}/trainer_state.json"]
    make_tree(run, files)
    for path in (run / f"checkpoint-{step}").iterdir():
        os.utime(path, (1e9, 1e9))  # Long at rest, so that a send does not wait for it.


@pytest.fixture
def offer(route, ptx):
    """offer(*flags) sends route.run once, and returns a function that runs a command against that source."""

    def start(*flags):
        sender = ptx.send(route.run, *([URL] if route.bucket else []), *flags, env=route.sender_environment)
        sender.finish() if route.bucket else sender.wait_for("overview")
        source = [f"{URL}/run"] if route.bucket else []

        def run(command, *more):
            where = [] if command == "ls" else ["-o", route.copy.parent]
            return ptx.start(command, *source, *where, *more, env=route.sender_environment)

        run.sender = sender
        return run

    return start


def checkpoints_in(folder):
    return sorted(path.name for path in folder.glob("checkpoint-*"))


def delivered(process):
    return [event["path"] for event in process.events_of("file", status="delivered")]


def test_the_newest_model_comes_first_then_its_state_then_the_best(route, offer):
    make_run(route.run, size=MB)
    receiver = offer()("receive", "--json", "--streams", 1)
    receiver.finish()

    files = delivered(receiver)
    tensors = [path for path in files if path.endswith(("model.safetensors", "optimizer.pt"))]
    folders = [f"run/checkpoint-{step}" for step in (100, 20, 30, 9)]
    assert tensors[:2] == [f"{folders[0]}/model.safetensors", f"{folders[0]}/optimizer.pt"]
    for name in ("model.safetensors", "optimizer.pt"):
        assert [path for path in tensors if path.endswith(name)] == [f"{folder}/{name}" for folder in folders]
    ready = [(event["path"], event["for"]) for event in receiver.events_of("ready")]
    assert sorted(ready) == sorted((folder, use) for folder in folders for use in ("loading", "resuming"))
    assert files.index("run/tokenizer.json") < files.index("run/checkpoint-100/optimizer.pt")
    assert_same(route.run, route.copy)


def test_the_newest_model_has_the_link_to_itself(ptx, link, tmp_path, out):
    run = make_run(tmp_path / "run", size=4 * MB)
    slow = link()
    slow.hold_at(int(1.2 * 4 * MB))
    receiver = ptx.receive(ptx.send(run).code, "-o", out, "--stall-timeout", 60, server=slow.url)
    receiver.wait_for("ready", path="run/checkpoint-100", **{"for": "loading"})
    assert_same(run / "checkpoint-100/model.safetensors", out / "run/checkpoint-100/model.safetensors")
    assert not (out / "run/checkpoint-100/trainer_state.json").exists()


def test_an_upload_starts_with_the_newest_model(user, tmp_path):
    sender = user.send(make_run(tmp_path / "run", size=MB), URL)
    sender.finish()
    tensors = [path for path in delivered(sender) if path.endswith(("model.safetensors", "optimizer.pt"))]
    assert tensors[:2] == ["run/checkpoint-100/model.safetensors", "run/checkpoint-100/optimizer.pt"]


def test_a_final_model_comes_before_every_checkpoint(ptx, tmp_path, out):
    run = make_tree(make_run(tmp_path / "run"), {"model.safetensors": safetensors_file(MB), "config.json": b"{}"})
    receiver = ptx.start("receive", ptx.send(run).code, "-o", out)
    receiver.finish()
    lines = [line for line in receiver.stderr.splitlines() if line.startswith("ready to")]
    assert lines[:2] == ["ready to load: run", "ready to load: run/checkpoint-100"]
    assert "ready to resume from: run/checkpoint-100" in lines


@pytest.mark.parametrize("end", ["sender", "receiver"])
@pytest.mark.parametrize(
    ("flags", "steps"), [(["--latest"], [100]), (["--best"], [20]), (["--latest", "--best"], [100, 20])], ids=str
)
def test_only_the_chosen_checkpoints_and_the_loose_files_arrive(route, offer, end, flags, steps):
    add_unfinished(make_run(route.run), 200)
    command = offer(*(flags if end == "sender" else []))
    command("receive", *(flags if end == "receiver" else [])).finish()
    assert checkpoints_in(route.copy) == [f"checkpoint-{step}" for step in steps]
    for name in (*checkpoints_in(route.copy), "a.log"):
        assert_same(route.run / name, route.copy / name)


def test_verify_takes_the_same_choice(route, offer):
    make_run(route.run)
    offer()("receive", "--latest", "--weights-only").finish()
    assert not {"optimizer.pt", "rng_state.pth"} & set(os.listdir(route.copy / "checkpoint-100"))
    command = offer()
    command("verify", "--latest", "--weights-only").finish()
    command("verify", "--latest").finish(4)


def test_each_run_of_a_folder_has_its_own_latest(route, offer):
    make_run(route.run / "a", (1, 2))
    make_tree(route.run / "b", {f"epoch={n}-step={n}0.ckpt": torch_file(KB, n) for n in (9, 10)})
    make_tree(route.run / "b", {"epoch=11-step=110.ckpt": torch_file(KB)[:500]})
    os.utime(route.run / "b/epoch=11-step=110.ckpt", (1e9, 1e9))
    offer()("receive", "--latest").finish()
    assert checkpoints_in(route.copy / "a") == ["checkpoint-2"]
    assert os.listdir(route.copy / "b") == ["epoch=10-step=100.ckpt"]


def test_no_match_says_what_was_found(route, offer):
    add_unfinished(make_tree(route.run, {"notes.md": b"x"}), 5)
    error = offer()("receive", "--json", "--latest").finish(1)
    assert error["not_found"]
    assert error["code"] == "no_finished_checkpoint"
    assert not route.copy.exists()


def test_ls_marks_checkpoints_and_leaves_the_sender_waiting(route, offer):
    add_unfinished(make_run(route.run), 200)
    command = offer()

    listed = command("ls", "--json", "--files")
    listed.finish()
    marks = [
        (event["step"], [mark for mark in ("latest", "best", "unfinished") if event[mark]])
        for event in listed.events_of("checkpoint")
    ]
    assert marks == [(200, ["unfinished"]), (100, ["latest"]), (30, []), (20, ["best"]), (9, [])]
    sizes = {event["path"]: event["size"] for event in listed.events_of("entry")}
    files = [path for path in route.run.rglob("*") if path.is_file()]
    assert sizes == {str(path.relative_to(route.run.parent)): path.stat().st_size for path in files}

    table = command("ls")
    table.finish()
    assert table.stdout.splitlines()[0] == "run/"
    assert table.stdout.splitlines()[2].split()[:3] == ["checkpoint-100", "step", "100"]
    assert table.stdout.splitlines()[2].endswith("latest")
    command("receive").finish()
    command.sender.finish()


@pytest.mark.parametrize(("flag", "steps"), [("--no-follow", [1, 2]), ("--latest", [2])])
def test_a_receiver_need_not_follow_a_watch(route, flag, steps):
    make_run(route.run, (1, 2))
    sender = route.watch()
    if route.bucket:  # There the watch may be dead.
        wait_for_delivery(sender, time.time())
        sender.kill()
    route.follow(flag).finish()
    assert checkpoints_in(route.copy) == [f"checkpoint-{step}" for step in steps]
    assert route.bucket or sender.running


def test_a_follower_says_how_old_its_news_is(route):
    make_run(route.run, (1,))
    then = time.time() - 7200
    for path in (route.run, *route.run.rglob("*")):
        os.utime(path, (then, then))
    sender = route.watch()
    if route.bucket:
        wait_for_delivery(sender, time.time())
    news = route.follow().wait_for("progress", lambda event: event["last_news"], activity="watching")
    assert then - 1 <= news["last_news"] <= time.time()
    assert not route.bucket or "last news 2h" in news["reason"]


def test_the_best_is_found_in_a_store_that_ptx_did_not_write(ptx, tmp_path, out):
    store = f"file://{make_run(tmp_path / 'run')}"
    listed = ptx.run("ls", "--json", store)
    assert [event["step"] for event in listed.events_of("checkpoint", best=True)] == [20]
    ptx.receive(store, "--latest", "--best", "-o", out).finish()
    assert sorted(path.name for path in out.glob("run/checkpoint-*")) == ["checkpoint-100", "checkpoint-20"]


def test_choosing_checkpoints_does_not_reach_into_archives(ptx, tmp_path, out):
    archive = shutil.make_archive(str(make_run(tmp_path / "run")), "tar", tmp_path, "run")
    receiver = ptx.receive(f"file://{archive}", "--extract", "--weights-only", "-o", out)
    receiver.finish()
    assert "not inside archives" in receiver.events_of("notice", severity="warning")[0]["text"]
