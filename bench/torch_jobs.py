"""The parts of the benchmarks that need PyTorch. models.torch_job() runs them in an environment that has it."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

STEPS_BETWEEN_CHECKPOINTS = 150
BATCH_SIZE = 4
SEQUENCE_LENGTH = 32
SHORT_RUN_STEPS = 20


def download(repository: str, folder: str) -> None:
    from huggingface_hub import snapshot_download

    wanted = ["model.safetensors", "config.json", "generation_config.json", "tokenizer*", "vocab.*", "merges.txt"]
    snapshot_download(repository, local_dir=folder, allow_patterns=wanted)
    shutil.rmtree(Path(folder, ".cache"), ignore_errors=True)


def to_bf16(source: str, folder: str) -> None:
    from safetensors.torch import load_file, save_file  # type: ignore[import-not-found]

    for weights in Path(source).rglob("model.safetensors"):
        target = Path(folder) / weights.relative_to(source)
        target.parent.mkdir(exist_ok=True)
        tensors = {name: t.bfloat16() if t.is_floating_point() else t for name, t in load_file(weights).items()}
        save_file(tensors, target, metadata={"format": "pt"})


def _examples(tokenizer: Any) -> list[dict[str, list[int]]]:
    """The Python language reference, in short pieces."""
    tokens = tokenizer("\n".join(topics.values()), add_special_tokens=False, verbose=False)["input_ids"]
    span = SEQUENCE_LENGTH - 2
    return [
        {"input_ids": [tokenizer.cls_token_id, *tokens[start : start + span], tokenizer.sep_token_id]}
        for start in range(0, len(tokens) - span, span)
    ]


def fine_tune(model: str, folder: str) -> None:
    import transformers  # type: ignore[import-not-found]

    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    arguments = transformers.TrainingArguments(
        output_dir=folder,
        max_steps=3 * STEPS_BETWEEN_CHECKPOINTS,
        save_steps=STEPS_BETWEEN_CHECKPOINTS,
        logging_steps=50,
        per_device_train_batch_size=BATCH_SIZE,
        lr_scheduler_type="constant",
        use_cpu=True,
        report_to="none",
    )
    transformers.Trainer(
        model=transformers.AutoModelForMaskedLM.from_pretrained(model),
        args=arguments,
        train_dataset=_examples(tokenizer),
        data_collator=transformers.DataCollatorForLanguageModeling(tokenizer),
    ).train()


def merge_lora(model: str, folder: str) -> None:
    import peft  # type: ignore[import-not-found]
    import torch  # type: ignore[import-not-found]
    import transformers

    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    examples, collate = _examples(tokenizer), transformers.DataCollatorForLanguageModeling(tokenizer)
    adapters = peft.LoraConfig(r=8, target_modules=["q_lin", "v_lin"])
    network = peft.get_peft_model(transformers.AutoModelForMaskedLM.from_pretrained(model), adapters)
    optimizer = torch.optim.AdamW([weight for weight in network.parameters() if weight.requires_grad], lr=5e-4)
    for start in range(0, SHORT_RUN_STEPS * BATCH_SIZE, BATCH_SIZE):
        network(**collate(examples[start : start + BATCH_SIZE])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    network.merge_and_unload().save_pretrained(folder)


def train_head(model: str, folder: str) -> None:
    import lightning  # type: ignore[import-not-found]
    import torch
    import transformers

    class Classifier(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = transformers.AutoModelForSequenceClassification.from_pretrained(model)
            self.network.base_model.requires_grad_(False)

        def training_step(self, tokens: Any) -> Any:
            loss = self.network(tokens, labels=tokens[:, 1] % 2).loss
            self.log("loss", loss)
            return loss

        def configure_optimizers(self) -> Any:
            return torch.optim.AdamW([weight for weight in self.parameters() if weight.requires_grad])

    lightning.seed_everything(0)
    examples = _examples(transformers.AutoTokenizer.from_pretrained(model))[: SHORT_RUN_STEPS * BATCH_SIZE]
    batches = torch.utils.data.DataLoader([torch.tensor(example["input_ids"]) for example in examples], BATCH_SIZE)
    saver = lightning.pytorch.callbacks.ModelCheckpoint(folder, monitor="loss", save_top_k=-1)
    trainer = lightning.Trainer(max_epochs=3, accelerator="cpu", callbacks=saver, logger=False)
    trainer.fit(Classifier(), batches)


def save_with_losses(weights: str, folder: str) -> None:
    import torch
    from safetensors.torch import load_file

    torch.manual_seed(0)
    state = load_file(weights)
    for epoch in (1, 2, 3):
        for name in ("q_lin", "v_lin"):
            trained = state[f"distilbert.transformer.layer.5.attention.{name}.weight"]
            trained += 1e-3 * torch.randn_like(trained)
        torch.save({"losses": torch.rand(100 * epoch).tolist(), "model": state}, Path(folder, f"epoch{epoch}.pt"))


def _tensors_of(name: str) -> dict[str, Any]:
    import torch
    from safetensors.torch import load_file

    saved = load_file(name) if name.endswith(".safetensors") else torch.load(name, weights_only=True)
    tensors: dict[str, Any] = saved.get("state_dict", saved.get("model", saved))
    return tensors


def pair(name: str, base: str, folder: str) -> None:
    """Writes a file's tensors to FOLDER/new, and the base's of the same names to FOLDER/old. One it lacks is zeros."""
    import torch

    new, old = _tensors_of(name), _tensors_of(base)
    paired = [old.get(key, torch.zeros_like(tensor)) for key, tensor in new.items()]
    for target, tensors in (("new", list(new.values())), ("old", paired)):
        torch.cat([tensor.flatten().view(torch.uint8) for tensor in tensors]).numpy().tofile(Path(folder, target))


JOBS: dict[str, Callable[..., None]] = {
    "download": download,
    "to-bf16": to_bf16,
    "fine-tune": fine_tune,
    "merge-lora": merge_lora,
    "train-head": train_head,
    "save-with-losses": save_with_losses,
    "pair": pair,
}

if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
