"""`ptx receive URL` from a web server: redirects, ranges, versions and digests."""

import base64
import gzip
import hashlib
import itertools
import os
import stat
import tarfile

import pytest

from tests.support.buckets import flip_a_bit
from tests.support.certificates import make_certificates
from tests.support.file_server import FileServer, Reply, SignedServer, redirect
from tests.support.nginx import Nginx
from tests.support.ptx import Ptx
from tests.support.trees import KB, MB, assert_same, make_tree, sha256, write_random
from tests.support.web import LOGIN_PAGE

SIZE = 6 * MB


@pytest.fixture
def ptx(tmp_path):
    with Ptx(tmp_path / "home", flags=["--stall-timeout", 5]) as runner:
        yield runner


@pytest.fixture
def model(tmp_path):
    return write_random(tmp_path / "www/model.pt", SIZE)


@pytest.fixture
def server(model):
    """It cuts its replies, so that a download takes several requests however ptx sizes them."""
    with FileServer(model.parent) as running:
        running.cut_at = 2 * MB
        yield running


@pytest.fixture
def url(server):
    return f"{server.url}/model.pt"


@pytest.fixture
def cdn(server):
    """Where `server` sends everyone who asks for the model."""
    with SignedServer(server.folder) as running:
        server.intercept = lambda ask: redirect(running.sign("model.pt", ask)) if ask.path == "/model.pt" else None
        yield running


def is_part(request):
    return request.headers.get("Range", "bytes=0-0") != "bytes=0-0"


def at_part(number, action):
    """An intercept that acts at one of the requests for a part of the file."""
    counter = itertools.count(1)
    return lambda request: action(request) if is_part(request) and next(counter) == number else None


def rewrite(path, seed=1, size=SIZE):
    before = path.stat().st_mtime
    write_random(path.with_suffix(".new"), size, seed).replace(path)
    os.utime(path, (before + 10, before + 10))


def kill_midway(ptx, server, *arguments):
    server.intercept = lambda ask: Reply(500) if is_part(ask) and server.sent > SIZE / 2 else None
    receiver = ptx.receive(*arguments, "--streams", 1)
    receiver.wait_for("progress", lambda event: event["bytes_done"] >= SIZE / 2, activity="reconnecting")
    receiver.kill()
    server.intercept = lambda _: None


def assert_arrived(model, out):
    assert os.listdir(out) == [model.name]
    assert_same(model, out / model.name)


def codes(receiver):
    return [notice["code"] for notice in receiver.events_of("notice")]


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
@pytest.mark.parametrize("says_so", [True, False])
def test_a_server_that_cuts_every_reply_delivers_each_byte_about_once(ptx, server, url, model, out, validator, says_so):
    server.validator, server.headers = validator, {} if says_so else {"Accept-Ranges": None}
    receiver = ptx.receive(url, "-o", out)
    assert receiver.finish()["sha256"] == sha256(model)
    assert_arrived(model, out)
    assert server.sent < 1.15 * SIZE
    assert codes(receiver) == ["no_digest"]


def test_nginx_serves_it_over_a_link_that_keeps_dropping(ptx, link, model, out):
    with Nginx("http://127.0.0.1:1", f"location /model.pt {{ root {model.parent}; }}") as nginx:
        bad = link(nginx.url, reset_every_bytes=2 * MB, rate=20 * MB)
        ptx.receive(f"{bad.url}/model.pt", "-o", out).finish()
    assert bad.resets >= 3
    assert_arrived(model, out)
    assert int((out / "model.pt").stat().st_mtime) == int(model.stat().st_mtime)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_followed_and_the_file_keeps_the_name_that_was_asked_for(ptx, server, model, out, status):
    hops = {"/a/my.pt": "../b/next one", "/b/next one": "/model.pt?x=1"}
    server.intercept = lambda ask: redirect(hops[ask.path], status) if ask.path in hops else None
    ptx.receive(f"{server.url}/a/my.pt", "-o", out).finish()
    assert_same(model, out / "my.pt")


