"""What a store's index costs as a run grows, on the S3 mock, and with many files, on a folder.

Chunks of 4 KiB make a scale model: a checkpoint of 134 MB has as many chunks, and so the same index, as one of 8.6 GB.
The run's other checkpoints are just large enough to keep their chunk tables apart, where this one's reader skips them.
"""

import os
import shutil
from pathlib import Path

from bench.bucket import finished
from bench.report import Row
from bench.rig import PATIENCE, random_file, require_identical, size_of
from bench.scale import growth, small_files
from tests.support.fault_proxy import FaultProxy
from tests.support.ptx import Ptx
from tests.support.stores import Store, open_store
from tests.support.trees import KB, MB, MIB, make_tree
from tests.support.watching import SETTLE, finish

CHECKPOINTS = 1000
LARGE, SMALL = 134 * MB, 270 * KB
SMALL_CHUNKS = ("--chunk-size", "4KiB")


def save(run: Path, step: int, size: int) -> Path:
    """A checkpoint that appears all at once."""
    staged = make_tree(run.parent / "staged", {"trainer_state.json": b"{}"})
    random_file(staged / "weights.dat", size)
    return staged.rename(run / f"checkpoint-{step}")


def recording_cost(ptx: Ptx, store: Store, run: Path, step: int) -> int:
    """What a running watch uploads for one more large checkpoint, beyond the payload."""
    mark = make_tree(run, {f"started-{step}": b"1"}) / f"started-{step}"
    with FaultProxy(str(store.server_url)) as link:
        watch = ptx.send(run, store.url, "--watch", "--settle", SETTLE, *SMALL_CHUNKS, env=store.environment(link.url))
        watch.wait_for("file", path=f"run/{mark.name}", timeout=PATIENCE)
        before, payload = link.bytes_up, size_of(save(run, step, LARGE))
        watch.wait_for("file", path=f"run/checkpoint-{step}/trainer_state.json", timeout=PATIENCE)
        finish(watch)
        return link.bytes_up - before - payload


def long_run(ptx: Ptx, store: Store, scratch: Path) -> list[Row]:
    run = make_tree(scratch / "run", {})
    first = recording_cost(ptx, store, run, 1)
    for step in range(2, CHECKPOINTS):
        save(run, step, SMALL)
    finished(ptx.send(run, store.url, *SMALL_CHUNKS, env=store.environment()))
    last = recording_cost(ptx, store, run, CHECKPOINTS)

    newest = run / f"checkpoint-{CHECKPOINTS}"
    with FaultProxy(str(store.server_url)) as link:
        environment = store.environment(link.url)
        receiver = finished(ptx.receive(f"{store.url}/run", "--latest", "-o", scratch / "out", env=environment))
    require_identical(newest, scratch / "out/run" / newest.name)
    fetched = link.bytes_down - size_of(newest)
    return [
        Row(
            f"Recording the {CHECKPOINTS:,}th checkpoint of 8.6 GB, and the first",
            f"{last / KB:.0f} and {first / KB:.0f} kB: {last / first:.2f}x",
            target="at most 1.5x",
            met=last <= 1.5 * first,
        ),
        Row("`--latest` of that run: index", f"{fetched / MB:.2f} MB", target="under 2 MB", met=fetched < 2 * MB),
        Row(
            "The same: memory",
            f"{receiver.peak_rss / MIB:.0f} MiB",
            target="under 64 MiB",
            met=receiver.peak_rss < 64 * MIB,
        ),
    ]


def small_files_seconds(ptx: Ptx, count: int, scratch: Path) -> float:
    folder = scratch / str(count)
    source, store = small_files(folder / "small", count), f"file://{folder}/store"
    os.sync()
    up = finished(ptx.send(source, store))
    down = finished(ptx.receive(f"{store}/small", "-o", folder / "out"))
    require_identical(source, folder / "out/small")
    return up.seconds + down.seconds


def run(scratch: Path) -> list[Row]:
    with Ptx(scratch / "home") as ptx, open_store("s3", scratch) as store:
        rows = long_run(ptx, store, scratch)
        shutil.rmtree(scratch / "run")
        few, many = (small_files_seconds(ptx, count, scratch) for count in (10_000, 100_000))
    return [*rows, growth("100,000 small files over 10,000, up and down: time", few, many)]
