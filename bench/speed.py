"""Whether ptx fills the link: loopback beside its peers, a relay that holds each connection back, and a long link."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import croc, models
from bench.report import Bar, Row
from bench.rig import Rig, random_file, size_of
from tests.support.fault_proxy import Faults
from tests.support.trees import MB, MIB

ROUNDS = 3


def two_models(folder: Path) -> Path:
    folder.mkdir()
    for name, weights in (("gpt2", models.gpt2()), ("bert", models.bert())):
        shutil.copyfile(weights, folder / f"{name}.safetensors")
    return folder


def loopback(scratch: Path) -> list[Row]:
    """ptx and the bare stream take turns, and each is given its best round. croc runs once with each setting."""
    source = two_models(scratch / "models")
    with Rig(scratch) as rig:
        rounds = [(rig.timed_transfer(source), rig.tar_and_curl(source)) for _ in range(ROUNDS)]
    ours = min(transfer.seconds for transfer, _ in rounds)
    bare = min(seconds for _, seconds in rounds)
    hungriest = max((transfer for transfer, _ in rounds), key=lambda transfer: transfer.peak_rss)
    what = f"GPT-2 and BERT, {size_of(source) / MB:.0f} MB, on loopback"

    def bar(label: str, seconds: float) -> Bar:
        return Bar(f"Time to move {what}", label, seconds, f"{seconds:.1f} s")

    rows = [
        Row(
            what,
            f"{ours:.2f} s: {ours / bare:.2f}x the time",
            peer=f"`tar | curl` {bare:.2f} s",
            target="no slower",
            met=ours <= bare,
            bars=[bar("ptx: encrypted, verified, synced", ours), bar("tar | curl: none of these", bare)],
        )
    ]
    for flags in (["--no-compress"], []):
        name = " ".join(["croc", croc.VERSION, *flags])
        theirs = croc.seconds_to_send(source, scratch, flags)
        measured = f"{theirs / ours:.1f}x as fast"
        rows.append(
            Row("The same", measured, f"{name} {theirs:.1f} s", "at least 2x", theirs >= 2 * ours, [bar(name, theirs)])
        )
    memory = hungriest.describe_memory()
    return [*rows, Row("The same: memory", memory, target="under 128 MiB", met=hungriest.peak_rss < 128 * MIB)]


def rate_of_ptx(scratch: Path, source: Path, receiver: Faults, sender: Faults | None) -> float:
    with Rig(scratch, receiver, sender) as rig:
        return size_of(source) / rig.transfer(source).seconds


def rate_of_curl(scratch: Path, source: Path, receiver: Faults, sender: Faults | None) -> float:
    with Rig(scratch, receiver, sender) as rig:
        return size_of(source) / rig.tar_and_curl(source)


def limited_links(scratch: Path) -> list[Row]:
    """Rates are over the whole run, start and finish included. The links are the limit, so all four run at once."""
    small, medium, large = (random_file(scratch / f"{size}.bin", size * MB) for size in (20, 200, 400))
    held = Faults(rate_per_connection=MB)
    capacity = 100 * MB / 8
    long = Faults(rate=capacity, round_trip=0.15)
    os.sync()
    with ThreadPoolExecutor(max_workers=4) as pool:
        futures = [
            pool.submit(rate_of_ptx, scratch, medium, held, held),
            pool.submit(rate_of_curl, scratch, small, held, held),
            pool.submit(rate_of_ptx, scratch, large, long, None),
            pool.submit(rate_of_curl, scratch, large, long, None),
        ]
        ours_held, bare_held, ours_long, bare_long = (future.result() for future in futures)
    return [
        Row(
            "200 MB, each connection held to 1 MB/s",
            f"{ours_held / MB:.1f} MB/s",
            peer=f"`tar | curl` {bare_held / MB:.1f} MB/s",
            target="at least 6 MB/s",
            met=ours_held >= 6 * MB,
        ),
        Row(
            "400 MB at 100 Mbit/s with a 150 ms round trip",
            f"{ours_long / capacity:.0%} of the link",
            peer=f"`tar | curl` {bare_long / capacity:.0%}",
            target="at least 90%",
            met=ours_long >= 0.9 * capacity,
        ),
    ]


def run(scratch: Path) -> list[Row]:
    return [*loopback(scratch), *limited_links(scratch)]
