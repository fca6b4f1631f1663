"""`ptx send -` and `ptx receive -o -`, between real pipes."""

import gzip
import hashlib
import json
import os
import pty
import signal
import time
import uuid

import pytest

from tests.e2e.fixtures import SMALL_CHUNKS, notices, relay  # noqa: F401
from tests.support.buckets import URL, flip_a_bit
from tests.support.models import safetensors_file, torch_file
from tests.support.ptx import dead_port
from tests.support.trees import KB, MB, make_tree, write_random


def shell(line):
    """For `under`: bash runs `line`, in which "$@" is the ptx command."""
    return ["bash", "-o", "pipefail", "-c", line, "bash"]


FROM_A_PIPE = shell('exec "$@" < <(cat model.bin)')
INTO_A_PIPE = shell('"$@" | cat > copy')
INTO_A_FILE = shell('exec "$@" > copy')


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def model(home):
    home.mkdir(exist_ok=True)
    return write_random(home / "model.bin", 3 * MB + 5).read_bytes()


def to_stdout(ptx, *arguments, under=INTO_A_PIPE, **options):
    return ptx.start("receive", *ptx.flags, *arguments, "-o", "-", under=under, **options)


@pytest.mark.parametrize(
    "line",
    [
        'cat model.bin | "$@" -',
        'cat model.bin | "$@" /dev/stdin',
        '"$@" <(cat model.bin)',
        '"$@" - < model.bin',
        'mkfifo fifo; cat model.bin > fifo & "$@" fifo',
    ],
)
def test_a_pipe_arrives_as_one_file(ptx, model, out, line):
    sender = ptx.send("--name", "a b.bin", under=shell(line))
    ptx.receive(sender.code, "-o", out).finish()
    sender.finish()
    assert os.listdir(out) == ["a b.bin"]
    assert (out / "a b.bin").read_bytes() == model


def test_the_spool_is_announced_and_has_no_name_to_outlive_a_kill(ptx, model, tmp_path):
    spool = tmp_path / "spool"
    spool.mkdir()
    sender = ptx.send("-", under=FROM_A_PIPE, env={"TMPDIR": spool})
    assert sender.wait_for("overview")["bytes"] == len(model)
    [note] = notices(sender, "note")
    assert str(spool) in note
    assert "'stdin'" in note
    assert os.listdir(spool) == []


def test_a_pipe_that_is_sent_again_resumes(ptx, model, link, out):
    proxy = link()
    proxy.hold_at(2 * MB)
    sender = ptx.send("-", *SMALL_CHUNKS, under=FROM_A_PIPE)
    receiver = ptx.receive(sender.code, "-o", out, server=proxy.url)
    receiver.wait_for("progress", lambda event: event["bytes_done"] >= 500 * KB)
    receiver.kill()
    sender.kill()
    sender = ptx.send("-", *SMALL_CHUNKS, under=FROM_A_PIPE)
    assert ptx.receive(sender.code, "-o", out).finish()["bytes_reused"] >= 500 * KB
    assert (out / "stdin").read_bytes() == model


def test_a_spool_without_room_names_the_way_out(ptx, model):
    sender = ptx.send("-", under=shell('trap "" XFSZ; ulimit -f 100; cat model.bin | "$@"'))
    assert "Set TMPDIR" in sender.finish(1)["message"]
    assert not sender.events_of("overview")


def test_a_pipe_is_not_read_for_a_relay_that_is_not_there(ptx, model, home):
    under = shell('cat model.bin | { "$@"; status=$?; cat > rest; exit $status; }')
    ptx.send("-", server=f"http://{dead_port().address}", under=under).finish(1)
    assert (home / "rest").read_bytes() == model


def test_an_interrupt_ends_the_wait_for_a_pipe(ptx):
    reading, writing = os.pipe()
    with open(reading, "rb") as stdin, open(writing, "wb"):
        sender = ptx.send("-", stdin=stdin)
        sender.wait_for("notice")
        sender.signal(signal.SIGINT)
        sender.finish(130)


