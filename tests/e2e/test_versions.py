"""A peer of another protocol version, written from the parts of docs/internals/protocol.md that never change."""

import base64
import os
import urllib.request

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tests.support.trees import assert_same, write_random

VERSION = 2
REFUSAL = 0
SALT_BYTES = 16


class Peer:
    def __init__(self, relay, code):
        bits = "".join(f"{'0123456789abcdefghjkmnpqrstvwxyz'.index(symbol):05b}" for symbol in code.replace("-", ""))
        self.secret = int(bits[:128], 2).to_bytes(16, "big")
        self.relay = relay
        self.request_cipher = AESGCM(self.derive("request"))

    def derive(self, purpose, salt=None):
        return HKDF(SHA256(), 32, salt, f"ptx {purpose}".encode()).derive(self.secret)

    def reply_cipher(self, request_id, salt):
        return AESGCM(self.derive("reply", request_id + salt))

    def call(self, method, path_key, body=None, headers=None):
        """Returns the relay's headers and body."""
        request = urllib.request.Request(f"{self.relay.url}/{path_key[:16].hex()}", body, headers or {}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
            return response.headers, response.read()


@pytest.mark.parametrize(("version", "older"), [(VERSION - 1, "sending"), (VERSION + 1, "receiving")])
def test_a_receiver_gives_up_on_a_sender_of_another_version(ptx, relay, out, version, older):
    code = ptx.new_code()
    sender = Peer(relay, code)
    receiver = ptx.receive(code, "-o", out, "--stall-timeout", 30)

    sealed = base64.b64decode(sender.call("GET", sender.derive("door 0"))[0]["X-Piping"])
    request_id = sender.request_cipher.decrypt(sealed[:12], sealed[12:], None)[1:17]
    salt = os.urandom(SALT_BYTES)
    frame = sender.reply_cipher(request_id, salt).encrypt(bytes(12), bytes([REFUSAL, version]), None)
    sender.call("PUT", sender.derive("path", request_id), salt + len(frame).to_bytes(4, "little") + frame)

    error = receiver.finish(1)
    assert (error["kind"], error["code"]) == ("remote", "other_version")
    assert f"Upgrade ptx on the {older} machine" in error["message"]


@pytest.mark.parametrize(("version", "older"), [(VERSION - 1, "receiving"), (VERSION + 1, "sending")])
def test_a_sender_refuses_a_receiver_of_another_version_and_waits(ptx, relay, tmp_path, out, version, older):
    source = write_random(tmp_path / "model.bin", 1000)
    sender = ptx.send(source, "--stall-timeout", 30)
    receiver = Peer(relay, sender.code)

    request_id, nonce = os.urandom(16), os.urandom(12)
    sealed = nonce + receiver.request_cipher.encrypt(nonce, bytes([version]) + request_id + b"new fields", None)
    receiver.call("PUT", receiver.derive("door 0"), b"", {"X-Piping": base64.b64encode(sealed)})
    _, reply = receiver.call("GET", receiver.derive("path", request_id))

    salt, length, frames = reply[:SALT_BYTES], reply[SALT_BYTES : SALT_BYTES + 4], reply[SALT_BYTES + 4 :]
    first_frame = frames[: int.from_bytes(length, "little")]
    assert receiver.reply_cipher(request_id, salt).decrypt(bytes(12), first_frame, None) == bytes([REFUSAL, VERSION])
    assert f"Upgrade ptx on the {older} machine" in sender.wait_for("notice", code="other_version")["text"]

    ptx.receive(sender.code, "-o", out).finish()
    sender.finish()
    assert_same(source, out / source.name)
