"""What the mocks of the stores share: a loopback server whose requests a test can see, count and answer."""

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from tests.support.ports import LOOPBACK
from tests.support.waiting import wait_until
from tests.support.web import LoopbackServer, QuietHandler

_Request = TypeVar("_Request")


@dataclass
class Response:
    status: int
    body: bytes | memoryview = b""
    headers: dict[str, str] = field(default_factory=dict)


HANG_UP = Response(0)


def json_response(document: object, status: int = 200) -> Response:
    return Response(status, json.dumps(document).encode(), {"Content-Type": "application/json; charset=UTF-8"})


class MockServer(LoopbackServer, Generic[_Request]):
    """`intercept` sees each request first, and may change it or answer it."""

    def __init__(self, handler: type["Handler"]) -> None:
        super().__init__(handler)
        self.address = f"{LOOPBACK}:{self.server_port}"
        self.log: list[tuple[str, str, int]] = []  # Each request's kind, name and status.
        self.intercept: Callable[[_Request], Response | None] = lambda _: None
        self._connections: set[Any] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        super().shutdown_request(request)
        self._connections.discard(request)

    def lift_intercept(self) -> None:
        """Ends `intercept` once it has seen every request sent so far. A killed client's last one may be unread yet."""
        with socket.create_connection((LOOPBACK, self.server_port)) as last_in_line:
            last_in_line.shutdown(socket.SHUT_WR)
            last_in_line.recv(1)
        earlier = set(self._connections)
        for connection in earlier:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        wait_until(lambda: earlier.isdisjoint(set(self._connections)), "the earlier requests to be served")
        self.intercept = lambda _: None

    def count(self, kind: str, status: int | None = None) -> int:
        return sum(entry[0] == kind and status in (None, entry[2]) for entry in self.log)


class Handler(QuietHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @contextlib.contextmanager
    def turn(self, upload: "threading.Lock | None") -> Iterator[None]:
        """Lets an upload's earlier request drain first, unless its connection has gone silent."""
        with contextlib.ExitStack() as stack:
            if upload and upload.acquire(timeout=1):
                stack.callback(upload.release)
            yield

    def read_body(self) -> tuple[bytes, bool]:
        """What arrives of it, and whether that is all."""
        missing = int(self.headers.get("Content-Length", 0))
        blocks: list[bytes] = []
        with contextlib.suppress(ConnectionError):
            while missing and (block := self.rfile.read(min(missing, 2**18))):
                blocks.append(block)
                missing -= len(block)
        return b"".join(blocks), not missing

    def reply(self, response: Response) -> None:
        if response is HANG_UP:
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in {**response.headers, "Content-Length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)
