"""The handle on a watch."""

from __future__ import annotations

import atexit
import contextlib
import math
import operator
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import SupportsFloat, SupportsIndex

from ptx_transfer._display import Display
from ptx_transfer._errors import Error, IncompleteError, LinkError, UsageError, error_from
from ptx_transfer._options import StrPath, absolute, path_list
from ptx_transfer._ranks import Board
from ptx_transfer._reports import Event, Problem, Result, problem_from
from ptx_transfer._transfer import Patience, Transfer, running

_REPORTS_BEFORE_REMINDER = 12  # Progress comes four times a second.
_SECONDS_TO_TAKE_A_SAVE = 1800.0  # It may have to be copied.

Job = tuple[str, str]  # A watched path and its store.


def _watches() -> list[Watch]:
    return [transfer for transfer in list(running) if isinstance(transfer, Watch)]


def end_watches_of(jobs: set[Job]) -> None:
    """A notebook's cell that is run again drops its handle on a watch, which would race with the next."""
    for watch in _watches():
        if watch._jobs & jobs:
            watch._give_way()


@atexit.register
def _deliver_all() -> None:
    """It runs before the handler that cancels every transfer, since it is registered later."""
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    watches = _watches()
    for watch in watches:
        watch._begin_finishing()
    with contextlib.suppress(KeyboardInterrupt):
        for watch in watches:
            watch._deliver_or_warn()


def _number(name: str, value: SupportsFloat) -> float | None:
    """JSON has only finite numbers."""
    if not isinstance(value, SupportsFloat):
        raise TypeError(f"`metrics` takes numbers, and {name!r} is {value!r}")
    return number if math.isfinite(number := float(value)) else None


def _count(name: str, value: SupportsIndex) -> int:
    if not isinstance(value, SupportsIndex) or not 0 <= operator.index(value) < 2**63:
        raise UsageError(f"`{name}` takes whole numbers from 0, not {value!r}")
    return operator.index(value)


def _spell(paths: StrPath | Iterable[StrPath]) -> list[str]:
    return [absolute(path).replace(os.sep, "/") for path in path_list(paths)]


