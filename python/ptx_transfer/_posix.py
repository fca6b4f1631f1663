"""How a child process is interrupted, and kept from outliving this one, on Linux and macOS."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

assert sys.platform != "win32"

# A killed interpreter runs no clean-up, but the system closes its pipes. This shell reads ptx's process ID, waits for
# its input to close, and then kills ptx, which loses nothing by that. It outlasts a preemption's SIGTERM.
_GUARD = 'trap "" TERM; read -r pid && { read -r _; kill -KILL "$pid"; }'

_lifelines: set[int] = set()  # The descriptors that feed the guards.


def after_fork(action: Callable[[], object]) -> None:
    os.register_at_fork(after_in_child=action)


def _drop_lifelines() -> None:
    """A forked worker, such as a data loader's, must not keep the guards waiting after its parent has died."""
    while _lifelines:
        os.close(_lifelines.pop())


after_fork(_drop_lifelines)


class Child:
    """Takes the arguments of Popen. The owner must call release() before it waits for `popen`."""

    def __init__(self, command: list[str], **options: Any) -> None:
        # Each gets a session of its own, because a notebook's stop button signals the kernel's whole process group.
        with contextlib.ExitStack() as undo:
            reading_end, self._lifeline = os.pipe()
            _lifelines.add(self._lifeline)
            with open(reading_end, "rb") as stdin:
                self._guard = subprocess.Popen(
                    ["/bin/sh", "-c", _GUARD], stdin=stdin, stderr=subprocess.DEVNULL, env={}, start_new_session=True
                )
            undo.callback(self.release)
            self.popen: subprocess.Popen[bytes] = subprocess.Popen(command, start_new_session=True, **options)
            undo.callback(self.popen.kill)
            os.write(self._lifeline, b"%d\n" % self.popen.pid)
            undo.pop_all()

    def interrupt(self) -> None:
        self.popen.send_signal(signal.SIGINT)

    def let_outlive(self) -> None:
        """From now on it is left running when this process dies."""
        self._guard.kill()

    def release(self) -> None:
        self._guard.kill()
        self._guard.wait()
        _lifelines.remove(self._lifeline)
        os.close(self._lifeline)
