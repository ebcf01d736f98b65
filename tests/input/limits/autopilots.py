import os

from multica_local.config.autopilots import Autopilot
from multica_local.model.globs import Globs
from multica_local.triggers import cron, webhook
from multica_local.triggers.watch import scanning
from multica_local.work import autopilots
from tests.input.limits.harness import Part, longest

(limit,) = PARTS = (Part("Autopilots"),)
AUTO = {"assignee": "a", "prompt": "Go."}
BUSY = {"provider": "command", "command": ["sleep", "600"]}


def with_webhook(lab, agent=None):
    lab.start(agent, autopilots={"auto": AUTO | {"webhook": True}})
    return lab.get("autopilots/auto")["webhook_url"].removeprefix(lab.url)


def fill(folder, count):
    """With links, which cost the disk least."""
    folder.mkdir()
    for number in range(count):
        if number % 500:
            os.link(f"{folder}/f{number - number % 500}", f"{folder}/f{number}")
        else:
            (folder / f"f{number}").touch()


@limit("A `title`", longest(Autopilot, "title"))
def _(lab, size):
    body = AUTO | {"name": "auto", "title": ("{{date}}" * (size // 8)).ljust(size, "x")}
    return (
        lab.start().takes("<= 400", "POST", "autopilots", body)
        and "MUL-1" in lab.post("autopilots/auto/trigger").values()
    )


@limit("A webhook's payload", webhook.MAX_PAYLOAD)
def _(lab, size):
    return lab.takes("256 KiB", "POST", with_webhook(lab), b'"' + b"`" * (size - 2) + b'"', status=413)


@limit("Its deliveries in a minute", webhook.MOST_A_MINUTE)
def _(lab, size):
    address = with_webhook(lab)
    lab.post("autopilots/auto/pause")
    return all(lab.takes("in a minute", "POST", address, {}, status=429) for _ in range(size))


@limit("Its deliveries that wait", webhook.MOST_WAITING)
def _(lab, size):
    address = with_webhook(lab, BUSY)
    lab.post("autopilots/auto/trigger")
    return all(lab.takes("already wait", "POST", address, {}, status=429) for _ in range(size))


@limit("The missed ticks that are recorded", cron.MOST_RECORDED)
def _(lab, size):
    """One more tick comes, which fires."""
    lab.suspend(3600 - lab.clock.now() % 3600 + 600)
    lab.start(autopilots={"auto": AUTO | {"cron": "@hourly", "timezone": "UTC"}}).advance(0)
    lab.down()
    lab.suspend((size + 1) * 3600)
    runs = lab.up().until(lab.runs)
    assert len(runs) == size + 1
    return "too many to list" not in str(runs)


@limit("The files and folders under a watch", scanning.MOST_ENTRIES)
def _(lab, size):
    fill(lab.folder / "tree", size - 1)
    tree = scanning.scan(str(lab.folder / "tree"), Globs(["**"]), str(lab.home.root))
    assert len(tree.stamps) == size - 1 or "over 200,000" in tree.problem
    return tree.problem is None


@limit("The changed paths in a prompt", autopilots.PATHS_LISTED)
def _(lab, size):
    (lab.folder / "p").mkdir()
    watch = AUTO | {"project": "p", "watch": "**", "debounce": 0}
    lab.start(projects={"p": {"path": str(lab.folder / "p")}}, autopilots={"auto": watch})
    lab.until(lambda: lab.get("autopilots/auto")["watching"])
    lab.down()
    fill(lab.folder / "p/new", size)
    lab.suspend(60)
    lab.up().until(lambda: lab.get("issues")["total"])
    prompt = lab.get("issues/MUL-1")["description"]
    assert prompt.count('"new/') == autopilots.PATHS_LISTED
    return "And 1 more." not in prompt
