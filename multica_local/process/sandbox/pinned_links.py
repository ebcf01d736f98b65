"""Mounts symbolic links on themselves, after which no sandbox inside can remove or replace them. It stays light.

Bubblewrap cannot mount on a link, so this runs before it, in a namespace of its own. It needs Linux 5.12.
"""

import ctypes
import os
import struct

OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR = 428, 429, 442  # the same on every architecture that we run on
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x1000
OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH = 1, 4
# Read-only, nosuid and nodev. Bubblewrap would otherwise set these by path, which leads through the link, and fail.
ATTRIBUTES = struct.pack("QQQQ", 1 | 2 | 4, 0, 0, 0)


def pin(*links: str) -> None:
    """Pins those that it can. Any other is still put back when the work ends."""
    call, long = ctypes.CDLL(None).syscall, ctypes.c_long
    for link in map(os.fsencode, links):
        mount = long(call(long(OPEN_TREE), long(AT_FDCWD), link, long(OPEN_TREE_CLONE | AT_SYMLINK_NOFOLLOW)))
        if call(long(MOUNT_SETATTR), mount, b"", long(AT_EMPTY_PATH), ATTRIBUTES, long(len(ATTRIBUTES))) == 0:
            call(long(MOVE_MOUNT), mount, b"", long(AT_FDCWD), link, long(MOVE_MOUNT_F_EMPTY_PATH))