def test_a_login_stays_with_its_host(ptx, server, cdn, model, out):
    to_cdn = server.intercept
    server.intercept = lambda ask: redirect(f"{server.url}/model.pt") if ask.path == "/old/model.pt" else to_cdn(ask)
    ptx.receive(server.url.replace("//", "//me:secret@") + "/old/model.pt", "-o", out).finish()
    assert_arrived(model, out)
    assert {ask.headers["Authorization"] for ask in server.log} == {"Basic bWU6c2VjcmV0"}
    assert {ask.headers["Authorization"] for ask in cdn.log} == {None}
    assert cdn.links_given == 1


def test_https_never_leads_to_http(ptx, server, url, model, tmp_path, out):
    certificates = make_certificates(tmp_path)
    with FileServer(model.parent, certificates) as secure:
        command = [f"{secure.url}/model.pt", "--cacert", certificates.ca, "-o"]
        ptx.receive(*command, tmp_path / "direct").finish()
        secure.intercept = lambda _: redirect(url)
        assert "from https to http" in ptx.receive(*command, out).finish(1)["message"]
        secure.intercept = lambda ask: redirect(url) if is_part(ask) else None
        assert "from https to http" in ptx.receive(*command, out).finish(4)["problems"][0]["reason"]
    assert server.log == []


def test_a_redirect_to_a_local_file_is_refused(ptx, server, url, model, out):
    server.intercept = lambda _: redirect(model.as_uri())
    assert "no http or https URL" in ptx.receive(url, "-o", out).finish(1)["message"]
    assert os.listdir(out) == []


def test_an_expired_link_is_asked_for_again(ptx, url, cdn, model, out):
    cdn.cut_at = MB
    cdn.intercept = at_part(3, lambda _: cdn.expire_links())
    ptx.receive(url, "-o", out).finish()
    assert_arrived(model, out)
    assert cdn.links_given == 2
    assert cdn.sent < 1.3 * SIZE


def test_a_link_that_works_once_is_not_used_up(ptx, server, url, model, out):
    server.cut_at = None
    server.intercept = lambda ask: Reply(403) if "Range" in ask.headers else None
    receiver = ptx.receive(url, "-o", out)
    receiver.finish()
    assert_arrived(model, out)
    assert "no_ranges" in codes(receiver)


def test_a_given_link_that_expires_says_so_and_a_fresh_one_resumes(ptx, server, url, model, out):
    server.headers = {"ETag": f'"{"e" * 32}"'}
    server.intercept = lambda _: Reply(403) if server.sent > SIZE / 2 else None
    first = ptx.receive(f"{url}?Signature=SECRET", "-o", out, "--streams", 1)
    assert "fresh link" in first.finish(4)["problems"][0]["reason"]
    assert "SECRET" not in first.stdout
    server.intercept = lambda _: None
    assert ptx.receive(f"{url}?Signature=new", "-o", out).finish()["bytes_reused"] > SIZE / 3
    assert_arrived(model, out)


@pytest.mark.parametrize("status", [200, 302])
def test_a_login_page_on_the_way_is_waited_out(ptx, server, url, model, out, status):
    page = Reply(status, {"Content-Type": "text/html", "Location": "/login"}, LOGIN_PAGE)
    server.intercept = lambda _: page if server.sent > MB else None
    receiver = ptx.receive(url, "-o", out, "--streams", 1)
    receiver.wait_for("progress", activity="reconnecting")
    server.intercept = lambda ask: page if ask.path == "/login" else None
    receiver.finish()
    assert_arrived(model, out)


def test_a_killed_download_resumes(ptx, server, url, model, out):
    kill_midway(ptx, server, url, "-o", out)
    assert ptx.receive(url, "-o", out).finish()["bytes_reused"] >= SIZE / 2 - MB / 2
    assert_arrived(model, out)
    assert server.sent < 1.15 * SIZE


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_a_file_that_changes_between_two_runs_is_never_mixed(ptx, server, url, model, out, validator):
    server.validator = validator
    kill_midway(ptx, server, url, "-o", out)
    rewrite(model)
    ptx.receive(url, "-o", out).finish()
    assert_arrived(model, out)


