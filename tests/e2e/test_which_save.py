"""Runs whose names could mislead. test_real_writers.py has those that were recorded from a real trainer."""

import json
import os
import time

import pytest

import ptx_transfer
from tests.support.buckets import problem_codes
from tests.support.models import safetensors_file, torch_file, trainer_checkpoint
from tests.support.trees import KB, assert_same, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import SETTLE, finish, wait_for_delivery

pytestmark = pytest.mark.usefixtures("python_environment")


class Run:
    """The folder `run`, and a folder store for it."""

    def __init__(self, ptx, folder):
        self.path, self.out = make_tree(folder / "run", {}), folder / "out"
        self.store = make_tree(folder / "store", {})
        self.stored = f"{self.store.as_uri()}/run"
        self._ptx, self._time = ptx, time.time() - 86400

    def save(self, *names, **contents):
        """Writes whole files, ten minutes after those before."""
        self._time += 600
        for name in names:
            write = safetensors_file if name.endswith(".safetensors") else torch_file
            contents[name] = write(20 * KB, f"{name} {self._time}")
        make_tree(self.path, contents)
        for name in contents:
            os.utime(self.path / name, (self._time, self._time))

    def send(self, *flags):
        return self._ptx.send(self.path, self.store.as_uri(), *flags)

    def watch(self, *flags):
        sender = self.send("--watch", *flags)
        sender.wait_for("overview")
        return sender

    def fetch(self, *flags, exit_code=0):
        self._ptx.receive(self.stored, "-o", self.out, *flags).finish(exit_code)
        copy = self.out / "run"
        return {path.relative_to(copy).as_posix() for path in copy.rglob("*") if path.is_file()}

    def restore(self, **options):
        return os.path.relpath(ptx_transfer.restore(self.stored, self.out, quiet=True, **options), self.out / "run")


@pytest.fixture
def run(ptx, tmp_path):
    return Run(ptx, tmp_path)


def megatron(step):
    return [f"iter_{step:07}/mp_rank_00/model_optim_rng.pt"]


def kohya(step):
    state = ["model.safetensors", "optimizer.bin", "scheduler.bin", "random_states_0.pkl"]
    return [f"cat-step{step:08}.safetensors", *(f"cat-step{step:08}-state/{name}" for name in state)]


