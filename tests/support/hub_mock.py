"""The Hugging Face Hub, as far as a download needs it. tests/peers/test_hub_client.py holds it to the real client."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from tests.support.file_server import FileServer, Reply, Request, SignedServer, redirect
from tests.support.trees import sha256

TOKEN = "hf_0123456789abcdefSECRET"
SMALLEST_LARGE_FILE = 100_000


def _blob_hash(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def refusal(status: int, code: str = "", message: str = "No.", **headers: str) -> Reply:
    headers |= {"X-Error-Message": message, **({"X-Error-Code": code} if code else {})}
    return Reply(status, headers, json.dumps({"error": message}).encode())


def _json(value: object, **headers: str) -> Reply:
    return Reply(200, {"Content-Type": "application/json", **headers}, json.dumps(value).encode())


@dataclass
class Repository:
    refs: dict[str, str] = field(default_factory=dict)
    commits: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)  # The entries of each, by path.
    is_private: bool = False
    is_gated: bool = False
    is_approved: bool = False  # For the owner of TOKEN.
    moved_to: str = ""


class HubMock(FileServer):
    """Serves `url` inside a `with` block, and large files through `cdn`. It keeps the contents in `folder`, by hash."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.cdn = SignedServer(folder)
        self.public_url = self.url
        self.repositories: dict[str, Repository] = {}  # By OWNER/NAME or datasets/OWNER/NAME.
        self.token = TOKEN
        self.page_size = 1000

    def __enter__(self) -> "HubMock":
        self.cdn.__enter__()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        self.cdn.__exit__()
        super().__exit__()

    def commit(self, name: str, tree: Path, ref: str = "main") -> str:
        """Makes the files in `tree` the next commit of a repository, and returns its hash."""
        entries = {}
        for path in sorted(tree.rglob("*")):
            entry = {"type": "directory", "oid": "0" * 40, "size": 0} if path.is_dir() else self._store(path)
            entries[path.relative_to(tree).as_posix()] = {**entry, "path": path.relative_to(tree).as_posix()}
        commit = _blob_hash(json.dumps(entries).encode())
        repository = self.repositories.setdefault(name, Repository())
        repository.commits[commit], repository.refs[ref] = entries, commit
        return commit

    def _store(self, path: Path) -> dict[str, Any]:
        size = path.stat().st_size
        if size < SMALLEST_LARGE_FILE:
            name = _blob_hash(path.read_bytes())
            entry: dict[str, Any] = {"oid": name}
        else:
            name = sha256(path)
            pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {size}\n".encode()
            entry = {"oid": _blob_hash(pointer), "lfs": {"oid": name, "size": size, "pointerSize": len(pointer)}}
        if not (self.folder / name).exists():
            (self.folder / name).hardlink_to(path)
        return {"type": "file", "size": size, **entry}

    def answer(self, request: Request) -> Reply:
        target = urlsplit(request.target).path
        match = re.fullmatch(
            r"/api/(?:models/|(datasets/))([^/]+/[^/]+)(?:/(revision|tree)/([^/]+)(?:/(.+))?)?", target
        ) or re.fullmatch(r"(?:/api/resolve-cache)?/(datasets/)?([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)", target)
        if not match:
            return refusal(404)
        name, call = (match[1] or "") + match[2], match[3] or "revision"
        revision, path = unquote(match[4] or "main"), unquote(match[5] or "")
        login = request.headers.get("Authorization")
        if login not in (None, f"Bearer {self.token}"):
            return refusal(401, message="Invalid credentials in Authorization header")
        repository = self.repositories.get(name)
        if not repository or (repository.is_private and not login):
            return refusal(404, "RepoNotFound") if login else refusal(401, message="Invalid username or password.")
        if repository.moved_to:
            return redirect(request.target.replace(match[2], repository.moved_to), 307)
        commit = repository.refs.get(revision, revision)
        if commit not in repository.commits:
            return refusal(404, "RevisionNotFound")
        entries = repository.commits[commit]
        if call == "revision":
            siblings = [{"rfilename": path} for path, entry in entries.items() if entry["type"] == "file"]
            model = {"id": match[2], "sha": commit, "lastModified": "2026-03-01T12:00:00.000Z"}
            return _json(model if request.parameter("expand") else {**model, "siblings": siblings})
        if call == "tree":
            return self._list(request, entries, path)
        if repository.is_gated and not (login and repository.is_approved):
            return refusal(403 if login else 401, "GatedRepo", f"Access to model {name} is restricted.")
        return self._resolve(request, commit, entries.get(path))

    def _list(self, request: Request, entries: dict[str, dict[str, Any]], folder: str) -> Reply:
        if folder and entries.get(folder, {}).get("type") != "directory":
            return refusal(404, "EntryNotFound")
        prefix, is_recursive = f"{folder}/" if folder else "", request.parameter("recursive").lower() == "true"
        found = [
            entry
            for path, entry in entries.items()
            if path.startswith(prefix) and (is_recursive or "/" not in path[len(prefix) :])
        ]
        start = int(request.parameter("cursor") or 0)
        end = start + self.page_size
        following = f"{self.public_url}{urlsplit(request.target).path}?recursive={is_recursive}&cursor={end}"
        return _json(found[start:end], **({"Link": f'<{following}>; rel="next"'} if end < len(found) else {}))

    def _resolve(self, request: Request, commit: str, entry: dict[str, Any] | None) -> Reply:
        headers = {"X-Repo-Commit": commit}
        if not entry or entry["type"] != "file":
            return refusal(404, "EntryNotFound", **headers)
        if large := entry.get("lfs"):
            headers |= {"X-Linked-Etag": f'"{large["oid"]}"', "X-Linked-Size": str(entry["size"])}
            return redirect(self.cdn.sign(large["oid"], request), 302, **headers)
        if not request.target.startswith("/api/resolve-cache/"):
            return redirect(f"/api/resolve-cache{request.target}", 307, **headers)
        return self.serve(request, self.folder / entry["oid"], ETag=f'"{entry["oid"]}"', **headers)
