"""bench/runs.py does the same for the other frameworks."""

import pytest

from tests.training.machine import train


@pytest.mark.parametrize(("framework", "machines"), [("trainer", 1), ("dcp", 2)])
def test_one_script_trains_to_the_end_on_machines_that_die(tmp_path, framework, machines):
    broken = train(framework, tmp_path, deaths=2, seed=1, machines=machines)
    assert 0 == broken.resumed_from[0] < broken.resumed_from[1] < broken.resumed_from[2]
    assert broken.weights == train(framework, tmp_path, deaths=0, machines=machines).weights
