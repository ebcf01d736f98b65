"""How each tool is launched, and its output as our messages. `tools/` has the tools; the rest is what they share."""
