"""ptx.exe at one end, and the usual build at the other."""

import hashlib
import os
import re
import shutil
import signal
import struct
import subprocess

import pytest

from tests.e2e.test_terminal import Cell
from tests.support.file_server import FileServer
from tests.support.models import trainer_checkpoint
from tests.support.ptx_relay import PtxRelay
from tests.support.stores import FolderStore
from tests.support.trees import KB, MB, assert_same, make_tree, write_random
from tests.support.waiting import wait_until
from tests.support.wine import EXE, windows_path


@pytest.fixture(params=["to Windows", "from Windows"])
def ends(request, ptx, windows):
    """The sending and the receiving machine."""
    return (ptx, windows) if request.param == "to Windows" else (windows, ptx)


@pytest.fixture
def run(tmp_path):
    entries = {
        "model.bin": 12 * MB,
        "zeros": bytes(MB),
        "empty": b"",
        "logs/\u6a21\u578b \U0001f600.txt": KB,
        "bare": None,
    }
    return make_tree(tmp_path / "r\u00fcn", {**entries, "/".join(["a long folder name"] * 20): KB})


def connect(machine, store):
    """Gives the machine the store's settings, and returns the store's address there."""
    machine.env.update(store.environment())
    has_drive = isinstance(store, FolderStore) and "WINEPREFIX" in machine.env
    return f"file://{windows_path(store.folder)}" if has_drive else store.url


def test_a_run_arrives_through_resets_flipped_bits_and_kills(ends, link, run, out):
    here, there = ends
    code = here.new_code()
    bad = link(rate=2 * MB, reset_every_bytes=3 * MB, flip_every_bytes=5 * MB)
    sender = here.send(run, "--code", code, "--chunk-size", "64KiB")
    receiver = there.receive(code, "-o", out, server=bad.url)
    receiver.wait_for("progress", lambda event: event["bytes_done"] > 4 * MB)
    receiver.kill()
    sender.kill()

    sender = here.send(run, "--code", code, "--chunk-size", "64KiB")
    result = there.receive(code, "-o", out, server=link(reset_every_bytes=3 * MB).url).finish()
    sender.finish()
    assert result["bytes_reused"] > 3 * MB
    assert_same(run, out / run.name)
    assert os.listdir(out) == [run.name]
    assert int((out / run.name / "model.bin").stat().st_mtime) == int((run / "model.bin").stat().st_mtime)


@pytest.mark.parametrize("sealed", [False, True])
def test_a_store_is_filled_listed_read_and_verified(ends, store, run, out, sealed):
    here, there = ends
    flags = ["--seal", "--code", here.new_code()] if sealed else []
    urls = {machine: connect(machine, store) for machine in ends}
    here.send(run, urls[here], *flags).finish()
    source = f"{urls[there]}/{run.name}"
    assert there.run("ls", source, "--json", *flags).finish()["files"] == 5
    there.receive(source, "-o", out, *flags).finish()
    there.verify(source, "-o", out, *flags).finish()
    assert_same(run, out / run.name)
    assert here.send(run, urls[here], *flags).finish()["bytes_moved"] == 0


def test_a_run_is_copied_checked_pruned_and_deleted(ptx, windows, store, tmp_path, out):
    run = tmp_path / "run"
    for step in 1, 2, 3:
        make_tree(run, trainer_checkpoint(step, KB, best_model_checkpoint="run/checkpoint-1"))
    ptx.send(run, connect(ptx, store)).finish()
    usb = FolderStore(tmp_path / "usb")
    original, copy = (f"{connect(windows, place)}/run" for place in (store, usb))
    windows.run("copy", "--json", original, connect(windows, usb)).finish()
    windows.run("check", "--json", copy).finish()
    ptx.receive(f"{usb.url}/run", "-o", out).finish()
    assert_same(run, out / "run")

    usb.write("run/checkpoint-2/config.json", b"[]")
    (problem,) = windows.run("check", "--json", copy).finish(4)["problems"]
    assert problem["path"] == "run/checkpoint-2/config.json"

    windows.run("prune", "--json", original, "--keep-last", 0).finish()
    assert {name.split("/")[1] for name in store.users_names()} == {"checkpoint-1"}
    windows.run("rm", "--json", original).finish()
    assert store.users_names() == []


def test_a_model_comes_from_the_hub_and_from_a_url(windows, hub, tmp_path, out):
    model = make_tree(tmp_path / "bert", {"config.json": b"{}", "onnx/model.bin": 2 * MB})
    hub.commit("acme/bert", model)
    windows.receive("hf://acme/bert", "-o", out, env={"HF_ENDPOINT": hub.url}).finish()
    assert_same(model, out / "bert")
    with FileServer(model) as server:
        server.cut_at = MB
        windows.receive(f"{server.url}/onnx/model.bin", "-o", out / "url").finish()
    assert_same(model / "onnx", out / "url")


def test_a_watch_delivers_checkpoints_and_finishes_on_ctrl_c(ends, tmp_path, out):
    here, there = ends
    run = tmp_path / "run"
    make_tree(run, trainer_checkpoint(1, 200 * KB))
    sender = here.send(run, "--watch", "--settle", 1, "--remove-sent", "--keep-last", 1)
    receiver = there.receive(sender.code, "-o", out)
    receiver.wait_for("file", path="run/checkpoint-1/trainer_state.json")
    make_tree(run, trainer_checkpoint(2, 200 * KB))
    wait_until(lambda: not (run / "checkpoint-1").exists(), "the removal of the first checkpoint")
    sender.signal(signal.SIGINT)
    sender.finish()
    receiver.finish()
    assert sorted(os.listdir(out / "run")) == ["checkpoint-1", "checkpoint-2"]
    assert_same(run / "checkpoint-2", out / "run/checkpoint-2")


