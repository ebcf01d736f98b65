"""The `issue comment` commands."""

from typing import IO

import click

from multica_local.cli import attachments as attached
from multica_local.cli import params, user_input
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import say, show
from multica_local.model.local_times import local_time, with_local_times


@group()
def comment() -> None:
    """Read and write an issue's comments.

    Examples:
        multica-local issue comment add MUL-1 "Also cover timeouts."
        multica-local issue comment list MUL-1
    """


@comment.command()
@params.issue_argument
@click.argument("words", metavar="[TEXT]", required=False)
@params.text_options("content", "The same as TEXT.")
@click.option("--parent", type=int, metavar="COMMENT", help="The comment that it replies to.")
@click.option("--now", is_flag=True, help="If the agent is running, it gets this at its next step.")
@attached.option
def add(
    issue: str,
    attachments: tuple[str, ...],
    words: str | None,
    text: str | None,
    file: IO[bytes] | None,
    stdin: bool,
    parent: int | None,
    now: bool,
) -> None:
    """Comment on an issue. That wakes its assignee, in the same session, unless the text starts with /note.

    Examples:
        multica-local issue comment add MUL-1 "Also cover timeouts."
        multica-local issue comment add MUL-1 --now "Leave the database alone."
        pytest 2>&1 | multica-local issue comment add MUL-1 --content-stdin
    """
    content = user_input.text_from(text, file, stdin)
    if (words is None) == (content is None) and (words is not None or not attachments):
        raise click.UsageError("Give the comment's text once: as TEXT, or with one of the --content options.")
    files = attached.upload(connect(), attachments)
    body = {"content": words or content or "", "parent_id": parent, "attachments": files, "now": now}
    posted = connect().post("issues", issue, "comments", body=body)
    effect = "is on its way to the running" if posted["waiting"] else "woke"
    show(posted, f"Posted comment {posted['id']}. It {effect} {', '.join(posted['woke']) or 'nobody'}.")


@comment.command("list")
@params.issue_argument
def list_comments(issue: str) -> None:
    """List an issue's comments, oldest first.

    Examples:
        multica-local issue comment list MUL-1
    """
    show(connect().get("issues", issue, "comments"), print_comments)


def print_comments(thread: list[Json]) -> None:
    if not thread:
        say("No comments.")
    for posted in thread:
        reply = f", replying to {posted['parent_id']}" if posted["parent_id"] else ""
        delivery = ", waiting to be delivered" if posted["waiting"] else ""
        delivery += f", delivered to {posted['delivered_to']}" if posted["delivered_to"] else ""
        say(
            f"{posted['author']}, {local_time(posted['created_at'])} (comment {posted['id']}{reply}{delivery})",
            bold=True,
        )
        files = [f"Attached: {attached.in_words(posted['attachments'])}"] if posted["attachments"] else []
        content = with_local_times(posted["content"]) if posted["author_type"] == "system" else posted["content"]
        say("".join(f"  {line}\n" for line in (*content.splitlines(), *files)))
