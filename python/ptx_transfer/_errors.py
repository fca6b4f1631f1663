"""The package's exceptions."""

from collections.abc import Iterable

from ptx_transfer._reports import Event, Problem, Result

_MOST_PROBLEMS_NAMED = 10


class Error(Exception):
    """A transfer did not deliver everything. Raised as it is only if the program is missing or was killed."""

    code: str = ""
    """What it is about, if ptx names that. docs/scripting.md lists the codes."""


class UsageError(Error):
    """An argument is wrong: a missing path or a mistyped code, for example."""


class StorageError(Error):
    """A local file or disk failed."""


class RemoteError(Error):
    """The peer, relay or bucket refused, misbehaved or was never reachable."""


class NotFoundError(RemoteError):
    """The source answered, and has nothing of that name or no checkpoint of the kind asked for."""


class LinkError(Error):
    """The transfer gave up on its connection. Another call resumes it, and the message says how."""


class CancelledError(Error):
    """The transfer was stopped. Another call resumes it, and the message says how."""


class IncompleteError(Error):
    """Everything arrived except `problems`. `result` is None if the transfer is still running."""

    def __init__(self, problems: Iterable[Problem], result: Result | None = None) -> None:
        self.problems = tuple(problems)
        self.result = result
        super().__init__(self.problems, result)

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:_MOST_PROBLEMS_NAMED]]
        if unnamed := len(self.problems) - len(lines):
            lines.append(f"and {unnamed} more")
        return "\n  ".join(["these are not at the destination as they are at the source:", *lines])


_BY_KIND = {
    "usage": UsageError,
    "storage": StorageError,
    "remote": RemoteError,
    "link": LinkError,
    "cancelled": CancelledError,
}


def error_from(event: Event) -> Error:
    kind = NotFoundError if event.get("not_found") else _BY_KIND.get(event["kind"], Error)
    error = kind(event["message"])
    error.code = event.get("code", "")
    return error
