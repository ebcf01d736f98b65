"""Follows a task to its end."""

from collections.abc import Callable, Iterator

from multica_local.cli.client import Client, Json

PAGE = 2000


def transcript(client: Client, task_id: str, since: int = 0) -> Iterator[Json]:
    while True:
        page = client.get("tasks", task_id, "messages", since=since, limit=PAGE)
        yield from page
        if len(page) < PAGE:
            return
        since = page[-1]["seq"]


def follow(
    client: Client,
    task: Json,
    on_message: Callable[[Json], None] | None = None,
    on_wait: Callable[[str], None] | None = None,
    since: int = 0,
) -> Json:
    """Follows the task, and returns it once it has finished.

    The stream opens before the first read, so nothing falls between them.
    """
    task_id, told = task["id"], None
    with client.events(task=task_id) as events:
        while True:
            task = client.get("tasks", task_id)
            if on_wait and task["waiting_reason"] not in (None, told):
                on_wait(told := task["waiting_reason"])
            for message in transcript(client, task_id, since) if on_message else ():
                since = _deliver(message, since, on_message)
            if task["completed_at"]:
                return task
            for event in events:
                if event["type"] != "messages":
                    break
                for message in event["messages"]:
                    since = _deliver(message, since, on_message)


def _deliver(message: Json, since: int, on_message: Callable[[Json], None] | None) -> int:
    if on_message and message["seq"] > since:
        on_message(message)
    return max(since, int(message["seq"]))
