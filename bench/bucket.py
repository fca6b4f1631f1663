"""Transfers through a bucket: the cost of a bad link on the strict mock, and speed beside rclone on fake-gcs-server."""

import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.report import Row
from bench.rig import PATIENCE, random_file, require_identical, size_of
from tests.support.buckets import through
from tests.support.fake_gcs import FakeGcsServer
from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.gcs_mock import GcsMock
from tests.support.paths import ROOT
from tests.support.ptx import Argument, Process, Ptx, sealed_environment
from tests.support.trees import MB, MIB

FILE_SIZES = [200 * MB, 100 * MB, 50 * MB, 50 * MB]
MOST_MEMORY = 128 * MIB
REPEATS = 3
URL = "gs://bkt/backup"


def finished(process: Process) -> Process:
    process.finish(timeout=PATIENCE)
    return process


def traffic_row(what: str, link: FaultProxy, payload: int, most: float) -> Row:
    ratio = link.bytes_total / payload
    measured = f"{ratio:.3f}x the payload ({link.resets} resets, {link.flips} flips)"
    return Row(what, measured, target=f"at most {most:.2f}x", met=ratio <= most)


def bad_links(source: Path, scratch: Path) -> list[Row]:
    payload, out = size_of(source), scratch / "out"
    with Ptx(scratch / "home") as ptx, GcsMock() as gcs:
        with FaultProxy(gcs.url, Faults(reset_every_bytes=45 * MB)) as up:
            sender = finished(ptx.send(source, URL, env=through(up)))
        with FaultProxy(gcs.url, Faults(reset_every_bytes=25 * MB, flip_every_bytes=17 * MB)) as down:
            receiver = finished(ptx.receive(f"{URL}/{source.name}", "-o", out, env=through(down)))
    require_identical(source, out / source.name)
    shutil.rmtree(out)
    return [
        traffic_row("Upload, a reset every 45 MB", up, payload, 1.25),
        traffic_row("Download, a reset every 25 MB and a flipped bit every 17 MB", down, payload, 1.10),
        Row(
            "Peak memory in those",
            f"sender {sender.peak_rss / MIB:.0f} MiB, receiver {receiver.peak_rss / MIB:.0f} MiB",
            target="under 128 MiB",
            met=max(sender.peak_rss, receiver.peak_rss) < MOST_MEMORY,
        ),
    ]


def round_trip(tool: str, source: Path, scratch: Path) -> tuple[float, float]:
    """Returns the seconds up and down, through a fresh server, and checks the copy."""
    with (
        tempfile.TemporaryDirectory(dir=scratch) as name,
        FakeGcsServer(Path(name) / "server", "bkt") as server,
        Ptx(Path(name) / "home") as ptx,
    ):
        copy = Path(name) / "out" / source.name
        ptx.env["STORAGE_EMULATOR_HOST"] = server.url

        def rclone(*paths: Argument) -> Process:
            flags = ["--gcs-anonymous", "--gcs-bucket-policy-only", f"--gcs-endpoint={server.url}/storage/v1/"]
            ptx.processes.append(Process(["rclone", "copy", *flags, *paths], sealed_environment(ptx.home), ptx.home))
            return ptx.processes[-1]

        remote = f":gcs:bkt/backup/{source.name}"
        os.sync()
        up = finished(ptx.send(source, URL) if tool == "ptx" else rclone(source, remote))
        down = finished(
            ptx.receive(f"{URL}/{source.name}", "-o", copy.parent) if tool == "ptx" else rclone(remote, copy)
        )
        require_identical(source, copy)
        return up.seconds, down.seconds


def clean_link(source: Path, scratch: Path) -> list[Row]:
    subprocess.run(
        ["bash", "-e", "-c", ". scripts/common.sh && need_program rclone rclone:rclone"], cwd=ROOT, check=True
    )
    times: dict[str, list[tuple[float, float]]] = {"ptx": [], "rclone": []}
    for _ in range(REPEATS):
        for tool, found in times.items():
            found.append(round_trip(tool, source, scratch))
    rows = []
    for index, direction in enumerate(["Upload", "Download"]):
        ours, theirs = (statistics.median(pair[index] for pair in found) for found in times.values())
        what = f"{direction} of {size_of(source) // MB} MB in {len(FILE_SIZES)} files, clean link, median of {REPEATS}"
        rows.append(Row(what, f"{ours:.2f} s", f"rclone {theirs:.2f} s", "no slower", ours <= theirs))
    return rows


def run(scratch: Path) -> list[Row]:
    source = scratch / "run"
    for number, size in enumerate(FILE_SIZES):
        random_file(source / f"shard-{number}.bin", size)
    return [*bad_links(source, scratch), *clean_link(source, scratch)]
