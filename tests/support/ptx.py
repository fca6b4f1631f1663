"""Runs the ptx program, sealed off from the user's files and from every host but this one."""

import functools
import json
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from tests.support.paths import BINARY
from tests.support.ports import ReservedPort

Argument = str | bytes | Path | int | float
Event = dict[str, Any]
Environment = Mapping[str, str | Path | None]  # None unsets a variable.

DEFAULT_TIMEOUT = 90.0
_INHERITED = re.compile(r"PATH|TMPDIR|LD_LIBRARY_PATH|LLVM_PROFILE_FILE|[A-Z]+SAN_(OPTIONS|SYMBOLIZER_PATH)")
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@functools.cache
def dead_port() -> ReservedPort:
    """A loopback port that refuses every connection."""
    return ReservedPort()


def closed_sign_in() -> dict[str, str]:
    """The settings that aim Drive, and every way to get a token or keys, at dead_port()."""
    address = dead_port().address
    return {
        "PTX_DRIVE_ENDPOINT": f"http://{address}",
        "PTX_DRIVE_TOKEN": "none",  # So that the gcloud of whoever runs the tests is not asked for one.
        "CLOUDSDK_AUTH_TOKEN_HOST": f"http://{address}",
        "GCE_METADATA_HOST": address,
        "GCE_METADATA_IP": address,
        "GCE_METADATA_ROOT": address,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{address}",
    }


def sealed_environment(home: Path, overrides: Environment | None = None) -> dict[str, str]:
    """An environment in which each default address, and any request for another host, leads to dead_port()."""
    nowhere = f"http://{dead_port().address}"
    environment: dict[str, str | Path | None] = {
        **{name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)},
        "HOME": home,
        "PTX_SERVER": nowhere,
        "STORAGE_EMULATOR_HOST": nowhere,
        "AWS_ENDPOINT_URL": nowhere,
        "HF_ENDPOINT": nowhere,
        "HF_HOME": f"{home}/huggingface",
        **closed_sign_in(),
        # These are the spellings that libcurl looks at last, so a test's own setting wins.
        "ALL_PROXY": nowhere,
        "NO_PROXY": "127.0.0.1,localhost",
        **(overrides or {}),
    }
    return {name: str(value) for name, value in environment.items() if value is not None}


class Process:
    """A running or finished command. With --json among its arguments, `events` holds its output, parsed.

    Each event gains "at", the time.monotonic() of its arrival. A failed wait raises with the command's output.
    """

    def __init__(
        self, command: Sequence[Argument], env: Mapping[str, str], cwd: Path, stdin: int | IO[bytes] | None = None
    ) -> None:
        self.command = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in command]
        self.events: list[Event] = []
        self.exit_code: int | None = None  # Negative if a signal killed it.
        self.peak_rss = 0  # Bytes.
        self.cpu_seconds = 0.0
        self.started_at = self.ended_at = time.monotonic()
        self._stdout, self._stderr = bytearray(), bytearray()
        self._stray_lines: list[bytes] = []
        self._changed = threading.Condition()
        self._popen = subprocess.Popen(
            self.command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL if stdin is None else stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.pid = self._popen.pid
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def stdout(self) -> str:
        return self._stdout.decode(errors="surrogateescape")

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="surrogateescape")

    @property
    def running(self) -> bool:
        return self.exit_code is None

    @property
    def seconds(self) -> float:
        return self.ended_at - self.started_at

    @property
    def code(self) -> str:
        """A sender's code. Waits for it."""
        return str(self.wait_for("overview")["code"])

    def events_of(self, name: str, **fields: object) -> list[Event]:
        """The events so far that have this name and these values."""
        wanted = {"event": name, **fields}
        return [event for event in self.events if all(event.get(key) == value for key, value in wanted.items())]

    def wait_for(
        self, name: str, where: Callable[[Event], object] = bool, *, timeout: float = DEFAULT_TIMEOUT, **fields: object
    ) -> Event:
        """Returns the first event, past or future, that has this name and these values and satisfies `where`."""

        def matches() -> list[Event]:
            return [event for event in self.events_of(name, **fields) if where(event)]

        self._wait(matches, f"a matching {name} event {fields or ''}", timeout)
        return matches()[0]

    def wait_for_text(self, pattern: str, timeout: float = DEFAULT_TIMEOUT) -> re.Match[str]:
        """Returns the first match of a regular expression in stdout or, failing that, stderr."""

        def search() -> re.Match[str] | None:
            return re.search(pattern, self.stdout) or re.search(pattern, self.stderr)

        self._wait(search, f"the text {pattern!r}", timeout)
        match = search()
        assert match
        return match

    def wait(self, timeout: float = DEFAULT_TIMEOUT) -> int:
        """Returns the exit code."""
        self._wait(lambda: not self.running, "its exit", timeout)
        if self._stray_lines:
            raise AssertionError(f"--json printed {self._stray_lines[0]!r}\n{self}")
        assert self.exit_code is not None
        return self.exit_code

    def finish(self, exit_code: int = 0, timeout: float = DEFAULT_TIMEOUT) -> Event:
        """Waits for an exit with this code. Returns the result or error event, or {} if there is none."""
        if self.wait(timeout) != exit_code:
            raise AssertionError(f"expected exit code {exit_code}\n{self}")
        return next((event for event in reversed(self.events) if event["event"] in ("result", "error")), {})

    def signal(self, number: int) -> None:
        if self.running:
            # Popen.send_signal() would race with _follow() to reap the child.
            try:
                os.kill(self.pid, number)
            except ProcessLookupError:
                return

    def kill(self) -> None:
        """kill -9. Returns once the process is gone."""
        self.signal(signal.SIGKILL)
        self._wait(lambda: not self.running, "its death", DEFAULT_TIMEOUT)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def __repr__(self) -> str:
        lines = self.stdout.splitlines()
        earlier = [line for line in lines[:-6] if '"progress"' not in line][-20:]
        state = "still running" if self.running else f"exit code {self.exit_code}"
        return "\n".join([f"$ {' '.join(self.command)}", *earlier, *lines[-6:], self.stderr[-4000:], f"[{state}]"])

    def _wait(self, condition: Callable[[], object], what: str, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.running or condition(), timeout)
            if not condition():
                raise AssertionError(f"waited in vain for {what}\n{self}")

    def _follow(self) -> None:
        assert self._popen.stdout
        stderr_reader = threading.Thread(target=self._read_stderr, daemon=True)
        stderr_reader.start()
        with self._popen.stdout as stream:
            for line in stream:
                self._take_line(line)
        _, status, usage = os.wait4(self.pid, 0)
        self.ended_at = time.monotonic()
        stderr_reader.join()
        self.cpu_seconds = usage.ru_utime + usage.ru_stime
        # Linux starts a child's figure at its parent's, so it is the child's own only if it is larger.
        if not self.peak_rss or usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self.peak_rss = usage.ru_maxrss * _MAXRSS_UNIT
        with self._changed:
            self.exit_code = self._popen.returncode = os.waitstatus_to_exitcode(status)
            self._changed.notify_all()

    def _take_line(self, line: bytes) -> None:
        if not line.startswith(b'{"event":"file"'):
            self._sample_memory()
        with self._changed:
            self._stdout += line
            if "--json" in self.command:
                try:
                    self.events.append({**json.loads(line.decode()), "at": time.monotonic()})
                except (ValueError, TypeError):
                    self._stray_lines.append(line)
            self._changed.notify_all()

    def _read_stderr(self) -> None:
        assert self._popen.stderr
        with self._popen.stderr as stream:
            while data := os.read(stream.fileno(), 65536):
                with self._changed:
                    self._stderr += data
                    self._changed.notify_all()

    def _sample_memory(self) -> None:
        if sys.platform == "linux":
            status = Path(f"/proc/{self.pid}/status").read_text(errors="replace")
            if high_water := re.search(r"VmHWM:\s*(\d+) kB", status):
                self.peak_rss = int(high_water[1]) * 1024