def test_another_address_with_the_same_name_and_validator_is_never_mixed_in(ptx, server, url, model, out):
    server.headers = {"ETag": '"1"'}
    kill_midway(ptx, server, f"{url}?id=1", "-o", out)
    rewrite(model)
    ptx.receive(f"{url}?id=2", "-o", out).finish()
    assert_arrived(model, out)


def test_what_another_source_adds_to_the_unfinished_file_is_not_trusted(ptx, server, url, model, tmp_path, out):
    kill_midway(ptx, server, url, "-o", out)
    other = write_random(tmp_path / "other/model.pt", SIZE, 1)
    with FileServer(other.parent) as second:
        second.cut_at, second.validator = MB, None
        kill_midway(ptx, second, f"{second.url}/model.pt", "-o", out)
    assert ptx.receive(url, "-o", out).finish()["bytes_reused"] == 0
    assert_arrived(model, out)


@pytest.mark.parametrize(("validator", "size"), [("ETag", SIZE), ("ETag", MB), ("Last-Modified", SIZE), (None, SIZE)])
def test_a_file_that_changes_on_the_way_starts_again(ptx, server, url, model, out, validator, size):
    server.validator = validator
    server.intercept = at_part(2, lambda _: rewrite(model, size=size))
    assert ptx.receive(url, "-o", out, "--streams", 1).finish()["sha256"] == sha256(model)
    assert_arrived(model, out)


def test_a_file_that_changes_inside_the_last_reply_starts_again(ptx, server, url, model, out):
    write_random(model, 200 * KB)

    def answer_and_rewrite(request):
        reply = server.answer(request)
        reply.body = model.read_bytes()[: 100 * KB]
        rewrite(model, size=200 * KB)
        reply.body += model.read_bytes()[100 * KB :]
        return reply

    server.intercept = at_part(1, answer_and_rewrite)
    ptx.receive(url, "-o", out).finish()
    assert_arrived(model, out)


def test_an_older_and_shorter_file_is_not_taken_for_the_start(ptx, url, model, out):
    old = flip_a_bit(model.read_bytes()[: 3 * MB], 5)
    make_tree(out, {"model.pt": old})
    ptx.receive(url, "-o", out).finish(4)
    assert os.listdir(out) == ["model.pt"]
    assert (out / "model.pt").read_bytes() == old
    ptx.receive(url, "-o", out, "--overwrite").finish()
    assert_arrived(model, out)


def test_a_second_run_finds_it_identical(ptx, url, model, out):
    ptx.receive(url, "-o", out).finish()
    again = ptx.receive(url, "-o", out)
    assert again.finish()["sha256"] == sha256(model)
    assert again.events_of("file", status="identical")


def encoded(algorithm, data):
    return base64.b64encode(hashlib.new(algorithm, data).digest()).decode()


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Repr-Digest", lambda data: f"sha-512=:AAAA:, sha-256=:{encoded('sha256', data)}:"),
        ("Digest", lambda data: f"SHA-256={encoded('sha256', data)}"),
        ("X-Checksum-Sha256", lambda data: hashlib.sha256(data).hexdigest()),
        ("Content-MD5", lambda data: encoded("md5", data)),
        ("X-Goog-Hash", lambda data: f"crc32c=AAAAAA==, md5={encoded('md5', data)}"),
    ],
)
def test_the_servers_digest_is_checked(ptx, server, url, model, out, header, value, has_ranges):
    write_random(model, 300 * KB)
    server.has_ranges, server.headers = has_ranges, {header: value(b"other bytes")}
    ptx.receive(url, "-o", out).finish(4 if has_ranges else 1)
    assert os.listdir(out) == []
    server.headers = {header: value(model.read_bytes())}
    receiver = ptx.receive(url, "-o", out)
    assert receiver.finish()["sha256"] == sha256(model)
    assert "no_digest" not in codes(receiver)
    assert_arrived(model, out)


def test_a_wrong_sha256_saves_nothing_and_loses_nothing(ptx, url, model, out):
    error = ptx.receive(url, "-o", out, "--sha256", "0" * 64).finish(1)
    assert error["code"] == "wrong_digest"
    assert sha256(model) in error["message"]
    assert not (out / "model.pt").exists()
    assert ptx.receive(url, "-o", out, "--sha256", sha256(model)).finish()["bytes_moved"] == 0
    assert_arrived(model, out)


