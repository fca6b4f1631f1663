"""Each rank has a model that only its own machine saves, and that learns from the losses of all."""

import os

import torch
import torch.distributed.checkpoint as dcp
from shared import STEPS, STEPS_BETWEEN_SAVES, STORE, WATCH, await_step, digest, loss_at, make_model
from torch import distributed

import ptx_transfer

path = ptx_transfer.restore(f"{STORE}/run")
distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()
model = make_model()
state = {f"model{rank}": model.state_dict(), "step": 0}
if path:
    dcp.load(state, checkpoint_id=path)

os.makedirs("run", exist_ok=True)
watch = ptx_transfer.watch("run", STORE, in_parts=True, **WATCH) if os.environ["LOCAL_RANK"] == "0" else None
part = int(os.environ["GROUP_RANK"]), int(os.environ["GROUP_WORLD_SIZE"])
for step in range(state["step"] + 1, STEPS + 1):
    await_step(step - 1)
    torch.manual_seed(step)
    loss = loss_at(model, step * ranks + rank)
    total = loss.detach().clone()
    distributed.all_reduce(total)
    model.zero_grad()
    (loss / total).backward()
    with torch.no_grad():
        for weights in model.parameters():
            weights -= 0.01 * weights.grad
    if step % STEPS_BETWEEN_SAVES == 0:
        dcp.save({**state, "step": step}, checkpoint_id=f"run/step_{step}")
        if watch:
            watch.saved(f"run/step_{step}", step=step, part=part)
digests = [None] * ranks
distributed.all_gather_object(digests, digest(model))
distributed.destroy_process_group()
if rank == 0:
    print("weights", "".join(digests))
