"""Sends the checkpoints of a Keras ModelCheckpoint as they are written. Only this module needs Keras."""

from __future__ import annotations

import functools
import math
import os
from typing import TYPE_CHECKING, Any

from keras.callbacks import Callback  # type: ignore[import-not-found]

from ptx_transfer._errors import UsageError
from ptx_transfer._options import StrPath, WatchOptions
from ptx_transfer._restore import restored
from ptx_transfer._training import TrainingWatch

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["SendCheckpoints"]


def _version_of(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


class SendCheckpoints(TrainingWatch, Callback):  # type: ignore[misc]
    """Watches the folder of `checkpoint`, which is a ModelCheckpoint, and declares each of its saves. Give fit() both.

    The best goes by the metric that `checkpoint` monitors. The other arguments are those of ptx_transfer.watch().
    fit() returns once everything is confirmed, or with `finish=False` at once. `watch` goes on until the script ends.
    """

    def __init__(
        self,
        to: StrPath | None = None,
        *,
        checkpoint: Any,
        code: str | None = None,
        finish: bool = True,
        quiet: bool = False,
        **options: Unpack[WatchOptions],
    ) -> None:
        Callback.__init__(self)
        super().__init__(to, code, options, finish=finish, quiet=quiet)
        self._checkpoint = checkpoint
        self._directory = os.path.dirname(checkpoint.filepath.partition("{")[0])
        if not self._directory:
            raise UsageError("`checkpoint` saves into the current folder. Give its filepath a folder of its own")
        self._best: tuple[str, float] | None = None
        # Keras has no hook that follows a save.
        checkpoint._save_model = functools.partial(self._save, checkpoint._save_model)

    def on_train_begin(self, logs: Any = None) -> None:
        self._prepare(self._directory, 0)
        # Keras forgets its best when it starts again, and pruning would then delete that.
        for path, save in restored.items():
            value = save.metrics.get(self._checkpoint.monitor)
            if self._best is None and save.best and value is not None and path.startswith(self._folder + os.sep):
                self._best = path, value
                self._checkpoint.best = value if self._checkpoint.best is None else self._checkpoint.best
        self._start()

    def on_train_end(self, logs: Any = None) -> None:
        self._end()

    def _save(self, save: Any, epoch: int, batch: int | None, logs: dict[str, Any]) -> None:
        checkpoint = self._checkpoint
        path = checkpoint._get_file_path(epoch, batch, logs)
        before = _version_of(path)
        save(epoch=epoch, batch=batch, logs=logs)
        if _version_of(path) == before:
            return
        value = float(logs.get(checkpoint.monitor, math.nan))
        improves = checkpoint.monitor_op
        if improves and not math.isnan(value) and (self._best is None or improves(value, self._best[1])):
            self._best = path, value
        step = int(self.model.optimizer.iterations.numpy())
        self._declare(
            path, step, {**logs, "epoch": epoch + 1}, checkpoint.monitor, self._best[:1] if self._best else []
        )
