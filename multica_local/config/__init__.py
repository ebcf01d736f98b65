"""The home folder, and `multica.toml` as typed records."""
