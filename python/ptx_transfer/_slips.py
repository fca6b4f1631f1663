"""Arguments as people give them: misspelt options, and addresses that are Path objects."""

import difflib
import inspect
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from ptx_transfer._errors import UsageError

# What other libraries, or the program's flags, call an argument.
_SYNONYMS = {
    "directory": ("output", "out", "output_dir", "dest", "destination", "dir", "folder", "local_dir"),
    "to": ("dest", "destination", "target", "bucket", "store", "url"),
    "server": ("relay",),
    "overwrite": ("force",),
    "include": ("allow_patterns",),
    "exclude": ("ignore", "ignore_patterns"),
    "limit_rate": ("bwlimit",),
    "seal": ("encrypt",),
}


def unknown_option(name: str, options: Collection[str], call: Callable[..., object]) -> TypeError:
    """The error for a `call` that takes these `options` besides its own arguments."""
    known = [*options, *(argument for argument in inspect.signature(call).parameters if argument != "options")]
    meant = [ours for ours, theirs in _SYNONYMS.items() if name in theirs and ours in known]
    meant += difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
    advice = f"did you mean {meant[0]!r}?" if meant else f"choose from {', '.join(options)}"
    return TypeError(f"unexpected option {name!r}; {advice}")


def is_address(text: str) -> bool:
    scheme, separator, _ = text.partition("://")
    return bool(separator) and scheme.isalnum()


def address(given: str | os.PathLike[str]) -> str:
    """A code or an address as text."""
    # Not os.fspath(), at which the path of a cloud library downloads its object.
    text = given.as_posix() if isinstance(given, Path) else str(given)
    if re.match(r"\W*ptx receive\s", text):
        raise UsageError("that is a whole command. Give only its code or address, and its --server as `server`")
    # pathlib makes one slash of several.
    return re.sub(r"^file:/(?!/)", "file:///", re.sub(r"^(gs|gdrive|s3|hf|https?):/(?!/)", r"\1://", text))


def arriving_name(url: str) -> str:
    """The name under which the files at an address arrive."""
    repository = re.match(r"hf://(?:datasets/|models/)?[^/]+/([^/@]+)", url)
    return repository[1] if repository else url.rstrip("/").rpartition("/")[2]


def folder_advice(given: str | os.PathLike[str]) -> str:
    """A sentence on how to name a local folder as a store, or "" for what may be a code."""
    path = os.path.expanduser(given)
    if isinstance(given, str) and not os.path.isabs(path) and not os.path.isdir(path):
        return ""
    url = "file:///" + Path(os.path.abspath(path)).as_posix().removeprefix("/")
    return f". As a store, that folder is written {url!r}"
