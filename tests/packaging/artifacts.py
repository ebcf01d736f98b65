"""What `scripts/build-packages` leaves for the tests."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = ROOT / f"dist/multica-local-{os.uname().sysname.lower()}-{os.uname().machine}"
INSTALLS = ROOT / "build/installs"


def built(path):
    if not path.exists():
        pytest.skip(f"There is no {path.relative_to(ROOT)}. Make it with: scripts/build-packages")
    return path
