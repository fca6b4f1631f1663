"""Builds the last release from the repository's history, once. Run it as a module to do that ahead of the tests."""

import subprocess
from pathlib import Path

from tests.support.paths import ROOT, install_once

COMMIT = "0e73e30"


def is_in_history() -> bool:
    return subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=ROOT, capture_output=True).returncode == 0


def _build(folder: Path) -> None:
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    # Unoptimised, which halves the build and changes no behaviour.
    settings = ["CMAKE_CXX_FLAGS_RELEASE=-O0", "PTX_BUILD_RELAY=OFF", "CMAKE_PROJECT_INCLUDE=cmake/Precompile.cmake"]
    configure = ["cmake", "--preset", "release", "--log-level=WARNING", *(f"-D{setting}" for setting in settings)]
    for command in configure, ["cmake", "--build", "build/release", "--target", "ptx"]:
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def source_tree() -> Path:
    return install_once(f"release-{COMMIT}", _build)


def program() -> Path:
    return source_tree() / "build/release/cli/ptx"


if __name__ == "__main__" and is_in_history():
    source_tree()
