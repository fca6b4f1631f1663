"""Real trainers on a machine that dies."""