class Ptx:
    """Starts ptx as the user whose home and working folder is `home`. close() kills whatever still runs.

    `server` becomes PTX_SERVER. `flags` are added by send(), receive() and verify(), which also add --json.
    """

    def __init__(self, home: Path, server: str | None = None, flags: Sequence[Argument] = ()) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.flags = list(flags)
        self.env: dict[str, str | Path | None] = {"PTX_SERVER": server} if server else {}
        self.processes: list[Process] = []

    def start(
        self,
        *arguments: Argument,
        env: Environment | None = None,
        cwd: Path | None = None,
        stdin: int | IO[bytes] | None = None,
        under: Sequence[Argument] = (),
        program: Path = BINARY,
    ) -> Process:
        """Starts ptx with exactly these arguments. `under` is a command that execs it, such as prlimit."""
        environment = sealed_environment(self.home, {**self.env, **(env or {})})
        process = Process([*under, program, *arguments], environment, cwd or self.home, stdin)
        self.processes.append(process)
        return process

    def run(self, *arguments: Argument, **options: Any) -> Process:
        """Like start(), and waits for the exit."""
        process = self.start(*arguments, **options)
        process.wait()
        return process

    def send(self, *arguments: Argument, **options: Any) -> Process:
        return self._transfer("send", arguments, **options)

    def receive(self, *arguments: Argument, **options: Any) -> Process:
        return self._transfer("receive", arguments, **options)

    def verify(self, *arguments: Argument, **options: Any) -> Process:
        return self._transfer("verify", arguments, **options)

    def new_code(self) -> str:
        process = self.start("code")
        process.finish()
        return process.stdout.strip()

    def close(self) -> None:
        for process in self.processes:
            process.kill()

    def __enter__(self) -> "Ptx":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _transfer(
        self,
        command: str,
        arguments: Sequence[Argument],
        server: str | None = None,
        env: Environment | None = None,
        **options: Any,
    ) -> Process:
        # A flag among the arguments replaces the same one in `flags`, which are pairs of name and value.
        pairs = zip(self.flags[::2], self.flags[1::2], strict=True)
        flags = [word for pair in pairs if pair[0] not in arguments for word in pair]
        env = {**({"PTX_SERVER": server} if server else {}), **(env or {})}
        return self.start(command, "--json", *flags, *arguments, env=env, **options)
