"""A module for each name in `main.COMMANDS`. It holds a command or a group of that name, and no rules."""
