"""Sends a Hugging Face Trainer's checkpoints as they are written. Only this module needs transformers."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback  # type: ignore[import-not-found]

from ptx_transfer._commands import watch
from ptx_transfer._errors import Error, IncompleteError
from ptx_transfer._options import WatchOptions, flags
from ptx_transfer._transfer import Watch

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["SendCheckpoints"]

# By folder. A notebook's cell that is stopped and run again makes a new callback while the old one's watch goes on.
_watches: dict[str, Watch] = {}


def _is_deleted(path: Path) -> bool:
    """False where a failing mount leaves that in doubt."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


class SendCheckpoints(TrainerCallback):  # type: ignore[misc]
    """Watches the Trainer's output_dir from the main process. The arguments are those of ptx_transfer.watch().

    train() returns once everything is confirmed. With `finish=False` it returns at once and leaves `watch` running, so
    that you can save more and then call `watch.finish()`.
    """

    def __init__(
        self,
        to: str | None = None,
        *,
        code: str | None = None,
        finish: bool = True,
        quiet: bool = False,
        **options: Unpack[WatchOptions],
    ) -> None:
        flags(options, WatchOptions)  # A misspelt option fails on the line that has it.
        self.watch: Watch | None = None
        self._to, self._code, self._finish, self._quiet, self._options = to, code, finish, quiet, options
        self._next_code = code
        self._unwatched: str | None = None  # The folder whose watch is yet to start.

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        folder = os.path.abspath(args.output_dir)
        os.makedirs(folder, exist_ok=True)
        self.watch, self._next_code = None, self._code
        if (earlier := _watches.pop(folder, None)) and not earlier.done:
            earlier._give_way()
            if self._code is None and self._to is None and not os.environ.get("PTX_CODE"):
                self._next_code = earlier.code  # Its receiver is still following.
        self._unwatched = folder
        # A Trainer that resumes reads its checkpoint's random state only on its way to the first step.
        if not (state.global_step and self._options.get("remove_sent")):
            self._start()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._start()

    def _start(self) -> None:
        folder, self._unwatched = self._unwatched, None
        if folder is not None:
            started = watch(folder, self._to, code=self._next_code, quiet=self._quiet, **self._options)
            self.watch = _watches[folder] = started

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """A failed transfer does not stop the training, but it is not left unmentioned until the end either."""
        if self.watch and self.watch.done:
            try:
                self.watch.wait()
            except Error as error:
                warnings.warn(f"ptx is not sending checkpoint-{state.global_step}: {error}", stacklevel=1)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._start()
        if not self.watch or not self._finish:
            return
        try:
            self.watch.finish()
        except IncompleteError as error:
            # What save_total_limit has deleted is past saving, and an exception would cost the rest of the script.
            parent = Path(os.path.abspath(args.output_dir)).parent
            if not Path(args.output_dir).is_dir() or not all(_is_deleted(parent / p.path) for p in error.problems):
                raise
            warnings.warn(f"ptx: the Trainer deleted files before they arrived; {error}", stacklevel=1)
