"""Fixtures for the end-to-end tests. Whatever a test starts through them is stopped after it."""

import contextlib

import pytest

from tests.support.fault_proxy import FaultProxy, Faults
from tests.support.gcs_mock import GcsMock
from tests.support.hub_mock import HubMock
from tests.support.piping_server import PipingServer
from tests.support.ptx import Ptx
from tests.support.stores import KINDS, open_store


@pytest.fixture(scope="session")
def relay():
    """The real Piping Server, shared by a worker's tests."""
    with PipingServer() as server:
        yield server


@pytest.fixture
def own_relay():
    """A Piping Server that the test may kill."""
    with PipingServer() as server:
        yield server


@pytest.fixture
def ptx(tmp_path, relay):
    """Starts ptx with `relay` as its server and a short stall time-out."""
    with Ptx(tmp_path / "home", relay.url, flags=["--stall-timeout", 2]) as runner:
        yield runner
    for process in runner.processes:
        print(process)  # pytest shows this if the test has failed.


@pytest.fixture
def link(relay):
    """link(rate=..., reset_every_bytes=...) makes a FaultProxy in front of `relay`, or of the URL given first."""
    with contextlib.ExitStack() as stack:

        def make(target=None, *, capture=False, **faults):
            return stack.enter_context(FaultProxy(target or relay.url, Faults(**faults), capture=capture))

        yield make


@pytest.fixture
def out(tmp_path):
    """A destination folder that does not exist yet."""
    return tmp_path / "out"


@pytest.fixture
def gcs():
    """The strict mock of Cloud Storage, with the empty bucket `bkt`."""
    with GcsMock() as mock:
        yield mock
    assert not mock.store.unguarded, "every write needs a checksum and a precondition"


@pytest.fixture
def user(tmp_path, gcs):
    """Starts ptx with `gcs` as its Cloud Storage and a short stall time-out."""
    with Ptx(tmp_path / "home", flags=["--stall-timeout", 2]) as runner:
        runner.env["STORAGE_EMULATOR_HOST"] = gcs.url
        yield runner
    for process in runner.processes:
        print(process)


@pytest.fixture
def hub(tmp_path):
    """The mock of the Hugging Face Hub, with no repositories."""
    with HubMock(tmp_path / "hub") as mock:
        yield mock


@pytest.fixture(params=KINDS)
def store(request, tmp_path):
    """Each kind of store in turn, empty."""
    with open_store(request.param, tmp_path) as opened:
        yield opened


@pytest.fixture
def owner(tmp_path, store):
    """Starts ptx with access to `store` and a short stall time-out."""
    with Ptx(tmp_path / "home", flags=["--stall-timeout", 2]) as runner:
        runner.env.update(store.environment())
        yield runner
    for process in runner.processes:
        print(process)
