"""restore(): which save training goes on from, on one rank or many."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import time
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ptx_transfer import _ranks, _transfer
from ptx_transfer._commands import start_reading
from ptx_transfer._display import choose_display, summarise
from ptx_transfer._errors import Error, IncompleteError, NotFoundError, StorageError, UsageError
from ptx_transfer._lineage import last_in_step, note_in_step
from ptx_transfer._options import RestoreOptions, StrPath, absolute, flags
from ptx_transfer._reports import Checkpoint, Problem, Result, printable
from ptx_transfer._slips import address, arriving_name, is_address
from ptx_transfer._transfer import Transfer

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SECONDS_BETWEEN_LOOKS = 0.1
_LONGEST_PAUSE = 8.0

restored: dict[str, Checkpoint] = {}
"""What this process has restored, the best included, by absolute path."""

_calls = itertools.count()


def restore(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    quiet: bool = False,
    **options: Unpack[RestoreOptions],
) -> str | None:
    """Fetches a run's latest and best checkpoints and its other files, and returns the latest's absolute path.

    The run arrives inside `directory`, or in `directory` itself if that has the run's name. It returns None only if the
    source has answered, and holds no model file and no record of one. Where ptx cannot tell which save to resume from,
    it raises, and the message gives the argument that would settle it. Every rank may call it at once.
    """
    return _Restore(source, absolute(directory), code, options, quiet=quiet).run()


def _summarise(outcome: Result | Error) -> str:
    if isinstance(outcome, NotFoundError) and outcome.code == "not_found":
        return "This run is new, so training starts from the beginning"
    if isinstance(outcome, Error) and outcome.code == "destination_busy":
        return "Waiting for another process that is receiving into this folder"
    if isinstance(outcome, IncompleteError) and all(problem.status == "different" for problem in outcome.problems):
        return "Fetched all but the files that have another version here"
    return summarise(outcome)


def _doubt(message: str) -> Error:
    error = Error(message)
    error.code = "ambiguous_latest"
    return error


def _problems_in(path: str, problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if f"{problem.path}/".startswith(f"{path}/")]


def _causes_of(error: IncompleteError) -> list[Problem]:
    return [problem for problem in error.problems if problem.code != "held_back"]


def _is_newer(save: Checkpoint, stored: list[Checkpoint], error: IncompleteError) -> bool:
    """Whether all of it has been written again here. Only sizes show which files beside its path are its own."""
    newer = [problem for problem in error.problems if problem.code == "newer_here"]
    inside = sum(problem.size for problem in _problems_in(save.path, newer))
    beside = sum(p.size for p in newer if not any(_problems_in(other.path, [p]) for other in stored))
    return inside > 0 and save.size in (inside, inside + beside)


def _set_aside(path: str) -> None:
    kept = path + time.strftime(".replaced-%Y%m%dT%H%M%SZ", time.gmtime())
    if not os.path.lexists(kept):
        with contextlib.suppress(FileNotFoundError):  # Another rank has done it.
            os.rename(path, kept)
            warnings.warn(f"ptx kept the local {printable(path)} as {printable(kept)}", stacklevel=7)


class _Restore:
    def __init__(self, source: StrPath, folder: str, code: str | None, options: RestoreOptions, *, quiet: bool) -> None:
        self._flags = flags(options, RestoreOptions, restore)
        self._source, self._code, self._options, self._quiet = source, code, options, quiet
        self._url = address(source).rstrip("/") if is_address(address(source)) else ""
        name = arriving_name(self._url)
        self._folder = os.path.dirname(folder) if name and os.path.basename(folder) == name else folder
        self._run = os.path.join(self._folder, name)
        self._board = _ranks.Board.find()
        self._key = f"restore/{next(_calls)}/{self._url}"

    def run(self) -> str | None:
        fetched = [Checkpoint(**fields) for fields in self._take_turn()]
        restored.update({os.path.join(self._folder, checkpoint.path): checkpoint for checkpoint in fetched})
        return next((os.path.join(self._folder, checkpoint.path) for checkpoint in fetched if checkpoint.resume), None)

    def _take_turn(self) -> list[dict[str, Any]]:
        """Of the ranks that have one folder, the first fetches and the others take its word. With no board to read
        that from, each checks the files for itself."""
        key = f"{self._key}/{_ranks.machine()}/{self._folder}"
        pause, next_try = _SECONDS_BETWEEN_LOOKS, 0.0
        patience = _transfer.Patience(self._options.get("timeout"))
        while not self._board or (told := self._board.read(key)) is None:
            if time.monotonic() < next_try:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                continue
            try:
                fetched = list(map(dataclasses.asdict, self._agree(self._fetch())))
            except StorageError as error:
                if error.code != "destination_busy" or patience.has_run_out(self._last_arrival()):
                    raise
                self._quiet = True
                pause = min(2 * pause, _LONGEST_PAUSE)
                next_try = time.monotonic() + pause
            else:
                return list(self._board.agree(key, fetched)) if self._board else fetched
        return list(told)

    def _last_arrival(self) -> object:
        """Changes while another process receives into the folder."""
        with contextlib.suppress(OSError), os.scandir(os.path.join(self._folder, ".ptx-partial")) as partials:
            return max((partial.stat().st_mtime for partial in partials), default=None)
        return time.monotonic()

    def _start(self, words: list[str], source: StrPath, folder: str, *, quiet: bool) -> Transfer:
        display = choose_display(quiet=quiet, background=False)
        display.summarise = _summarise
        return start_reading(words, source, self._code, folder, display)

    def _fetch(self, *, may_repeat: bool = True) -> list[Checkpoint]:
        """The one to resume from is among them, unless the run is new."""
        words = ["receive", "--latest", "--best", *self._flags]
        transfer = self._start(words, self._source, self._folder, quiet=self._quiet)
        incomplete = None
        try:
            transfer.wait()
        except NotFoundError as error:
            if error.code == "not_found":
                return []
            raise
        except IncompleteError as error:
            incomplete = error
        if doubt := next((notice for notice in transfer.notices if notice.code == "order_unclear"), None):
            raise _doubt(doubt.text)
        fetched = transfer.checkpoints
        chosen = next((checkpoint for checkpoint in fetched if checkpoint.resume), None)
        if incomplete and chosen and self._is_usable(chosen, transfer, incomplete):
            warnings.warn(f"ptx kept local files as they are; {incomplete}", stacklevel=5)
        elif incomplete:
            if not may_repeat or not self._url or not self._are_kept(_causes_of(incomplete)):
                raise incomplete
            return self._settle(incomplete)
        elif not chosen:
            raise UsageError("`include` and `exclude` leave out the latest checkpoint's weights. Check them")
        if self._url:
            note_in_step(self._run, self._url)
        return fetched

    def _are_kept(self, problems: Iterable[Problem]) -> bool:
        # A path that is not on the disk has a substitute, and so may be inside the checkpoint.
        return all(p.status == "different" and os.path.exists(os.path.join(self._folder, p.path)) for p in problems)

    def _is_usable(self, chosen: Checkpoint, transfer: Transfer, error: IncompleteError) -> bool:
        """A machine that has lived on has a longer log than the source, and that is no reason to stop."""
        if not self._are_kept(error.problems) or _problems_in(chosen.path, error.problems):
            return False
        is_thinned = self._options.get("include") or self._options.get("exclude")
        return chosen.path in transfer._whole or bool(is_thinned) or not chosen.resumable

    def _settle(self, error: IncompleteError) -> list[Checkpoint]:
        """Chooses between the stored save and the local version of it, or raises `error`."""
        words = ["ls", "--latest", "--best", *(word for word in self._flags if word != "--overwrite")]
        listing = self._start(words, self._source, os.curdir, quiet=True)
        listing.wait()
        stored = listing.checkpoints
        # The other machines may not have what this one has.
        if _ranks.has_other_machines() or any(problem.code == "cut_here" for problem in error.problems):
            for problem in _causes_of(error):
                if problem.code != "differs" or any(_problems_in(save.path, [problem]) for save in stored):
                    _set_aside(os.path.join(self._folder, problem.path))
            return self._fetch(may_repeat=False)
        latest = next((save for save in stored if save.resume), None)
        if not latest or latest.time > last_in_step(self._run, self._url) or not _is_newer(latest, stored, error):
            raise error
        warnings.warn(f"ptx resumes from the local {printable(latest.path)}, which is newer", stacklevel=6)
        return [dataclasses.replace(latest, step=None, metrics={})]

    def _agree(self, fetched: list[Checkpoint]) -> list[Checkpoint]:
        """An upload that lands while the machines look would give them different saves. The first to finish decides."""
        if not self._board:
            return fetched
        mine = [dataclasses.asdict(checkpoint) for checkpoint in fetched if checkpoint.resume]
        theirs = [Checkpoint(**fields) for fields in self._board.agree(self._key, mine)]
        if not theirs:
            return []
        agreed = theirs[0]
        marked = [dataclasses.replace(checkpoint, resume=checkpoint.path == agreed.path) for checkpoint in fetched]
        if any(checkpoint.resume and checkpoint.time == agreed.time for checkpoint in marked):
            return marked
        path = os.path.join(self._folder, agreed.path)
        source = f"{self._url}/{agreed.path.partition('/')[2]}"
        transfer = self._start(["receive", "--no-follow", *self._flags], source, os.path.dirname(path), quiet=True)
        if transfer.wait().bytes != agreed.size or any(checkpoint.path == agreed.path for checkpoint in fetched):
            raise _doubt(f"{printable(agreed.path)} changed while the machines fetched it. Start them again")
        return [agreed, *marked]
