"""Labels, as people type them."""

from collections.abc import Sequence

from multica_local.model.errors import Invalid, quote

LONGEST, MOST = 50, 100  # as on GitHub, so that any issue can be imported


def parse_labels(typed: str | Sequence[str] | None, field: str = "labels") -> dict[str, str]:
    """Gives each label by its name without case. Commas separate labels, and spaces around one are dropped."""
    parts = (typed if isinstance(typed, str) else ",".join(typed or ())).split(",")
    found: dict[str, str] = {}
    for name in filter(None, (" ".join(part.split()) for part in parts)):
        if len(name) > LONGEST:
            raise Invalid.at(field, f"{quote(name)} is over {LONGEST} characters.", hint="Put commas between labels.")
        if any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
            raise Invalid.at(field, f"{quote(name)} has a control character.", hint="Leave it out.")
        found.setdefault(name.casefold(), name)
    return found
