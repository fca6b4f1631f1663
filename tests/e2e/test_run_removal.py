"""--remove-sent beyond checkpoint-N."""

import os
import time

import pytest

from tests.support.models import safetensors_file, torch_file
from tests.support.trees import KB, Link, assert_same, make_tree
from tests.support.watching import finish, wait_for_delivery


def accelerate(n):
    names = ("optimizer.bin", "random_states_0.pkl")
    return {f"checkpoint_{n}/model.safetensors": safetensors_file(KB, n)} | {
        f"checkpoint_{n}/{name}": torch_file(KB, n) for name in names
    }


# For each: the files of save N, and the glob that a watch suggests.
SERIES = {
    "lightning": (lambda n: {f"epoch={n}-step={n}0.ckpt": torch_file(KB, n)}, "epoch=*-step=*.ckpt"),
    "loop": (lambda n: {f"epoch_{n}.pt": torch_file(KB, n)}, "epoch_*.pt"),
    "accelerate": (accelerate, "checkpoint_*"),
    "deepspeed": (lambda n: {f"global_step{n}/mp_rank_00_model_states.pt": torch_file(KB, n)}, "global_step*"),
    "orbax": (lambda n: {f"{n}/d/0": 100, f"{n}/commit_success.txt": b"done"}, "run/[0-9]*"),
}


def deliver_all(route, *flags):
    sender, receiver = route.watch("--remove-sent", *flags), route.follow()
    wait_for_delivery(sender, time.time())
    finish(sender)
    receiver.finish()
    return sender


@pytest.mark.parametrize("name", SERIES)
def test_a_series_is_removed_only_with_the_flag_that_the_watch_prints(route, tmp_path, name):
    save, glob = SERIES[name]
    for n in (1, 2, 3):
        make_tree(route.run, save(n))
        make_tree(tmp_path / "kept", save(n))

    hints = [event["text"] for event in deliver_all(route).events_of("notice") if "--checkpoints" in event["text"]]
    assert len(hints) == 1
    assert f'--checkpoints "{glob}"' in hints[0]
    assert_same(tmp_path / "kept", route.run)

    deliver_all(route, "--checkpoints", glob)
    assert os.listdir(route.run) == [next(iter(save(3))).split("/")[0]]
    assert_same(tmp_path / "kept", route.copy)


@pytest.mark.parametrize(
    ("name", "pointer", "spared"),
    [
        ("lightning", {"last.ckpt": Link("epoch=1-step=10.ckpt")}, "epoch=1-step=10.ckpt"),
        ("deepspeed", {"latest": b"global_step1\n"}, "global_step1"),
    ],
)
def test_what_a_link_or_a_pointer_names_stays(route, name, pointer, spared):
    save, glob = SERIES[name]
    for n in (1, 2):
        make_tree(route.run, save(n))
    make_tree(route.run, pointer)
    later = time.time() + 1
    os.utime(route.run / next(iter(pointer)), (later, later), follow_symlinks=False)
    deliver_all(route, "--checkpoints", glob, "--keep-last", 0)
    assert sorted(os.listdir(route.run)) == sorted([*pointer, spared])


def test_an_unfinished_folder_of_another_framework_waits(route):
    files = accelerate(1)
    marker = {name: files.pop(name) for name in ["checkpoint_1/random_states_0.pkl"]}
    make_tree(route.run, files)
    sender, _ = route.watch(), route.follow()
    assert "random_states_0.pkl" in sender.wait_for("notice", code="checkpoint_unfinished")["text"]
    assert not (route.copy / "checkpoint_1").exists()
    make_tree(route.run, marker)
    route.wait_for_checkpoint(route.run / "checkpoint_1")
