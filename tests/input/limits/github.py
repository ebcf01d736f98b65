"""The limits on what comes from GitHub."""

import anyio

from multica_local.github import client
from multica_local.model.github import LONGEST_BODY
from multica_local.server.api.github import ChosenItems, Push
from tests.input.limits.harness import LimitTable, longest, passes

(limit,) = PARTS = (LimitTable("GitHub"),)


def passes_on(server, route, body):
    """Whether the body got as far as the look for its issue."""
    status, answer = server.start().request("POST", f"issues/MUL-1/{route}", body)
    assert status == 404 or (status == 400 and "length <=" in answer["error"]), answer
    return status == 404


@limit("A pull request's title", longest(Push, "title"))
def _(server, size):
    return passes_on(server, "pr", {"title": "x" * size})


@limit("A pull request's body", LONGEST_BODY)
def _(server, size):
    return passes_on(server, "pr", {"body": "x" * size})


@limit("The items that are named to be sent", longest(ChosenItems, "items"))
def _(server, size):
    return passes_on(server, "github/send", {"items": [1] * size})


@limit("A list of comments or checks", client.PAGE * client.MOST_PAGES)
def _(server, size):
    """Without `gh`, which would be started for each page."""

    class Listing(client.Client):
        async def request(self, path, *flags):
            has_more = int(path.rpartition("=")[2]) * client.PAGE < size
            return client.Response(200, {"link": 'rel="next"'} if has_more else {}, b"[]")

    return passes("over 10,000 items", anyio.run, Listing(None, "host", "a/b", {}).pages, "issues/1/comments", list)
