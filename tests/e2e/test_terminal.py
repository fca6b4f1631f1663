"""What a person sees, in a terminal, a notebook's cell or a log."""

import contextlib
import os
import re
import signal
import subprocess
import threading

import pytest

from tests.support.paths import BINARY
from tests.support.ptx import sealed_environment
from tests.support.trees import MB, assert_same, make_tree
from tests.support.waiting import wait_until

COMMAND = r"ptx receive (\S+).*\n"


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {"checkpoint-5/model.bin": 3 * MB, "config.json": b"{}"})


class Cell:
    """Runs ptx as Colab does: all three streams on one pty whose size was never set."""

    def __init__(self, ptx, arguments, program=(BINARY,)):
        self.screen = ""
        master, slave = os.openpty()
        env = sealed_environment(ptx.home, {**ptx.env, "TERM": "xterm-color", "COLAB_RELEASE_TAG": "test"})
        self.process = subprocess.Popen([*program, *arguments], stdin=slave, stdout=slave, stderr=slave, env=env)
        os.close(slave)
        self.reader = threading.Thread(target=self.read, args=(master,))
        self.reader.start()

    def read(self, master):
        shown = b""
        with contextlib.suppress(OSError):  # Linux ends a pty with EIO.
            while data := os.read(master, 4096):
                shown += data
                self.screen = shown.decode(errors="replace").replace("\r\n", "\n")
        os.close(master)

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.screen), f"{pattern!r} on the screen", 30)
        return re.search(pattern, self.screen)

    def finish(self):
        exit_code = self.process.wait(60)
        self.reader.join()
        return exit_code


@pytest.fixture
def cell(ptx):
    cells = []

    def start(*arguments):
        cells.append(Cell(ptx, arguments))
        return cells[-1]

    yield start
    for started in cells:
        started.process.kill()
        started.finish()
        print(repr(started.screen))


def test_the_first_screen_and_the_summary(ptx, run, out):
    sender = ptx.start("send", run)
    code = sender.wait_for_text(COMMAND)[1]
    sender.wait_for_text(r"2 files.*3(\.0+)? MB")
    receiver = ptx.start("receive", code, "-o", out)

    for end in (receiver, sender):
        end.finish()
        assert re.search("(?s)moved.*reused.*repaired", end.stderr)
    assert re.fullmatch(COMMAND, sender.stdout)
    assert receiver.stdout == ""


def test_a_log_gets_a_plain_line_every_ten_seconds(ptx, link, run, out):
    sender = ptx.start("send", run)
    code = sender.wait_for_text(COMMAND)[1]
    receiver = ptx.start("receive", code, "-o", out, "--server", link(rate=250_000).url)

    for end in (receiver, sender):
        end.finish()
        assert 1 <= len(re.findall(r"\d+%.*B/s", end.stderr)) <= end.seconds // 10 + 1
        assert not re.search("[\r\x1b]", end.stdout + end.stderr)


def test_a_cell_gets_one_line_that_is_redrawn(ptx, cell, link, run, out):
    sender = cell("send", run)
    code = sender.wait_for(COMMAND)[1]
    sender.wait_for("(?i)\r[^\r\n]*waiting")
    receiver = cell("receive", code, "-o", out, "--server", link(rate=MB).url)

    assert (receiver.finish(), sender.finish()) == (0, 0)
    [progress] = [line for line in receiver.screen.split("\n") if "%" in line]
    drawn = [text for text in progress.split("\r") if "%" in text]
    assert len(drawn) >= 3
    assert any(re.search(r"\d+%.*B/s.*(ETA|left).*checkpoint-5/model\.bin", text) for text in drawn)
    for end in (sender, receiver):
        # Colab shows colours, but moves no cursor.
        assert not re.search(r"\x1b(?!\[[\d;]*m)", end.screen)
        assert end.screen.endswith("\n")


def test_the_line_says_why_it_reconnects(ptx, cell, link, run, out):
    bad = link()
    bad.hold_at(MB)
    receiver = cell("receive", ptx.send(run).code, "-o", out, "--server", bad.url)
    bad.wait_for_bytes(MB)
    bad.refuse()
    bad.reset()
    assert receiver.wait_for(r"(?i)\r[^\r\n]*reconnecting\W+\w+")


def test_a_dry_run_counts_what_it_would_replace(ptx, tmp_path, out):
    sender = ptx.send(make_tree(tmp_path / "run", {"new": b"1", "changed": b"22", "blocked": b"4444"}))
    make_tree(out, {"run/changed": b"xx", "run/blocked": None})
    assert "1 file, 1 B would move" in ptx.run("receive", sender.code, "-o", out, "-n").stderr
    assert "2 files, 3 B would move" in ptx.run("receive", sender.code, "-o", out, "-n", "--overwrite").stderr


