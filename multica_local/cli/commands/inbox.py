"""The `inbox` commands: list, read, archive and retry inbox items."""

import sys
from typing import Any

import click

from multica_local.cli import params
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.printing.questions import how_to_answer
from multica_local.cli.printing.status import print_finished
from multica_local.cli.printing.tasks import reviewed
from multica_local.cli.printing.terminal import more, say, show, warn
from multica_local.model.local_times import local_time, with_local_times
from multica_local.model.text import count, gist


@group()
def inbox() -> None:
    """See what needs you: questions, plans, work to review, failures, blocked agents, limits and paused autopilots.

    Examples:
        multica-local inbox list
        multica-local inbox retry-all
    """


chosen_items = params.combine_options(
    click.argument("ids", metavar="[ITEM]...", type=int, nargs=-1),
    click.option("--all", "everything", is_flag=True, help="Every item on the list."),
)


@inbox.command("list")
@click.option("--unread", is_flag=True, help="Only what you have not read.")
@click.option("--archived", is_flag=True, help="What was archived, by you or because it is out of date.")
@params.paged
def list_items(**query: Any) -> None:
    """List the inbox, newest first. Unread items have a star. Below it is what finished since you last looked.

    Examples:
        multica-local inbox list --unread
    """

    def for_people(found: Json) -> None:
        if not found["items"]:
            say("Nothing needs you.")
        for item in found["items"]:
            _print_item(item, _excerpt(item))
        more(len(found["items"]), query["offset"], found["total"])
        if not query["archived"]:
            print_finished(client, client.get("status"))

    client = connect()
    show(client.get("inbox", **query), for_people)


@inbox.command()
@chosen_items
def read(ids: tuple[int, ...], everything: bool) -> None:
    """Print items whole, and mark them as read. With --all it only marks them.

    Examples:
        multica-local inbox read 3
        multica-local inbox read --all
    """
    client = connect()
    marked = client.post("inbox", "read", body=_choice(ids, everything))
    if everything:
        return show(marked, f"Marked {count(marked['count'], 'item')} as read.")

    def for_people(items: Json) -> None:
        for item in items:
            _print_item(item, with_local_times(item["body"]))

    return show([client.get("inbox", "items", str(item_id)) for item_id in ids], for_people)


@inbox.command()
@chosen_items
def archive(ids: tuple[int, ...], everything: bool) -> None:
    """Take items off the list.

    Examples:
        multica-local inbox archive 3 4
        multica-local inbox archive --all
    """
    marked = connect().post("inbox", "archive", body=_choice(ids, everything))
    show(marked, f"Archived {count(marked['count'], 'item')}.")


@inbox.command("retry-all")
def retry_all() -> None:
    """Retry every failed task on the list, say after signing in again.

    Examples:
        multica-local inbox retry-all
    """
    done = connect().post("inbox", "retry-all")
    show(done, f"Queued {', '.join(task['id'] for task in done['tasks']) or 'nothing'}.")
    warn(done["refusals"])
    sys.exit(1 if done["refusals"] else 0)


def _choice(ids: tuple[int, ...], everything: bool) -> Json:
    if bool(ids) == everything:
        raise click.UsageError("Name some items by their numbers, or give --all.")
    return {"ids": None if everything else ids}


def _excerpt(item: Json) -> str:
    """Gives a question whole, and the first line of any other item. A failure also gets that of its error."""
    if item["question"] and item["kind"] != "plan":
        return str(item["body"])
    error = (item["error"] or "").strip().partition("\n")[0]
    return with_local_times(item["body"].partition("\n")[0]) + (f"\nError: {gist(error)}" if error else "")


def _print_item(item: Json, body: str) -> None:
    say(f"{' ' if item['read'] else '*'} {item['id']}  {local_time(item['created_at'])}  {item['title']}", bold=True)
    say("\n".join(f"    {line}" for line in body.splitlines()))
    for line in how_to_answer(item["question"], item["issue_id"]) if item["question"] else ():
        say(f"    {line}", dim=True)
    if work := reviewed(item):
        say(f"    {work}", dim=True)
