"""ptx_transfer.watch(), by code and to a bucket."""

import errno
import os
import shutil

import pytest

import ptx_transfer
from tests.shim.shim import Shim, fail
from tests.support.buckets import URL
from tests.support.python_user import transfers_of
from tests.support.trees import MB, assert_same, make_tree
from tests.support.waiting import wait_until
from tests.support.watching import SETTLE, save_checkpoint


@pytest.fixture
def start(route, python_environment):
    os.environ.update(route.sender_environment)
    return lambda **options: ptx_transfer.watch(
        route.run, URL if route.bucket else None, settle=SETTLE, stall_timeout=2, **options
    )


def test_what_a_flush_has_confirmed_outlives_the_source(route, start):
    watch = start()
    receiver = route.follow()
    watch.flush(40)
    route.link.hold_at(route.link.bytes_total + MB)
    kept = save_checkpoint(route.run, 1, MB)
    with pytest.raises(TimeoutError):
        watch.flush(1.5)
    route.link.release()
    watch.flush(40)
    if not route.bucket:
        assert_same(kept, route.copy / "checkpoint-1")

    watch.cancel()
    shutil.rmtree(route.run)
    route.wait_for_checkpoint(kept)
    assert receiver.running
    with pytest.raises(ptx_transfer.CancelledError):
        watch.flush()
    assert [process.pid for process in transfers_of(os.getpid())] == [receiver.pid]


def test_a_with_block_delivers_its_last_write_and_releases_the_receiver(route, start):
    with start(remove_sent=True, keep_last=0) as watch:
        receiver = route.follow()
        kept = save_checkpoint(route.run, 1)
    assert not os.listdir(route.run)
    receiver.finish()
    assert_same(kept, route.copy / "checkpoint-1")
    assert watch.finish() == watch.wait()
    with pytest.raises(ptx_transfer.Error, match="has finished"):
        watch.flush()


def test_a_lost_checkpoint_fails_the_next_flush_and_the_finish(route, start):
    watch = start()
    route.follow()
    doomed = make_tree(route.run / "checkpoint-1", {"model.bin": b"1"})
    wait_until(lambda: "checkpoint-1" in watch.progress.reason, "the watch to see it")
    shutil.rmtree(doomed)
    with pytest.raises(ptx_transfer.IncompleteError, match="run/checkpoint-1: undelivered"):
        watch.flush(40)
    save_checkpoint(route.run, 2)
    watch.flush(40)
    with pytest.raises(ptx_transfer.IncompleteError, match="run/checkpoint-1: undelivered"):
        watch.finish(40)


@pytest.mark.linux
def test_a_checkpoint_that_failed_and_then_arrived_fails_no_flush(route, start, tmp_path):
    kept = save_checkpoint(route.run, 1)
    disk = Shim(tmp_path, route.run, fail("read", errno.EIO, times=9))
    os.environ.update({name: str(value) for name, value in disk.env.items() if value})
    watch = start()
    route.follow()
    route.wait_for_checkpoint(kept)
    watch.flush(40)
    assert len(disk.hits) == 9


def test_a_file_that_the_destination_refuses_fails_the_flush(route, start, request):
    watch = start()
    route.follow()
    if route.bucket:
        request.getfixturevalue("gcs").store.put("backup/run/last.ckpt", b"theirs")
    else:
        make_tree(route.copy, {"last.ckpt": b"theirs"})
    make_tree(route.run, {"last.ckpt": b"ours"})
    with pytest.raises(ptx_transfer.IncompleteError, match=r"run/last\.ckpt"):
        watch.flush(40)


def test_a_finish_that_timed_out_can_be_repeated(route, start):
    route.link.hold_at(MB)
    kept = save_checkpoint(route.run, 1, MB)
    watch = start()
    receiver = route.follow()
    for _ in range(2):
        with pytest.raises(TimeoutError):
            watch.finish(0.3)
    route.link.release()
    watch.finish(40)
    receiver.finish()
    assert_same(kept, route.copy / "checkpoint-1")
