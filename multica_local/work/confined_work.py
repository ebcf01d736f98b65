"""Keeps what confined work has written from being run outside a sandbox."""

import os
from collections.abc import Mapping

from multica_local.confinement.policy import Place, path_without
from multica_local.store import confined_work
from multica_local.work.context import Context


def note_workspace(ctx: Context, workspace_id: int) -> None:
    """Records that a confined run is about to be able to write in the workspace."""
    confined_work.note(ctx.db, workspace_id)


def note_folders(ctx: Context, place: Place) -> None:
    """Records the folders that confined work in this place can write."""
    own = ctx.home.work if place.is_ours else place.directory
    granted = place.project.writable if place.project else ()
    confined_work.note_folders(ctx.db, map(os.path.realpath, (own, *granted)))


def outside_environment(ctx: Context) -> Mapping[str, str]:
    """The server's variables for a program that we start unconfined, such as git. No run can have written its PATH."""
    return {**ctx.environ, "PATH": path_without(ctx.environ, confined_work.folders(ctx.db))}
