"""Runs a script of scripts/ on "VMs" that can be killed and wiped, with a mock of Cloud Storage that outlives them."""

import contextlib
import random
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil  # type: ignore[import-untyped]

from tests.support.buckets import URL
from tests.support.gcs_mock import GcsMock
from tests.support.paths import BINARY, ROOT, TOOLS
from tests.support.ports import ReservedPort
from tests.support.ptx import Process, Ptx, sealed_environment
from tests.support.waiting import wait_until

PATIENCE = 600.0
STEPS_BETWEEN_SAVES = 2  # As in scripts/shared.py.
RANKS = 2  # On each machine, if there are several.


@dataclass(frozen=True)
class Outcome:
    weights: str  # A digest.
    resumed_from: list[int]  # The step at which each attempt began.


def _pull_the_plug(script: Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        children = psutil.Process(script.pid).children(recursive=True)
        script.signal(signal.SIGSTOP)
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    end(child)
    script.kill()


class _Cluster:
    """Each machine is a folder. With several, torchrun starts two ranks on each."""

    def __init__(self, framework: str, machines: int, scratch: Path, gcs: GcsMock) -> None:
        self.disks = [scratch / f"vm{index}" for index in range(machines)]
        self._framework, self._gate, self._gcs = framework, scratch / "gate", gcs

    @contextlib.contextmanager
    def attempt(self) -> Iterator[tuple[list[Process], Callable[[int], object]]]:
        """Yields the scripts, and a function that lets them take more steps. No process survives the block."""
        self._gate.write_bytes(b"")
        port = ReservedPort()
        port.close()
        with contextlib.ExitStack() as stack, self._gate.open("ab", buffering=0) as gate:
            scripts = []
            for index in range(len(self.disks)):
                scripts.append(self._start(index, port.address))
                stack.callback(_pull_the_plug, scripts[-1])
            yield scripts, lambda steps: gate.write(b"." * steps)

    def _start(self, index: int, master: str) -> Process:
        disk = self.disks[index]
        disk.mkdir(exist_ok=True)
        settings: dict[str, str | Path] = {
            "STORAGE_EMULATOR_HOST": self._gcs.url,
            "PYTHONPATH": ROOT / "python",
            "PTX_BINARY": BINARY,
            "OMP_NUM_THREADS": "1",
            "HF_HUB_OFFLINE": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "KERAS_BACKEND": "torch",
            "JAX_PLATFORMS": "cpu",
        }
        environment = "jax" if self._framework in ("keras", "orbax") else "torch"
        launcher = f"-m torch.distributed.run --nnodes {len(self.disks)} --nproc-per-node {RANKS} --node-rank {index}"
        command: list[str | Path] = [
            TOOLS / environment / "bin/python",
            *(f"{launcher} --rdzv-endpoint {master}".split() if len(self.disks) > 1 else []),
            Path(__file__).parent / f"scripts/with_{self._framework}.py",
            URL,
            self._gate,
        ]
        return Process(command, sealed_environment(disk, settings), disk)


def _latest_step(user: Ptx) -> int:
    listed = user.start("ls", f"{URL}/run", "--json")
    listed.wait()
    return max((event["step"] for event in listed.events_of("checkpoint", unfinished=False)), default=0)


def _first_step(scripts: list[Process]) -> int:
    (step,) = {int(script.wait_for_text(r"step (\d+)\n", PATIENCE)[1]) for script in scripts}
    return step


def _train_and_die(cluster: _Cluster, dying: int, user: Ptx, dice: random.Random) -> int:
    """The last `dying` machines lose their disks. The training of any other ends too, but its disk stays."""
    with cluster.attempt() as (scripts, allow):
        allow(STEPS_BETWEEN_SAVES + 1)
        start = _first_step(scripts)
        wait_until(lambda: _latest_step(user) > start, "a new checkpoint", PATIENCE)
        # It dies in a step, in a save or while that is uploaded. The others may get their parts of it up.
        allow(dice.randint(1, 2 * STEPS_BETWEEN_SAVES))
        time.sleep(dice.uniform(0, 0.6))
        for script in scripts[-dying:]:
            _pull_the_plug(script)
        time.sleep(dice.uniform(0, 1))
    for disk in cluster.disks[-dying:]:
        shutil.rmtree(disk)
    return start


def train(framework: str, scratch: Path, deaths: int, seed: int = 0, machines: int = 1) -> Outcome:
    """Runs the same script again until it lives to the end. The first death takes one machine, and later ones all."""
    dice = random.Random(seed)
    with GcsMock() as gcs, Ptx(scratch / "laptop") as user:
        user.env["STORAGE_EMULATOR_HOST"] = gcs.url
        cluster = _Cluster(framework, machines, scratch, gcs)
        starts = [_train_and_die(cluster, machines if death else 1, user, dice) for death in range(deaths)]
        with cluster.attempt() as (scripts, allow):
            allow(1000)
            for script in scripts:
                script.finish(timeout=PATIENCE)
        for disk in cluster.disks:
            shutil.rmtree(disk)
        return Outcome(scripts[0].wait_for_text(r"weights (\w+)")[1], [*starts, _first_step(scripts)])
