"""Rows as the API shows them, with a module for each kind of row."""
