"""Starts this program again, and prepares its process when it runs as the single binary (see `packaging/`)."""

import fcntl
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from multica_local.config.bootloader import LAUNCHER_VARIABLE, before_bootloader

SIGINT_REPEAT_SECONDS = 0.2  # within which a second SIGINT is the same key press

_launched_from: str | None = None
_on_interrupt: Callable[..., None] = signal.default_int_handler


def own_command() -> list[str]:
    """Returns the command that starts this program again. `-P` keeps the working directory's modules out of it."""
    return [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "multica_local"]


def installed_command() -> list[str]:
    """Returns the command that starts whichever version is installed by then. `own_command` keeps to this one."""
    return [_launched_from] if _launched_from else own_command()


def init_frozen_process() -> None:
    """Restores the user's environment, locks the unpacked copy, and ties this process to the binary's launcher."""
    global _launched_from
    environ = before_bootloader(os.environ)
    launcher = environ.pop(LAUNCHER_VARIABLE, None)
    os.environ.clear()
    os.environ.update(environ)
    # No launcher removes a copy that is locked.
    fcntl.flock(os.open(os.path.dirname(sys.executable), os.O_RDONLY), fcntl.LOCK_SH)
    if launcher:
        pid, _, _launched_from = launcher.partition(" ")
        _ignore_repeated_sigint()
        threading.Thread(target=_die_with, args=(int(pid),), daemon=True).start()


def raise_on_interrupt() -> None:
    """Makes SIGINT raise `KeyboardInterrupt`, even if we were started with it ignored."""
    signal.signal(signal.SIGINT, _on_interrupt)


def _ignore_repeated_sigint() -> None:
    """Counts two quick SIGINTs as one, since Ctrl-C comes from the terminal and again from the launcher."""
    global _on_interrupt
    last = -SIGINT_REPEAT_SECONDS

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > SIGINT_REPEAT_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    _on_interrupt = interrupt


def _die_with(launcher: int) -> None:
    """Kills this process when the launcher dies, since the launcher cannot pass SIGKILL on."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # or we would get those that are held back
    with suppress(AttributeError, OSError):  # Linux alone can wait for it so
        select.select([os.pidfd_open(launcher)], [], [])
    while os.getppid() == launcher:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGKILL)
