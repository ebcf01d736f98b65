"""The parts of one run. `runtime/pipeline.py` puts them in order."""
