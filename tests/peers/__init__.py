"""Tests against programs of conda-forge, which scripts/test-peers.sh runs without a network."""
