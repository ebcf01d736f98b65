"""One run, from its claim to its outcome. `runner.py` tells it in order."""
