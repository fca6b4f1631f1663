"""A bucket of fake-gcs-server as a folder, through the real gcsfuse or rclone. scripts/test-peers.sh installs them."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.support.fake_gcs import FakeGcsServer
from tests.support.paths import TOOLS
from tests.support.ptx import sealed_environment
from tests.support.waiting import wait_until

KINDS = ["gcsfuse", "rclone"]


def _command(kind: str, url: str) -> list[str]:
    if kind == "gcsfuse":
        flags = f"--foreground --anonymous-access --custom-endpoint={url}/storage/v1/"
        flags += " --metadata-cache-ttl-secs=0 --enable-hns=false"  # The emulator needs both.
        return [f"{TOOLS}/peers/bin/gcsfuse", *flags.split(), "--log-severity=error", "bkt"]
    flags = f"--vfs-cache-mode=off --gcs-anonymous --gcs-bucket-policy-only --gcs-endpoint={url}/storage/v1/"
    return [f"{TOOLS}/peers/bin/rclone", "mount", *flags.split(), ":gcs:bkt"]


@contextlib.contextmanager
def mounted_bucket(kind: str, scratch: Path) -> Iterator[tuple[Path, FakeGcsServer]]:
    folder = scratch / "mount"
    folder.mkdir(parents=True)
    with FakeGcsServer(scratch / "server", "bkt", counted=True) as server:
        environment = sealed_environment(scratch, {"STORAGE_EMULATOR_HOST": None})
        with subprocess.Popen([*_command(kind, server.url), folder], env=environment) as daemon:
            try:
                wait_until(lambda: daemon.poll() is not None or os.path.ismount(folder), f"{kind} to mount")
                if daemon.poll() is not None:
                    raise RuntimeError(f"{kind} exited")
                yield folder, server
            finally:
                subprocess.run(["umount", "--lazy", folder], check=False)
                daemon.kill()
