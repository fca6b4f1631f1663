"""Keyword options, and the words that they become on ptx's command line."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypedDict, cast

from ptx_transfer._errors import UsageError
from ptx_transfer._slips import unknown_option

StrPath = str | os.PathLike[str]


class PruneOptions(TypedDict, total=False):
    """Each stands for the flag of the same name. None leaves the flag out."""

    streams: int | None
    stall_timeout: float | None
    timeout: float | None
    cacert: StrPath | None
    billing_project: str | None
    checkpoints: str | Iterable[str] | None
    seal: bool


class Options(PruneOptions, total=False):
    server: str | None
    include: str | Iterable[str] | None
    exclude: str | Iterable[str] | None
    limit_rate: int | str | None


class RestoreOptions(Options, total=False):
    overwrite: bool


class SelectingOptions(Options, total=False):
    latest: bool
    best: bool
    weights_only: bool


class CopyOptions(SelectingOptions, total=False):
    overwrite: bool
    to_profile: str | None


class RmOptions(PruneOptions, total=False):
    overwrite: bool


class SendOptions(SelectingOptions, total=False):
    overwrite: bool
    base: StrPath | Iterable[StrPath] | None
    chunk_size: int | str | None
    compress: Literal["auto", "always", "never"] | None


class WatchOptions(SendOptions, total=False):
    settle: float | None
    ready_file: str | None
    remove_sent: bool
    keep_last: int | None
    prune: int | None
    in_parts: bool


class ReceiveOptions(SelectingOptions, total=False):
    overwrite: bool
    base: StrPath | Iterable[StrPath] | None
    no_follow: bool
    extract: bool
    sha256: str | None


SWITCHES = {"overwrite", "extract", "remove_sent", "latest", "best", "weights_only", "no_follow", "seal", "in_parts"}
_REPEATABLE = {"include", "exclude", "checkpoints"}


def flags(options: Mapping[str, object], allowed: type, call: Callable[..., object]) -> list[str]:
    """Raises TypeError for an option of `call` that the TypedDict `allowed` lacks."""
    words = []
    for name, value in options.items():
        if name not in allowed.__annotations__:
            raise unknown_option(name, allowed.__annotations__, call)
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        if name in SWITCHES:
            if not isinstance(value, bool):  # The text "False" must not switch on a deletion.
                raise TypeError(f"{name} takes True or False, not {value!r}")
            words += [flag] if value else []
        elif name == "base":
            paths = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            words += [f"{flag}={os.path.expanduser(cast(StrPath, path))}" for path in paths]
        elif name in _REPEATABLE and isinstance(value, Iterable) and not isinstance(value, str):
            words += [word for glob in value for word in (flag, str(glob))]
        else:
            words += [flag, os.fspath(value) if isinstance(value, os.PathLike) else str(value)]
    return words


def path_list(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def absolute(path: StrPath) -> str:
    return os.path.abspath(local_path(path))


def local_path(path: StrPath) -> str:
    """Spells a path so that ptx cannot take it for a flag or a URL."""
    if not os.fspath(path):
        raise UsageError("a path is empty. Write '.' for the current folder")
    return os.path.join(os.curdir, os.path.expanduser(path))
