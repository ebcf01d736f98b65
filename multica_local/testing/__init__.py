"""Runs the real engine and real tools offline, with stand-ins for the model and for time.

`scenarios/` and `plugin.py` drive `trials/`. A trial, like the demo, runs one of `servers.py` in a
`temp_environment.py`. For a real tool, `tool_configs/` points it at `model_server/`.
"""
