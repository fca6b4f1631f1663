"""Runs Windows programs under wine."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.support.paths import ROOT
from tests.support.ptx import Argument, Process, Ptx

EXE = ROOT / "build/windows/cli/ptx.exe"


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


@contextlib.contextmanager
def running_wine(prefix: Path) -> Iterator[dict[str, str]]:
    """Yields the variables that lead to a new installation. Its server starts here, or it would hold a test's pipes."""
    settings = {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=",  # Or it would download the first two.
        "LC_ALL": "C.UTF-8",
    }

    def run(*command: str) -> None:
        quiet = subprocess.DEVNULL
        subprocess.run(command, env={**os.environ, **settings}, stdin=quiet, stdout=quiet, stderr=quiet, check=True)

    run("wineserver", "--persistent")
    try:
        run("wine", "wineboot", "--init")
        run("wine", "winecfg", "-v", "win10")
        yield settings
    finally:
        run("wineserver", "--kill")


class WindowsPtx(Ptx):
    """Starts ptx.exe, or another `program`. Each Path among the arguments is spelt as on Windows."""

    def start(self, *arguments: Argument, **options: Any) -> Process:
        words = [windows_path(word) if isinstance(word, Path) else word for word in arguments]
        return super().start(*words, **{"program": EXE, "under": ["wine"], **options})
