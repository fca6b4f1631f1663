import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from shared import STEPS, STEPS_BETWEEN_SAVES, STORE, WATCH, assert_best, await_step, digest, loss_at, make_model

import ptx_transfer
from ptx_transfer.lightning import SendCheckpoints


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = make_model()

    def training_step(self, batch):
        await_step(self.global_step)
        torch.manual_seed(self.global_step)  # Lightning saves no random state.
        self.log("age", float(self.global_step))
        return loss_at(self.model, self.global_step)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


module = Module()
trainer = lightning.Trainer(
    max_epochs=STEPS // STEPS_BETWEEN_SAVES,
    callbacks=[
        ModelCheckpoint("run", monitor="age", save_top_k=-1),
        SendCheckpoints(STORE, **WATCH),
    ],
    logger=False,
    enable_progress_bar=False,
)
batches = torch.utils.data.DataLoader(range(STEPS_BETWEEN_SAVES))
trainer.fit(module, batches, ckpt_path=ptx_transfer.restore(f"{STORE}/run"))
assert_best(STEPS_BETWEEN_SAVES, "age")
print("weights", digest(module))
