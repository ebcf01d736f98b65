"""Maintains a home: its lock, backups, the service, clearing out, and keeping the computer awake."""
