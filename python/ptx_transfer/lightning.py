"""Sends a Lightning Trainer's checkpoints as they are written. Only this module needs Lightning."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

try:
    from lightning.pytorch import Callback  # type: ignore[import-not-found]
except ImportError:  # The same code is published under two names.
    from pytorch_lightning import Callback  # type: ignore[import-not-found]

from ptx_transfer._errors import UsageError
from ptx_transfer._options import StrPath, WatchOptions
from ptx_transfer._training import TrainingWatch

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["SendCheckpoints"]


class SendCheckpoints(TrainingWatch, Callback):  # type: ignore[misc]
    """Watches `directory`, or else the dirpath of the Trainer's ModelCheckpoint, from the main process.

    The other arguments are those of ptx_transfer.watch(). fit() returns once everything is confirmed. With
    `finish=False` it returns at once and leaves `watch` running. `settle` is 1 by default, since Lightning deletes
    each checkpoint at its next save, and the format shows whether one is whole.
    """

    def __init__(
        self,
        to: StrPath | None = None,
        *,
        directory: StrPath | None = None,
        code: str | None = None,
        finish: bool = True,
        quiet: bool = False,
        **options: Unpack[WatchOptions],
    ) -> None:
        options.setdefault("settle", 1)
        super().__init__(to, code, options, finish=finish, quiet=quiet)
        self._directory = directory

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        """By now a Trainer that resumes has read its checkpoint."""
        if not trainer.is_global_zero:
            return
        folder = self._directory or getattr(trainer.checkpoint_callback, "dirpath", None)
        if not folder:
            raise UsageError("this Trainer has no ModelCheckpoint. Add one, or give SendCheckpoints a `directory`")
        self._prepare(os.path.expanduser(folder))
        self._start()

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.state.fn == "fit" and not trainer.state.finished:
            self._warn_if_failed(f"the checkpoint of step {trainer.global_step}")

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        """Not on_train_end, where ModelCheckpoint comes last and may still save."""
        self._end()
