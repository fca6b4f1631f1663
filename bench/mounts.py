"""Receiving into an object store in disguise: the traffic between the mount and its bucket, beside that of cp."""

import subprocess
from pathlib import Path

from bench.isolation import without_network
from bench.report import Row
from bench.rig import PATIENCE, random_file, require_identical
from tests.support.mounts import KINDS, mounted_bucket
from tests.support.ptx import Ptx
from tests.support.ptx_relay import PtxRelay
from tests.support.trees import GB, MB


def traffic(kind: str, source: Path, scratch: Path) -> Row:
    size = source.stat().st_size
    with mounted_bucket(kind, scratch) as (mount, server), PtxRelay() as relay, Ptx(scratch / "home", relay.url) as ptx:
        ptx.receive(ptx.send(source).code, "-o", mount).finish(timeout=PATIENCE)
        ours = server.link.bytes_total / size
        require_identical(source, mount / source.name)
        (mount / source.name).unlink()
        before = server.link.bytes_total
        subprocess.run(["cp", source, mount], check=True)
        theirs = (server.link.bytes_total - before) / size
    return Row(
        f"{size // MB} MB into {kind}", f"{ours:.2f}x the file", f"cp {theirs:.2f}x", "at most 2.5x", ours <= 2.5
    )


def run(scratch: Path) -> list[Row]:
    return without_network(measure, scratch)


def measure(scratch: Path) -> list[Row]:
    sources = [random_file(scratch / f"{size}.bin", size) for size in (100 * MB, GB)]
    return [traffic(kind, source, scratch / f"{kind}-{source.stem}") for kind in KINDS for source in sources]
