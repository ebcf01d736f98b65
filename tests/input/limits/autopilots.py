"""The limits on autopilots and their triggers."""

import os

from multica_local.config.autopilots import Autopilot
from multica_local.model.globs import Globs
from multica_local.triggers import cron, webhook
from multica_local.triggers.watch import scanning
from multica_local.work import autopilots
from tests.input.limits.harness import LimitTable, longest

(limit,) = PARTS = (LimitTable("Autopilots"),)
AUTO = {"assignee": "a", "prompt": "Go."}
BUSY = {"provider": "command", "command": ["sleep", "600"]}


def with_webhook(server, agent=None):
    server.start(agent, autopilots={"auto": AUTO | {"webhook": True}})
    return server.get("autopilots/auto")["webhook_url"].removeprefix(server.url)


def fill(folder, count):
    """With links, which cost the disk least."""
    folder.mkdir()
    for number in range(count):
        if number % 500:
            os.link(f"{folder}/f{number - number % 500}", f"{folder}/f{number}")
        else:
            (folder / f"f{number}").touch()


@limit("A `title`", longest(Autopilot, "title"))
def _(server, size):
    body = AUTO | {"name": "auto", "title": ("{{date}}" * (size // 8)).ljust(size, "x")}
    return (
        server.start().takes("<= 400", "POST", "autopilots", body)
        and "MUL-1" in server.post("autopilots/auto/trigger").values()
    )


@limit("A webhook's payload", webhook.MAX_PAYLOAD)
def _(server, size):
    return server.takes("25 MiB", "POST", with_webhook(server), b'"' + b"`" * (size - 2) + b'"', status=413)


@limit("Its deliveries in a minute", webhook.MOST_A_MINUTE)
def _(server, size):
    address = with_webhook(server)
    server.post("autopilots/auto/pause")
    return all(server.takes("in a minute", "POST", address, {}, status=429) for _ in range(size))


@limit("Its deliveries that wait", webhook.MOST_WAITING)
def _(server, size):
    address = with_webhook(server, BUSY)
    server.post("autopilots/auto/trigger")
    return all(server.takes("already wait", "POST", address, {}, status=429) for _ in range(size))


@limit("The missed ticks that are recorded", cron.MOST_RECORDED)
def _(server, size):
    """One more tick comes, which fires."""
    server.suspend(3600 - server.clock.now() % 3600 + 600)
    server.start(autopilots={"auto": AUTO | {"cron": "@hourly", "timezone": "UTC"}}).advance(0)
    server.down()
    server.suspend((size + 1) * 3600)
    runs = server.up().until(server.runs)
    assert len(runs) == size + 1
    return "too many to list" not in str(runs)


@limit("The files and folders under a watch", scanning.MOST_ENTRIES)
def _(server, size):
    fill(server.folder / "tree", size - 1)
    tree = scanning.scan(str(server.folder / "tree"), Globs(["**"]), str(server.home.root))
    assert len(tree.stamps) == size - 1 or "over 200,000" in tree.problem
    return tree.problem is None


@limit("The changed paths in a prompt", autopilots.PATHS_LISTED)
def _(server, size):
    (server.folder / "p").mkdir()
    watch = AUTO | {"project": "p", "watch": "**", "debounce": 0}
    server.start(projects={"p": {"path": str(server.folder / "p")}}, autopilots={"auto": watch})
    server.until(lambda: server.get("autopilots/auto")["watching"])
    server.down()
    fill(server.folder / "p/new", size)
    server.suspend(60)
    server.up().until(lambda: server.get("issues")["total"])
    prompt = server.get("issues/MUL-1")["description"]
    assert prompt.count('"new/') == autopilots.PATHS_LISTED
    return "And 1 more." not in prompt
