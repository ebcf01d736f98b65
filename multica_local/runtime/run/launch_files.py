"""Writes the folders, files and links that a provider's launch asks for."""

import os
from contextlib import suppress

from multica_local.config.atomic_files import write_anew
from multica_local.providers.base import Launch


def write_files(launch: Launch) -> None:
    write_anew(launch.folders, launch.files)
    for path, target in launch.links.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):
            os.unlink(path)
        os.symlink(target, path)
