"""The installed C++ library, as another project meets it."""

import os
import re
import shlex
import subprocess

import pytest

from tests.support.paths import BINARY, ROOT
from tests.support.ptx import Process, sealed_environment
from tests.support.trees import MB, assert_same, make_tree

EXAMPLE = ROOT / "examples/cpp"
BUILD = BINARY.parents[1]


def run(*command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cached(name):
    """A setting of the build under test."""
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


@pytest.fixture
def prefix(tmp_path):
    """An installation that was moved afterwards."""
    run("cmake", "--install", BUILD, "--component", "library", "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "prefix")


def build_with_cmake(prefix, folder):
    settings = [f"-D{name}={cached(name)}" for name in ("CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS")]
    run("cmake", "-S", EXAMPLE, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *settings)
    run("cmake", "--build", folder)


def build_with_pkg_config(prefix, folder):
    search = [str(next(prefix.rglob("pkgconfig"))), os.environ.get("PKG_CONFIG_PATH", "")]
    flags = run("pkg-config", "--cflags", "--libs", "ptx", env={**os.environ, "PKG_CONFIG_PATH": ":".join(search)})
    flags = shlex.split(f"-std=c++17 {cached('CMAKE_CXX_FLAGS')} {flags}")
    folder.mkdir()
    run(cached("CMAKE_CXX_COMPILER"), EXAMPLE / "round_trip.cpp", "-o", folder / "round_trip", *flags)


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_the_example_runs_both_ends_in_one_process(prefix, build, relay, tmp_path, out):
    build(prefix, tmp_path / "build")

    def round_trip(path, exit_code):
        command = [tmp_path / "build/round_trip", relay.url, path, out]
        with Process(command, sealed_environment(tmp_path), tmp_path) as process:
            process.finish(exit_code)
        return process

    source = make_tree(tmp_path / "run", {"model.bin": 3 * MB, "logs/train.log": b"step 1\n"})
    process = round_trip(source, 0)
    assert_same(source, out / "run")
    assert process.stdout.endswith(f"2 files, {3 * MB + 7} bytes\n")
    assert process.stderr == ""
    # The sender's failure cancels the receiver.
    assert "absent" in round_trip(tmp_path / "absent", 1).stderr


def test_the_one_header_includes_only_the_standard_library(prefix):
    (header,) = (path for path in (prefix / "include").rglob("*") if path.is_file())
    included = re.findall(r"#include (\S+)", header.read_text())
    assert included
    assert [name for name in included if not re.fullmatch(r"<[a-z_]+>", name)] == []


@pytest.mark.linux
def test_the_library_cannot_print_exit_or_handle_signals(prefix):
    needed = set(re.findall(r" U (\S+)", run("nm", "--undefined-only", "--demangle", next(prefix.rglob("libptx.a")))))
    assert "curl_easy_init" in needed
    banned = {"std::cout", "std::cerr", "std::clog", "stdout", "stderr", "printf", "__printf_chk", "puts", "perror"}
    assert needed & {*banned, "exit", "_exit", "_Exit", "quick_exit", "signal", "sigaction"} == set()
