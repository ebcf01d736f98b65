"""A file per tool: its command line, and its output as our messages."""
