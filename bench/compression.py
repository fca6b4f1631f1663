"""Bytes on the link, beside ZipNN.

They are all that cross the receiver's link, both ways and headers included, in a transfer with default flags through
Piping Server at 25 MB/s. ZipNN's are its output alone.
"""

from pathlib import Path

from bench import models
from bench.codec_speed import run_peer
from bench.report import Bar, Row
from bench.rig import Rig, random_file, size_of
from tests.support.fault_proxy import Faults
from tests.support.trees import MB

LINK = Faults(rate=25 * MB)


def zipnn_bytes(folder: Path, dtype: str) -> int:
    """Each file of tensors by itself, and the small files as they are."""
    tensors = [file for file in folder.rglob("*") if file.name in (models.WEIGHTS, "optimizer.pt")]
    return size_of(folder) - sum(
        size_of(file) - run_peer("ZipNN", dtype, file, repeats=1).coded_bytes for file in tensors
    )


def link_bytes(scratch: Path, source: Path) -> int:
    with Rig(scratch, LINK) as rig:
        rig.transfer(source)
        return rig.receiver_link.bytes_total


def model_row(scratch: Path, what: str, file: Path, dtype: str) -> Row:
    size = size_of(file)
    ours, peer = link_bytes(scratch, file) / size, run_peer("ZipNN", dtype, file, repeats=1).coded_bytes / size
    return Row(f"{what}: bytes", f"{ours:.4f}", f"ZipNN {peer:.4f}", "at most 1.005x ZipNN", ours <= 1.005 * peer)


def checkpoint_row(scratch: Path, what: str, folder: Path, dtype: str, limit: float) -> Row:
    size = size_of(folder)
    ours, peer = link_bytes(scratch, folder) / size, zipnn_bytes(folder, dtype) / size
    shares = {"ptx": ours, "ZipNN": peer, "uncompressed": 1.0}
    bars = [Bar(f"Bytes to move: {what}", label, share, f"{share:.0%}") for label, share in shares.items()]
    return Row(f"{what}: bytes", f"{ours:.4f}", f"ZipNN {peer:.4f}", f"at most {limit}", ours <= limit, bars)


def random_row(scratch: Path) -> Row:
    size = 200 * MB
    ours = link_bytes(scratch, random_file(scratch / "random.bin", size)) / size
    return Row("Random data: bytes", f"{ours:.4f}", target="at most 1.002", met=ours <= 1.002)


def run(scratch: Path) -> list[Row]:
    return [
        model_row(scratch, "GPT-2, fp32", models.gpt2(), "float32"),
        model_row(scratch, "GPT-2, bf16", models.gpt2_bf16(), "bfloat16"),
        model_row(scratch, "BERT, fp32", models.bert(), "float32"),
        model_row(scratch, "BERT, bf16", models.bert_bf16(), "bfloat16"),
        checkpoint_row(scratch, "3 fp32 checkpoints with optimizer state", models.checkpoints(), "float32", 0.83),
        checkpoint_row(scratch, "3 checkpoints' weights as bf16", models.checkpoints_bf16(), "bfloat16", 0.60),
        random_row(scratch),
    ]
