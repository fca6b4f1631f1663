"""--base, and the bases that a watch finds by itself."""

import random
import shlex

import pytest

import ptx_transfer
from tests.e2e.fixtures import notices
from tests.support.buckets import URL
from tests.support.models import npz_of, safetensors_of, split_and_spoil, trained
from tests.support.trees import KIB, MIB, Link, assert_same, make_tree, snapshot, write_random
from tests.support.watching import by_code, finish

LAYERS = {f"layer.{layer}.weight": random.Random(layer).randbytes(MIB) for layer in range(4)}
SIZE = 4 * MIB
AS_DIFFERENCES = 0.4 * SIZE


@pytest.fixture
def base(tmp_path):
    """Laid out as in the Hugging Face cache."""
    files = {"blobs/5e3f": safetensors_of(LAYERS), "snapshots/1/model.safetensors": Link("../../blobs/5e3f")}
    return make_tree(tmp_path / "home/hub/models--bert", files)


@pytest.fixture
def tuned(tmp_path):
    tensors = {f"bert.{name}": trained(LAYERS[name], 9) for name in reversed(LAYERS)}
    return make_tree(tmp_path / "tuned", {"model.safetensors": safetensors_of({"head": b"new", **tensors})})


@pytest.fixture
def transfer(ptx, tuned, base, out):
    """transfer(*receiver_flags) sends the fine-tune with --base, and returns the receiver once all has arrived."""

    def send_and_receive(*flags, **options):
        sender = ptx.send(tuned, "--base", base, "--stall-timeout", 30)
        receiver = ptx.receive(sender.code, "-o", out, *flags, **options)
        receiver.finish()
        sender.finish()
        assert_same(tuned, out / "tuned")
        return receiver

    return send_and_receive


def moved(receiver):
    return receiver.finish()["bytes_moved"]


def test_the_printed_command_moves_only_differences_and_leaves_the_base_alone(ptx, tuned, base, out):
    before = snapshot(base, metadata=True)
    sender = ptx.send(tuned, "--base", base)
    words = shlex.split(sender.wait_for("overview")["command"])
    assert words[-2:] == ["--base", "~/hub/models--bert"]
    receiver = ptx.receive(*words[2:-1], base, "-o", out)
    assert moved(receiver) < AS_DIFFERENCES
    sender.finish()
    assert_same(tuned, out / "tuned")
    assert [path.name for path in out.iterdir()] == ["tuned"]
    assert snapshot(base, metadata=True) == before
    assert notices(receiver, "warning") == notices(sender, "warning") == []


def test_a_receiver_without_the_flag_is_told_of_it(transfer):
    receiver = transfer()
    assert moved(receiver) > SIZE
    assert any("'model.safetensors'" in text and "--base" in text for text in notices(receiver, "note"))


@pytest.mark.parametrize("has_another", [False, True])
def test_a_missing_or_other_base_is_named(transfer, base, tmp_path, has_another):
    if has_another:
        write_random(tmp_path / "other/model.safetensors", (base / "blobs/5e3f").stat().st_size)
    receiver = transfer("--base", tmp_path / "other")
    assert any("no copy of the sender's 'model.safetensors'" in text for text in notices(receiver, "warning"))


def test_a_damaged_base_is_named_and_the_rest_of_it_is_used(transfer, base, tmp_path):
    content = bytearray((base / "blobs/5e3f").read_bytes())
    content[300 * KIB] ^= 1
    receiver = transfer("--base", make_tree(tmp_path / "copy", {"renamed": bytes(content)}))
    assert moved(receiver) < AS_DIFFERENCES + MIB
    assert any("renamed' differs from the sender's copy in 262.1 kB" in text for text in notices(receiver, "warning"))


def test_differences_cross_a_bad_link(transfer, base, link):
    bad = link(reset_every_bytes=500 * KIB, flip_every_bytes=400 * KIB)
    assert moved(transfer("--base", base, server=bad.url)) < 0.8 * SIZE
    assert bad.resets


@pytest.mark.parametrize(("part_size", "most"), [(512 * KIB, 0.145), (500_000, 0.16)])
def test_the_parts_of_an_old_attempt_are_reused(ptx, tmp_path, out, part_size, most):
    model = write_random(tmp_path / "model.tar", 9 * part_size)
    parts = split_and_spoil(model, tmp_path / "parts", part_size)
    before = snapshot(parts, metadata=True)
    sender = ptx.send(model, "--chunk-size", "8KiB")
    assert moved(ptx.receive(sender.code, "-o", out, "--base", parts)) < most * 9 * part_size
    assert_same(model, out / "model.tar")
    assert snapshot(parts, metadata=True) == before


@pytest.mark.parametrize("sealing", [[], ["--seal"]], ids=["plain", "sealed"])
def test_they_are_reused_for_a_download_from_any_store_too(owner, store, sealing, tmp_path, out):
    if sealing:
        owner.env["PTX_CODE"] = owner.new_code()
    model = write_random(tmp_path / "model.tar", 9 * MIB)
    owner.send(model, store.url, *sealing).finish()
    parts = split_and_spoil(model, tmp_path / "parts", MIB)
    before = snapshot(parts, metadata=True)
    assert moved(owner.receive(f"{store.url}/model.tar", "-o", out, "--base", parts, *sealing)) < 2 * MIB
    assert_same(model, out / "model.tar")
    assert snapshot(parts, metadata=True) == before


def test_a_base_that_was_of_no_use_is_mentioned(ptx, tuned, base, out):
    receiver = ptx.receive(ptx.send(tuned).code, "-o", out, "--base", base)
    assert moved(receiver) > SIZE
    assert any("nothing in --base could be used" in text for text in notices(receiver, "note"))


@by_code
def test_a_watch_sends_frozen_tensors_once_though_they_shift(route):
    sender, receiver = route.watch(), route.follow()
    for epoch in (1, 2, 3):
        content = npz_of({"losses": bytes(1001 * epoch), **LAYERS})
        make_tree(route.run, {f"epoch{epoch}.npz": content})
        route.wait_for_file(f"epoch{epoch}.npz", content)
    finish(sender)
    receiver.finish()
    assert route.link.bytes_total < 1.1 * SIZE


@pytest.mark.usefixtures("python_environment")
def test_python_takes_one_base_or_several(tuned, base, out):
    sender = ptx_transfer.send(tuned, base=base, background=True, quiet=True)
    assert (
        ptx_transfer.receive(sender.code, out, base=[str(base), tuned.parent / "python-home"], quiet=True).bytes_moved
        < AS_DIFFERENCES
    )
    sender.wait(60)
    assert_same(tuned, out / "tuned")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["send", ".", "--base", "nowhere"], "does not exist"),
        (["send", ".", "--base", ".", "--compress", "never"], "Leave one out"),
        (["send", ".", URL, "--base", "."], "for transfers by code"),
        (["receive", "http://127.0.0.1:1/path", "--base", "."], "always comes whole"),
        (["receive", URL, "-o", "-", "--base", "."], "needs a folder after -o"),
    ],
)
def test_a_base_that_cannot_work_is_refused(ptx, arguments, complaint):
    process = ptx.run(*arguments)
    process.finish(2)
    assert complaint in process.stderr
