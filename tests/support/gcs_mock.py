"""A strict stand-in for Cloud Storage's JSON API, on loopback. The public emulators get resumed uploads wrong."""

import email.parser
import gzip
import json
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.gcs_auth import Authority
from tests.support.gcs_store import BUCKET, GRANULE, ApiError, Store, Upload, listed_names
from tests.support.mock_server import HANG_UP, Handler, MockServer, Response, json_response

# Google gives this type to empty answers and plain-text errors on the paths that carry data.
_MISLABELLED = "text/html; charset=UTF-8"


@dataclass
class Request:
    """`kind` is token, metadata, list, stat, media, small, start, piece, query, copy, delete or other.

    `name` is the object's. A copy has its new name in `query["to"]`.
    """

    kind: str
    name: str
    bucket: str
    query: dict[str, str]
    headers: Message
    body: bytes
    complete: bool  # False if the connection was cut inside the body.


def error_response(status: int, message: str = "Injected") -> Response:
    return json_response({"error": {"code": status, "message": message}}, status)


class GcsMock(MockServer[Request]):
    """Serves the bucket `bkt` at `url` inside a `with` block. Tests set these at any time:

    readers, writers "anyone", "signed-in" or "nobody"
    payer            if set, the project that each request must name
    page_size        objects in a page of a list. An empty page follows each full one
    keeps_cut_pieces whether the whole granules of a piece that was cut short are stored
    most_per_piece   stores no more than this of one piece, and says so in its 308
    most_per_range   sends no more than this of one range. 0 ignores ranges and answers 200
    """

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.store = Store()
        self.authority = Authority(f"{self.url}/token")
        self.readers = self.writers = "anyone"
        self.payer: str | None = None
        self.page_size = 1000
        self.keeps_cut_pieces = True
        self.most_per_piece: int | None = None
        self.most_per_range: int | None = None

    def serve(self, request: Request) -> Response:
        try:
            if not request.complete and request.kind != "piece":
                return HANG_UP
            if request.kind in ("list", "stat", "media", "small", "start", "copy", "delete"):
                self._admit(request)
            answer: Callable[[Request], Response] = getattr(self, f"_{request.kind}")
            return answer(request)
        except ApiError as error:
            if request.kind in ("media", "query"):
                return Response(error.status, str(error).encode(), {"Content-Type": _MISLABELLED})
            return error_response(error.status, str(error))

    def _admit(self, request: Request) -> None:
        authorization = request.headers.get("Authorization")
        if authorization and not self.authority.accepts(authorization.removeprefix("Bearer ")):
            raise ApiError(401, f"Invalid Credentials: {authorization}")
        if request.bucket != BUCKET:
            raise ApiError(404, "The specified bucket does not exist.")
        if self.payer and self.payer not in (request.query.get("userProject"), request.headers["X-Goog-User-Project"]):
            raise ApiError(400, "Bucket is a requester pays bucket but no user project provided.")
        allowed = self.writers if request.kind in ("small", "start", "copy", "delete") else self.readers
        if allowed != "anyone" and not authorization:
            raise ApiError(401, "Anonymous caller does not have access.")
        if allowed == "nobody":
            raise ApiError(403, "The caller does not have access.")

    def _other(self, _: Request) -> Response:
        raise ApiError(404, "Not Found")

    def _token(self, request: Request) -> Response:
        return self.authority.serve(request.kind, request.headers, request.body)

    _metadata = _token

    def _list(self, request: Request) -> Response:
        prefix = request.query.get("prefix", "")
        objects = {item.name: item for item in self.store.starting_with(prefix)}
        names = listed_names(objects, prefix, is_shallow="delimiter" in request.query)
        state, _, after = request.query.get("pageToken", "full+/=").partition("+/=")
        if state == "empty":
            return json_response({"kind": "storage#objects", "nextPageToken": f"full+/={after}"})
        if state != "full":
            raise ApiError(400, "The page token is invalid")
        rest = [name for name in names if name > after and name >= request.query.get("startOffset", "")]
        shown = rest[: min(self.page_size, int(request.query.get("maxResults", self.page_size)))]
        page: dict[str, Any] = {"kind": "storage#objects"}
        if items := [objects[name].resource() for name in shown if name in objects]:
            page["items"] = items
        if folders := [name for name in shown if name not in objects]:
            page["prefixes"] = folders
        if len(shown) < len(rest):
            page["nextPageToken"] = f"empty+/={shown[-1]}"
        return json_response(page)

    def _stat(self, request: Request) -> Response:
        return json_response(self.store.find(request.name).resource())

    def _delete(self, request: Request) -> Response:
        self.store.delete(request.name, request.query.get("ifGenerationMatch"))
        return Response(204)

    def _media(self, request: Request) -> Response:
        found = self.store.find(request.name, request.query.get("generation"))
        headers = {"Content-Type": "application/octet-stream", "X-Goog-Generation": str(found.generation)}
        if found.content_encoding == "gzip":
            if "gzip" not in request.headers.get("Accept-Encoding", ""):
                return Response(200, gzip.decompress(found.data), headers)
            headers["Content-Encoding"] = "gzip"
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        if not wanted or self.most_per_range == 0:
            return Response(200, found.data, headers)
        begin, size = int(wanted[1]), len(found.data)
        if begin >= size:
            raise ApiError(416, "The requested range cannot be satisfied.")
        end = min(int(wanted[2] or size) + 1, size, begin + (self.most_per_range or size))
        headers["Content-Range"] = f"bytes {begin}-{end - 1}/{size}"
        return Response(206, memoryview(found.data)[begin:end], headers)

    def _copy(self, request: Request) -> Response:
        """Takes two requests, as a large object may."""
        original = self.store.find(request.name, request.query.get("sourceGeneration"))
        if request.query.get("rewriteToken") != "half+/=":
            return json_response({"kind": "storage#rewriteResponse", "done": False, "rewriteToken": "half+/="})
        copy = self.store.copy(original, request.query["to"], request.query.get("ifGenerationMatch"))
        return json_response({"kind": "storage#rewriteResponse", "done": True, "resource": copy.resource()})

    def _begin(self, request: Request, description: bytes) -> Upload:
        fields = json.loads(description)
        return self.store.begin(request.name or fields["name"], fields, request.query.get("ifGenerationMatch"))

    def _small(self, request: Request) -> Response:
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        message = email.parser.BytesParser().parsebytes(head + request.body)
        parts = [part.get_payload(decode=True) for part in message.walk()]
        if message.defects or len(parts) != 3 or not isinstance(parts[1], bytes) or not isinstance(parts[2], bytes):
            raise ApiError(400, "The multipart body is invalid")
        upload = self._begin(request, parts[1])
        upload.append(0, parts[2])
        return json_response(self.store.commit(upload).resource())

    def _start(self, request: Request) -> Response:
        secret = secrets.token_urlsafe(24)
        self.store.uploads[secret] = self._begin(request, request.body)
        uri = f"http://{request.headers['Host']}/upload/storage/v1/b/{BUCKET}/o?uploadType=resumable&upload_id={secret}"
        return Response(200, b"", {"Location": uri, "Content-Type": _MISLABELLED})

    def _piece(self, request: Request) -> Response:
        upload = self.store.uploads.get(request.query["upload_id"])
        if not upload:
            raise ApiError(410, "The upload has expired")
        if upload.result:
            return json_response(upload.result.resource())
        place = re.fullmatch(r"bytes (?:\*|(\d+)-(\d+))/(\*|\d+)", request.headers.get("Content-Range", ""))
        if not place or (place[1] and int(place[2]) + 1 - int(place[1]) != int(request.headers["Content-Length"])):
            raise ApiError(400, "Content-Range is invalid")
        if place[1]:
            kept = len(request.body) if request.complete or self.keeps_cut_pieces else 0
            kept = min(kept, self.most_per_piece or kept)
            if request.complete and len(request.body) < GRANULE and str(int(place[2]) + 1) != place[3]:
                raise ApiError(400, "A piece that is not the last must have at least 262144 bytes")
            if str(int(place[1]) + kept) != place[3]:
                kept -= kept % GRANULE
            upload.append(int(place[1]), request.body[:kept])
        if request.complete and str(len(upload.data)) == place[3]:
            upload.crc32c = request.headers.get("X-Goog-Hash", "").removeprefix("crc32c=") or upload.crc32c
            return json_response(self.store.commit(upload).resource())
        stored = {"Range": f"bytes=0-{len(upload.data) - 1}"} if upload.data else {}
        return Response(308, b"", {"Content-Type": _MISLABELLED, **stored})

    _query = _piece


