"""Usage: seeds.py CORPUS. Writes the starting inputs that mutation alone would take too long to find."""

import io
import json
import random
import struct
import sys
import zipfile
from pathlib import Path


def weights(numbers, width):
    """As float32, or with a width of 2 as bfloat16."""
    return b"".join(struct.pack("<f", number)[-width:] for number in numbers)


def checkpoint_seeds():
    """One small file of each format."""
    table = b'{"w":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}}'
    yield struct.pack("<Q", len(table)) + table + b"data"
    yield b"PK\3\4" + bytes(26) + b"PK\5\6" + struct.pack("<QIIH", 0, 0, 30, 0)
    setting = struct.pack("<Q17sII", 17, b"general.alignment", 4, 8) + struct.pack(
        "<Q1sIIQQ1s", 1, b"t", 9, 8, 1, 1, b"a"
    )
    yield b"GGUF" + struct.pack("<IQQ", 3, 1, 2) + setting + struct.pack("<Q1sIQIQ", 1, b"w", 1, 4, 0, 0) + bytes(24)
    yield b'{"best_model_checkpoint": "run/checkpoint-5", "loss": NaN}'


def tensors_seeds():
    """Those, a torch.save file with two storages, and an .npz."""
    yield from checkpoint_seeds()
    pickle = (
        b"\x80\2}(\x8c\3a.wctorch._utils\n_rebuild_tensor_v2\n((\x8c\7storageq\1\x8c\x010\x8c\3cpuq\2K\4tQ"
        b"\x8c\3b.w((h\1X\1\0\0\x001h\2K\4tQu."
    )
    for members in (
        {"m/data.pkl": pickle, "m/data/0": b"data", "m/data/1": b"more"},
        {"w.npy": b"\x93NUMPY\1\0\2\0{}data"},
    ):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        yield file.getvalue()


def extents_seeds():
    """A chunk of six bytes: two unchanged, two changed and two without a base."""
    yield b"\6\2" + b"\2\0\2\0" + bytes(17) + b"\1\0\2\0" + bytes(17) + b"\0\2ab" + b"\0\2cd"


def codec_seeds():
    """The codec's target takes an input's second half as the base of its first, so each is two training steps."""
    dice = random.Random(0)
    for width in (2, 4):
        for count in (512, 8192):
            for step in (1e-6, 1e-4, 1e-2):
                base = [dice.gauss(0, 0.02) for _ in range(count)]
                yield weights([number + dice.gauss(0, step) for number in base] + base, width)


def http_seeds():
    """A form, sent with its length and in chunks, and a download's name."""
    head = b"POST /a?n=%31 HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b\r\n"
    form = b'--b\r\nContent-Disposition: form-data; filename="a"\r\n\r\ndata\r\n--bb\r\n--b--\r\n'
    yield head + b"Content-Length: %d\r\n\r\n%s" % (len(form), form)
    yield head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(form), form)
    yield b"attachment; filename=\"a\\b\"; filename*=UTF-8''%C3%A9"


def listing_seeds():
    """A problem, a file with every field, a link and a skipped entry."""
    problem = b"\x08unlisted\1\3why"
    row = b"\1\0\1k\1a\0\0\4\0\x0d\1\5\1\7\1\5\0" + bytes(16) + b"\2\1\1\1b"
    file = b"\0\1a\0\0\5\0\7\1b\3" + bytes(16) + b"\1\1" + row
    link = b"\2\1l\0\0\0\0\1a\0\0"
    skipped = b"\3\1s\0\0\0\0" + problem + b"\1\0\0"
    yield b"\2" + bytes(16) + b"\x80\x20\0\1\1r" + problem + b"\3" + file + link + skipped


def store_seeds():
    """A commit, a manifest and a part of an index, each of one file, and a page of objects from each kind of bucket."""
    size = b"\x80\x80\x80\x10"
    yield b"PTXR\3" + bytes(18) + b"\1\5run/a\0\0\1\0" + size + b"\0\0\0\0\1v\0\x80\x20" + size + bytes(32)
    yield b"PTXI\1" + bytes(19) + b"\1\5run/a\0\0\0\1\0" + size + b"\0\0\1v\0\x80\x20" + size + bytes(32)
    item = "<Contents><Key>run/a%20b</Key><ETag>e</ETag><Size>1</Size></Contents>"
    yield f"<ListBucketResult><EncodingType>url</EncodingType>{item}</ListBucketResult>".encode()
    yield b"PTXM\1" + bytes(17) + b"\1\5run/a\0\1\0\7\0\0\1\0\x80\x20" + bytes(16)
    metadata = {"goog-reserved-file-mtime": "1", "goog-reserved-posix-mode": "644", "ptx-watch": "0"}
    plain = {"name": "run/a", "generation": "1", "size": "7", "crc32c": "AAAAAA==", "updated": "2000-01-01T00:00:00Z"}
    items = [plain, {**plain, "name": "run/a/b", "contentEncoding": "gzip", "metadata": metadata}]
    yield json.dumps({"kind": "storage#objects", "nextPageToken": "t", "items": items}).encode()


if __name__ == "__main__":
    for make_seeds in (
        checkpoint_seeds,
        codec_seeds,
        extents_seeds,
        http_seeds,
        listing_seeds,
        store_seeds,
        tensors_seeds,
    ):
        folder = Path(sys.argv[1], make_seeds.__name__.removesuffix("_seeds"))
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(make_seeds()):
            (folder / f"seed-{number}").write_bytes(seed)
