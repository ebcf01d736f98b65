"""Has this program run again after our death, where no later start of a server would clear up."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from multica_local.config.home import own_command

# However we end, the system closes the pipe. Until then the sweeper costs only a shell.
WAIT_AND_SWEEP = 'read _; [ -d "$0" ] && exec "$@"'


@contextmanager
def swept_afterwards(folder: str, *words: str) -> Iterator[None]:
    """If the folder outlasts the block or this process, our own command is run with these words."""
    argv = ["/bin/sh", "-c", WAIT_AND_SWEEP, folder, *own_command(), *words]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        yield
