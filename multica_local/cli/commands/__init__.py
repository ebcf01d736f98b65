"""A module for each name in `main.COMMANDS`. It holds a command or a group of that name, and no rules.

A command has `Examples:` in its docstring, calls a route through `connect()`, and prints with `show`, which also serves
`--output json`. After adding one, run scripts/write-references and give it a line in tests/bench/timed_calls.py.
"""
