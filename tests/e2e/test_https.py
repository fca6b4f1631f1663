"""A relay behind a private certificate authority, or behind a proxy."""

import pytest

from tests.support.certificates import make_certificates
from tests.support.ptx import dead_port
from tests.support.trees import MB, assert_same, write_random
from tests.support.web import ConnectProxy, Refuser


@pytest.fixture
def transfer(ptx, tmp_path, out):
    """Sends a file with the same flags and settings on both ends, and checks the copy."""

    def run(server, *flags, env=None):
        source = write_random(tmp_path / "model.bin", 3 * MB)
        sender = ptx.send(source, *flags, server=server, env=env)
        ptx.receive(sender.code, "-o", out, *flags, server=server, env=env).finish()
        sender.finish()
        assert_same(source, out / source.name)

    return run


def test_cacert_flag(transfer, relay):
    transfer(relay.https_url, "--cacert", relay.ca_file)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_ca_from_the_environment(transfer, relay, variable):
    transfer(relay.https_url, env={variable: relay.ca_file})


@pytest.mark.parametrize("faults", [{"reset_every_bytes": 2 * MB}, {"flip_every_bytes": 2 * MB}], ids=str)
def test_tls_errors_in_mid_transfer_are_retried(transfer, relay, link, faults):
    bad = link(relay.https_url, rate=20 * MB, **faults)
    transfer(bad.url, "--cacert", relay.ca_file)
    assert bad.resets + bad.flips >= 2


@pytest.mark.parametrize("command", ["send", "receive"])
def test_an_unknown_authority_is_refused_without_retrying(ptx, relay, link, tmp_path, command):
    counter = link(relay.https_url)
    argument = write_random(tmp_path / "model.bin", 10) if command == "send" else ptx.new_code()
    error = getattr(ptx, command)(argument, server=counter.url).finish(1)
    assert "--cacert" in error["message"]
    assert counter.connections <= 4


def test_a_missing_ca_file_is_named(ptx, relay, tmp_path):
    error = ptx.receive(ptx.new_code(), "--cacert", tmp_path / "absent.pem", server=relay.https_url).finish(2)
    assert "absent.pem" in error["message"]


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
def test_every_request_goes_through_the_proxy(transfer, relay, link, variable):
    direct = link(relay.https_url)
    with ConnectProxy(relay.https_url) as proxy:
        transfer(direct.url, "--cacert", relay.ca_file, env={variable: proxy.url, "NO_PROXY": None})
    assert proxy.requests
    assert direct.connections == 0


def test_no_proxy_exempts_the_relay(transfer, relay):
    with ConnectProxy(relay.https_url) as proxy:
        transfer(relay.https_url, "--cacert", relay.ca_file, env={"HTTPS_PROXY": proxy.url, "NO_PROXY": "127.0.0.1"})
    assert proxy.requests == []


def test_cacert_covers_a_proxy_that_speaks_tls(ptx, transfer, relay, tmp_path):
    certificates = make_certificates(tmp_path)
    both = tmp_path / "both.pem"
    both.write_bytes(certificates.ca.read_bytes() + relay.ca_file.read_bytes())
    with ConnectProxy(relay.https_url, tls=certificates) as proxy:
        env = {"HTTPS_PROXY": proxy.url, "NO_PROXY": None}
        error = ptx.receive(ptx.new_code(), "--cacert", relay.ca_file, server=relay.https_url, env=env).finish(1)
        assert "the certificate of the proxy in HTTPS_PROXY" in error["message"]
        transfer(relay.https_url, "--cacert", both, env=env)
    assert proxy.requests


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("route", ["code", "plain", "bucket"])
def test_a_proxy_that_wants_a_login_is_named_at_once(ptx, scheme, route):
    server = f"{scheme}://{dead_port().address}"
    source = {"code": ptx.new_code(), "plain": f"{server}/path", "bucket": "gs://bkt/run"}[route]
    with Refuser(407) as proxy:
        env = {f"{scheme}_proxy": proxy.url.replace("//", "//me:hunter2@"), "NO_PROXY": None}
        receiver = ptx.receive(source, server=server, env={**env, "STORAGE_EMULATOR_HOST": server})
        assert f"the proxy in {scheme}_proxy wants a login" in receiver.finish(1)["message"]
    # A bucket's first requests go out together. None may be tried again.
    assert len(proxy.times) <= (5 if route == "bucket" else 2)
    assert "hunter2" not in receiver.stdout + receiver.stderr


def test_a_proxy_that_is_down_or_unwilling_is_named(ptx, relay):
    with Refuser(403) as unwilling:
        for proxy, words in [(unwilling.url, "will not connect"), (f"http://{dead_port().address}", "is out of reach")]:
            env = {"HTTPS_PROXY": proxy, "NO_PROXY": None}
            error = ptx.receive(ptx.new_code(), "--stall-timeout", 0.2, server=relay.https_url, env=env).finish(1)
            assert f"the proxy in HTTPS_PROXY {words}" in error["message"]


def test_a_proxy_that_is_not_used_is_not_blamed(ptx, relay):
    server = f"https://{dead_port().address}"
    error = ptx.receive(ptx.new_code(), "--stall-timeout", 0.2, server=server, env={"HTTPS_PROXY": relay.url}).finish(1)
    assert "proxy" not in error["message"]
