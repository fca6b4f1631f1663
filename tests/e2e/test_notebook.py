"""The package in a real Jupyter kernel: the example notebook, the stop button, and a kernel that dies."""

import html
import os
import re
import signal

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.paths import ROOT
from tests.support.python_user import transfers_of, wait_for_death
from tests.support.trees import MB, assert_same, make_tree

# What the example uses of google.colab, which exists only there.
COLAB = """
import sys
from unittest import mock
sys.modules["google.colab"] = mock.Mock(spec=["auth", "drive", "userdata"], userdata={secrets!r})
"""


class Kernel:
    """Runs cells, and keeps in `pages` each version of each HTML output."""

    def __init__(self, folder, environment):
        self.manager, self._client = start_new_kernel(cwd=folder, env=environment, startup_timeout=90)
        self.pid = self.manager.provisioner.pid
        self.pages = []
        self.everything = ""

    def start(self, source):
        self._cell = self._client.execute(source, stop_on_error=False)
        self._busy = True
        self._error = None

    def join(self):
        """Waits for the cell. Returns the name and text of its exception, if it raised one."""
        while self._busy:
            self._read()
        return self._error

    def run(self, source):
        self.start(source)
        assert self.join() is None

    def wait_for_text(self, pattern):
        while pattern not in self.everything:
            self._read()

    def wait_for_page(self, pattern):
        while not (match := re.search(pattern, "\n".join(self.pages))):
            self._read()
        return match

    def close(self):
        self._client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def _read(self):
        message = self._client.get_iopub_msg(timeout=60)
        kind, content = message["msg_type"], message["content"]
        if kind != "execute_input":
            self.everything += repr(content)
        if kind in ("display_data", "update_display_data"):
            self.pages.append(content["data"]["text/html"])
        if message["parent_header"].get("msg_id") == self._cell:
            if kind == "error":
                self._error = f"{content['ename']}: {content['evalue']}"
            self._busy &= content.get("execution_state") != "idle"


@pytest.fixture
def kernel(python_environment, gcs, tmp_path):
    started = Kernel(tmp_path, {**python_environment, "STORAGE_EMULATOR_HOST": gcs.url})
    yield started
    started.close()


def test_the_example_notebook(kernel, ptx, gcs, tmp_path, out):
    notebook = nbformat.read(ROOT / "examples/colab.ipynb", as_version=4)
    nbformat.validate(notebook)
    cells = {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}
    del cells["install"]  # tests/packaging runs it.
    run, fixed_code = tmp_path / "ptx-example", ptx.new_code()
    kernel.run(COLAB.format(secrets={"PTX_CODE": fixed_code}))
    kernel.run(cells.pop("mount"))
    kernel.run(cells.pop("sample"))

    kernel.start(cells.pop("relay"))
    ptx.start(*kernel.wait_for_page(r">ptx (receive [^<]+)<")[1].split(), "-o", out / "relay").finish()
    assert kernel.join() is None
    assert "Done: 2 files, 2 MB" in kernel.pages[-1]
    assert_same(run, out / "relay" / run.name)

    kernel.run(cells.pop("bucket").replace("YOUR-BUCKET", "bkt"))
    command = kernel.wait_for_page(r">ptx (receive gs:[^<]+)<")[1].split()
    ptx.start(*command, "-o", out / "bucket", env={"STORAGE_EMULATOR_HOST": gcs.url}).finish()
    assert_same(run, out / "bucket" / run.name)
    kernel.run(cells.pop("restore").replace("YOUR-BUCKET", "bkt"))
    assert_same(run, tmp_path / "restored" / run.name)

    receiver = ptx.receive(fixed_code, "-o", out / "watch")
    kernel.run(cells["watch"])  # People run cells twice.
    for name in ("watch", "train", "finish"):
        kernel.run(cells.pop(name))
    receiver.finish()
    assert len(os.listdir(run)) == 3
    assert_same(run, out / "watch" / run.name)
    assert fixed_code not in kernel.everything
    assert not cells, "each cell of the example needs a step in this test"


def test_the_bar_moves_after_its_cell_has_ended_and_names_stay_text(kernel, ptx, link, tmp_path, out):
    name = "<img src=x onerror=alert(1)>&amp;"
    sender = ptx.send(make_tree(tmp_path / "run", {name: 3 * MB, "<script>": b"new"}))
    make_tree(out, {"run/<script>": b"old"})
    held = link()
    held.hold_at(MB)
    kernel.run("import ptx_transfer")
    kernel.run(f"job = ptx_transfer.receive({sender.code!r}, 'out', server={held.url!r}, background=True)")
    kernel.wait_for_page(r'<progress value="[1-9]\d{5}" max="3\d{6}">')
    kernel.wait_for_page(re.escape(html.escape(name)))
    held.release()
    kernel.wait_for_page(r"(?s)Not finished.*run/&lt;script&gt;: different")
    assert set(re.findall(r"<(\w+)", "".join(kernel.pages))) == {"pre", "progress"}


def test_the_stop_button_stops_only_its_own_cell_and_a_dead_kernel_leaves_nothing(kernel, tmp_path):
    make_tree(tmp_path / "run", {"a": b"a"})
    kernel.run("import ptx_transfer, time; watch = ptx_transfer.watch('run', quiet=True)")
    background = transfers_of(kernel.pid)
    assert len(background) == 2

    kernel.start("ptx_transfer.send('run')")
    code = kernel.wait_for_page(r"ptx receive ([\w-]+)")[1]
    assert len(transfers_of(kernel.pid)) == 4
    kernel.manager.interrupt_kernel()
    assert kernel.join().startswith("KeyboardInterrupt")
    assert transfers_of(kernel.pid) == background
    kernel.wait_for_page("Not finished")
    assert code not in kernel.pages[-1]

    for number, statement in enumerate(["time.sleep(60)", "watch.flush()"]):
        kernel.start(f"print('cell {number}', flush=True); {statement}")
        kernel.wait_for_text(f"cell {number}")
        kernel.manager.interrupt_kernel()
        assert kernel.join().startswith("KeyboardInterrupt")
    # Two signals would have cancelled it by now.
    kernel.start("watch.wait(1)")
    assert kernel.join().startswith("TimeoutError")

    os.kill(kernel.pid, signal.SIGKILL)
    wait_for_death(background)
