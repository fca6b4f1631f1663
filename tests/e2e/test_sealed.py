"""What is particular to a sealed store. test_stores.py has what it shares with a plain one."""

import random
import struct

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tests.support.buckets import problems
from tests.support.models import trainer_checkpoint
from tests.support.paths import ROOT
from tests.support.trees import KB, KIB, assert_same, make_tree

pytestmark = pytest.mark.parametrize("store", ["folder"], indirect=True)


@pytest.fixture
def code(owner):
    return owner.new_code()


@pytest.fixture
def run(tmp_path):
    return make_tree(tmp_path / "run", {**trainer_checkpoint(77777, KB), "private-notes.txt": b"confidential " * 99})


@pytest.fixture
def sent(owner, store, run, code):
    sender = owner.send(run, store.url, "--seal", "--code", code)
    sender.finish()
    return sender


def test_the_store_sees_no_name_and_no_content_and_nothing_prints_the_code(store, sent, code):
    seen = b"".join(name.encode() + store.read(name) for name in store.names())
    for secret in "checkpoint", "private-notes", "confidential", "safetensors", "global_step", code:
        assert secret.encode() not in seen
    assert store.users_names() == []
    assert code not in sent.stdout + sent.stderr
    assert "cannot be recovered" in sent.stdout


def test_a_code_is_never_made_up_nor_dropped(owner, store, run, code):
    assert "losing the code loses the data" in owner.send(run, store.url, "--seal").finish(2)["message"]
    assert "--seal" in owner.send(run, store.url, "--code", code).finish(2)["message"]
    assert "not a ptx code" in owner.send(run, store.url, "--seal", "--code", "hunter2").finish(2)["message"]
    assert "for stores" in owner.send(run, "--seal", "--code", code).finish(2)["message"]
    assert store.names() == []


@pytest.mark.usefixtures("sent")
def test_a_missing_or_wrong_code_is_refused_and_changes_nothing(owner, store, run, out):
    before = store.names()
    commands = [["receive", store.url, "-o", out], ["ls", store.url], ["prune", store.url, "--keep-last", 1]]
    for words in [*commands, ["send", run, store.url, "--overwrite"]]:
        assert "is sealed" in owner.run(*words, "--json").finish(2)["message"]
        wrong = owner.run(*words, "--json", "--seal", env={"PTX_CODE": owner.new_code()}).finish(1)
        assert "another code" in wrong["message"]
        assert "not_found" not in wrong
    assert store.names() == before
    assert not out.exists()


def test_plain_and_sealed_uploads_never_mix(owner, store, run, code, out):
    owner.send(run, store.url, env={"PTX_CODE": code}).finish()
    assert "not sealed" in owner.send(run, store.url, "--seal", "--code", code).finish(1)["message"]
    assert "not sealed" in owner.receive(store.url, "-o", out, "--code", code).finish(1)["message"]
    owner.receive(store.url, "-o", out, env={"PTX_CODE": code}).finish()


@pytest.mark.usefixtures("sent")
def test_what_the_store_adds_is_never_delivered(owner, store, run, code, out):
    store.write("run/checkpoint-99999/model.safetensors", b"planted")
    result = owner.receive(f"{store.url}/run", "-o", out, env={"PTX_CODE": code}).finish(4)
    assert list(problems(result)) == ["run/checkpoint-99999/model.safetensors"]
    assert_same(run, out / "run")
    for name in store.names():
        if name.startswith(".ptx/"):
            store.delete(name)
    owner.receive(f"{store.url}/run", "-o", out, "--code", code).finish(4)
    assert_same(run, out / "run")


def test_weights_are_stored_coded_and_a_receiver_reuses_what_it_holds(owner, store, code, tmp_path, out):
    dice = random.Random(0)
    weights = b"".join(struct.pack("<f", dice.gauss(0, 0.02))[2:] for _ in range(512 * KIB))
    run = make_tree(tmp_path / "run", {"checkpoint-1/model.bin": weights, "checkpoint-2/model.bin": weights})
    stored = owner.send(run, store.url, "--seal", "--code", code).finish()["bytes_moved"]
    assert stored < 0.7 * 2 * len(weights)
    assert owner.receive(f"{store.url}/run", "-o", out, "--code", code).finish()["bytes_moved"] == stored / 2
    assert_same(run, out / "run")


def test_other_code_can_open_a_file_from_the_specification(owner, store, tmp_path):
    def derive(secret, salt, info):
        return HKDF(SHA256(), 32, salt, info).derive(secret)

    specification = (ROOT / "docs/internals/store-formats.md").read_text()
    code = specification.split("the code `")[1].split("`")[0]
    owner.send(make_tree(tmp_path / "run", {"a": b"abc"}), store.url, "--seal", "--code", code).finish()
    (name,) = [name for name in store.names() if name.endswith(".sealed")]
    identifier, frame = name.split("/")[-1].removesuffix(".sealed"), store.read(name)
    key = derive(derive(bytes(range(16)), b"run", b"ptx store 1"), bytes.fromhex(identifier), b"frame key")
    assert AESGCM(key).decrypt(frame[:12], frame[12:], None) == bytes(5) + b"abc"
    assert identifier in specification
    assert frame.hex() in specification
