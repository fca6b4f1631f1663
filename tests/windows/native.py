"""Tests that Windows' own Python runs, with the wheel installed: python tests/windows/native.py"""

import ctypes
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ptx_transfer as ptx
from ptx_transfer._process import find_program

SYNCHRONIZE = 0x100000


class Native(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.out = self.folder / "out"
        self.model = self.folder / "r\u00fcn" / "\u6a21\u578b.pt"
        self.model.parent.mkdir()
        self.model.write_bytes(os.urandom(1_000_000))
        self.copy = self.out / self.model.relative_to(self.folder)

        relay = subprocess.Popen(
            [find_program(), "relay", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True
        )
        self.addCleanup(relay.communicate)
        self.addCleanup(relay.kill)
        os.environ["PTX_SERVER"] = relay.stdout.readline().strip()
        os.environ.update(HF_ENDPOINT=os.environ["PTX_SERVER"], HF_HOME=str(self.folder / "huggingface"))

    def assert_copied(self):
        assert self.copy.read_bytes() == self.model.read_bytes()

    def test_send_and_receive(self):
        with ptx.send(self.model.parent, background=True) as sender:
            ptx.receive(sender.code, self.out)
        self.assert_copied()

    def test_a_sealed_folder_store(self):
        store, code = (
            (self.folder / "my store").as_uri().replace("%20", " "),
            subprocess.check_output([find_program(), "code"], text=True).strip(),
        )
        ptx.send(self.model.parent, to=store, seal=True, code=code)
        ptx.receive(f"{store}/{self.model.parent.name}", self.out, code=code)
        self.assert_copied()

    def test_a_watch_finishes(self):
        with ptx.watch(self.model.parent, settle=0.2) as watch:
            receiver = ptx.receive(watch.code, self.out, background=True)
            watch.flush(60)
        receiver.wait(60)
        self.assert_copied()

    def test_cancel_stops_a_watch_without_killing_it(self):
        watch = ptx.watch(self.model.parent)
        watch.cancel()
        with self.assertRaises(ptx.CancelledError):  # noqa: PT027
            watch.wait()
        assert watch._process._child.popen.returncode == 130

    def test_ptx_ends_with_a_python_that_is_killed(self):
        script = (
            "import ptx_transfer as p; print(p.watch('.', quiet=True)._process._child.popen.pid, flush=True); input()"
        )
        pipe = subprocess.PIPE
        with subprocess.Popen([sys.executable, "-c", script], cwd=self.folder, stdin=pipe, stdout=pipe) as python:
            kernel = ctypes.WinDLL("kernel32")
            child = kernel.OpenProcess(SYNCHRONIZE, False, int(python.stdout.readline()))
            python.kill()
        assert kernel.WaitForSingleObject(child, 60_000) == 0

    def test_a_file_that_another_program_holds_is_replaced_once_it_lets_go(self):
        self.copy.parent.mkdir(parents=True)
        self.copy.write_bytes(b"old")
        with ptx.send(self.model.parent, background=True) as sender:
            with self.copy.open("rb"):  # As a virus scanner would, Python forbids renaming it meanwhile.
                receiver = ptx.receive(sender.code, self.out, overwrite=True, background=True)
                with self.assertRaises(TimeoutError):  # noqa: PT027
                    receiver.wait(4)
            receiver.wait(60)
        self.assert_copied()


if __name__ == "__main__":
    unittest.main()
