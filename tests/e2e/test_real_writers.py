"""What real trainers wrote, replayed through a folder store. tests/writers/README.md describes the recordings."""

import dataclasses
import os
import signal
import time

import pytest

import ptx_transfer
from tests.support import recordings
from tests.support.recordings import Replay
from tests.support.trees import assert_same
from tests.support.watching import SETTLE, finish, wait_for_delivery

# The --checkpoints that a user would give. Where one is short to type, it also matches the best and the last.
GLOBS = {
    "accelerate": "checkpoint_*",
    "dcp": "step_*",
    "dcp-large": "step_*",
    "deepspeed": "global_step*",
    "keras": "*.keras",
    "keras-weights": "*.weights.h5",
    "lightning": "*.ckpt",
    "lightning-copy": "*.ckpt",
    "lightning-link": "epoch=*-step=*.ckpt",
    "lightning-slash": "epoch=*",
    "lightning-two": "*.ckpt",
    "mmengine": "*.pth",
    "orbax": "run/[0-9]*",
    "peft": "step_*",
    "stable-baselines3": "rl_model_*",
    "tensorflow": "ckpt-*",
    "timm": "*.pth.tar",
    "trainer": "checkpoint-*",
    "ultralytics": "*.pt",
}
# Orbax has a best too, but only the user's code knows by which metric.
RECORDS_BEST = [name for name in GLOBS if name.startswith(("lightning", "mmengine", "timm", "trainer", "ultralytics"))]
# These move whole files into the run, so no death leaves half of one.
ATOMIC = ["lightning", "lightning-link", "lightning-slash", "lightning-two"]
# Their counters follow no word such as "step", so the names alone do not prove that a save is older.
BARE_COUNTERS = ["keras", "keras-weights", "stable-baselines3"]

every_writer = pytest.mark.parametrize("name", sorted({*GLOBS, *recordings.NAMES}))
pytestmark = pytest.mark.usefixtures("python_environment")


class Training:
    """A replay into `run`, and its store. `kept` is a second replay, which ptx never touches, to compare with."""

    def __init__(self, name, ptx, folder):
        self.recording = recordings.load(name)
        self.saves = self.recording.saves
        self.run, self.kept = folder / "run", folder / "kept"
        self.stored = f"{(folder / 'store').as_uri()}/run"
        self._replay, self._reference = Replay(self.recording, self.run), Replay(self.recording, self.kept)
        self._ptx, self._folder, self._copies = ptx, folder, 0
        (folder / "store").mkdir()

    def run_to(self, position):
        self._replay.run_to(position)
        self._reference.run_to(position)

    def die_in(self, save):
        """Stops half-way through the largest write of a save. `kept` stays at the save before."""
        steps = range(save.start, save.end)
        halves = [step for step in steps if self.recording.operations[step].kind == "write"][::2]
        self._replay.run_to(max(halves, key=lambda step: len(self.recording.operations[step].data)) + 1)

    def send(self, *flags):
        return self._ptx.send(self.run, (self._folder / "store").as_uri(), *flags)

    def send_whole_run(self):
        self.run_to(self.saves[-1].end)
        self.send().finish()
        return self.saves[-1]

    def watch(self, *flags):
        sender = self.send("--watch", "--settle", SETTLE, *flags)
        sender.wait_for("overview")
        return sender

    def listed(self, **fields):
        listing = self._ptx.run("ls", "--json", self.stored)
        listing.finish()
        return [event["path"].removeprefix("run/") for event in listing.events_of("checkpoint", **fields)]

    def receive(self, *flags):
        out = self._new_folder()
        self._ptx.receive(self.stored, "-o", out, *flags).finish()
        return out / "run"

    def assert_restores(self, save):
        out = self._new_folder()
        path = ptx_transfer.restore(self.stored, out, quiet=True)
        assert path in [str(out / "run" / choice) for choice in choices(save)]
        self.assert_holds(out / "run", save, os.path.relpath(path, out / "run"))

    def assert_holds(self, copy, save, choice=None):
        """Every file of the save is in `copy`. Any one of its twins may stand for the others."""
        choice = choice or next((path for path in choices(save) if (copy / path).exists()), save.resume)
        for file in save.files:
            file = choice if file == save.resume else file
            assert (copy / file).read_bytes() == (self.kept / file).read_bytes(), file

    def older_saves(self):
        """A file of each save that the trainer has left, and that is neither the last nor the best."""
        last = self.saves[-1]
        spared = {*last.files, *choices(last)}
        older = [save for save in self.saves if last.best not in choices(save)]
        files = [next((file for file in save.files + save.twins if file not in spared), None) for save in older]
        return [file for file in files if file and (self.kept / file).exists()]

    def _new_folder(self):
        self._copies += 1
        return self._folder / f"out-{self._copies}"


