"""Gets large files across bad links: verified, and resuming by itself.

The functions run the ptx program that comes with this package. The callbacks for the Hugging Face Trainer, Lightning
and Keras are in ptx_transfer.trainer, ptx_transfer.lightning and ptx_transfer.keras.
"""

from ptx_transfer._commands import check, copy, ls, prune, receive, rm, send, verify, watch
from ptx_transfer._errors import (
    CancelledError,
    Error,
    IncompleteError,
    LinkError,
    NotFoundError,
    RemoteError,
    StorageError,
    UsageError,
)
from ptx_transfer._reports import Checkpoint, Notice, Problem, Progress, Result
from ptx_transfer._restore import restore
from ptx_transfer._transfer import Transfer
from ptx_transfer._watch import Watch

__all__ = [
    "CancelledError",
    "Checkpoint",
    "Error",
    "IncompleteError",
    "LinkError",
    "NotFoundError",
    "Notice",
    "Problem",
    "Progress",
    "RemoteError",
    "Result",
    "StorageError",
    "Transfer",
    "UsageError",
    "Watch",
    "check",
    "copy",
    "ls",
    "prune",
    "receive",
    "restore",
    "rm",
    "send",
    "verify",
    "watch",
]
