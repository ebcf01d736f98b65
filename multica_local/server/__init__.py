"""HTTP: each route parses a request, calls an operation and renders the result."""
