"""The Trainer's callback, called as transformers calls it. bench/trainer.py adds PyTorch and a real training run."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import ptx_transfer
from ptx_transfer._watch import _deliver_all
from tests.support.buckets import URL
from tests.support.paths import ROOT, install_once
from tests.support.trees import assert_same, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import SETTLE, save_checkpoint

TRANSFORMERS = "transformers==5.17.0"

pytestmark = pytest.mark.usefixtures("python_environment")


@pytest.fixture(scope="module")
def transformers():
    """Kept apart from the other packages, which must work without it."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", TRANSFORMERS, "--target"]
    folder = install_once(TRANSFORMERS.replace("==", "-"), lambda target: subprocess.run([*pip, target], check=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [str(folder), *sys.path])
        from transformers import trainer_callback

        yield trainer_callback


@pytest.fixture
def training(transformers, tmp_path):
    """training(**options) returns the callback, and a function that fires one of the Trainer's events."""
    from ptx_transfer.trainer import SendCheckpoints

    def make(*arguments, main_process=True, step=0, **options):
        callback = SendCheckpoints(*arguments, **{"settle": SETTLE, "stall_timeout": 2, **options})
        handler = transformers.CallbackHandler([transformers.DefaultFlowCallback, callback], None, None, None, None)
        settings = SimpleNamespace(output_dir=str(tmp_path / "run"), metric_for_best_model="loss")
        state = transformers.TrainerState(is_world_process_zero=main_process, global_step=step)

        def fire(event, **changes):
            vars(state).update(changes)
            getattr(handler, event)(settings, state, transformers.TrainerControl())

        return callback, fire

    return make


def test_the_package_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-S", "-c", "import ptx_transfer"], cwd=ROOT / "python", check=True)


def test_training_ends_once_its_last_checkpoint_is_confirmed_and_the_final_model_follows(training, route):
    os.environ.update(route.sender_environment)
    route.run.rmdir()
    _, fire = training(URL if route.bucket else None)
    fire("on_train_begin")
    receiver = route.follow()
    for step in (1, 2):
        save_checkpoint(route.run, step)
        fire("on_save", global_step=step)
    fire("on_train_end")
    assert route.bucket or (route.copy / "checkpoint-2").is_dir()
    make_tree(route.run, {"model.safetensors": b"what save_model() writes"})
    _deliver_all()  # As the script's end does.
    receiver.finish()
    assert_same(route.run, route.copy)


def test_nothing_is_removed_until_a_trainer_that_resumes_has_read_its_checkpoint(training):
    callback, fire = training(step=100, remove_sent=True)
    fire("on_train_begin")
    assert callback.watch is None
    callback.on_step_end(None, None, None)
    assert not callback.watch.done


def test_other_ranks_do_nothing(training):
    callback, fire = training(main_process=False)
    for event in ("on_train_begin", "on_save", "on_train_end"):
        fire(event)
        assert callback.watch is None


def test_a_cell_that_is_run_again_takes_over_the_watch_and_its_receiver(training, ptx, tmp_path, out):
    stopped, fire = training()
    fire("on_train_begin")
    receiver = ptx.receive(stopped.watch.code, "-o", out)
    callback, fire = training(finish=False)
    fire("on_train_begin")
    assert stopped.watch.done
    fire("on_train_end")
    make_tree(tmp_path / "run", {"model.safetensors": b"saved after train()"})
    callback.watch.finish(60)
    receiver.finish()
    assert_same(tmp_path / "run", out / "run")


def test_a_checkpoint_that_the_trainer_deleted_is_a_warning(training, ptx, tmp_path, out):
    callback, fire = training()
    fire("on_train_begin")
    make_tree(tmp_path / "run", {"checkpoint-1/model.bin": b"1"})
    wait_until(lambda: "checkpoint-1" in callback.watch.progress.reason, "the watch to see it")
    shutil.rmtree(tmp_path / "run/checkpoint-1")
    ptx.receive(callback.watch.code, "-o", out)
    with pytest.warns(UserWarning, match="run/checkpoint-1"):
        fire("on_train_end")


def test_any_other_failure_is_an_exception_but_only_at_the_end(training, gcs, tmp_path):
    os.environ["STORAGE_EMULATOR_HOST"] = gcs.url
    gcs.store.put("backup/run/last.ckpt", b"theirs")
    make_tree(tmp_path / "run", {"last.ckpt": b"ours"})
    callback, fire = training(URL)
    fire("on_train_begin")
    with pytest.raises(ptx_transfer.IncompleteError, match=r"last\.ckpt"):
        fire("on_train_end")

    fire("on_train_begin")
    gcs.writers = "nobody"
    save_checkpoint(tmp_path / "run", 1)
    wait_until(lambda: callback.watch.done, "the watch to fail")
    with pytest.warns(UserWarning, match="again"), pytest.raises(ptx_transfer.RemoteError):
        fire("on_train_end")


def test_each_save_is_declared_and_a_watch_that_has_died_is_started_again(training, tmp_path):
    store = make_tree(tmp_path / "store", {}).as_uri()
    callback, fire = training(store, settle=3600)
    fire("on_train_begin")
    callback.watch._process.kill()
    wait_until(lambda: callback.watch.done, "the watch to die")
    save_checkpoint(tmp_path / "run", 1)
    log = [{"loss": 2.0, "step": 1}, {"eval_loss": 3.0, "eval_runtime": 9, "eval_names": ["a"], "step": 1}]
    with pytest.warns(UserWarning, match="starts its watch again"):
        fire("on_save", global_step=1, log_history=log, best_model_checkpoint="run/checkpoint-1")
    fire("on_train_end")
    (saved,) = ptx_transfer.ls(f"{store}/run")
    assert (saved.best, saved.main_metric, saved.metrics) == (True, "eval_loss", {"loss": 2, "eval_loss": 3})


def test_the_wait_at_the_end_has_a_limit(training, tmp_path, monkeypatch):
    monkeypatch.setattr("ptx_transfer._transfer.PATIENCE", 0.5)
    _, fire = training()
    fire("on_train_begin")
    save_checkpoint(tmp_path / "run", 1)
    fire("on_save", global_step=1)
    with pytest.raises(ptx_transfer.LinkError, match="without progress"):
        fire("on_train_end")
