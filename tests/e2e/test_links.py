"""Links that reset, damage, go silent, crawl or show a login page, and dead connections that clog the relay."""

import contextlib
import os
import re
import socket
import subprocess
import time
from urllib.parse import urlsplit

import pytest

from tests.e2e.preload import preload
from tests.support.trees import KB, MB, assert_same, write_random
from tests.support.waiting import wait_until
from tests.support.web import LOGIN_PAGE, LoginPage

SIZE = 6 * MB
SMALL_CHUNKS = ["--chunk-size", "16KiB"]
on_either_link = pytest.mark.parametrize("faulty", [["sender"], ["receiver"], ["sender", "receiver"]], ids="+".join)


@pytest.fixture
def model(tmp_path):
    return write_random(tmp_path / "model.bin", SIZE)


@pytest.fixture
def start(ptx, model, out):
    """Starts both ends, those named in `faulty` behind the link `bad`."""

    def start_both(bad, faulty):
        servers = dict.fromkeys(faulty, bad.url)
        sender = ptx.send(model, *SMALL_CHUNKS, server=servers.get("sender"))
        return sender, ptx.receive(sender.code, "-o", out, server=servers.get("receiver"))

    return start_both


@pytest.fixture
def arrives(model, out):
    """Checks that both ends succeed and the copy is right, and returns the receiver's result."""

    def check(sender, receiver):
        result = receiver.finish()
        sender.finish()
        assert [path.name for path in out.iterdir()] == [model.name]
        assert_same(model, out / model.name)
        return result

    return check


@on_either_link
def test_resets(link, start, arrives, faulty):
    bad = link(rate=20 * MB, reset_every_bytes=1300 * KB)
    result = arrives(*start(bad, faulty))
    assert bad.resets >= 4
    assert result["bytes_moved"] < 1.2 * SIZE


@on_either_link
def test_flipped_bits(link, start, arrives, faulty):
    bad = link(rate=20 * MB, flip_every_bytes=1300 * KB)
    result = arrives(*start(bad, faulty))
    assert bad.flips >= 4
    assert result["bytes_repaired"] > 0
    assert result["bytes_moved"] < 1.2 * SIZE


