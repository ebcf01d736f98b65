"""A takeover's sandbox shares the person's terminal, and must not type in it."""

import os
import subprocess
import sys

import pytest

from multica_local.config.executable import own_command

# The filter answers before the kernel looks at the file, so a pipe shows it whatever the kernel allows on a terminal.
TRY = """import errno, fcntl, termios
for request in (termios.TIOCSTI, termios.TIOCGWINSZ):
    try: fcntl.ioctl(1, request, bytes(8))
    except OSError as error: print(errno.errorcode[error.errno])"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has such a takeover.")
def test_only_typing_is_refused():
    def errors(*prefix):
        return subprocess.check_output([*prefix, sys.executable, "-c", TRY], text=True, env=os.environ).split()

    assert errors() == ["ENOTTY", "ENOTTY"]
    assert errors(*own_command(), "_in_terminal") == ["EPERM", "ENOTTY"]
