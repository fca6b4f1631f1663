"""A pytest plugin for tests of the Python package."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from unittest import mock

import psutil  # type: ignore[import-untyped]
import pytest

from ptx_transfer._transfer import _cancel_all
from tests.support.paths import BINARY, ROOT
from tests.support.piping_server import PipingServer
from tests.support.ptx import sealed_environment
from tests.support.waiting import wait_until


def _is_relay(process: psutil.Process) -> bool:
    """Another module's relay lasts for the whole test run."""
    try:
        return "relay" in process.cmdline()[:2]
    except psutil.ZombieProcess:
        return False


def transfers_of(pid: int) -> list[psutil.Process]:
    """The processes that the package has started in this interpreter: ptx and its guard for each transfer."""
    children = [
        child for child in psutil.Process(pid).children() if child.name() in (BINARY.name, "sh", "bash", "dash")
    ]
    return [child for child in children if not _is_relay(child)]


def wait_for_death(processes: Iterable[psutil.Process]) -> None:
    def dead(process: psutil.Process) -> bool:
        try:
            return bool(process.status() == psutil.STATUS_ZOMBIE)  # Reaping an orphan is the system's business.
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(dead, processes)), "the processes to end", timeout=20)


@pytest.fixture
def python_environment(tmp_path: Path, relay: PipingServer) -> Iterator[dict[str, str]]:
    """Seals this process's environment as Ptx seals a child's, and returns it. Cancels what the test leaves."""
    home = tmp_path / "python-home"
    home.mkdir()
    settings = {"PTX_SERVER": relay.url, "PTX_BINARY": str(BINARY), "PYTHONPATH": str(ROOT / "python")}
    environment = sealed_environment(home, settings)
    with mock.patch.dict(os.environ, environment, clear=True):
        yield environment
    _cancel_all()
