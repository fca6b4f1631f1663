"""A name is bytes, and arrives as those bytes."""

import os
import sys
import unicodedata

import pytest

from tests.e2e.fixtures import problems, relay, transfer  # noqa: F401
from tests.shim.model import read_tree
from tests.shim.shim import Shim
from tests.support.trees import assert_same, make_tree

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
NOT_UTF8 = os.fsdecode(b"\xff.pt")
ODD_NAMES = [
    f"composed/{COMPOSED}",
    f"decomposed/{DECOMPOSED}",
    "a\nb",
    "Icon\r",
    "--help",
    "run-22:00:00/log",
    "学習済みモデル.pt",
    "체크포인트.pt",
    "jamo/" + unicodedata.normalize("NFD", "체크포인트.pt"),
    "\x1b[2Jclear",
    'a"b\\c',
    " $(x) *?. ",
    *([NOT_UTF8] if sys.platform == "linux" else []),  # APFS refuses it.
]


def tree_of(names):
    return {name: os.fsencode(name) for name in names}


def test_odd_names_arrive(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", tree_of(ODD_NAMES))

    _, receiver = transfer(ptx, run, out)

    assert_same(run, out / "run")
    reported = {
        os.fsdecode(bytes.fromhex(event["path_hex"])) if "path_hex" in event else event["path"]
        for event in receiver.events_of("file", status="delivered")
    }
    assert reported >= {f"run/{name}" for name in ODD_NAMES}


@pytest.mark.linux
def test_a_name_that_is_not_utf8_is_escaped_in_json(ptx, tmp_path, out):
    _, receiver = transfer(ptx, make_tree(tmp_path, {NOT_UTF8: 10}) / NOT_UTF8, out)

    event = receiver.wait_for("file")
    assert (event["path"], event["path_hex"]) == (r"\xff.pt", "ff2e7074")


def test_odd_names_are_printed_escaped(ptx, tmp_path, out):
    sender = ptx.send(make_tree(tmp_path / "run", tree_of(ODD_NAMES)))

    looker = ptx.start("receive", sender.code, "-o", out, "--dry-run", "-v")
    looker.finish()

    text = looker.stdout + looker.stderr
    assert "a\nb" not in text
    assert not [letter for letter in text if letter != "\n" and unicodedata.category(letter) in ("Cc", "Cs")]
    for plain in ["Icon", "[2Jclear", "学習済みモデル.pt"]:
        assert plain in looker.stdout


@pytest.mark.linux
def test_names_that_differ_only_in_form_both_arrive(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", tree_of([COMPOSED, DECOMPOSED, "Model.pt", "model.pt"]))
    transfer(ptx, run, out)
    assert_same(run, out / "run")


def test_a_name_like_a_flag_follows_two_dashes(ptx, out):
    make_tree(ptx.home, {"--help": b"weights"})
    sender = ptx.send("--", "--help")
    ptx.receive(sender.code, "-o", out).finish()
    sender.finish()
    assert read_tree(out) == {"--help": b"weights"}


def test_the_longest_names_arrive(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"n" * 254 + "a": 9000, "n" * 254 + "b": 9000, "d" * 255 + "/" + "f" * 255: 1})
    transfer(ptx, run, out)
    assert_same(run, out / "run")


@pytest.mark.linux
@pytest.mark.parametrize("flags", [[], ["--overwrite"]], ids=["plain", "overwrite"])
@pytest.mark.parametrize(
    "twins",
    [("Model.pt", "model.pt"), (COMPOSED, DECOMPOSED), ("Best/model.pt", "best/model.pt")],
    ids=["case", "accent", "folder"],
)
def test_twins_on_a_disk_that_folds_names(ptx, tmp_path, out, twins, flags):
    run = make_tree(tmp_path / "run", {**tree_of(twins), "other": b"other"})
    disk = Shim(tmp_path, out, fold_names=True)
    sender = ptx.send(run)
    trees = []

    for _ in range(2):
        receiver = ptx.receive(sender.code, "-o", out, *flags, env=disk.env)
        receiver.finish(4)

        trees.append(read_tree(out / "run"))
        [kept] = [name for name in twins if name in trees[-1]]
        [refused] = set(twins) - {kept}
        assert trees[-1][kept] == os.fsencode(kept)
        assert trees[-1]["other"] == b"other"
        assert f"run/{refused}" in problems(receiver)
    assert trees[0] == trees[1]


@pytest.mark.linux
def test_a_twin_is_not_found_identical_with_the_file_that_its_twin_replaces(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"Model.pt": b"upper case", "model.pt": b"lower"})
    make_tree(out / "run", {"Model.pt": b"lower"})

    disk = Shim(tmp_path, out, fold_names=True)
    receiver = ptx.receive(ptx.send(run).code, "-o", out, "--overwrite", env=disk.env)

    receiver.finish(4)
    assert problems(receiver) == {"run/model.pt": "different"}
    assert read_tree(out / "run") == {"Model.pt": b"upper case"}


@pytest.mark.linux
def test_files_that_the_disk_merely_spells_otherwise_are_identical(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {COMPOSED: b"same", f"{COMPOSED}.bak": b"same"})
    make_tree(out / "run", {DECOMPOSED: b"same"})
    os.link(out / "run" / DECOMPOSED, out / "run" / f"{DECOMPOSED}.bak")

    _, receiver = transfer(ptx, run, out, receiving={"env": Shim(tmp_path, out, fold_names=True).env})

    assert [event["status"] for event in receiver.events_of("file")] == ["identical"] * 2


@pytest.mark.parametrize("path", [".", "./", "../run", "../run/", "../run//", "sub/..", "../run/."])
def test_a_folder_arrives_under_its_real_name(ptx, tmp_path, out, path):
    run = make_tree(tmp_path / "run", {"sub/a": 10})
    transfer(ptx, path, out, sending={"cwd": run})
    assert os.listdir(out) == ["run"]
    assert_same(run, out / "run")


def test_two_paths_with_one_last_component(ptx, tmp_path):
    make_tree(tmp_path, {"first/model.pt": 1, "second/model.pt": 1})

    error = ptx.send("first/model.pt", "second/model.pt", cwd=tmp_path).finish(2)

    assert "first/model.pt" in error["message"]
    assert "second/model.pt" in error["message"]
