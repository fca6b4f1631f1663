"""Sends a Hugging Face Trainer's checkpoints as they are written. Only this module needs transformers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback  # type: ignore[import-not-found]

from ptx_transfer._options import StrPath, WatchOptions
from ptx_transfer._training import TrainingWatch

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["SendCheckpoints"]


class SendCheckpoints(TrainingWatch, TrainerCallback):  # type: ignore[misc]
    """Watches the Trainer's output_dir from the main process. The arguments are those of ptx_transfer.watch().

    train() returns once everything is confirmed. With `finish=False` it returns at once and leaves `watch` running, so
    that you can save more and then call `watch.finish()`.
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

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        self._prepare(args.output_dir)
        # A Trainer that resumes reads its checkpoint's random state only on its way to the first step.
        if not (state.global_step and self._options.get("remove_sent")):
            self._start()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._start()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._warn_if_failed(f"checkpoint-{state.global_step}")

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._end()
