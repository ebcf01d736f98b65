"""A check's result as the API shows it."""

from msgspec import Struct

from multica_local.model.enums import (
    CheckResult,
)
from multica_local.model.workspaces import Changeset


class Checked(Struct):
    """The last check, even if it is out of date."""

    result: CheckResult
    tree: str | None  # the id of the files that it ran on


def checked_view(changeset: Changeset | None) -> Checked | None:
    return Checked(changeset.check_result, changeset.checked_tree) if changeset and changeset.check_result else None
