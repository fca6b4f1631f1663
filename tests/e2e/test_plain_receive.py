"""`ptx receive URL`, fed by curl, by ptx and by servers that misbehave."""

import contextlib
import hashlib
import os
import re
import socketserver
import stat
import subprocess
import threading
import uuid
from urllib.parse import urlsplit

import pytest

from tests.support.archives import AWKWARD_TREE
from tests.support.ports import LOOPBACK
from tests.support.ptx import dead_port, sealed_environment
from tests.support.trees import KB, MB, Link, assert_same, make_tree, sha256, snapshot, write_random
from tests.support.waiting import wait_until
from tests.support.web import LoginPage


@pytest.fixture
def url(relay):
    return f"{relay.url}/{uuid.uuid4().hex}/model.pt"


@pytest.fixture
def curl(tmp_path):
    """Starts curl with these arguments."""
    started = []

    def start(*arguments, stdin=subprocess.DEVNULL):
        command = ["curl", "-sS", *map(str, arguments)]
        environment = sealed_environment(tmp_path)
        started.append(subprocess.Popen(command, env=environment, stdin=stdin, stdout=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def canned():
    """canned(response, ...) returns a URL that gives these raw responses in turn, and the last one from then on."""
    with contextlib.ExitStack() as stack:

        def serve(*responses):
            pending = list(responses)

            class Handler(socketserver.StreamRequestHandler):
                def handle(self):
                    is_probe = b"/version" in self.rfile.readline()
                    while self.rfile.readline().strip():
                        pass
                    if is_probe:
                        self.wfile.write(reply(b"1.0"))
                    else:
                        self.wfile.write(pending.pop(0) if len(pending) > 1 else pending[0])

            server = stack.enter_context(socketserver.TCPServer((LOOPBACK, 0), Handler))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://{LOOPBACK}:{server.server_address[1]}/model.pt"

        yield serve


def reply(body, *headers, status=200, sized=True):
    lines = [f"HTTP/1.1 {status} X", "Connection: close", *headers, *[f"Content-Length: {len(body)}"] * sized]
    return "\r\n".join([*lines, "", ""]).encode() + body


def named(name):
    return f'Content-Disposition: attachment; filename="{name}"'


@pytest.mark.parametrize("size", [0, 3 * MB])
@pytest.mark.parametrize("piped", [False, True])
def test_what_curl_uploads_is_named_after_the_url(ptx, curl, url, tmp_path, out, size, piped):
    source = write_random(tmp_path / "a", size)
    with source.open("rb") as stdin:
        curl("-T", "-" if piped else source, url, stdin=stdin)
    result = ptx.receive(url, "-o", out, "--sha256", sha256(source).upper()).finish()
    assert (result["sha256"], result["bytes"]) == (sha256(source), size)
    assert os.listdir(out) == ["model.pt"]
    assert_same(source, out / "model.pt")


def test_a_form_upload_keeps_its_name(ptx, curl, url, tmp_path, out):
    source = write_random(tmp_path / "from form.bin", MB)
    curl("-F", f"input_file=@{source}", url)
    ptx.receive(url, "-o", out).finish()
    assert_same(source, out / source.name)


def test_the_receiver_may_wait_long_and_come_first(ptx, curl, relay, url, tmp_path, out):
    receiver = ptx.receive(url, "-o", out, "--stall-timeout", 0.1)
    receiver.wait_for("progress", lambda event: event["at"] > receiver.started_at + 1.5, activity="waiting")
    curl("-T", write_random(tmp_path / "a", KB), url)
    receiver.finish()
    assert relay.log().count(f"GET {urlsplit(url).path}") == 1


def test_a_folder_crosses_from_ptx_to_ptx_over_tls(ptx, relay, tmp_path, out):
    source = make_tree(tmp_path / "run", AWKWARD_TREE)
    url = f"{relay.https_url}/{uuid.uuid4().hex}"
    sender = ptx.send(source, url, "--cacert", relay.ca_file)
    result = ptx.receive(url, "-o", out, "--extract", "--cacert", relay.ca_file).finish()
    assert result["sha256"] == sender.finish()["sha256"] == sha256(out / "run.tar.gz")
    assert_same(source, out / "run", metadata=True)


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_ptx_at_both_ends_starts_over_after_a_cut(ptx, link, url, tmp_path, out, end):
    source = write_random(tmp_path / "\udcff.pt", 30 * MB)
    bad = link()
    bad.hold_at(MB)
    urls = {"sender": url, "receiver": url, end: bad.url + urlsplit(url).path}
    sender, receiver = ptx.send(source, urls["sender"]), ptx.receive(urls["receiver"], "-o", out)
    receiver.wait_for("progress", lambda event: event["bytes_done"])
    bad.reset()
    bad.release()
    receiver.finish()
    sender.finish()
    assert "broke off" in receiver.events_of("notice", severity="warning")[0]["text"]
    assert_same(source, out / source.name)


@pytest.mark.parametrize("headers", [[], ["-H", "Transfer-Encoding:", "-H", f"Content-Length: {9 * MB}"]])
def test_a_cut_upload_replaces_nothing(ptx, curl, url, out, headers):
    before = snapshot(make_tree(out, {"model.pt": b"old"}))
    receiver = ptx.receive(url, "-o", out, "--overwrite")
    sender = curl("-T", "-", *headers, url, stdin=subprocess.PIPE)
    with sender.stdin:
        sender.stdin.write(bytes(MB))
        receiver.wait_for("progress", lambda event: event["bytes_moved"])
        sender.kill()
    assert "Nothing was saved" in receiver.finish(3)["message"]
    assert snapshot(out) == before


def test_a_stream_that_falls_silent_is_given_up(ptx, curl, url, out):
    receiver = ptx.receive(url, "-o", out, "--stall-timeout", 0.2)
    with curl("-T", "-", url, stdin=subprocess.PIPE).stdin as stdin:
        stdin.write(bytes(MB))
        assert "silent" in receiver.finish(3)["message"]
    assert os.listdir(out) == []


def test_a_busy_path_is_explained_and_not_saved(ptx, curl, relay, url, out):
    curl(url)
    wait_until(lambda: f"GET {urlsplit(url).path}" in relay.log(), "the first receiver")
    message = ptx.receive(url, "-o", out).finish(1)["message"]
    assert re.search(rf"reached limits.* {relay.url}/\S+/model.pt$", message)
    assert os.listdir(out) == []


@pytest.mark.parametrize("status", [200, 302, 511])
def test_a_login_page_is_waited_out(ptx, curl, link, relay, url, tmp_path, out, status):
    with LoginPage(status) as portal:
        network = link(portal.url)
        receiver = ptx.receive(network.url + urlsplit(url).path, "-o", out)
        assert "sign in" in receiver.wait_for("progress", code="link_failed")["reason"]
        network.target = relay.url
        curl("-T", write_random(tmp_path / "a", KB), url)
        receiver.finish()
    assert_same(tmp_path / "a", out / "model.pt")


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (reply(b"[ERROR] no \x1b[2J\n", status=400), r"no \x1b[2J"),
        (reply(b"gone", status=404), "404"),
        (reply(b"part", status=206), "206"),
        (reply(b"", "Location: /elsewhere", status=302), "redirect"),
        (reply(b"<html>", "Content-Type: text/html"), "web page"),
        (reply(b"is this all?", sized=False), "--sha256"),
        (reply(b"x", f"Content-Length: {2**60}", sized=False), "not enough space"),
        *[(reply(b"x", named(name)), "refused the name") for name in ["../x", "a/b", "..", ".ptx-partial", "n" * 300]],
        (reply(b"x", "Content-Disposition: attachment; filename*=UTF-8''..%2Fx"), "refused the name"),
        (reply(b"x", "Content-Disposition: attachment; filename*=UTF-8''a%00b"), "refused the name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_never_saved(ptx, canned, tmp_path, out, response, words):
    assert words in ptx.receive(canned(response), "-o", out).finish(1)["message"]
    assert os.listdir(out) == []
    assert sorted(os.listdir(tmp_path)) == ["home", "out"]


def test_a_passing_server_error_is_retried(ptx, canned, out):
    ptx.receive(canned(reply(b"busy", status=503), b"", reply(b"data")), "-o", out).finish()
    assert (out / "model.pt").read_bytes() == b"data"


def test_a_digest_vouches_for_a_stream_with_no_end_mark(ptx, canned, out):
    digest = hashlib.sha256(b"whole").hexdigest()
    error = ptx.receive(canned(reply(b"who", sized=False)), "-o", out, "--sha256", digest).finish(1)
    assert hashlib.sha256(b"who").hexdigest() in error["message"]
    assert os.listdir(out) == []
    ptx.receive(canned(reply(b"whole", sized=False)), "-o", out, "--sha256", digest).finish()
    assert (out / "model.pt").read_bytes() == b"whole"


def test_a_wrong_digest_replaces_nothing(ptx, canned, out):
    before = snapshot(make_tree(out, {"model.pt": b"old"}))
    ptx.receive(canned(reply(b"new")), "-o", out, "--overwrite", "--sha256", "0" * 64).finish(1)
    assert snapshot(out) == before


def test_a_hidden_name_needs_a_chosen_folder(ptx, canned, out):
    url = canned(reply(b"x", named(".bashrc")))
    assert "hidden name" in ptx.receive(url).finish(1)["message"]
    assert os.listdir(ptx.home) == []
    ptx.receive(url, "-o", out).finish()
    assert (out / ".bashrc").read_bytes() == b"x"


def test_an_identical_file_is_left_as_it_is(ptx, canned, out):
    before = (make_tree(out, {"model.pt": b"same"}) / "model.pt").stat()
    receiver = ptx.receive(canned(reply(b"same")), "-o", out, "--overwrite")
    receiver.finish()
    assert receiver.events_of("file", path="model.pt", status="identical")
    assert (out / "model.pt").stat().st_ino == before.st_ino


@pytest.mark.parametrize("old", [b"same size", b"new", Link("../victim")])
def test_a_different_file_needs_overwrite(ptx, canned, tmp_path, out, old):
    make_tree(tmp_path, {"victim": b"safe", "out/model.pt": old})
    before = snapshot(out)
    url = canned(reply(b"new bytes"))
    assert "--overwrite" in ptx.receive(url, "-o", out).finish(4)["problems"][0]["reason"]
    assert snapshot(out) == before
    ptx.receive(url, "-o", out, "--overwrite").finish()
    assert (out / "model.pt").read_bytes() == b"new bytes"
    assert (tmp_path / "victim").read_bytes() == b"safe"


@pytest.mark.parametrize(("umask", "mode"), [("022", 0o644), ("077", 0o600)])
def test_the_file_obeys_the_umask(ptx, canned, out, umask, mode):
    ptx.receive(canned(reply(b"x")), "-o", out, under=["sh", "-c", f'umask {umask}; exec "$@"', "sh"]).finish()
    assert stat.S_IMODE((out / "model.pt").stat().st_mode) == mode


@pytest.mark.parametrize("flags", [["--sha256", "abc"], ["--sha256", "g" * 64], ["-n"], ["--exclude", "x"]])
def test_usage_errors_come_before_any_request(ptx, out, flags):
    assert ptx.receive(f"http://{dead_port().address}/x", "-o", out, *flags).finish(2)["kind"] == "usage"
    assert not out.exists()
