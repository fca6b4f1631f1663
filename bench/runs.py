"""How soon the newest model is usable, and whether real trainers survive machines that die.

The run is four checkpoints of 10 MB of weights and 20 MB of optimizer state, which cannot be compressed, over a link of
5 MB/s.
"""

import shutil
import subprocess
from pathlib import Path

from bench.report import Row
from bench.rig import PATIENCE, require_identical
from tests.support.buckets import URL
from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.gcs_mock import GcsMock
from tests.support.models import trainer_checkpoint
from tests.support.paths import ROOT
from tests.support.piping_server import PipingServer
from tests.support.ptx import Ptx
from tests.support.trees import MB, make_tree
from tests.training.machine import train

MODEL = 10 * MB
TRAININGS = {  # By script and number of machines.
    ("trainer", 1): "Trainer",
    ("accelerate", 1): "Accelerate",
    ("lightning", 1): "Lightning",
    ("keras", 1): "Keras",
    ("orbax", 1): "Orbax",
    ("loop", 1): "a torch.save loop",
    ("trainer", 2): "Trainer on two machines",
    ("dcp", 2): "torch.distributed.checkpoint on two machines",
}


def bytes_on_link(source: Path, *, bucket: bool) -> tuple[int, int]:
    """Returns what the receiver's link had carried when the newest weights were there, and at the end."""
    out = source.with_name("out")
    server = GcsMock() if bucket else PipingServer()
    with server, FaultProxy(server.url, Faults(rate=5 * MB)) as link, Ptx(source.with_name("home")) as user:
        setting = "STORAGE_EMULATOR_HOST" if bucket else "PTX_SERVER"
        sender = user.send(source, *([URL] if bucket else []), env={setting: server.url})
        if bucket:
            sender.finish()
        name = f"{URL}/run" if bucket else sender.code
        receiver = user.receive(name, "-o", out, env={setting: link.url})
        receiver.wait_for("file", path="run/checkpoint-400/model.safetensors", timeout=PATIENCE)
        early = link.bytes_total
        receiver.finish(timeout=PATIENCE)
        require_identical(source, out / source.name)
        shutil.rmtree(out)
        return early, link.bytes_total


def order_rows(source: Path, *, bucket: bool) -> list[Row]:
    route = "from a bucket" if bucket else "by code"
    early, total = bytes_on_link(source, bucket=bucket)
    payload = sum(path.stat().st_size for path in source.rglob("*") if path.is_file())
    return [
        Row(
            f"Bytes until the newest model loads, {route}",
            f"{early / MODEL:.2f}x the model",
            target="1.2x",
            met=early <= 1.2 * MODEL,
        ),
        Row(f"Bytes in all, {route}", f"{total / payload:.3f}x the payload", "", "1.02x", total <= 1.02 * payload),
    ]


def survival_row(framework: str, machines: int, scratch: Path) -> Row:
    broken = train(framework, scratch, deaths=2, seed=len(framework), machines=machines)
    same = broken.weights == train(framework, scratch, deaths=0, machines=machines).weights
    _, second, third = broken.resumed_from
    return Row(
        f"Weights from {TRAININGS[framework, machines]} after two deaths",
        f"{'identical' if same else 'different'}; resumed at steps {second} and {third}",
        target="identical",
        met=same and 0 < second < third,
    )


def run(scratch: Path) -> list[Row]:
    subprocess.run([ROOT / "scripts/tools/jax.sh"], check=True)
    source = scratch / "run"
    for step in (100, 200, 300, 400):
        make_tree(source, trainer_checkpoint(step, MODEL))
    rows = [row for bucket in (False, True) for row in order_rows(source, bucket=bucket)]
    return rows + [survival_row(*training, scratch) for training in TRAININGS]
