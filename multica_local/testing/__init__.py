"""Runs the real engine and real tools offline, with stand-ins for the model and for time.

`scenarios/` and `plugin.py` drive `trials/`. A trial, like the demo, puts one of `servers.py` on temporary
`grounds.py`. For a real tool, `pointing/` leads it to `model_server/`.
"""
