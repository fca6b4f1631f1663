"""The state and rules of the Cloud Storage mock: objects, preconditions and resumable uploads."""

import base64
import functools
import hashlib
import itertools
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import google_crc32c

GRANULE = 256 * 1024
BUCKET = "bkt"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def crc32c(data: bytes) -> str:
    return base64.b64encode(google_crc32c.value(data).to_bytes(4, "big")).decode()


def listed_names(names: Iterable[str], prefix: str, *, is_shallow: bool) -> list[str]:
    """In order. A shallow list has each folder, with a slash at its end, in place of what is in it."""
    rests = (name.removeprefix(prefix) for name in names if name.startswith(prefix))
    return sorted({prefix + ("".join(rest.partition("/")[:2]) if is_shallow else rest) for rest in rests})


@dataclass
class Object:
    name: str
    data: bytes
    generation: int
    crc32c: str | None
    metadata: dict[str, str]
    content_encoding: str | None = None
    composed: bool = False  # An object that was composed of parts has no MD5.

    @functools.cached_property
    def md5(self) -> str:
        return base64.b64encode(hashlib.md5(self.data, usedforsecurity=False).digest()).decode()

    def resource(self) -> dict[str, Any]:
        fields = {
            "kind": "storage#object",
            "bucket": BUCKET,
            "name": self.name,
            "generation": str(self.generation),
            **({"size": str(len(self.data))} if self.data else {}),
            "crc32c": self.crc32c,
            "md5Hash": None if self.composed else self.md5,
            "contentEncoding": self.content_encoding,
            "updated": "2024-02-29T12:00:00.123Z",
            "metadata": self.metadata,
        }
        return {key: value for key, value in fields.items() if value}


@dataclass
class Upload:
    """One write. `crc32c` and `replaces` are what the client demands, and None if it did not."""

    name: str
    metadata: dict[str, str]
    crc32c: str | None
    replaces: int | None
    data: bytearray = field(default_factory=bytearray)
    result: Object | None = None
    turn: threading.Lock = field(default_factory=threading.Lock)

    def append(self, offset: int, piece: bytes) -> None:
        """Bytes that were stored before are skipped, not compared."""
        if offset > len(self.data):
            raise ApiError(503, f"The upload offset is {offset}, which exceeds already uploaded size {len(self.data)}")
        self.data += memoryview(piece)[len(self.data) - offset :]


class Store:
    """One bucket.

    checks_crc      off, it commits whatever arrives, as some emulators do
    retains         on, no object may be replaced or deleted, as under a retention policy
    unguarded       the names that were committed without a checksum or a precondition
    """

    def __init__(self) -> None:
        self.objects: dict[str, Object] = {}
        self.uploads: dict[str, Upload] = {}
        self.checks_crc = True
        self.retains = False
        self.unguarded: list[str] = []
        self._generations = itertools.count(1_700_000_000_000_000)
        self._lock = threading.RLock()

    def put(
        self, name: str, data: bytes, metadata: dict[str, str] | None = None, encoding: str | None = None
    ) -> Object:
        """Writes an object as another tool would."""
        with self._lock:
            self.objects[name] = Object(name, data, next(self._generations), crc32c(data), metadata or {}, encoding)
            return self.objects[name]

    def begin(self, name: str, description: dict[str, Any], replaces: str | None) -> Upload:
        if not 0 < len(name.encode()) <= 1024 or name in (".", "..") or "\r" in name or "\n" in name:
            raise ApiError(400, "The object's name is invalid")
        precondition = None if replaces is None else int(replaces)
        return Upload(name, description.get("metadata") or {}, description.get("crc32c"), precondition)

    def commit(self, upload: Upload) -> Object:
        data = bytes(upload.data)
        if self.checks_crc and upload.crc32c not in (None, crc32c(data)):
            raise ApiError(400, f"Provided CRC32C {upload.crc32c} doesn't match calculated CRC32C")
        with self._lock:
            live = self.objects.get(upload.name)
            if upload.replaces not in (None, live.generation if live else 0):
                raise ApiError(412, "At least one of the pre-conditions you specified did not hold")
            if live and self.retains:
                raise ApiError(403, "The object is subject to the bucket's retention policy")
            if upload.crc32c is None or upload.replaces is None:
                self.unguarded.append(upload.name)
            upload.result = self.put(upload.name, data, upload.metadata)
            upload.data = bytearray()
            return upload.result

    def copy(self, original: Object, name: str, replaces: str | None) -> Object:
        upload = self.begin(name, {"metadata": original.metadata, "crc32c": original.crc32c}, replaces)
        upload.append(0, original.data)
        return self.commit(upload)

    def delete(self, name: str, generation: str | None) -> None:
        with self._lock:
            if generation != str(self.find(name).generation):
                raise ApiError(412, "At least one of the pre-conditions you specified did not hold")
            if self.retains:
                raise ApiError(403, "The object is subject to the bucket's retention policy")
            del self.objects[name]

    def find(self, name: str, generation: str | None = None) -> Object:
        found = self.objects.get(name)
        if not found or generation not in (None, str(found.generation)):
            raise ApiError(404, f"No such object: {BUCKET}/{name}")
        return found

    def starting_with(self, prefix: str) -> list[Object]:
        with self._lock:
            return [self.objects[name] for name in sorted(self.objects) if name.startswith(prefix)]
