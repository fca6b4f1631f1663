"""When a local folder was last in step with a run in a store. That tells its next save from a stranger's."""

import contextlib
import hashlib
import math
import os
from pathlib import Path


def _note(folder: str, run: str) -> Path:
    home = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.local/state")
    name = hashlib.sha256(os.fsencode(f"{os.path.realpath(folder)}\0{run.rstrip('/')}")).hexdigest()
    return Path(os.environ.get("XDG_STATE_HOME") or home, "ptx", "runs", name)


def note_in_step(folder: str, run: str) -> None:
    with contextlib.suppress(OSError):  # Without the note, restore() asks which version to take.
        note = _note(folder, run)
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        note.touch()


def last_in_step(folder: str, run: str) -> float:
    try:
        return _note(folder, run).stat().st_mtime
    except OSError:
        return -math.inf
