"""Bytes on the link, and the codec's speed on one core, beside ZipNN.

Bytes are all that cross the receiver's link, both ways and headers included, in a transfer with default flags through
Piping Server at 25 MB/s. ZipNN's are its output alone. Speeds are from memory to memory, in CPU time, best of three.
"""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import models
from bench.report import Bar, Row
from bench.rig import Rig, random_file, size_of
from tests.support.fault_proxy import Faults
from tests.support.paths import ROOT
from tests.support.trees import MB

CODEC_BENCH = ROOT / "build/dev/bench/codec/codec_bench"
LINK = Faults(rate=25 * MB)
REPEATS = 3


@dataclass(frozen=True)
class Coded:
    coded_bytes: int
    encode_seconds: float
    decode_seconds: float

    def speeds(self, size: int) -> str:
        return f"{size / MB / self.encode_seconds:.0f} and {size / MB / self.decode_seconds:.0f} MB/s"


def run_codec(*file_and_base: Path) -> Coded:
    runs = [json.loads(subprocess.check_output([CODEC_BENCH, *file_and_base])) for _ in range(REPEATS)]
    return Coded(*(min(run[key] for run in runs) for key in ("coded_bytes", "encode_seconds", "decode_seconds")))


def run_zipnn(file: Path, dtype: str, repeats: int = REPEATS) -> Coded:
    return Coded(**json.loads(models.torch_job("zipnn", file, dtype, str(repeats))))


def zipnn_bytes(folder: Path, dtype: str) -> int:
    """Each file of tensors by itself, and the small files as they are."""
    tensors = [file for file in folder.rglob("*") if file.name in (models.WEIGHTS, "optimizer.pt")]
    return size_of(folder) - sum(size_of(file) - run_zipnn(file, dtype, 1).coded_bytes for file in tensors)


def link_bytes(scratch: Path, source: Path) -> int:
    with Rig(scratch, LINK) as rig:
        rig.transfer(source)
        return rig.receiver_link.bytes_total


def speed_row(what: str, size: int, ours: Coded, theirs: Coded) -> Row:
    return Row(
        f"{what}: encode and decode",
        ours.speeds(size),
        f"ZipNN {theirs.speeds(size)}",
        "faster both ways",
        ours.encode_seconds < theirs.encode_seconds and ours.decode_seconds < theirs.decode_seconds,
    )


def model_rows(scratch: Path, what: str, file: Path, dtype: str) -> list[Row]:
    size = size_of(file)
    theirs = run_zipnn(file, dtype)
    speed = speed_row(what, size, run_codec(file), theirs)
    ours, peer = link_bytes(scratch, file) / size, theirs.coded_bytes / size
    target = "at most 1.005x ZipNN"
    return [Row(f"{what}: bytes", f"{ours:.4f}", f"ZipNN {peer:.4f}", target, ours <= 1.005 * peer), speed]


def checkpoint_row(scratch: Path, what: str, folder: Path, dtype: str, limit: float) -> Row:
    size = size_of(folder)
    ours, peer = link_bytes(scratch, folder) / size, zipnn_bytes(folder, dtype) / size
    shares = {"ptx": ours, "ZipNN": peer, "uncompressed": 1.0}
    bars = [Bar(f"Bytes to move: {what}", label, share, f"{share:.0%}") for label, share in shares.items()]
    return Row(f"{what}: bytes", f"{ours:.4f}", f"ZipNN {peer:.4f}", f"at most {limit}", ours <= limit, bars)


def random_rows(scratch: Path) -> list[Row]:
    size = 200 * MB
    file = random_file(scratch / "random.bin", size)
    ours = link_bytes(scratch, file) / size
    return [
        Row("Random data: bytes", f"{ours:.4f}", target="at most 1.002", met=ours <= 1.002),
        Row("Random data: encode and decode", run_codec(file).speeds(size)),
    ]


def run(scratch: Path) -> list[Row]:
    return [
        *model_rows(scratch, "GPT-2, fp32", models.gpt2(), "float32"),
        *model_rows(scratch, "GPT-2, bf16", models.gpt2_bf16(), "bfloat16"),
        *model_rows(scratch, "BERT, fp32", models.bert(), "float32"),
        *model_rows(scratch, "BERT, bf16", models.bert_bf16(), "bfloat16"),
        checkpoint_row(scratch, "3 fp32 checkpoints with optimizer state", models.checkpoints(), "float32", 0.83),
        checkpoint_row(scratch, "3 checkpoints' weights as bf16", models.checkpoints_bf16(), "bfloat16", 0.60),
        *random_rows(scratch),
    ]
