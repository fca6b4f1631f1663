"""restore() and ls()."""

import os

import pytest

import ptx_transfer
from tests.support.buckets import URL
from tests.support.gcs_mock import error_response
from tests.support.models import trainer_checkpoint
from tests.support.ptx import dead_port
from tests.support.trees import KB, assert_same, make_tree

SOURCE = f"{URL}/run"


@pytest.fixture
def stored(python_environment, gcs, tmp_path):
    os.environ["STORAGE_EMULATOR_HOST"] = gcs.url
    run = make_tree(tmp_path / "run", {"train.log": b"loss\n"})
    for step in (1, 2, 3):
        make_tree(run, trainer_checkpoint(step, KB, best_model_checkpoint="run/checkpoint-1"))
    ptx_transfer.send(run, URL, quiet=True)
    return run


@pytest.mark.parametrize("directory", ["", "run"])
def test_restore_fetches_the_latest_and_the_best(stored, out, directory):
    assert ptx_transfer.restore(SOURCE, out / directory, quiet=True) == str(out / "run/checkpoint-3")
    assert sorted(os.listdir(out / "run")) == ["checkpoint-1", "checkpoint-3", "train.log"]
    assert_same(stored / "checkpoint-3", out / "run/checkpoint-3")


def test_restore_on_a_machine_that_lived_on_keeps_its_longer_log(stored):
    make_tree(stored, {"train.log": b"loss\nmore\n"})
    with pytest.warns(UserWarning, match="train.log"):
        assert ptx_transfer.restore(SOURCE, stored, quiet=True) == str(stored / "checkpoint-3")
    make_tree(stored, {"checkpoint-3/optimizer.pt": b"another run's"})
    with pytest.raises(ptx_transfer.IncompleteError, match=r"optimizer\.pt"):
        ptx_transfer.restore(SOURCE, stored, quiet=True)


def test_only_a_run_that_is_not_there_gives_none(stored, gcs, out):
    assert ptx_transfer.restore(f"{URL}/other", out, quiet=True) is None
    with pytest.raises(ptx_transfer.RemoteError):
        ptx_transfer.restore("gs://misspelt/backup/run", out, quiet=True)
    gcs.readers = "nobody"
    with pytest.raises(ptx_transfer.RemoteError):
        ptx_transfer.restore(SOURCE, out, quiet=True)
    gcs.readers, gcs.intercept = "anyone", lambda _: error_response(503)
    with pytest.raises(ptx_transfer.Error):
        ptx_transfer.restore(SOURCE, out, quiet=True, timeout=1)
    os.environ["STORAGE_EMULATOR_HOST"] = f"http://{dead_port().address}"
    with pytest.raises(ptx_transfer.Error):
        ptx_transfer.restore(SOURCE, out, quiet=True, stall_timeout=0.2)


def test_ls(stored):
    found = [(item.path, item.step, item.latest, item.best) for item in ptx_transfer.ls(SOURCE)]
    assert found == [(f"run/checkpoint-{step}", step, step == 3, step == 1) for step in (3, 2, 1)]
