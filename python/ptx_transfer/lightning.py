"""Sends a Lightning Trainer's checkpoints as they are written. Only this module needs Lightning."""

from __future__ import annotations

import functools
import weakref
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

_followers: weakref.WeakKeyDictionary[Any, list[SendCheckpoints]] = weakref.WeakKeyDictionary()  # By Trainer.


class SendCheckpoints(TrainingWatch, Callback):  # type: ignore[misc]
    """Watches `directory`, or else the dirpath of the Trainer's ModelCheckpoint, and declares each checkpoint there.

    The other arguments are those of ptx_transfer.watch(). fit() returns once everything is confirmed, or with
    `finish=False` at once. `watch` goes on until the script ends. `settle` is 1 by default, for a Trainer that saves
    in the background: nothing tells when such a save has ended, and the next one deletes it.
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
        folder = self._directory or getattr(trainer.checkpoint_callback, "dirpath", None)
        if not folder:
            raise UsageError("this Trainer has no ModelCheckpoint. Add one, or give SendCheckpoints a `directory`")
        self._prepare(folder, trainer.global_step, is_main=trainer.is_global_zero)
        self._start()
        saves_later = type(trainer.strategy.checkpoint_io).__name__ == "AsyncCheckpointIO"
        if not saves_later and self not in _followers.setdefault(trainer, []):
            _followers[trainer].append(self)
            trainer.save_checkpoint = functools.partial(self._save, trainer, trainer.save_checkpoint)

    def _save(self, trainer: Any, save: Any, filepath: StrPath, *arguments: Any, **options: Any) -> None:
        """Stands in for Trainer.save_checkpoint(), since Lightning has no hook that follows a save."""
        save(filepath, *arguments, **options)
        choosers = [chooser for chooser in trainer.checkpoint_callbacks if getattr(chooser, "monitor", None)]
        best = [chooser.best_model_path for chooser in choosers if chooser.best_model_path]
        main = choosers[0].monitor if choosers else None
        self._declare(filepath, trainer.global_step, trainer.callback_metrics, main, best)

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        """Not on_train_end, where ModelCheckpoint comes last and may still save."""
        self._end()
