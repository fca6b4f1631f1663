"""Arguments of the Python calls as people give them."""

import os
from pathlib import Path

import pytest

import ptx_transfer
from ptx_transfer._wording import in_python
from tests.support.trees import assert_same, make_tree

pytestmark = pytest.mark.usefixtures("python_environment")


@pytest.fixture
def run(python_environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_tree(Path.home() / "run", {"model.bin": b"weights"})


@pytest.mark.parametrize("kind", [str, Path])
def test_tildes_and_path_objects(run, kind):
    home = run.parent
    ptx_transfer.send(kind("~/run"), kind(f"file://{home}/store"))
    ptx_transfer.receive(kind(f"file://{home}/store/run"), kind("~/models"), base=kind("~/run"))
    assert ptx_transfer.verify("file://~/store/run", kind("~/models")).files == 1
    assert ptx_transfer.prune(kind(f"file://{home}/store/run"), 1) == []
    assert ptx_transfer.copy(kind(f"file://{home}/store/run"), "file://~/usb").files == 1
    assert ptx_transfer.rm(kind(f"file://{home}/store/run")) == []
    assert not (home / "store/run").exists()
    assert ptx_transfer.check(kind(f"file://{home}/usb/run")).files == 1
    assert_same(run, home / "models/run")
    assert not os.path.exists("~")


@pytest.mark.parametrize(
    ("call", "option", "advice"),
    [
        (ptx_transfer.send, "exlude", "did you mean 'exclude'"),
        (ptx_transfer.send, "backround", "did you mean 'background'"),
        (ptx_transfer.send, "dest", "did you mean 'to'"),
        (ptx_transfer.receive, "dest", "did you mean 'directory'"),
        (ptx_transfer.watch, "removeSent", "did you mean 'remove_sent'"),
        (ptx_transfer.ls, "zebra", "choose from streams"),
    ],
)
def test_a_misspelt_option(call, option, advice):
    with pytest.raises(TypeError, match=advice):
        call("run", **{option: "x"})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: ptx_transfer.watch(run, keep_last=2), r"^`keep_last` requires remove_sent=True$"),
        (lambda run: ptx_transfer.watch(run, prune=2), r"^`prune` deletes from a store"),
        (lambda run: ptx_transfer.watch(run, latest=True), r"^watch\(\) sends every checkpoint\. Give latest=True or"),
        (lambda run: ptx_transfer.send(run, stall_timeout="soon"), r"`stall_timeout`"),
        (lambda run: ptx_transfer.send(run / "a --seal"), r"/a --seal' does not exist"),
    ],
)
def test_an_error_names_pythons_arguments(run, call, message):
    with pytest.raises(ptx_transfer.UsageError, match=message):
        call(run)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ('add --checkpoints "a*.pt" --checkpoints b', 'add checkpoints=["a*.pt", "b"]'),
        (
            "the store's 'x --best' lacks it. Give --exclude x.pt",
            "the store's 'x --best' lacks it. Give exclude=\"x.pt\"",
        ),
        ("Check --include and --exclude", "Check `include` and `exclude`"),
        ("Use --latest, or see them with `ptx ls`", "Use latest=True, or see them with ls()"),
        (
            "run `aws configure --seal`, or name one with -o DIR",
            "run `aws configure --seal`, or name one with `directory`",
        ),
    ],
)
def test_advice_can_be_pasted_into_python(flags, arguments):
    assert in_python({"problems": [{"reason": flags}]}) == {"problems": [{"reason": arguments}]}


def test_a_folder_in_place_of_a_store(run):
    for call in (
        lambda: ptx_transfer.send(run, "~/store"),
        lambda: ptx_transfer.receive(run.parent / "store"),
        lambda: ptx_transfer.prune("~/store", 1),
        lambda: ptx_transfer.check("~/store"),
        lambda: ptx_transfer.copy("gs://bkt/run", "~/store"),
        lambda: ptx_transfer.rm("~/store"),
    ):
        with pytest.raises(ptx_transfer.UsageError, match=f"file://{run.parent}/store"):
            call()


def test_an_address_in_place_of_a_path():
    with pytest.raises(ptx_transfer.UsageError, match=r"use receive\(\)"):
        ptx_transfer.send(Path("gs://bkt/run"))


def test_a_whole_command_in_place_of_a_code():
    with pytest.raises(ptx_transfer.UsageError, match="whole command") as refusal:
        ptx_transfer.receive("ptx receive 6mghy-hfbpn-0fn7z-xb174-knqzz-e96c0")
    assert "knqzz" not in str(refusal.value)
