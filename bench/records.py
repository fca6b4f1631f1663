"""What a store's records cost as a run grows, on the S3 mock. Bytes are all that cross the link, headers included.

Chunks of 4 KiB make a scale model: a checkpoint of 134 MB has the same records as one of 8.6 GB.
"""

import time
from dataclasses import dataclass
from pathlib import Path

from bench.bucket import finished
from bench.report import Row
from bench.rig import PATIENCE, random_file, require_identical, size_of
from tests.support.fault_proxy import FaultProxy
from tests.support.ptx import Argument, Process, Ptx
from tests.support.s3_mock import S3Mock
from tests.support.stores import S3Store
from tests.support.trees import KB, MB, MIB, make_tree
from tests.support.watching import SETTLE

EARLY, CHECKPOINTS, PRUNED_CHECKPOINTS = 5, 1000, 50
SMALL, LARGE = 3 * KB, 134 * MB
SMALL_CHUNKS = ("--chunk-size", "4KiB")


@dataclass
class Cost:
    requests: int
    bytes: int


class Run:
    """A training run and its store, with a link between them that counts."""

    def __init__(self, ptx: Ptx, store: S3Store, link: FaultProxy, folder: Path) -> None:
        self.ptx, self.store, self.link = ptx, store, link
        self.folder = make_tree(folder, {})
        self.environment = store.environment(link.url)

    def save(self, step: int, size: int = SMALL) -> Path:
        """A checkpoint of four files that appears all at once."""
        others: dict[str, int | bytes] = {"optimizer.dat": 300, "scheduler.dat": 200, "trainer_state.json": b"{}"}
        staged = make_tree(self.folder.with_name("staged"), others, seed=step)
        random_file(staged / "weights.dat", size)
        return staged.rename(self.folder / f"checkpoint-{step}")

    def watch(self, *flags: Argument) -> Process:
        words = [self.folder, self.store.url, "--watch", "--settle", SETTLE, *SMALL_CHUNKS, *flags]
        watch = self.ptx.send(*words, env=self.environment)
        self.wait_until_idle(watch)
        return watch

    def wait_until_idle(self, watch: Process) -> None:
        """A watch tidies and prunes after it has confirmed, and before it confirms anything later."""
        for _ in range(2):
            now = time.time()
            watch.wait_for("progress", lambda event, now=now: (event["delivered_until"] or 0) >= now, timeout=PATIENCE)  # type: ignore[misc]

    def cost_of_last(self, watch: Process, steps: range) -> Cost:
        """Saves each step in turn. The bytes are those beyond the payload."""
        for step in steps:
            requests, moved = len(self.store.mock.log), self.link.bytes_total
            payload = size_of(self.save(step))
            self.wait_until_idle(watch)
        return Cost(len(self.store.mock.log) - requests, self.link.bytes_total - moved - payload)

    def receive(self, out: Path, *flags: Argument) -> Process:
        return self.ptx.receive(f"{self.store.url}/{self.folder.name}", "-o", out, *flags, env=self.environment)


def at_most(what: str, measured: float, limit: float, text: str, unit: str = "") -> Row:
    return Row(what, text, target=f"at most {limit}{unit}", met=measured <= limit)


def pruning_rows(training: Run) -> list[Row]:
    watch = training.watch("--prune", 2)
    training.cost_of_last(watch, range(1, EARLY + 1))
    early = len(training.store.names())
    cost = training.cost_of_last(watch, range(EARLY + 1, PRUNED_CHECKPOINTS + 1))
    late = len(training.store.names())
    watch.kill()
    return [
        at_most("One more checkpoint with `--prune 2`: requests", cost.requests, 35, str(cost.requests)),
        Row(
            f"The same: objects after the {EARLY}th and the {PRUNED_CHECKPOINTS}th",
            f"{early} and {late}",
            target="level",
            met=late <= early,
        ),
    ]


def growth_rows(training: Run) -> list[Row]:
    """Leaves a watch that never finished."""
    watch = training.watch()
    early = training.cost_of_last(watch, range(1, EARLY + 1))
    watch.kill()
    for step in range(EARLY + 1, CHECKPOINTS - EARLY + 1):
        training.save(step)
    watch = training.watch()
    late = training.cost_of_last(watch, range(CHECKPOINTS - EARLY + 1, CHECKPOINTS + 1))
    watch.kill()
    ratio = late.bytes / early.bytes
    return [
        at_most(
            f"The {EARLY}th and the {CHECKPOINTS:,}th checkpoint of four files: requests",
            max(early.requests, late.requests),
            20,
            f"{early.requests} and {late.requests}",
        ),
        at_most(
            "The same: bytes beyond the payload",
            ratio,
            1.1,
            f"{early.bytes / KB:.1f} and {late.bytes / KB:.1f} kB: {ratio:.2f}x",
            "x",
        ),
    ]


def follower_row(training: Run, scratch: Path) -> Row:
    start = training.link.bytes_total
    finished(training.receive(scratch / "once", "--no-follow"))
    once = training.link.bytes_total - start
    follower = training.receive(scratch / "followed")
    follower.wait_for("progress", activity="watching", bytes_done=size_of(training.folder), timeout=PATIENCE)
    followed = training.link.bytes_total - start - once
    follower.kill()
    require_identical(training.folder, scratch / "followed" / training.folder.name)
    text = f"{followed / MB:.1f} and {once / MB:.1f} MB: {followed / once:.2f}x"
    return at_most(
        f"A follower that is {CHECKPOINTS:,} behind, and `--no-follow`: bytes", followed / once, 2, text, "x"
    )


def latest_rows(training: Run, out: Path) -> list[Row]:
    newest = training.save(CHECKPOINTS + 1, LARGE)
    finished(training.ptx.send(training.folder, training.store.url, *SMALL_CHUNKS, env=training.store.environment()))
    start = training.link.bytes_total
    memory = finished(training.receive(out, "--latest")).peak_rss / MIB
    require_identical(newest, out / training.folder.name / newest.name)
    beyond = (training.link.bytes_total - start - size_of(newest)) / MB
    what = f"`--latest` of a run of {CHECKPOINTS:,}, at 8.6 GB: bytes beyond the payload"
    return [
        at_most(what, beyond, 2, f"{beyond:.2f} MB", " MB"),
        at_most("The same: memory", memory, 64, f"{memory:.0f} MiB", " MiB"),
    ]


def run(scratch: Path) -> list[Row]:
    with Ptx(scratch / "home") as ptx, S3Mock() as mock, FaultProxy(mock.url) as link:
        pruning = pruning_rows(Run(ptx, S3Store(mock), link, scratch / "pruned"))
        training = Run(ptx, S3Store(mock), link, scratch / "run")
        rows = growth_rows(training)
        return [*rows, *pruning, follower_row(training, scratch), *latest_rows(training, scratch / "latest")]
