import hashlib

import keras
import numpy as np
from shared import STEPS, STEPS_BETWEEN_SAVES, STORE, WATCH, assert_best, await_step

import ptx_transfer
from ptx_transfer.keras import SendCheckpoints

keras.utils.set_random_seed(0)
if path := ptx_transfer.restore(f"{STORE}/run"):
    model = keras.models.load_model(path)
else:
    model = keras.Sequential([keras.Input((16,)), keras.layers.Dense(64), keras.layers.Dense(1)])
    model.compile("adam", "mse")

inputs = np.random.default_rng(0).normal(size=(8 * STEPS_BETWEEN_SAVES, 16))
# The highest loss counts as best, so the best is the first.
checkpoint = keras.callbacks.ModelCheckpoint("run/{epoch:02d}-{loss:.2f}.keras", monitor="loss", mode="max")
pace = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda *_, **__: await_step(int(model.optimizer.iterations)))
model.fit(
    inputs,
    inputs.sum(1),
    batch_size=8,
    shuffle=False,
    verbose=0,
    initial_epoch=int(model.optimizer.iterations) // STEPS_BETWEEN_SAVES,
    epochs=STEPS // STEPS_BETWEEN_SAVES,
    callbacks=[SendCheckpoints(STORE, checkpoint=checkpoint, **WATCH), checkpoint, pace],
)
assert_best(STEPS_BETWEEN_SAVES, "loss")
print("weights", hashlib.sha256(b"".join(weights.tobytes() for weights in model.get_weights())).hexdigest())
