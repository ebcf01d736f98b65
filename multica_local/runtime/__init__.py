"""Turns claimed tasks into processes, watches them, and leaves none behind."""
