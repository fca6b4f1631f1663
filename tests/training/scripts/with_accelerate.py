import os

import torch
from accelerate import Accelerator
from shared import STEPS, STEPS_BETWEEN_SAVES, STORE, WATCH, await_step, digest, loss_at, make_model

import ptx_transfer

accelerator = Accelerator(cpu=True)
model = make_model()
model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
start = 0
if path := ptx_transfer.restore(f"{STORE}/run"):
    accelerator.load_state(path)
    start = int(path.rpartition("_")[2])

os.makedirs("run", exist_ok=True)
with ptx_transfer.watch("run", STORE, **WATCH) as watch:
    for step in range(start + 1, STEPS + 1):
        await_step(step - 1)
        optimizer.zero_grad()
        accelerator.backward(loss_at(model, step))
        optimizer.step()
        if step % STEPS_BETWEEN_SAVES == 0:
            watch.saved(accelerator.save_state(f"run/checkpoint_{step}"), step=step)
print("weights", digest(model))