def test_a_sha256_that_the_server_contradicts_is_refused_at_once(ptx, server, url, model, out):
    server.headers = {"X-Checksum-Sha256": sha256(model)}
    assert ptx.receive(url, "-o", out, "--sha256", "0" * 64).finish(1)["code"] == "wrong_digest"
    assert server.sent == 0


def test_damage_on_the_link_is_found_by_sha256(ptx, server, url, model, out):
    def damaged(request):
        reply = server.answer(request)
        reply.body = flip_a_bit(model.read_bytes()[reply.span.start : reply.span.stop], 7)
        return reply

    server.intercept = at_part(1, damaged)
    assert ptx.receive(url, "-o", out, "--sha256", sha256(model)).finish()["bytes_repaired"] == SIZE
    assert_arrived(model, out)


def test_a_cut_without_ranges_promises_no_resuming(ptx, server, url, out):
    server.has_ranges = False
    receiver = ptx.receive(url, "-o", out)
    message = receiver.finish(3)["message"]
    assert "Nothing was saved" in message
    assert "again to resume" not in message
    assert "no_ranges" in codes(receiver)
    assert os.listdir(out) == []


@pytest.mark.parametrize("name", ["model.pt", "model.tar.gz"])
def test_gzip_that_was_not_asked_for_is_undone_unless_the_name_asks_for_it(ptx, server, out, name):
    data = b"weights " * 100 * KB
    packed = gzip.compress(data)
    make_tree(server.folder, {name: packed})
    server.headers = {"Content-Encoding": "gzip", "Content-MD5": encoded("md5", packed)}
    meant = packed if name.endswith(".gz") else data
    ptx.receive(f"{server.url}/{name}", "-o", out, "--sha256", hashlib.sha256(meant).hexdigest()).finish()
    assert (out / name).read_bytes() == meant


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", gzip.compress(bytes(KB))[:-3]), ("gzip", b"x"), ("br", b"x")],
    ids=["cut", "plain", "br"],
)
def test_what_cannot_be_unpacked_is_not_saved(ptx, server, url, model, out, encoding, body):
    model.write_bytes(body)
    server.headers = {"Content-Encoding": encoding}
    assert "unpack" in ptx.receive(url, "-o", out).finish(1)["message"]
    assert os.listdir(out) == []


def test_an_escaped_slash_gives_a_safe_name(ptx, server, model, out):
    ptx.receive(f"{server.url}/..%2Fwww%2Fmodel.pt?alt=media", "-o", out).finish()
    assert_arrived(model, out)


@pytest.mark.parametrize(("status", "code", "words"), [(404, None, "Check the URL"), (401, "access_denied", "login")])
def test_a_refusal_has_no_advice_about_relays(ptx, server, url, out, status, code, words):
    server.intercept = lambda _: Reply(status)
    error = ptx.receive(url, "-o", out).finish(1)
    assert (error.get("code"), words in error["message"], "Piping" in error["message"]) == (code, True, False)


def test_it_can_go_to_a_pipe(ptx, server, url, model):
    model.write_bytes(b"".join(b"%9d" % number for number in range(100_000)))
    server.cut_at = 300 * KB
    receiver = ptx.run("receive", url, "-o", "-")
    receiver.finish()
    assert receiver.stdout == model.read_text()


def test_the_filters_choose_among_what_is_unpacked(ptx, server, tmp_path, out):
    with tarfile.open(server.folder / "download", "w") as archive:
        archive.add(make_tree(tmp_path / "run", {"a.json": b"{}", "b.pt": KB}), "run")
    ptx.receive(f"{server.url}/download", "-o", out, "--extract", "--include", "*.json").finish()
    assert os.listdir(out / "run") == ["a.json"]


def test_the_file_obeys_the_umask(ptx, url, out):
    ptx.receive(url, "-o", out, under=["sh", "-c", 'umask 077; exec "$@"', "sh"]).finish()
    assert stat.S_IMODE((out / "model.pt").stat().st_mode) == 0o600
