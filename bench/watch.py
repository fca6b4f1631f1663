"""What a watch costs. All on loopback, and but for the logs through Piping Server, with a receiver following.

The delay runs until the checkpoint is confirmed, so it started moving sooner. It and the idle figures are taken with
default flags, beside 10,000 delivered files. A round is one new checkpoint, which --remove-sent then removes.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil  # type: ignore[import-untyped]

from bench.report import Row
from bench.rig import PATIENCE, require_identical
from bench.scale import small_files
from tests.support.buckets import through
from tests.support.fault_proxy import FaultProxy
from tests.support.gcs_mock import GcsMock
from tests.support.piping_server import PipingServer
from tests.support.ptx import Process, Ptx
from tests.support.trees import KB, MB, MIB, make_tree
from tests.support.watching import finish, save_checkpoint, wait_for_delivery

FILES = 10_000
DEFAULT_SETTLE = 10
IDLE_SECONDS = 20
CHECKPOINTS_TIMED = 4
SECONDS_BETWEEN_CHECKPOINTS = 5  # A poll and a quarter, so that each goes alone and meets the poll in another phase.
ROUNDS = 200
WARM_ROUNDS = 50


def cpu_seconds(process: Process) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return float(times.user + times.system)


def resident(process: Process) -> int:
    return int(psutil.Process(process.pid).memory_info().rss)


def idle_cost(ends: dict[str, Process], link: FaultProxy) -> list[Row]:
    before, crossed = {name: cpu_seconds(end) for name, end in ends.items()}, link.bytes_total
    time.sleep(IDLE_SECONDS)
    shares = {name: (cpu_seconds(end) - before[name]) / IDLE_SECONDS for name, end in ends.items()}
    return [
        Row(
            f"Idle over {FILES:,} files: share of a core",
            ", ".join(f"{name} {share:.2%}" for name, share in shares.items()),
            target="under 1%",
            met=max(shares.values()) < 0.01,
        ),
        Row("The same: the sender's traffic", f"{(link.bytes_total - crossed) / IDLE_SECONDS:.0f} bytes a second"),
    ]


def start_delay(run: Path, sender: Process) -> Row:
    written = {}
    for step in range(CHECKPOINTS_TIMED):
        save_checkpoint(run, step)
        written[step] = time.monotonic()
        time.sleep(SECONDS_BETWEEN_CHECKPOINTS)
    arrivals = {step: sender.wait_for("file", path=f"run/checkpoint-{step}/model.bin")["at"] for step in written}
    delay = max(arrivals[step] - written[step] for step in written) - DEFAULT_SETTLE
    what = f"From a small checkpoint's last write to its confirmation, worst of {CHECKPOINTS_TIMED}"
    return Row(what, f"settle time + {delay:.1f} s", target="at most + 5 s", met=delay <= 5)


def many_files(scratch: Path, user: Ptx, link: FaultProxy) -> list[Row]:
    run = small_files(scratch / "run", FILES)
    sender = user.send(run, "--watch", server=link.url)
    receiver = user.receive(sender.code, "-o", scratch / "out")
    now = time.time()
    sender.wait_for("progress", lambda event: (event["delivered_until"] or 0) >= now, timeout=PATIENCE)
    rows = [*idle_cost({"sender": sender, "receiver": receiver}, link), start_delay(run, sender)]
    finish(sender)
    receiver.finish()
    require_identical(run, scratch / "out/run")
    return rows


def many_rounds(scratch: Path, user: Ptx) -> Row:
    run = make_tree(scratch / "run", {})
    sender = user.send(run, "--watch", "--settle", 0, "--remove-sent", "--keep-last", 0)
    ends = {"sender": sender, "receiver": user.receive(sender.code, "-o", scratch / "out")}
    warm = {}
    for step in range(1, ROUNDS + 1):
        save_checkpoint(run, step, 100 * KB)
        sender.wait_for("file", path=f"run/checkpoint-{step}", status="removed")
        if step == WARM_ROUNDS:
            warm = {name: resident(end) for name, end in ends.items()}
    last = {name: resident(end) for name, end in ends.items()}
    finish(sender)
    ends["receiver"].finish()
    require_identical(scratch / "kept", scratch / "out/run")
    return Row(
        f"Memory after {WARM_ROUNDS} and {ROUNDS} rounds",
        ", ".join(f"{name} {warm[name] / MIB:.1f} and {last[name] / MIB:.1f} MiB" for name in ends),
        target="grows under 10%",
        met=all(last[name] < 1.1 * warm[name] for name in ends),
    )


def growing_log(scratch: Path, size: int) -> Row:
    """A small checkpoint follows each line, so that the watch has surely seen the line."""
    run = make_tree(scratch / "run", {"train.log": size})
    with GcsMock() as gcs, FaultProxy(gcs.url) as link, Ptx(scratch / "home") as user:
        sender = user.send(run, "gs://bkt/b", "--watch", "--settle", 0.2, env=through(link))
        sender.wait_for("file", path="run/train.log")
        before = link.bytes_up
        for step in range(3):
            with (run / "train.log").open("a") as log:
                log.write("a line\n")
            save_checkpoint(run, step, KB)
            wait_for_delivery(sender, time.time())
        moved = link.bytes_up - before
        finish(sender)
        user.receive("gs://bkt/b/run", "-o", scratch / "out", env=through(link)).finish()
    require_identical(run, scratch / "out/run")
    what = f"Three lines, one at a time, in a log of {size // MB} MB that goes to a bucket"
    return Row(
        what, f"{moved / KB:.0f} kB before the finish, whole after it", target="no upload of it", met=moved < size
    )


def run(scratch: Path) -> list[Row]:
    # The two parts have processes of their own and mostly wait, so they run side by side.
    with (
        ThreadPoolExecutor() as pool,
        PipingServer() as relay,
        FaultProxy(relay.url) as link,
        Ptx(scratch / "home", relay.url) as user,
    ):
        memory = pool.submit(many_rounds, scratch / "rounds", user)
        rows = [*many_files(scratch / "files", user, link), memory.result()]
    return [*rows, *(growing_log(scratch / f"log-{size}", size * MB) for size in (1, 20))]
