"""Uploads over a range of sizes: to a far bucket beside rclone, to a forgetful server, and again to a folder."""

import os
import statistics
import tempfile
from pathlib import Path

from bench.bucket import FILE_SIZES, MOST_MEMORY, URL, finished
from bench.isolation import without_network
from bench.report import Row
from bench.rig import random_file, require_identical
from tests.support.buckets import through
from tests.support.fault_proxy import FaultProxy, Faults, Packet
from tests.support.gcs_mock import GcsMock
from tests.support.minio import MinioStore, minio_server
from tests.support.platforms import bytes_read
from tests.support.ptx import Process, Ptx, sealed_environment
from tests.support.stores import GcsStore
from tests.support.trees import MB, MIB

FAR_SIZES = [40 * MB, 400 * MB, 2000 * MB]
ROUND_TRIP = 0.3
COMMIT = 0.5
REPEATS = 3
FORGETFUL_RUNS = 10


class SlowCommits:
    """Holds back the answer to each part."""

    def __init__(self) -> None:
        self._owed: set[int] = set()

    def __call__(self, packet: Packet) -> float:
        if packet.upstream and packet.data.startswith(b"PUT ") and b"partNumber=" in packet.data[:2048]:
            self._owed.add(packet.connection)
        if packet.upstream or packet.connection not in self._owed or packet.data.startswith(b"HTTP/1.1 100"):
            return 0
        self._owed.remove(packet.connection)
        return COMMIT


def far_upload(tool: str, server: str, source: Path, scratch: Path) -> Process:
    """Checks the object, and deletes it."""
    store = MinioStore(server, "far")
    with (
        FaultProxy(server, Faults(round_trip=ROUND_TRIP)) as link,
        tempfile.TemporaryDirectory(dir=scratch) as home,
        Ptx(Path(home)) as ptx,
    ):
        link.delay_for = SlowCommits()
        os.sync()
        if tool == "ptx":
            process = ptx.send(source, store.url, env=store.environment(link.url))
        else:
            flags = ["--s3-chunk-size=32M", "--s3-upload-concurrency=16"]
            command = MinioStore(link.url, "far").rclone("copy", *flags, source, ":s3:bkt/far")
            ptx.processes.append(process := Process(command, sealed_environment(ptx.home), ptx.home))
        finished(process)
    stored = store.client.get_object(Bucket="bkt", Key=store.prefix + source.name)["Body"]
    with source.open("rb") as file:
        while block := file.read(MIB):
            if stored.read(len(block)) != block:
                raise RuntimeError(f"{tool} stored other bytes")
    for name in store.names():
        store.delete(name)
    return process


def far_row(server: str, size: int, scratch: Path) -> Row:
    source = random_file(scratch / "model.bin", size)
    pairs = [[far_upload(tool, server, source, scratch) for tool in ("ptx", "rclone")] for _ in range(REPEATS)]
    source.unlink()
    ours, theirs = (statistics.median(pair[tool].seconds for pair in pairs) for tool in (0, 1))
    our_memory, their_memory = (max(pair[tool].peak_rss for pair in pairs) for tool in (0, 1))
    return Row(
        f"{size // MB} MB to a far bucket, median of {REPEATS}",
        f"{ours:.1f} s: {ours / theirs:.2f}x, in {our_memory / MIB:.0f} MiB",
        f"rclone {theirs:.1f} s, in {their_memory / MIB:.0f} MiB",
        "no slower, under 128 MiB",
        ours <= theirs and our_memory < MOST_MEMORY,
    )


def far_rows(scratch: Path) -> list[Row]:
    with minio_server(scratch / "minio") as server:
        return [far_row(server, size, scratch) for size in FAR_SIZES]


def forgetful_row(sizes: list[int], scratch: Path) -> Row:
    costs = []
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        source = Path(folder) / "run"
        files = [random_file(source / f"shard-{number}.bin", size) for number, size in enumerate(sizes)]
        for attempt in range(FORGETFUL_RUNS):
            with (
                Ptx(Path(folder) / f"home-{attempt}") as ptx,
                GcsMock() as gcs,
                FaultProxy(gcs.url, Faults(reset_every_bytes=45 * MB)) as link,
            ):
                gcs.keeps_cut_pieces = False
                finished(ptx.send(source, URL, env=through(link)))
                if any(GcsStore(gcs).read(f"run/{file.name}") != file.read_bytes() for file in files):
                    raise RuntimeError("ptx stored other bytes")
            costs.append(link.bytes_total / sum(sizes))
    what = f"{sum(sizes) // MB} MB in {len(sizes)} file{'s' * (len(sizes) > 1)} to a forgetful server"
    measured = f"{min(costs):.3f}x to {max(costs):.3f}x the payload in {FORGETFUL_RUNS} runs"
    return Row(what, measured, target="at most 1.15x", met=max(costs) <= 1.15)


def resend_row(size: int, scratch: Path) -> Row:
    with tempfile.TemporaryDirectory(dir=scratch) as folder, Ptx(Path(folder) / "home") as ptx:
        source, store = random_file(Path(folder) / "model.bin", size), Path(folder) / "store"
        finished(ptx.send(source, store.as_uri()))
        before = bytes_read()
        finished(ptx.send(source, store.as_uri()))
        read = bytes_read() - before
        require_identical(source, store / source.name)
    what = f"An unchanged {size // MB} MB to a folder again"
    return Row(what, f"reads {read / MB:.1f} MB", target="each side once", met=read <= 2 * size + MB)


def run(scratch: Path) -> list[Row]:
    return [
        *without_network(far_rows, scratch),
        *(forgetful_row(sizes, scratch) for sizes in ([100 * MB], [400 * MB], FILE_SIZES)),
        *(resend_row(size, scratch) for size in (20 * MB, 200 * MB, 2000 * MB)),
    ]
