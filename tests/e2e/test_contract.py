"""Holds each source and each store to its contract, with the servers that they need."""

import pytest

from tests.support.contract import STORE_SUITES, assert_keeps_contract
from tests.support.s3_mock import PROVIDERS
from tests.support.stores import KINDS


@pytest.mark.parametrize("suites", ["Memory/*", "Relay/*", STORE_SUITES])
def test_a_sender_and_the_store_in_memory_keep_their_contracts(suites, relay, tmp_path):
    assert_keeps_contract(suites, tmp_path, {"PTX_SERVER": relay.url})


@pytest.mark.parametrize("store", [*KINDS, *PROVIDERS], indirect=True)
def test_every_store_keeps_the_contracts(store, tmp_path):
    assert_keeps_contract(STORE_SUITES, tmp_path, {**store.environment(), "PTX_TEST_STORE": store.url})
