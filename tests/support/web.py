"""Web servers that get in a transfer's way: a network's login page, a refusal, and an HTTPS proxy."""

import contextlib
import selectors
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypeVar
from urllib.parse import urlsplit

from tests.support.certificates import Certificates
from tests.support.ports import LOOPBACK

LOGIN_PAGE = b"<!DOCTYPE html><html><body>Sign in to use the guest Wi-Fi</body></html>\n"

_Self = TypeVar("_Self", bound="LoopbackServer")


class LoopbackServer(ThreadingHTTPServer):
    """Serves `url` inside a `with` block, and notes each request line in `requests`."""

    request_queue_size = 128

    def __init__(self, handler: type[BaseHTTPRequestHandler], tls: Certificates | None = None) -> None:
        super().__init__((LOOPBACK, 0), handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.certificate, tls.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.server_port}"
        self.requests: list[str] = []

    def __enter__(self: _Self) -> _Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any, **__: Any) -> None:
        """Prints nothing."""


class LoginPage(LoopbackServer):
    """Answers every request with LOGIN_PAGE and `status`. A redirect leads back to this server."""

    def __init__(self, status: int = 200) -> None:
        portal = self

        class Handler(QuietHandler):
            def answer(self) -> None:
                portal.requests.append(self.requestline)
                self.send_response(status)
                self.send_header("Location", f"{portal.url}/login")
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Length", str(len(LOGIN_PAGE)))
                self.end_headers()
                self.wfile.write(LOGIN_PAGE)

            do_GET = do_PUT = do_POST = answer  # noqa: N815

        super().__init__(Handler)


class Refuser(LoopbackServer):
    """Answers every request, CONNECT included, with `status` and no body. `times` has the moment of each."""

    def __init__(self, status: int, retry_after: int | None = None) -> None:
        times: list[float] = []
        self.times = times

        class Handler(QuietHandler):
            def answer(self) -> None:
                times.append(time.monotonic())
                self.send_response(status)
                self.send_header("Content-Length", "0")
                if retry_after is not None:
                    self.send_header("Retry-After", str(retry_after))
                self.end_headers()

            do_GET = do_PUT = do_POST = do_CONNECT = answer  # noqa: N815

        super().__init__(Handler)


class RustRelay(LoopbackServer):
    """Takes a PUT with a length into `bodies`, and ends it with the words that the Rust Piping Server has for that."""

    def __init__(self) -> None:
        bodies: list[bytes] = []
        self.bodies = bodies

        class Handler(QuietHandler):
            def do_GET(self) -> None:
                self.send_response(200)
                self.end_headers()

            def do_PUT(self) -> None:
                self.do_GET()
                self.wfile.write(b"[INFO] Start sending to 1 receiver(s)...\n")
                bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.wfile.write(b"[INFO] All receiver(s) was/were halfway disconnected.\n")

        super().__init__(Handler)


class ConnectProxy(LoopbackServer):
    """Tunnels every CONNECT to the loopback server at `target`, whichever host it names."""

    def __init__(self, target: str, tls: Certificates | None = None) -> None:
        proxy = self

        class Handler(QuietHandler):
            def do_CONNECT(self) -> None:
                proxy.requests.append(self.requestline)
                with socket.create_connection((LOOPBACK, urlsplit(target).port)) as server:
                    self.send_response(200)
                    self.end_headers()
                    _join(self.connection, server)

        super().__init__(Handler, tls)


def _join(one: socket.socket, other: socket.socket) -> None:
    """Copies both ways until either socket ends."""
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while True:
            for key, _ in selector.select():
                source, sink = key.data
                if not (data := source.recv(65536)):
                    return
                sink.sendall(data)
