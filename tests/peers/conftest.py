"""The fixtures of the end-to-end tests."""

from tests.e2e.conftest import gcs, hub, link, out, owner, ptx, user  # noqa: F401
from tests.e2e.fixtures import relay  # noqa: F401
