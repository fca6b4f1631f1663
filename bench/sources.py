"""Downloads that need ptx at one end only, beside curl, wget, aria2 and the Hub's own client.

A source is one entry of SOURCES. Each runs on its mock, and all of its servers lie behind one link.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench.isolation import without_network
from bench.report import Row
from bench.rig import PATIENCE, random_file, require_identical
from tests.support.drive_mock import TOKEN, DriveMock
from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.file_server import FileServer
from tests.support.hub_mock import HubMock
from tests.support.paths import BINARY, ROOT
from tests.support.ptx import Process, sealed_environment
from tests.support.trees import GB, MB, MIB
from tests.support.waiting import wait_until

NAME = "model.bin"
PAYLOAD = 200 * MB
DROPPING = Faults(rate=25 * MB, reset_every_bytes=20 * MB)
CLEAN = Faults(rate=5 * MB)
MOST_RUNS = 20

Link = Callable[[str], str]  # From a server's URL to the one at which clients reach it.


@dataclass(frozen=True)
class Served:
    address: str  # What ptx receives.
    url: str  # The same file, for other tools.
    environment: Mapping[str, str] = field(default_factory=dict)
    headers: tuple[str, ...] = ()  # That the other tools must send.
    own_client: tuple[str, ...] = ()  # A command that fetches the file into the working folder.


@contextlib.contextmanager
def web(file: Path, link: Link) -> Iterator[Served]:
    with FileServer(file.parent) as server:
        url = f"{link(server.url)}/{NAME}"
        yield Served(url, url)


@contextlib.contextmanager
def hub(file: Path, link: Link) -> Iterator[Served]:
    with tempfile.TemporaryDirectory(dir=file.parent.parent) as blobs, HubMock(Path(blobs)) as mock:
        mock.commit("acme/model", file.parent)
        mock.public_url, mock.cdn.public_url = link(mock.url), link(mock.cdn.url)
        yield Served(
            "hf://acme/model",
            f"{mock.public_url}/acme/model/resolve/main/{NAME}",
            {"HF_ENDPOINT": mock.public_url, "HF_HUB_DISABLE_TELEMETRY": "1"},
            own_client=(str(Path(sys.executable).with_name("hf")), "download", "acme/model", "--local-dir", "."),
        )


@contextlib.contextmanager
def drive(file: Path, link: Link) -> Iterator[Served]:
    with DriveMock() as mock:
        mock.drive.put_tree(file.parent, "run")
        (item,) = mock.drive.find(f"run/{NAME}")
        endpoint = link(mock.url)
        yield Served(
            "gdrive://run",
            f"{endpoint}/drive/v3/files/{item.id}?alt=media",
            {"PTX_DRIVE_ENDPOINT": endpoint, "PTX_DRIVE_TOKEN": TOKEN},
            headers=(f"Authorization: Bearer {TOKEN}",),
        )


SOURCES = {"A URL": web, "The Hub": hub, "Drive": drive}


def commands_for(served: Served) -> dict[str, list[str]]:
    """Each tool as someone on a bad link would run it."""
    headers = [word for header in served.headers for word in ("--header", header)]
    return {
        "ptx": [str(BINARY), "receive", "--json", served.address],
        "curl": ["curl", "-sSfL", "-C", "-", "-o", NAME, *headers, served.url],
        "wget -c": ["wget", "-q", "-c", "--tries=0", "-O", NAME, *headers, served.url],
        "aria2": [
            "aria2c",
            "-q",
            "-c",
            "-x4",
            "--max-tries=0",
            "-o",
            NAME,
            *[f"--header={h}" for h in served.headers],
            served.url,
        ],
        **({"hf download": list(served.own_client)} if served.own_client else {}),
    }


class Trial:
    """One source with `file` on it, and the links to its servers. Without faults, they are reached directly."""

    def __init__(self, source: str, file: Path, faults: Faults | None) -> None:
        self._file, self._faults = file, faults
        self._stack = contextlib.ExitStack()
        self._proxies: list[FaultProxy] = []
        self._home = Path(self._stack.enter_context(tempfile.TemporaryDirectory(dir=file.parent.parent)))
        self._served = self._stack.enter_context(SOURCES[source](file, self._link))
        self.commands = commands_for(self._served)

    def _link(self, url: str) -> str:
        if not self._faults:
            return url
        self._proxies.append(self._stack.enter_context(FaultProxy(url, self._faults)))
        return self._proxies[-1].url

    def _crossed(self) -> int:
        return sum(proxy.bytes_total for proxy in self._proxies)

    def _await_bytes(self, count: float, process: Process) -> None:
        wait_until(lambda: self._crossed() > count or not process.running, f"{count} bytes to cross", PATIENCE)

    @contextlib.contextmanager
    def _folder(self, tool: str) -> Iterator[Callable[[], Process]]:
        """Gives the way to start a tool in a fresh folder, and in the end checks what it has left there."""
        out = self._home / "out"
        out.mkdir()
        environment = sealed_environment(self._home, self._served.environment)
        yield lambda: self._stack.enter_context(Process(self.commands[tool], environment, out))
        require_identical(self._file, next(out.rglob(NAME)))
        shutil.rmtree(out)

    def fetch(self, tool: str) -> Process:
        os.sync()
        with self._folder(tool) as start:
            process = start()
            process.finish(timeout=PATIENCE)
        return process

    def cost_with_a_kill(self, tool: str) -> tuple[float, int]:
        """Kills the tool half way, and runs it until it exits 0. Returns the bytes over the payload, and the runs."""
        before, runs, has_been_killed = self._crossed(), 0, False
        with self._folder(tool) as start:
            while runs < MOST_RUNS:
                process, runs = start(), runs + 1
                if not has_been_killed:
                    self._await_bytes(before + 0.55 * PAYLOAD, process)
                    has_been_killed = process.running
                    process.kill()
                if process.wait(PATIENCE) == 0:
                    break
        return (self._crossed() - before) / PAYLOAD, runs

    def __enter__(self) -> "Trial":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def bytes_row(source: str, file: Path) -> Row:
    with Trial(source, file, DROPPING) as trial:
        costs = {tool: trial.cost_with_a_kill(tool) for tool in trial.commands}
    ratio, runs = costs.pop("ptx")
    return Row(
        f"{source}: 200 MB at 25 MB/s, a reset every 20 MB and a killed receiver",
        f"{ratio:.3f}x the payload in {runs} runs",
        ", ".join(f"{tool} {theirs:.2f}x in {count}" for tool, (theirs, count) in costs.items()),
        "at most 1.1x",
        ratio <= 1.1,
    )


def time_row(source: str, file: Path) -> Row:
    with Trial(source, file, CLEAN) as trial:
        seconds = {tool: trial.fetch(tool).seconds for tool in trial.commands}
    ours = seconds.pop("ptx")
    return Row(
        f"{source}: 200 MB on a clean link of 5 MB/s",
        f"{ours:.1f} s ({ours / seconds['curl']:.2f}x)",
        ", ".join(f"{tool} {theirs:.1f} s" for tool, theirs in seconds.items()),
        "at most 1.1x curl",
        ours <= 1.1 * seconds["curl"],
    )


def memory_row(source: str, file: Path) -> Row:
    with Trial(source, file, None) as trial:
        peak = trial.fetch("ptx").peak_rss
    return Row(f"{source}: memory for 10 GB", f"{peak / MIB:.0f} MiB", target="under 64 MiB", met=peak < 64 * MIB)


def measure(scratch: Path) -> list[Row]:
    file = random_file(scratch / "small" / NAME, PAYLOAD)
    rows = [row(source, file) for row in (bytes_row, time_row) for source in SOURCES]
    file = random_file(scratch / "large" / NAME, 10 * GB)
    return rows + [memory_row(source, file) for source in SOURCES]


def run(scratch: Path) -> list[Row]:
    subprocess.run(["bash", "-e", "-c", ". scripts/common.sh && need_program aria2c aria2:aria2"], cwd=ROOT, check=True)
    return without_network(measure, scratch)
