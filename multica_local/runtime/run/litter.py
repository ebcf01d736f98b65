"""Removes what a sandbox leaves lying about, once no run needs it."""

import os
import stat
from collections import Counter, defaultdict
from contextlib import suppress

from msgspec.structs import replace

from multica_local.model.records import Litter

# A sandbox fails to start a command if a placeholder goes just then, and a repository's runs share those in its data.
_runs = Counter[str]()
_shared = defaultdict[str, set[str]](set)


def expect(litter: Litter) -> Litter:
    """With what other runs in its repository have put there, since it may be the last of them to end."""
    if litter.repository is None:
        return litter
    _runs[litter.repository] += 1
    _shared[litter.repository].update(litter.shared)
    return replace(litter, shared=tuple(sorted(_shared[litter.repository])))


def release(litter: Litter) -> None:
    if litter.repository:
        _runs[litter.repository] -= 1
        litter = replace(litter, shared=() if _runs[litter.repository] else tuple(_shared.pop(litter.repository)))
    remove(litter)


def remove(litter: Litter) -> None:
    for path in litter.always:
        with suppress(OSError):
            os.unlink(path)
    for path in sorted((*litter.if_empty, *litter.shared), key=len, reverse=True):
        with suppress(OSError):
            found = os.lstat(path)
            if stat.S_ISDIR(found.st_mode):
                os.rmdir(path)
            elif stat.S_ISREG(found.st_mode) and found.st_size == 0:
                os.unlink(path)
