"""Bytes that need not cross the link do not. Every figure is counted on the receiver's link, protocol included."""

import random
import shutil
from array import array

import pytest

from tests.support.models import trained
from tests.support.trees import KIB, MIB, assert_same, make_tree
from tests.support.waiting import wait_until

CHUNK = 256 * KIB
SIZE = 16 * CHUNK
PROTOCOL = 40 * KIB  # HTTP headers, requests, the listing and the hashes.


def noise(size, seed):
    return random.Random(seed).randbytes(size)


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def transfer(ptx, link, out):
    """transfer(source, *sender_flags) checks that the source arrives, and returns the bytes that it took."""

    def send_and_count(source, *flags):
        counter = link()
        # A stall makes a lane ask again, so a busy machine must not pass for one.
        sender = ptx.send(source, "--stall-timeout", 30, *flags)
        ptx.receive(sender.code, "-o", out, "--stall-timeout", 30, server=counter.url).finish()
        sender.finish()
        for file in source.rglob("*"):
            if file.is_file():
                assert_same(file, out / file.relative_to(source.parent))
        return counter.bytes_total

    return send_and_count


def test_frozen_layers_cross_once(run, transfer):
    frozen = noise(SIZE, 0)
    make_tree(run, {f"checkpoint-{step}/model.bin": frozen + noise(CHUNK, step) for step in (1, 2, 3)})
    assert SIZE + 3 * CHUNK < transfer(run) < SIZE + 3 * CHUNK + PROTOCOL


def test_the_final_model_beside_its_last_checkpoint_is_free(run, transfer):
    weights = noise(SIZE, 0)
    make_tree(run, {"checkpoint-500/model.safetensors": weights, "final.bin": weights})
    assert SIZE < transfer(run) < SIZE + PROTOCOL


def test_a_second_transfer_moves_only_new_chunks(run, transfer):
    frozen = noise(SIZE, 0)
    make_tree(run, {"checkpoint-1/model.bin": frozen + noise(CHUNK, 1)})
    transfer(run)
    assert transfer(run) < PROTOCOL

    make_tree(run, {"checkpoint-2/model.bin": frozen + noise(CHUNK, 2)})
    assert transfer(run) < CHUNK + PROTOCOL


def test_chunks_come_from_a_checkpoint_that_the_source_has_deleted(run, transfer):
    frozen = noise(SIZE, 0)
    make_tree(run, {"checkpoint-1/model.bin": frozen + noise(CHUNK, 1)})
    transfer(run)

    shutil.rmtree(run)
    make_tree(run, {"checkpoint-2/model.bin": frozen + noise(CHUNK, 2)})
    assert transfer(run) < CHUNK + PROTOCOL


def test_chunks_come_from_a_checkpoint_that_was_sent_by_itself(run, transfer):
    frozen = noise(SIZE, 0)
    make_tree(run, {f"checkpoint-{step}/model.bin": frozen + noise(CHUNK, step) for step in (500, 1000)})
    transfer(run / "checkpoint-500")
    assert transfer(run / "checkpoint-1000") < CHUNK + PROTOCOL


def test_later_checkpoints_cross_as_differences(run, transfer):
    weights = noise(SIZE, 0)
    make_tree(run, {f"checkpoint-{step}/model.bin": trained(weights, step) for step in (500, 1000, 1500)})
    assert transfer(run, "--compress", "always") < (1 + 2 * 0.35) * SIZE


def test_a_checkpoint_from_an_earlier_transfer_serves_as_the_base(run, transfer):
    weights = noise(SIZE, 0)
    make_tree(run, {"checkpoint-500/model.bin": weights})
    transfer(run)

    make_tree(run, {"checkpoint-1000/model.bin": trained(weights, 1)})
    assert transfer(run) < 0.35 * SIZE


def test_a_base_that_was_edited_at_the_receiver_falls_back_to_plain_data(ptx, link, run, out):
    weights = noise(SIZE, 0)
    make_tree(run, {"checkpoint-1/model.bin": weights, "checkpoint-2/model.bin": trained(weights, 1)})
    make_tree(out / "run", {"checkpoint-1/model.bin": SIZE})
    counter = link()
    receiver = ptx.receive(ptx.send(run).code, "-o", out, "--stall-timeout", 30, server=counter.url)

    assert [problem["path"] for problem in receiver.finish(4)["problems"]] == ["run/checkpoint-1/model.bin"]
    assert_same(run / "checkpoint-2", out / "run/checkpoint-2")
    assert counter.bytes_total < 1.35 * SIZE + PROTOCOL


@pytest.mark.parametrize(("mode", "least", "most"), [("never", 1, 1.02), ("always", 0.8, 0.87), ("auto", 0.8, 1.02)])
def test_compress_decides_whether_weights_shrink(run, transfer, mode, least, most):
    generator = random.Random(0)
    make_tree(run, {"model.bin": array("f", (generator.gauss(0, 0.02) for _ in range(SIZE // 4))).tobytes()})
    assert least < transfer(run, "--compress", mode) / SIZE < most


def test_random_data_does_not_grow_when_compression_is_forced(run, transfer):
    make_tree(run, {"model.tar.gz": SIZE})
    assert transfer(run, "--compress", "always") < SIZE + PROTOCOL


def test_thirty_two_streams_share_the_work(ptx, link, run, out):
    # A slow first answer makes the first requests larger, and there must be enough for 32 of those.
    make_tree(run, {"model.bin": 128 * MIB})
    slow = link(rate_per_connection=20 * KIB, capture=True)
    sender = ptx.send(run, "--stall-timeout", 30)
    ptx.receive(sender.code, "-o", out, "--streams", 32, "--stall-timeout", 30, server=slow.url)
    wait_until(lambda: sum(len(stream) >= 32 * KIB for stream in slow.captured()) >= 32, "payload on 32 connections")


def test_thirty_two_streams_fetch_nothing_twice(ptx, link, run, out):
    size = 16 * MIB
    make_tree(run, {"model.bin": size})
    counter = link(rate_per_connection=200 * KIB)
    sender = ptx.send(run, "--stall-timeout", 30)
    ptx.receive(sender.code, "-o", out, "--streams", 32, "--stall-timeout", 30, server=counter.url).finish()
    sender.finish()

    assert_same(run, out / "run")
    assert counter.bytes_total < 1.01 * size
