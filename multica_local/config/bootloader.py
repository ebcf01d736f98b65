"""What the binary's launcher and the program both know. The launcher imports nothing else of ours."""

import sys
from collections.abc import Mapping

LAUNCHER_VARIABLE = "_MULTICA_LOCAL_LAUNCHER"  # the id of the process that the user started, a space, and its file


def before_bootloader(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment as it was before PyInstaller's bootloader changed it.

    The bootloader points variables at our own libraries, which would break other programs.
    """
    original = {name: value for name, value in environ.items() if not name.startswith("_PYI_")}
    if "_PYI_ARCHIVE_FILE" in environ and sys.platform != "darwin":
        original.pop("LD_LIBRARY_PATH", None)
        if "LD_LIBRARY_PATH_ORIG" in original:
            original["LD_LIBRARY_PATH"] = original.pop("LD_LIBRARY_PATH_ORIG")
    return original
