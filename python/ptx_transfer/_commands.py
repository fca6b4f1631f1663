"""The package's entry points, one for each of ptx's commands."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from ptx_transfer._display import choose_display
from ptx_transfer._errors import Error, IncompleteError, NotFoundError, UsageError
from ptx_transfer._options import (
    Options,
    PruneOptions,
    ReceiveOptions,
    SelectingOptions,
    SendOptions,
    StrPath,
    WatchOptions,
    flags,
    local_path,
)
from ptx_transfer._reports import Checkpoint, Result
from ptx_transfer._slips import address, folder_advice, is_address
from ptx_transfer._transfer import Transfer, Watch, take_over

if TYPE_CHECKING:
    from typing_extensions import Unpack


@overload
def send(
    paths: StrPath | Iterable[StrPath],
    to: StrPath | None = None,
    *,
    code: str | None = None,
    background: Literal[False] = False,
    quiet: bool = False,
    **options: Unpack[SendOptions],
) -> Result: ...
@overload
def send(
    paths: StrPath | Iterable[StrPath],
    to: StrPath | None = None,
    *,
    code: str | None = None,
    background: Literal[True],
    quiet: bool = False,
    **options: Unpack[SendOptions],
) -> Transfer: ...
def send(
    paths: StrPath | Iterable[StrPath],
    to: StrPath | None = None,
    *,
    code: str | None = None,
    background: bool = False,
    quiet: bool = False,
    **options: Unpack[SendOptions],
) -> Result | Transfer:
    """Sends files and folders by code, or `to` a store or a plain stream's URL.

    Without `code` or PTX_CODE it makes a fresh code. It shows the command for the other machine unless `quiet`, and
    returns once everything is confirmed. With `background` it returns a Transfer as soon as the code is known.
    It first stops any sender of this process that is using the same code.
    """
    arguments = ["send", "--json", *flags(options, SendOptions, send), *_route(paths, to, code, options)]
    _free_code(to, code)
    transfer = Transfer(arguments, code, choose_display(quiet=quiet, background=background))
    return transfer._wait_for_overview() if background else transfer.wait()


@overload
def receive(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    background: Literal[False] = False,
    quiet: bool = False,
    **options: Unpack[ReceiveOptions],
) -> Result: ...
@overload
def receive(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    background: Literal[True],
    quiet: bool = False,
    **options: Unpack[ReceiveOptions],
) -> Transfer: ...
def receive(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    background: bool = False,
    quiet: bool = False,
    **options: Unpack[ReceiveOptions],
) -> Result | Transfer:
    """Fetches a code, a store or a plain stream's URL into `directory`, resuming any earlier attempt.

    `code` is for a sealed store, here and in the functions below.
    """
    transfer = _read(
        ["receive", *flags(options, ReceiveOptions, receive)],
        source,
        code,
        directory,
        background=background,
        quiet=quiet,
    )
    return transfer if background else transfer.wait()


@overload
def verify(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    background: Literal[False] = False,
    quiet: bool = False,
    **options: Unpack[SelectingOptions],
) -> Result: ...
@overload
def verify(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    background: Literal[True],
    quiet: bool = False,
    **options: Unpack[SelectingOptions],
) -> Transfer: ...
def verify(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    background: bool = False,
    quiet: bool = False,
    **options: Unpack[SelectingOptions],
) -> Result | Transfer:
    """Compares `directory` with a code's sender or a store, and raises IncompleteError for what differs."""
    transfer = _read(
        ["verify", *flags(options, SelectingOptions, verify)],
        source,
        code,
        directory,
        background=background,
        quiet=quiet,
    )
    return transfer if background else transfer.wait()


def ls(source: StrPath, *, code: str | None = None, **options: Unpack[SelectingOptions]) -> list[Checkpoint]:
    """The checkpoints that a code's sender or a store has, run by run and from the newest."""
    transfer = _read(
        ["ls", *flags(options, SelectingOptions, ls)], source, code, os.curdir, background=False, quiet=True
    )
    transfer.wait()
    return transfer.checkpoints


def prune(
    store: StrPath, keep_last: int, *, dry_run: bool = False, code: str | None = None, **options: Unpack[PruneOptions]
) -> list[Checkpoint]:
    """Deletes all but the `keep_last` newest checkpoints of each run from a store, and spares the best.

    It returns those that it deleted, or with `dry_run` those that it would.
    """
    if not is_address(address(store)):
        forms = "gs://BUCKET/NAME, s3://BUCKET/NAME or file:///FOLDER"
        raise UsageError(f"only a store can be pruned. Give {forms}{folder_advice(store)}")
    words = ["prune", "--keep-last", str(keep_last), *(["--dry-run"] if dry_run else [])]
    words += flags(options, PruneOptions, prune)
    transfer = _read(words, store, code, os.curdir, background=False, quiet=True)
    transfer.wait()
    return transfer.checkpoints


