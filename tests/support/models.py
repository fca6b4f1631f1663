"""Model files in real formats, made without a framework."""

import io
import json
import random
import zipfile

import google_crc32c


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


def ending_in_own_checksum(size: int, seed: int) -> bytes:
    """All such files have the same CRC32C."""
    data = random.Random(seed).randbytes(size - 4)
    return data + int(google_crc32c.value(data)).to_bytes(4, "little")
