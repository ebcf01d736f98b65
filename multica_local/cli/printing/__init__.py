"""Prints the API's answers in a terminal."""
