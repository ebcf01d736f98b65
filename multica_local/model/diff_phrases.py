"""What the CLI and the pages share in showing a diff. Phrases are by their names in the API."""

import re
from collections.abc import Sequence

MARKS = {
    "not_named": "named by none of the tool's edits",
    "after_heartbeat": "changed after the run was last seen",
    "edited_between_runs": "includes an edit made between runs",
}
ORIGINS = {
    "between_runs": "Not the runs' work: changed between runs",
    "commits": "Not the run's work: brought by commits from a remote, another branch or the stash",
}
OBSTACLES = {
    "ignored": "ignored by git",
    "outside_directory": "outside the run's directory",
    "other_repository": "in another repository",
    "permissions": "only its permissions",
}
NOT_SHOWN = "Also changed, but cannot be shown"
TOOL_SETTINGS_HEADING = "Read these first: they tell AI tools what they may do, and what to start"
# These would make code read otherwise than it runs, or two lines look alike.
UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


def visible(text: str) -> str:
    """Spells out the characters that would disguise a line or a file's name."""
    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text).replace("\n", r"\n")


def without_crlf(hunk: Sequence[tuple[str, bool]]) -> list[str]:
    """Gives the texts of a hunk's lines, each of which comes with its `no_newline`.

    Their CRs are dropped if every whole line has one. Where only some do, that may be the change.
    """
    ending = "\r" if all(no_newline or text.endswith("\r") for text, no_newline in hunk) else ""
    return [text if no_newline else text.removesuffix(ending) for text, no_newline in hunk]
