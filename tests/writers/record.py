"""Runs writers of train.py under strace, and keeps what each did to its folder. scripts/record-writers.sh starts this.

README.md describes a recording. Each one is replayed here, and must match the real folder after every save.
"""

import json
import lzma
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.recordings import FOLDER, Recording, Replay
from tests.support.trees import snapshot
from tests.writers.train import MARKS, WRITERS

CALLS = (
    "openat,write,pwrite64,writev,lseek,ftruncate,sendfile,"
    "mkdir,mkdirat,rmdir,rename,renameat,renameat2,link,linkat,symlink,symlinkat,unlink,unlinkat"
)
# With -xx every string and path is in hexadecimal, so no comma or quote of its own can confuse these.
LINE = re.compile(r"\d+ +(\w+)\((.*)\) += (\d+)(?:<(.*)>)?")
TEXT = re.compile(r'["<]((?:\\x..)*)[">]')
WORK = Path.cwd() / "work"
RUN = WORK / "run"
# DeepSpeed copies these into a run. They are not ours to keep, so they are recorded blank.
PACKAGE_CODE = {"zero_to_fp32.py", "zero_to_torch.py"}


def decode(word):
    return b"".join(bytes.fromhex(text.replace("\\x", "")) for text in TEXT.findall(word))


def path_of(*words):
    """The path that a descriptor, a name or both stand for."""
    return Path(os.path.normpath(WORK.joinpath(*(os.fsdecode(decode(word)) for word in words))))


class Recorder:
    """Turns system calls into operations. It follows every file that is written, since one may be moved into RUN."""

    def __init__(self):
        self.operations = []
        self.data = bytearray()
        self.folders = []  # The real folder at each mark.
        self._contents = {}
        self._offsets = {}  # By descriptor. None appends.

    def take(self, line):
        if not (match := LINE.match(line)):
            return
        call, words, result = match[1], match[2].split(", "), int(match[3])
        descriptor = words[0].partition("<")[0]
        match call:
            case "openat" if "O_RDONLY" not in words[2]:
                self._open(path_of(f"<{match[4]}>"), match[3], words[2])
            case "lseek" if path_of(words[0]) in self._contents and self._offsets.get(descriptor) is not None:
                self._offsets[descriptor] = result
            case "write" if path_of(words[0]) == WORK / MARKS:
                kind, truth, folder = json.loads(decode(words[1]))
                self.operations.append([kind, truth])
                self.folders.append(folder)
            case "write" | "writev":
                self._append(words[0], decode("".join(words[1:]))[:result])
            case "pwrite64":
                self._write(path_of(words[0]), int(words[3]), decode(words[1])[:result])
            case "sendfile":
                # A source that this run did not write is PACKAGE_CODE.
                source = self._contents.get(path_of(words[1]), b"\n" * result)
                self._append(words[0], bytes(source[:result]))
            case "ftruncate" if (path := path_of(words[0])) in self._contents:
                size, content = int(words[1]), self._contents[path]
                content[:] = content[:size].ljust(size, b"\0")
                self._note("truncate", path, size)
            case "mkdir" | "rmdir" | "unlink":
                self._change(call, path_of(words[0]))
            case "mkdirat":
                self._change("mkdir", path_of(*words[:2]))
            case "unlinkat":
                self._change("rmdir" if "AT_REMOVEDIR" in words[2] else "unlink", path_of(*words[:2]))
            case "rename" | "link":
                self._name(call, path_of(words[0]), path_of(words[1]))
            case "renameat" | "renameat2" | "linkat":
                self._name(call.partition("at")[0], path_of(*words[:2]), path_of(*words[2:4]))
            case "symlink" | "symlinkat":
                self._note("symlink", path_of(*words[1:]), os.fsdecode(decode(words[0])))

    def _note(self, kind, path, *details):
        if RUN in path.parents:
            self.operations.append([kind, str(path.relative_to(RUN)), *details])

    def _open(self, path, descriptor, flags):
        self._offsets[descriptor] = None if "O_APPEND" in flags else 0
        if path not in self._contents or "O_TRUNC" in flags:
            self._contents.setdefault(path, bytearray()).clear()
            self._note("create", path)

    def _append(self, word, data):
        if (path := path_of(word)) in self._contents:
            descriptor = word.partition("<")[0]
            offset = self._offsets.get(descriptor)
            self._write(path, len(self._contents[path]) if offset is None else offset, data)
            if offset is not None:
                self._offsets[descriptor] += len(data)

    def _write(self, path, offset, data):
        if path not in self._contents or not data:
            return
        content = self._contents[path]
        content[:] = content.ljust(offset, b"\0")
        content[offset : offset + len(data)] = data
        if RUN in path.parents:
            self.data += data
            last = self.operations[-1]
            if last[:2] == ["write", str(path.relative_to(RUN))] and last[2] + last[3] == offset:
                last[3] += len(data)
            else:
                self._note("write", path, offset, len(data))

    def _change(self, kind, path):
        self._contents.pop(path, None)
        self._note(kind, path)

    def _name(self, kind, old, new):
        for path in [path for path in self._contents if path.is_relative_to(old)]:
            self._contents[new / path.relative_to(old)] = self._contents[path]
            if kind == "rename":
                del self._contents[path]
        if RUN in old.parents:
            self._note(kind, old, str(new.relative_to(RUN)))
        elif RUN in new.parents:
            self._note("move-in", new, len(self._contents[new]))
            self.data += self._contents[new]


def record(name):
    shutil.rmtree(WORK, ignore_errors=True)
    (WORK / "tmp").mkdir(parents=True)
    trace = WORK.parent / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-z", "-y", "-xx", "-s", "99999999", "-e", f"trace={CALLS}"]
    command = [*strace, "-o", trace, sys.executable, "-m", "tests.writers.train", name]
    subprocess.run(command, cwd=WORK, env={**os.environ, "TMPDIR": str(WORK / "tmp")}, check=True)

    recorder = Recorder()
    with trace.open() as lines:
        for line in lines:
            recorder.take(line)
    replay = Replay(Recording(name, recorder.operations, bytes(recorder.data)), WORK / "replay")
    for mark, folder in zip(replay.recording.saves, recorder.folders, strict=True):
        replay.run_to(mark.end)
        if differing := {path for path, _ in snapshot(replay.folder).items() ^ folder.items()} - PACKAGE_CODE:
            raise SystemExit(f"{name}: the replay differs from the real folder in {sorted(differing)}")

    lines = [json.dumps(operation) for operation in recorder.operations]
    (FOLDER / f"{name}.jsonl").write_text("\n".join(lines) + "\n")
    (FOLDER / f"{name}.xz").write_bytes(lzma.compress(recorder.data))


if __name__ == "__main__":
    for writer in sys.argv[1:] or WRITERS:
        record(writer)
