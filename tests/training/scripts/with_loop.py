import os

import torch
from shared import STEPS, STEPS_BETWEEN_SAVES, STORE, WATCH, await_step, digest, loss_at, make_model

import ptx_transfer

model = make_model()
optimizer = torch.optim.Adam(model.parameters())
start = 0
if path := ptx_transfer.restore(f"{STORE}/run"):
    saved = torch.load(path)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    torch.set_rng_state(saved["random"])
    start = saved["step"]

os.makedirs("run", exist_ok=True)
with ptx_transfer.watch("run", STORE, **WATCH) as watch:
    for step in range(start + 1, STEPS + 1):
        await_step(step - 1)
        optimizer.zero_grad()
        loss_at(model, step).backward()
        optimizer.step()
        if step % STEPS_BETWEEN_SAVES == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "random": torch.get_rng_state()}
            torch.save({**state, "step": step}, "run/ckpt.pt")
            watch.saved("run/ckpt.pt", step=step)
print("weights", digest(model))
