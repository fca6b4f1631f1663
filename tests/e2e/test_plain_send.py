"""`ptx send PATH URL`, fetched by the tools that every machine has."""

import hashlib
import http.client
import io
import os
import re
import subprocess
import tarfile
import time
import uuid
from urllib.parse import urlsplit

import pytest

from tests.support.archives import AWKWARD_TREE, BSD_TAR, GNU_TAR
from tests.support.ptx import dead_port, sealed_environment
from tests.support.ptx_relay import PtxRelay
from tests.support.trees import KB, MB, assert_same, make_tree, sha256, write_random
from tests.support.waiting import wait_until
from tests.support.web import LoginPage, Refuser


@pytest.fixture
def url(relay):
    return f"{relay.url}/{uuid.uuid4().hex}"


def shell(command, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, env=sealed_environment(folder), check=True)


def get(url):
    """Returns a response whose body has not been read. Closing it closes the connection."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request("GET", parts.path, headers={"Connection": "close"})
    return connection.getresponse()


def names_in(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return tar.getnames()


@pytest.mark.parametrize(("name", "size"), [("model.pt", 3 * MB), ("-o $x 'é'", 1), ("empty", 0)])
def test_the_printed_command_fetches_a_file(ptx, url, tmp_path, out, name, size):
    source = write_random(tmp_path / name, size)
    sender = ptx.send(source, url)
    shell(sender.wait_for("overview")["command"], out)
    assert_same(source, out / name)
    assert sender.finish()["sha256"] == sha256(source)
    warning = sender.events_of("notice", severity="warning")[0]["text"]
    assert "not end-to-end encrypted" in warning
    assert "nothing confirms" in warning


@pytest.mark.parametrize("compress", ["auto", "never"])
def test_the_printed_command_unpacks_a_folder(ptx, url, tmp_path, out, compress):
    source = make_tree(tmp_path / "run", {"big.bin": 2 * MB, "zeros": bytes(8 * MB), "a/b.txt": b"hi"})
    sender = ptx.send(source, url, "--compress", compress)
    shell(sender.wait_for("overview")["command"], out)
    assert_same(source, out / "run")
    result = sender.finish()
    assert (result["files"], result["bytes"]) == (3, 10 * MB + 2)
    assert (result["bytes_moved"] < 3 * MB) == (compress == "auto")


@pytest.mark.parametrize("tar", [GNU_TAR, BSD_TAR])
def test_both_tars_restore_names_modes_and_times(ptx, url, tmp_path, out, tar):
    source = make_tree(tmp_path / "run", AWKWARD_TREE)
    (source / "--help").chmod(0o751)
    os.utime(source / "--help", (0, 1_500_000_000))
    os.utime(source / "data.bin", (0, -86_400))
    sender = ptx.send(source, url, env={"LC_ALL": "C.UTF-8"})
    shell(f"curl -sSf {url} | {tar} -xzpf -", out)
    sender.finish()
    assert_same(source, out / "run", metadata=True)


def test_the_headers_name_the_stream_and_the_digest_covers_it(ptx, url, tmp_path):
    sender = ptx.send(make_tree(tmp_path / "run", {"a": 700 * KB}), url)
    response = get(url)
    assert response.headers["Content-Type"] == "application/gzip"
    assert response.headers.get_filename() == "run.tar.gz"
    assert hashlib.sha256(response.read()).hexdigest() == sender.finish()["sha256"]


def test_wget_saves_a_file_under_its_name(ptx, url, tmp_path, out):
    source = write_random(tmp_path / "모델 1.pt", MB)
    sender = ptx.send(source, url)
    shell(f"LC_ALL=C.UTF-8 wget -q --content-disposition {url}", out)
    sender.finish()
    assert_same(source, out / source.name)


def test_the_digest_is_shown_to_a_person(ptx, url, tmp_path):
    source = write_random(tmp_path / "a.bin", KB)
    sender = ptx.start("send", source, url)
    sender.wait_for_text(re.escape(f"curl -f {url} -o a.bin"))
    get(url).read()
    sender.finish()
    assert sha256(source) in sender.stdout + sender.stderr


def test_several_paths_and_filters_make_one_archive(ptx, url, tmp_path):
    make_tree(tmp_path, {"run/model.pt": 10, "run/optimizer.pt": 10, "notes": 10})
    sender = ptx.send(tmp_path / "run", tmp_path / "notes", url, "--exclude", "optimizer.pt")
    assert names_in(get(url).read()) == ["run", "run/model.pt", "notes"]
    sender.finish()


def test_one_file_can_be_compressed(ptx, url, tmp_path):
    make_tree(tmp_path, {"zeros": bytes(MB)})
    sender = ptx.send(tmp_path / "zeros", url, "--compress", "always")
    assert names_in(get(url).read()) == ["zeros"]
    assert sender.finish()["bytes_moved"] < 20 * KB


def test_what_cannot_be_sent_is_named(ptx, url, tmp_path):
    source = make_tree(tmp_path / "run", {"a": 10})
    os.mkfifo(source / "pipe")
    sender = ptx.send(source, url)
    assert names_in(get(url).read()) == ["run", "run/a"]
    assert [problem["path"] for problem in sender.finish(4)["problems"]] == ["run/pipe"]


def test_a_member_over_8_gib_has_its_size(ptx, url, tmp_path):
    source = make_tree(tmp_path / "run", {"huge": b""})
    os.truncate(source / "huge", 2**33 + 1)
    ptx.send(source, url)
    with get(url) as response, tarfile.open(fileobj=response, mode="r|gz") as tar:
        assert [tar.next().size, tar.next().size] == [0, 2**33 + 1]


@pytest.mark.parametrize("what", ["run", "run/a.bin"])
def test_the_stream_is_offered_again_when_a_receiver_drops(ptx, url, tmp_path, out, what):
    make_tree(tmp_path, {"run/a.bin": 30 * MB})
    sender = ptx.send(tmp_path / what, url)
    with get(url) as response:
        response.read(100 * KB)
    sender.wait_for("notice", code="stream_cut")
    shell(sender.wait_for("overview")["command"], out)
    sender.finish()
    assert_same(tmp_path / what, out / os.path.basename(what))


@pytest.mark.parametrize("what", ["run", "run/a.bin"])
def test_a_file_rewritten_part_way_cuts_the_stream(ptx, url, tmp_path, out, what):
    source = write_random(tmp_path / "run/a.bin", 60 * MB)
    sender = ptx.send(tmp_path / what, url)
    with get(url) as response:
        response.read(100 * KB)
        with source.open("r+b") as file:
            file.write(b"new start")
            file.seek(-7, os.SEEK_END)
            file.write(b"new end")
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            response.read()
    sender.wait_for("notice", code="stream_cut")
    shell(sender.wait_for("overview")["command"], out)
    sender.finish()
    assert_same(tmp_path / what, out / os.path.basename(what))


def test_a_file_replaced_during_the_wait_is_offered_as_it_is_now(ptx, relay, url, tmp_path):
    source = write_random(tmp_path / "a.bin", MB)
    sender = ptx.send(source, url, "--stall-timeout", 60)
    offer = f"PUT {urlsplit(url).path}"
    wait_until(lambda: offer in relay.log(), "the first offer")
    write_random(tmp_path / "new", 2 * MB).replace(source)
    wait_until(lambda: relay.log().count(offer) > 1, "the second offer")
    assert get(url).read() == source.read_bytes()
    sender.finish()


def test_a_sender_that_is_killed_while_waiting_leaves_the_path_free(ptx, relay, url, tmp_path):
    source = write_random(tmp_path / "a.bin", 5 * MB)
    first = ptx.send(source, url)
    wait_until(lambda: f"PUT {urlsplit(url).path}" in relay.log(), "the offer")
    first.kill()
    second = ptx.send(source, url)
    second.wait_for("progress", activity="waiting")
    assert get(url).read() == source.read_bytes()
    second.finish()


def test_a_stuck_path_is_explained_and_the_suggested_one_works(ptx, relay, url, tmp_path):
    source = write_random(tmp_path / "a.bin", KB)
    ptx.send(source, url)
    wait_until(lambda: f"PUT {urlsplit(url).path}" in relay.log(), "the first sender")
    message = ptx.send(source, url).finish(1)["message"]
    assert "Another sender" in message
    assert "dead connection" in message
    free_url = re.search(r"http://\S+", message)[0]
    sender = ptx.send(source, free_url)
    assert get(free_url).read() == source.read_bytes()
    sender.finish()


def test_a_waiting_sender_outlives_its_relay_and_a_login_page(ptx, own_relay, link, tmp_path):
    source = write_random(tmp_path / "a.bin", MB)
    network = link(own_relay.url)
    sender = ptx.send(source, f"{network.url}/x", "--stall-timeout", 0.5)
    wait_until(lambda: "PUT /x" in own_relay.log(), "the offer")
    with LoginPage() as portal:
        network.target = portal.url
        own_relay.kill()
        assert "sign in" in sender.wait_for("progress", code="link_failed", timeout=20)["reason"]
        own_relay.start()
        network.target = own_relay.url
        assert get(f"{own_relay.url}/x").read() == source.read_bytes()
    sender.finish()


def test_two_receivers_share_one_stream(ptx, url, tmp_path, out):
    source = write_random(tmp_path / "a.bin", MB)
    sender = ptx.send(source, f"{url}?n=2")
    shell(f"curl -sSf '{url}?n=2' -o one & curl -sSf '{url}?n=2' -o two && wait $!", out)
    sender.finish()
    assert sha256(out / "one") == sha256(out / "two") == sha256(source)


def test_the_built_in_relay_carries_a_stream_that_is_dropped_once(ptx, tmp_path):
    source = write_random(tmp_path / "a.bin", 30 * MB)
    with PtxRelay() as relay:
        sender = ptx.send(source, f"{relay.url}/x")
        with get(f"{relay.url}/x") as response:
            response.read(KB)
        sender.wait_for("notice", code="stream_cut")
        assert get(f"{relay.url}/x").read() == source.read_bytes()
        sender.finish()


def test_the_rate_limit_holds(ptx, url, tmp_path):
    sender = ptx.send(write_random(tmp_path / "a.bin", MB), url, "--limit-rate", "1M")
    started = time.monotonic()
    get(url).read()
    assert time.monotonic() - started > 0.8
    sender.finish()


def test_waiting_outlasts_the_stall_time_out_but_not_the_time_out(ptx, relay, url, tmp_path):
    source = write_random(tmp_path / "a.bin", KB)
    error = ptx.send(source, url, "--stall-timeout", 0.1, "--timeout", 1.5).finish(3)
    assert "gave up" in error["message"]
    assert relay.log().count(f"'{urlsplit(url).path}' removed") <= 1


def test_a_dry_run_lists_the_files_and_needs_no_relay(ptx, tmp_path):
    sender = ptx.send(make_tree(tmp_path / "run", {"a": 5, "b/c": 7}), f"http://{dead_port().address}/x", "-n")
    assert sender.finish()["bytes"] == 12
    assert [event["path"] for event in sender.events_of("file")] == ["run/a", "run/b/c"]


@pytest.mark.parametrize(("path", "flags"), [("/", []), ("/help", []), ("/x", ["--exclude", "*"]), ("/x", ["--watch"])])
def test_usage_errors(ptx, relay, tmp_path, path, flags):
    assert ptx.send(make_tree(tmp_path / "run", {"a": 5}), relay.url + path, *flags).finish(2)["kind"] == "usage"


def test_an_unreachable_relay_is_an_error(ptx, tmp_path):
    sender = ptx.send(write_random(tmp_path / "a", 1), f"http://{dead_port().address}/x", "--stall-timeout", 0.3)
    assert "cannot reach" in sender.finish(1)["message"]


def test_a_web_server_that_takes_no_uploads_is_an_error(ptx, tmp_path):
    with Refuser(501) as server:
        assert ptx.send(write_random(tmp_path / "a", 1), f"{server.url}/x").finish(1)["kind"] == "remote"
