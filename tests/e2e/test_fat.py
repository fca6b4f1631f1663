"""A disk with the names of Windows and no file of 4 GiB, as a USB stick may be."""

import os

import pytest

from tests.e2e.fixtures import problems, relay, transfer  # noqa: F401
from tests.shim.shim import LIBRARY
from tests.support.odd_names import SUBSTITUTES, make_odd_names, origins_of
from tests.support.trees import GB, KB, make_tree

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
    assert receiver.finish(1)["bytes_moved"] == KB
    assert problems(receiver) == {"run/large": "undelivered"}
    assert "FAT32" in receiver.stdout
