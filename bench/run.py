"""Runs benchmarks and prints their tables. Exits with 1 if one fails or misses a target.

A benchmark is a module of this package, listed in BENCHMARKS, with a function `run(scratch: Path) -> list[Row]`.
`scratch` is an empty folder, which is removed afterwards.
"""

import argparse
import importlib
import os
import platform
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bench import chart, report
from bench.report import Row
from tests.support.paths import ROOT

BENCHMARKS = [
    "faults",
    "latency",
    "round_trips",
    "mounts",
    "compression",
    "codec_speed",
    "bases",
    "speed",
    "coding",
    "scale",
    "relay",
    "bucket",
    "s3",
    "uploads",
    "copying",
    "records",
    "watch",
    "trainer",
    "runs",
    "saves",
    "plain",
    "sources",
]
CHARTED = ["compression", "speed"]
RESULTS = ROOT / "build/bench"
DOCUMENT = ROOT / "docs/internals/performance.md"


def describe_machine() -> str:
    return f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"


def measure(name: str) -> bool:
    """Runs one benchmark, then prints and saves its rows. Returns whether it met every target."""
    print(f"## {name}\n", flush=True)
    started = time.monotonic()
    saved = RESULTS / f"{name}.json"
    saved.unlink(missing_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=RESULTS) as scratch:
            rows: list[Row] = importlib.import_module(f"bench.{name}").run(Path(scratch))
    except Exception:  # The other benchmarks are still worth running.
        traceback.print_exc()
        return False
    report.save(saved, rows, describe_machine())
    print(f"{report.table(rows, with_targets=True)}\nTook {time.monotonic() - started:.0f} s.\n", flush=True)
    return all(row.met is not False for row in rows)


def write_docs() -> None:
    """Rewrites the region of each benchmark that has saved results. The chart is redrawn once those in it have."""
    document = DOCUMENT.read_text()
    saved = {name: report.load(path) for name in BENCHMARKS if (path := RESULTS / f"{name}.json").exists()}
    for name, (rows, machine) in saved.items():
        text = f"{report.table(rows, with_targets=False)}\nBy `bench/run.sh {name}`; {machine}.\n"
        document = report.replace_region(document, name, text)
    DOCUMENT.write_text(document)
    if unmeasured := [name for name in CHARTED if name not in saved]:
        print(f"The chart is unchanged, for lack of results from: {' '.join(unmeasured)}", file=sys.stderr)
        return
    bars = [bar for name in CHARTED for row in saved[name][0] for bar in row.bars]
    DOCUMENT.with_suffix(".svg").write_text(chart.draw(bars))


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description="Measures ptx against its targets and peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--write-docs", action="store_true", help="put saved results in docs/internals/performance.md")
    parser.add_argument("--no-run", action="store_true", help="measure nothing; for use with --write-docs")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(BENCHMARKS)}")

    RESULTS.mkdir(parents=True, exist_ok=True)
    names = [] if arguments.no_run else arguments.names or BENCHMARKS
    failed = [name for name in names if not measure(name)]
    if arguments.write_docs:
        write_docs()
    if failed:
        print(f"Failed or missed a target: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
