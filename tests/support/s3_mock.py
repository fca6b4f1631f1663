"""A strict stand-in for the S3 API, on loopback, that can take on each provider's quirks."""

import base64
import hashlib
import hmac
import re
import secrets
import threading
import time
from calendar import timegm
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote
from xml.etree import ElementTree as ET

from tests.support.gcs_store import BUCKET, listed_names
from tests.support.mock_server import HANG_UP, Handler, MockServer, Response
from tests.support.trees import MIB

ACCESS_KEY = "ACCESSKEYOFTHEMOCK"
SECRET_KEY = "secret/key+of+the+mock"


@dataclass
class Quirks:
    path: str = ""  # Of the endpoint.
    region: str = "us-east-1"
    clock_error: float = 0
    conditions: str = "heeded"  # Or "ignored", or "refused" with 501.
    redirects_reads: bool = False
    lists_uploads: bool = True
    lists_parts: bool = True
    opaque_etags: bool = False
    encodes_keys: bool = True
    repeats_token: bool = False
    page_size: int = 1000
    refused_in_keys: tuple[str, ...] = ()


PROVIDERS = {
    "amazon": Quirks(region="eu-west-1", clock_error=3600, opaque_etags=True, page_size=3),
    "r2": Quirks(region="auto", page_size=2),
    "b2": Quirks(conditions="refused", encodes_keys=False),
    "hugging-face": Quirks(
        path="/some-user",
        conditions="ignored",
        redirects_reads=True,
        lists_uploads=False,
        lists_parts=False,
        refused_in_keys=("//", "../", "\\"),
    ),
    "runpod": Quirks(region="EU-RO-1", conditions="ignored", repeats_token=True, page_size=2),
}


@dataclass
class Request:
    """`kind` is list, stat, media, cdn, small, copy, delete, start, part, complete, abort, parts or uploads."""

    kind: str
    name: str
    query: dict[str, str]
    headers: Message
    body: bytes


@dataclass
class Object:
    data: bytes
    etag: str


@dataclass
class Upload:
    name: str
    parts: dict[int, Object] = field(default_factory=dict)


def document(root: str, fields: list[tuple[str, Any]], status: int = 200) -> Response:
    """A value that is a list holds more fields."""

    def fill(parent: ET.Element, children: list[tuple[str, Any]]) -> ET.Element:
        for name, value in children:
            child = ET.SubElement(parent, name)
            if isinstance(value, list):
                fill(child, value)
            else:
                child.text = str(value).lower() if isinstance(value, bool) else str(value)
        return parent

    return Response(status, ET.tostring(fill(ET.Element(root), fields)), {"Content-Type": "application/xml"})


def fault(status: int, code: str, *more: tuple[str, str]) -> Response:
    return document("Error", [("Code", code), ("Message", "The mock says no."), *more], status)


class FaultError(Exception):
    def __init__(self, status: int, code: str, *more: tuple[str, str]) -> None:
        self.response = fault(status, code, *more)


def md5(data: bytes) -> bytes:
    return hashlib.md5(data, usedforsecurity=False).digest()


