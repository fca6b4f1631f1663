"""Bytes on the link when the receiver holds something like what is sent, beside ZipNN's delta mode and zstd.

Bytes are all that cross the receiver's link, both ways and headers included, with default flags at 25 MB/s. The peers'
are their output alone.
"""

import itertools
import json
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from bench import models
from bench.codec_speed import paired, run_peer
from bench.compression import LINK
from bench.report import Row
from bench.rig import Rig, random_file, size_of
from tests.support.models import split_and_spoil
from tests.support.trees import GB, MB, MIB


def link_bytes(scratch: Path, source: Path, sender_base: Path | None, receiver_base: Path | None) -> int:
    with Rig(scratch, LINK) as rig:
        sender = rig.send(source, *([f"--base={sender_base}"] if sender_base else []))
        rig.finish(sender, rig.receive(sender, *([f"--base={receiver_base}"] if receiver_base else [])), source)
        return rig.receiver_link.bytes_total


def zstd_bytes(file: Path, base: Path | None = None) -> int:
    flags = [f"--patch-from={base}"] if base else []
    return len(subprocess.check_output(["zstd", "--quiet", "--stdout", *flags, file], stderr=subprocess.DEVNULL))


def zipnn_delta_bytes(scratch: Path, file: Path, base: Path, dtype: str) -> int:
    return run_peer("ZipNN", dtype, *paired(scratch, file, base), repeats=1).coded_bytes


def bytes_row(what: str, ours: float, peers: Iterable[tuple[str, float]], limit: float | None) -> Row:
    peer = ", ".join(f"{name} {share:.3f}" for name, share in peers)
    return Row(what, f"{ours:.3f}", peer, f"at most {limit:.2f}" if limit else "", ours <= limit if limit else None)


def fine_tune_row(scratch: Path, what: str, tuned: Path, base: Path, dtype: str, limit: float | None = None) -> Row:
    file, base_file = tuned / models.WEIGHTS, base / models.WEIGHTS
    size = size_of(file)
    peers = {
        "ZipNN": zipnn_delta_bytes(scratch, file, base_file, dtype) / size,
        "zstd": zstd_bytes(file, base_file) / size,
    }
    return bytes_row(what, link_bytes(scratch, file, base, base) / size, peers.items(), limit)


def series_row(scratch: Path, what: str, folder: Path, limit: float | None = None) -> Row:
    """Each peer codes the first file by itself, and each other against the one before."""
    files = sorted(folder.iterdir())
    size = size_of(folder)
    zipnn, zstd = run_peer("ZipNN", "float32", files[0], repeats=1).coded_bytes, zstd_bytes(files[0])
    for base, file in itertools.pairwise(files):
        zipnn += zipnn_delta_bytes(scratch, file, base, "float32")
        zstd += zstd_bytes(file, base)
    peers = {"ZipNN": zipnn / size, "zstd": zstd / size}
    return bytes_row(what, link_bytes(scratch, folder, None, None) / size, peers.items(), limit)


def split_parts_row(scratch: Path) -> Row:
    file = random_file(scratch / "model.tar", 9 * 5 * MIB)
    parts = split_and_spoil(file, scratch / "parts", 5 * MIB)
    what = "Nine 5 MiB parts as the receiver's `--base`: one cut to 4 MiB, one with a wrong byte, one missing"
    return bytes_row(what, link_bytes(scratch, file, None, parts) / size_of(file), [], 0.17)


def memory_row(scratch: Path) -> Row:
    """The fine-tune has the base's bytes, behind a longer table, so no chunk of the one is a chunk of the other."""
    count, size = 1000, 10 * MB
    data = random_file(scratch / "data", count * size)
    base, tuned = scratch / "base.safetensors", scratch / "tuned.safetensors"
    for path, prefix in ((base, ""), (tuned, "model.")):
        places = {f"{prefix}layer.{i}": {"data_offsets": [i * size, (i + 1) * size]} for i in range(count)}
        table = json.dumps(places).encode()
        with path.open("wb") as file, data.open("rb") as tensors:
            file.write(len(table).to_bytes(8, "little") + table)
            shutil.copyfileobj(tensors, file, 16 * MIB)
    data.unlink()
    with Rig(scratch, LINK) as rig:
        sender = rig.send(tuned, "--base", base)
        transfer = rig.finish(sender, rig.receive(sender, "--base", base), tuned)
    what = f"A model of {count * size / GB:.0f} GB with `--base`: memory"
    return Row(what, transfer.describe_memory(), target="under 128 MiB", met=transfer.peak_rss < 128 * MIB)


def run(scratch: Path) -> list[Row]:
    base, base_bf16 = models.distilbert(), models.distilbert_bf16()
    return [
        fine_tune_row(
            scratch, "DistilBERT's SST-2 fine-tune with `--base`, fp32", models.sst2(), base, "float32", 0.60
        ),
        fine_tune_row(scratch, "The same pair as bf16", models.sst2_bf16(), base_bf16, "bfloat16", 0.34),
        fine_tune_row(scratch, "A merged LoRA with `--base`", models.merged_lora(), base, "float32"),
        series_row(
            scratch, "3 `torch.save` files, 98% frozen, with a growing list of losses", models.saves_with_losses(), 0.31
        ),
        series_row(scratch, "3 Lightning checkpoints with a frozen backbone", models.lightning_run()),
        split_parts_row(scratch),
        memory_row(scratch),
    ]
