"""What the callbacks of all trainers share."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

from ptx_transfer._commands import watch
from ptx_transfer._errors import Error, IncompleteError
from ptx_transfer._options import StrPath, WatchOptions, flags
from ptx_transfer._transfer import Watch

# By folder. A notebook's cell that is stopped and run again makes a new callback while the old one's watch goes on.
_watches: dict[str, Watch] = {}


def _is_deleted(path: Path) -> bool:
    """False where a failing mount leaves that in doubt."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


class TrainingWatch:
    """The watch of one training run at a time. In a process that never prepares one, nothing here does anything."""

    def __init__(
        self, to: StrPath | None, code: str | None, options: WatchOptions, *, finish: bool, quiet: bool
    ) -> None:
        flags(options, WatchOptions, type(self))  # A misspelt option fails on the line that has it.
        self.watch: Watch | None = None
        self._to, self._code, self._finish, self._quiet, self._options = to, code, finish, quiet, options
        self._folder: str | None = None
        self._next_code = code

    def _prepare(self, folder: str) -> None:
        self._folder = os.path.abspath(folder)
        os.makedirs(self._folder, exist_ok=True)
        self.watch, self._next_code = None, self._code
        if (earlier := _watches.pop(self._folder, None)) and not earlier.done:
            earlier._give_way()
            if self._code is None and self._to is None and not os.environ.get("PTX_CODE"):
                self._next_code = earlier.code  # Its receiver is still following.

    def _start(self) -> None:
        if self._folder is not None and self.watch is None:
            self.watch = watch(self._folder, self._to, code=self._next_code, quiet=self._quiet, **self._options)
            _watches[self._folder] = self.watch

    def _warn_if_failed(self, checkpoint: str) -> None:
        """A failed transfer does not stop the training, but it is not left unmentioned until the end either."""
        if self.watch and self.watch.done:
            try:
                self.watch.wait()
            except Error as error:
                warnings.warn(f"ptx is not sending {checkpoint}: {error}", stacklevel=1)

    def _end(self) -> None:
        self._start()
        if not self.watch or not self._folder or not self._finish:
            return
        try:
            self.watch.finish()
        except IncompleteError as error:
            # What the trainer has rotated away is past saving, and an exception would cost the rest of the script.
            folder = Path(self._folder)
            if not folder.is_dir() or not all(_is_deleted(folder.parent / problem.path) for problem in error.problems):
                raise
            warnings.warn(f"ptx: the Trainer deleted files before they arrived; {error}", stacklevel=1)
