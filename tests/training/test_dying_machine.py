"""bench/runs.py does the same for the other frameworks."""

from tests.training.machine import train


def test_one_script_trains_to_the_end_on_machines_that_die(tmp_path):
    broken = train("trainer", tmp_path, deaths=2, seed=1)
    assert 0 == broken.resumed_from[0] < broken.resumed_from[1] < broken.resumed_from[2]
    assert broken.weights == train("trainer", tmp_path, deaths=0).weights
