"""Stand-ins for the programs on a test's PATH."""


def program(path, script=""):
    """Writes a shell script. It replaces a link, and never writes through one to the computer's own program."""
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)