def test_an_empty_pipe_gets_a_warning(ptx):
    sender = ptx.send("-", under=shell('exec "$@" < <(false)'))
    assert sender.wait_for("overview")["bytes"] == 0
    assert "empty" in notices(sender, "warning")[0]


def test_a_file_that_is_called_a_dash_is_still_sent(ptx, home, model):
    (home / "-").write_bytes(b"a file")
    sender = ptx.send("-", under=FROM_A_PIPE)
    assert sender.wait_for("overview")["bytes"] == 6
    assert "--name" in notices(sender, "warning")[0]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["-", "model.bin"], "the only path"),
        (["-", "--watch"], "--watch follows a folder"),
        (["-", "--name", "a/b"], "without a folder"),
        (["-", "--name", ".."], "without a folder"),
        (["-", "--dry-run"], "use up the pipe"),
        ([".", "--name", "x"], "keeps its own name"),
    ],
    ids=str,
)
def test_what_does_not_go_with_a_pipe(ptx, model, arguments, advice):
    assert advice in ptx.send(*arguments, under=FROM_A_PIPE).finish(2)["message"]


def test_a_terminal_is_no_pipe(ptx):
    master, slave = pty.openpty()
    with open(master, "rb"), open(slave, "rb") as terminal:
        assert "stdin is a terminal" in ptx.send("-", stdin=terminal).finish(2)["message"]
        receiver = to_stdout(ptx, ptx.new_code(), stdin=terminal, under=shell('"$@" >&0'))
        receiver.finish(2)
        assert "stdout is a terminal" in receiver.stderr


@pytest.mark.parametrize("size", [0, 1, 70 * MB])
def test_from_pipe_to_pipe(ptx, home, size):
    model = write_random(home / "model.bin", size).read_bytes()
    sender = ptx.send("-", under=FROM_A_PIPE)
    to_stdout(ptx, sender.code).finish()
    assert sender.finish()["bytes"] == size
    assert (home / "copy").read_bytes() == model
    assert sorted(os.listdir(home)) == ["copy", "model.bin"]


def test_a_bad_link_changes_no_byte_of_the_output(ptx, home, model, link):
    proxy = link(reset_every_bytes=900 * KB, flip_every_bytes=700 * KB)
    sender = ptx.send("model.bin", *SMALL_CHUNKS)
    to_stdout(ptx, sender.code, "--server", proxy.url).finish()
    sender.finish()
    assert (home / "copy").read_bytes() == model


@pytest.mark.parametrize("changed", [False, True])
def test_the_output_outlasts_a_sender_only_if_the_next_has_the_same_start(ptx, home, model, link, changed):
    proxy = link()
    proxy.hold_at(2 * MB)
    sender = ptx.send("model.bin", *SMALL_CHUNKS, server=proxy.url)
    receiver = to_stdout(ptx, sender.code, "--streams", 1, under=shell('"$@" --json > copy'))
    receiver.wait_for_text(r'"bytes_done":[1-9]')
    sender.kill()
    proxy.reset()
    if changed:
        (home / "model.bin").write_bytes(flip_a_bit(flip_a_bit(model, 0), len(model) - 1))
    ptx.send("model.bin", *SMALL_CHUNKS, "--code", sender.code)
    receiver.finish(4 if changed else 0)
    copy = (home / "copy").read_bytes()
    assert model.startswith(copy)
    assert (copy != model) == changed == ("Do not use" in receiver.stderr)


