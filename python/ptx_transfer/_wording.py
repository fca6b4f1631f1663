"""The program's messages, with Python's arguments in place of its flags."""

import json
import re
import shlex

from ptx_transfer._options import SWITCHES, ReceiveOptions, WatchOptions
from ptx_transfer._reports import Event

_ARGUMENTS = {*ReceiveOptions.__annotations__, *WatchOptions.__annotations__, "code", "to_profile"}
_OTHERS = {
    "-o": "`directory`",
    "--watch": "watch()",
    "--dry-run": "ls()",
    "`ptx ls`": "ls()",
    "`ptx check`": "check()",
    "`ptx prune`": "prune()",
    "`ptx rm`": "rm()",
    "`--compress never`": 'compress="never"',
    "--compress never": 'compress="never"',
}
_GLOB = r"""(?:"[^"\\]*"|'[^']*'|(?!and |or )[^\s'"\\-][^\s'"\\]*)"""
_PIECES = re.compile(
    "|".join(
        [
            rf"(?P<other>(?<!\S)(?:{'|'.join(map(re.escape, _OTHERS))})(?![\w-])(?: DIR)?)",
            r"(?P<help>\. See `ptx \w+ --help`)",
            r"(?<!\w)'[^']*'|`[^`]*`",  # A path or a command stays as it is.
            rf"(?P<advice>--(?P<repeated>checkpoints|include|exclude) {_GLOB}(?: --(?P=repeated) {_GLOB})*(?=\. |$))",
            r"(?<!\S)--(?P<flag>[a-z][a-z0-9-]*)(?: (?:FILE|NAME|PROJECT)\b)?",
        ]
    )
)


def _reword(piece: re.Match[str]) -> str:
    if piece["other"]:
        return _OTHERS[piece["other"].removesuffix(" DIR")]
    if piece["advice"]:
        globs = shlex.split(piece["advice"])[1::2]
        return f"{piece['repeated']}={json.dumps(globs if len(globs) > 1 else globs[0], ensure_ascii=False)}"
    name = (piece["flag"] or "").replace("-", "_")
    if name in _ARGUMENTS:
        return f"{name}=True" if name in SWITCHES else f"`{name}`"
    return "" if piece["help"] else piece[0]


def in_python(event: Event) -> Event:
    """The same event, with its texts for people reworded."""
    texts: Event = {
        key: _PIECES.sub(_reword, event[key]) for key in ("message", "cause", "text", "reason") if key in event
    }
    problems = {"problems": list(map(in_python, event["problems"]))} if "problems" in event else {}
    return {**event, **texts, **problems}
