"""The wheel, installed in conda-forge's Python for Windows."""

import pytest

from tests.support.paths import ROOT, TOOLS
from tests.support.wine import windows_path

PYTHON = TOOLS / "windows/python/python.exe"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture
def python(windows, site):
    """Runs it to a successful end."""
    windows.env["PYTHONUSERBASE"] = windows_path(site)
    windows.env["WINEPATH"] = ";".join(map(windows_path, [site / "Python310/Scripts", PYTHON.parent / "Library/bin"]))

    def run(*arguments):
        windows.start(*arguments, program=PYTHON).finish(timeout=300)

    if not any(site.iterdir()):
        (wheel,) = ROOT.glob("dist/*-win_amd64.whl")
        (pip,) = PYTHON.parent.glob("Lib/ensurepip/_bundled/pip-*.whl")
        run(pip / "pip", "install", "--user", "--no-index", "--disable-pip-version-check", wheel)
    return run


def test_the_tests_for_real_windows_pass(python):
    python(ROOT / "tests/windows/native.py")


@pytest.mark.slow
def test_each_kind_of_archive_is_unpacked(python):
    python(ROOT / "packaging/smoke_test.py")
