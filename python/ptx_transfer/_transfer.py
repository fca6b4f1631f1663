"""Handles on running transfers."""

from __future__ import annotations

import atexit
import collections
import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from ptx_transfer._display import Display
from ptx_transfer._errors import CancelledError, Error, IncompleteError, error_from
from ptx_transfer._process import Process, after_fork
from ptx_transfer._reports import (
    Checkpoint,
    Event,
    Notice,
    Progress,
    Result,
    checkpoint_from,
    printable,
    problem_from,
    progress_from,
    result_from,
)

if TYPE_CHECKING:
    from typing_extensions import Self

PATIENCE = 300.0  # Seconds without progress, after which a wait that nobody asked for gives up.
_SECONDS_TO_STOP = 2.0  # ptx stops within one.
_LONGEST_WAIT = 0.25  # Seconds. On Windows, Ctrl-C does not end a wait for a lock.
_NOTICES_KEPT = 1000
_LOOKALIKES = str.maketrans("OIL", "011")

running: set[Transfer] = set()
after_fork(running.clear)


@atexit.register
def _cancel_all() -> None:
    for transfer in list(running):
        transfer.cancel()


class Patience:
    """Runs out once what it is shown has not changed for `seconds`, or else for PATIENCE."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds or PATIENCE
        self._state: object = object()
        self._since = 0.0

    def has_run_out(self, state: object) -> bool:
        if state != self._state:
            self._state, self._since = state, time.monotonic()
        return time.monotonic() - self._since > float(self.seconds)


def _hide(code: str | None, text: str) -> str:
    """A code must not be saved with a notebook's output, or in a log."""
    return text.replace(code, "YOUR-CODE") if code else text