@on_either_link
def test_half_open_connections(link, start, arrives, faulty):
    bad = link()
    bad.hold_at(SIZE // 2)
    ends = start(bad, faulty)
    bad.wait_for_bytes(SIZE // 2)
    bad.silence()
    bad.release()
    assert arrives(*ends)["bytes_moved"] < 1.1 * SIZE


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_silence_on_the_last_chunk(link, start, arrives, end):
    bad = link(rate=20 * MB)
    lost = []

    def lose_the_end(packet):
        carried = bad.bytes_up if end == "sender" else bad.bytes_down
        if not lost and len(packet.data) > 4 * KB and carried + len(packet.data) >= SIZE:
            lost.append(packet)
        return packet in lost

    bad.silence_when = lose_the_end
    arrives(*start(bad, [end]))
    assert lost


def test_a_lost_confirmation_is_never_taken_for_delivery(ptx, link, model, out):
    os.utime(model, (0, 0))  # It is at rest.
    bad = link()
    copy = out / model.name
    bad.silence_when = lambda _: copy.exists()
    sender = ptx.send(model)

    ptx.receive(sender.code, "-o", out, server=bad.url).finish()

    assert_same(model, copy)
    assert sender.running
    assert not sender.events_of("file", status="delivered")
    # Running the receiver again brings the news.
    assert ptx.receive(sender.code, "-o", out).finish()["bytes_reused"] == SIZE
    sender.finish()


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_a_chunk_may_take_longer_than_the_stall_time(ptx, link, tmp_path, out, end):
    source = write_random(tmp_path / "model.bin", 400 * KB)
    slow = link(rate=70 * KB)
    sender = ptx.send(source, server=slow.url if end == "sender" else None)
    receiver = ptx.receive(sender.code, "-o", out, server=slow.url if end == "receiver" else None)
    receiver.finish()
    assert not receiver.events_of("progress", activity="reconnecting")
    assert slow.bytes_total < 1.1 * 400 * KB
    assert_same(source, out / source.name)


@pytest.mark.parametrize("end", ["sender", "receiver"])
@pytest.mark.parametrize("status", [200, 302, 511])
def test_a_login_page_is_waited_out(link, relay, start, arrives, out, status, end):
    bad = link()
    bad.hold_at(SIZE // 2)
    sender, receiver = start(bad, [end])
    bad.wait_for_bytes(SIZE // 2)
    with LoginPage(status) as portal:
        bad.target = portal.url
        bad.reset()
        bad.release()
        since = time.monotonic()
        blocked = sender if end == "sender" else receiver
        told = blocked.wait_for("progress", lambda event: event["at"] > since + 3, activity="reconnecting", timeout=20)
        assert re.search("log.?in|sign.?in", told["reason"])
        assert not any(LOGIN_PAGE in path.read_bytes() for path in out.rglob("*") if path.is_file())
        assert not any("/login" in request for request in portal.requests)
        assert len(portal.requests) < 100 * (time.monotonic() - since)
        bad.target = relay.url
    assert arrives(sender, receiver)["bytes_moved"] < 1.1 * SIZE


def doors_seen(tap):
    """The paths on which the sender behind `tap` has waited, but for the first, with which it tries the relay out."""
    paths = [path.decode() for path in re.findall(rb"GET (/\S+) HTTP/1\.1", b"".join(tap.captured()))]
    first = re.search(rb" (/\S+) ", tap.captured()[0])[1].decode()
    return sorted(set(paths) - {first})


def test_requests_use_both_doors_and_no_reply_waits_for_a_new_connection(ptx, link, arrives, model, out):
    senders, receivers = link(capture=True), link(capture=True)
    sender = ptx.send(model, "--stall-timeout", 60, server=senders.url)
    # Of two requests that come at once, one's door may take the connection that the other's reply would have had.
    arrives(sender, ptx.receive(sender.code, "-o", out, "--stall-timeout", 60, "--streams", 1, server=receivers.url))
    assert len(set(re.findall(rb"PUT (/\S+) HTTP/1\.1", b"".join(receivers.captured())))) == 2
    first_requests = [stream.partition(b"\r\n\r\n")[0] for stream in senders.captured()]
    assert b"Transfer-Encoding: chunked" in b"".join(senders.captured())
    assert not any(head.startswith(b"PUT") and b"Transfer-Encoding: chunked" in head for head in first_requests)


@pytest.fixture
def code_and_doors(ptx, link, model):
    """A code that nobody is using, and its two rendezvous paths."""
    tap = link(capture=True)
    sender = ptx.send(model, server=tap.url)
    code = sender.code
    wait_until(lambda: len(doors_seen(tap)) == 2, "the sender to open its doors")
    sender.kill()
    return code, doors_seen(tap)


@pytest.fixture
def ghost(relay):
    """Makes a request and then leaves its connection open and untended."""
    with contextlib.ExitStack() as stack:

        def haunt(method, path, body=b"", length=None):
            def requests_logged():
                return relay.log().count(f"{method} {path}")

            before = requests_logged()
            client = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(relay.url).port)))
            head = f"{method} {path} HTTP/1.1\r\nHost: relay\r\nContent-Length: {length or len(body)}\r\n\r\n"
            client.sendall(head.encode() + body)
            wait_until(lambda: requests_logged() > before, "the relay to take the request")

        yield haunt


@pytest.mark.parametrize(
    "request_left",
    [("GET", b""), ("PUT", b""), ("PUT", b"stale"), ("PUT", b"the start of a long body", 10 * MB)],
    ids=["GET", "empty PUT", "small PUT", "unfinished PUT"],
)
def test_dead_requests_on_both_doors(ptx, code_and_doors, ghost, arrives, model, out, request_left):
    code, doors = code_and_doors
    method, *body = request_left
    for door in doors:
        ghost(method, door, *body)
    arrives(ptx.send(model, "--code", code), ptx.receive(code, "-o", out))


@pytest.mark.parametrize("which", [0, 1])
def test_a_door_that_is_wedged_for_good(ptx, code_and_doors, ghost, arrives, model, out, which):
    code, doors = code_and_doors
    ghost("GET", doors[which])
    ghost("PUT", doors[which], b"the start of a long body", 10 * MB)
    arrives(ptx.send(model, "--code", code), ptx.receive(code, "-o", out))


def test_a_request_from_a_dead_receiver_does_no_harm(ptx, link, arrives, model, out):
    code = ptx.new_code()
    dying = link()
    dead = ptx.receive(code, "-o", out, server=dying.url)
    dead.wait_for("progress", code="awaiting_sender")
    dying.silence()
    dead.kill()
    arrives(ptx.send(model, "--code", code), ptx.receive(code, "-o", out))


@pytest.mark.linux
def test_a_name_lookup_that_hangs_does_not_hold_up_the_end(ptx, model, tmp_path):
    if subprocess.run(["pkg-config", "--atleast-version=7.87", "libcurl"], check=False).returncode:
        pytest.skip("libcurl before 7.87 cannot leave a lookup behind")
    hanging = preload(tmp_path, "#include <unistd.h>\nint getaddrinfo() { for (;;) pause(); }")
    sender = ptx.send(model, "--timeout", 0.5, server="http://relay.invalid", env=hanging)
    assert "gave up" in sender.finish(3)["message"]
