"""What the tests of --watch share. As a pytest plugin it gives `route`, which runs a test by code and to a bucket."""

import json
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from tests.support.buckets import URL, has_a_record
from tests.support.fault_proxy import FaultProxy
from tests.support.gcs_mock import GcsMock
from tests.support.piping_server import PipingServer
from tests.support.ptx import Argument, Event, Process, Ptx
from tests.support.trees import KB, assert_same, make_tree
from tests.support.waiting import wait_until

SETTLE = 0.2

by_code = pytest.mark.parametrize("route", ["code"], indirect=True)


def save_checkpoint(run: Path, step: int, size: int = 300 * KB, **state: object) -> Path:
    """Writes run/checkpoint-STEP in the Trainer's order. Returns a copy of it that stays."""
    entries: dict[str, bytes | int] = {
        "model.bin": size,
        "optimizer.pt": size,
        "trainer_state.json": json.dumps({"global_step": step, **state}).encode(),
    }
    make_tree(run / f"checkpoint-{step}", entries, seed=step)
    return make_tree(run.parent / "kept" / f"checkpoint-{step}", entries, seed=step)


def finish(sender: Process, exit_code: int = 0) -> Event:
    sender.signal(signal.SIGINT)
    return sender.finish(exit_code)


def wait_for_delivery(sender: Process, moment: float) -> None:
    """Returns once a watch has confirmed all that was finished by `moment`, a time.time()."""
    sender.wait_for("progress", lambda event: (event["delivered_until"] or 0) >= moment, timeout=40)


class Route:
    """The way from the folder `run` to its `copy`. The sender's traffic crosses `link`."""

    def __init__(self, ptx: Ptx, folder: Path, server: GcsMock | PipingServer, link: FaultProxy) -> None:
        self.run = make_tree(folder / "run", {})
        self.copy = folder / "out/run"
        self.link = link
        self.bucket = bucket = isinstance(server, GcsMock)
        self._server = server
        self._ptx = ptx
        setting = "STORAGE_EMULATOR_HOST" if bucket else "PTX_SERVER"
        shared = {} if bucket else {"PTX_CODE": ptx.new_code()}
        self.sender_environment = {**shared, setting: link.url}
        self._receiver_environment = {**shared, setting: server.url}

    def send_through(self, link: Callable[..., FaultProxy], **faults: Any) -> None:
        """Puts a link with these faults in front of later senders. `link` is the fixture."""
        self.link = link(self._server.url, **faults)
        self.sender_environment["STORAGE_EMULATOR_HOST" if self.bucket else "PTX_SERVER"] = self.link.url

    def watch(self, *flags: Argument, settle: float = SETTLE, **options: Any) -> Process:
        words = [self.run, *([URL] if self.bucket else []), "--watch", "--settle", settle, *flags]
        sender = self._ptx.send(*words, env=self.sender_environment, **options)
        sender.wait_for("overview")
        return sender

    def follow(self, *flags: Argument, **options: Any) -> Process:
        if isinstance(gcs := self._server, GcsMock):  # A name with nothing under it yet is an error.
            wait_until(lambda: has_a_record(gcs.store.objects), "the watch's first write")
        words = [*([f"{URL}/run"] if self.bucket else []), "-o", self.copy.parent, *flags]
        return self._ptx.receive(*words, env=self._receiver_environment, **options)

    def wait_for_checkpoint(self, kept: Path) -> None:
        """Fails unless the checkpoint is whole at the moment that it is first seen."""
        wait_until((self.copy / kept.name).exists, kept.name, timeout=40)
        assert_same(kept, self.copy / kept.name)

    def wait_for_file(self, name: str, content: bytes) -> None:
        def has_arrived() -> bool:
            try:
                return (self.copy / name).read_bytes() == content
            except FileNotFoundError:  # Also for a moment while an older version is set aside.
                return False

        wait_until(has_arrived, name, timeout=40)


@pytest.fixture(params=["code", "bucket"])
def route(request: pytest.FixtureRequest, ptx: Ptx, link: Callable[[str], FaultProxy], tmp_path: Path) -> Route:
    server = request.getfixturevalue("gcs" if request.param == "bucket" else "relay")
    return Route(ptx, tmp_path, server, link(server.url))
