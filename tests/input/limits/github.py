"""The limits on what comes from GitHub."""

from multica_local.model.github import LONGEST_BODY
from multica_local.server.api.github import ChosenItems, Push
from tests.input.limits.harness import LimitTable, longest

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