def take_over(code: str) -> None:
    """Ends this process's senders under `code`, however it is spelt. Their receivers wait for the next one."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text)).upper().translate(_LOOKALIKES)

    for transfer in list(running):
        if transfer.code and plain(transfer.code) == plain(code):
            transfer._give_way()


class Transfer:
    """A transfer that runs in the background until it ends, is cancelled or the interpreter exits. Thread-safe.

    A `with` block waits for it at the end, or cancels it on an exception. A forked child can do neither.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        code: str | None,
        display: Display,
        on_confirmed: Callable[[], None] = lambda: None,
    ) -> None:
        """Not public: send(), receive(), verify() and watch() make transfers."""
        self._display = display
        self._on_confirmed = on_confirmed
        self._code_is_kept = bool(code or os.environ.get("PTX_CODE"))
        self._changed = threading.Condition()
        self._overview: Event = {}
        self._progress = Progress()
        self._checkpoints: dict[str, Checkpoint] = {}
        self._whole: set[str] = set()  # The paths of those that are ready to resume from.
        self._notices: collections.deque[Notice] = collections.deque(maxlen=_NOTICES_KEPT)
        self._verdict: Event = {}  # The result or error event.
        self._outcome: Result | Error | None = None
        self._cancelled = False
        self._replaced = False
        self._owner = os.getpid()
        self._process = Process(arguments, code)
        running.add(self)
        follower = threading.Thread(target=self._follow, name="ptx", daemon=True)
        with self._cancel_on_interrupt():  # start() waits for the thread, and on a busy machine for long.
            follower.start()

    @property
    def code(self) -> str | None:
        """The secret that the receiver needs, if this is a sender by code."""
        return self._overview.get("code")

    @property
    def command(self) -> str | None:
        """What to run on the other machine, if this is a sender."""
        return self._overview.get("command")

    @property
    def progress(self) -> Progress:
        """The latest snapshot."""
        return self._progress

    @property
    def checkpoints(self) -> list[Checkpoint]:
        """Those that a receiver has made ready to load so far, in that order."""
        with self._changed:
            return list(self._checkpoints.values())

    @property
    def notices(self) -> list[Notice]:
        """The last thousand, oldest first."""
        with self._changed:
            return list(self._notices)

    @property
    def done(self) -> bool:
        """Whether it has ended, well or badly. wait() tells which."""
        return self._outcome is not None

    def wait(self, timeout: float | None = None) -> Result:
        """Returns once everything is verified, or raises the Error that ended the transfer.

        After `timeout` seconds it raises TimeoutError, and the transfer goes on. KeyboardInterrupt cancels it.
        """
        with self._cancel_on_interrupt():
            self._wait_until(lambda: False, timeout)
        if isinstance(self._outcome, Error):
            raise self._outcome.with_traceback(None)
        assert self._outcome
        return self._outcome

    def cancel(self) -> None:
        """Stops the transfer and returns once its process is gone. What has arrived is kept."""
        if self._inherited:
            return
        self._cancelled = True
        try:
            self._process.cancel()
            with contextlib.suppress(TimeoutError):
                self._wait_until(lambda: False, _SECONDS_TO_STOP)
        finally:
            self._process.kill()
        self._wait_until(lambda: False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type:
            self.cancel()
        elif not self._cancelled and not self._inherited:
            self.wait()

    def __repr__(self) -> str:
        return f"<ptx_transfer.{type(self).__name__}: {'ended' if self.done else self._progress.activity}>"

    @property
    def _inherited(self) -> bool:
        """A forked child has the handle, but not the thread that would tell it of the end."""
        return os.getpid() != self._owner

    def _give_way(self) -> None:
        """Unlike cancel(), leaves a watch no moment to dismiss its receiver, and makes its `with` block raise."""
        self._replaced = True
        self._process.kill()
        self._wait_until(lambda: False)

    def _wait_for_overview(self) -> Self:
        """Makes a sender's code available, and a wrong argument an exception of the call that passed it."""
        with self._cancel_on_interrupt():
            self._wait_until(lambda: bool(self._overview))
        if not self._overview:
            self.wait()
        return self

    def _wait_until(self, condition: Callable[[], bool], timeout: float | None = None) -> None:
        """Also returns when the transfer ends."""
        if self._inherited and not self.done:
            raise Error("only the process that started a transfer can wait for it")
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with self._changed:
            while not self.done and not condition():
                if (left := deadline - time.monotonic()) <= 0:
                    progress = self._progress
                    raise TimeoutError(f"the transfer is still {progress.activity} {progress.reason}".strip())
                self._changed.wait(min(left, _LONGEST_WAIT))

    @contextlib.contextmanager
    def _cancel_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.cancel()
            raise

    def _follow(self) -> None:
        """The thread that reads the events. Whatever goes wrong here, waiters get an outcome."""
        outcome: Result | Error
        try:
            for event in self._process.events():
                self._show(event)
                with self._changed:
                    self._record(event)
                    self._changed.notify_all()
        except Exception as cause:
            self._process.kill()
            self._process.reap()
            outcome = Error(f"could not follow ptx: {cause!r}. {self._how_to_resume()}")
            outcome.__cause__ = cause
        else:
            outcome = self._judge(self._process.reap())
        try:
            self._display.end(outcome)
        finally:
            running.discard(self)
            with self._changed:
                self._outcome = outcome
                self._changed.notify_all()

    def _record(self, event: Event) -> None:
        match event["event"]:
            case "overview":
                self._overview = event
            case "progress":
                self._progress = progress_from(event)
            case "ready" | "checkpoint" | "pruned":
                self._checkpoints[event["path"]] = checkpoint_from(event)
                if event.get("for") == "resuming":
                    self._whole.add(checkpoint_from(event).path)
            case "notice":
                self._notices.append(self._notice_from(event))
            case "result":
                self._verdict = event
                if not event["problems"]:
                    self._on_confirmed()
            case "error":
                message = f"{event['cause']}. {self._how_to_resume()}" if "cause" in event else event["message"]
                self._verdict = {**event, "message": _hide(self.code, message)}

    def _show(self, event: Event) -> None:
        match event:
            case {"event": "overview", "command": command} if command != self.command:
                self._show_command(event)
                if self._code_is_kept and "code" in event:
                    self._display.note(
                        "YOUR-CODE is the code that you gave. For someone else, get a fresh one: "
                        "send without `code` and with PTX_CODE unset"
                    )
            case {"event": "progress"}:
                self._display.progress(progress_from(event))
            case {"event": "notice", "severity": severity} if not self._cancelled:
                show = self._display.warning if severity == "warning" else self._display.note
                show(self._notice_from(event).text)
            case {"event": "problem"}:
                self._display.warning(str(problem_from(event)))
            case {"event": "file", "status": "undelivered" | "different"}:
                self._display.note(str(problem_from(event)))
            case {"event": "ready", "for": use, "path": path} if event["latest"] or event["best"] or not event["step"]:
                self._display.note(f"ready to {'load' if use == 'loading' else 'resume from'}: {printable(path)}")
            case {"event": "file", "status": "removed", "path": path}:
                self._display.note(f"removed {printable(path)}, which is confirmed at the destination")

    def _notice_from(self, event: Event) -> Notice:
        return Notice(event["severity"], event["code"], _hide(self.code, event["text"]))

    def _show_command(self, overview: Event) -> None:
        command = overview["command"]
        self._display.command(_hide(overview.get("code"), command) if self._code_is_kept else command)

    def _how_to_resume(self) -> str:
        if not self.code or self._code_is_kept:
            return "Call again to resume"
        return "To resume, call again and run the new command on the other machine, or pass the old code as `code`"

    def _judge(self, status: int) -> Result | Error:
        match self._verdict:
            case {"event": "result", "problems": []} if status == 0 or self._cancelled:
                return result_from(self._verdict)
            case {"event": "result", "problems": [_, *_] as problems}:
                return IncompleteError(map(problem_from, problems), result_from(self._verdict))
            case {"event": "error"}:
                return error_from(self._verdict)
        if self._replaced:
            return CancelledError("stopped, because a later call took its place")
        if self._cancelled:
            return CancelledError(f"stopped. {self._how_to_resume()}")
        if status < 0:
            return Error(f"ptx was killed by signal {-status}. {self._how_to_resume()}")
        return Error(f"ptx exited with status {status} and no result. {self._process.last_words}".strip())
