"""REST, the event stream and MCP: a module per noun, each listed in `application.ENDPOINTS`.

A route is an async function under `@route("GET", "/api/...")` that takes `call: Call` first. Its `query`, `body` and
return types are its parsing and its OpenAPI entry, and its docstring is the summary. It writes by
`transactions.commit`, and refuses by raising one of `model/errors.py`. `runs=True` opens it to a run's token.
Each route needs a line in tests/bench/timed_calls.py.
"""