def test_quiet_prints_only_the_command(ptx, run, out):
    sender = ptx.start("send", "-q", run)
    receiver = ptx.start("receive", "-q", sender.wait_for_text(COMMAND)[1], "-o", out)
    receiver.finish()
    sender.finish()
    assert (sender.stderr, receiver.stdout, receiver.stderr) == ("", "", "")


def test_quiet_still_prints_errors(ptx):
    assert "absent" in ptx.run("send", "-q", "absent").stderr


@pytest.mark.parametrize("verbose", [False, True])
def test_only_verbose_reports_details(ptx, link, run, out, verbose):
    bad = link(reset_every_bytes=2 * MB)
    receiver = ptx.receive(ptx.send(run).code, "-o", out, *["-v"] * verbose, server=bad.url)
    receiver.finish()
    assert bool(receiver.events_of("notice", severity="detail")) == verbose


def test_json_events_have_their_documented_fields(ptx, link, run, out):
    sender = ptx.send(run)
    receiver = ptx.receive(sender.code, "-o", out, server=link(rate=2 * MB).url)
    receiver.finish()
    sender.finish()

    fields = {
        "overview": "files bytes",
        "progress": "activity reason file bytes_done bytes_total bytes_moved bytes_per_second seconds_left"
        " delivered_until last_news",
        "ready": "for path step size time latest best unfinished resumable resume metrics main_metric branch",
        "file": "path size status reason",
        "result": "exit_code files bytes bytes_moved bytes_reused bytes_repaired seconds sha256 problems",
    }
    assert {event["event"] for event in receiver.events} == fields.keys()
    for event in receiver.events:
        code = ["code"] if event.get("reason") else []
        assert event.keys() == {"event", "at", *code, *fields[event["event"]].split()}
    assert sender.wait_for("overview")["command"].startswith(f"ptx receive {sender.code}")
    for end in (sender, receiver):
        done = [event["bytes_done"] for event in end.events_of("progress")]
        assert done == sorted(done)
        assert done[-1] <= 3 * MB + 2
        assert end.events[-1]["event"] == "result"
    # The sender hears of progress only with a request, and this transfer may need just one.
    assert receiver.events_of("progress")[-1]["bytes_done"] > 0


def test_closed_stdin_does_no_harm(ptx, run, out):
    closing = ["sh", "-c", 'exec "$0" "$@" <&-']
    sender = ptx.send(run, under=closing)
    ptx.receive(sender.code, "-o", out, under=closing).finish()
    sender.finish()
    assert_same(run, out / "run")


def test_an_open_stdin_is_neither_read_nor_waited_for(ptx, run, out):
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as stdin, open(writing, "wb", buffering=0) as feed:
        feed.write(b"the next command\n")
        sender = ptx.send(run, stdin=stdin)
        ptx.receive(sender.code, "-o", out, stdin=stdin).finish()
        sender.finish()
        feed.close()
        assert stdin.read() == b"the next command\n"


def test_ctrl_c_interrupts_a_dead_link_and_says_how_to_resume(ptx, link, run, out):
    frozen = link()
    frozen.hold_at(2 * MB)
    patient = ["--server", frozen.url, "--stall-timeout", 600]
    sender = ptx.start("send", run, *patient)
    code = sender.wait_for_text(COMMAND)[1]
    receiver = ptx.start("receive", code, "-o", out, *patient)
    frozen.wait_for_bytes(2 * MB)

    for end in (sender, receiver):
        end.signal(signal.SIGINT)
        end.finish(130, timeout=10)
        assert "resume" in end.stderr.splitlines()[-1]
    assert f"--code {code}" in sender.stderr


@pytest.mark.parametrize("flags", [[], ["-q"], ["-v"], ["--watch"]], ids=str)
@pytest.mark.parametrize("given_in", ["PTX_CODE", "--code"])
def test_text_never_repeats_a_code_that_was_given(ptx, run, given_in, flags):
    code = ptx.new_code()
    if given_in == "--code":
        sender = ptx.start("send", run, *flags, "--code", code.upper())
    else:
        sender = ptx.start("send", run, *flags, env={"PTX_CODE": code})
    assert sender.wait_for_text(COMMAND)[1] == "YOUR-CODE"
    if "--watch" in flags:
        sender.signal(signal.SIGTERM)  # Two equal signals in a row would count as one.
        sender.wait_for_text("interrupt again")
    sender.signal(signal.SIGINT)
    sender.finish(130)
    assert "resume" in sender.stderr.splitlines()[-1]
    assert ("PTX_CODE unset" in sender.stderr) == ("-q" not in flags)
    assert code not in (sender.stdout + sender.stderr).lower()


def test_only_the_overview_event_has_a_code_that_was_given(ptx, run):
    code = ptx.new_code()
    sender = ptx.send(run, "--timeout", 0.5, env={"PTX_CODE": code})
    sender.finish(3)
    assert sender.code == code
    assert sender.wait_for("overview")["command"].startswith(f"ptx receive {code}")
    assert {event["event"] for event in sender.events if code in str(event)} == {"overview"}
