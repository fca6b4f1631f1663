"""What the training scripts share. Dropout and Adam make their weights depend on all of a checkpoint."""

import hashlib
import itertools
import os
import sys
import time

import torch

import ptx_transfer

STORE, _GATE = sys.argv[1:]
STEPS = 16
STEPS_BETWEEN_SAVES = 2
WATCH = {"remove_sent": True, "prune": 2}

_taken = itertools.count()


def make_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(16, 256), torch.nn.Dropout(), torch.nn.Linear(256, 1))


def loss_at(model, step):
    inputs = torch.randn(8, 16, generator=torch.Generator().manual_seed(step))
    return (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()


def await_step(step):
    """The test lets training advance, so that it can kill the machine at a known point."""
    sys.stdout.write(f"step {step}\n")  # In one piece, since the ranks share it.
    sys.stdout.flush()
    taken = next(_taken)
    while os.path.getsize(_GATE) <= taken:
        time.sleep(0.02)


def assert_best(step, metric):
    """Pruning has spared it, though it comes from a machine long dead."""
    if os.environ.get("RANK", "0") == "0":
        best = [(save.step, save.main_metric) for save in ptx_transfer.ls(f"{STORE}/run") if save.best]
        assert best == [(step, metric)], best


def digest(model):
    return hashlib.sha256(b"".join(weights.detach().numpy().tobytes() for weights in model.parameters())).hexdigest()
