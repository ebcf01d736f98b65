"""Measures agents on a project's own history: finds cases, makes their repositories, and grades the work."""
