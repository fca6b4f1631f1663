"""Has released programs write the recordings that are missing from this folder. README.md says how to run it."""

import argparse
import contextlib
import gzip
import itertools
import os
import random
import shutil
import signal
import struct
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tests.golden import recording
from tests.golden.recording import Json, record_store, record_tree
from tests.shim.shim import RENAMES, Shim, kill
from tests.support.gcs_mock import HANG_UP, Response
from tests.support.models import torch_file, trainer_checkpoint
from tests.support.ptx import Argument, Process, Ptx
from tests.support.ptx_relay import PtxRelay
from tests.support.stores import FolderStore, GcsStore, S3Store, Store, open_store
from tests.support.trees import KIB, MIB, Content, Link, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import finish, wait_for_delivery

CODE = "000g4-0r40m-30e20-9185g-r38e1-w8gr2"  # That of the published test vectors.
CHUNKS = ["--chunk-size", "4KiB"]
WATCH = ["--watch", "--settle", "0.3"]
ONE_AT_A_TIME = ["--streams", "1"]
FIRST_SAVE_NS = 1_709_208_000_123_456_789
TEN_MINUTES_NS = 600 * 10**9


def repetitive(size: int) -> bytes:
    """Takes almost no room in a recording. Every 256 KiB differs from the others."""
    return b"".join(b"%7d\n" % (offset // (256 * KIB)) * 512 for offset in range(0, size, 4 * KIB))


class Scene:
    """A training run, a store, and a release that works on them."""

    def __init__(self, programs: Mapping[str, Path], release: str, store: Store, ptx: Ptx, *, sealed: bool) -> None:
        self.programs, self.release, self.store, self.ptx, self.sealed = programs, release, store, ptx, sealed
        self.scratch = ptx.home.parent
        self.run = make_tree(self.scratch / "run", {})
        self.out = self.scratch / "out"
        self._times = itertools.count(FIRST_SAVE_NS, TEN_MINUTES_NS)
        ptx.env.update(store.environment(), PTX_CODE=CODE)

    def write(self, entries: Mapping[str, Content]) -> None:
        """Dates the entries ten minutes after the last ones. A watch sees each appear whole."""
        staged = make_tree(Path(tempfile.mkdtemp(dir=self.scratch)), entries)
        start = next(self._times)
        for number, name in enumerate(entries):
            os.utime(staged / name, ns=(start + number * 10**9,) * 2, follow_symlinks=False)
        for path in sorted(staged.rglob("*")):
            target = self.run / path.relative_to(staged)
            if os.path.lexists(path) and not target.is_dir():
                path.rename(target)

    def save(self, step: int) -> None:
        self.write(trainer_checkpoint(step, 100, best_model_checkpoint="run/checkpoint-1"))

    def train(self, steps: int) -> None:
        """Writes the run that every store holds."""
        self.write({"train.log": b"1\n", "empty": None, "none": b"", "odd\nname": b"odd", "start.sh": b"true\n"})
        (self.run / "start.sh").chmod(0o750)
        self.write({"ema/last.pt": torch_file(100, "first")})
        for step in 1, 2, 3:
            self.write({f"snaps/snap_{step}.pt": torch_file(100, step)})
        for step in range(1, steps + 1):
            self.save(step)
        self.write({"chosen": Link("checkpoint-2")})

    def start(self, command: str, *words: Argument, **options: Any) -> Process:
        return self.ptx.start(command, "--json", *words, program=self.programs[self.release], **options)

    def send(self, *flags: Argument, **options: Any) -> Process:
        series = [] if self.release == "1.0.0" else ["--checkpoints", "snap_*"]
        form = ["--seal"] if self.sealed else CHUNKS
        return self.start("send", self.run, self.store.url, *series, *form, *flags, **options)

    def watch(self, *flags: Argument) -> Process:
        """Returns once all that is there has gone up."""
        sender = self.send(*WATCH, *flags)
        wait_for_delivery(sender, time.time())
        return sender

    @contextlib.contextmanager
    def death_at(self, requests: str, calls: str, ending: str, nth: int = 1) -> Iterator[dict[str, Any]]:
        """Gives the environment in which ptx is killed just before this request to a bucket, or call on a folder.

        `ending` is that of a plain object's name. Sealed names say nothing, so there the fourth object is taken.
        """
        if self.sealed:
            ending, nth = ".sealed", 4
        if isinstance(self.store, FolderStore):
            yield Shim(self.scratch, self.store.folder, kill(calls, ending=ending, first=nth)).env
        else:
            assert isinstance(self.store, GcsStore | S3Store)
            seen = itertools.count(1)

            def intercept(request: Any) -> Response | None:
                if request.kind not in requests.split(",") or not request.name.endswith(ending) or next(seen) < nth:
                    return None
                self.ptx.processes[-1].kill()
                return HANG_UP

            self.store.mock.intercept = intercept
            yield {}
            self.store.mock.intercept = lambda _: None
        assert self.ptx.processes[-1].exit_code == -signal.SIGKILL

    def disk_that_kills(self, calls: str, ending: str, nth: int = 1) -> dict[str, Any]:
        """The environment in which a receiver is killed just before this call."""
        return Shim(self.scratch, self.out, kill(calls, ending=ending, first=nth)).env

    def record(self, **facts: object) -> Json:
        return {"code": CODE, "sealed": self.sealed, **facts, "run": record_tree(self.run)}

    def record_store(self, **facts: object) -> Json:
        name = f"backup/{recording.CUT_FILE}"
        file = recording.upload_state_file(self.ptx.home, self.store, name)
        notes = {name: file.read_text()} if file.exists() else {}
        assert len(notes) == len(list(self.ptx.home.glob(f"{recording.UPLOAD_STATE}/*")))
        return {**self.record(**facts), "store": record_store(self.store), "upload_state": notes}

    def record_download(self, *, through_store: bool) -> Json:
        recorded = {**self.record(), "out": record_tree(self.out)}
        return {**recorded, "store": record_store(self.store)} if through_store else recorded


def finished(scene: Scene) -> Json:
    """Two sends, of which the second replaces last.pt. It has a chunk table, and a file for each coding."""
    scene.train(3)
    generator = random.Random(0)
    floats = b"".join(b"\0\0" + struct.pack("<f", generator.gauss(0, 0.02))[2:] for _ in range(2048))
    chunk = 256 * KIB if scene.sealed else 4 * KIB
    scene.write({"data/many-chunks": repetitive(65 * chunk), "data/floats": floats, "data/noise": 500})
    scene.send().finish()
    scene.write({"ema/last.pt": torch_file(100, "second")})
    scene.save(4)
    scene.send("--overwrite").finish()
    return scene.record_store()


def cut_send(scene: Scene) -> Json:
    """Killed with some files up and others not begun. A plain store also has the start of a large one."""
    scene.train(4)
    if not scene.sealed:
        scene.write({"data/large.bin": repetitive(6 * MIB), "data/small.bin": 500})
    if isinstance(scene.store, GcsStore):
        scene.store.mock.most_per_piece = 3 * MIB
    nth = 1 if isinstance(scene.store, FolderStore) else 2
    with scene.death_at("small" if scene.sealed else "piece,part", RENAMES, "large.bin", nth) as env:
        scene.send(*ONE_AT_A_TIME, env=env).wait()
    recorded = scene.record_store()
    return {**recorded, "bytes_to_finish": scene.send().finish()["bytes_moved"]}


def dead_watch(scene: Scene) -> Json:
    """Two machines in turn, each killed at rest. The second brings a longer log and another last.pt."""
    scene.train(3)
    scene.watch().kill()
    first_last = (scene.run / "ema/last.pt").rename(scene.scratch / "last.pt")
    scene.write({"ema/last.pt": torch_file(100, "second"), "train.log": b"1\n2\n"})
    sender = scene.watch()
    scene.save(4)
    wait_for_delivery(sender, time.time())
    sender.kill()
    if scene.release != "1.0.0":  # It kept the first machine's last.pt, under a name with a time in it.
        scene.start("receive", f"{scene.store.url}/run", "-o", scene.out, "--no-follow").finish()
        (kept,) = scene.out.glob("run/ema/last.pt.replaced-*")
        first_last.rename(scene.run / "ema" / kept.name)
    return scene.record_store()


def cut_watch(scene: Scene) -> Json:
    """Killed in the middle of checkpoint-4."""
    scene.train(3)
    scene.watch().kill()
    scene.save(4)
    with scene.death_at("small", RENAMES, "checkpoint-4/trainer_state.json") as env:
        scene.send(*WATCH, *ONE_AT_A_TIME, env=env).wait()
    recorded = scene.record_store()
    return {**recorded, "bytes_to_finish": finish(scene.watch())["bytes_moved"]}


def pruned(scene: Scene) -> Json:
    """A finished watch with --prune 2 whose source kept everything. 1.1.0 then lists empty checkpoints."""
    scene.train(2)
    sender = scene.watch("--prune", 2)
    for step in range(3, 8):
        scene.save(step)
        wait_for_delivery(sender, time.time())
    finish(sender)
    gone = ["checkpoint-3", "checkpoint-4", "checkpoint-5"]
    for name in gone:
        shutil.rmtree(scene.run / name)
    (scene.run / "snaps/snap_1.pt").unlink()
    listing = scene.start("ls", f"{scene.store.url}/run")
    listing.finish()
    ghosts = [event["path"].removeprefix("run/") for event in listing.events_of("checkpoint", size=0)]
    assert bool(ghosts) == (scene.release == "1.1.0")
    assert set(ghosts) <= set(gone)
    return scene.record_store(ghosts=ghosts)


def cut_prune(scene: Scene) -> Json:
    """Killed with two checkpoints marked as pruned, and only some of their objects deleted."""
    scene.train(5)
    scene.send().finish()
    with scene.death_at("delete", "unlink", "checkpoint-3/optimizer.pt") as env:
        scene.start("prune", f"{scene.store.url}/run", "--keep-last", 2, *ONE_AT_A_TIME, env=env).wait()
    shutil.rmtree(scene.run / "checkpoint-3")
    (scene.run / "snaps/snap_1.pt").unlink()
    return scene.record_store(half_pruned=["checkpoint-3", "snaps/snap_1.pt"])


def two_branches(scene: Scene) -> Json:
    """One experiment ended at step 5. Another began from nothing on a new machine, and saved steps 3 and 4."""
    scene.train(5)
    finish(scene.watch())
    first = scene.run.rename(scene.scratch / "first")
    shutil.rmtree(scene.ptx.home / ".local")
    scene.run.mkdir()
    sender = scene.watch()
    for step in 3, 4:
        scene.write(trainer_checkpoint(step, 100, "second"))
        wait_for_delivery(sender, time.time())
    finish(sender)
    scene.start("receive", f"{scene.store.url}/run", "-o", scene.out).finish()
    for path in first.iterdir():
        (kept,) = list(scene.out.glob(f"run/{path.name}.replaced-*")) or [path]
        path.rename(scene.run / kept.name)
    return scene.record_store()


def upgraded(scene: Scene) -> Json:
    """1.1.0 has added to an upload of 1.0.0, and so has turned its manifest into an index."""
    scene.train(3)
    scene.release = "1.0.0"
    scene.send().finish()
    scene.save(4)
    scene.release = "1.1.0"
    scene.send().finish()
    return scene.record_store()


def downgraded(scene: Scene) -> Json:
    """1.0.0 has forced its manifest over the head of an index. Each of the two names files that the other lacks."""
    scene.train(3)
    scene.send().finish()
    whole = scene.run.rename(scene.scratch / "whole")
    scene.run.mkdir()
    scene.save(4)
    scene.release = "1.0.0"
    scene.send("--overwrite").finish()
    (scene.run / "checkpoint-4").rename(whole / "checkpoint-4")
    scene.run = whole
    return scene.record_store()


def cut_receive(scene: Scene, calls: str, ending: str, nth: int = 1) -> Json:
    words = [f"{scene.store.url}/run", "-o", scene.out, *ONE_AT_A_TIME]
    scene.start("receive", *words, env=scene.disk_that_kills(calls, ending, nth)).finish(-signal.SIGKILL)
    return scene.record_download(through_store=True)


def partial_file(scene: Scene) -> Json:
    scene.write({"model.bin": 24 * KIB})
    scene.send().finish()
    return cut_receive(scene, "write", ".data1", 4)


def partial_link(scene: Scene) -> Json:
    scene.write({"model.bin": KIB, "chosen": Link("model.bin")})
    scene.send().finish()
    return cut_receive(scene, RENAMES, "run/chosen")


def partial_unpacked(scene: Scene) -> Json:
    """Another tool has stored the file with `Content-Encoding: gzip`."""
    assert isinstance(scene.store, GcsStore)
    scene.write({"model.bin": KIB})
    packed = gzip.compress((scene.run / "model.bin").read_bytes(), mtime=0)
    scene.store.mock.store.put("backup/run/model.bin", packed, encoding="gzip")
    return cut_receive(scene, RENAMES, "run/model.bin")


def cut_follower(scene: Scene, *source: str) -> None:
    """Killed as it is about to name a checkpoint. Then a file changes that only its ledger lets it replace."""
    receiver = scene.start("receive", *source, "-o", scene.out, env=scene.disk_that_kills(RENAMES, "run/checkpoint-1"))
    receiver.wait_for("file", path="run/notes.md")
    wait_until(lambda: any(path.stat().st_size for path in scene.out.glob(".ptx-partial/*.ledger1")), "the ledger")
    scene.save(1)
    receiver.finish(-signal.SIGKILL)
    scene.write({"notes.md": b"other"})


def follower_of_store(scene: Scene) -> Json:
    scene.write({"notes.md": b"first"})
    sender = scene.watch()
    cut_follower(scene, f"{scene.store.url}/run")
    finish(sender)
    return scene.record_download(through_store=True)


def follower_by_code(scene: Scene) -> Json:
    scene.write({"notes.md": b"first"})
    with PtxRelay() as relay:
        scene.ptx.env["PTX_SERVER"] = relay.url
        scene.start("send", scene.run, *CHUNKS, *WATCH).wait_for("overview")
        cut_follower(scene)
    return scene.record_download(through_store=False)


def plan() -> Iterator[tuple[str, Callable[[Scene], Json], str, bool]]:
    """Each recording's name, its story, the kind of its store, and whether that is sealed."""

    def word(story: Callable[[Scene], Json]) -> str:
        return story.__name__.replace("_", "-")

    for story in finished, cut_send, dead_watch, cut_watch:
        yield f"1.0.0/store-gcs-plain-{word(story)}", story, "gcs", False
    for story in finished, cut_send, dead_watch, cut_watch, pruned, cut_prune:
        for kind, form in itertools.product(["gcs", "s3", "folder"], ["plain", "sealed"]):
            yield f"1.1.0/store-{kind}-{form}-{word(story)}", story, kind, form == "sealed"
    for story in upgraded, downgraded:
        yield f"1.1.0/store-gcs-plain-{word(story)}", story, "gcs", False
    for story in partial_file, partial_link, partial_unpacked, follower_of_store, follower_by_code:
        for release in "1.0.0", "1.1.0":
            yield f"{release}/download-{word(story)}", story, "gcs", False
    # The records are the same on every kind. Claims and drops age by a folder's times, so those lie in buckets.
    for story, plain, sealed in (
        (finished, "folder", "s3"),
        (cut_send, "s3", "gcs"),
        (dead_watch, "gcs", "s3"),
        (cut_watch, "gcs", "s3"),
        (pruned, "s3", "folder"),
        (cut_prune, "gcs", "s3"),
        (two_branches, "folder", "gcs"),
    ):
        yield f"2.0.0/store-{plain}-plain-{word(story)}", story, plain, False
        yield f"2.0.0/store-{sealed}-sealed-{word(story)}", story, sealed, True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path, help="the released programs")
    programs = {}
    with tempfile.TemporaryDirectory() as home, Ptx(Path(home)) as ptx:
        for program in map(Path.absolute, parser.parse_args().programs):
            programs[ptx.run("--version", program=program).stdout.split()[-1]] = program
    os.umask(0o022)
    for name, story, kind, sealed in plan():
        if (recording.FOLDER / (name + recording.ENDING)).exists():
            continue
        print(name, flush=True)
        with (
            tempfile.TemporaryDirectory() as scratch,
            open_store(kind, Path(scratch)) as store,
            Ptx(Path(scratch, "home")) as ptx,
        ):
            recording.save(name, story(Scene(programs, name.partition("/")[0], store, ptx, sealed=sealed)))


if __name__ == "__main__":
    main()
