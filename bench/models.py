"""Real models and checkpoints for the benchmarks, made once and kept under $PTX_TOOLS_DIR/data.

Each function returns a file or folder that callers must not change. `python3 -m bench.models` makes them all.
"""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from tests.support.paths import ROOT, TOOLS

WEIGHTS = "model.safetensors"


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    """Returns data/NAME, which `make` fills the first time. An interrupted run leaves nothing under that name."""
    folder = TOOLS / "data" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.parent / f".{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder


def torch_job(*arguments: str | Path, script: str = "torch_jobs.py") -> str:
    """Runs a script of this folder on one thread, installing PyTorch if need be, and returns its output."""
    subprocess.run([ROOT / "scripts" / "tools" / "torch.sh"], check=True)
    command = [TOOLS / "torch" / "bin" / "python", ROOT / "bench" / script, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    return subprocess.run(command, check=True, env=environment, stdout=subprocess.PIPE, text=True).stdout


def _download(repository: str) -> Path:
    return _cached(repository.split("/")[1], lambda folder: torch_job("download", repository, folder))


def _as_bf16(source: Path) -> Path:
    return _cached(f"{source.name}-bf16", lambda folder: torch_job("to-bf16", source, folder))


def gpt2() -> Path:
    """GPT-2's fp32 weights as published, 548 MB, of which 50 MB are attention masks."""
    return _download("openai-community/gpt2") / WEIGHTS


def gpt2_bf16() -> Path:
    """The same tensors, rounded to bf16."""
    return _as_bf16(gpt2().parent) / WEIGHTS


def bert() -> Path:
    """The fp32 weights of uncased BERT base as published, 440 MB."""
    return _download("google-bert/bert-base-uncased") / WEIGHTS


def bert_bf16() -> Path:
    """The same tensors, rounded to bf16."""
    return _as_bf16(bert().parent) / WEIGHTS


def distilgpt2() -> Path:
    """A model's folder: fp32 weights, configuration and tokenizer, 356 MB."""
    return _download("distilbert/distilgpt2")


def checkpoints() -> Path:
    """A folder of checkpoint-150, -300 and -450 as the Hugging Face Trainer saves them, optimizer state included.

    They come from fine-tuning every weight of all-MiniLM-L6-v2 (23 million) as a masked language model on the Python
    language reference, in fp32 and in batches of 4 x 32 tokens. The optimizer has the Trainer's defaults (AdamW, rate
    5e-5), except that the rate is constant: decaying it to zero would make the last difference unusually small.
    Checkpoints that lie further apart differ by more, and so shrink less. It takes about five minutes on one core.
    """
    model = _download("sentence-transformers/all-MiniLM-L6-v2")
    return _cached("checkpoints", lambda folder: torch_job("fine-tune", model, folder))


def checkpoints_bf16() -> Path:
    """A folder of the same three checkpoints, each holding only its weights, rounded to bf16."""
    return _as_bf16(checkpoints())


def distilbert() -> Path:
    """The folder of distilbert-base-uncased as published, with 268 MB of fp32 weights."""
    return _download("distilbert/distilbert-base-uncased")


def distilbert_bf16() -> Path:
    return _as_bf16(distilbert())


def sst2() -> Path:
    """The folder of its published fine-tune for SST-2, in which every weight was trained."""
    return _download("distilbert/distilbert-base-uncased-finetuned-sst-2-english")


def sst2_bf16() -> Path:
    return _as_bf16(sst2())


def merged_lora() -> Path:
    """DistilBERT's folder after 20 steps of LoRA, of rank 8 on the queries and values, merged into the weights."""
    return _cached("merged-lora", lambda folder: torch_job("merge-lora", distilbert(), folder))


def lightning_run() -> Path:
    """Three Lightning checkpoints of a classifier whose head is trained on a frozen DistilBERT, 20 steps apart."""
    return _cached("lightning-run", lambda folder: torch_job("train-head", distilbert(), folder))


def saves_with_losses() -> Path:
    """Three torch.save files of DistilBERT. Noise moves 2% of the weights, and a list of losses grows before them."""
    return _cached("saves-with-losses", lambda folder: torch_job("save-with-losses", distilbert() / WEIGHTS, folder))


if __name__ == "__main__":
    for make_input in (
        *(checkpoints, checkpoints_bf16, gpt2, gpt2_bf16, bert, bert_bf16, distilgpt2),
        *(distilbert_bf16, sst2_bf16, merged_lora, lightning_run, saves_with_losses),
    ):
        print(make_input(), flush=True)
