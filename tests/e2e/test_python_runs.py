"""restore() and ls()."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ptx_transfer
from tests.support.buckets import URL
from tests.support.gcs_mock import error_response
from tests.support.models import torch_file, trainer_checkpoint
from tests.support.ptx import dead_port
from tests.support.trees import KB, MB, assert_same, make_tree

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


def test_a_new_run_is_called_new(stored, out, capsys):
    assert ptx_transfer.restore(f"{URL}/other", out) is None
    assert capsys.readouterr().err == "ptx: This run is new, so training starts from the beginning\n"


def test_ranks_that_restore_at_once_share_one_download(stored, gcs, link, out):
    make_tree(stored, trainer_checkpoint(4, MB, best_model_checkpoint="run/checkpoint-1"))
    ptx_transfer.send(stored, URL, quiet=True)
    slow = link(gcs.url, rate=6 * MB)
    os.environ["STORAGE_EMULATOR_HOST"] = slow.url
    with ThreadPoolExecutor() as ranks:
        paths = list(ranks.map(lambda _: ptx_transfer.restore(SOURCE, out, quiet=True), range(3)))
    assert paths == [str(out / "run/checkpoint-4")] * 3
    assert slow.bytes_down < 4 * MB


def test_the_wait_for_another_receiver_has_a_limit(stored, ptx, out):
    follower = ptx.receive(ptx_transfer.watch(stored, settle=0).code, "-o", out)
    follower.wait_for("ready")
    with pytest.raises(ptx_transfer.StorageError, match="another folder with `directory`"):
        ptx_transfer.restore(SOURCE, out, quiet=True, timeout=1)


@pytest.fixture
def rolling(python_environment, tmp_path):
    """A run whose ckpt.pt this machine has sent, its address, and a function that saves again."""
    run, store = make_tree(tmp_path / "run", {"ckpt.pt": torch_file(KB, 1)}), make_tree(tmp_path / "store", {}).as_uri()
    os.utime(run / "ckpt.pt", (0, time.time() - 60))
    ptx_transfer.send(run, store, quiet=True)
    return run, f"{store}/run", (run / "ckpt.pt").write_bytes


def test_a_newer_local_save_that_follows_from_the_stored_one_is_returned(rolling):
    run, source, save = rolling
    save(torch_file(KB, 2))
    with pytest.warns(UserWarning, match="newer"):
        assert ptx_transfer.restore(source, run, quiet=True) == str(run / "ckpt.pt")
    assert (run / "ckpt.pt").read_bytes() == torch_file(KB, 2)


def test_a_local_save_that_is_cut_short_makes_way(rolling):
    run, source, save = rolling
    save(torch_file(KB, 2)[:500])
    with pytest.warns(UserWarning, match="replaced"):
        assert ptx_transfer.restore(source, run, quiet=True) == str(run / "ckpt.pt")
    assert [path.read_bytes() for path in sorted(run.iterdir())] == [torch_file(KB, 1), torch_file(KB, 2)[:500]]


@pytest.mark.parametrize("stranger", ["here", "in the store"])
def test_a_local_save_that_may_be_another_trainings_is_never_returned(rolling, tmp_path, stranger):
    run, source, _ = rolling
    other = make_tree(tmp_path / "other/run", {"ckpt.pt": torch_file(KB, 3)})
    if stranger == "in the store":
        ptx_transfer.send(other, source.removesuffix("/run"), overwrite=True, quiet=True)
        make_tree(other := run, {"ckpt.pt": torch_file(KB, 2)})
    with pytest.raises(ptx_transfer.IncompleteError, match="overwrite=True"):
        ptx_transfer.restore(source, other, quiet=True)
    assert ptx_transfer.restore(source, other, quiet=True, overwrite=True) == str(other / "ckpt.pt")


def test_ls(stored):
    found = [(item.path, item.step, item.latest, item.best) for item in ptx_transfer.ls(SOURCE)]
    assert found == [(f"run/checkpoint-{step}", step, step == 3, step == 1) for step in (3, 2, 1)]
