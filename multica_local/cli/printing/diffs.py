"""Prints diffs."""

from collections.abc import Iterator

import click

from multica_local.cli.client import Json
from multica_local.cli.printing.tasks import changes
from multica_local.cli.printing.terminal import plain, say, table
from multica_local.model.diff_phrases import (
    MARKS,
    NOT_SHOWN,
    OBSTACLES,
    ORIGINS,
    TOOL_SETTINGS_HEADING,
    visible,
    without_crlf,
)
from multica_local.model.text import count

SIGNS = {"added": ("+", "green"), "removed": ("-", "red"), "context": (" ", None)}


def print_diff(diff: Json) -> None:
    _print_tool_settings(diff)
    _print_commits(diff)
    for file in diff["files"]:
        click.echo("\n".join(_lines(file)))
    _print_note(diff)
    _print_omissions(diff)


def print_files(diff: Json) -> None:
    _print_tool_settings(diff)
    _print_commits(diff)
    if diff["files"]:
        rows = ([file["change"], _size(file), _names(file) + _marks(file) + _states(file)] for file in diff["files"])
        table(["CHANGE", "LINES", "FILE"], rows, "")
        say(changes(diff["diffstat"]), bold=True)
    _print_note(diff)
    _print_omissions(diff)


def _print_tool_settings(diff: Json) -> None:
    """Lists the changed tool settings above a diff, in lines that `git apply` skips."""
    if names := diff.get("tool_settings"):
        say("\n".join([f"{TOOL_SETTINGS_HEADING}:", *(f"  {visible(name)}" for name in names), ""]), fg="yellow")


def _print_omissions(diff: Json) -> None:
    """Names the changes that are no part of the patch."""
    for group in diff["apart"]:
        say(f"\n{ORIGINS.get(group['origin'], group['origin'])}:", fg="yellow")
        for file in group["files"]:
            say(f"  {visible(_names(file))} ({file['change']}, {_size(file)})")
    if diff["not_shown"]:
        say(f"\n{NOT_SHOWN}:", fg="yellow")
    for each in diff["not_shown"]:
        say(f"  {visible(each['path'])} ({OBSTACLES.get(each['reason'], each['reason'])})")


def _marks(file: Json) -> str:
    return "".join(f" ({MARKS.get(mark, mark)})" for mark in file["marks"])


def _states(file: Json) -> str:
    return "".join(f" ({state})" for state in ("generated", "viewed") if file[state])


def _print_commits(diff: Json) -> None:
    """Lists a worktree's commits. `git apply` skips these lines."""
    if commits := diff.get("commits"):
        say(f"{count(len(commits), 'commit')}{', which a merge squashes' * diff['must_squash']}:", bold=True)
        for commit in commits:
            maker = "multica-local" if commit["ours"] else commit["author"]
            say(f"  {commit['id'][:12]} {commit['subject']} [{maker}{', without hooks' * commit['without_hooks']}]")
        say("")


def _print_note(diff: Json) -> None:
    if diff["note"]:
        say(diff["note"], dim=bool(diff["files"]), err=bool(diff["files"]))


def _size(file: Json) -> str:
    if file["hunks"] or not file["note"]:
        return f"+{file['added']} -{file['removed']}"
    return "binary" if file["binary"] else "large"


def _names(file: Json) -> str:
    return f"{file['old_path']} → {file['path']}" if file["old_path"] else str(file["path"])


def _lines(file: Json) -> Iterator[str]:
    """Formats a file's changes as `git diff` does."""
    if file["marks"]:  # above the heading, where `git apply` skips it
        yield click.style(f"# {visible(file['path'])}{_marks(file)}", fg="yellow")
    yield from (click.style(visible(line), bold=True) for line in _heading(file))
    if file["note"]:
        yield click.style(file["note"], dim=True)
    for hunk in file["hunks"]:
        yield click.style(plain(hunk["header"]), fg="cyan")
        texts = without_crlf([(line["text"], line["no_newline"]) for line in hunk["lines"]])
        for line, text in zip(hunk["lines"], texts, strict=True):
            sign, colour = SIGNS[line["kind"]]
            yield click.style(sign + visible(text), fg=colour)
            if line["no_newline"]:
                yield r"\ No newline at end of file"


def _heading(file: Json) -> Iterator[str]:
    old, new, old_mode, new_mode = file["old_path"] or file["path"], file["path"], file["old_mode"], file["new_mode"]
    yield f"diff --git a/{old} b/{new}"
    if file["change"] == "added":
        yield f"new file mode {new_mode}" if new_mode else "new file"
    elif file["change"] == "deleted":
        yield f"deleted file mode {old_mode}" if old_mode else "deleted file"
    elif old_mode and new_mode and old_mode != new_mode:
        yield from (f"old mode {old_mode}", f"new mode {new_mode}")
    if file["old_path"]:
        yield from (f"rename from {old}", f"rename to {new}")
    if file["hunks"]:
        yield "--- /dev/null" if file["change"] == "added" else f"--- a/{old}"
        yield "+++ /dev/null" if file["change"] == "deleted" else f"+++ b/{new}"
