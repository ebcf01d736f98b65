"""What must be cleared out of a repository's data after our sandbox has worked in it."""

from multica_local.confinement.policy import Place
from multica_local.model.records import Placeholders
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access


def placeholders_for(sandbox: Sandbox, place: Place) -> Placeholders:
    repository = place.repository
    if repository is None or sandbox.rules.access(repository.common) is not Access.WRITE:
        return Placeholders()
    # This file would point git at another config. An empty placeholder for it breaks git, so none can guard it.
    pointer = repository.common / "commondir"
    return Placeholders(always=() if pointer.exists() else (str(pointer),))
