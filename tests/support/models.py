"""Model files in real formats, made without a framework."""

import io
import json
import random
import subprocess
import zipfile
from collections.abc import Mapping
from pathlib import Path

import google_crc32c

from tests.support.trees import MIB, make_tree


def torch_file(size: int, seed: int | str = 0) -> bytes:
    """A zip of stored members, as torch.save writes it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), b"\x80\x02}.")
        archive.writestr(zipfile.ZipInfo("archive/data/0"), random.Random(seed).randbytes(size))
    return buffer.getvalue()


def safetensors_file(size: int, seed: int | str = 0) -> bytes:
    table = json.dumps({"weight": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    return len(table).to_bytes(8, "little") + table + random.Random(seed).randbytes(size)


def safetensors_of(tensors: Mapping[str, bytes]) -> bytes:
    table, offset = {}, 0
    for name, data in tensors.items():
        table[name] = {"dtype": "U8", "shape": [len(data)], "data_offsets": [offset, offset + len(data)]}
        offset += len(data)
    text = json.dumps(table).encode()
    return len(text).to_bytes(8, "little") + text + b"".join(tensors.values())


def npz_of(tensors: Mapping[str, bytes]) -> bytes:
    """Laid out as numpy.savez does it, but without the header of each array."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                member.write(data)
    return buffer.getvalue()


def trainer_checkpoint(step: int, size: int, seed: int | str = 0, **state: object) -> dict[str, bytes]:
    """Paths and contents, in the order in which the Trainer writes them."""
    files = {
        "config.json": b"{}",
        "model.safetensors": safetensors_file(size, f"{seed}/{step}/model"),
        "training_args.bin": torch_file(10),
        "optimizer.pt": torch_file(2 * size, f"{seed}/{step}/optimizer"),
        "rng_state.pth": torch_file(10, f"{seed}/{step}"),
        "trainer_state.json": json.dumps({"global_step": step, "seed": seed, **state}).encode(),
    }
    return {f"checkpoint-{step}/{name}": content for name, content in files.items()}


def trained(weights: bytes, seed: int) -> bytes:
    """The same 32-bit numbers with other low bytes. No chunk stays the same, and a difference needs 9 bits of 32."""
    later = bytearray(weights)
    later[::4] = random.Random(seed).randbytes(len(weights) // 4)
    return bytes(later)


def split_and_spoil(file: Path, folder: Path, part_size: int) -> Path:
    """Fills `folder` with the parts of `file`. One loses a fifth, one has a wrong byte and one is gone."""
    folder.mkdir()
    subprocess.run(["split", "-b", str(part_size), file, folder / "part-"], check=True)
    (folder / "part-ab").write_bytes((folder / "part-ab").read_bytes()[: part_size * 4 // 5])
    wrong = bytearray((folder / "part-ad").read_bytes())
    wrong[part_size // 2] ^= 1
    (folder / "part-ad").write_bytes(wrong)
    (folder / "part-af").unlink()
    return folder


def ending_in_own_checksum(size: int, seed: int) -> bytes:
    """All such files have the same CRC32C."""
    data = random.Random(seed).randbytes(size - 4)
    return data + int(google_crc32c.value(data)).to_bytes(4, "little")


def write_large_checkpoint(run: Path, step: int, size: int) -> None:
    """As trainer_checkpoint(), for a model of `size` bytes that need not fit in memory."""
    folder = make_tree(run, trainer_checkpoint(step, 1)) / f"checkpoint-{step}"
    generator = random.Random(step)
    table = json.dumps({"weight": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    with (folder / "model.safetensors").open("wb") as model, zipfile.ZipFile(folder / "optimizer.pt", "w") as archive:
        model.write(len(table).to_bytes(8, "little") + table)
        archive.writestr("archive/data.pkl", b"\x80\x02}.")
        with archive.open("archive/data/0", "w", force_zip64=True) as moments:
            for offset in range(0, size, MIB):
                model.write(generator.randbytes(min(MIB, size - offset)))
                moments.write(generator.randbytes(2 * min(MIB, size - offset)))
    (folder / "trainer_state.json").touch()
