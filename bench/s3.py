"""Transfers through MinIO: speed beside rclone and s5cmd, the cost of a bad link, a large object, and sealing."""

import os
import shutil
import statistics
import uuid
from dataclasses import replace
from pathlib import Path

from bench import models
from bench.bucket import FILE_SIZES, MOST_MEMORY, finished, traffic_row
from bench.isolation import without_network
from bench.report import Row
from bench.rig import random_file, require_identical, size_of
from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.minio import MinioStore, minio_server
from tests.support.paths import TOOLS
from tests.support.ptx import Process, Ptx, sealed_environment
from tests.support.trees import GB, MB, MIB

REPEATS = 5


class Trip:
    """One source's way up to a new prefix and down again. Leaving it checks the copy, and deletes it and the upload."""

    def __init__(self, server: str, source: Path, scratch: Path, *, sealed: bool = False) -> None:
        self.store, self.source, self.out = MinioStore(server, uuid.uuid4().hex), source, scratch / "out"
        self._ptx = Ptx(scratch / self.store.prefix)
        self._flags = ["--seal", "--code", self._ptx.new_code()] if sealed else []

    def up(self, link: FaultProxy | None = None) -> Process:
        os.sync()
        environment = self.store.environment(link.url if link else None)
        return finished(self._ptx.send(self.source, self.store.url, *self._flags, env=environment))

    def down(self, link: FaultProxy | None = None) -> Process:
        os.sync()
        address, environment = (
            f"{self.store.url}/{self.source.name}",
            self.store.environment(link.url if link else None),
        )
        return finished(self._ptx.receive(address, "-o", self.out, *self._flags, env=environment))

    def rclone_up_and_down(self) -> tuple[float, float]:
        remote, copy = f":s3:bkt/{self.store.prefix}", self.out / self.source.name
        up, down = self.store.rclone("copy", self.source, remote), self.store.rclone("copy", remote, copy)
        return self._seconds_of(up), self._seconds_of(down)

    def s5cmd_up_and_down(self) -> tuple[float, float]:
        command: list[str | Path] = [
            TOOLS / "s5cmd/bin/s5cmd",
            "--endpoint-url",
            str(self.store.server_url),
            "--log=error",
            "cp",
        ]
        up, down = [f"{self.source}/", f"{self.store.url}/"], [f"{self.store.url}/*", f"{self.out / self.source.name}/"]
        return self._seconds_of([*command, *up]), self._seconds_of([*command, *down])

    def stored_bytes(self) -> int:
        listing = self.store.client.list_objects_v2(Bucket="bkt", Prefix=self.store.prefix)
        return sum(item["Size"] for item in listing["Contents"])

    def _seconds_of(self, command: list[str | Path]) -> float:
        os.sync()
        home = self._ptx.home
        environment = sealed_environment(home) | self.store.environment() | {"AWS_REGION": "us-east-1"}
        with Process(command, environment, home) as process:
            return finished(process).seconds

    def __enter__(self) -> "Trip":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._ptx.close()
        if failure is None:
            require_identical(self.source, self.out / self.source.name)
            shutil.rmtree(self.out)
            for name in self.store.names():
                self.store.delete(name)


def beside_peers(server: str, source: Path, scratch: Path) -> list[Row]:
    ours, by_rclone, by_s5cmd = [], [], []
    for _ in range(REPEATS):
        with Trip(server, source, scratch) as trip:
            ours.append((trip.up().seconds, trip.down().seconds))
        with Trip(server, source, scratch) as trip:
            by_rclone.append(trip.rclone_up_and_down())
        with Trip(server, source, scratch) as trip:
            by_s5cmd.append(trip.s5cmd_up_and_down())
    rows = []
    for index, direction in enumerate(["Upload", "Download"]):
        ptx, rclone, s5cmd = (statistics.median(pair[index] for pair in times) for times in (ours, by_rclone, by_s5cmd))
        what = f"{direction} of {size_of(source) // MB} MB in {len(FILE_SIZES)} files, clean link, median of {REPEATS}"
        rows.append(
            Row(
                what,
                f"{ptx:.2f} s",
                f"rclone {rclone:.2f} s, s5cmd {s5cmd:.2f} s",
                "no slower than rclone",
                ptx <= rclone,
            )
        )
    return rows


def bad_links(server: str, source: Path, scratch: Path) -> list[Row]:
    """A reset throws away what the receiver has not read yet, and with no limit on the link that is megabytes."""
    faults = Faults(reset_every_bytes=25 * MB, flip_every_bytes=17 * MB)
    with (
        Trip(server, source, scratch) as trip,
        FaultProxy(server, Faults(reset_every_bytes=70 * MB)) as up,
        FaultProxy(server, faults) as down,
        FaultProxy(server, replace(faults, rate=100 * MB)) as limited,
    ):
        trip.up(up)
        trip.down(down)
        require_identical(source, trip.out / source.name)
        shutil.rmtree(trip.out)
        trip.down(limited)
    return [
        traffic_row("Upload, a reset every 70 MB", up, size_of(source), 1.3),
        traffic_row("Download, a reset every 25 MB and a flipped bit every 17 MB", down, size_of(source), 1.1),
        traffic_row("The same on a link of 100 MB/s", limited, size_of(source), 1.1),
    ]


def memory_row(server: str, size: int, scratch: Path, *, sealed: bool) -> Row:
    source = random_file(scratch / "large.bin", size)
    with Trip(server, source, scratch, sealed=sealed) as trip:
        sender, receiver = trip.up().peak_rss, trip.down().peak_rss
    source.unlink()
    what = f"One {'sealed' if sealed else 'plain'} file of {size // GB} GB: memory"
    measured = f"sender {sender / MIB:.0f} MiB, receiver {receiver / MIB:.0f} MiB"
    return Row(what, measured, target="under 128 MiB", met=max(sender, receiver) < MOST_MEMORY)


def sealed_row(server: str, what: str, source: Path, scratch: Path, most: float) -> Row:
    with Trip(server, source, scratch, sealed=True) as trip, FaultProxy(server) as link:
        trip.up()
        trip.down(link)
        stored, fetched = trip.stored_bytes() / size_of(source), link.bytes_total / size_of(source)
    measured = f"{stored:.3f} stored, {fetched:.3f} downloaded"
    return Row(f"Sealed, {what}: bytes", measured, target=f"at most {most}", met=max(stored, fetched) <= most)


def measure(scratch: Path) -> list[Row]:
    source = scratch / "run"
    for number, size in enumerate(FILE_SIZES):
        random_file(source / f"shard-{number}.bin", size)
    with minio_server(scratch / "minio") as server:
        return [
            *beside_peers(server, source, scratch),
            *bad_links(server, source, scratch),
            sealed_row(server, "3 fp32 checkpoints with optimizer state", models.checkpoints(), scratch, 0.84),
            sealed_row(server, "their weights as bf16", models.checkpoints_bf16(), scratch, 0.68),
            memory_row(server, 6 * GB, scratch, sealed=False),
            memory_row(server, 10 * GB, scratch, sealed=True),
        ]


def run(scratch: Path) -> list[Row]:
    models.checkpoints_bf16()  # This needs the network.
    return without_network(measure, scratch)
