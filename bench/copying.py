"""`ptx copy` between two MinIO servers, beside rclone."""

import os
import statistics
from pathlib import Path

from bench.bucket import FILE_SIZES, MOST_MEMORY, finished
from bench.isolation import without_network
from bench.report import Row
from bench.rig import random_file, size_of
from tests.support.minio import MinioStore, minio_server
from tests.support.paths import TOOLS
from tests.support.ptx import Ptx
from tests.support.s3_mock import ACCESS_KEY, SECRET_KEY
from tests.support.trees import MB, MIB, make_tree

REPEATS = 5


def settings_for(first: str, second: str) -> dict[str, bytes]:
    """ptx finds the first server in its environment, and the second as a profile."""
    keys = f"access_key_id={ACCESS_KEY}\nsecret_access_key={SECRET_KEY}\n"
    remote = "[{}]\ntype=s3\nprovider=Minio\nendpoint={}\n" + keys
    profile = f"[profile second]\nendpoint_url={second}\naws_access_key_id={ACCESS_KEY}\n"
    return {
        ".aws/config": f"{profile}aws_secret_access_key={SECRET_KEY}\n".encode(),
        "rclone.conf": (remote.format("first", first) + remote.format("second", second)).encode(),
    }


def measure(scratch: Path) -> list[Row]:
    source = scratch / "run"
    for number, size in enumerate(FILE_SIZES):
        random_file(source / f"shard-{number}.bin", size)
    with minio_server(scratch / "1") as first, minio_server(scratch / "2") as second, Ptx(scratch / "home") as ptx:
        make_tree(ptx.home, settings_for(first, second))
        original, copy = MinioStore(first, "original"), MinioStore(second, "copy")
        ptx.env.update(original.environment())
        finished(ptx.send(source, original.url))
        ours = ["copy", "--json", f"{original.url}/run", copy.url, "--to-profile", "second"]
        theirs = ["copy", "first:bkt/original/run", "second:bkt/copy/run", "--config=rclone.conf"]
        ptx_runs, rclone_runs = [], []
        for repeat in range(2 * REPEATS):
            os.sync()
            if repeat % 2 == 0:
                ptx_runs.append(finished(ptx.start(*ours)))
            else:
                rclone_runs.append(finished(ptx.start(*theirs, program=TOOLS / "peers/bin/rclone")))
            if any(copy.read(f"run/{path.name}") != path.read_bytes() for path in source.iterdir()):
                raise AssertionError("the copy differs from its source")
            for name in copy.names():
                copy.delete(name)
    seconds, peer = (statistics.median(run.seconds for run in runs) for runs in (ptx_runs, rclone_runs))
    memory = max(run.peak_rss for run in ptx_runs)
    what = f"Copy of {size_of(source) // MB} MB in {len(FILE_SIZES)} files, median of {REPEATS}"
    return [
        Row(what, f"{seconds:.2f} s", f"rclone {peer:.2f} s", "no slower", seconds <= peer),
        Row("Its memory", f"{memory / MIB:.0f} MiB", target="under 128 MiB", met=memory < MOST_MEMORY),
    ]


def run(scratch: Path) -> list[Row]:
    return without_network(measure, scratch)
