"""The ptx program as a child process that ends with this one."""

import contextlib
import importlib.metadata
import io
import json
import os
import shutil
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence

from ptx_transfer._errors import Error
from ptx_transfer._reports import Event, printable
from ptx_transfer._wording import in_python

if sys.platform == "win32":
    from ptx_transfer._windows import Child, after_fork
else:
    from ptx_transfer._posix import Child, after_fork

__all__ = ["Process", "after_fork", "find_program"]

_NAME = "ptx-transfer"  # Of the distribution, and of the program in it.


_inputs: weakref.WeakSet[io.FileIO] = weakref.WeakSet()


def _drop_inputs() -> None:
    """ptx takes the end of its input for the end of this process, so a forked worker must not hold it open."""
    for pipe in _inputs:
        pipe.close()


after_fork(_drop_inputs)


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
        reading_end, writing_end = os.pipe()
        self._input = io.FileIO(writing_end, "w")
        self._takes_commands = "--commands" in arguments
        self._telling = threading.Lock()
        _inputs.add(self._input)
        try:
            self._child = Child(
                [program, *arguments],
                stdin=reading_end if self._takes_commands else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=None if code is None else {**os.environ, "PTX_CODE": code},
            )
        except OSError as error:
            self._input.close()
            raise Error(f"cannot run {program}: {error.strerror}. Reinstall it, or correct PTX_BINARY") from error
        finally:
            os.close(reading_end)

    def events(self) -> Iterator[Event]:
        assert self._child.popen.stdout
        with self._child.popen.stdout as lines:
            for line in lines:
                if line.startswith(b'{"event":') and line.endswith(b"}\n"):
                    yield in_python(json.loads(line))
                else:
                    self.last_words = printable(line.strip().decode(errors="surrogateescape"))

    def tell(self, command: Event) -> None:
        """For a watch. Whoever reads the events learns of a process that has ended."""
        line = json.dumps(command).encode() + b"\n"
        with self._telling, contextlib.suppress(OSError, ValueError):
            while line:
                line = line[self._input.write(line) :]

    def let_outlive(self) -> None:
        """If this process is killed, a watch then finishes by itself."""
        self._child.let_outlive()

    def finish(self) -> None:
        """Asks a watch to deliver what is ready and end."""
        self.tell({"command": "finish"})

    def cancel(self) -> None:
        if self._takes_commands:
            self.tell({"command": "cancel"})
        else:
            self._child.interrupt()

    def kill(self) -> None:
        self._child.popen.kill()

    def reap(self) -> int:
        """Returns the exit status, which is negative if a signal killed the process."""
        self._child.release()  # First, while the ID that it holds cannot be another process's.
        status = self._child.popen.wait()
        with self._telling:
            self._input.close()
        return status
