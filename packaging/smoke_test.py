"""Has the installed wheel send and unpack each kind of archive through its own relay, where there is no bare root."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import ptx_transfer

FILES = {name: os.urandom(1_000_000) for name in ("caf\u00e9.pt", "\u6a21\u578b.pt", "\u6570\u636e.pt")}


def zstd_frame_of(content: bytes) -> bytes:
    """Python has no zstd before 3.14, so this frame holds its blocks uncompressed."""
    most = 2**17
    frame = b"\x28\xb5\x2f\xfd\x00\x38"
    for start in range(0, len(content), most):
        block = content[start : start + most]
        frame += (len(block) << 3 | (start + most >= len(content))).to_bytes(3, "little") + block
    return frame


def make_archives(folder: Path) -> list[Path]:
    (folder / "run").mkdir()
    for name, content in FILES.items():
        (folder / "run" / name).write_bytes(content)
    kinds = ("tar", "gztar", "xztar", "bztar", "zip")
    archives = [Path(shutil.make_archive(str(folder / "run"), kind, folder, "run")) for kind in kinds]
    (folder / "run.tar.zst").write_bytes(zstd_frame_of(archives[0].read_bytes()))
    return [*archives, folder / "run.tar.zst"]


def transfer(folder: Path, server: str) -> None:
    for archive in make_archives(folder):
        out = folder / "out" / archive.name
        with ptx_transfer.send(archive, server=server, timeout=30, background=True) as sender:
            assert sender.code
            ptx_transfer.receive(sender.code, out, server=server, timeout=30, extract=True)
        if {path.name: path.read_bytes() for path in out.glob("run/*")} != FILES:
            raise SystemExit(f"the files that arrived in {archive.name} are not those that were sent")


def main() -> None:
    command = ["ptx-transfer", "relay", "--listen", "127.0.0.1:0"]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as relay:
        try:
            assert relay.stdout
            transfer(Path(folder), relay.stdout.readline().strip())
        finally:
            relay.kill()


if __name__ == "__main__":
    main()
