"""Removes the empty files and folders that a sandbox made, once no run needs them."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from multica_local.confinement import placeholders as on_disk
from multica_local.model.records import Placeholders

# A sandbox fails to start a command if a placeholder goes just then, and a repository's runs share those in its data.
_runs = Counter[str]()
_shared = defaultdict[str, set[str]](set)


def expect(placeholders: Placeholders) -> Placeholders:
    """Adds those of the other runs in its repository, since this run may be the last of them to end."""
    on_disk.hold(placeholders)
    if placeholders.repository is None:
        return placeholders
    _runs[placeholders.repository] += 1
    _shared[placeholders.repository].update(placeholders.shared)
    return replace(placeholders, shared=tuple(sorted(_shared[placeholders.repository])))


def release(placeholders: Placeholders) -> list[str]:
    if placeholders.repository:
        _runs[placeholders.repository] -= 1
        placeholders = replace(
            placeholders, shared=() if _runs[placeholders.repository] else tuple(_shared.pop(placeholders.repository))
        )
    return on_disk.release(placeholders)
