"""Sends a Hugging Face Trainer's checkpoints as they are written. Only this module needs transformers."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback  # type: ignore[import-not-found]

from ptx_transfer import _ranks
from ptx_transfer._options import StrPath, WatchOptions
from ptx_transfer._training import TrainingWatch

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["SendCheckpoints"]

_BOOKKEEPING = ("_runtime", "_per_second", "total_flos")


class SendCheckpoints(TrainingWatch, TrainerCallback):  # type: ignore[misc]
    """Watches the Trainer's output_dir, and declares each checkpoint. The arguments are those of ptx_transfer.watch().

    Give it to the Trainer on every rank. train() returns once everything is confirmed, or with `finish=False` at once.
    `watch` goes on until the script ends, so a final save_model() arrives too.
    """

    def __init__(
        self,
        to: StrPath | None = None,
        *,
        code: str | None = None,
        finish: bool = True,
        quiet: bool = False,
        **options: Unpack[WatchOptions],
    ) -> None:
        super().__init__(to, code, options, finish=finish, quiet=quiet)
        self._declared_step = 0
        self._began_at = 0.0

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._prepare(args.output_dir, state.global_step, is_main=state.is_world_process_zero)
        self._declared_step, self._began_at = state.global_step, time.time()
        # A Trainer that resumes reads its checkpoint's random state only on its way to the first step.
        if not (state.global_step and self._options.get("remove_sent")):
            self._start()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._start()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._declare_step(state.global_step, args, state)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # The save that follows a SIGTERM fires no on_save(), and one more step may come after it.
        for step in range(max(self._declared_step + 1, state.global_step - 1), state.global_step + 1):
            is_new = os.path.isdir(path := self._path_of(step)) and os.path.getmtime(path) >= self._began_at
            if getattr(args, "enable_jit_checkpoint", False) and all(_ranks.gather(is_new)):
                self._declare_step(step, args, state)
        self._end()

    def _path_of(self, step: int) -> str:
        return os.path.join(self._folder, f"checkpoint-{step}")

    def _declare_step(self, step: int, args: Any, state: Any) -> None:
        logged = {
            name: value
            for line in state.log_history
            for name, value in line.items()
            if line.get("step", 0) <= step and not name.endswith(_BOOKKEEPING) and name != "step"
        }
        main = getattr(args, "metric_for_best_model", None)
        best = [state.best_model_checkpoint] if state.best_model_checkpoint else []
        self._declare(self._path_of(step), step, logged, main and "eval_" + main.removeprefix("eval_"), best)
        self._declared_step = step
