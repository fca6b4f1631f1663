import hashlib
import os

import numpy as np
import orbax.checkpoint as ocp
from shared import STEPS, STEPS_BETWEEN_SAVES, STORE, WATCH, await_step

import ptx_transfer

ptx_transfer.restore(f"{STORE}/run")
manager = ocp.CheckpointManager(os.path.abspath("run"))
state = {"weights": np.ones(4096)}
if start := manager.latest_step():
    state = manager.restore(start, args=ocp.args.StandardRestore(state))

with ptx_transfer.watch("run", STORE, **WATCH) as watch:
    for step in range((start or 0) + 1, STEPS + 1):
        await_step(step - 1)
        state["weights"] = np.cos(state["weights"] + np.random.default_rng(step).normal(size=4096))
        if step % STEPS_BETWEEN_SAVES == 0:
            manager.save(step, args=ocp.args.StandardSave(state))
            manager.wait_until_finished()
            watch.saved(f"run/{step}", step=step)
print("weights", hashlib.sha256(state["weights"].tobytes()).hexdigest())
