"""What the callbacks of all trainers share."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from ptx_transfer import _ranks
from ptx_transfer._commands import watch
from ptx_transfer._errors import CancelledError, Error, IncompleteError
from ptx_transfer._options import StrPath, WatchOptions, absolute, flags
from ptx_transfer._watch import Watch

_MOST_METRICS = 64
_MOST_NAME_BYTES = 100

# By folder. A notebook's cell that is stopped and run again makes a new callback while the old one's watch goes on.
_watches: dict[str, Watch] = {}


def _is_deleted(path: Path) -> bool:
    """False where a failing mount leaves that in doubt."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _numbers_in(logged: Mapping[str, object], main: str | None) -> dict[str, float]:
    """As many of a trainer's values as a save can have, from the main one."""
    numbers: dict[str, float] = {}
    for name in sorted(logged, key=lambda name: name != main):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):  # A list, a text or a tensor of many.
            if len(name.encode()) <= _MOST_NAME_BYTES and len(numbers) < _MOST_METRICS:
                numbers[name] = float(logged[name])  # type: ignore[arg-type]
    return numbers


def _has_files(path: str) -> bool:
    return os.path.isfile(path) or any(files for _, _, files in os.walk(path))


class TrainingWatch:
    """The watch of one training run at a time. Every rank calls these methods, and the first on each disk watches."""

    def __init__(
        self, to: StrPath | None, code: str | None, options: WatchOptions, *, finish: bool, quiet: bool
    ) -> None:
        flags(options, WatchOptions, type(self))  # A misspelt option fails on the line that has it.
        self.watch: Watch | None = None
        self._to, self._code, self._finish, self._quiet, self._options = to, code, finish, quiet, options
        self._folder = self._attempt = ""
        self._is_watcher = self._is_in_parts = False
        self._next_code = code

    def __getstate__(self) -> dict[str, object]:
        """A trainer may copy its callbacks, and a watch belongs to its process."""
        return {**self.__dict__, "watch": None}

    def _prepare(self, folder: StrPath, step: int, *, is_main: bool = True) -> None:
        """`is_main` counts only where torch.distributed does not join the ranks."""
        self._folder = absolute(folder)
        os.makedirs(self._folder, exist_ok=True)
        steps = _ranks.gather(step)
        if len(set(steps)) > 1:
            raise Error(f"the ranks resume from different steps, {sorted(set(steps))}. Call restore() on each")
        firsts, self._attempt = _ranks.find_disks(self._folder)
        if len(firsts) > 1 and self._to is None:
            warnings.warn("ptx sends only the first machine's files by code. Give a store as `to`", stacklevel=1)
            firsts = [0]
        self._is_watcher = _ranks.rank() in firsts if len(steps) > 1 else is_main
        self._is_in_parts = len(firsts) > 1
        self.watch, self._next_code = None, self._code
        if (earlier := _watches.pop(self._folder, None)) and not earlier.done:
            earlier._give_way()
            self._keep_receiver_of(earlier)

    def _keep_receiver_of(self, earlier: Watch) -> None:
        if self._code is None and self._to is None and not os.environ.get("PTX_CODE"):
            self._next_code = earlier.code

    def _start(self) -> None:
        if self._is_watcher and self.watch is None:
            self._launch()

    def _launch(self) -> None:
        options: WatchOptions = {**self._options, "in_parts": True} if self._is_in_parts else self._options
        self.watch = watch(self._folder, self._to, code=self._next_code, quiet=self._quiet, **options)
        _watches[self._folder] = self.watch

    def _revive(self) -> Watch | None:
        """The watch, which is a new one if the last has failed. None if this rank has none, or somebody ended it."""
        self._start()
        if self.watch and self.watch.done:
            try:
                self.watch.wait()
            except Error as error:
                if not isinstance(error, CancelledError) and not self.watch._finishing:
                    warnings.warn(f"ptx starts its watch again, since that has failed: {error}", stacklevel=1)
                    self._keep_receiver_of(self.watch)
                    self._launch()
                    return self.watch
            return None
        return self.watch

    def _declare(
        self, path: StrPath, step: int, logged: Mapping[str, object], main: str | None, best: Sequence[StrPath]
    ) -> None:
        """Call it once this rank has written its share. A failure does not stop the training."""
        path = absolute(path)
        _ranks.gather(None)
        has_share = self._is_watcher and Path(path).is_relative_to(self._folder) and _has_files(path)
        sharers = [rank for rank, has in enumerate(_ranks.gather(has_share)) if has]
        try:
            if (live := self._revive()) and has_share:
                numbers = _numbers_in(logged, main)
                live.saved(
                    path,
                    step=step,
                    metrics=numbers,
                    main_metric=main if main in numbers else None,
                    best=best,
                    part=(sharers.index(_ranks.rank()), len(sharers)),
                    attempt=self._attempt,
                )
        except (Error, TimeoutError) as error:
            warnings.warn(f"ptx is not sending {os.path.basename(path)}: {error}", stacklevel=1)

    def _end(self) -> None:
        """The watch goes on, for what the script saves after its training."""
        live = self._revive()
        try:
            if live and self._finish:
                live._flush_while_it_moves()
        except IncompleteError as error:
            # What the trainer has rotated away is past saving, and an exception would cost the rest of the script.
            folder = Path(self._folder)
            if not folder.is_dir() or not all(_is_deleted(folder.parent / problem.path) for problem in error.problems):
                raise
            warnings.warn(f"ptx: the trainer deleted files before they arrived; {error}", stacklevel=1)
