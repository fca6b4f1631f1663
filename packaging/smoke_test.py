"""Has the installed wheel send and unpack an archive through its own relay, on a system that has no bare root."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

import ptx_transfer

FILES = {name: os.urandom(1_000_000) for name in ("caf\u00e9.pt", "\u6a21\u578b.pt", "\u6570\u636e.pt")}


def transfer(folder: Path, server: str) -> None:
    with tarfile.open(folder / "run.tar.gz", "w:gz") as archive:
        for name, content in FILES.items():
            (folder / name).write_bytes(content)
            archive.add(folder / name, f"run/{name}")
    with ptx_transfer.send(folder / "run.tar.gz", server=server, timeout=30, background=True) as sender:
        assert sender.code
        ptx_transfer.receive(sender.code, folder / "out", server=server, timeout=30, extract=True)
    if {path.name: path.read_bytes() for path in (folder / "out/run").iterdir()} != FILES:
        raise SystemExit("the files that arrived are not those that were sent")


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
