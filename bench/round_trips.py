"""The round trips that a transfer takes beyond curl's time, at 5 MB/s with 2 s between each far end and the server."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.latency import LINK, bucket_seconds, code_seconds
from bench.report import Row
from bench.rig import random_file
from tests.support.trees import MB

FAR = replace(LINK, round_trip=2)
SIZES = (1, 60, 600)  # MB.
MOST_ROUND_TRIPS = 5


def row(what: str, round_trip: float, times: list[tuple[float, float]]) -> Row:
    extra = [(ours - theirs) / round_trip for ours, theirs in times]
    return Row(
        what,
        f"{', '.join(f'{ours:.1f}' for ours, _ in times)} s: {', '.join(f'{trips:.1f}' for trips in extra)} more",
        f"curl {', '.join(f'{theirs:.1f}' for _, theirs in times)} s",
        f"at most {MOST_ROUND_TRIPS} more",
        max(extra) <= MOST_ROUND_TRIPS,
    )


def run(scratch: Path) -> list[Row]:
    sources = [random_file(scratch / f"{size}.bin", size * MB) for size in SIZES]
    ends = {"the receiver": (FAR, None), "the sender": (None, FAR), "both ends": (FAR, FAR)}
    # They mostly wait, so they run side by side.
    with ThreadPoolExecutor(max_workers=16) as pool:
        codes = {
            far: [pool.submit(code_seconds, scratch, file, *links) for file in sources] for far, links in ends.items()
        }
        buckets = [pool.submit(bucket_seconds, scratch, file, None, FAR) for file in sources]
    rows = [
        row(f"By code, 2 s at {far}", FAR.round_trip * ends[far].count(FAR), [future.result() for future in futures])
        for far, futures in codes.items()
    ]
    return [*rows, row("From a bucket, 2 s", FAR.round_trip, [future.result()[1:] for future in buckets])]