class S3Mock(MockServer[Request]):
    """Serves the bucket `bkt`, also as the host bkt.localhost. Any token but `session_token` has expired."""

    def __init__(self, quirks: Quirks | None = None) -> None:
        super().__init__(_Handler)
        self.quirks = quirks or Quirks()
        self.objects: dict[str, Object] = {}
        self.uploads: dict[str, Upload] = {}
        self.session_token: str | None = None
        self._lock = threading.RLock()

    def new_object(self, data: bytes) -> Object:
        return Object(data, secrets.token_hex(16) if self.quirks.opaque_etags else md5(data).hex())

    def check_signature(self, method: str, target: str, request: Request) -> None:
        headers = request.headers
        pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\d+/(.+?)/s3/aws4_request), ?SignedHeaders=(.+), ?Signature=(.+)"
        if not (match := re.fullmatch(pattern, headers.get("Authorization", ""))):
            raise FaultError(403, "AccessDenied")
        key, scope, region, names, signature = match.groups()
        if self.session_token and headers["x-amz-security-token"] not in (None, self.session_token):
            raise FaultError(400, "ExpiredToken")
        if key != ACCESS_KEY or headers["x-amz-security-token"] != self.session_token:
            raise FaultError(403, "InvalidAccessKeyId", ("AWSAccessKeyId", key))
        if region != self.quirks.region:
            raise FaultError(400, "AuthorizationHeaderMalformed", ("Region", self.quirks.region))
        stamp, payload = headers["x-amz-date"], headers["x-amz-content-sha256"]
        if abs(timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ")) - time.time() - self.quirks.clock_error) > 900:
            raise FaultError(403, "RequestTimeTooSkewed")
        path = quote(unquote(target.partition("?")[0]))
        query = "&".join(f"{quote(name, '')}={quote(value, '')}" for name, value in sorted(request.query.items()))
        lines = "".join(f"{name}:{headers[name]}\n" for name in names.split(";"))
        canonical = hashlib.sha256(f"{method}\n{path}\n{query}\n{lines}\n{names}\n{payload}".encode()).hexdigest()
        digest = f"AWS4{SECRET_KEY}".encode()
        for link in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{canonical}"]:
            digest = hmac.digest(digest, link.encode(), "sha256")
        unsigned = {name.lower() for name in headers if name.lower().startswith("x-amz-")} - set(names.split(";"))
        if digest.hex() != signature or unsigned:
            raise FaultError(403, "SignatureDoesNotMatch")
        if payload not in ("UNSIGNED-PAYLOAD", hashlib.sha256(request.body).hexdigest()):
            raise FaultError(400, "XAmzContentSHA256Mismatch")

    def serve(self, request: Request) -> Response:
        if any(text in request.name for text in self.quirks.refused_in_keys):
            return fault(400, "InvalidArgument")
        try:
            with self._lock:
                answer: Callable[[Request], Response] = getattr(self, f"_{request.kind}")
                return answer(request)
        except FaultError as error:
            return error.response

    def _find(self, name: str) -> Object:
        if name not in self.objects:
            raise FaultError(404, "NoSuchKey")
        return self.objects[name]

    def _upload_of(self, request: Request) -> Upload:
        if request.query["uploadId"] not in self.uploads:
            raise FaultError(404, "NoSuchUpload")
        return self.uploads[request.query["uploadId"]]

    def _check_condition(self, request: Request) -> None:
        live = self.objects.get(request.name)
        if self.quirks.conditions == "refused" and (
            "If-Match" in request.headers or "If-None-Match" in request.headers
        ):
            raise FaultError(501, "NotImplemented")
        if self.quirks.conditions != "heeded":
            return
        if (live and request.headers["If-None-Match"]) or request.headers["If-Match"] not in (
            None,
            live and f'"{live.etag}"',
        ):
            raise FaultError(412, "PreconditionFailed")

    def _checked_body(self, request: Request) -> Object:
        if request.headers["Content-MD5"] != base64.b64encode(md5(request.body)).decode():
            raise FaultError(400, "BadDigest")
        return self.new_object(request.body)

    def _list(self, request: Request) -> Response:
        query, quirks = request.query, self.quirks
        token = query.get("continuation-token")
        if token and quirks.repeats_token:
            return document("ListBucketResult", [("IsTruncated", True), ("NextContinuationToken", token)])
        after = bytes.fromhex(token.removeprefix("+/=")).decode() if token else query.get("start-after", "")
        names = listed_names(self.objects, query.get("prefix", ""), is_shallow="delimiter" in query)
        rest = [name for name in names if name > after]
        shown = rest[: min(quirks.page_size, int(query.get("max-keys", 1000)))]
        encodes = quirks.encodes_keys and query.get("encoding-type") == "url"
        fields: list[tuple[str, Any]] = [("IsTruncated", len(shown) < len(rest))]
        fields += [("EncodingType", "url")] if encodes else []
        fields += [("NextContinuationToken", "+/=" + shown[-1].encode().hex())] if len(shown) < len(rest) else []
        for name in shown:
            key = quote_plus(name, "/") if encodes else name
            if item := self.objects.get(name):
                about = [
                    ("ETag", f'"{item.etag}"'),
                    ("Size", len(item.data)),
                    ("LastModified", "2024-02-29T12:00:00.000Z"),
                ]
                fields.append(("Contents", [("Key", key), *about]))
            else:
                fields.append(("CommonPrefixes", [("Prefix", key)]))
        return document("ListBucketResult", fields)

    def _stat(self, request: Request) -> Response:
        found = self._find(request.name)
        return Response(200, found.data, {"ETag": f'"{found.etag}"', "Last-Modified": "Thu, 29 Feb 2024 12:00:00 GMT"})

    def _media(self, request: Request) -> Response:
        found = self._find(request.name)
        if self.quirks.redirects_reads:
            return Response(302, b"", {"Location": f"http://{request.headers['Host']}/cdn/{quote(request.name)}"})
        if self.quirks.conditions == "heeded":
            self._check_condition(request)
        return self._send_range(request, found.data, found.etag)

    def _cdn(self, request: Request) -> Response:
        if "Authorization" in request.headers or "x-amz-security-token" in request.headers:
            raise FaultError(400, "OnlyOneAuthMechanismAllowed")
        return self._send_range(request, self._find(request.name).data, "of-the-cdn")

    def _send_range(self, request: Request, data: bytes, etag: str) -> Response:
        if "Range" not in request.headers:
            return Response(200, data, {"ETag": f'"{etag}"'})
        begin, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        if begin >= len(data):
            raise FaultError(416, "InvalidRange")
        place = f"bytes {begin}-{min(last, len(data) - 1)}/{len(data)}"
        return Response(206, memoryview(data)[begin : last + 1], {"ETag": f'"{etag}"', "Content-Range": place})

    def _small(self, request: Request) -> Response:
        self._check_condition(request)
        stored = self.objects[request.name] = self._checked_body(request)
        return Response(200, b"", {"ETag": f'"{stored.etag}"'})

    def _copy(self, request: Request) -> Response:
        original = self._find(unquote(request.headers["x-amz-copy-source"]).removeprefix(f"/{BUCKET}/"))
        stored = self.objects[request.name] = self.new_object(original.data)
        return document("CopyObjectResult", [("ETag", f'"{stored.etag}"')])

    def _delete(self, request: Request) -> Response:
        self.objects.pop(request.name, None)
        return Response(204)

    def _start(self, request: Request) -> Response:
        identifier = f"{secrets.token_hex(8)}+/="
        self.uploads[identifier] = Upload(request.name)
        return document("InitiateMultipartUploadResult", [("UploadId", identifier)])

    def _part(self, request: Request) -> Response:
        part = self._upload_of(request).parts[int(request.query["partNumber"])] = self._checked_body(request)
        return Response(200, b"", {"ETag": f'"{part.etag}"'})

    def _complete(self, request: Request) -> Response:
        upload = self._upload_of(request)
        self._check_condition(request)
        etags = [element.text for element in ET.fromstring(request.body).iterfind(".//{*}ETag")]
        parts = [upload.parts.get(number + 1, Object(b"", "")) for number in range(len(etags))]
        if etags != [f'"{part.etag}"' for part in parts]:
            raise FaultError(400, "InvalidPart")
        sizes = {len(part.data) for part in parts[:-1]}
        if len(sizes) > 1 or any(size < 5 * MIB for size in sizes):  # R2 needs equal parts.
            raise FaultError(400, "EntityTooSmall")
        etag = f"{md5(b''.join(bytes.fromhex(part.etag) for part in parts)).hex()}-{len(parts)}"
        self.objects[request.name] = Object(b"".join(part.data for part in parts), etag)
        del self.uploads[request.query["uploadId"]]
        answer = document("CompleteMultipartUploadResult", [("ETag", f'"{etag}"')])
        return Response(200, b"  \n " + answer.body, answer.headers)

    def _abort(self, request: Request) -> Response:
        self._upload_of(request)
        del self.uploads[request.query["uploadId"]]
        return Response(204)

    def _parts(self, request: Request) -> Response:
        if not self.quirks.lists_parts:
            raise FaultError(501, "NotImplemented")
        parts = self._upload_of(request).parts
        rest = [number for number in sorted(parts) if number > int(request.query.get("part-number-marker", 0))]
        shown = [("Part", [("PartNumber", n), ("ETag", f'"{parts[n].etag}"')]) for n in rest[: self.quirks.page_size]]
        return document("ListPartsResult", [("IsTruncated", len(shown) < len(rest)), *shown])

    def _uploads(self, request: Request) -> Response:
        if not self.quirks.lists_uploads:
            raise FaultError(501, "NotImplemented")
        found = {
            key: upload.name for key, upload in self.uploads.items() if upload.name.startswith(request.query["prefix"])
        }
        return document(
            "ListMultipartUploadsResult",
            [("Upload", [("Key", name), ("UploadId", key)]) for key, name in found.items()],
        )


class _Handler(Handler):
    server: S3Mock

    def date_time_string(self, _: float | None = None) -> str:
        return super().date_time_string(time.time() + self.server.quirks.clock_error)

    def answer(self) -> None:
        body, complete = self.read_body()
        path, _, query_text = self.path.partition("?")
        if self.headers["Host"].startswith(f"{BUCKET}."):
            path = f"/{BUCKET}{path}"
        bucket, _, name = unquote(path).removeprefix(self.server.quirks.path)[1:].partition("/")
        query = dict(parse_qsl(query_text, keep_blank_values=True))
        request = Request("cdn" if bucket == "cdn" else self._kind(name, query), name, query, self.headers, body)
        response = self._respond(request, bucket) if complete else HANG_UP
        self.server.log.append((request.kind, name, response.status))
        self.reply(response)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer  # noqa: N815

    def _respond(self, request: Request, bucket: str) -> Response:
        try:
            if bucket != "cdn":
                self.server.check_signature(self.command, self.path, request)
            if bucket not in ("cdn", BUCKET):
                return fault(404, "NoSuchBucket")
            return self.server.intercept(request) or self.server.serve(request)
        except FaultError as error:
            return error.response

    def _kind(self, name: str, query: dict[str, str]) -> str:
        if "uploads" in query:
            return "start" if name else "uploads"
        if "uploadId" in query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort", "GET": "parts"}[self.command]
        if "x-amz-copy-source" in self.headers:
            return "copy"
        return {"PUT": "small", "HEAD": "stat", "DELETE": "delete", "GET": "media" if name else "list"}[self.command]
