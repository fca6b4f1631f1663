"""The ptx program as a child process that cannot outlive this one."""

import contextlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence

from ptx_transfer._errors import Error
from ptx_transfer._reports import Event, printable

if sys.platform == "win32":
    from ptx_transfer._windows import Child, after_fork
else:
    from ptx_transfer._posix import Child, after_fork

__all__ = ["Process", "after_fork", "find_program"]

_NAME = "ptx-transfer"  # Of the distribution, and of the program in it.


def find_program() -> str:
    """Looks for it under its long name only, since GNU coreutils has a ptx too."""
    if chosen := os.environ.get("PTX_BINARY"):
        return os.path.abspath(chosen)
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files(_NAME) or ():
            if file.name in (_NAME, f"{_NAME}.exe") and os.path.isfile(path := str(file.locate())):
                return path
    if on_path := shutil.which(_NAME):
        return on_path
    raise Error("the ptx program is missing. Install the ptx-transfer wheel, or set PTX_BINARY to the program's path")


class Process:
    """One run of ptx, with `code` in its environment. The owner must read events() to the end and then call reap().

    finish(), cancel() and kill() do nothing once the process has ended.
    """

    def __init__(self, arguments: Sequence[str], code: str | None) -> None:
        program = find_program()
        self.last_words = ""  # The last line of output that was no event.
        try:
            self._child = Child(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=None if code is None else {**os.environ, "PTX_CODE": code},
            )
        except OSError as error:
            raise Error(f"cannot run {program}: {error.strerror}. Reinstall it, or correct PTX_BINARY") from error

    def events(self) -> Iterator[Event]:
        assert self._child.popen.stdout
        with self._child.popen.stdout as lines:
            for line in lines:
                if line.startswith(b'{"event":') and line.endswith(b"}\n"):
                    yield json.loads(line)
                else:
                    self.last_words = printable(line.strip().decode(errors="surrogateescape"))

    def finish(self) -> None:
        """Asks a watch to deliver what is ready and end. A second call would cancel it."""
        self._child.interrupt()

    def cancel(self) -> None:
        self._child.interrupt_twice()

    def kill(self) -> None:
        self._child.popen.kill()

    def reap(self) -> int:
        """Returns the exit status, which is negative if a signal killed the process."""
        self._child.release()  # First, while the ID that it holds cannot be another process's.
        return self._child.popen.wait()
