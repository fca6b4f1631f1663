"""Runs the contract suites of tests/contract."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tests.support.paths import BINARY
from tests.support.ptx import sealed_environment

PROGRAM = BINARY.parents[1] / "tests/contract/contract"
STORE_SUITES = "Store*"


def assert_keeps_contract(suites: str, home: Path, variables: Mapping[str, str]) -> None:
    command = [str(PROGRAM), f"--gtest_filter={suites}"]
    environment = sealed_environment(home, variables)
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", timeout=240)
    if ran.returncode != 0 or not re.search(r"PASSED +\] [1-9]", ran.stdout):
        raise AssertionError(ran.stdout + ran.stderr)
