"""A strict stand-in for Google Drive's API, on loopback. test_drive_mock.py holds it to Google's client."""

import contextlib
import email.parser
import json
import re
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tests.support.drive_store import BINARY, FOLDER, Drive, DriveError, Item, new_id
from tests.support.gcs_auth import Authority
from tests.support.gcs_store import GRANULE
from tests.support.mock_server import HANG_UP, Handler, MockServer, Response, json_response

SCOPE = "https://www.googleapis.com/auth/drive"
TOKEN = "ya29.token-of-the-mock"
_FILE_FIELDS = "kind,id,name,mimeType"  # What Drive sends unless it is asked for more.
_ANYWHERE = {"alt", "fields", "prettyPrint", "supportsAllDrives"}
# The other parameters that each kind of request may have.
PARAMETERS = {
    "list": {"q", "pageSize", "pageToken", "includeItemsFromAllDrives"},
    "ids": {"count"},
    "small": {"uploadType"},
    "start": {"uploadType"},
    "piece": {"uploadType", "upload_id"},
    "query": {"uploadType", "upload_id"},
}


@dataclass
class Request:
    """`kind` is token, metadata, list, stat, media, ids, folder, small, start, piece, query, copy, delete or other.

    `name` is the path of the item that it reads, lists or creates.
    """

    kind: str
    name: str
    id: str
    query: dict[str, str]
    headers: Message
    body: bytes
    complete: bool  # False if the connection was cut inside the body.


@dataclass
class Upload:
    start: Request
    data: bytearray = field(default_factory=bytearray)
    result: Response | None = None
    turn: threading.Lock = field(default_factory=threading.Lock)


def refusal(status: int, reason: str, message: str = "The mock says no.") -> Response:
    errors = [{"domain": "global", "reason": reason, "message": message}]
    return json_response({"error": {"code": status, "message": message, "errors": errors}}, status)


def selected(document: dict[str, Any], fields: str) -> dict[str, Any]:
    """The partial response for a `fields` parameter."""
    inner = dict(re.findall(r"([\w*]+)(?:\((.*?)\))?", fields))
    return {
        name: [selected(one, inner[name]) for one in value] if inner.get(name) else value
        for name, value in document.items()
        if name in inner or "*" in inner
    }


