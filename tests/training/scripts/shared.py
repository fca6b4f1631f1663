"""What the training scripts share. Dropout and Adam make their weights depend on all of a checkpoint."""

import hashlib
import sys

import torch

STORE = sys.argv[1]
STEPS = 16
STEPS_BETWEEN_SAVES = 2
WATCH = {"remove_sent": True, "settle": 0.2}


def make_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(16, 256), torch.nn.Dropout(), torch.nn.Linear(256, 1))


def loss_at(model, step):
    inputs = torch.randn(8, 16, generator=torch.Generator().manual_seed(step))
    return (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()


def await_step(step):
    """The test lets training advance, so that it can kill the machine at a known point."""
    print(f"step {step}", flush=True)
    sys.stdin.readline()


def digest(model):
    return hashlib.sha256(b"".join(weights.detach().numpy().tobytes() for weights in model.parameters())).hexdigest()
