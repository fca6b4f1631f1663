"""Mistakes get one clear error and the exit code of their kind."""

import contextlib

import pytest

from tests.support.ptx import dead_port
from tests.support.ptx_relay import PtxRelay
from tests.support.trees import write_random
from tests.support.web import LoginPage


@pytest.fixture
def model(tmp_path):
    return write_random(tmp_path / "model.bin", 1000)


@pytest.fixture(params=["send", "receive"])
def either_end(request, ptx, model):
    """Starts a sender or a receiver that has no peer."""
    argument = model if request.param == "send" else ptx.new_code()
    return lambda *flags, **options: getattr(ptx, request.param)(argument, *flags, **options)


def failure(process, exit_code, kind):
    """The message of the one error that ends `process`."""
    error = process.finish(exit_code)
    assert process.events_of("error", exit_code=exit_code, kind=kind) == [error]
    assert not process.events_of("result")
    return error["message"]


def test_a_missing_path(ptx, link, model, tmp_path):
    counter = link()
    sender = ptx.send(model, tmp_path / "absent", server=counter.url)
    assert str(tmp_path / "absent") in failure(sender, 2, "usage")
    assert counter.connections == 0


def test_a_text_error_is_one_line_on_stderr(ptx):
    sender = ptx.run("send", "absent")
    assert (sender.exit_code, sender.stdout) == (2, "")
    [line] = sender.stderr.splitlines()
    assert "absent" in line


def swap_one_character(code):
    return code[:2] + ("7" if code[2] != "7" else "8") + code[3:]


@pytest.mark.parametrize(
    "mistype",
    [swap_one_character, lambda code: code[:-1], lambda code: code + "0", lambda _: "correct horse battery staple"],
    ids=["typo", "cut short", "too long", "home-made"],
)
def test_a_mistyped_code_is_refused_before_any_request(ptx, link, model, out, mistype):
    counter = link()
    code = mistype(ptx.new_code())
    assert "code" in failure(ptx.receive(code, "-o", out, server=counter.url), 2, "usage")
    assert "code" in failure(ptx.send(model, "--code", code, server=counter.url), 2, "usage")
    assert counter.connections == 0
    assert not out.exists()


@pytest.mark.parametrize(
    "paste",
    [
        lambda code: f" {code}\r\n",
        lambda code: f"“{code}”",
        lambda code: f"‘{code}’",
        lambda code: f"\N{NO-BREAK SPACE}{code}\N{NO-BREAK SPACE}",
        str.swapcase,
        lambda code: code.replace("-", " "),
    ],
    ids=["CRLF", "double quotes", "single quotes", "no-break space", "case", "spaces"],
)
def test_a_pasted_code_is_forgiven(ptx, model, out, paste):
    sender = ptx.send(model)
    ptx.receive(paste(sender.code), "-o", out).finish()
    sender.finish()


@pytest.mark.parametrize(
    "flags",
    [
        ["--streams", 33],
        ["--limit-rate", "fast"],
        ["--limit-rate", "99999999999999999999G"],
        ["--stall-timeout", 0],
        ["--stall-timeout", "nan"],
        ["--timeout", -1],
        ["--server", "ftp://127.0.0.1"],
        ["--no-such-flag"],
    ],
    ids=str,
)
def test_a_bad_flag(either_end, flags):
    assert failure(either_end(*flags), 2, "usage")


@pytest.mark.parametrize("arguments", [[], ["send"], ["receive"], ["fetch"]], ids=str)
def test_missing_arguments(ptx, arguments):
    process = ptx.run(*arguments)
    assert process.exit_code == 2
    assert process.stderr


def test_a_relay_that_was_never_reachable(either_end):
    message = failure(either_end(server=f"http://{dead_port().address}"), 1, "remote")
    assert dead_port().address in message
    assert "--server" in message


def test_a_relay_that_never_answers(either_end, link):
    mute = link()
    mute.hold_at(0)
    assert mute.url in failure(either_end(server=mute.url), 1, "remote")


@pytest.mark.parametrize("status", [200, 404])
def test_a_url_that_is_no_relay(either_end, status):
    with LoginPage(status) as site:
        message = failure(either_end(server=site.url), 1, "remote")
    assert site.url in message
    assert "<html>" not in message


def test_one_foreign_answer_does_not_condemn_a_relay(ptx, relay, link, model):
    with LoginPage() as site:
        detour = link(site.url)
        detour.hold_at(1)
        sender = ptx.send(model, server=detour.url)
        detour.wait_for_bytes(1)
        detour.target = relay.url
        detour.release()
        sender.wait_for("overview")
    assert site.requests


@pytest.mark.parametrize("own", [False, True], ids=["Piping Server", "ptx relay"])
def test_a_second_sender_leaves_though_the_first_is_nearer_the_relay(ptx, relay, link, model, out, own):
    with PtxRelay() if own else contextlib.nullcontext(relay) as server:
        first = ptx.send(model, "--stall-timeout", 15, server=server.url)
        ptx.receive(first.code, "-o", out, "--dry-run", server=server.url).finish()
        far = link(server.url, round_trip=0.1)
        second = ptx.send(model, "--code", first.code, "--timeout", 10, server=far.url)
        assert "another sender" in failure(second, 1, "remote")
        ptx.receive(first.code, "-o", out, server=server.url).finish()
        first.finish()


def test_timeout_without_a_peer(either_end):
    end = either_end("--timeout", 1)
    assert failure(end, 3, "link")
    assert end.seconds >= 1


def test_timeout_spares_a_transfer_that_makes_progress(ptx, link, tmp_path, out):
    source = write_random(tmp_path / "model.bin", 2_500_000)
    sender = ptx.send(source, "--timeout", 3)
    receiver = ptx.receive(sender.code, "-o", out, "--timeout", 3, server=link(rate=500_000).url)
    receiver.finish()
    sender.finish()
    assert receiver.seconds > 3
