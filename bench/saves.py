"""What declared saves cost: the wait for a store's confirmation, a training's speed, and requests on many machines.

The training is a CPU loop on one thread that saves 25 MB under one name every 100 steps, so each save is copied. Each
machine of many is a watch with its own folder and link to MinIO, and a part is one file of 100 kB.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from bench.bucket import finished
from bench.isolation import without_network
from bench.report import Row
from bench.rig import PATIENCE
from tests.support.fault_proxy import FaultProxy
from tests.support.minio import MinioStore, minio_server
from tests.support.paths import BINARY, ROOT, TOOLS
from tests.support.ptx import Ptx, sealed_environment
from tests.support.trees import KB, make_tree

REPEATS = 5
STEPS = 1000
FEW, MANY = 4, 40
SAVES = 5  # The last is measured, when each save also prunes one.


def job(scratch: Path, *arguments: object) -> float:
    """The seconds that a command of saves_jobs.py prints."""
    folder = make_tree(scratch / str(time.monotonic_ns()), {"run": None, "store": None})
    settings = {"PYTHONPATH": str(ROOT / "python"), "PTX_BINARY": str(BINARY), "OMP_NUM_THREADS": "1"}
    command = [str(word) for word in (TOOLS / "torch/bin/python", ROOT / "bench/saves_jobs.py", *arguments)]
    return float(subprocess.check_output(command, cwd=folder, env=sealed_environment(folder, settings)))


def one_machine(scratch: Path) -> list[Row]:
    wait = job(scratch, "confirm", 20)
    ratios = [job(scratch, "watched", STEPS) / job(scratch, "bare", STEPS) for _ in range(REPEATS)]
    cost = statistics.median(ratios) - 1
    return [
        Row("From `saved()` of 1 MB until `flush()` returns, worst of 20", f"{wait:.2f} s", "", "under 1 s", wait < 1),
        Row(
            "What a watch adds to a training's time",
            f"{cost:.1%}, from {min(ratios) - 1:.1%} to {max(ratios) - 1:.1%} in {REPEATS} pairs",
            target="under 5%",
            met=cost < 0.05,
        ),
    ]


def requests_on(link: FaultProxy) -> int:
    return sum(len(re.findall(rb"[A-Z]+ /bkt\S* HTTP/1\.1\r\n", stream)) for stream in link.captured())


class Machine:
    def __init__(self, folder: Path, store: MinioStore, part: tuple[int, int], stack: contextlib.ExitStack) -> None:
        self.link = stack.enter_context(FaultProxy(str(store.server_url), capture=True))
        self._run, self._part = make_tree(folder / "run", {}), part
        reading_end, self._commands = os.pipe()
        stack.callback(os.close, self._commands)
        words = [str(self._run), store.url, "--watch", "--commands", "--in-parts", "--prune", "2"]
        ptx = stack.enter_context(Ptx(folder / "home"))
        self._watch = ptx.send(*words, env=store.environment(self.link.url), stdin=reading_end)
        os.close(reading_end)

    def save(self, step: int) -> None:
        index, count = self._part
        path = make_tree(self._run / f"step_{step}", {f"__{index}_0.distcp": 100 * KB}, seed=step)
        facts = {"paths": [str(path)], "step": step, "part": index, "parts": count, "attempt": "a"}
        os.write(self._commands, json.dumps({"command": "saved", **facts}).encode() + b"\n")

    def wait_until_idle(self, step: int) -> None:
        path = f"run/step_{step}/__{self._part[0]}_0.distcp"
        sent_at = self._watch.wait_for("file", path=path, timeout=PATIENCE)["at"]
        self._watch.wait_for("progress", lambda event: event["at"] > sent_at, activity="watching", timeout=PATIENCE)


def count_requests(server: str, count: int, scratch: Path) -> tuple[int, int]:
    """Those of the busiest machine for one save, and those of one restore."""
    store, folder = MinioStore(server, f"of-{count}"), scratch / str(count)
    with contextlib.ExitStack() as stack:
        machines = [Machine(folder / str(index), store, (index, count), stack) for index in range(count)]
        for step in range(1, SAVES + 1):
            before = [requests_on(machine.link) for machine in machines]
            for machine in machines:
                machine.save(step)
            for machine in machines:
                machine.wait_until_idle(step)
        busiest = max(requests_on(machine.link) - earlier for machine, earlier in zip(machines, before, strict=True))
        link, ptx = stack.enter_context(FaultProxy(server, capture=True)), stack.enter_context(Ptx(folder / "next"))
        words = [f"{store.url}/run", "--latest", "--best", "-o", str(folder / "out")]
        finished(ptx.receive(*words, env=store.environment(link.url)))
        if len(os.listdir(folder / f"out/run/step_{SAVES}")) != count:
            raise RuntimeError("the restored save lacks a part")
        return busiest, requests_on(link)


def many_machines(scratch: Path) -> list[Row]:
    with minio_server(scratch / "minio") as server:
        (save_few, restore_few), (save_many, restore_many) = (count_requests(server, n, scratch) for n in (FEW, MANY))
    return [
        Row(
            f"Requests of the busiest machine for one save, of {FEW} and of {MANY}",
            f"{save_few} and {save_many}",
            target="at most 1.5x",
            met=save_many <= 1.5 * save_few,
        ),
        Row(
            f"Requests of a restore, of {FEW} parts and of {MANY}",
            f"{restore_few} and {restore_many}",
            target=f"at most {MANY // FEW}x",
            met=restore_many <= restore_few * MANY / FEW,
        ),
    ]


def run(scratch: Path) -> list[Row]:
    subprocess.run([ROOT / "scripts/tools/torch.sh"], check=True)
    return one_machine(scratch) + without_network(many_machines, scratch)
