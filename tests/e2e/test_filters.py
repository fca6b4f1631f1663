"""--include, --exclude and --dry-run."""

import os

import pytest

from tests.e2e.fixtures import relay, transfer  # noqa: F401
from tests.shim.model import read_tree
from tests.support.trees import KB, MB, assert_same, make_tree

SIZES = {
    "config.json": 100,
    "step-1/model.pt": 100 * KB,
    "step-1/optimizer.pt": MB,
    "step-2/model.pt": 100 * KB,
    "step-2/optimizer.pt": MB,
    "step-2/logs/config.json": 100,
}
MODELS = {"step-1/model.pt", "step-2/model.pt"}
CONFIGS = {"config.json", "step-2/logs/config.json"}


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", SIZES)


@pytest.mark.parametrize("end", ["sender", "receiver"])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--exclude optimizer.pt", MODELS | CONFIGS),
        ("--exclude step-* --exclude absent", {"config.json"}),
        ("--include *.json", CONFIGS),
        ("--include /run/*.json", {"config.json"}),
        ("--include step-2/**/*.json --include model.pt", MODELS | {"step-2/logs/config.json"}),
        ("--include *.pt --exclude optimizer.*", MODELS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_filters_choose_what_moves(ptx, link, run, out, end, flags, expected):
    counted = link()
    sender = ptx.send(*(flags.split() if end == "sender" else []), run)
    receiver = ptx.receive(*(flags.split() if end == "receiver" else []), sender.code, "-o", out, server=counted.url)

    size = sum(SIZES[name] for name in expected)
    for result in receiver.finish(), sender.finish():
        assert (result["files"], result["bytes"]) == (len(expected), size)
    assert read_tree(out / "run") == {
        name: content
        for name, content in read_tree(run).items()
        if any(f"{file}/".startswith(f"{name}/") for file in expected)
    }
    assert counted.bytes_total < size + 30 * KB


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_a_glob_that_matches_nothing_is_pointed_out(ptx, run, out, end):
    flags = ["--exclude", run / "step-1", "--exclude", "logs", "--include", "*.pt", "--include", "*.bin"]
    sender = ptx.send(*(flags if end == "sender" else []), run)
    receiver = ptx.receive(*(flags if end == "receiver" else []), sender.code, "-o", out)

    assert receiver.finish()["files"] == sender.finish()["files"] == 4
    advice = "has no effect. Globs match paths as they arrive, such as 'run/config.json'"
    warnings = (sender if end == "sender" else receiver).events_of("notice", severity="warning")
    assert [warning["text"] for warning in warnings] == [
        f"--include '*.bin' {advice}",
        f"--exclude '{run}/step-1' {advice}",
    ]


def test_a_receiver_cannot_include_what_the_sender_excludes(ptx, run, out):
    sender = ptx.send(run, "--exclude", "optimizer.pt")
    ptx.receive(sender.code, "-o", out, "--include", "*.pt").finish()
    assert {name for name, content in read_tree(out / "run").items() if content} == MODELS


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_what_is_excluded_is_no_problem(ptx, run, out, end):
    os.mkfifo(run / "pipe")
    sender = ptx.send(run, *(["--exclude", "pipe"] if end == "sender" else []))

    receiver = ptx.receive(sender.code, "-o", out, *(["--exclude", "pipe"] if end == "receiver" else []))

    assert receiver.finish()["problems"] == sender.finish()["problems"] == []


def test_a_receiver_looks_first_and_then_chooses(ptx, link, run, out):
    counted = link()
    sender = ptx.send(run)

    looker = ptx.receive(sender.code, "-o", out, "--dry-run", server=counted.url)

    assert looker.finish()["bytes_moved"] == 0
    listed = {event["path"]: event["size"] for event in looker.events_of("file", status="missing") if event["size"]}
    assert listed == {f"run/{name}": size for name, size in SIZES.items()}
    assert counted.bytes_total < 30 * KB
    assert not out.exists()

    assert ptx.receive(sender.code, "-o", out, "--exclude", "optimizer.pt").finish()["files"] == 4
    sender.finish()


def test_a_dry_run_tells_what_is_held_from_what_would_move(ptx, run, out):
    held = {"run/config.json": 100, "run/step-1/model.pt": (run / "step-1/model.pt").read_bytes()}
    before = read_tree(make_tree(out, held, seed=1))

    looker = ptx.receive(ptx.send(run).code, "-o", out, "-n", "--overwrite", "--exclude", "optimizer.pt")

    looker.finish()
    statuses = {event["path"]: event["status"] for event in looker.events_of("file") if event["size"]}
    assert statuses == {
        "run/config.json": "different",
        "run/step-1/model.pt": "identical",
        "run/step-2/model.pt": "missing",
        "run/step-2/logs/config.json": "missing",
    }
    assert read_tree(out) == before


@pytest.mark.parametrize(
    ("content", "flags", "outlook"),
    [
        (b"", [], "completed"),
        (b"my own notes", [], "completed if it was cut off, or else left alone"),
        (b"my own notes", ["--overwrite"], "replaced"),
    ],
)
def test_a_dry_run_tells_what_would_become_of_a_shorter_file(ptx, run, out, content, flags, outlook):
    make_tree(out, {"run/config.json": content})

    looker = ptx.receive(ptx.send(run).code, "-o", out, "-n", *flags)

    looker.finish()
    (report,) = looker.events_of("file", path="run/config.json")
    assert report["reason"] == f"it is shorter than at the source, and would be {outlook}"


def test_a_senders_dry_run_needs_no_relay(ptx, link, run):
    counted = link()

    looker = ptx.start("send", run, "--dry-run", "--exclude", "optimizer.pt", "--server", counted.url)

    looker.finish()
    assert {name for name in SIZES if f"run/{name}" in looker.stdout} == MODELS | CONFIGS
    assert counted.connections == 0


def test_unfinished_files_are_never_sent(ptx, run, out):
    make_tree(run, {".ptx-partial/leftover": 100})
    transfer(ptx, run, out)
    assert not (out / "run/.ptx-partial").exists()
    assert_same(run / "step-2", out / "run/step-2")
