"""A disk with the names of Windows and no file of 4 GiB, as a USB stick may be."""

import os
import subprocess

import pytest

from tests.e2e.fixtures import notices, problems, relay, transfer  # noqa: F401
from tests.shim.shim import LIBRARY
from tests.support.models import trainer_checkpoint
from tests.support.odd_names import SUBSTITUTES, make_odd_names, origins_of
from tests.support.trees import GB, KB, Link, assert_same, make_tree

pytestmark = pytest.mark.linux
ON_FAT = {"env": {"LD_PRELOAD": LIBRARY.with_name("libfat_shim.so")}}


def test_substitutes_are_found_again(ptx, tmp_path, out):
    run = make_odd_names(tmp_path / "run")
    transfer(ptx, run, out, receiving=ON_FAT)
    assert origins_of(out / "run") == SUBSTITUTES
    assert ptx.receive(ptx.send(run).code, "-o", out, **ON_FAT).finish()["bytes_moved"] == 0
    ptx.verify(ptx.send(run).code, "-o", out, **ON_FAT).finish()


def test_a_copy_that_has_the_name_itself_keeps_it(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"22:00/model.pt": KB})
    transfer(ptx, run, out)
    assert ptx.receive(ptx.send(run).code, "-o", out, **ON_FAT).finish()["bytes_moved"] == 0
    assert os.listdir(out / "run") == ["22:00"]


def test_a_file_that_is_too_large_is_named_and_not_fetched(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"small": KB, "large": b""})
    os.truncate(run / "large", 5 * GB)
    receiver = ptx.receive(ptx.send(run).code, "-o", out, **ON_FAT)
    assert receiver.finish(4)["bytes_moved"] < 2 * KB
    assert problems(receiver) == {"run/large": "undelivered"}
    assert "FAT32" in receiver.stdout


def test_a_checkpoint_is_ready_under_its_substitute(ptx, tmp_path, out):
    run = make_tree(tmp_path / "22:00", trainer_checkpoint(5, KB))
    receiver = ptx.receive(ptx.send(run).code, "-o", out, **ON_FAT)
    receiver.finish()
    assert {event["path"] for event in receiver.events_of("ready")} == {"22\uff1a00/checkpoint-5"}
    assert (out / "22\uff1a00/checkpoint-5").is_dir()


def test_a_link_that_would_lead_nowhere_is_left_out(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"22:00": KB, "latest": Link("22:00")})
    receiver = ptx.receive(ptx.send(run).code, "-o", out, **ON_FAT)
    receiver.finish()
    assert any("'run/latest'" in text for text in notices(receiver, "note"))
    assert os.listdir(out / "run") == ["22\uff1a00"]


def test_parts_are_joined_under_their_substitutes(ptx, tmp_path, out):
    run = make_tree(tmp_path / "run", {"model.pt": 100 * KB})
    archive = subprocess.check_output(["tar", "-c", "-C", tmp_path, "run"])
    parts = make_tree(tmp_path / "parts", {"22:00.tar.aa": archive[: 60 * KB], "22:00.tar.ab": archive[60 * KB :]})
    ptx.receive(ptx.send(*parts.iterdir()).code, "-o", out, "--extract", **ON_FAT).finish()
    assert_same(run, out / "run")
