"""Replays what real trainers did to their folders. tests/writers/README.md describes the recordings."""

import io
import json
import lzma
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.paths import ROOT

FOLDER = ROOT / "tests/writers/recordings"
NAMES = sorted(path.stem for path in FOLDER.glob("*.jsonl"))
TICK = 0.002  # Seconds from one operation to the next.


@dataclass(frozen=True)
class Operation:
    kind: str
    path: str
    target: str = ""  # Of a rename or a link.
    offset: int = 0  # Of a write, or the size to truncate to.
    data: bytes = b""


@dataclass(frozen=True)
class Save:
    """What was true when a save returned. It took the operations from `start` up to, but not including, `end`."""

    start: int
    end: int
    resume: str  # The path that the trainer resumes from.
    twins: list[str]  # Other files that hold the same state.
    files: list[str]  # All that a restore must bring.
    best: str | None
    is_ending: bool  # No new state, but what the trainer writes once the training is over.


class Recording:
    """Each write becomes two operations, so that a replay can stop in the middle of a file."""

    def __init__(self, name: str, lines: Sequence[Sequence[Any]], data: bytes) -> None:
        self.name = name
        self.operations: list[Operation] = []
        self.saves: list[Save] = []
        stream = io.BytesIO(data)
        for line in lines:
            match line:
                case ["saved" | "ended" as kind, truth]:
                    start = self.saves[-1].end if self.saves else 0
                    self.saves.append(Save(start, len(self.operations), **truth, is_ending=kind == "ended"))
                case ["write", path, offset, size]:
                    half = size // 2
                    self.operations.append(Operation("write", path, offset=offset, data=stream.read(half)))
                    self.operations.append(
                        Operation("write", path, offset=offset + half, data=stream.read(size - half))
                    )
                case ["move-in", path, size]:
                    self.operations.append(Operation("move-in", path, data=stream.read(size)))
                case ["truncate", path, size]:
                    self.operations.append(Operation("truncate", path, offset=size))
                case _:
                    self.operations.append(Operation(*line))


def load(name: str) -> Recording:
    lines = [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]
    return Recording(name, lines, lzma.decompress((FOLDER / f"{name}.xz").read_bytes()))


class Replay:
    """Plays a recording into `folder`. Times rise with each operation and by `gap` seconds after each save.

    They all lie in the past, and end a gap before the replay was made. With gap=None, files keep their real times.
    """

    def __init__(self, recording: Recording, folder: Path, gap: float | None = 60) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.recording = recording
        self.folder = folder
        self.position = 0  # How many operations are done.
        self._gap = gap
        self._start = time.time() - (gap or 0) * len(recording.saves) - TICK * len(recording.operations)

    def run_to(self, position: int | None = None) -> None:
        """Goes on until that many operations are done, by default all."""
        for operation in self.recording.operations[self.position : position]:
            self._stamp(self._apply(operation))
            self.position += 1

    def _apply(self, operation: Operation) -> list[Path]:
        """Returns the paths whose times the system changes."""
        path, target = self.folder / operation.path, self.folder / operation.target
        match operation.kind:
            case "mkdir":
                path.mkdir()
            case "create":
                existed = path.exists()
                path.write_bytes(b"")
                return [path] if existed else [path, path.parent]
            case "write":
                with path.open("r+b") as file:
                    file.seek(operation.offset)
                    file.write(operation.data)
                return [path]
            case "truncate":
                os.truncate(path, operation.offset)
                return [path]
            case "move-in":
                outside = self.folder.with_name(f"{self.folder.name}.moving")
                outside.write_bytes(operation.data)
                self._stamp([outside])
                outside.replace(path)
                return [path.parent]
            case "symlink":
                path.symlink_to(operation.target)
            case "link":
                os.link(path, target)
                return [target.parent]
            case "rename":
                path.replace(target)
                return [path.parent, target.parent]
            case "unlink":
                path.unlink(missing_ok=True)  # --remove-sent may have been there first.
                return [path.parent]
            case "rmdir":
                if path.exists():
                    path.rmdir()
                return [path.parent]
            case _:
                raise ValueError(f"unknown operation: {operation}")
        return [path, path.parent]

    def _stamp(self, paths: list[Path]) -> None:
        if self._gap is not None:
            saves = sum(save.end <= self.position for save in self.recording.saves)
            moment = self._start + self._gap * saves + TICK * self.position
            for path in filter(os.path.lexists, paths):
                os.utime(path, (moment, moment), follow_symlinks=False)
