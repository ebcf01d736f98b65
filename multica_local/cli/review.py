"""The commands of `issue` and `task` that review work."""

import sys
from collections.abc import Callable

import click

from multica_local.cli import params
from multica_local.cli.base import command, connect
from multica_local.cli.client import Json
from multica_local.cli.diffs import print_diff, print_files
from multica_local.cli.terminal import confirm, say, show, table, warn
from multica_local.model.text import count, first_few

issue_argument = click.argument("issue", type=params.ISSUE)
task_argument = click.argument("task", type=params.TASK)


def diff_options(function: Callable[..., None]) -> Callable[..., None]:
    function = click.option("--stat", is_flag=True, help="Only list the files.")(function)
    return click.option("--path", help="Only this file, named from the top of the repository.")(function)


@command("diff")
@issue_argument
@diff_options
def issue_diff(issue: str, path: str | None, stat: bool) -> None:
    """Show all that an issue has changed.

    Examples:
        multica-local issue diff MUL-1
        multica-local issue diff MUL-1 --stat
    """
    show(connect().get("issues", issue, "diff", path=path), print_files if stat else print_diff)


@command("diff")
@task_argument
@diff_options
def task_diff(task: str, path: str | None, stat: bool) -> None:
    """Show what one run changed, committed or not.

    Examples:
        multica-local task diff T-1
        multica-local task diff T-1 --path src/app.py
    """
    show(connect().get("tasks", task, "diff", path=path), print_files if stat else print_diff)


@command()
@issue_argument
@click.argument("summary", required=False)
@click.option(
    "--line", "lines", nargs=2, multiple=True, metavar="PATH:LINE TEXT", help="A comment on a line. Repeatable."
)
def review(issue: str, summary: str | None, lines: tuple[tuple[str, str], ...]) -> None:
    """Send comments on lines to the agent, as one follow-up.

    Examples:
        multica-local issue review MUL-1 "Nearly there." --line src/app.py:40 "This can be None."
    """
    comments = []
    for place, text in lines:
        path, _, line = place.rpartition(":")
        if not (path and line.isdecimal()):
            raise click.UsageError(f"--line: {place!r} names no line. Write it like src/app.py:40.")
        comments.append({"path": path, "line": int(line), "text": text})
    posted = connect().post("issues", issue, "review", body={"summary": summary, "comments": comments})
    show(posted, f"Sent to {', '.join(posted['woke'])}." if posted["woke"] else "Posted. It woke nobody.")


@command()
@issue_argument
@click.option("--squash", is_flag=True, help="As one commit.")
def merge(issue: str, squash: bool) -> None:
    """Merge an issue's worktree into the branch it came from, remove it, and mark the issue done.

    Your uncommitted changes are never touched. On a conflict nothing changes.

    Examples:
        multica-local issue merge MUL-1
        multica-local issue merge MUL-1 --squash
    """
    merged = connect().post("issues", issue, "merge", body={"squash": squash})
    show(merged, f"{merged['id']} is done. {merged['news']}")


@command()
@issue_argument
def resolve(issue: str) -> None:
    """Ask the assignee to resolve the conflict that stops a merge.

    Examples:
        multica-local issue resolve MUL-1
    """
    task = connect().post("issues", issue, "resolve")
    show(task, f"Queued {task['id']} for {task['agent']}. To watch it: multica-local task logs -f {task['id']}")


@command()
@issue_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def discard(issue: str, yes: bool) -> None:
    """Remove an issue's worktrees, and cancel it. A branch that holds work stays. It works on a deleted issue too.

    Examples:
        multica-local issue discard MUL-1
    """
    confirm(f"Discard the work of {issue}?", yes)
    found = connect().post("issues", issue, "discard")
    show(found, "\n".join(found["news"]))


@command()
def worktrees() -> None:
    """List the worktrees that are still there, with those that reruns and deleted issues have left.

    Examples:
        multica-local issue worktrees
    """

    def for_people(found: list[Json]) -> None:
        rows = (
            [row["issue_id"], row["state"], row["branch"], row["path"], row["title"] or "(deleted)"] for row in found
        )
        table(["ISSUE", "STATE", "BRANCH", "FOLDER", "TITLE"], rows, "No worktrees.")

    show(connect().get("worktrees"), for_people)


@command()
@issue_argument
def pr(issue: str) -> None:
    """Push an issue's branch, and open a pull request with `gh`. Run it again to push later work.

    Examples:
        multica-local issue pr MUL-1
    """
    found = connect().post("issues", issue, "pr")
    show(found, found["worktree"]["pull_request"])


@command()
@task_argument
def undo(task: str) -> None:
    """Put back the files that a run changed in place. It refuses if one of them was edited since.

    Examples:
        multica-local task undo T-1
    """
    _restore(task, "undo", "redo")


@command()
@task_argument
def redo(task: str) -> None:
    """Bring back the changes of a run that was undone.

    Examples:
        multica-local task redo T-1
    """
    _restore(task, "redo", "undo")


@command()
@task_argument
@click.option("--release", is_flag=True, help="Only free the directory of a takeover that was begun through the API.")
def takeover(task: str, release: bool) -> None:
    """Stop a task if it runs, and go on with its session in the tool's own interface.

    No other run starts in its directory until you leave. Off a terminal, it only prints the tool's command.

    Examples:
        multica-local task takeover T-1
    """
    from multica_local.cli.takeover import take_over

    client = connect()
    if release:
        client.call("DELETE", "tasks", task, "takeover")
        return show({"released": task}, "Its directory is free.")
    sys.exit(take_over(client, task))


def _restore(task: str, action: str, opposite: str) -> None:
    def for_people(done: Json) -> None:
        files = count(len(done["restored"]), "file")
        say(f"Restored {files}. To reverse that: multica-local task {opposite} {done['id']}")
        if done["left"]:
            warn([f"These are submodules or were not kept, and are as they were: {first_few(done['left'])}."])

    show(connect().post("tasks", task, action), for_people)


OF_ISSUE = (issue_diff, review, merge, resolve, discard, worktrees, pr)
OF_TASK = (task_diff, undo, redo, takeover)
