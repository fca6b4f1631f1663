"""However a script ends, its transfers end with it, and what it has saved arrives."""

import os
import signal
import sys

import psutil
import pytest

import ptx_transfer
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


@pytest.mark.parametrize(
    "call",
    [
        "send('run', background=True)",
        "watch('run'); ptx_transfer._transfer.PATIENCE = 0.5",
        "watch('run'); input(); raise KeyboardInterrupt",
    ],
)
def test_the_interpreters_exit_cancels_what_nobody_takes_and_says_so(script, call):
    reading_end, writing_end = os.pipe()
    python = script(f"ptx_transfer.{call}; sys.stdin.read()", stdin=reading_end)
    os.close(reading_end)
    processes = its_transfer(python)
    os.write(writing_end, b"\n")
    os.close(writing_end)
    assert python.wait() == (-signal.SIGINT if "Interrupt" in call else 0)
    assert not any(process.is_running() for process in processes)
    assert "Not finished" in python.stderr


SAVING = """
import pathlib
def save(): pathlib.Path('run/step_1.pt').write_bytes(b'weights')
watch = ptx_transfer.watch('run', pathlib.Path('store').absolute().as_uri(), settle=1)
"""


def stored(tmp_path):
    return [checkpoint.path for checkpoint in ptx_transfer.ls(f"{tmp_path.as_uri()}/store/run")]


@pytest.mark.parametrize(
    ("ending", "exit_code"),
    [("save()", 0), ("save(); 1 / 0", 1), ("with watch: save(); 1 / 0", 1), ("with watch: save(); sys.exit(5)", 5)],
)
def test_the_last_save_arrives_however_the_script_ends(script, tmp_path, ending, exit_code):
    (tmp_path / "store").mkdir()
    assert script(SAVING + ending).wait() == exit_code
    assert stored(tmp_path) == ["run/step_1.pt"]


def preempt(python):
    processes = [psutil.Process(python.pid), *psutil.Process(python.pid).children()]
    for process in reversed(processes):
        process.terminate()
    return processes


def test_the_save_that_follows_a_preemption_arrives(script, tmp_path):
    (tmp_path / "store").mkdir()
    python = script(
        SAVING + "signal.signal(signal.SIGTERM, lambda *_: None)\n"
        "print('ready')\n"
        "while not os.path.exists('signalled'): watch.flush()\n"
        "watch.flush(); watch.flush(); save()"
    )
    python.wait_for_text("(?m)^ready$")
    preempt(python)
    (tmp_path / "signalled").touch()
    assert python.wait() == 0
    assert stored(tmp_path) == ["run/step_1.pt"]


def test_a_watch_to_a_store_finishes_by_itself_when_the_signal_kills_the_script(script, tmp_path):
    (tmp_path / "store").mkdir()
    python = script(SAVING + "save(); print('ready'); signal.pause()")
    python.wait_for_text("(?m)^ready$")
    wait_for_death(preempt(python))
    assert stored(tmp_path) == ["run/step_1.pt"]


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
