"""The package's entry points, one for each of ptx's commands."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, overload

from ptx_transfer._display import Display, choose_display
from ptx_transfer._errors import UsageError
from ptx_transfer._lineage import note_in_step
from ptx_transfer._options import (
    CopyOptions,
    Options,
    PruneOptions,
    ReceiveOptions,
    RmOptions,
    SelectingOptions,
    SendOptions,
    StrPath,
    WatchOptions,
    absolute,
    flags,
    local_path,
    path_list,
)
from ptx_transfer._reports import Checkpoint, Result
from ptx_transfer._slips import address, folder_advice, is_address
from ptx_transfer._transfer import Transfer, take_over
from ptx_transfer._watch import Watch, end_watches_of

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
    paths = path_list(paths)
    arguments = ["send", "--json", *flags(options, SendOptions, send), *_route(paths, to, code, options)]
    _free_code(to, code)
    transfer = Transfer(arguments, code, choose_display(quiet=quiet, background=background), _noting(paths, to))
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
    """Fetches a code, a store, hf://OWNER/NAME or a URL into `directory`, resuming any earlier attempt.

    `code` is for a sealed store, here and in the functions below.
    """
    transfer = start_reading(
        ["receive", *flags(options, ReceiveOptions, receive)],
        source,
        code,
        directory,
        choose_display(quiet=quiet, background=background),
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
    """Compares `directory` with a code's sender, a store or the Hub, and raises IncompleteError for what differs."""
    transfer = start_reading(
        ["verify", *flags(options, SelectingOptions, verify)],
        source,
        code,
        directory,
        choose_display(quiet=quiet, background=background),
    )
    return transfer if background else transfer.wait()


def ls(source: StrPath, *, code: str | None = None, **options: Unpack[SelectingOptions]) -> list[Checkpoint]:
    """The checkpoints that a code's sender, a store or the Hub has, run by run and from the newest."""
    transfer = start_reading(["ls", *flags(options, SelectingOptions, ls)], source, code, os.curdir, Display())
    transfer.wait()
    return transfer.checkpoints


def check(
    store: StrPath, *, code: str | None = None, quiet: bool = False, **options: Unpack[SelectingOptions]
) -> Result:
    """Compares every byte of a store with its record. IncompleteError names what is damaged, missing or unrecorded."""
    words = ["check", *flags(options, SelectingOptions, check)]
    display = choose_display(quiet=quiet, background=False)
    return start_reading(words, _store(store, "checked"), code, os.curdir, display).wait()


def copy(
    source: StrPath, to: StrPath, *, code: str | None = None, quiet: bool = False, **options: Unpack[CopyOptions]
) -> Result:
    """Copies a store or hf://OWNER/NAME into the store `to`, under its last component, resuming any earlier attempt."""
    words = ["copy", "--json", *flags(options, CopyOptions, copy)]
    if code is not None and "--seal" not in words:
        words.append("--seal")
    words += [_store(source, "copied"), _store(to, "copied to")]
    return Transfer(words, code, choose_display(quiet=quiet, background=False)).wait()


def prune(
    store: StrPath, keep_last: int, *, dry_run: bool = False, code: str | None = None, **options: Unpack[PruneOptions]
) -> list[Checkpoint]:
    """Deletes all but the `keep_last` newest checkpoints of each run from a store, and spares the best.

    It returns those that it deleted, or with `dry_run` those that it would.
    """
    words = ["prune", "--keep-last", str(keep_last), *flags(options, PruneOptions, prune)]
    return _delete(words, _store(store, "pruned"), code, dry_run)


def rm(
    store: StrPath, *, dry_run: bool = False, code: str | None = None, **options: Unpack[RmOptions]
) -> list[Checkpoint]:
    """Deletes what ptx has recorded of one run or one checkpoint in a store. It returns checkpoints as prune() does."""
    return _delete(["rm", *flags(options, RmOptions, rm)], _store(store, "deleted from"), code, dry_run)


def _store(store: StrPath, treated: str) -> str:
    if not is_address(address(store)):
        forms = "gs://BUCKET/NAME, s3://BUCKET/NAME, gdrive://PATH or file:///FOLDER"
        raise UsageError(f"only a store can be {treated}. Give {forms}{folder_advice(store)}")
    return address(store)


def _delete(words: list[str], store: str, code: str | None, dry_run: bool) -> list[Checkpoint]:
    transfer = start_reading([*words, *(["--dry-run"] if dry_run else [])], store, code, os.curdir, Display())
    transfer.wait()
    return transfer.checkpoints


def watch(
    paths: StrPath | Iterable[StrPath],
    to: StrPath | None = None,
    *,
    code: str | None = None,
    quiet: bool = False,
    **options: Unpack[WatchOptions],
) -> Watch:
    """Starts sending what is in `paths` and whatever is written there later, in the background. Otherwise as send().

    It takes the place of any watch that this process has of the same path to the same store.
    """
    paths = path_list(paths)
    arguments = [*flags(options, WatchOptions, watch), *_route(paths, to, code, options)]
    _free_code(to, code)
    store = None if to is None else address(to).rstrip("/")
    jobs = {(os.path.realpath(absolute(path)), store) for path in paths if store}
    end_watches_of(jobs)
    display = choose_display(quiet=quiet, background=True)
    return Watch(arguments, code, display, _noting(paths, to), jobs, options.get("timeout"))._wait_for_overview()


def _noting(paths: list[StrPath], to: StrPath | None) -> Callable[[], None]:
    """What a sender does when a store has confirmed something."""
    folders = [absolute(path) for path in paths]
    runs = [(folder, f"{address(to).rstrip('/')}/{os.path.basename(folder)}") for folder in folders] if to else []

    def note() -> None:
        for folder, run in runs:
            if os.path.isdir(folder):
                note_in_step(folder, run)

    return note


def _route(paths: list[StrPath], to: StrPath | None, code: str | None, options: Options) -> list[str]:
    """A sender's positional arguments. Refuses what ptx would take to mean something else."""
    if code is not None and not code.strip():
        raise UsageError("the code is empty. Make one with `ptx code`, or leave it out for a fresh one")
    if to is not None and not is_address(address(to)):
        raise UsageError(
            f"`to` takes a store or a URL. Give several paths as a list, and a code as `code`{folder_advice(to)}"
        )
    if to is not None and code is not None and not options.get("seal"):
        raise UsageError("give either `to` or `code`, or add seal=True to encrypt a store under that code")
    if any(is_address(address(path)) and not os.path.lexists(str(path)) for path in paths):
        raise UsageError("`paths` are local. To fetch from an address, use receive(). To send to one, give it as `to`")
    return [*map(local_path, paths), *([address(to)] if to else [])]


def _free_code(to: StrPath | None, code: str | None) -> None:
    """A notebook's cell that is run again drops its handle on a sender, which would keep the code and the receiver."""
    if to is None and (chosen := code or os.environ.get("PTX_CODE")):
        take_over(chosen)


def start_reading(
    words: list[str], source: StrPath, code: str | None, directory: StrPath, display: Display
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
    return Transfer(arguments, code, display)
