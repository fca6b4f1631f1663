"""fake-gcs-server, an emulator of Cloud Storage that others wrote, on loopback."""

import os
import subprocess
from pathlib import Path

from tests.support.fault_proxy import FaultProxy
from tests.support.paths import ROOT, install_once
from tests.support.ports import LOOPBACK, ReservedPort
from tests.support.waiting import wait_until

VERSION = "1.56.1"


def _build(folder: Path) -> None:
    subprocess.run(["bash", "-e", "-c", ". scripts/common.sh && need_program go golang-go:go"], cwd=ROOT, check=True)
    module = f"github.com/fsouza/fake-gcs-server@v{VERSION}"
    subprocess.run(["go", "install", module], env={**os.environ, "GOBIN": str(folder)}, check=True)


def program() -> Path:
    return install_once(f"fake-gcs-server-{VERSION}", _build) / "fake-gcs-server"


class FakeGcsServer:
    """Serves `url` inside a `with` block, with one empty bucket. `folder` is scratch space.

    With `counted`, `url` leads through `link`, and so do the addresses that the server gives out for uploads.
    """

    def __init__(self, folder: Path, bucket: str, *, counted: bool = False) -> None:
        (folder / bucket).mkdir(parents=True)
        self._port = ReservedPort()
        self.url = f"http://{self._port.address}"
        self.link = FaultProxy(self.url)
        if counted:
            self.url = self.link.url
        flags = {
            "scheme": "http",
            "host": LOOPBACK,
            "port": self._port.number,
            "backend": "memory",
            "data": folder,
            "external-url": self.url,
            "public-host": self.url.removeprefix("http://"),
            "log-level": "error",
        }
        command = [str(program()), *(f"-{name}={value}" for name, value in flags.items())]
        self._process = subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL)

    def __enter__(self) -> "FakeGcsServer":
        wait_until(lambda: self._process.poll() is not None or self._port.is_listening(), "fake-gcs-server to listen")
        if self._process.poll() is not None:
            raise RuntimeError("fake-gcs-server exited")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self.link.close()
        self._port.close()


if __name__ == "__main__":
    program()
