"""Pauses the garbage collector while modules load."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Turns garbage collection off for the block, and exempts what the block created from later collections.

    Modules live for ever, and searching them for garbage takes a seventh of a short command.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
