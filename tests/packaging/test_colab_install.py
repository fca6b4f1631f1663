"""The notebook's install cell, on a first VM and on a later one."""

import subprocess
import sys

import nbformat

from tests.support.paths import ROOT

RUN_CELL = "import sys, IPython; IPython.InteractiveShell().run_cell(sys.argv[1]).raise_error()"


def run_on_new_machine(folder, cell):
    """Returns the version that the installed program prints."""
    programs = folder / "bin"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", "ipython"], check=True)
    subprocess.run([programs / "python", "-c", RUN_CELL, cell], cwd=folder, check=True)
    return subprocess.run([programs / "ptx", "--version"], check=True, capture_output=True, text=True).stdout


def test_the_first_machine_builds_the_wheel_and_the_next_only_installs_it(tmp_path):
    cells = {cell.id: cell.source for cell in nbformat.read(ROOT / "examples/colab.ipynb", as_version=4).cells}
    assert cells["install"] in (ROOT / "docs/colab.md").read_text()
    cell = cells["install"].replace("/content/drive", str(tmp_path / "drive"))

    assert run_on_new_machine(tmp_path / "first", cell.replace("URL-OF-THIS-REPOSITORY", str(ROOT))).startswith(
        "ptx 1."
    )
    assert run_on_new_machine(tmp_path / "second", cell).startswith("ptx 1.")
    assert not (tmp_path / "second/ptx-src").exists()
