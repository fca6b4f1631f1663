"""`rclone serve s3`, which people put in front of other providers. It answers a range with 200."""

import contextlib
import socket
import subprocess

import pytest

from tests.support.minio import MinioStore
from tests.support.paths import TOOLS
from tests.support.ports import LOOPBACK, ReservedPort
from tests.support.ptx import sealed_environment
from tests.support.s3_mock import ACCESS_KEY, SECRET_KEY
from tests.support.trees import MB, assert_same, make_tree
from tests.support.waiting import wait_until


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, int(address.rpartition(":")[2]))) == 0


@pytest.fixture
def store(tmp_path):
    disk = make_tree(tmp_path / "disk", {"bkt": None})
    with contextlib.closing(ReservedPort()) as port:
        address = port.address
    command = [TOOLS / "peers/bin/rclone", "serve", "s3", disk, "--addr", address, "--config="]
    with subprocess.Popen([*command, f"--auth-key={ACCESS_KEY},{SECRET_KEY}"], env=sealed_environment(disk)) as server:
        try:
            wait_until(lambda: is_listening(address), "rclone to start")
            yield MinioStore(f"http://{address}", "backup")
        finally:
            server.kill()


def test_a_run_goes_up_and_comes_back(owner, store, tmp_path, out):
    run = make_tree(tmp_path / "run", {"large.bin": 20 * MB, "sub/small": b"1", "empty": b""})
    owner.send(run, store.url).finish()
    assert owner.send(run, store.url).finish()["bytes_moved"] == 0
    owner.receive(f"{store.url}/run", "-o", out).finish()
    assert_same(run, out / "run")
