"""The image that scripts/container.sh has built. Its relay listens on every address, so run this without a network."""

import json
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.paths import ROOT
from tests.support.ptx import Ptx
from tests.support.ptx_relay import PtxRelay
from tests.support.trees import MB, assert_same, make_tree


class Container:
    def __init__(self, folder, ptx):
        self._ptx = ptx
        self._buildah = ["--storage-driver=vfs", f"--root={folder}/storage", f"--runroot={folder}/state"]
        self._name = self.ask("from", "--quiet", f"docker-archive:{ROOT}/dist/ptx-image.tar")
        self.config = json.loads(self.ask("inspect", self._name))["OCIv1"]["config"]
        self.root = Path(self.ask("mount", self._name))

    def ask(self, *words):
        return subprocess.check_output(["buildah", *self._buildah, *words], text=True).strip()

    def run(self, *arguments, options=()):
        """buildah ignores the image's command, so this does what an engine would."""
        command = [*self.config["Entrypoint"], *(arguments or self.config["Cmd"])]
        words = [*self._buildah, "run", "--isolation=chroot", *options, self._name, "--", *command]
        return self._ptx.start(*words, program=Path("/usr/bin/buildah"))


@pytest.fixture
def ptx(tmp_path):
    with Ptx(tmp_path / "home") as runner:
        yield runner


@pytest.fixture
def container(tmp_path, ptx):
    return Container(tmp_path, ptx)


def test_it_holds_one_program_and_the_roots(container):
    files = [path.relative_to(container.root) for path in container.root.rglob("*") if path.is_file()]
    others = {str(path) for path in files if ".so" not in path.suffixes and path.parts[:3] != ("usr", "share", "doc")}
    assert others == {"usr/bin/ptx", "etc/ssl/certs/ca-certificates.crt"}


def test_it_is_a_relay_that_is_not_root_and_stops_on_sigterm(container, ptx, tmp_path):
    engine = container.run()
    engine.wait_for_text(r":8080\S*\n")
    run = make_tree(tmp_path / "run", {"model.pt": MB})
    server = "http://127.0.0.1:8080"
    ptx.receive(ptx.send(run, server=server).code, "-o", tmp_path / "out", server=server).finish()
    assert_same(run, tmp_path / "out/run")

    (relay,) = (child for child in psutil.Process(engine.pid).children(recursive=True) if child.name() == "ptx")
    assert relay.uids().real == 65532
    relay.send_signal(signal.SIGTERM)
    engine.finish(143)


def test_it_sends_a_mounted_folder_to_a_host_that_it_looks_up(container, ptx, tmp_path):
    run = make_tree(tmp_path / "run", {"model.pt": MB, "logs/\u6a21\u578b.txt": 10})
    with PtxRelay() as relay:
        server = relay.url.replace("127.0.0.1", "localhost")
        sender = container.run("send", "run", "--json", "--server", server, options=[f"--volume={run}:/data/run:ro"])
        ptx.receive(sender.code, "-o", tmp_path / "out", server=relay.url).finish()
        sender.finish()
    assert_same(run, tmp_path / "out/run")
