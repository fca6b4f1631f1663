"""Each kind of store behind one face, so that a test can run on all of them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from tests.support.drive_mock import TOKEN, DriveMock
from tests.support.drive_store import Item
from tests.support.gcs_mock import GcsMock
from tests.support.s3_mock import ACCESS_KEY, PROVIDERS, SECRET_KEY, Quirks, S3Mock

KINDS = ["gcs", "s3", "folder", "drive"]


class Store:
    """`url` is a prefix to send to. Names are below it, and are read and written as another tool would."""

    url: str
    server_url: str | None = None  # What a FaultProxy can be put in front of.

    def environment(self, through: str | None = None) -> dict[str, str]:
        return {}

    def names(self) -> list[str]:
        raise NotImplementedError

    def read(self, name: str) -> bytes:
        raise NotImplementedError

    def write(self, name: str, data: bytes) -> None:
        raise NotImplementedError

    def delete(self, name: str) -> None:
        raise NotImplementedError

    def unfinished(self) -> list[str]:
        """What interrupted uploads have left that takes space."""
        return []

    def users_names(self) -> list[str]:
        return [name for name in self.names() if not name.startswith(".ptx/")]


class GcsStore(Store):
    url = "gs://bkt/backup"

    def __init__(self, mock: GcsMock) -> None:
        self.mock = mock
        self.server_url = mock.url

    def environment(self, through: str | None = None) -> dict[str, str]:
        return {"STORAGE_EMULATOR_HOST": through or self.mock.url}

    def names(self) -> list[str]:
        return [item.name.removeprefix("backup/") for item in self.mock.store.starting_with("backup/")]

    def read(self, name: str) -> bytes:
        return self.mock.store.objects[f"backup/{name}"].data

    def write(self, name: str, data: bytes) -> None:
        self.mock.store.put(f"backup/{name}", data)

    def delete(self, name: str) -> None:
        del self.mock.store.objects[f"backup/{name}"]


class S3Store(Store):
    url = "s3://bkt/backup"

    def __init__(self, mock: S3Mock) -> None:
        self.mock = mock
        self.server_url = mock.url

    def environment(self, through: str | None = None) -> dict[str, str]:
        endpoint = (through or self.mock.url) + self.mock.quirks.path
        return {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}

    def names(self) -> list[str]:
        return sorted(name.removeprefix("backup/") for name in list(self.mock.objects) if name.startswith("backup/"))

    def read(self, name: str) -> bytes:
        return self.mock.objects[f"backup/{name}"].data

    def write(self, name: str, data: bytes) -> None:
        self.mock.objects[f"backup/{name}"] = self.mock.new_object(data)

    def delete(self, name: str) -> None:
        del self.mock.objects[f"backup/{name}"]

    def unfinished(self) -> list[str]:
        return [upload.name for upload in self.mock.uploads.values()]


class DriveStore(Store):
    url = "gdrive://backup"

    def __init__(self, mock: DriveMock) -> None:
        self.mock = mock
        self.server_url = mock.url

    def environment(self, through: str | None = None) -> dict[str, str]:
        return {"PTX_DRIVE_ENDPOINT": through or self.mock.url, "PTX_DRIVE_TOKEN": TOKEN}

    def names(self) -> list[str]:
        paths = (path for path, item in self.mock.drive.root.walk() if item.hashes)
        return sorted(path.removeprefix("backup/") for path in paths if path.startswith("backup/"))

    def item(self, name: str) -> Item:
        (only,) = self.mock.drive.find(f"backup/{name}")
        return only

    def read(self, name: str) -> bytes:
        return bytes(self.item(name).data)

    def write(self, name: str, data: bytes) -> None:
        found = self.mock.drive.find(f"backup/{name}")
        found[0].fill(data) if found else self.mock.drive.put(f"backup/{name}", data)

    def delete(self, name: str) -> None:
        self.mock.drive.delete(self.item(name))


class FolderStore(Store):
    def __init__(self, disk: Path) -> None:
        disk.mkdir(parents=True, exist_ok=True)
        self.folder = disk / "backup"
        self.url = f"file://{self.folder}"

    def names(self) -> list[str]:
        paths = (Path(folder, name) for folder, _, names in os.walk(self.folder) for name in names)
        return sorted(str(path.relative_to(self.folder)) for path in paths if path.suffix != ".unfinished")

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)

    def delete(self, name: str) -> None:
        (self.folder / name).unlink()

    def unfinished(self) -> list[str]:
        return [path.name for path in self.folder.glob(".ptx/*.unfinished")]


@contextlib.contextmanager
def open_store(kind: str, scratch: Path) -> Iterator[Store]:
    """`kind` is one of KINDS, or of PROVIDERS for S3 with that one's quirks."""
    if kind == "folder":
        yield FolderStore(scratch / "disk")
    elif kind == "gcs":
        with GcsMock() as gcs:
            yield GcsStore(gcs)
    elif kind == "drive":
        with DriveMock() as drive:
            yield DriveStore(drive)
    else:
        with S3Mock(Quirks() if kind == "s3" else PROVIDERS[kind]) as s3:
            yield S3Store(s3)
