"""What the mock of Google Drive holds: items with IDs, whose names may repeat."""

import hashlib
import mmap
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

FOLDER = "application/vnd.google-apps.folder"
SHORTCUT = "application/vnd.google-apps.shortcut"
DOCUMENT = "application/vnd.google-apps.document"
BINARY = "application/octet-stream"


class DriveError(Exception):
    def __init__(self, status: int, reason: str, message: str = "The mock says no.") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


def new_id() -> str:
    return "1" + secrets.token_urlsafe(24)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(eq=False)
class Item:
    name: str
    parent: "Item | None"
    mime_type: str = BINARY
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    modified: str = field(default_factory=lambda: timestamp(time.time()))
    properties: dict[str, str] = field(default_factory=dict)
    target: "Item | None" = None  # Of a shortcut.
    key: str = ""  # The resource key, without which it is not found.
    is_shared_drive: bool = False
    is_trashed: bool = False
    data: bytes | mmap.mmap = b""
    hashes: dict[str, str] = field(default_factory=dict)
    children: list["Item"] = field(default_factory=list)

    def fill(self, data: bytes | mmap.mmap) -> "Item":
        """Gives it new contents under the same ID, as saving over a file does."""
        self.data = data
        md5 = hashlib.md5(data, usedforsecurity=False)
        self.hashes = {"md5Checksum": md5.hexdigest(), "sha256Checksum": hashlib.sha256(data).hexdigest()}
        return self

    @property
    def link(self) -> str:
        page = f"drive/folders/{self.id}" if self.mime_type == FOLDER else f"file/d/{self.id}/view"
        return f"https://drive.google.com/{page}?usp=sharing" + (f"&resourcekey={self.key}" if self.key else "")

    def lineage(self) -> list["Item"]:
        return [self, *(self.parent.lineage() if self.parent else [])]

    def walk(self, path: str = "") -> Iterator[tuple[str, "Item"]]:
        """All that lies beneath it, with the paths."""
        for child in list(self.children):
            yield path + child.name, child
            yield from child.walk(f"{path}{child.name}/")

    def resource(self) -> dict[str, Any]:
        top = self.lineage()[-1]
        shortcut = self.target and {
            "targetId": self.target.id,
            "targetMimeType": self.target.mime_type,
            **({"targetResourceKey": self.target.key} if self.target.key else {}),
        }
        optional = {
            "parents": self.parent and [self.parent.id],
            "driveId": top.is_shared_drive and top.id,
            "size": bool(self.hashes) and str(len(self.data)),
            "properties": self.properties,
            "resourceKey": self.key,
            "shortcutDetails": shortcut,
        }
        return {
            "kind": "drive#file",
            "id": self.id,
            "name": self.name,
            "mimeType": self.mime_type,
            "trashed": any(item.is_trashed for item in self.lineage()),
            "createdTime": timestamp(self.created),
            "modifiedTime": self.modified,
            **self.hashes,
            **{name: value for name, value in optional.items() if value},
        }


class Drive:
    """One account's view. `root` is My Drive, and `quota` the bytes that it may hold, with those in the trash."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.items: dict[str, Item] = {}
        self.generated: set[str] = set()
        self.quota: int | None = None
        self.root = self.add(Item("My Drive", None, FOLDER))

    def usage(self) -> int:
        return sum(len(item.data) for item in list(self.items.values()))

    def add(self, item: Item) -> Item:
        """An item without a parent is a shared drive, or something that another account has shared."""
        with self.lock:
            self.items[item.id] = item
            if item.parent:
                item.parent.children.append(item)
        return item

    def delete(self, item: Item) -> None:
        with self.lock:
            for gone in [item, *(inner for _, inner in item.walk())]:
                del self.items[gone.id]
            if item.parent:
                item.parent.children.remove(item)

    def find(self, path: str) -> list[Item]:
        """Every item that has this path in My Drive."""
        return [item for found, item in self.root.walk() if found == path]

    def folder(self, path: str, top: Item | None = None) -> Item:
        """Makes what is missing of it, as a user would."""
        folder = top or self.root
        for name in filter(None, path.split("/")):
            found = [child for child in folder.children if child.name == name and child.mime_type == FOLDER]
            folder = found[0] if found else self.add(Item(name, folder, FOLDER))
        return folder

    def put(self, path: str, data: bytes | mmap.mmap, top: Item | None = None) -> Item:
        """A new file, beside any that has its name."""
        folder, _, name = path.rpartition("/")
        return self.add(Item(name, self.folder(folder, top)).fill(data))

    def put_tree(self, source: Path, path: str, top: Item | None = None) -> Item:
        """Copies a folder, as Colab's mount would. Large files stay on the disk."""
        for file in sorted(file for file in source.rglob("*") if file.is_file()):
            with file.open("rb") as stream:
                is_large = file.stat().st_size > 2**24
                data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if is_large else stream.read()
            self.put(f"{path}/{file.relative_to(source).as_posix()}", data, top).modified = timestamp(
                file.stat().st_mtime
            )
        return self.folder(path, top)
