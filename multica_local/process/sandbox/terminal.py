"""Starts a sandbox that shares a person's terminal. No process in it can type there, for their shell to run later."""

import ctypes
import os
import struct
import termios
from typing import NoReturn

from multica_local.process.sandbox import landlock

SET_SECCOMP, FILTER = 22, 2
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL_NUMBER, SECOND_ARGUMENT = 0, 24  # offsets; the latter is of the low half, which is all that `ioctl` reads
ALLOW, REFUSE = 0x7FFF0000, 0x00050001
IOCTL = (16, 29, 54, 0x40000202)  # on x86-64, on ARM64, on their 32-bit forms, and on x32
TYPING = (termios.TIOCSTI, 0x541C)  # the second pastes on a text console


def become(*argv: str) -> NoReturn:
    """Replaces this process with a sandbox's command line."""
    steps = [(LOAD, 0, 0, CALL_NUMBER), *_allow_unless(IOCTL), (LOAD, 0, 0, SECOND_ARGUMENT), *_allow_unless(TYPING)]
    steps.append((RETURN, 0, 0, REFUSE))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc, long = ctypes.CDLL(None, use_errno=True), ctypes.c_long
    libc.prctl(landlock.SET_NO_NEW_PRIVS, long(1), long(0), long(0), long(0))
    if libc.prctl(SET_SECCOMP, long(FILTER), program, long(0), long(0)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if guard := landlock.abstract_socket_guard():
        guard()
    os.execv(argv[0], argv)


def _allow_unless(values: tuple[int, ...]) -> list[tuple[int, int, int, int]]:
    """The filter's steps that allow a call, unless the word just loaded is one of these."""
    jumps = [(JUMP_IF_EQUAL, len(values) - index, 0, value) for index, value in enumerate(values)]
    return [*jumps, (RETURN, 0, 0, ALLOW)]
