"""Checks that includes follow the one-way dependencies between layers, and that no two headers define one type.

Takes paths from the repository's root.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

# What each top-level folder may include, besides itself and the public header.
MAY_USE = {
    "include": set(),
    "examples": set(),
    "python": set(),
    "common": set(),
    "sender": {"common"},
    "receiver": {"common"},
    "relay": {"common"},
    "lib": {"common", "sender", "receiver"},
    "cli": {"common", "sender", "receiver", "relay", "lib"},
}
FOLDERS = {*MAY_USE, "tests", "bench", ".."}
TRANSPORTS = r"common/(http|piping|store)/|curl/|sys/socket\.h"
BACKENDS = r"common/store/(drive|folder|gcs|google|s3)/"
FILES = r"common/fs/(?!path\.hpp)|fstream|unistd\.h|fcntl\.h"  # path.hpp only takes strings apart.
SYSTEM = r"common/platform/(posix|windows)/|(sys|linux|netinet)/|(unistd|fcntl|pthread|windows)\.h|filesystem"


@dataclass(frozen=True)
class Ban:
    """Files whose path starts with a match of `files` may not include what starts with a match of `headers`."""

    files: str
    headers: str
    reason: str


BANS = [
    Ban(r"common/base/", r"common/(?!base/|platform/)", "only the platform lies below base"),
    Ban(r"common/(model|codec|wire)/", rf"{TRANSPORTS}|{FILES}", "this layer does no I/O"),
    Ban(r"receiver/(?!sources/|plain)", rf"{TRANSPORTS}|receiver/sources/", "the engine knows no transport"),
    Ban(r"receiver/disk/", r"receiver/(?!disk/)", "disk/ lies below the rest of the receiver"),
    Ban(r"receiver/plan/", rf"receiver/(?!plan/)|{FILES}", "plan/ is pure, and lies below the rest of the receiver"),
    Ban(r"receiver/(select|inventory)/", r"receiver/(reuse|publish|engine)/", "these come before the work on files"),
    Ban(r"receiver/(reuse|publish)/", r"receiver/engine/", "the engine uses these, and not the reverse"),
    Ban(r"sender/(source/|removal/|piping/responder)", TRANSPORTS, "this part of the sender knows no transport"),
    Ban(rf"(?!common/store/open|{BACKENDS})", BACKENDS, "only ObjectStore is for use"),
    Ban(r"(?!cli/|examples/|common/platform/)", r"iostream|common/platform/(process|terminal)", "only cli prints"),
    Ban(r"(?!common/platform/)", SYSTEM, "only common/platform calls the system"),
]


def objection(path: str, header: str) -> str | None:
    """Why the file at `path` may not include `header`, if it may not."""
    layer, used = path.split("/")[0], header.split("/")[0]
    if layer not in MAY_USE:
        return None
    if used in FOLDERS and used != layer and used not in MAY_USE[layer]:
        return f"{layer} may not use {used}"
    return next((ban.reason for ban in BANS if re.match(ban.files, path) and re.match(ban.headers, header)), None)


def types_defined_twice(headers: dict[str, str]) -> list[str]:
    """Takes each header's path and text. The linker would merge such types without a word."""
    defined_in: dict[str, str] = {}
    clashes = []
    for path, text in headers.items():
        namespace = ""
        for keyword, name in re.findall(r"^(namespace|class|struct) ([\w:]+)[^;{]*\{", text, re.MULTILINE):
            if keyword == "namespace":
                namespace = name
            elif (first := defined_in.setdefault(f"{namespace}::{name}", path)) != path:
                clashes.append(f"{path}: defines {namespace}::{name}, and so does {first}")
    return clashes


def main(paths: list[str]) -> int:
    status = 0
    for clash in types_defined_twice({path: Path(path).read_text() for path in paths if path.endswith(".hpp")}):
        print(clash)
        status = 1
    for path in paths:
        for number, line in enumerate(Path(path).read_text().splitlines(), 1):
            include = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
            if include and (reason := objection(path, include[1])):
                print(f"{path}:{number}: includes {include[1]}, but {reason}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
