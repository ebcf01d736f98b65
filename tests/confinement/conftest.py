"""The files and programs that confined work is tried on."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import anyio
import pytest

from multica_local.process.temporary import remove_folder
from tests.confinement.world import World


@pytest.fixture
def make_world():
    """Not in pytest's folder, which only its own user can enter, and which leaves too little of a socket's path.

    Nor in /tmp, which a sandbox treats apart, and where no user's home is.
    """
    folder = Path(tempfile.mkdtemp(prefix="ml-", dir="/var/tmp")).resolve()
    folder.chmod(0o755)
    (root := folder / folder.name).mkdir()
    with ExitStack() as stack:
        stack.callback(anyio.run, remove_folder, str(folder))
        yield lambda tools=(): World(root, stack, tools)


@pytest.fixture
def world(make_world):
    return make_world()