class DriveMock(MockServer[Request]):
    """Serves `drive` to TOKEN and to the tokens of `authority`. Tests set these at any time:

    page_size   the most items in a page. An empty page follows each full one
    name_lag    seconds until a query by name finds a new item
    shared_lag  seconds until any list shows a new item of a shared drive
    unscoped    tokens that are valid, but not for Drive
    """

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.drive = Drive()
        self.authority = Authority(f"{self.url}/token", SCOPE)
        self.uploads: dict[str, Upload] = {}
        self.page_size = 7
        self.name_lag = 300.0
        self.shared_lag = 0.0
        self.unscoped: set[str] = set()

    def serve(self, request: Request) -> Response:
        if request.kind in ("token", "metadata"):
            return self.authority.serve(request.kind, request.headers, request.body)
        if not request.complete and request.kind != "piece":
            return HANG_UP
        try:
            self._admit(request)
            with self.drive.lock:
                answer: Callable[[Request], Response] = getattr(self, f"_{request.kind}")
                return answer(request)
        except DriveError as error:
            return refusal(error.status, error.reason, str(error))

    def _admit(self, request: Request) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not token:
            raise DriveError(403, "forbidden", "Method doesn't allow unregistered callers.")
        if token in self.unscoped:
            raise DriveError(403, "insufficientPermissions", "Request had insufficient authentication scopes.")
        if token != TOKEN and not self.authority.accepts(token):
            raise DriveError(401, "authError", f"Invalid Credentials: {token}")
        if "X-Goog-User-Project" in request.headers:
            raise DriveError(403, "forbidden", "Caller does not have required permission to use that project.")
        if unknown := request.query.keys() - _ANYWHERE - PARAMETERS.get(request.kind, set()):
            raise DriveError(400, "invalidParameter", f"Unknown parameters: {unknown}")

    def _find(self, request: Request, identifier: str) -> Item:
        item = self.drive.root if identifier == "root" else self.drive.items.get(identifier)
        keys = request.headers.get("X-Goog-Drive-Resource-Keys", "").split(",")
        if item and item.key and f"{item.id}/{item.key}" not in keys:
            item = None
        if not item or (item.lineage()[-1].is_shared_drive and request.query.get("supportsAllDrives") != "true"):
            raise DriveError(404, "notFound", f"File not found: {identifier}.")
        return item

    def _other(self, _: Request) -> Response:
        raise DriveError(404, "notFound")

    def _stat(self, request: Request) -> Response:
        resource = self._find(request, request.id).resource()
        return json_response(selected(resource, request.query.get("fields", _FILE_FIELDS)))

    def _ids(self, request: Request) -> Response:
        ids = [new_id() for _ in range(min(1000, int(request.query.get("count", 10))))]
        self.drive.generated.update(ids)
        return json_response({"kind": "drive#generatedIds", "space": "drive", "ids": ids})

    def _matches(self, item: Item, term: str) -> bool:
        if term.startswith("("):
            return any(self._matches(item, one) for one in term[1:-1].split(" or "))
        match = re.fullmatch(r"(trashed) ?= ?false|(mimeType|name) ?= ?'([^']*)'", term)
        if not match:
            raise DriveError(400, "invalid", "Invalid Value")
        if match[1]:
            return not any(above.is_trashed for above in item.lineage())
        if match[2] == "mimeType":
            return item.mime_type == match[3]
        return item.name.lower() == match[3].lower() and time.time() - item.created >= self.name_lag

    def _list(self, request: Request) -> Response:
        """In the order of the IDs, which says nothing of names or times."""
        folder = self._find(request, request.id)
        terms = request.query["q"].split(" and ")[1:]
        items = [item for item in folder.children if all(self._matches(item, term) for term in terms)]
        if folder.lineage()[-1].is_shared_drive:
            is_asked = request.query.get("includeItemsFromAllDrives") == "true"
            items = [item for item in items if is_asked and time.time() - item.created >= self.shared_lag]
        state, _, after = request.query.get("pageToken", "full+/=").partition("+/=")
        if state not in ("full", "empty"):
            raise DriveError(400, "invalid", "Invalid Value")
        rest = sorted((item for item in items if item.id > after), key=lambda item: item.id)
        shown = rest[: min(self.page_size, int(request.query.get("pageSize", 100)))] if state == "full" else []
        page = {"kind": "drive#fileList", "incompleteSearch": False, "files": [item.resource() for item in shown]}
        if len(shown) < len(rest):
            page["nextPageToken"] = f"empty+/={shown[-1].id}" if shown else f"full+/={after}"
        usual = f"kind,incompleteSearch,nextPageToken,files({_FILE_FIELDS})"
        return json_response(selected(page, request.query.get("fields", usual)))

    def _media(self, request: Request) -> Response:
        item = self._find(request, request.id)
        if not item.hashes:
            raise DriveError(403, "fileNotDownloadable", "Only files with binary content can be downloaded.")
        data, headers = memoryview(item.data), {"Content-Type": item.mime_type}
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
            return Response(200, data, headers)
        begin, end = int(wanted[1]), min(int(wanted[2] or len(data)) + 1, len(data))
        if begin >= len(data):
            raise DriveError(416, "requestedRangeNotSatisfiable")
        return Response(206, data[begin:end], {**headers, "Content-Range": f"bytes {begin}-{end - 1}/{len(data)}"})

    def _delete(self, request: Request) -> Response:
        self.drive.delete(self._find(request, request.id))
        return Response(204)

    def _plan(self, request: Request, description: bytes, size: int) -> Item:
        """The item that a request would create."""
        fields = json.loads(description)
        if unknown := fields.keys() - {"id", "name", "parents", "mimeType", "modifiedTime", "properties"}:
            raise DriveError(403, "fieldNotWritable", f"Not writable: {unknown}")
        if fields.get("id") in self.drive.items:
            raise DriveError(409, "fileIdInUse", "A file already exists with the provided ID.")
        if "id" in fields and fields["id"] not in self.drive.generated:
            raise DriveError(400, "fileIdNotUsable", "The provided file ID is not usable.")
        (parent,) = [self._find(request, one) for one in fields.get("parents", ["root"])]
        if parent.mime_type != FOLDER:
            raise DriveError(403, "parentNotAFolder")
        if size and self.drive.quota is not None and self.drive.usage() + size > self.drive.quota:
            raise DriveError(403, "storageQuotaExceeded", "The user's Drive storage quota has been exceeded.")
        item = Item(fields["name"], parent, fields.get("mimeType", BINARY), fields.get("id") or new_id())
        item.properties = fields.get("properties", {})
        item.modified = fields.get("modifiedTime", item.modified)
        return item

    def _create(self, request: Request, description: bytes, data: bytes | None) -> Response:
        item = self._plan(request, description, len(data or b""))
        self.drive.add(item if data is None else item.fill(data))
        self.drive.generated.discard(item.id)
        return json_response(selected(item.resource(), request.query.get("fields", _FILE_FIELDS)))

    def _folder(self, request: Request) -> Response:
        return self._create(request, request.body, None)

    def _copy(self, request: Request) -> Response:
        return self._create(request, request.body, bytes(self._find(request, request.id).data))

    def _small(self, request: Request) -> Response:
        return self._create(request, *multipart(request.headers, request.body))

    def _start(self, request: Request) -> Response:
        self._plan(request, request.body, int(request.headers.get("X-Upload-Content-Length", 0)))
        secret = secrets.token_urlsafe(24)
        self.uploads[secret] = Upload(request)
        uri = f"http://{request.headers['Host']}/upload/drive/v3/files?uploadType=resumable&upload_id={secret}"
        return Response(200, b"", {"Location": uri, "Content-Type": "text/plain; charset=utf-8"})

    def _piece(self, request: Request) -> Response:
        if not (upload := self.uploads.get(request.query["upload_id"])):
            raise DriveError(404, "notFound")
        if upload.result:
            return upload.result
        place = re.fullmatch(r"bytes (?:\*|(\d+)-(\d+))/(\*|\d+)", request.headers.get("Content-Range", ""))
        if not place or (place[1] and int(place[2]) + 1 - int(place[1]) != int(request.headers["Content-Length"])):
            raise DriveError(400, "badContent", "Content-Range is invalid")
        if place[1]:
            begin, is_last = int(place[1]), request.complete and str(int(place[2]) + 1) == place[3]
            if begin > len(upload.data) or (request.complete and not is_last and len(request.body) % GRANULE):
                raise DriveError(400, "badContent", "The piece leaves a gap, or is no multiple of 256 KiB")
            kept = len(request.body) - (0 if is_last else len(request.body) % GRANULE)
            upload.data += request.body[len(upload.data) - begin : kept]
        if request.complete and str(len(upload.data)) == place[3]:
            upload.result = self._create(upload.start, upload.start.body, bytes(upload.data))
            upload.data.clear()
            return upload.result
        return Response(308, b"", {"Range": f"bytes=0-{len(upload.data) - 1}"} if upload.data else {})

    _query = _piece