@pytest.mark.parametrize(
    ("name", "make", "age", "exit_code"),
    [
        ("model.pt", lambda: torch_file(100 * KB)[:-100], 3600, 4),
        ("model.pt", lambda: torch_file(20 * MB)[:-100], 3600, 4),
        ("model.safetensors", lambda: safetensors_file(20 * MB)[:-100], 3600, 4),
        ("model.pt", lambda: torch_file(20 * MB), 0, 0),
        ("model.pt", lambda: bytes(100 * KB), 0, 4),
        ("model.pt", lambda: bytes(100 * KB), 3600, 0),
    ],
    ids=["cut", "cut and large", "cut safetensors", "whole", "fresh", "at rest"],
)
def test_without_a_confirmation_what_may_have_grown_is_named(ptx, home, link, name, make, age, exit_code):
    content = make()
    model = make_tree(home, {name: content}) / name
    os.utime(model, (0, time.time() - age))
    copy = home / "copy"
    bad = link()
    bad.silence_when = lambda _: copy.exists() and copy.stat().st_size == len(content)
    receiver = to_stdout(ptx, ptx.send(model).code, "--server", bad.url, under=shell('exec "$@" --json > copy'))
    receiver.finish(exit_code)
    problems = json.loads(receiver.stderr.splitlines()[-1])["problems"]
    assert [problem["code"] for problem in problems] == (["unconfirmed"] if exit_code else [])
    assert copy.read_bytes() == content


def test_events_go_to_stderr_when_stdout_has_the_file(ptx, home, model):
    sender = ptx.send("model.bin")
    receiver = to_stdout(ptx, sender.code, under=shell('"$@" --json > copy'))
    receiver.finish()
    assert [json.loads(line) for line in receiver.stderr.splitlines()][-1]["bytes"] == len(model)
    assert (home / "copy").read_bytes() == model


def test_a_reader_that_leaves_fails_the_pipeline_and_the_sender_waits_on(ptx, home, model):
    sender = ptx.send("model.bin")
    receiver = to_stdout(ptx, sender.code, under=shell('"$@" | head -c 10 > copy'))
    receiver.finish(1)
    assert "the program that reads it has ended" in receiver.stderr
    to_stdout(ptx, sender.code).finish()
    sender.finish()
    assert (home / "copy").read_bytes() == model


def test_one_file_of_several_has_to_be_chosen(ptx, home):
    sender = ptx.send(make_tree(home / "run", {"a.json": b"first", "b.json": b"second"}))
    receiver = to_stdout(ptx, sender.code)
    receiver.finish(2)
    assert "--include /run/a.json" in receiver.stderr
    assert (home / "copy").read_bytes() == b""
    to_stdout(ptx, sender.code, "--include", "/run/b.json").finish()
    sender.finish()
    assert (home / "copy").read_bytes() == b"second"


@pytest.mark.parametrize("flag", ["--extract", "--dry-run"])
def test_what_needs_a_folder(ptx, flag):
    receiver = to_stdout(ptx, ptx.new_code(), flag)
    receiver.finish(2)
    assert "folder" in receiver.stderr


@pytest.mark.parametrize("right", [True, False])
def test_a_plain_stream_goes_out_only_once_its_digest_is_checked(ptx, relay, home, model, right):  # noqa: F811
    url = f"{relay.url}/{uuid.uuid4().hex}"
    ptx.send("-", url, under=FROM_A_PIPE)
    digest = hashlib.sha256(model if right else b"").hexdigest()
    to_stdout(ptx, url, "--sha256", digest).finish(0 if right else 1)
    assert (home / "copy").read_bytes() == (model if right else b"")


def test_through_a_bucket(user, home, model):
    user.send("-", URL, "--name", "model.bin", under=FROM_A_PIPE).finish()
    to_stdout(user, URL + "/model.bin", under=INTO_A_FILE).finish()
    assert (home / "copy").read_bytes() == model


@pytest.mark.parametrize("packed", [False, True])
def test_an_object_of_another_tool_goes_out_whole(user, gcs, home, model, packed):
    gcs.store.put("backup/m.bin", gzip.compress(model, 1) if packed else model, encoding="gzip" if packed else None)
    to_stdout(user, URL + "/m.bin").finish()
    assert (home / "copy").read_bytes() == model
