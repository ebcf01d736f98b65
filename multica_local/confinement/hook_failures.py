"""Notes the user's hooks that fail in the sandbox, and words what a run says of them."""

import shlex
from contextlib import suppress

from multica_local.confinement.refused_writes import SIGN
from multica_local.model.text import clip

UNCONFINED = "# unconfined"  # ends the line of a hook that the user wants run with all their rights
REFUSAL = "2"  # the exit code by which a hook blocks
MOST_READ, MOST_TOLD = 1 << 20, 10


def noting_script(program: str, notes: str) -> str:
    """Gives a script that runs the program, and notes its arguments, exit code and last errors if it fails."""
    return f"""#!/bin/sh
notes={shlex.quote(notes)}; errors=$(mktemp "$notes.XXXXXX") || exec {shlex.quote(program)} "$@"
{shlex.quote(program)} "$@" 2>"$errors"; code=$?
[ $code = 0 ] || [ $code -gt 128 ] || printf '%s\\0' "$*" $code "$(tail -c 300 "$errors")" >>"$notes"
cat "$errors" >&2; rm -f "$errors"; exit $code
"""


def remarks(notes: str) -> list[str]:
    """Gives one for each hook that failed. One that refuses on purpose, or prints no error, has not failed."""
    fields: list[str] = []
    with suppress(OSError), open(notes, errors="replace") as file:
        fields = file.read(MOST_READ).split("\0")
    failed = {
        line.partition(" -c ")[2] if line.startswith("/bin/") and " -c " in line else line: errors.strip()
        for line, code, errors in zip(fields[::3], fields[1::3], fields[2::3], strict=False)
        if errors.strip() and (code != REFUSAL or SIGN.search(errors))
    }
    return [
        f"Your hook `{clip(line, 200)}` failed in the sandbox, so it may have guarded nothing: "
        f"{errors.splitlines()[-1]}\nAdd what it writes to the project's `writable`, or end its line with "
        f"`{UNCONFINED}`."
        for line, errors in list(failed.items())[:MOST_TOLD]
    ]
