"""The fixtures of the end-to-end tests, and `windows`, which starts ptx.exe as `ptx` starts the usual build."""

import pytest

from tests.e2e.conftest import hub, link, out, owner, ptx, store  # noqa: F401
from tests.e2e.fixtures import relay  # noqa: F401
from tests.support.wine import WindowsPtx, running_wine


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: too slow for .ci/run")


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    with running_wine(tmp_path_factory.mktemp("wine")) as settings:
        yield settings


@pytest.fixture
def windows(tmp_path, wine, relay):  # noqa: F811
    with WindowsPtx(tmp_path / "windows", relay.url, flags=["--stall-timeout", 5]) as runner:
        runner.env.update(wine)
        yield runner
    for process in runner.processes:
        print(process)
