"""What Windows cannot store as it is."""

import os
import shutil

import pytest

from tests.e2e.fixtures import notices, problems
from tests.support.odd_names import SUBSTITUTES, make_odd_names, origins_of
from tests.support.trees import KB, Link, make_tree


def test_substitutes_are_noted_and_found_again(ptx, windows, tmp_path, out):
    run = make_odd_names(tmp_path / "run")
    receiver = windows.receive(ptx.send(run).code, "-o", out)
    receiver.finish()
    assert any("arrives as" in text for text in notices(receiver, "note"))
    assert origins_of(out / "run") == SUBSTITUTES
    assert os.listdir(out) == ["run"]
    assert windows.receive(ptx.send(run).code, "-o", out).finish()["bytes_moved"] == 0
    windows.verify(ptx.send(run).code, "-o", out).finish()


def test_an_archive_gets_the_same_substitutes(ptx, windows, tmp_path, out):
    archive = shutil.make_archive(str(make_odd_names(tmp_path / "run")), "tar", tmp_path, "run")
    windows.receive(ptx.send(archive).code, "-o", out, "--extract").finish()
    assert origins_of(out / "run") == SUBSTITUTES


@pytest.mark.parametrize("name", [".ptx-partial.", ".ptx-partial ", "PTX-PA~1", ".PTX-PARTIAL"])
def test_no_name_leads_into_the_state_folder(ptx, windows, tmp_path, out, name):
    folder = make_tree(tmp_path / name, {"planted": KB})
    make_tree(out, {".ptx-partial/other": b""})
    sender = ptx.send(folder)
    if sender.wait_for_text(r'"event":"(overview|error)"')[1] == "overview":
        windows.receive(sender.code, "-o", out).wait()
    assert not (out / ".ptx-partial/planted").exists()


@pytest.mark.parametrize(("kept", "refused"), [("a\uff1ab", "a:b"), ("Model", "model")])
def test_two_names_that_would_be_one_never_overwrite_each_other(ptx, windows, tmp_path, out, kept, refused):
    run = make_tree(tmp_path / "run", {kept: b"kept", refused: b"refused"})
    receiver = windows.receive(ptx.send(run).code, "-o", out, "--overwrite")
    receiver.finish(4)
    assert list(problems(receiver)) == [f"run/{refused}"]
    assert {path.name: path.read_bytes() for path in (out / "run").iterdir()} == {kept: b"kept"}


def test_a_link_that_cannot_be_made_is_named(ptx, windows, tmp_path, out):
    run = make_tree(tmp_path / "run", {"model.pt": KB, "latest": Link("model.pt")})
    receiver = windows.receive(ptx.send(run).code, "-o", out)
    receiver.finish()
    assert any("'run/latest'" in text for text in notices(receiver, "note"))
    assert os.listdir(out / "run") == ["model.pt"]


def test_a_drive_letter_is_no_host(ptx, windows, tmp_path, out):
    receiver = windows.receive(ptx.send(make_tree(tmp_path / "run", {"a": 1})).code, "-o", out)
    receiver.finish()
    assert notices(receiver, "warning") == []
