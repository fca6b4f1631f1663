"""However a script ends, its transfers end with it."""

import os
import signal
import sys

import psutil
import pytest

from tests.support.ptx import Process
from tests.support.python_user import transfers_of, wait_for_death
from tests.support.trees import make_tree


@pytest.fixture
def script(python_environment, tmp_path):
    make_tree(tmp_path / "run", {"a": b"a"})
    started = []

    def start(text, **options):
        command = [sys.executable, "-u", "-c", "import os, signal, sys, ptx_transfer\n" + text]
        started.append(Process(command, python_environment, tmp_path, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def its_transfer(python):
    python.wait_for_text("ptx receive")
    processes = transfers_of(python.pid)
    assert len(processes) == 2
    return processes


def test_an_interrupt_stops_a_blocking_call(script):
    # A background job inherits an ignored SIGINT, and Python then leaves it so.
    python = script(
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: ptx_transfer.send('run')\n"
        "except KeyboardInterrupt: print('stopped'); signal.pause()"
    )
    its_transfer(python)
    python.signal(signal.SIGINT)
    python.wait_for_text("(?m)^stopped$")
    assert not transfers_of(python.pid)


@pytest.mark.parametrize("call", ["send('run', background=True)", "watch('run')"])
def test_the_interpreters_exit_cancels_and_says_so(script, call):
    reading_end, writing_end = os.pipe()
    python = script(f"ptx_transfer.{call}; sys.stdin.read()", stdin=reading_end)
    os.close(reading_end)
    processes = its_transfer(python)
    os.close(writing_end)
    python.finish(0)
    assert not any(process.is_running() for process in processes)
    assert "Not finished" in python.stderr


def test_a_killed_interpreter_leaves_nothing_though_a_forked_worker_lives_on(script):
    python = script(
        "ptx_transfer.watch('run')\n"
        "if os.fork() == 0: print('worker', os.getpid()); os.close(1); os.close(2)\n"
        "signal.pause()"
    )
    worker = psutil.Process(int(python.wait_for_text(r"worker (\d+)\n")[1]))
    try:
        processes = its_transfer(python)
        python.kill()
        wait_for_death(processes)
    finally:
        worker.kill()


def test_a_transfer_outlives_a_forked_worker_and_the_thread_that_started_it(script, ptx, out):
    python = script(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "with ThreadPoolExecutor() as pool: sender = pool.submit(ptx_transfer.send, 'run', background=True).result()\n"
        "if os.fork() == 0: sys.exit()\n"
        "os.wait(); print('code', sender.code); sender.wait()"
    )
    ptx.receive(python.wait_for_text(r"(?m)^code (\S+)\n")[1], "-o", out).finish()
    python.finish(0)


@pytest.mark.parametrize("leave", ["sys.exit()", "pass"])
def test_a_forked_worker_leaves_a_with_block_at_once_and_the_transfer_goes_on(script, ptx, out, leave):
    python = script(
        "with ptx_transfer.send('run', background=True) as sender:\n"
        f"    if os.fork() == 0: signal.alarm(20); {leave}\n"
        "    else: print('worker', os.wait()[1], sender.code)"
    )
    ptx.receive(python.wait_for_text(r"(?m)^worker 0 (\S+)\n")[1], "-o", out).finish()
    python.finish(0)
