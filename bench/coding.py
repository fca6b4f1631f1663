"""Whether the default codes when it should: beside `--compress always` and `never`, and --base beside none."""

import os
import random
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench import models
from bench.report import Row
from bench.rig import Rig, size_of
from bench.speed import two_models
from tests.support.fault_proxy import Faults
from tests.support.ptx import Argument
from tests.support.trees import MB

Flags = tuple[Sequence[Argument], Sequence[Argument]]  # The sender's and the receiver's.


def median_seconds(
    scratch: Path, source: Path, link: Faults | None, ways: Mapping[str, Flags], rounds: int
) -> dict[str, float]:
    """Each round tries every way once, in shuffled order."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    dice = random.Random(0)
    with Rig(scratch, link) as rig:
        for _ in range(rounds):
            for name in dice.sample(list(ways), len(ways)):
                sending, receiving = ways[name]
                os.sync()
                sender = rig.send(source, *sending)
                seconds[name].append(rig.finish(sender, rig.receive(sender, *receiving), source).seconds)
    return {name: statistics.median(times) for name, times in seconds.items()}


def default_row(scratch: Path, source: Path, rate: int | None, rounds: int) -> Row:
    ways: dict[str, Flags] = {mode: (["--compress", mode], []) for mode in ("auto", "always", "never")}
    auto, always, never = median_seconds(scratch, source, Faults(rate=rate) if rate else None, ways, rounds).values()
    where = f"at {rate // MB} MB/s" if rate else "on loopback"
    return Row(
        f"{size_of(source) / MB:.0f} MB of fp32 {where}, median of {rounds}",
        f"{auto:.2f} s: {auto / min(always, never):.2f}x",
        f"`always` {always:.2f} s, `never` {never:.2f} s",
        "at most 1.1x the faster",
        auto <= 1.1 * min(always, never),
    )


def base_row(scratch: Path, rounds: int) -> Row:
    flags: list[Argument] = ["--base", models.distilbert()]
    ways: dict[str, Flags] = {"based": (flags, flags), "whole": ([], [])}
    based, whole = median_seconds(scratch, models.sst2() / models.WEIGHTS, None, ways, rounds).values()
    what = f"The SST-2 fine-tune with `--base` on loopback, median of {rounds}"
    return Row(what, f"{based:.2f} s: {based / whole:.2f}x", f"without it {whole:.2f} s", "no slower", based <= whole)


def bytes_row(scratch: Path, rate: int, runs: int) -> Row:
    """Whether the default ever leaves a fine-tune uncoded."""
    source, flags = models.sst2_bf16() / models.WEIGHTS, ["--base", str(models.distilbert_bf16())]

    def link_bytes(mode: str) -> int:
        with Rig(scratch, Faults(rate=rate)) as rig:
            sender = rig.send(source, *flags, "--compress", mode)
            rig.finish(sender, rig.receive(sender, *flags), source)
            return rig.receiver_link.bytes_total

    always = link_bytes("always")
    worst = max(link_bytes("auto") for _ in range(runs)) / always
    what = f"The fine-tune as bf16 at {rate // MB} MB/s: bytes, worst of {runs}"
    return Row(what, f"{worst:.3f}x", f"`always` {always / MB:.1f} MB", "at most 1.01x", worst <= 1.01)


def run(scratch: Path) -> list[Row]:
    large, small = two_models(scratch / "models"), scratch / "start.bin"
    with models.bert().open("rb") as weights:
        small.write_bytes(weights.read(10 * MB))
    return [
        default_row(scratch, small, MB, 1),
        default_row(scratch, large, 100 * MB, 3),
        default_row(scratch, large, None, 7),
        base_row(scratch, 7),
        *(bytes_row(scratch, rate * MB, 10) for rate in (10, 40, 100)),
    ]
