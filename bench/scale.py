"""Many small files, and how time grows with the count and the size. Through a local Piping Server, or a folder."""

import os
import random
from pathlib import Path

from bench.bucket import finished
from bench.report import Row
from bench.rig import Rig, random_file, require_identical
from tests.support.fault_proxy import Faults
from tests.support.ptx import Ptx
from tests.support.trees import GB, MB, MIB

FEW_DESCRIPTORS = ["sh", "-c", 'ulimit -n 256 && exec "$0" "$@"']
ROUND_TRIP = 0.1


def small_files(root: Path, count: int) -> Path:
    """Random files of 1 to 2,000 bytes, 500 to a folder."""
    generator = random.Random(count)
    for number in range(count):
        folder = f"{root}/{number // 500:03}"
        if number % 500 == 0:
            os.makedirs(folder)
        with open(f"{folder}/sample-{number:06}.bin", "wb") as file:
            file.write(generator.randbytes(generator.randint(1, 2000)))
    return root


def growth(what: str, small: float, large: float) -> Row:
    measured = f"{large:.1f} s over {small:.2f} s: {large / small:.1f}x"
    return Row(what, measured, target="at most 12x", met=large <= 12 * small)


def beside_tar(scratch: Path) -> list[Row]:
    count = 50_000
    source = small_files(scratch / "small", count)
    with Rig(scratch) as rig:
        bare = rig.tar_and_curl(source)
        near = rig.timed_transfer(source).seconds
    with Rig(scratch, Faults(round_trip=ROUND_TRIP)) as rig:
        far = rig.timed_transfer(source).seconds
    round_trips = max(0, far - near) / ROUND_TRIP
    return [
        Row(
            f"{count:,} files of about 1 KB",
            f"{near:.1f} s: {near / bare:.2f}x",
            peer=f"`tar | curl` {bare:.1f} s",
            target="at most 3x",
            met=near <= 3 * bare,
        ),
        Row(
            "The same with a 100 ms round trip",
            f"{far:.1f} s: {round_trips:.0f} round trips more",
            target="under one for 100 files",
            met=round_trips < count / 100,
        ),
    ]


def ten_times_the_files(scratch: Path) -> list[Row]:
    with Rig(scratch) as rig:
        few = rig.timed_transfer(small_files(scratch / "few", 25_000), under=FEW_DESCRIPTORS)
        many = rig.timed_transfer(small_files(scratch / "many", 250_000), under=FEW_DESCRIPTORS)
    what = "250,000 files with `ulimit -n 256`: memory"
    return [
        Row(what, many.describe_memory(), target="under 256 MiB", met=many.peak_rss < 256 * MIB),
        growth("250,000 files over 25,000: time", few.seconds, many.seconds),
    ]


def ten_times_the_bytes(scratch: Path) -> Row:
    with Rig(scratch) as rig:
        small = rig.timed_transfer(random_file(scratch / "small.bin", 200 * MB))
        large = rig.timed_transfer(random_file(scratch / "large.bin", 2 * GB))
    return growth("2 GB over 200 MB: time", small.seconds, large.seconds)


def seconds_through_a_folder(ptx: Ptx, count: int, scratch: Path) -> float:
    folder = scratch / str(count)
    source, store = small_files(folder / "small", count), f"file://{folder}/store"
    os.sync()
    up = finished(ptx.send(source, store))
    down = finished(ptx.receive(f"{store}/small", "-o", folder / "out"))
    require_identical(source, folder / "out/small")
    return up.seconds + down.seconds


def ten_times_the_objects(scratch: Path) -> Row:
    with Ptx(scratch / "home") as ptx:
        few, many = (seconds_through_a_folder(ptx, count, scratch) for count in (10_000, 100_000))
    return growth("100,000 files over 10,000, up to a folder store and down: time", few, many)


def run(scratch: Path) -> list[Row]:
    rows = [*beside_tar(scratch), *ten_times_the_files(scratch), ten_times_the_bytes(scratch)]
    return [*rows, ten_times_the_objects(scratch)]
