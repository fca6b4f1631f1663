"""What scripts/wheel.sh left in dist/, in a root that has only glibc 2.28, BusyBox and Python 3.10."""

import contextlib
import hashlib
import re
import subprocess
import tarfile
import zipfile

import pytest

from tests.support.paths import ROOT, TOOLS
from tests.support.ptx import Process, sealed_environment
from tests.support.ptx_relay import PtxRelay
from tests.support.trees import MB, assert_same, make_tree

DIST = ROOT / "dist"
LINKED_IN = [
    "bzip2",
    "cli11",
    "curl",
    "isa-l",
    "libarchive",
    "liblzma",
    "libopenssl",
    "nlohmann_json",
    "pugixml",
    "xxhash",
    "zlib",
    "zstd",
]
DEBIAN_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def only(pattern, folder=DIST):
    (path,) = folder.glob(pattern)
    return path


class BareRoot:
    """Runs commands in that root. `folder` is its /home, and the one place that it can write to."""

    def __init__(self, folder, relay, processes):
        self.folder, self._relay, self._processes = folder, relay, processes

    def start(self, *command, bundle=DEBIAN_BUNDLE):
        """`bundle` is where the root keeps the relay's authority, if anywhere."""
        mounts = {
            "/lib64": only("static/compiler/*/sysroot/lib64", TOOLS),
            "/opt/python": TOOLS / "oldest-python",
            "/bin/sh": "/bin/busybox",
            "/usr/lib/locale": only("static/compiler/*/sysroot/usr/lib64/locale", TOOLS),  # For the names in a zip.
            "/content/drive/MyDrive/ptx": DIST,
            "/smoke_test.py": ROOT / "packaging/smoke_test.py",
            **({bundle: self._relay.ca_file} if bundle else {}),
        }
        sandbox = ["bwrap", "--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        sandbox += [word for inside, outside in mounts.items() for word in ("--ro-bind", outside, inside)]
        sandbox += ["--bind", self.folder, "/home", "--chdir", "/home", "--setenv", "PATH", "/home/.local/bin:/bin"]
        env = sealed_environment("/home", {"PTX_SERVER": self._relay.url, "TMPDIR": None})
        return self._processes.enter_context(Process([*sandbox, *command], env, self.folder))

    def transfer(self, program, **options):
        source = make_tree(self.folder / "run", {"model.bin": 5 * MB, "logs/train.log": b"step 1\n" * 1000})
        sender = self.start(program, "send", "--json", "run", **options)
        self.start(program, "receive", sender.code, "-o", "out", **options).finish()
        sender.finish()
        assert_same(source, self.folder / "out/run")


@pytest.fixture
def root(tmp_path):
    with PtxRelay(tls=True) as relay, contextlib.ExitStack() as processes:
        yield BareRoot(tmp_path, relay, processes)


@pytest.fixture
def unpacked(tmp_path):
    """The tarball's program, as a path from the root's /home."""
    with tarfile.open(only("ptx-*.tar.gz")) as archive:
        archive.extractall(tmp_path)
    return only("ptx-*/bin/ptx", tmp_path).relative_to(tmp_path)


def test_the_wheel_installs_and_transfers_over_tls(root):
    python = "/opt/python/bin/python3"
    wheel = only("ptx_transfer-*-py3-none-manylinux_2_28_*.whl")
    install = root.start(
        python, "-m", "pip", "install", "--user", "--no-index", f"/content/drive/MyDrive/ptx/{wheel.name}"
    )
    install.finish()
    print(f"{wheel.name}, {wheel.stat().st_size / MB:.1f} MB, installed in {install.seconds:.1f} s")
    root.transfer("ptx")

    sender = root.start("ptx-transfer", "send", "--json", "run")
    root.start(python, "-c", f"import ptx_transfer; ptx_transfer.receive('{sender.code}', 'again')").finish()
    assert_same(root.folder / "run", root.folder / "again/run")
    root.start(python, "/smoke_test.py").finish()


@pytest.mark.parametrize("bundle", [DEBIAN_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"])
def test_the_tarball_finds_the_hosts_certificates(root, unpacked, bundle):
    root.transfer(unpacked, bundle=bundle)


def test_a_host_without_certificates_is_told_so(root, unpacked):
    error = root.start(unpacked, "send", "--json", unpacked, bundle=None).finish(2)
    assert "ca-certificates" in error["message"]


def test_the_program_needs_glibc_alone(tmp_path, unpacked):
    dynamic = subprocess.run(["readelf", "-d", tmp_path / unpacked], capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(\w+)", dynamic))
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}
    assert not re.search("RPATH|RUNPATH", dynamic)


def test_the_checksum_is_the_tarballs():
    tarball = only("ptx-*.tar.gz")
    assert only("*.tar.gz.sha256").read_text().split() == [
        hashlib.sha256(tarball.read_bytes()).hexdigest(),
        tarball.name,
    ]


def test_the_wheel_holds_the_program_once_and_both_hold_the_licences(tmp_path, unpacked):
    with zipfile.ZipFile(only("*linux*.whl")) as wheel:
        assert sum(entry.file_size > MB for entry in wheel.infolist()) == 1
        for library in LINKED_IN:
            (name,) = (name for name in wheel.namelist() if name.endswith(f"/third-party/{library}.txt"))
            assert wheel.read(name) == only(f"ptx-*/share/doc/ptx/third-party/{library}.txt", tmp_path).read_bytes()
            assert b"copyright" in wheel.read(name).lower()
