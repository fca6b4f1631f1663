"""The notebook's install cell, on a first VM and on a later one. Their Python has no ensurepip, as Colab's has none."""

import os
import subprocess

import nbformat

from tests.support.paths import ROOT, TOOLS

RUN_CELL = "import sys, IPython; IPython.InteractiveShell().run_cell(sys.argv[1]).raise_error()"


def run_on_new_machine(folder, cell):
    """Returns the version that the installed program prints."""
    programs = folder / "bin"
    python = TOOLS / "colab-python/bin/python3"
    subprocess.run([python, "-m", "venv", "--without-pip", "--system-site-packages", folder], check=True)
    assert subprocess.run([programs / "python3", "-m", "venv", folder / "another"], check=False).returncode != 0
    environment = {**os.environ, "PATH": f"{programs}:/usr/bin:/bin", "PTX_TOOLS_DIR": ""}
    subprocess.run([programs / "python3", "-c", RUN_CELL, cell], cwd=folder, env=environment, check=True)
    return subprocess.run([programs / "ptx", "--version"], check=True, capture_output=True, text=True).stdout


def test_the_first_machine_builds_the_wheel_and_the_next_only_installs_it(tmp_path):
    cells = {cell.id: cell.source for cell in nbformat.read(ROOT / "examples/colab.ipynb", as_version=4).cells}
    assert cells["install"] in (ROOT / "docs/colab.md").read_text()
    cell = cells["install"].replace("/content/drive", str(tmp_path / "drive"))

    assert run_on_new_machine(tmp_path / "first", cell.replace("URL-OF-THIS-REPOSITORY", str(ROOT))).startswith(
        "ptx 2."
    )
    assert run_on_new_machine(tmp_path / "second", cell).startswith("ptx 2.")
    assert not (tmp_path / "second/ptx-src").exists()
