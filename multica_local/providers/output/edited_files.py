"""Finds the files that a call of an editing tool names."""

import re
from collections.abc import Iterator

PATH_KEYS = ("path", "file_path", "filePath", "notebook_path")
NESTED_KEYS = ("changes", "locations", "patchText", "input")
PATCH_HEADING = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$")


def edited_files(arguments: object) -> Iterator[str]:
    """Gives the paths as the tool wrote them: absolute, or from the run's directory."""
    match arguments:
        case str():
            yield from PATCH_HEADING.findall(arguments)
        case list():
            for each in arguments:
                yield from edited_files(each)
        case dict():
            yield from (path for key in PATH_KEYS if isinstance(path := arguments.get(key), str))
            yield from edited_files([arguments[key] for key in NESTED_KEYS if key in arguments])
