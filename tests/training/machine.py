"""Runs a script of scripts/ on a "VM" that can be killed and wiped, with a mock of Cloud Storage that outlives it."""

import contextlib
import os
import random
import shutil
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil  # type: ignore[import-untyped]

from tests.support.buckets import URL
from tests.support.gcs_mock import GcsMock
from tests.support.paths import BINARY, ROOT, TOOLS
from tests.support.ptx import Process, Ptx, sealed_environment
from tests.support.waiting import wait_until

PATIENCE = 300.0
STEPS_BETWEEN_SAVES = 2  # As in scripts/shared.py.


@dataclass(frozen=True)
class Outcome:
    weights: str  # A digest.
    resumed_from: list[int]  # The step at which each machine began.


@contextlib.contextmanager
def _machine(framework: str, folder: Path, gcs: GcsMock) -> Iterator[tuple[Process, int]]:
    """Yields the script, and a descriptor that lets it take one step for each line. Nothing survives the block."""
    folder.mkdir()
    settings: dict[str, str | Path] = {
        "STORAGE_EMULATOR_HOST": gcs.url,
        "PYTHONPATH": ROOT / "python",
        "PTX_BINARY": BINARY,
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
    }
    command: list[str | Path] = [
        TOOLS / "torch/bin/python",
        Path(__file__).parent / f"scripts/with_{framework}.py",
        URL,
    ]
    steps_in, steps_out = os.pipe()
    script = Process(command, sealed_environment(folder, settings), folder, steps_in)
    try:
        yield script, steps_out
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            children = psutil.Process(script.pid).children(recursive=True)
            script.signal(signal.SIGSTOP)
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
        script.kill()
        os.close(steps_in)
        os.close(steps_out)
        shutil.rmtree(folder)


def _count_finished(user: Ptx) -> int:
    return len(user.run("ls", f"{URL}/run", "--json").events_of("checkpoint", unfinished=False))


def _first_step(script: Process) -> int:
    return int(script.wait_for_text(r"step (\d+)\n", PATIENCE)[1])


def _train_and_die(framework: str, folder: Path, gcs: GcsMock, user: Ptx, dice: random.Random) -> int:
    saved = _count_finished(user)
    with _machine(framework, folder, gcs) as (script, steps):
        os.write(steps, b"\n" * (STEPS_BETWEEN_SAVES + 1))
        start = _first_step(script)
        wait_until(lambda: _count_finished(user) > saved, "a new checkpoint", PATIENCE)
        # It dies in a step, in a save, while that settles or while it is uploaded.
        os.write(steps, b"\n" * dice.randint(1, 2 * STEPS_BETWEEN_SAVES))
        time.sleep(dice.uniform(0, 0.6))
    return start


def train(framework: str, scratch: Path, deaths: int, seed: int = 0) -> Outcome:
    """Runs the same script on one new machine after another, until one lives to the end."""
    dice = random.Random(seed)
    with GcsMock() as gcs, Ptx(scratch / "laptop") as user:
        user.env["STORAGE_EMULATOR_HOST"] = gcs.url
        starts = [_train_and_die(framework, scratch / "vm", gcs, user, dice) for _ in range(deaths)]
        with _machine(framework, scratch / "vm", gcs) as (script, steps):
            os.write(steps, b"\n" * 1000)
            script.finish(timeout=PATIENCE)
            return Outcome(script.wait_for_text(r"weights (\w+)")[1], [*starts, _first_step(script)])
