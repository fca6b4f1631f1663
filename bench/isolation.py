"""Runs a benchmark that starts the programs of `install_peers` where there is nothing but loopback."""

import importlib
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bench import report
from bench.report import Row
from tests.support.paths import ROOT


def without_network(measure: Callable[[Path], list[Row]], scratch: Path) -> list[Row]:
    script = '. scripts/common.sh && install_peers && without_network "$@"'
    command = [sys.executable, "-m", __name__, measure.__module__, measure.__name__, str(scratch)]
    subprocess.run(["bash", "-e", "-c", script, "bash", *command], cwd=ROOT, check=True)
    return report.load(scratch / "rows.json")[0]


if __name__ == "__main__":
    module, function, folder = sys.argv[1:]
    report.save(Path(folder) / "rows.json", getattr(importlib.import_module(module), function)(Path(folder)), "")
