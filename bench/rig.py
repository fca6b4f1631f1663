"""What the transfer benchmarks share: input, a relay with a link to each end, and the bare `tar | curl` peer."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.piping_server import PipingServer
from tests.support.ptx import Argument, Process, Ptx, sealed_environment
from tests.support.trees import GB, MIB

PATIENCE = 900.0  # Seconds.


def random_file(path: Path, size: int) -> Path:
    """Writes random bytes, several times faster than Python makes them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for offset in range(0, size, GB):
            subprocess.run(["openssl", "rand", str(min(GB, size - offset))], stdout=file, check=True)
    return path


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def require_identical(source: Path, copy: Path) -> None:
    subprocess.run(["diff", "--recursive", "--brief", source, copy], check=True)


@dataclass(frozen=True)
class Transfer:
    """A finished transfer whose copy was found identical."""

    sender: Process
    receiver: Process

    @property
    def seconds(self) -> float:
        """From the start of the sender to the exit of the receiver."""
        return self.receiver.ended_at - self.sender.started_at

    @property
    def peak_rss(self) -> int:
        return max(self.sender.peak_rss, self.receiver.peak_rss)

    def describe_memory(self) -> str:
        return f"sender {self.sender.peak_rss / MIB:.0f} MiB, receiver {self.receiver.peak_rss / MIB:.0f} MiB"


class Rig:
    """A Piping Server of its own and two ends with default flags. An end given no Faults reaches the relay directly."""

    def __init__(
        self, scratch: Path, receiver: Faults | None = None, sender: Faults | None = None, *, capture: bool = False
    ) -> None:
        self._stack = contextlib.ExitStack()
        enter = self._stack.enter_context
        self.folder = Path(enter(tempfile.TemporaryDirectory(dir=scratch)))
        self.out = self.folder / "out"
        self.relay = enter(PipingServer())
        self.receiver_link = enter(FaultProxy(self.relay.url, receiver, capture=capture))
        self.sender_link = enter(FaultProxy(self.relay.url, sender, capture=capture))
        self._receiver_url = self.receiver_link.url if receiver else self.relay.url
        self._sender_url = self.sender_link.url if sender else self.relay.url

    def send(self, *arguments: Argument, **options: Any) -> Process:
        return self._new_user().send(*arguments, server=self._sender_url, **options)

    def receive(self, sender: Process, *flags: Argument, **options: Any) -> Process:
        return self._new_user().receive(sender.code, "-o", self.out, *flags, server=self._receiver_url, **options)

    def finish(self, sender: Process, receiver: Process, *sources: Path) -> Transfer:
        """Waits for both ends, then compares and removes the copy. Raises unless all is well."""
        receiver.finish(timeout=PATIENCE)
        sender.finish()
        for source in sources:
            require_identical(source, self.out / source.name)
        shutil.rmtree(self.out)
        return Transfer(sender, receiver)

    def transfer(self, *sources: Path, **options: Any) -> Transfer:
        sender = self.send(*sources, **options)
        return self.finish(sender, self.receive(sender, **options), *sources)

    def timed_transfer(self, source: Path, **options: Any) -> Transfer:
        """A transfer that does not pay for flushing what was written before it."""
        os.sync()
        return self.transfer(source, **options)

    def tar_and_curl(self, source: Path) -> float:
        """Returns the seconds that a bare stream takes, with no encryption, verification or sync."""
        self.out.mkdir()
        path = uuid.uuid4().hex
        script = 'tar -C "$1" -cf - "$2" | curl -sSf -T - "$3" >/dev/null & curl -sSf "$4" | tar -C "$5" -xf - && wait'
        arguments = [source.parent, source.name, f"{self._sender_url}/{path}", f"{self._receiver_url}/{path}", self.out]
        command = ["bash", "-o", "pipefail", "-c", script, "bash", *map(str, arguments)]
        os.sync()
        started = time.monotonic()
        subprocess.run(command, env=sealed_environment(self.folder), check=True)
        seconds = time.monotonic() - started
        require_identical(source, self.out / source.name)
        shutil.rmtree(self.out)
        return seconds

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _new_user(self) -> Ptx:
        """Each process starts with an empty home folder, as on a new machine."""
        return self._stack.enter_context(Ptx(Path(tempfile.mkdtemp(dir=self.folder))))
