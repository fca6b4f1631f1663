"""What ptx reports, as values, and how each is read from a JSON event."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

Event = dict[str, Any]


@dataclass(frozen=True)
class Progress:
    """A snapshot of a transfer. `activity` is waiting, checking, moving, reconnecting or watching.

    Here and in a Problem, `reason` is for people, and `code` names it for programs. docs/scripting.md lists the codes.
    """

    activity: str = "waiting"
    reason: str = ""
    file: str = ""
    bytes_done: int = 0
    bytes_total: int = 0
    bytes_moved: int = 0
    bytes_per_second: float = 0
    seconds_left: float | None = None
    last_news: float | None = None
    code: str = ""


@dataclass(frozen=True)
class Problem:
    """A path that is not at the destination as it is at the source. `status` is missing, different or undelivered."""

    path: str
    size: int
    status: str
    reason: str
    code: str = ""

    def __str__(self) -> str:
        return f"{printable(self.path)}: {self.status}" + (f" ({self.reason})" if self.reason else "")


@dataclass(frozen=True)
class Notice:
    """Something that the user should hear of. `severity` is note or warning."""

    severity: str
    code: str
    text: str


@dataclass(frozen=True)
class Result:
    """The totals of a finished transfer. `sha256` is set only for a URL."""

    files: int
    bytes: int
    bytes_moved: int
    bytes_reused: int
    bytes_repaired: int
    seconds: float
    sha256: str


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint at a source. `path` is where it would arrive, and `time` is the Unix time of its last write.

    `resume` marks the one that restore() would return. `resumable` is false if it lacks its training state.
    `metrics` are what the trainer reported, and `main_metric` names the one by which it chooses its best.
    Where a store has several experiments in one folder, `branch` counts them from the one written last. Else it is 0.
    """

    path: str
    step: int | None
    size: int
    time: float
    latest: bool
    best: bool
    unfinished: bool
    resumable: bool = True
    resume: bool = False
    metrics: dict[str, float] = field(default_factory=dict, compare=False)
    main_metric: str | None = None
    branch: int = 0


def progress_from(event: Event) -> Progress:
    return Progress(**{item.name: event[item.name] for item in fields(Progress) if item.name in event})


def _path_in(event: Event) -> str:
    return (
        bytes.fromhex(event["path_hex"]).decode(errors="surrogateescape") if "path_hex" in event else str(event["path"])
    )


def problem_from(event: Event) -> Problem:
    return Problem(_path_in(event), event["size"], event["status"], event["reason"], event.get("code", ""))


def checkpoint_from(event: Event) -> Checkpoint:
    metrics = {name: math.nan if value is None else value for name, value in event["metrics"].items()}
    values = {item.name: event[item.name] for item in fields(Checkpoint)}
    return Checkpoint(**{**values, "path": _path_in(event), "metrics": metrics})


def result_from(event: Event) -> Result:
    return Result(**{item.name: event[item.name] for item in fields(Result)})


def printable(text: str) -> str:
    """Escapes what a terminal would act on, and bytes that were not UTF-8."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
