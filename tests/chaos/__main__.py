"""Plays many chaos runs side by side, and prints what they came to, after Ctrl-C too."""

import argparse
import collections
import contextlib
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed

from tests.chaos.rig import JOURNAL_AVAILABLE
from tests.chaos.scenarios import run_apart
from tests.support.piping_server import PipingServer
from tests.support.ptx_relay import PtxRelay


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/chaos.sh", description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only-stores", action="store_true", help="play only the seeds that go through a store")
    parser.add_argument("--jobs", type=int, default=8, help="runs at a time; they mostly wait")
    parser.add_argument("--sanitized", action="store_true", help="the program has no relay and cannot take the shim")
    return parser.parse_args()


def main():
    options = parse_arguments()
    totals = collections.Counter(failed=0)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        relays = [stack.enter_context(kind()) for kind in [PipingServer, *([] if options.sanitized else [PtxRelay])]]
        pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"))
        stack.callback(pool.shutdown, cancel_futures=True)
        seeds = range(options.first_seed, options.first_seed + options.runs)
        if options.only_stores:
            seeds = range(6 * seeds.start + 5, 6 * seeds.stop, 6)
        journal = JOURNAL_AVAILABLE and not options.sanitized
        runs = [pool.submit(run_apart, seed, relays[seed % 5 % len(relays)].url, journal) for seed in seeds]
        for count, finished in enumerate(as_completed(runs), 1):
            totals.update(finished.result())
            if count % 50 == 0:
                print(f"{count} of {options.runs} runs, {totals['failed']} failed", flush=True)
    for name, count in sorted(totals.items()):
        print(f"{count:>9,} {name}")
    passed = totals["transfer runs"] + totals["watch runs"] + totals["habits runs"]
    return 0 if passed == options.runs else 1


if __name__ == "__main__":
    sys.exit(main())
