"""The installer, the demo and the check of layers."""

import os
import subprocess

import pytest

from scripts.check_layers import objection, types_defined_twice
from tests.support.paths import BINARY, ROOT
from tests.support.trees import MB, Link, make_tree

COREUTILS = b"#!/bin/sh\necho 'ptx (GNU coreutils) 9.1'\n"


def script(name, *arguments, path=()):
    env = {**os.environ, "PTX_BINARY": str(BINARY), "PATH": os.pathsep.join([*map(str, path), os.environ["PATH"]])}
    return subprocess.run([ROOT / "scripts" / name, *arguments], env=env, capture_output=True, text=True, timeout=120)


def install(prefix, path):
    """Installs the build under test, and returns what the script said."""
    done = script("install.sh", f"--prefix={prefix}", "--from", BINARY.parents[1], path=path)
    assert done.returncode == 0, done.stderr
    return done.stderr


def version(program):
    return subprocess.run([program, "--version"], capture_output=True, check=True).stdout


def put_coreutils(folder):
    make_tree(folder, {"ptx": COREUTILS})
    (folder / "ptx").chmod(0o755)
    return folder


def test_install_gives_both_names_and_can_be_repeated(tmp_path):
    programs = tmp_path / "my prefix/bin"
    for _ in range(2):
        assert "warning" not in install(programs.parent, [programs])
        assert version(programs / "ptx") == version(programs / "ptx-transfer") == version(BINARY)


@pytest.mark.parametrize("linked", [False, True], ids=["file", "link"])
def test_install_never_replaces_coreutils(tmp_path, linked):
    programs = tmp_path / "usr/bin"
    if linked:
        make_tree(programs, {"ptx": Link(str(put_coreutils(tmp_path / "gnu") / "ptx"))})
    else:
        put_coreutils(programs)
    for _ in range(2):
        assert "type ptx-transfer" in install(programs.parent, [programs])
        assert (programs / "ptx").read_bytes() == COREUTILS
        assert version(programs / "ptx-transfer") == version(BINARY)


def test_install_warns_when_path_finds_coreutils_first(tmp_path):
    system = put_coreutils(tmp_path / "system")
    assert f"ptx is {system}/ptx" in install(tmp_path / "local", [system, tmp_path / "local/bin"])


@pytest.mark.parametrize("arguments", [["--prefix"], ["--prefix="], ["--force"]], ids=str)
def test_install_refuses_bad_arguments(arguments):
    done = script("install.sh", *arguments)
    assert done.returncode == 2
    assert "Usage" in done.stderr


def test_demo_on_sample_data():
    done = script("demo.sh")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "run: identical" in done.stdout
    assert "run.tar.gz: identical" in done.stdout
    assert "resets: 0" not in done.stdout


def test_demo_on_a_hugging_face_snapshot(tmp_path):
    make_tree(tmp_path, {"blobs/1a2b": MB, "snapshot/model.safetensors": Link("../blobs/1a2b")})
    done = script("demo.sh", tmp_path / "snapshot")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "snapshot: identical" in done.stdout


@pytest.mark.parametrize(
    ("path", "header", "allowed"),
    [
        ("lib/send.cpp", "sender/scan.hpp", True),
        ("receiver/sources/relay.cpp", "common/http/client.hpp", True),
        ("tests/unit/engine_test.cpp", "sender/responder.hpp", True),
        ("sender/scan.cpp", "receiver/engine/engine.hpp", False),
        ("sender/scan.cpp", "../receiver/engine/engine.hpp", False),
        ("common/fs/file.cpp", "sender/scan.hpp", False),
        ("common/wire/frame.cpp", "common/fs/file.hpp", False),
        ("receiver/engine/engine.cpp", "common/piping/door.hpp", False),
        ("receiver/disk/committer.cpp", "receiver/inventory/job.hpp", False),
        ("receiver/plan/planner.cpp", "receiver/disk/destination.hpp", False),
        ("receiver/publish/publisher.cpp", "receiver/engine/round.hpp", False),
        ("receiver/publish/publisher.cpp", "receiver/disk/committer.hpp", True),
        ("include/ptx/ptx.hpp", "common/base/bytes.hpp", False),
        ("relay/server.cpp", "iostream", False),
    ],
)
def test_layers(path, header, allowed):
    assert (objection(path, header) is None) == allowed


def test_a_type_that_two_headers_define_is_found():
    headers = {
        "a.hpp": "namespace ptx::sender {\nstruct Upload {};\nclass Other;\n}",
        "b.hpp": "namespace ptx::sender {\nclass Upload final : public Base {};\nclass Other {};\n}",
        "c.hpp": "namespace ptx::receiver {\nstruct Upload {};\n}",
    }
    assert types_defined_twice(headers) == ["b.hpp: defines ptx::sender::Upload, and so does a.hpp"]
