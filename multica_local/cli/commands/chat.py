"""The `chat` command: a conversation with an agent in the terminal."""

import select
import sys
from collections.abc import Iterator
from contextlib import suppress

import click

from multica_local.cli import attachments as attached
from multica_local.cli import params, user_input
from multica_local.cli.background_server import connect_or_start
from multica_local.cli.base import command, connect, wants_json
from multica_local.cli.client import Client, Json, NoServer
from multica_local.cli.follow_task import follow
from multica_local.cli.printing.questions import print_question
from multica_local.cli.printing.tasks import print_ending, print_message, print_wait
from multica_local.cli.printing.terminal import is_interactive, say, show, table, warn
from multica_local.config.executable import raise_on_interrupt
from multica_local.model.errors import Problem
from multica_local.model.local_times import local_time

RECALLED = 6
LEAVING = ("/exit", "/quit")


@command()
@click.argument("agent", type=params.AGENT, required=False)
@click.option("--message", "-m", help="Send this, print the answer, and leave.")
@click.option("--new", is_flag=True, help="Start a new chat, and do not go on with the last one here.")
@click.option("--resume", metavar="CHAT", help="Go on with this chat, such as C-1.")
@click.option("--list", "listing", is_flag=True, help="List the chats.")
@click.option("--dir", "directory", type=params.PATH, help="Where the agent works. [this git repository]")
@click.option("--no-dir", is_flag=True, help="Let it work in an empty directory of its own.")
@attached.option
def chat(
    agent: str | None,
    message: str | None,
    new: bool,
    resume: str | None,
    listing: bool,
    directory: str | None,
    no_dir: bool,
    attachments: tuple[str, ...],
) -> None:
    """Talk to an agent. It goes on with your last chat with that agent in this repository.

    Ctrl-C stops an answer, and Ctrl-D leaves. A line that ends in a backslash goes on in the next.

    Examples:
        multica-local chat claude
        multica-local chat claude --new -m "How does login work here?"
    """
    if listing:
        return show(connect().get("chats", agent=agent), _print_chats)
    if directory and no_dir:
        raise click.UsageError("--no-dir cannot go with --dir. Keep one.")
    client = connect_or_start()
    place = None if no_dir else user_input.absolute(directory) if directory else user_input.repository_here()
    found = client.get("chats", resume) if resume else _find_or_create(client, agent, place, new)
    files = attached.upload(client, attachments)  # for the first message
    raise_on_interrupt()
    if message is None and is_interactive():
        return _chat_loop(client, found, files)
    task = _turn(client, found, user_input.text_from(message, None, stdin=message is None) or "", files)
    show(task, lambda _: None)
    sys.exit(0 if task["status"] == "completed" else 1)


def _find_or_create(client: Client, agent: str | None, directory: str | None, new: bool) -> Json:
    plan = client.post("preview", body={"title": "Chat", "assignee": agent, "directory": directory, "plan": False})
    warn(plan["notices"])
    earlier = [] if new else client.get("chats", agent=plan["agent"], limit=1000)["chats"]
    last = next((found for found in earlier if found["directory"] == plan["directory"]), None)
    return last or client.post("chats", body={"agent": plan["agent"], "directory": directory})


def _chat_loop(client: Client, found: Json, files: list[int]) -> None:
    where = f" in {found['directory']}" if found["directory"] else ""
    say(f"Chat {found['id']} with {found['agent']}{where}. Ctrl-D leaves.", bold=True)
    for said in client.get("chats", found["id"], "messages")[-RECALLED:]:
        say(f"\n{'> ' if said['author_type'] == 'person' else ''}{said['content']}", dim=True)
    if found["active_task_id"]:
        _answer(client, found, client.get("tasks", found["active_task_id"]))
    for text in _read_messages():
        try:
            _turn(client, found, text, files)
            files = []
        except NoServer:
            raise
        except Problem as problem:
            say(problem, fg="red")
    say(f"\nTo go on later: multica-local chat --resume {found['id']}", dim=True)


def _read_messages() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  Its import gives `input` editing and history.
    lines: list[str] = []
    while True:
        try:
            lines.append(input("  " if lines else "\n> "))
        except KeyboardInterrupt:
            lines.clear()
            continue
        except EOFError:
            return
        if select.select([sys.stdin], [], [], 0.02)[0]:  # more of a paste is waiting
            continue
        if lines[-1].endswith("\\"):
            lines[-1] = lines[-1][:-1]
            continue
        text, lines = "\n".join(lines).strip(), []
        if text in LEAVING:
            return
        if text:
            yield text


def _turn(client: Client, found: Json, text: str, files: list[int]) -> Json:
    sent = client.post("chats", found["id"], "messages", body={"content": text, "attachments": files})
    return _answer(client, found, sent["task"])


def _answer(client: Client, found: Json, task: Json) -> Json:
    """Follows a turn through its retries."""
    shown: list[str] = []

    def on_message(message: Json) -> None:
        shown.append(message["type"])
        print_message(message)

    try:
        while True:
            task = follow(client, task) if wants_json() else follow(client, task, on_message, print_wait)
            following = task["status"] == "failed" and client.get("chats", found["id"])["active_task_id"]
            if not following:
                break
            task = client.get("tasks", following)
    except KeyboardInterrupt:
        while active := client.get("chats", found["id"])["active_task_id"]:
            task = client.post("tasks", active, "cancel")
    if task["status"] != "completed" and not wants_json():
        print_ending(task)
    elif "text" not in shown and not wants_json():
        say(task["output"])
    for question in () if wants_json() else client.get("chats", found["id"])["questions"]:
        print_question(question, None)
    return task


def _print_chats(found: Json) -> None:
    rows = (
        [row["id"], row["agent"], local_time(row["updated_at"]), row["directory"], row["title"]]
        for row in found["chats"]
    )
    table(["CHAT", "AGENT", "LAST", "DIRECTORY", "ABOUT"], rows, "No chats. `chat AGENT` starts one.")
