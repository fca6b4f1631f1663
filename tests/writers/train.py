"""Trains a tiny model into the folder `run` with one real package, and tells record.py the truth after each save.

Each writer imports its own package. Where it has a best, the metric is scripted so that the second save wins.
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.support.trees import snapshot

RUN = Path("run")
MARKS = "marks"
LOSSES = [0.9, 0.32, 0.6, 0.5]


def saved(resume, *, beside=(), twins=(), best=None, members=None, kind="saved"):
    """Marks the end of a save. It is `resume` or else `members`, and `beside`. `twins` hold the same state."""

    def name(path):
        return os.path.relpath(path, RUN)

    paths = [*map(Path, members or [resume]), *map(Path, beside)]
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    truth = {
        "resume": name(resume),
        "twins": [name(twin) for twin in twins],
        "files": sorted(map(name, files)),
        "best": name(best) if best else None,
    }
    with open(MARKS, "ab", buffering=0) as marks:
        marks.write(json.dumps([kind, truth, snapshot(RUN)]).encode())


def linear():
    import torch

    model = torch.nn.Linear(4, 2)
    return model, torch.optim.Adam(model.parameters())


def learn(model, optimizer):
    import torch

    optimizer.zero_grad()
    model(torch.ones(1, 4)).square().sum().backward()
    optimizer.step()


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"vocab_size": 8, "n_positions": 4, "n_embd": 4, "n_layer": 1, "n_head": 1}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))


def trainer():
    from transformers import Trainer, TrainerCallback, TrainingArguments

    class Mark(TrainerCallback):
        def on_save(self, args, state, control, **_):
            saved(RUN / f"checkpoint-{state.global_step}", best=state.best_model_checkpoint)

    losses = iter(LOSSES)
    arguments = TrainingArguments(
        output_dir="run",
        max_steps=20,
        save_steps=5,
        eval_steps=5,
        eval_strategy="steps",
        save_total_limit=3,
        metric_for_best_model="error",
        greater_is_better=False,
        load_best_model_at_end=True,
        report_to="none",
        use_cpu=True,
    )
    data = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}] * 8
    real = Trainer(
        gpt2(),
        arguments,
        train_dataset=data,
        eval_dataset=data,
        compute_metrics=lambda _: {"error": next(losses)},
        callbacks=[Mark()],
    )
    real.train()
    real.save_model()
    final = [path for path in RUN.iterdir() if path.is_file()]
    saved(RUN / "checkpoint-20", beside=final, best=real.state.best_model_checkpoint, kind="ended")


def peft():
    import torch
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(gpt2(), LoraConfig(r=2, target_modules=["c_attn"], fan_in_fan_out=True))
    optimizer = torch.optim.Adam(model.parameters())
    tokens = torch.tensor([[1, 2, 3]])
    for step in 50, 100, 150:
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        model.save_pretrained(RUN / f"step_{step}")
        saved(RUN / f"step_{step}")


def accelerate():
    import torch
    from accelerate import Accelerator
    from accelerate.utils import ProjectConfiguration

    project = ProjectConfiguration("run", automatic_checkpoint_naming=True, total_limit=3)
    accelerator = Accelerator(cpu=True, project_config=project)
    model, optimizer = linear()
    model, optimizer, _ = accelerator.prepare(model, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1))
    for _ in LOSSES:
        learn(model, optimizer)
        saved(accelerator.save_state())


def lightning(monitor="val_loss", periodic=False, **options):
    import lightning
    import torch
    from lightning.pytorch.callbacks import ModelCheckpoint

    checkpoint = ModelCheckpoint("run", monitor=monitor, **options)
    callbacks = [ModelCheckpoint("run", "{epoch}", save_top_k=-1), checkpoint] if periodic else [checkpoint]

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 2)
            self.marked = None

        def training_step(self, batch):
            return self.layer(batch).square().sum()

        def validation_step(self, _):
            self.log(monitor, LOSSES[self.current_epoch])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

        def mark(self):
            if not checkpoint.best_model_path or (folder := snapshot(RUN)) == self.marked:
                return
            self.marked = folder
            steps = {path: torch.load(path, weights_only=False)["global_step"] for path in RUN.rglob("*.ckpt")}
            newest = [path for path, step in steps.items() if step == max(steps.values())]
            resume, *twins = sorted(newest, key=lambda path: path.name != "last.ckpt")
            saved(resume, twins=twins, best=checkpoint.best_model_path)

        on_train_epoch_start = on_train_end = mark

    data = torch.utils.data.DataLoader(torch.ones(4, 4))
    real = lightning.Trainer(max_epochs=4, callbacks=callbacks, logger=False, num_sanity_val_steps=0)
    real.fit(Model(), data, data)


def lightning_copy():
    """The temporary folder is on another file system than the run, so each move is a copy."""
    tempfile.tempdir = "/dev/shm"
    lightning(save_top_k=3, save_last=True)


def dcp():
    from torch.distributed import checkpoint

    model, optimizer = linear()
    for step in 50, 100, 150:
        learn(model, optimizer)
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        checkpoint.save(state, checkpoint_id=f"run/step_{step}")
        saved(RUN / f"step_{step}")


def dcp_large():
    import torch
    from torch.distributed import checkpoint

    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Linear(512, 512))
    for step in 50, 100, 150:
        for parameter in model.parameters():
            parameter.data.zero_().view(-1)[0] = step
        checkpoint.save(model.state_dict(), checkpoint_id=f"run/step_{step}")
        saved(RUN / f"step_{step}")


def timm():
    from timm.utils import CheckpointSaver

    RUN.mkdir()
    model, optimizer = linear()
    saver = CheckpointSaver(model, optimizer, checkpoint_dir="run", recovery_dir="run", decreasing=True, max_history=3)
    # The last epoch is too poor for the history, so only last.pth.tar has it.
    for epoch, loss in enumerate([*LOSSES, 0.95]):
        learn(model, optimizer)
        saver.save_checkpoint(epoch, metric=loss)
        twins = RUN.glob(f"checkpoint-{epoch}.pth.tar")
        saved(RUN / "last.pth.tar", twins=twins, best=RUN / "model_best.pth.tar")


def keras(pattern):
    import keras
    import numpy

    def score(epoch, logs):
        logs["val_loss"] = LOSSES[epoch]

    def mark(epoch, logs):
        saved(RUN / pattern.format(epoch=epoch + 1, **logs))

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    model.compile("adam", "mse")
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=score),
        keras.callbacks.ModelCheckpoint(f"run/{pattern}", save_weights_only=pattern.endswith(".h5")),
        keras.callbacks.LambdaCallback(on_epoch_end=mark),
    ]
    model.fit(numpy.ones((4, 4)), numpy.ones((4, 2)), epochs=4, callbacks=callbacks, verbose=0)


def orbax():
    import jax.numpy
    import orbax.checkpoint as ocp

    options = ocp.CheckpointManagerOptions(max_to_keep=3, best_fn=lambda metrics: metrics["loss"], best_mode="min")
    with ocp.CheckpointManager(RUN.absolute(), options=options) as manager:
        for step, loss in zip((50, 100, 150, 200), LOSSES, strict=True):
            items = ocp.args.Composite(
                params=ocp.args.StandardSave({"kernel": jax.numpy.full((4, 2), loss)}),
                opt_state=ocp.args.StandardSave({"mu": jax.numpy.full((4, 2), step)}),
            )
            manager.save(step, args=items, metrics={"loss": loss})
            manager.wait_until_finished()
            saved(RUN / str(manager.latest_step()), best=RUN / str(manager.best_step()))


def stable_baselines3():
    from stable_baselines3 import DQN
    from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback

    class Mark(BaseCallback):
        def _on_step(self):
            if (step := self.num_timesteps) % 500 == 0:
                saved(RUN / f"rl_model_{step}_steps.zip", beside=[RUN / f"rl_model_replay_buffer_{step}_steps.pkl"])
            return True

    model = DQN("MlpPolicy", "CartPole-v1", buffer_size=16, train_freq=100, policy_kwargs={"net_arch": [4]})
    model.learn(1500, callback=[CheckpointCallback(500, "run", save_replay_buffer=True), Mark()])


def mmengine():
    import torch
    from mmengine.evaluator import BaseMetric
    from mmengine.hooks import Hook
    from mmengine.model import BaseModel
    from mmengine.runner import Runner, find_latest_checkpoint

    losses = iter(LOSSES)

    class Model(BaseModel):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 2)

        def forward(self, inputs, mode):
            return {"loss": self.layer(inputs).square().sum()} if mode == "loss" else [{}]

    class Accuracy(BaseMetric):
        default_prefix = "accuracy"

        def process(self, *_):
            self.results.append(0)

        def compute_metrics(self, _):
            return {"top1": 1 - next(losses)}

    class Mark(Hook):
        priority = "LOWEST"

        def after_val_epoch(self, runner, metrics=None):
            best = runner.message_hub.get_info("best_ckpt")
            saved(find_latest_checkpoint("run"), beside=[RUN / "last_checkpoint"], best=best)

    data = torch.utils.data.DataLoader([{"inputs": torch.ones(4)}] * 2)
    checkpoint = {"type": "CheckpointHook", "interval": 1, "max_keep_ckpts": 3, "save_best": "accuracy/top1"}
    Runner(
        Model(),
        "run",
        train_dataloader=data,
        val_dataloader=data,
        train_cfg={"by_epoch": True, "max_epochs": 4},
        val_cfg={},
        val_evaluator=[Accuracy()],
        optim_wrapper={"optimizer": {"type": "Adam"}},
        default_hooks={"checkpoint": checkpoint},
        custom_hooks=[Mark()],
    ).train()


def tensorflow():
    import tensorflow as tf

    weights = tf.Variable(tf.zeros((4, 2)))
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(weights=weights), "run", max_to_keep=3)
    for _ in LOSSES:
        weights.assign_add(tf.ones((4, 2)))
        prefix = manager.save()
        saved(prefix, members=list(Path().glob(f"{prefix}.*")), beside=[RUN / "checkpoint"])


def deepspeed():
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")
    import deepspeed
    import torch

    # One rank needs no shared memory, and this spares a compilation.
    sys.modules["deepspeed.comm.torch"].build_shm_op = lambda: None
    deepspeed.init_distributed("gloo", auto_mpi_discovery=False)
    model, optimizer = linear()
    zero = {"stage": 3, "reduce_bucket_size": 1000, "stage3_prefetch_bucket_size": 1000}
    config = {"train_batch_size": 1, "zero_optimization": zero}
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
    for _ in range(3):
        for _ in range(5):
            engine.backward(engine(torch.ones(1, 4)).square().sum())
            engine.step()
        engine.save_checkpoint("run")
        saved(RUN / (RUN / "latest").read_text(), beside=[RUN / "latest"])


def ultralytics():
    from PIL import Image
    from ultralytics.models.yolo.classify import ClassificationTrainer

    for split in "train", "val":
        for colour in "red", "blue":
            Path("data", split, colour).mkdir(parents=True)
            for number in range(2):
                Image.new("RGB", (32, 32), colour).save(f"data/{split}/{colour}/{number}.png")
    layers = {"nc": 2, "backbone": [[-1, 1, "Conv", [8, 3, 2]]], "head": [[-1, 1, "Classify", ["nc"]]]}
    Path("tiny-cls.yaml").write_text(json.dumps(layers))

    class Trainer(ClassificationTrainer):
        def get_model(self, *arguments, **options):
            model = super().get_model(*arguments, **options)
            for parameter in model.parameters():
                parameter.data.zero_()  # The head is wide, and zeros compress.
            return model

        def validate(self):
            metrics, _ = super().validate()
            self.best_fitness = 1 - min(LOSSES[: self.epoch + 1])
            return metrics, 1 - LOSSES[self.epoch]

    settings = {"model": "tiny-cls.yaml", "data": "data", "epochs": 4, "save_period": 1, "imgsz": 32, "batch": 4}
    settings |= {"project": os.getcwd(), "name": "run", "workers": 0, "plots": False, "amp": False, "device": "cpu"}
    real = Trainer(overrides={**settings, "pretrained": False})

    def mark(kind):
        saved(real.last, twins=[real.wdir / f"epoch{real.epoch}.pt"], best=real.best, kind=kind)

    real.add_callback("on_model_save", lambda _: mark("saved"))
    real.train()
    mark("ended")


WRITERS = {
    "trainer": trainer,
    "peft": peft,
    "accelerate": accelerate,
    "lightning": partial(lightning, save_top_k=3, save_last=True),
    "lightning-copy": lightning_copy,
    "lightning-link": partial(lightning, save_top_k=3, save_last="link"),
    "lightning-slash": partial(lightning, save_top_k=3, monitor="val/loss", filename="{epoch}-{val/loss:.2f}"),
    "lightning-two": partial(lightning, periodic=True),
    "dcp": dcp,
    "dcp-large": dcp_large,
    "timm": timm,
    "keras": partial(keras, "{epoch:02d}-{val_loss:.2f}.keras"),
    "keras-weights": partial(keras, "{epoch:02d}-{val_loss:.2f}.weights.h5"),
    "orbax": orbax,
    "stable-baselines3": stable_baselines3,
    "mmengine": mmengine,
    "tensorflow": tensorflow,
    "deepspeed": deepspeed,
    "ultralytics": ultralytics,
}

if __name__ == "__main__":
    WRITERS[sys.argv[1]]()
