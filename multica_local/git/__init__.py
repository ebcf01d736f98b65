"""Runs git commands and reads their output. Never called inside a transaction."""
