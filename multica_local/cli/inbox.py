from typing import Any

from multica_local.cli import params
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.printing import local_time
from multica_local.cli.terminal import more, say, show


@group()
def inbox() -> None:
    """See what needs you: tasks that failed for good, and agents that are blocked.

    Examples:
        multica-local inbox list
    """


@inbox.command("list")
@params.paged
def list_items(**query: Any) -> None:
    """List the inbox, newest first.

    Examples:
        multica-local inbox list
    """

    def for_people(found: Json) -> None:
        if not found["items"]:
            say("Nothing needs you.")
        for item in found["items"]:
            say(f"{local_time(item['created_at'])}  {item['title']}", bold=True)
            say("  " + item["body"].partition("\n")[0])
        more(len(found["items"]), query["offset"], found["total"])

    show(connect().get("inbox", **query), for_people)
