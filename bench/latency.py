"""Links with long round trips, where opening a connection costs one more, and a relay behind nginx as it comes."""

import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.report import Row
from bench.rig import PATIENCE, Rig, random_file, require_identical, size_of
from tests.support.buckets import through
from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.gcs_mock import GcsMock
from tests.support.nginx import Nginx
from tests.support.ptx import Process, Ptx, sealed_environment
from tests.support.trees import KB, MB

LINK = Faults(rate=5 * MB)
LIBRARY = Faults(rate=280 * KB, round_trip=0.05, queue=2)


def compared(what: str, ours: float, peer: str, theirs: float, most: float | None) -> Row:
    ratio = ours / theirs
    target = f"at most {most}x" if most else ""
    return Row(what, f"{ours:.1f} s, {ratio:.2f}x", f"{peer} {theirs:.1f} s", target, ratio <= most if most else None)


def code_seconds(scratch: Path, source: Path, receiver: Faults | None, sender: Faults | None) -> tuple[float, float]:
    """ptx's, and those of `tar | curl`."""
    with Rig(scratch, receiver, sender) as rig:
        return rig.transfer(source).seconds, rig.tar_and_curl(source)


def by_code(scratch: Path, source: Path, what: str, receiver: Faults, most: float | None) -> Row:
    ours, theirs = code_seconds(scratch, source, receiver, None)
    return compared(what, ours, "`tar | curl`", theirs, most)


def bucket_seconds(
    scratch: Path, source: Path, up_link: Faults | None, down_link: Faults
) -> tuple[float, float, float]:
    """Those of ptx's upload, its download and curl's download."""
    home = Path(tempfile.mkdtemp(dir=scratch))

    def curl(*arguments: str | Path) -> float:
        started = time.monotonic()
        subprocess.run(["curl", "-sSf", *arguments], env=sealed_environment(home), check=True)
        return time.monotonic() - started

    with (
        GcsMock() as gcs,
        FaultProxy(gcs.url, up_link) as way_up,
        FaultProxy(gcs.url, down_link) as link,
        Ptx(home) as ptx,
    ):
        up = ptx.send(source, "gs://bkt/b", env=through(way_up))
        up.finish(timeout=PATIENCE)
        down = ptx.receive(f"gs://bkt/b/{source.name}", "-o", home, env=through(link))
        down.finish(timeout=PATIENCE)
        require_identical(source, home / source.name)
        peer = curl("-o", home / "peer", f"{link.url}/storage/v1/b/bkt/o/b%2F{source.name}?alt=media")
        require_identical(source, home / "peer")
    shutil.rmtree(home)
    return up.seconds, down.seconds, peer


def by_bucket(scratch: Path, source: Path, what: str, faults: Faults, most: float | None) -> list[Row]:
    up, down, peer = bucket_seconds(scratch, source, faults, faults)
    return [
        compared(f"From a bucket, {what}", down, "curl", peer, most),
        compared(f"To a bucket, {what}", up, "curl's download", peer, None),
    ]


def behind_nginx(scratch: Path) -> Row:
    source = random_file(scratch / "proxied.bin", 20 * MB)
    with Rig(scratch) as rig, Nginx(rig.relay.url) as nginx, Ptx(rig.folder, nginx.url) as ptx:
        sender = ptx.send(source)
        seconds = rig.finish(sender, ptx.receive(sender.code, "-o", rig.out), source).seconds
    return Row("20 MB through nginx with only `proxy_pass`", f"{seconds:.1f} s", target="under 30 s", met=seconds < 30)


def time_left(scratch: Path) -> Row:
    source = random_file(scratch / "crawl.bin", 2 * MB)
    with Rig(scratch, Faults(rate=20 * KB)) as rig:
        done = rig.transfer(source)

    def worst_error(end: Process) -> float:
        shown = [event for event in end.events_of("progress") if event["at"] > done.receiver.started_at + 15]
        return float(
            max(
                abs(event["at"] + event["seconds_left"] - done.receiver.ended_at)
                for event in shown
                if event["seconds_left"]
            )
        )

    errors = worst_error(done.receiver), worst_error(done.sender)
    what = f"The worst error in the time left, after the first 15 s of {done.seconds:.0f} s at 20 kB/s"
    return Row(what, "receiver {:.0f} s, sender {:.0f} s".format(*errors), target="within 10 s", met=max(errors) <= 10)


def run(scratch: Path) -> list[Row]:
    large, small = random_file(scratch / "large.bin", 200 * MB), random_file(scratch / "small.bin", 20 * MB)
    near, middle, far = (replace(LINK, round_trip=seconds) for seconds in (0.15, 0.6, 2))
    library = f"{size_of(small) // MB} MB at 280 kB/s behind a two-second queue"
    # They mostly wait, so they run side by side.
    with ThreadPoolExecutor(max_workers=16) as pool:
        codes = [
            pool.submit(by_code, scratch, large, "By code, 150 ms at the receiver", near, 1.06),
            pool.submit(by_code, scratch, large, "By code, 0.6 s at the receiver", middle, 1.15),
            pool.submit(by_code, scratch, small, f"By code, {library}", LIBRARY, None),
        ]
        buckets = [
            pool.submit(by_bucket, scratch, large, "150 ms", near, 1.06),
            pool.submit(by_bucket, scratch, large, "0.6 s", middle, 1.15),
            pool.submit(by_bucket, scratch, large, "2 s", far, 1.35),
            pool.submit(by_bucket, scratch, small, library, LIBRARY, None),
        ]
        last = pool.submit(time_left, scratch)
        rows = [*(future.result() for future in codes), *(row for future in buckets for row in future.result())]
        return [*rows, last.result(), behind_nginx(scratch)]
