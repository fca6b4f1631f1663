"""The Python jobs of saves.py. Each runs in a folder with `run` and `store`, and prints seconds."""

import os
import sys
import time
from pathlib import Path

import ptx_transfer

STORE = Path("store").absolute().as_uri()
STEPS_BETWEEN_SAVES = 100


def confirm(saves: int) -> float:
    worst = 0.0
    with ptx_transfer.watch("run", STORE, quiet=True) as watch:
        for step in range(saves):
            Path(path := f"run/step_{step}.dat").write_bytes(os.urandom(1_000_000))
            began = time.monotonic()
            watch.saved(path, step=step)
            watch.flush()
            worst = max(worst, time.monotonic() - began)
            time.sleep(0.137 * step % 1.5)  # So that the calls fall anywhere between two scans.
    return worst


def train(steps: int, watch: ptx_transfer.Watch | None) -> float:
    import torch  # type: ignore[import-not-found]

    model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1024))
    optimizer = torch.optim.Adam(model.parameters())
    began = time.monotonic()
    for step in range(1, steps + 1):
        inputs = torch.randn(128, 1024)
        optimizer.zero_grad()
        (model(inputs) - inputs).square().mean().backward()
        optimizer.step()
        if step % STEPS_BETWEEN_SAVES == 0:
            torch.save([model.state_dict(), optimizer.state_dict()], "run/ckpt.pt")
            if watch:
                watch.saved("run/ckpt.pt", step=step)
    return time.monotonic() - began


if __name__ == "__main__":
    job, count = sys.argv[1], int(sys.argv[2])
    if job == "confirm":
        print(confirm(count))
    else:
        print(train(count, ptx_transfer.watch("run", STORE, quiet=True) if job == "watched" else None))
