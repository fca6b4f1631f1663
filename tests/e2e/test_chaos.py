"""A slice of the chaos run. scripts/chaos.sh plays more seeds."""

import pytest

from tests.chaos.scenarios import run


@pytest.mark.parametrize("seed", [*range(18), 23, 29])
def test_chaos(relay, tmp_path, seed):
    run(seed, tmp_path, relay.url)
