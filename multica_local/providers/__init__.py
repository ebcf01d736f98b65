"""Launches each tool, and reads its output as our messages. `tools/` has the tools, and the rest is shared."""