def test_ctrl_c_stops_a_receiver(windows, out):
    receiver = windows.receive(windows.new_code(), "-o", out)
    receiver.wait_for("progress")
    receiver.signal(signal.SIGINT)
    assert receiver.finish(130)["kind"] == "cancelled"


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_archive_is_unpacked(ptx, windows, run, tmp_path, out, kind):
    archive = shutil.make_archive(str(tmp_path / "run"), kind, tmp_path, run.name)
    windows.receive(ptx.send(archive).code, "-o", out, "--extract").finish()
    assert_same(run, out / run.name)


def test_a_plain_tar_reaches_curl_and_tar(windows, relay, run, out):
    out.mkdir()
    sender = windows.send(run, f"{relay.url}/windows-plain")
    stream = subprocess.check_output(["curl", "--silent", "--noproxy", "*", f"{relay.url}/windows-plain"])
    subprocess.run(["tar", "-xz", "-C", out], input=stream, check=True)
    sender.finish()
    assert_same(run, out / run.name)


@pytest.mark.parametrize("line", ["{} < data", "type data | {}"])
def test_pipes_carry_bytes_unchanged(windows, tmp_path, line):
    data = b"\r\n\n\x1a" * KB
    code = windows.new_code()
    command = line.format(f"{windows_path(EXE)} send - --name data --code {code} --quiet")
    make_tree(tmp_path, {"data": data, "send.bat": f"@{command}\r\n".encode()})
    sender = windows.start("/c", "send.bat", program="cmd", cwd=tmp_path)
    receiver = windows.start("receive", code, "-o", "-")
    receiver.finish()
    sender.finish()
    assert receiver.stdout.encode() == data


def test_wildcards_are_expanded_in_sources_only(ptx, windows, tmp_path, out):
    make_tree(tmp_path / "run", {"a.pt": 1, "B.PT": 1, "c.pt2": 1, "skip.pt": 1})
    sender = windows.send("run\\*.pt", "--exclude", "s*", cwd=tmp_path)
    ptx.receive(sender.code, "-o", out).finish()
    assert sorted(os.listdir(out)) == ["B.PT", "a.pt"]


def test_a_wildcard_finds_long_paths(ptx, windows, tmp_path, out):
    make_tree(tmp_path / "run", {"a" * 250 + "/" + "b" * 100: 1, "c/b": 1})
    sender = windows.send("run\\*\\b*", cwd=tmp_path)
    assert ptx.receive(sender.code, "-o", out).finish()["files"] == 2


def test_the_printed_command_pastes_into_cmd(windows, relay, run, out):
    out.mkdir()
    sender = windows.start("send", run, "--server", relay.url)
    command = sender.wait_for_text(r"ptx (receive .*?)\r?\n")[1]
    (out / "paste.bat").write_text(f"{windows_path(EXE)} {command}\r\n")
    windows.start("/c", "paste.bat", program="cmd", cwd=out).finish()
    assert_same(run, out / run.name)


def test_a_console_gets_a_progress_line(ptx, windows, link, tmp_path, out):
    code = ptx.send(write_random(tmp_path / "mod\u00e8le.bin", 2 * MB)).code
    server = link(rate=MB).url
    console = Cell(windows, ["receive", code, "-o", windows_path(out), "--server", server], ["wine", EXE])
    assert console.finish() == 0
    assert len(set(re.findall(r"(\d+)%", console.screen))) >= 3
    assert "mod\u00e8le.bin" in console.screen


def test_it_is_a_relay(ptx, windows, run, out):
    server = windows.start("relay", "--listen", "127.0.0.1:0")
    url = server.wait_for_text(r"(http://\S+)\r?\n")[1]
    ptx.receive(ptx.send(run, server=url).code, "-o", out, server=url).finish()
    assert_same(run, out / run.name)
    server.signal(signal.SIGINT)
    server.finish(130)


def test_a_server_is_trusted_once_windows_has_its_root(ptx, windows, tmp_path, out):
    with PtxRelay(tls=True) as server:
        code = ptx.send(write_random(tmp_path / "model", KB), "--cacert", server.ca_file, server=server.url).code
        refused = windows.receive(code, "-o", out, "--timeout", 2, server=server.url)
        assert refused.wait() != 0
        assert "certificate" in refused.events[-1]["message"]

        root = subprocess.check_output(["openssl", "x509", "-in", server.ca_file, "-outform", "der"])
        add_root(windows, root)
        windows.receive(code, "-o", out, server=server.url).finish()


def add_root(windows, certificate):
    """The registry holds a certificate as its property 32, under its SHA-1."""
    blob = struct.pack("<III", 32, 1, len(certificate)) + certificate
    key = (
        rf"HKLM\Software\Microsoft\SystemCertificates\Root\Certificates\{hashlib.sha1(certificate).hexdigest().upper()}"
    )
    windows.start("add", key, "/v", "Blob", "/t", "REG_BINARY", "/d", blob.hex(), "/f", program="reg").finish()


@pytest.mark.slow
def test_a_file_over_4_gib(ends, tmp_path, out):
    here, there = ends
    big = tmp_path / "big.bin"
    with big.open("wb") as file:
        file.seek(2**32 + 5)
        file.write(b"the end")
    there.receive(here.send(big).code, "-o", out).finish(timeout=600)
    subprocess.run(["cmp", big, out / big.name], check=True)