def restore(
    source: StrPath,
    directory: StrPath = ".",
    *,
    code: str | None = None,
    quiet: bool = False,
    **options: Unpack[Options],
) -> str | None:
    """Fetches a run's latest and best checkpoints and its other files, and returns the latest's absolute path.

    The run arrives inside `directory`, or in `directory` itself if that has the run's name. It returns None only if the
    source has answered, and holds no model file and no record of one. Where ptx cannot tell which save to resume from,
    it raises, and the message gives the argument that would settle it.
    """
    folder = os.path.abspath(local_path(directory))
    if is_address(url := address(source)) and os.path.basename(folder) == url.rstrip("/").rpartition("/")[2]:
        folder = os.path.dirname(folder)
    words = ["receive", "--latest", "--best", *flags(options, Options, restore)]
    transfer = _read(words, source, code, folder, background=False, quiet=quiet)
    incomplete = None
    try:
        transfer.wait()
    except NotFoundError as error:
        if error.code == "not_found":
            return None
        raise _for_python(error, error.code) from None
    except IncompleteError as error:
        incomplete = error
    chosen = next((checkpoint for checkpoint in transfer.checkpoints if checkpoint.resume), None)
    doubt = next((notice for notice in transfer.notices if notice.code == "order_unclear"), None)
    if doubt:
        raise _for_python(Error(doubt.text), "ambiguous_latest")
    if incomplete:
        is_thinned = any(options.get(name) for name in ("include", "exclude", "weights_only"))
        if not chosen or not _is_usable(chosen, transfer, incomplete, folder, is_thinned):
            raise incomplete
        warnings.warn(f"ptx kept local files as they are; {incomplete}", stacklevel=2)
    if not chosen:
        raise UsageError("`include` and `exclude` leave out the latest checkpoint's weights. Check them")
    return os.path.join(folder, chosen.path)


def _for_python(error: Error, code: str) -> Error:
    """The same error, with what its flags are called here."""
    told = type(error)(
        f'{error}. For restore(), write --checkpoints as checkpoints="..." and --exclude as exclude="..."'
    )
    told.code = code
    return told


def _is_usable(chosen: Checkpoint, transfer: Transfer, error: IncompleteError, folder: str, is_thinned: bool) -> bool:
    """A machine that has lived on has a longer log than the source, and that is no reason to stop."""
    # A path that is not on the disk has a substitute, and so may be inside the checkpoint.
    kept = [p.path for p in error.problems if p.status == "different" and Path(folder, p.path).exists()]
    if len(kept) < len(error.problems) or any(path.startswith(f"{chosen.path}/") for path in kept):
        return False
    return chosen.path in transfer._whole or is_thinned or not chosen.resumable


def watch(
    paths: StrPath | Iterable[StrPath],
    to: StrPath | None = None,
    *,
    code: str | None = None,
    quiet: bool = False,
    **options: Unpack[WatchOptions],
) -> Watch:
    """Starts sending what is in `paths` and whatever is written there later, in the background. Otherwise as send()."""
    arguments = ["send", "--json", "--watch", *flags(options, WatchOptions, watch), *_route(paths, to, code, options)]
    _free_code(to, code)
    return Watch(arguments, code, choose_display(quiet=quiet, background=True))._wait_for_overview()


def _route(paths: StrPath | Iterable[StrPath], to: StrPath | None, code: str | None, options: Options) -> list[str]:
    """A sender's positional arguments. Refuses what ptx would take to mean something else."""
    if code is not None and not code.strip():
        raise UsageError("the code is empty. Make one with `ptx code`, or leave it out for a fresh one")
    if to is not None and not is_address(address(to)):
        raise UsageError(
            f"`to` takes a store or a URL. Give several paths as a list, and a code as `code`{folder_advice(to)}"
        )
    if to is not None and code is not None and not options.get("seal"):
        raise UsageError("give either `to` or `code`, or add seal=True to encrypt a store under that code")
    sources = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if any(is_address(address(path)) and not os.path.lexists(str(path)) for path in sources):
        raise UsageError("`paths` are local. To fetch from an address, use receive(). To send to one, give it as `to`")
    return [*map(local_path, sources), *([address(to)] if to else [])]


def _free_code(to: StrPath | None, code: str | None) -> None:
    """A notebook's cell that is run again drops its handle on a sender, which would keep the code and the receiver."""
    if to is None and (chosen := code or os.environ.get("PTX_CODE")):
        take_over(chosen)


def _read(
    words: list[str], source: StrPath, code: str | None, directory: StrPath, *, background: bool, quiet: bool
) -> Transfer:
    arguments = [*words, "--json"]
    if os.fspath(directory) != os.curdir:  # Without --output, ptx also refuses to create dot files here.
        arguments += ["--output", local_path(directory)]
    text = address(source)
    if not is_address(text) and (advice := folder_advice(source)):
        raise UsageError(f"`source` takes a code or an address{advice}")
    # Every user of a machine can read a command line, so whatever may be a code goes in the environment.
    if not is_address(text) and code is not None:
        raise UsageError("`code` is for a sealed store. A transfer's own code is the source")
    if code is not None and "--seal" not in arguments:
        arguments.append("--seal")
    arguments, code = ([*arguments, text], code) if is_address(text) else (arguments, text)
    return Transfer(arguments, code, choose_display(quiet=quiet, background=background))