def multipart(headers: Message, body: bytes) -> tuple[bytes, bytes]:
    """The description and the data."""
    message = email.parser.BytesParser().parsebytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body)
    parts = [part.get_payload(decode=True) for part in message.walk()]
    if message.defects or len(parts) != 3 or not isinstance(parts[1], bytes) or not isinstance(parts[2], bytes):
        raise DriveError(400, "badContent", "The multipart body is invalid")
    return parts[1], parts[2]


class _Handler(Handler):
    server: DriveMock

    def answer(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, errors="strict"))
        upload = self.server.uploads.get(query.get("upload_id", ""))
        with self.turn(upload.turn if upload else None):
            body, complete = self.read_body()
            kind, identifier = self._route(url.path, query)
            request = Request(kind, "", identifier, query, self.headers, body, complete)
            request.name = upload.start.name if upload else self._name(request)
            response = self.server.intercept(request) or self.server.serve(request)
        self.server.log.append((kind, request.name, response.status))
        self.reply(response if complete else HANG_UP)

    do_GET = do_PUT = do_POST = do_DELETE = answer  # noqa: N815

    def _route(self, path: str, query: dict[str, str]) -> tuple[str, str]:
        """The kind of request, and the ID that it is about."""
        if kind := Authority.kind_of(self.command, path):
            return kind, ""
        if path == "/upload/drive/v3/files":
            if self.command == "PUT" and "upload_id" in query:
                return "piece" if int(self.headers["Content-Length"]) else "query", ""
            kinds = {("POST", "multipart"): "small", ("POST", "resumable"): "start"}
            return kinds.get((self.command, query.get("uploadType", "")), "other"), ""
        if (self.command, path) == ("GET", "/drive/v3/files/generateIds"):
            return "ids", ""
        if not (match := re.fullmatch(r"/drive/v3/files(?:/([\w-]+))?(/copy)?", path)):
            return "other", ""
        parent = re.match(r"'([\w-]+)' in parents", query.get("q", ""))
        kinds_of_all = {
            ("GET", False, False): "list" if parent else "other",
            ("POST", False, False): "folder",
            ("GET", True, False): "media" if query.get("alt") == "media" else "stat",
            ("DELETE", True, False): "delete",
            ("POST", True, True): "copy",
        }
        kind = kinds_of_all.get((self.command, bool(match[1]), bool(match[2])), "other")
        return kind, match[1] or (parent[1] if parent else "")

    def _name(self, request: Request) -> str:
        identifier, own_name = request.id, []
        if request.kind in ("folder", "start", "small"):
            with contextlib.suppress(DriveError, ValueError):
                fields = json.loads(
                    multipart(self.headers, request.body)[0] if request.kind == "small" else request.body
                )
                identifier, own_name = fields.get("parents", [""])[0], [fields["name"]]
        item = self.server.drive.items.get(identifier)
        above = [one.name for one in reversed(item.lineage()) if one is not self.server.drive.root] if item else []
        return "/".join([*above, *own_name])
