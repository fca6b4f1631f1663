"""Things in the way: answers that come late, nginx, and servers that are too busy."""

import pytest

from tests.e2e.fixtures import notices
from tests.support.buckets import URL, through
from tests.support.nginx import Nginx
from tests.support.ptx_relay import PtxRelay
from tests.support.trees import KB, MB, assert_same, make_tree, write_random
from tests.support.waiting import wait_until
from tests.support.web import Refuser, RustRelay

# The confirmation has two stall times to get past a busy server, and its answer has one.
PATIENT = ["--stall-timeout", 15]


@pytest.fixture
def model(tmp_path):
    return write_random(tmp_path / "model.bin", 6 * MB)


def arrives(sender, receiver, source, out):
    receiver.finish()
    sender.finish()
    assert_same(source, out / source.name)


def said(process, words):
    return [event["text"] for event in process.events_of("notice") if words in event["text"]]


@pytest.mark.parametrize("far", [["sender"], ["receiver"], ["sender", "receiver"]], ids="+".join)
def test_answers_that_come_later_than_the_stall_time(ptx, link, model, out, far):
    servers = {end: link(round_trip=0.7).url for end in far}
    sender = ptx.send(model, "--stall-timeout", 0.3, server=servers.get("sender"))
    receiver = ptx.receive(sender.code, "-o", out, "--stall-timeout", 0.3, server=servers.get("receiver"))
    arrives(sender, receiver, model, out)
    assert not notices(receiver, "warning")


def test_a_bucket_that_answers_later_than_the_stall_time(user, gcs, link, model, out):
    far = through(link(gcs.url, round_trip=0.5))
    user.send(model, URL, "--stall-timeout", 0.2, env=far).finish()
    user.receive(f"{URL}/model.bin", "-o", out, "--stall-timeout", 0.2, env=far).finish()
    assert_same(model, out / model.name)


def test_nginx_as_it_comes(ptx, relay, tmp_path, out):
    model = write_random(tmp_path / "model.bin", 20 * MB)
    with Nginx(relay.url) as nginx:
        sender = ptx.send(model, server=nginx.url)
        receiver = ptx.receive(sender.code, "-o", out, server=nginx.url)
        arrives(sender, receiver, model, out)
        assert 1 <= nginx.answers(413) <= 16
    assert len(said(sender, "client_max_body_size")) == len(said(receiver, "client_max_body_size")) == 1


def test_a_listing_that_is_larger_than_nginx_allows(ptx, relay, tmp_path, out):
    run = make_tree(
        tmp_path / "run",
        {write_random(tmp_path / "name", 90, number).read_bytes().hex(): b"" for number in range(2500)},
    )
    with Nginx(relay.url, "client_max_body_size 128k;") as nginx:
        sender = ptx.send(run, server=nginx.url)
        arrives(sender, ptx.receive(sender.code, "-o", out, server=nginx.url), run, out)
        assert nginx.answers(413)


def test_a_limit_below_one_chunk_is_named_at_both_ends(ptx, relay, model, out):
    with Nginx(relay.url, "client_max_body_size 100k;") as nginx:
        sender = ptx.send(model, server=nginx.url)
        for end in (ptx.receive(sender.code, "-o", out, server=nginx.url), sender):
            end.wait_for(
                "notice",
                lambda event: event["code"] in ("proxy_limit", "peer_remark") and "--chunk-size" in event["text"],
            )


def test_an_idle_watch_behind_a_proxy_that_buffers_goes_on_hearing_from_its_sender(ptx, relay, tmp_path, out):
    run = make_tree(tmp_path / "run", {"first.bin": KB})
    with Nginx(relay.url) as nginx:
        sender = ptx.send(run, "--watch", "--settle", 0.1, server=nginx.url)
        receiver = ptx.receive(sender.code, "-o", out, server=nginx.url)
        receiver.wait_for("progress", activity="watching")
        answered = nginx.answers(200)
        wait_until(lambda: nginx.answers(200) > answered + 20, "some idle requests to end")
        write_random(run / "second.bin", KB)
        receiver.wait_for("file", path="run/second.bin")


def test_a_plain_stream_that_nginx_refuses_names_the_limit(ptx, relay, model):
    with Nginx(relay.url) as nginx:
        assert "client_max_body_size" in ptx.send(model, f"{nginx.url}/stream").finish(1)["message"]