@pytest.fixture
def training(name, ptx, tmp_path):
    return Training(name, ptx, tmp_path)


def choices(save):
    return [save.resume, *save.twins]


def names_save(path, save):
    """Whether `ls` may call a save so: by what the trainer resumes from, by one of its files or by their folder."""
    return any(file == path or file.startswith(f"{path}/") for file in [*choices(save), *save.files])


@every_writer
def test_each_save_can_be_restored_while_the_watch_runs(training):
    sender = training.watch()
    for save in training.saves:
        training.run_to(save.end)
        wait_for_delivery(sender, time.time())
        training.assert_restores(save)
    finish(sender)

    copy = training.receive()
    for path in training.kept.rglob("*"):
        if path.is_file():
            assert_same(path, copy / path.relative_to(training.kept))


@pytest.mark.parametrize("name", [name for name in GLOBS if name not in ATOMIC])
def test_a_trainer_that_dies_in_mid_save_resumes_from_the_save_before(training):
    *_, whole, cut = [save for save in training.saves if not save.is_ending]
    training.run_to(whole.end)
    sender = training.watch()
    wait_for_delivery(sender, time.time())
    training.die_in(cut)
    sender.signal(signal.SIGINT)
    assert sender.wait() in (0, 4)  # It may name what was cut short.

    training.assert_restores(whole)
    training.assert_holds(training.receive("--latest"), whole)
    (latest,) = training.listed(latest=True)
    assert names_save(latest, whole)


@pytest.mark.parametrize("name", ATOMIC)
def test_a_trainer_that_dies_after_its_first_move_resumes_from_that_file(training):
    last, operations = training.saves[-1], training.recording.operations
    move = next(step for step in range(last.start, last.end) if operations[step].kind == "move-in")
    training.run_to(last.start)
    sender = training.watch()
    wait_for_delivery(sender, time.time())
    training.run_to(move + 1)
    finish(sender)

    path = operations[move].path
    training.assert_restores(dataclasses.replace(last, resume=path, twins=[], files=[path]))


@every_writer
def test_ls_shows_the_last_save_as_the_latest(training):
    last = training.send_whole_run()
    (latest,) = training.listed(latest=True)
    assert names_save(latest, last)
    assert training.listed(unfinished=True) == []


@every_writer
def test_a_run_that_no_watch_saw_is_restored(training):
    training.assert_restores(training.send_whole_run())


@every_writer
def test_latest_brings_all_of_the_last_save(training, name):
    last = training.send_whole_run()
    copy = training.receive("--latest")
    training.assert_holds(copy, last)
    if name not in BARE_COUNTERS:
        assert training.older_saves()
        # timm's last save is only `last.pth.tar`, so the newest of the numbered series arrives beside it.
        newest_of_series = ["checkpoint-3.pth.tar"] if name == "timm" else []
        assert [file for file in training.older_saves() if (copy / file).exists()] == newest_of_series


@pytest.mark.parametrize("name", RECORDS_BEST)
def test_best_brings_the_one_that_the_trainer_chose(training):
    best = training.send_whole_run().best
    assert_same(training.kept / best, training.receive("--best") / best)
    assert any(f"{best}/".startswith(f"{path}/") for path in training.listed(best=True))


@every_writer
def test_removal_and_pruning_spare_the_last_and_the_best(training, name):
    sender = training.watch("--remove-sent", "--prune", 1, "--checkpoints", GLOBS[name])
    for save in training.saves:
        training.run_to(save.end)
        wait_for_delivery(sender, time.time())
    finish(sender)

    last = training.saves[-1]
    training.assert_restores(last)
    for place in training.run, training.receive():
        training.assert_holds(place, last)
        if name in RECORDS_BEST:
            assert_same(training.kept / last.best, place / last.best)
        assert any(not (place / file).exists() for file in training.older_saves()), f"nothing left {place}"
