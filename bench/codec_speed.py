"""The codec beside ZipNN, OpenZL and pcodec: from memory to memory, in one core's CPU time, best of three."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import models
from bench.report import Row
from bench.rig import size_of
from tests.support.paths import ROOT
from tests.support.trees import MB

CODEC_BENCH = ROOT / "build/dev/bench/codec/codec_bench"
REPEATS = 3


@dataclass(frozen=True)
class Coded:
    coded_bytes: int
    encode_seconds: float
    decode_seconds: float

    def describe(self, size: int) -> str:
        speeds = f"{size / MB / self.encode_seconds:.0f} and {size / MB / self.decode_seconds:.0f} MB/s"
        return f"{self.coded_bytes / size:.3f}, {speeds}"


def run_codec(*file_and_base: Path) -> Coded:
    runs = [json.loads(subprocess.check_output([CODEC_BENCH, *file_and_base])) for _ in range(REPEATS)]
    return Coded(*(min(run[key] for run in runs) for key in ("coded_bytes", "encode_seconds", "decode_seconds")))


def run_peer(peer: str, dtype: str, *file_and_base: Path, repeats: int = REPEATS) -> Coded:
    return Coded(**json.loads(models.torch_job(peer, dtype, str(repeats), *file_and_base, script="codec_peers.py")))


def paired(scratch: Path, file: Path, base: Path) -> tuple[Path, Path]:
    """The two files' tensors, each at the same place as its namesake. They last until the next call."""
    models.torch_job("pair", file, base, scratch)
    return scratch / "new", scratch / "old"


def row(what: str, dtype: str, *file_and_base: Path) -> Row:
    size = size_of(file_and_base[0])
    peers = {name: run_peer(name, dtype, *file_and_base) for name in ("OpenZL", "pcodec", "ZipNN")}
    ours, zipnn = run_codec(*file_and_base), peers["ZipNN"]
    return Row(
        what,
        ours.describe(size),
        "; ".join(f"{name} {coded.describe(size)}" for name, coded in peers.items()),
        "faster than ZipNN both ways",
        ours.encode_seconds < zipnn.encode_seconds and ours.decode_seconds < zipnn.decode_seconds,
    )


def run(scratch: Path) -> list[Row]:
    def difference(tuned: Path, base: Path) -> tuple[Path, Path]:
        return paired(scratch, tuned / models.WEIGHTS, base / models.WEIGHTS)

    return [
        row("DistilBERT, fp32", "float32", models.distilbert() / models.WEIGHTS),
        row("DistilBERT, bf16", "bfloat16", models.distilbert_bf16() / models.WEIGHTS),
        row("Its SST-2 fine-tune as a difference, fp32", "float32", *difference(models.sst2(), models.distilbert())),
        row("The same, bf16", "bfloat16", *difference(models.sst2_bf16(), models.distilbert_bf16())),
    ]
