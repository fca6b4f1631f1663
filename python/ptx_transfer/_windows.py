"""How a child process is interrupted, and kept from outliving this one, on Windows."""

import contextlib
import ctypes
import subprocess
import sys
import threading
from collections.abc import Callable
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.CreateSemaphoreW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x0101
_MOST_INTERRUPTS = 2**31 - 1


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION of a 64-bit process."""

    _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("rest", ctypes.c_uint64 * 15))


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def after_fork(action: Callable[[], object]) -> None:
    """Windows has no fork."""


class Child:
    """Takes the arguments of Popen. The owner must call release() before it waits for `popen`."""

    def __init__(self, command: list[str], **options: Any) -> None:
        self._lock = threading.Lock()
        self._released = False
        with contextlib.ExitStack() as handles:

            def held(result: int | None) -> wintypes.HANDLE:
                handle = wintypes.HANDLE(_checked(result))
                handles.callback(_kernel.CloseHandle, handle)
                return handle

            # A killed interpreter runs no clean-up, but the system closes its handles, and with this one ends ptx.
            job = held(_kernel.CreateJobObjectW(None, None))
            limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
            size = ctypes.sizeof(limits)
            _checked(_kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size))
            # With no console, it hears none of the Ctrl-C that is meant for Python.
            self.popen = subprocess.Popen(command, creationflags=subprocess.DETACHED_PROCESS, **options)
            handles.callback(self.popen.kill)
            process = held(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, self.popen.pid))
            if not _kernel.AssignProcessToJobObject(job, process) and self.popen.poll() is None:
                raise ctypes.WinError(ctypes.get_last_error())
            name = rf"Local\ptx-interrupt-{self.popen.pid}"
            self._interrupts = held(_kernel.CreateSemaphoreW(None, 0, _MOST_INTERRUPTS, name))
            self._handles = handles.pop_all()

    def interrupt(self) -> None:
        with self._lock:
            if not self._released:
                _kernel.ReleaseSemaphore(self._interrupts, 1, None)

    def let_outlive(self) -> None:
        """Here nothing does."""

    def release(self) -> None:
        self.popen.wait()  # Or closing the job would put an exit status of its own in place of ptx's.
        with self._lock:
            self._released = True
            self._handles.close()