class Watch(Transfer):
    """A sender that follows a folder until finish(), which the end of a `with` block or of the script calls.

    It finishes after an exception too. Only KeyboardInterrupt cancels it.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        code: str | None,
        display: Display,
        on_confirmed: Callable[[], None],
        jobs: set[Job],
        patience: float | None,
    ) -> None:
        """Not public: watch() makes watches."""
        self._jobs = jobs
        self._patience = patience
        self._saving = threading.Lock()
        self._saves_asked = self._saves_answered = 0
        self._answer: Event = {}
        self._attempt: str | None = None
        self._delivered_until = -math.inf
        self._unreported: dict[str, Problem] = {}
        self._failed: set[str] = set()  # A failure may be named twice, and is raised once.
        self._finishing = False
        self._reports_without_receiver = 0
        self._is_awaited = False
        super().__init__(["send", "--json", "--watch", "--commands", *arguments], code, display, on_confirmed)
        if jobs:  # By code it would keep the code from the next sender.
            self._process.let_outlive()

    def saved(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        step: SupportsIndex | None = None,
        metrics: Mapping[str, SupportsFloat] | None = None,
        main_metric: str | None = None,
        best: StrPath | Iterable[StrPath] | None = None,
        part: tuple[int, int] | None = None,
        attempt: str | int | None = None,
    ) -> None:
        """Says that these files or folders are one finished save, and that training resumes from the first.

        It returns once the trainer may delete them or write them again, which is before they are sent. `best` is the
        path of the run's best save, and `main_metric` names the metric that chose it. `part=(i, n)` is the share of
        machine i of n. Parts join only if they have one `attempt`, which torch.distributed can supply.
        """
        index, count = (_count("part", number) for number in part or (0, 1))
        command = {
            "command": "saved",
            "paths": _spell(paths),
            "step": None if step is None else _count("step", step),
            "metrics": {str(name): _number(name, value) for name, value in (metrics or {}).items()},
            "main_metric": main_metric or "",
            "best": _spell(best or []),
            "part": index,
            "parts": count,
            "attempt": "" if count == 1 else self._shared_attempt() if attempt is None else str(attempt),
        }
        with self._saving:
            if not self._inherited:
                self._saves_asked += 1
                self._process.tell(command)
            self._wait_until(lambda: self._saves_answered == self._saves_asked, _SECONDS_TO_TAKE_A_SAVE)
            if self._saves_answered != self._saves_asked:
                self._raise_ended()
            if self._answer["event"] == "refused":
                raise error_from(self._answer)

    def flush(self, timeout: float | None = None) -> None:
        """Returns once every file that was finished before this call is confirmed at the destination.

        Raises IncompleteError for files that have failed since the last flush, and TimeoutError after `timeout`
        seconds. The watch goes on after either, and after KeyboardInterrupt.
        """
        now = time.time()
        self._wait_until(lambda: self._delivered_until >= now, timeout)
        self._report_failures()

    def finish(self, timeout: float | None = None) -> Result:
        """Delivers what is ready, tells the receiver that nothing will follow, and ends like wait().

        A new checkpoint that lacks its marker stays behind, with a warning.
        """
        self._begin_finishing()
        return self.wait(timeout)

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type and issubclass(exception_type, KeyboardInterrupt):
            self.cancel()
        elif exception_type and not self._cancelled and not self._inherited:
            self._deliver_or_warn()
        elif not self._cancelled and not self._inherited:
            self.finish()

    def _shared_attempt(self) -> str:
        if self._attempt is None and (board := Board.find()):
            self._attempt = board.agree("attempt", uuid.uuid4().hex)
        return self._attempt or ""

    def _raise_ended(self) -> None:
        self.wait()
        raise Error("this watch has finished, and sends nothing more. Start another")

    def _report_failures(self) -> None:
        if self.done:
            self._raise_ended()
        with self._changed:
            problems, self._unreported = self._unreported, {}
        if problems:
            raise IncompleteError(problems.values())

    def _begin_finishing(self) -> None:
        if not self._finishing:
            self._finishing = self._is_awaited = True
            self._process.finish()

    def _wait_while_it_moves(self, condition: Callable[[], bool]) -> None:
        patience = Patience(self._patience)

        def is_over() -> bool:
            progress = self._progress
            is_busy = progress.activity in ("checking", "watching") or progress.code == "changing"
            state = time.monotonic() if is_busy else (progress.bytes_done, progress.bytes_moved)
            return condition() or patience.has_run_out(state)

        self._wait_until(is_over)
        if not self.done and not condition():
            cause = f" ({self._progress.reason})" if self._progress.reason else ""
            error = LinkError(f"gave up waiting after {patience.seconds} s without progress{cause}")
            error.code = "timed_out"
            raise error

    def _flush_while_it_moves(self) -> None:
        now = time.time()
        self._is_awaited = True
        try:
            self._wait_while_it_moves(lambda: self._delivered_until >= now)
        finally:
            self._is_awaited = self._finishing
        self._report_failures()

    def _deliver_or_warn(self) -> None:
        """For where an exception would hide another, or reach nobody."""
        self._begin_finishing()
        try:
            with self._cancel_on_interrupt():
                self._wait_while_it_moves(lambda: False)
            self.wait()
        except Error as error:
            self.cancel()
            self._display.warning(f"not everything that was saved has arrived: {error}")

    def _show(self, event: Event) -> None:
        super()._show(event)
        if event["event"] != "progress" or not self._is_awaited or not self.code:
            return
        if event.get("code") == "awaiting_receiver":
            self._reports_without_receiver += 1
            if self._reports_without_receiver == _REPORTS_BEFORE_REMINDER:
                self._display.warning(
                    "the watch waits for a receiver to take its last files. Run `ptx receive` with its code on the "
                    "other machine, or stop this to give up"
                )
                self._show_command(self._overview)

    def _record(self, event: Event) -> None:
        super()._record(event)
        match event:
            case {"event": "saved" | "refused"}:
                self._answer = event
                self._saves_answered += 1
            case {"event": "progress", "delivered_until": float(moment) | int(moment)}:
                self._delivered_until = moment
            case {"event": "file", "status": "undelivered" | "different", "path": path} if path not in self._failed:
                self._failed.add(path)
                self._unreported[path] = problem_from(event)
            case {"event": "file", "status": "delivered" | "identical", "path": path}:
                self._on_confirmed()
                # A checkpoint fails by its folder's name, and recovers by those of its files.
                for recovered in (path, *map(str, PurePosixPath(path).parents)):
                    self._failed.discard(recovered)
                    self._unreported.pop(recovered, None)
