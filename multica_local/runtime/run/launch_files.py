"""Writes the folders, files and links that a provider's launch asks for."""

import os
from contextlib import suppress

from multica_local.providers.base import Launch


def write_files(launch: Launch) -> None:
    for folder in launch.folders:
        os.makedirs(folder, exist_ok=True)
    for path in (*launch.files, *launch.links):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):  # or we might write through a link that an earlier run left
            os.unlink(path)
    for path, text in launch.files.items():
        with open(path, "xb") as file:
            file.write(text.encode(errors="surrogateescape"))
    for path, target in launch.links.items():
        os.symlink(target, path)
