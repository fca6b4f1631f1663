"""A pytest plugin for tests that depend on the system or the user."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

# A command that makes permissions bind the one after it. Root without its capabilities is an ordinary owner, and
# unlike another user it can still reach the build and the test's folder.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def shares_syncs(folder: Path) -> bool:
    """Whether syncfs() reports failed writes there, so that ptx may use it."""
    kind = subprocess.run(["stat", "-f", "-c", "%T", folder], check=True, capture_output=True, text=True).stdout
    version = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    return kind.strip() in ("ext2/ext3", "btrfs", "tmpfs", "xfs") and version >= [5, 17]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "linux: needs Linux, and is deselected elsewhere")


def pytest_report_header() -> list[str]:
    return [] if sys.platform == "linux" else ["tests marked `linux` are deselected on this system"]


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if sys.platform != "linux":
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("linux")])
        items[:] = [item for item in items if not item.get_closest_marker("linux")]


def bytes_read() -> int:
    """By this process and the children that it has waited for. Linux."""
    return int(Path("/proc/self/io").read_text().split()[1])
