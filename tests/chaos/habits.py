"""A watch of a trainer with bad habits: it pauses, saves a step again, crashes and starts afresh on a new machine."""

import os
import shutil
import signal
import time

from tests.support.buckets import problems
from tests.support.models import torch_file, trainer_checkpoint
from tests.support.trees import KB, make_tree


class Trainer:
    def __init__(self, rig):
        self._rig, self._dice = rig, rig.dice
        self.run = make_tree(rig.source / "run", {})
        self.saves = []  # Each has the paths and contents of a save that was begun.
        self.left_cut = {}  # The half of a file at which it crashed.
        self._step = 0
        self._clock = time.time() - 86400

    def save(self, *, crashes=False):
        seed = len(self.saves)
        if self._dice.random() < 0.4:
            files = {"last.pt": torch_file(self._dice.randrange(40 * KB), seed)}
        else:
            self._step += not self._step or self._dice.random() < 0.7
            files = trainer_checkpoint(self._step, self._dice.randrange(1, 30 * KB), seed)
        self.saves.append({f"run/{name}": content for name, content in files.items()})
        self._clock += 600
        pause_in = self._dice.choice([name for name in files if name.endswith((".pt", ".safetensors"))])
        for name, content in files.items():
            if name == pause_in:
                make_tree(self.run, {name: content[: len(content) // 2]})
                if crashes:
                    self.left_cut[f"run/{name}"] = content[: len(content) // 2]
                    return
                self._rig.strike()
            make_tree(self.run, {name: content})
            os.utime(self.run / name, (0, self._clock))
        if self._dice.random() < 0.3:
            shutil.rmtree(self.run / f"checkpoint-{self._step - 2}", ignore_errors=True)

    def files(self):
        return {
            f"run/{path.relative_to(self.run)}": path.read_bytes() for path in self.run.rglob("*") if path.is_file()
        }


def habits(rig):
    trainer = Trainer(rig)
    only_copies = []
    seen_whole = set()

    def check(destination):
        files = {name: data for name, data in destination.items() if name.startswith("run/") and data is not None}
        for name, data in files.items():
            original = name.split(".replaced-")[0]
            # What seems cut short is backed up in the end, but takes no whole version's name.
            if trainer.left_cut.get(original) == data and name not in seen_whole:
                continue
            seen_whole.add(name)
            assert any(save.get(original) == data for save in trainer.saves), f"{name} is no whole version"
            if name.endswith("trainer_state.json"):
                (save,) = (save for save in trainer.saves if save.get(name) == data)
                assert save.items() <= files.items(), f"{name} is beside files of another save"

    rig.start(check, ["--watch", "--settle", 0.2])
    for _ in range(rig.dice.randint(3, 6)):
        trainer.save()
        rig.strike()
        if rig.dice.random() < 0.25:
            last = trainer.files().get("run/last.pt")
            rig.wait(lambda last=last: not last or rig.look().get("run/last.pt") == last)
            only_copies += [last] if last else []
            rig.sender.kill()
            shutil.rmtree(trainer.run)
            trainer.run.mkdir()
            rig.counts["machines lost"] += 1
            rig.start_sender()
    if rig.dice.random() < 0.5:
        trainer.save(crashes=True)

    rig.wait(lambda: rig.sender.events_of("overview") and rig.receiver.events_of("overview"))
    rig.last_statuses = (0, 4)
    rig.sender.signal(signal.SIGINT)
    rig.wait(lambda: rig.receiver.exit_code in rig.last_statuses)
    rig.audit()
    copy = rig.look()
    assert all(data in copy.values() for data in only_copies), "a lost machine's file was replaced"
    named = [
        *problems(rig.receiver.wait_for("result")),
        *(event["path"] for event in rig.sender.events_of("file") if event["reason"]),
    ]
    told = " ".join([*named, *(event["text"] for event in rig.sender.events_of("notice", severity="warning"))])
    for name, data in trainer.files().items():
        assert copy.get(name) == data or "/".join(name.split("/")[:2]) in told, f"{name} is neither copied nor named"
