"""The `task diff`, `task undo` and `task redo` commands."""

from multica_local.cli import params
from multica_local.cli.base import command, connect
from multica_local.cli.client import Json
from multica_local.cli.printing.diffs import print_diff, print_files
from multica_local.cli.printing.terminal import say, show, warn
from multica_local.model.text import count, first_few


@command()
@params.task_argument
@params.diff_options
def diff(task: str, path: str | None, stat: bool) -> None:
    """Show what one run changed, committed or not.

    Examples:
        multica-local task diff T-1
        multica-local task diff T-1 --path src/app.py
    """
    show(connect().get("tasks", task, "diff", path=path), print_files if stat else print_diff)


@command()
@params.task_argument
def undo(task: str) -> None:
    """Put back the files that a run changed in place. It refuses if one of them was edited since.

    Examples:
        multica-local task undo T-1
    """
    _restore(task, "undo", "redo")


@command()
@params.task_argument
def redo(task: str) -> None:
    """Bring back the changes of a run that was undone.

    Examples:
        multica-local task redo T-1
    """
    _restore(task, "redo", "undo")


def _restore(task: str, action: str, opposite: str) -> None:
    def for_people(done: Json) -> None:
        files = count(len(done["restored"]), "file")
        say(f"Restored {files}. To reverse that: multica-local task {opposite} {done['id']}")
        if done["left"]:
            warn([f"These are submodules or were not kept, and are as they were: {first_few(done['left'])}."])

    show(connect().post("tasks", task, action), for_people)


COMMANDS = (diff, undo, redo)
