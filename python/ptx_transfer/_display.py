"""Shows a transfer to its user: as one live output in a notebook, and on stderr elsewhere."""

import collections
import contextlib
import datetime
import html
import logging
import shutil
import sys
import time
from collections.abc import Callable

from ptx_transfer._errors import Error, NotFoundError
from ptx_transfer._reports import Progress, Result, printable

_SECONDS_BETWEEN_DRAWS = 0.5
_NOTES_IN_VIEW = 5

# Not warnings.warn(), which a filter can turn into an exception on the thread that follows the transfer.
_log = logging.getLogger("ptx_transfer")


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.2f} TB"


def _status(progress: Progress) -> str:
    parts = []
    if progress.bytes_total:
        parts.append(f"{_size(progress.bytes_done)} of {_size(progress.bytes_total)}")
    elif progress.bytes_moved:
        parts.append(_size(progress.bytes_moved))
    if progress.activity == "moving":
        parts.append(f"{_size(progress.bytes_per_second)}/s")
        if progress.seconds_left is not None:
            parts.append(f"{datetime.timedelta(seconds=round(progress.seconds_left))} left")
    else:
        joint = " " if progress.code.startswith("awaiting_") else ": "
        parts.append(progress.activity + (joint + progress.reason if progress.reason else ""))
    if progress.file and progress.activity in ("moving", "checking"):
        parts.append(printable(progress.file))
    return ", ".join(parts)


def summarise(outcome: Result | Error) -> str:
    if isinstance(outcome, NotFoundError):
        return f"Nothing to fetch: {outcome}"
    if isinstance(outcome, Error):
        return f"Not finished: {outcome}"
    files = "1 file" if outcome.files == 1 else f"{outcome.files:,} files"
    return f"Done: {files}, {_size(outcome.bytes)}; {_size(outcome.bytes_moved)} crossed the link"


class Display:
    """Shows only warnings. A display is called by one thread at a time, and its texts are already printable."""

    summarise: Callable[[Result | Error], str] = staticmethod(summarise)

    def command(self, command: str) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def warning(self, text: str) -> None:
        _log.warning("ptx: %s", text)

    def end(self, outcome: Result | Error) -> None:
        pass


class _Console(Display):
    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._erase = "\r\x1b[K" if live else ""

    def command(self, command: str) -> None:
        self.note(f"On the other machine, run: {command}")

    def progress(self, progress: Progress) -> None:
        if self._live:
            self._write(_status(progress)[: shutil.get_terminal_size().columns - 1])

    def note(self, text: str) -> None:
        self._write(f"ptx: {text}\n")

    def warning(self, text: str) -> None:
        self.note(text)

    def end(self, outcome: Result | Error) -> None:
        self.note(self.summarise(outcome))

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # A closed terminal is no reason to stop a transfer.
            print(self._erase + text, end="", file=sys.stderr, flush=True)


class _Notebook(Display):
    """Plain HTML under a display ID, which needs no widget extension and can be updated after its cell has ended."""

    def __init__(self) -> None:
        self._command = ""
        self._bar = "<progress></progress>"
        self._status = "starting"
        self._notes: collections.deque[str] = collections.deque(maxlen=_NOTES_IN_VIEW)
        self._drawn = self._render()
        self._next_draw = 0.0
        self._handle = sys.modules["IPython.display"].display(self._drawn, raw=True, display_id=True)

    def command(self, command: str) -> None:
        self._command = command
        self._draw()

    def progress(self, progress: Progress) -> None:
        self._bar = f'<progress value="{progress.bytes_done:d}" max="{max(1, progress.bytes_total):d}"></progress>'
        self._status = _status(progress)
        if time.monotonic() >= self._next_draw:
            self._draw()

    def note(self, text: str) -> None:
        self._notes.append(text)

    def warning(self, text: str) -> None:
        self.note(text)
        super().warning(text)  # Notes scroll away, and Colab may not redraw a cell that has ended.

    def end(self, outcome: Result | Error) -> None:
        self._command = self._bar = ""
        self._status = self.summarise(outcome)
        self._draw()

    def _draw(self) -> None:
        self._next_draw = time.monotonic() + _SECONDS_BETWEEN_DRAWS
        if (rendered := self._render()) != self._drawn:
            self._drawn = rendered
            self._handle.update(rendered, raw=True)

    def _render(self) -> dict[str, str]:
        # Text goes in <pre>, where notebooks do not read $...$ as mathematics.
        text = "\n".join([self._status, *self._notes])
        markup = f'{self._bar}<pre style="white-space:pre-wrap">{html.escape(text)}</pre>'
        if self._command:
            invitation = "On the other machine, run:"
            text = f"{invitation} {self._command}\n{text}"
            markup = f'{invitation}<pre style="user-select:all">{html.escape(self._command)}</pre>{markup}'
        return {"text/plain": text, "text/html": markup}


def choose_display(*, quiet: bool, background: bool) -> Display:
    if quiet:
        return Display()
    if (ipython := sys.modules.get("IPython")) and hasattr(ipython.get_ipython(), "kernel"):
        return _Notebook()
    # In the background, a progress line would fight with the training loop's.
    return _Console(live=not background and sys.stderr is not None and sys.stderr.isatty())
