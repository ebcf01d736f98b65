"""Trials that are written as TOML files."""
