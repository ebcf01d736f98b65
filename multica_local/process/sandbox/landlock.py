"""Closes Linux's abstract sockets, such as X11's and some of D-Bus's. They have no path for a mount to cover."""

import os
import struct
import sys
from collections.abc import Callable
from functools import cache

CREATE_RULESET, RESTRICT_SELF = 444, 446  # the same on every architecture that we run on
ASK_VERSION, SET_NO_NEW_PRIVS = 1, 38
FIRST_WITH_SCOPES = 6  # Linux 6.12
# No rule for files, which would forbid bubblewrap its mounts. None for the network. One scope: abstract sockets.
RULESET = struct.pack("QQQ", 0, 0, 1)


@cache
def abstract_socket_guard() -> Callable[[], None] | None:
    """What a child calls so that it reaches only its own abstract sockets. None if the kernel cannot do that."""
    if sys.platform != "linux":
        return None
    import ctypes  # only once a sandbox is in use

    libc, long = ctypes.CDLL(None, use_errno=True), ctypes.c_long
    if libc.syscall(long(CREATE_RULESET), None, long(0), long(ASK_VERSION)) < FIRST_WITH_SCOPES:
        return None

    def guard() -> None:
        ruleset = libc.syscall(long(CREATE_RULESET), RULESET, long(len(RULESET)), long(0))
        libc.prctl(SET_NO_NEW_PRIVS, long(1), long(0), long(0), long(0))
        if libc.syscall(long(RESTRICT_SELF), long(ruleset), long(0)):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    return guard
