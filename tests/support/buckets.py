"""What the tests of buckets share."""

import itertools
from collections.abc import Callable, Container, Iterable
from typing import Any

from tests.support.fault_proxy import FaultProxy
from tests.support.gcs_mock import Request
from tests.support.mock_server import Response

URL = "gs://bkt/backup"
MANIFEST = "backup/.ptx/run.manifest"  # The head of the index.
COMMITS = "backup/.ptx/run.commits/"

Intercept = Callable[[Request], Response | None]


def has_a_record(names: Iterable[str]) -> bool:
    """Whether a receiver would find an upload among the objects that have these names."""
    names = list(names)
    has_head = any(name.endswith(".manifest") for name in names)
    return has_head and any(".pending/claim-" in name or ".commits/" in name for name in names)


def writes_commit(request: Request) -> bool:
    return request.kind == "small" and request.name.startswith(COMMITS)


def through(proxy: FaultProxy) -> dict[str, str]:
    """The environment that sends ptx to its bucket through `proxy`."""
    return {"STORAGE_EMULATOR_HOST": proxy.url}


def problem_codes(result: dict[str, Any]) -> list[tuple[str, str]]:
    """The path and code of each problem in a result event."""
    return [(problem["path"], problem.get("code", "")) for problem in result["problems"]]


def problems(result: dict[str, Any]) -> dict[str, str]:
    """The reasons in a result event, by path."""
    return {problem["path"]: problem["reason"] for problem in result["problems"]}


def on_nth(kind: str, numbers: Container[int], action: Callable[[Request], object], name: str = "") -> Intercept:
    """Calls `action` on these requests, counted from 0 among those of this kind whose name has `name` in it.

    If it returns a Response, that is the answer.
    """
    counter = itertools.count()

    def intercept(request: Request) -> Response | None:
        if request.kind != kind or name not in request.name or next(counter) not in numbers:
            return None
        result = action(request)
        return result if isinstance(result, Response) else None

    return intercept


def flip_a_bit(data: bytes | memoryview, offset: int) -> bytes:
    damaged = bytearray(data)
    damaged[offset] ^= 1
    return bytes(damaged)