@pytest.mark.parametrize(
    ("earlier", "last", "resume"),
    [
        ([], ["model_latest.pt", "optimizer_latest.pt"], "model_latest.pt"),
        (kohya(500), kohya(1000), "cat-step00001000-state"),
        (megatron(500), [*megatron(1000), "latest_train_state.pt"], "iter_0001000"),
        (["checkpoint-4.pth.tar"], ["last.pth.tar"], "last.pth.tar"),
        (["epoch_1_step_900.pt"], ["epoch_2_step_100.pt"], "epoch_2_step_100.pt"),
        (["checkpoint-step-5000.pth"], ["checkpoint-epoch-1.pth"], "checkpoint-epoch-1.pth"),
        (["weights.09-0.35.hdf5"], ["weights.11-0.21.hdf5"], "weights.11-0.21.hdf5"),
        (["iter-80000-ckpt.pth"], ["iter-960000-ckpt.pth"], "iter-960000-ckpt.pth"),
        (["cat_000000500.safetensors"], ["cat_000001000.safetensors"], "cat_000001000.safetensors"),
        (["model_000500.pt", "optim_000500.pt"], ["model_001000.pt", "optim_001000.pt"], "model_001000.pt"),
        ([], ["snapshot.pt"], "snapshot.pt"),
        ([], ["latest/model.safetensors"], "latest"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_last_save_arrives_whole_and_is_resumed_from(run, earlier, last, resume):
    run.save(*earlier)
    run.save(*last)
    run.send().finish()
    assert run.restore() == resume
    for name in last:
        assert_same(run.path / name, run.out / "run" / name)


def test_both_networks_of_a_gan_arrive(run):
    run.save("latest_net_G.pth", "latest_net_D.pth")
    run.send().finish()
    assert run.fetch("--latest") == {"latest_net_G.pth", "latest_net_D.pth"}


def test_a_folder_that_the_pointer_does_not_name_yet_is_not_the_latest(run):
    run.save("global_step_1000/actor/model_world_size_1_rank_0.pt", **{"latest_checkpointed_iteration.txt": b"1000"})
    run.save("global_step_1500/actor/model_world_size_1_rank_0.pt")
    run.send().finish()
    assert run.restore() == "global_step_1000"
    assert not (run.out / "run/global_step_1500").exists()


@pytest.mark.parametrize(
    ("pointer", "text"), [("latest", b"global_step1"), ("latest_checkpointed_iteration.txt", b"1")]
)
def test_the_save_that_a_pointer_was_set_back_to_arrives_with_the_latest(run, pointer, text):
    for step in (1, 2, 3):
        run.save(f"global_step{step}/mp_rank_00_model_states.pt")
    run.save(**{pointer: text})
    run.send().finish()
    assert {path.partition("/")[0] for path in run.fetch("--latest")} == {"global_step1", "global_step3", pointer}


def test_a_pointer_that_was_set_back_is_not_overruled(run):
    for step in range(1, 7):
        run.save(*megatron(step))
    run.save(**{"latest_checkpointed_iteration.txt": b"1"})
    run.send().finish()
    with pytest.raises(ptx_transfer.Error) as raised:
        run.restore()
    assert raised.value.code == "ambiguous_latest"
    assert run.restore(checkpoints="iter_0000001") == "iter_0000001"
    assert_same(run.path / "iter_0000001", run.out / "run/iter_0000001")


def test_what_macos_puts_beside_a_file_is_no_save(run):
    run.save("last.pt")
    run.save(**{"._last.pt": 4 * KB})
    run.send().finish()
    assert run.restore() == "last.pt"


def test_a_model_of_unknown_purpose_raises_with_the_argument_that_settles_it(run):
    run.save("model.pt")
    run.send().finish()
    with pytest.raises(ptx_transfer.Error, match="checkpoints=") as raised:
        run.restore()
    assert raised.value.code == "no_finished_checkpoint"
    assert run.restore(checkpoints="model.pt") == "model.pt"


def test_where_names_and_times_disagree_both_arrive_and_nothing_is_pruned(run, ptx):
    run.save("step_900.pt")
    run.save("step_100.pt")
    run.send().finish()
    with pytest.raises(ptx_transfer.Error, match="checkpoints=") as raised:
        run.restore()
    assert raised.value.code == "ambiguous_latest"

    pruning = ptx.run("prune", "--json", run.stored, "--keep-last", 1, "--checkpoints", "step_*")
    assert pruning.events_of("notice", code="order_unclear")
    assert not pruning.events_of("pruned")
    assert run.fetch("--latest") == {"step_900.pt", "step_100.pt"}
    assert run.restore(checkpoints="step_100.pt") == "step_100.pt"


def test_a_run_whose_only_checkpoint_has_lost_an_object_raises(run):
    run.save(**trainer_checkpoint(1, KB))
    run.send().finish()
    (run.store / "run/checkpoint-1/model.safetensors").unlink()
    with pytest.raises(ptx_transfer.Error):
        run.restore()


@pytest.mark.parametrize(
    ("weights", "state"),
    [
        (["step_5/pytorch_model_fsdp_0/__0_0.distcp"], ["step_5/optimizer_0/__0_0.distcp"]),
        (["epoch_0/model-00001-of-00001.bin"], ["epoch_0/recipe_state.pt"]),
        (["global_step5/zero_pp_rank_0_mp_rank_00_model_states.pt", "global_step5/zero_0_optim_states.pt"], []),
        (["global_step5/mp_rank_00_model_states.pt"], ["global_step5/zero_0_optim_states.pt"]),
    ],
    ids=["fsdp", "torchtune", "zero-3", "zero-2"],
)
def test_weights_only_leaves_out_the_state_and_never_the_weights(run, weights, state):
    run.save(*weights, *state)
    run.send().finish()
    assert run.fetch("--weights-only") == set(weights)


@pytest.mark.parametrize(
    ("best", "left"), [("./run\\checkpoint-1", [1, 3]), ("./run/checkpoint-7", [1, 2, 3])], ids=["windows", "missing"]
)
def test_removal_and_pruning_spare_whatever_may_be_the_best(run, best, left):
    for step in (1, 2, 3):
        run.save(**trainer_checkpoint(step, KB, best_model_checkpoint=best))
    sender = run.watch("--settle", SETTLE, "--remove-sent", "--prune", 1)
    wait_for_delivery(sender, time.time())
    finish(sender)
    expected = [f"checkpoint-{step}" for step in left]
    assert sorted(os.listdir(run.path)) == expected
    assert sorted({path.partition("/")[0] for path in run.fetch()}) == expected


def test_a_watch_says_at_the_first_save_that_it_could_not_be_restored(run):
    sender = run.watch("--settle", SETTLE)
    run.save("features.pt")
    assert "--checkpoints features.pt" in sender.wait_for("notice", code="not_restorable")["text"]
    finish(sender)
    assert run.fetch() == {"features.pt"}


def test_the_advice_for_skorchs_files_names_the_weights(run):
    sizes = {"params.pt": 20 * KB, "optimizer.pt": 40 * KB, "criterion.pt": KB, "train_end_optimizer.pt": 41 * KB}
    run.save(**{name: torch_file(size, name) for name, size in sizes.items()}, **{"history.json": b"[]"})
    sender = run.watch("--settle", 0)
    assert "--checkpoints params.pt" in sender.wait_for("notice", code="not_restorable")["text"]
    finish(sender)
    assert run.fetch("--weights-only") == {"params.pt", "criterion.pt", "history.json"}
    with pytest.raises(ptx_transfer.NotFoundError, match=r"checkpoints=.params\.pt"):
        run.restore()
    assert run.restore(checkpoints="params.pt") == "params.pt"
    assert (run.out / "run/optimizer.pt").exists()


def test_training_state_alone_is_not_advised_as_a_checkpoint(run):
    run.save("optimizer.pt")
    run.send().finish()
    with pytest.raises(ptx_transfer.NotFoundError) as failure:
        run.restore()
    assert 'checkpoints="optimizer.pt"' not in str(failure.value)


def test_a_file_that_is_replaced_faster_than_it_settles_is_still_backed_up(run):
    sender = run.watch("--settle", 3)
    versions = []

    def save_and_look():
        versions.append(torch_file(20 * KB, len(versions)))
        (run.path / "last.tmp").write_bytes(versions[-1])
        (run.path / "last.tmp").rename(run.path / "last.pt")
        time.sleep(2)  # The trainer's pace.
        return len(sender.events_of("file", path="run/last.pt", status="delivered")) >= 2

    wait_until(save_and_look, "two versions", timeout=120)
    sender.kill()
    assert run.fetch("--no-follow") == {"last.pt"}
    assert (run.out / "run/last.pt").read_bytes() in versions[1:]


def test_a_file_that_only_seems_cut_short_is_backed_up_and_is_not_the_latest(run):
    run.save("step_1.pt")
    run.save(**{"step_2.pt": torch_file(20 * KB)[:-100]})
    sender = run.watch("--settle", SETTLE)
    sender.wait_for("file", path="run/step_2.pt", status="delivered", timeout=60)
    finish(sender)
    assert run.restore() == "step_1.pt"
    assert run.fetch() == {"step_1.pt", "step_2.pt"}


def test_overwrite_never_puts_a_cut_file_over_a_whole_one(run):
    run.save("last.pt")
    run.send().finish()
    whole = (run.path / "last.pt").read_bytes()
    run.save(**{"last.pt": torch_file(20 * KB)[:-100]})
    assert problem_codes(run.send("--overwrite").finish(4)) == [("run/last.pt", "cut_short")]
    run.fetch("--latest")
    assert (run.out / "run/last.pt").read_bytes() == whole


def test_a_marker_is_held_back_where_another_tool_has_left_a_link_for_the_weights(run):
    state = {"checkpoint-1/optimizer.pt": torch_file(KB), "checkpoint-1/trainer_state.json": json.dumps({}).encode()}
    make_tree(run.store / "run", state)
    run.save("weights.safetensors")
    (run.store / "run/checkpoint-1/model.safetensors").symlink_to(run.path / "weights.safetensors")
    assert "checkpoint-1/trainer_state.json" not in run.fetch(exit_code=4)