@pytest.mark.parametrize(
    ("limit", "status"),
    [("limit_req zone=each burst=2 nodelay; limit_req_status 429;", 429), ("limit_conn open 4;", 503)],
)
def test_a_server_that_limits_requests_or_connections(ptx, relay, model, out, limit, status):
    streaming = "proxy_http_version 1.1; proxy_buffering off; proxy_request_buffering off; client_max_body_size 0;"
    # One for each end, since such limits count by the client's address.
    here, there = (Nginx(relay.url, streaming + limit, requests_a_second=2) for _ in range(2))
    with here, there:
        sender = ptx.send(model, *PATIENT, "--limit-rate", 2 * MB, server=here.url)  # So that the replies overlap.
        receiver = ptx.receive(sender.code, "-o", out, *PATIENT, server=there.url)
        arrives(sender, receiver, model, out)
        assert here.answers(status) + there.answers(status)
    assert said(sender, f"HTTP {status}") + said(receiver, f"HTTP {status}")


@pytest.mark.parametrize("status", [429, 503])
def test_a_relay_that_is_busy_from_the_start_is_waited_for(ptx, relay, link, model, out, status):
    sender = ptx.send(model)
    with Refuser(status, retry_after=2) as busy:
        way = link(busy.url)
        receiver = ptx.receive(sender.code, "-o", out, "--stall-timeout", 0.5, server=way.url)
        wait_until(lambda: busy.times and busy.times[-1] > busy.times[0] + 3.9, "a third attempt")
        way.target = relay.url
        arrives(sender, receiver, model, out)
    assert len(busy.times) <= 6
    assert any(f"HTTP {status}" in event["reason"] for event in receiver.events_of("progress"))
    assert said(sender, "the receiver says"), "the sender should hear why the receiver was slow"


def test_a_full_relay_takes_a_transfer_on_fewer_connections(ptx, model, out):
    with PtxRelay("--max-connections", 8) as full:
        sender = ptx.send(model, *PATIENT, server=full.url)
        arrives(sender, ptx.receive(sender.code, "-o", out, *PATIENT, server=full.url), model, out)


def test_idle_connections_do_not_fill_a_small_relay(ptx, model, out):
    with PtxRelay("--max-connections", 6) as full:
        sender = ptx.send(model, server=full.url)
        ptx.receive(sender.code, "-o", out, server=full.url).wait_for("file", status="delivered")
    assert_same(model, out / model.name)


def test_a_short_reply_that_nobody_fetches_gives_up_its_connection(ptx, link, model, out):
    deaf = link()
    deaf.silence_when = lambda packet: packet.data.startswith(b"GET ")
    sender = ptx.send(model, "-v")
    ptx.receive(sender.code, "-o", out, server=deaf.url)
    sender.wait_for("notice", code="retrying")


def test_a_gateway_without_its_relay_is_named(ptx):
    with Refuser(502) as gateway:
        error = ptx.receive(ptx.new_code(), "--stall-timeout", 0.2, server=gateway.url).finish(1)
    assert "a proxy on the way cannot reach the relay" in error["message"]


def test_a_file_ends_on_the_rust_relay(ptx, model):
    with RustRelay() as rust:
        sender = ptx.send(model, f"{rust.url}/stream")
        sender.finish()
    assert rust.bodies == [model.read_bytes()]
    assert said(sender, "cannot tell whether the receiver stayed")


def test_a_recheck_is_shown_as_one_and_the_senders_position_stands(ptx, link, tmp_path, out):
    model = write_random(tmp_path / "model.bin", 40 * MB)
    slow = link(rate=3 * MB)
    slow.hold_at(35 * MB)
    sender = ptx.send(model)
    first = ptx.receive(sender.code, "-o", out, server=slow.url)
    reached = sender.wait_for("progress", lambda event: event["bytes_done"] > 3 * MB)["bytes_done"]
    first.kill()

    second = ptx.receive(sender.code, "-o", out, server=link(round_trip=0.6).url)
    arrives(sender, second, model, out)
    assert all(event["bytes_done"] >= reached for event in second.events_of("progress", activity="moving"))
    assert second.events_of("progress", activity="checking")
    positions = [event["bytes_done"] for event in sender.events_of("progress")]
    assert positions == sorted(positions)


def test_the_senders_position_falls_for_a_receiver_that_starts_from_nothing(ptx, link, tmp_path, out):
    model = write_random(tmp_path / "model.bin", 40 * MB)
    slow = link(rate=3 * MB)
    slow.hold_at(35 * MB)
    sender = ptx.send(model)
    first = ptx.receive(sender.code, "-o", tmp_path / "elsewhere", server=slow.url)
    sender.wait_for("progress", lambda event: event["bytes_done"] > 3 * MB)
    first.kill()

    ptx.receive(sender.code, "-o", out, server=link(rate=50 * KB).url)
    wait_until(lambda: sender.events_of("progress")[-1]["bytes_done"] < 3 * MB, "the new receiver's position")