class _Handler(Handler):
    server: GcsMock

    def answer(self) -> None:
        upload = self.server.store.uploads.get(dict(parse_qsl(urlsplit(self.path).query)).get("upload_id", ""))
        with self.turn(upload.turn if upload else None):
            request = self._read_request()
            response = self.server.intercept(request) or self.server.serve(request)
        self.server.log.append((request.kind, request.name, response.status))
        self.reply(response if request.complete else HANG_UP)

    do_GET = do_PUT = do_POST = do_DELETE = answer  # noqa: N815

    def _read_request(self) -> Request:
        body, complete = self.read_body()
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, errors="strict"))
        path = re.fullmatch(
            r"(/upload|/download)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?(?:/rewriteTo/b/\2/o/([^/]+))?", url.path
        )
        if path and path[4]:
            query["to"] = unquote(path[4], errors="strict")
        name = unquote(path[3], errors="strict") if path and path[3] else query.get("name", "")
        if upload := self.server.store.uploads.get(query.get("upload_id", "")):
            name = upload.name
        kind = self._kind(url.path, path, query, int(self.headers.get("Content-Length", 0)))
        return Request(kind, name, path[2] if path else "", query, self.headers, body, complete)

    def _kind(self, path: str, api: re.Match[str] | None, query: dict[str, str], size: int) -> str:
        if not api:
            return Authority.kind_of(self.command, path) or "other"
        if api[4]:
            return "copy" if self.command == "POST" else "other"
        if self.command == "DELETE":
            return "delete" if api[3] else "other"
        if self.command == "GET":
            return "list" if not api[3] else "media" if query.get("alt") == "media" else "stat"
        if "upload_id" in query:
            return "piece" if size else "query"
        return {"multipart": "small", "resumable": "start"}.get(query.get("uploadType", ""), "other")
