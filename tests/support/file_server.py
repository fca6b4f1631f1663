"""A web server with ranges, validators and signed links, whose habits a test can change."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from tests.support.certificates import Certificates
from tests.support.web import LoopbackServer, QuietHandler

_BLOCK = 64 * 1024


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.target).path)

    def parameter(self, name: str) -> str:
        return parse_qs(urlsplit(self.target).query).get(name, [""])[0]


@dataclass
class Reply:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | Path = b""
    span: range | None = None  # Of a Path.


def redirect(location: str, status: int = 302, **headers: str) -> Reply:
    return Reply(status, {"Location": location, **headers})


class FileServer(LoopbackServer):
    """Serves the files in `folder`. These attributes may be set at any time:

    intercept   sees each request first, and may answer it
    validator   "ETag", "Last-Modified" or None
    has_ranges  whether it obeys Range
    headers     go with every file. None leaves one out
    cut_at      the connection is closed after so many bytes of each reply

    `log` has the requests so far, and `sent` counts the bytes of the replies to those with a range.
    """

    def __init__(self, folder: Path, tls: Certificates | None = None) -> None:
        self.folder = folder
        self.intercept: Callable[[Request], Reply | None] = lambda _: None
        self.validator: str | None = "ETag"
        self.has_ranges = True
        self.headers: dict[str, str | None] = {}
        self.cut_at: int | None = None
        self.log: list[Request] = []
        self.sent = 0
        self._lock = threading.Lock()
        server = self

        class Handler(QuietHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def answer(self) -> None:
                request = Request(self.command, self.path, self.headers)
                server.log.append(request)
                server._send(self, server.intercept(request) or server.answer(request))

            do_GET = do_HEAD = answer  # noqa: N815

        super().__init__(Handler, tls)

    def answer(self, request: Request) -> Reply:
        path = self.folder / request.path.lstrip("/")
        return self.serve(request, path) if path.is_file() else Reply(404)

    def serve(self, request: Request, path: Path, **headers: str) -> Reply:
        status = path.stat()
        validators = {"ETag": f'"{status.st_mtime_ns:x}"', "Last-Modified": formatdate(status.st_mtime, usegmt=True)}
        wanted = {
            **({self.validator: validators[self.validator]} if self.validator else {}),
            **({"Accept-Ranges": "bytes"} if self.has_ranges else {}),
            **headers,
            **self.headers,
        }
        reply = Reply(200, {name: value for name, value in wanted.items() if value}, path, range(status.st_size))
        if self.has_ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
            span = range(status.st_size)[int(asked[1]) : int(asked[2]) + 1 if asked[2] else None]
            if not span:
                return Reply(416, {"Content-Range": f"bytes */{status.st_size}"})
            reply.status, reply.span = 206, span
            reply.headers["Content-Range"] = f"bytes {span[0]}-{span[-1]}/{status.st_size}"
        return reply

    def _send(self, handler: QuietHandler, reply: Reply) -> None:
        body = reply.body
        span = range(len(body)) if isinstance(body, bytes) else reply.span or range(0)
        handler.send_response(reply.status)
        for name, value in {"Content-Length": str(len(span)), **reply.headers}.items():
            handler.send_header(name, value)
        handler.end_headers()
        if handler.command == "HEAD":
            return
        if isinstance(body, bytes):
            handler.wfile.write(body)
            return
        kept = span[: self.cut_at]
        handler.close_connection |= kept != span
        with body.open("rb") as file:
            file.seek(span.start)
            for offset in kept[::_BLOCK]:
                block = file.read(min(_BLOCK, kept.stop - offset))
                with self._lock:
                    self.sent += len(block) if reply.status == 206 else 0
                handler.wfile.write(block)


class SignedServer(FileServer):
    """Serves only what sign() gave a link to, as a CDN does, and refuses any credentials.

    Links name `public_url`, which may be a proxy's.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.public_url = self.url
        self._links: list[tuple[str, str | None]] = []
        self._oldest_valid = 0

    def sign(self, name: str, request: Request) -> str:
        """A link that was asked for with a range is good for that range alone."""
        with self._lock:
            self._links.append((f"/{name}", request.headers.get("Range")))
            return f"{self.public_url}/{quote(name)}?Policy=a%2Fb~&Signature={len(self._links) - 1}"

    @property
    def links_given(self) -> int:
        return len(self._links)

    def expire_links(self) -> None:
        self._oldest_valid = len(self._links)

    def answer(self, request: Request) -> Reply:
        signature = re.search(r"\?Policy=a%2Fb~&Signature=(\d+)$", request.target)
        if "Authorization" in request.headers or not signature:
            return Reply(400)
        path, only_range = self._links[int(signature[1])]
        is_valid = int(signature[1]) >= self._oldest_valid and only_range in (None, request.headers.get("Range"))
        return super().answer(request) if is_valid and path == request.path else Reply(403)
