"""What the processes of one training tell each other, through torch.distributed."""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
import os
import socket
import sys
import time
import uuid
from pathlib import Path
from typing import Any, TypeVar

_Value = TypeVar("_Value")
_IMPORTED_AT = time.time()


def _group() -> Any:
    """torch.distributed, if it joins several processes."""
    module = sys.modules.get("torch.distributed")
    is_up = module and module.is_available() and module.is_initialized()
    return module if module and is_up and module.get_world_size() > 1 else None


def has_other_machines() -> bool:
    """As far as a launcher such as torchrun says."""
    size = os.environ.get("WORLD_SIZE")
    return os.environ.get("LOCAL_WORLD_SIZE", size) != size


def machine() -> str:
    return f"{socket.gethostname()}/{os.environ.get('GROUP_RANK')}"


def gather(value: _Value) -> list[_Value]:
    """Each rank's value, in order. Every rank must call it, and it waits for them within the process group's limit."""
    if not (group := _group()):
        return [value]
    values = [value] * group.get_world_size()
    group.all_gather_object(values, value)
    return values


def rank() -> int:
    return int(group.get_rank()) if (group := _group()) else 0


def find_disks(folder: str) -> tuple[list[int], str]:
    """The first rank of each disk on which the ranks have `folder`, and a name for this attempt. As gather()."""
    attempt = gather(uuid.uuid4().hex)[0]
    if not _group():
        return [0], attempt
    # A watch passes over such a name.
    probes = [Path(folder, f".tmp-ptx-{attempt}-{other}") for other in range(rank() + 1)]
    probes[-1].touch()
    try:
        gather(None)
        firsts = gather(next(other for other, probe in enumerate(probes) if probe.exists()))
    finally:
        probes[-1].unlink()
    return sorted(set(firsts)), attempt


def _started_at() -> float:
    """When this process began, or a little later."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
            return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
    return _IMPORTED_AT


@functools.cache
def _launchers_store() -> Any:
    address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    return importlib.import_module("torch.distributed").TCPStore(address, port, is_master=False)


class Board:
    """Notes that every rank can read. Nobody waits for another here, so any of them may use it, in any order.

    torchrun keeps its store when it restarts the ranks. So a note counts only if it is younger than this process.
    """

    def __init__(self, store: Any) -> None:
        self._store = store

    @classmethod
    def find(cls) -> Board | None:
        if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True" and os.environ.get("WORLD_SIZE") != "1":
            return cls(_launchers_store())  # It is there before the process group, which Lightning makes late.
        return cls(group.distributed_c10d._get_default_store()) if (group := _group()) else None

    def read(self, key: str) -> Any:
        """None if there is no such note."""
        if not self._store.check([f"ptx/{key}"]):
            return None
        written_at, value = json.loads(self._store.get(f"ptx/{key}"))
        return value if written_at >= _started_at() else None

    def agree(self, key: str, value: Any) -> Any:
        """The value of the first rank that gave one."""
        found = ""
        while True:
            mine = json.dumps([time.time(), value])
            found = self._store.compare_set(f"ptx/{key}", found, mine).decode()
            written_at, first = json.loads(found)
            if found == mine or written_at >= _started_at():
                return first
