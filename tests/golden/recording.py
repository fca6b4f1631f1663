"""Turns folders and stores into JSON and back, with all that git would lose. README.md gives the form."""

import base64
import ctypes
import itertools
import json
import lzma
import os
import stat
import subprocess
import sys
from pathlib import Path
from typing import Any

from tests.support import gcs_store, s3_mock
from tests.support.stores import FolderStore, GcsStore, S3Store, Store
from tests.support.trees import MIB

FOLDER = Path(__file__).parent
ENDING = ".json.xz"
UPLOAD_STATE = ".local/state/ptx/uploads"
CUT_FILE = "run/data/large.bin"  # The one file that a store may hold the start of.

Json = dict[str, Any]


def names(pattern: str) -> list[str]:
    """The recordings that match a glob such as `*/store-*`."""
    found = sorted(str(path.relative_to(FOLDER)).removesuffix(ENDING) for path in FOLDER.glob(pattern + ENDING))
    assert found, f"no recording matches {pattern}"
    return found


def load(name: str) -> Json:
    recording: Json = json.loads(lzma.decompress((FOLDER / (name + ENDING)).read_bytes()))
    return recording


def save(name: str, recording: Json) -> None:
    path = FOLDER / (name + ENDING)
    path.parent.mkdir(exist_ok=True)
    with lzma.open(path, "xt") as file:  # A recording is never replaced.
        json.dump(recording, file, indent=1)


def _text(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


def record_tree(root: Path) -> Json:
    tree: Json = {}
    for path in sorted(root.rglob("*")):
        status = path.lstat()
        entry = tree[str(path.relative_to(root))] = {"mode": stat.S_IMODE(status.st_mode), "time": status.st_mtime_ns}
        if path.is_symlink():
            entry["target"] = os.readlink(path)
        elif path.is_file():
            entry["data"] = _text(path.read_bytes())
    return tree


def restore_tree(tree: Json, root: Path) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for name, entry in tree.items():
        if "target" in entry:
            (root / name).symlink_to(entry["target"])
            continue
        if "data" in entry:
            (root / name).write_bytes(base64.b64decode(entry["data"]))
        else:
            (root / name).mkdir()
        (root / name).chmod(entry["mode"])
    for name, entry in tree.items():  # Only now, since filling a folder changes its time.
        os.utime(root / name, ns=(entry["time"], entry["time"]), follow_symlinks=False)
    return root


def record_store(store: Store) -> Json:
    if isinstance(store, FolderStore):
        return {"kind": "folder", "tree": record_tree(store.folder)}
    if isinstance(store, S3Store):
        objects = {name: {"data": _text(item.data), "etag": item.etag} for name, item in store.mock.objects.items()}
        uploads = {
            key: {"name": upload.name, "parts": {number: _text(part.data) for number, part in upload.parts.items()}}
            for key, upload in store.mock.uploads.items()
        }
        return {"kind": "s3", "objects": objects, "uploads": uploads}
    assert isinstance(store, GcsStore)
    bucket = store.mock.store
    return {
        "kind": "gcs",
        "objects": {
            name: {
                "data": _text(item.data),
                "generation": item.generation,
                "metadata": item.metadata,
                "encoding": item.content_encoding,
            }
            for name, item in bucket.objects.items()
        },
        "uploads": {
            key: {
                "name": upload.name,
                "metadata": upload.metadata,
                "crc32c": upload.crc32c,
                "replaces": upload.replaces,
                "data": _text(upload.data),
            }
            for key, upload in bucket.uploads.items()
            if not upload.result
        },
    }


def restore_store(recorded: Json, store: Store) -> None:
    """Fills an empty store of the recorded kind."""
    if isinstance(store, FolderStore):
        restore_tree(recorded["tree"], store.folder)
        _rename_unfinished_file(store.folder)
    elif isinstance(store, S3Store):
        for name, item in recorded["objects"].items():
            store.mock.objects[name] = s3_mock.Object(base64.b64decode(item["data"]), item["etag"])
        for key, upload in recorded["uploads"].items():
            parts = {int(n): store.mock.new_object(base64.b64decode(part)) for n, part in upload["parts"].items()}
            store.mock.uploads[key] = s3_mock.Upload(upload["name"], parts)
    else:
        assert isinstance(store, GcsStore)
        bucket = store.mock.store
        for name, item in recorded["objects"].items():
            stored = bucket.put(name, base64.b64decode(item["data"]), item["metadata"], item["encoding"])
            stored.generation = item["generation"]
        bucket._generations = itertools.count(max(item.generation for item in bucket.objects.values()) + 1)
        for key, upload in recorded["uploads"].items():
            data = bytearray(base64.b64decode(upload["data"]))
            bucket.uploads[key] = gcs_store.Upload(**{**upload, "data": data})


class _Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def hash_of(text: str) -> str:
    """XXH3-128, from the library that ptx is built with."""
    folder = subprocess.check_output(["pkg-config", "--variable=libdir", "libxxhash"], text=True).strip()
    xxh3 = ctypes.CDLL(f"{folder}/libxxhash.{'dylib' if sys.platform == 'darwin' else 'so'}").XXH3_128bits
    xxh3.argtypes, xxh3.restype = (ctypes.c_char_p, ctypes.c_size_t), _Hash
    digest = xxh3(text.encode(), len(text.encode()))
    return f"{digest.high:016x}{digest.low:016x}"


def upload_state_file(home: Path, store: Store, name: str) -> Path:
    """Where a sender notes its upload of the object `name`. It depends on the mock's port, so it is not recorded."""
    return home / UPLOAD_STATE / hash_of(f"{store.server_url}/{gcs_store.BUCKET}/{name}")


def _rename_unfinished_file(folder: Path) -> None:
    """Names the start of CUT_FILE as it would be named in this folder: by hashes of absolute paths."""
    for file in [file for file in folder.glob(".ptx/*.unfinished") if file.stat().st_size > MIB]:
        hashes = [hash_of(str(path).removeprefix("/"))[:16] for path in ((folder / CUT_FILE).parent, folder / CUT_FILE)]
        file.rename(file.with_name("-".join([*hashes, file.name.rpartition("-")[2]])))
