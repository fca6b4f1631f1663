"""Holds for every test, and so also for clients and scripts that run in pytest's own environment."""

import os

from tests.support.ptx import closed_sign_in

os.environ.update(closed_sign_in())
