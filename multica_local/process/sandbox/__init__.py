"""Our own sandbox. `rules.py` says what a process may touch, and a back end for each system enforces that."""
