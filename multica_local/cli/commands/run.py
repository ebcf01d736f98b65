"""The `run` command, which creates an issue and follows its work to the end."""

import shlex
import signal
import sys

import click

from multica_local.cli import attachments as attached
from multica_local.cli import params, user_input
from multica_local.cli.background_server import connect_or_start
from multica_local.cli.base import command, connect, wants_json
from multica_local.cli.client import Client, Json
from multica_local.cli.follow_task import follow
from multica_local.cli.printing.questions import print_question
from multica_local.cli.printing.tasks import print_ending, print_message, print_wait, verdict
from multica_local.cli.printing.terminal import say, show, warn
from multica_local.config.executable import raise_on_interrupt

TITLE_LENGTH = 100


@command()
@click.argument("prompt")
@click.option("--agent", type=params.ASSIGNEE, help="Who does it. [the first agent]")
@click.option("--dir", "directory", type=params.PATH, help="Where. [this git repository, else here]")
@params.project_option
@params.mode_option
@params.plan_option
@params.reviewer_option
@attached.option
@click.option("--dry-run", is_flag=True, help="Print the command line and the prompt, and start nothing.")
def run(
    prompt: str,
    agent: str | None,
    directory: str | None,
    project: str | None,
    worktree: bool | None,
    plan: bool | None,
    reviewer: str | None,
    attachments: tuple[str, ...],
    dry_run: bool,
) -> None:
    """Hand PROMPT to an agent as a new issue, and watch the work. With - it is read from standard input.

    It starts the server if need be. Ctrl-C cancels the run; closing the terminal does not.
    A PROMPT that starts with a /command of yours or the project's runs that command.

    Examples:
        multica-local run "fix the failing test"
        multica-local run --agent codex - < notes.md
        multica-local run --dry-run "fix the failing test"
    """
    text = (user_input.text_from(None, None, stdin=True) if prompt == "-" else prompt) or ""
    if not text.strip():
        raise click.UsageError("PROMPT is empty. Say what the agent should do.")
    if directory or not project:
        directory = user_input.absolute(directory or user_input.repository_here() or ".")
    new = {
        **_title_and_description(text.strip()),
        "typed_by_person": True,
        "assignee": agent,
        "directory": directory,
        "project": project,
        "mode": user_input.mode_of(worktree),
        "plan": plan,
        "reviewer": reviewer,
    }
    if dry_run:
        return show(connect(or_offline=True).post("preview", body=new), _print_preview)
    client = connect_or_start()
    preview = client.post("preview", body=new)
    say(_heading(preview), bold=True, err=wants_json())
    warn(preview["notices"])
    task = _carry_out(
        client, new | {"assignee": agent or preview["agent"], "attachments": attached.upload(client, attachments)}
    )
    show(task, lambda task: _print_next_steps(client.get("issues", task["issue_id"]), task))
    sys.exit(0 if task["status"] == "completed" else 1)


def _title_and_description(text: str) -> dict[str, str]:
    line = text.splitlines()[0]
    title = line if len(line) <= TITLE_LENGTH else line[: TITLE_LENGTH - 1] + "…"
    return {"title": title, "description": "" if " ".join(title.split()) == text else text}


def _carry_out(client: Client, new: Json) -> Json:
    raise_on_interrupt()
    # Ctrl-C is held back until we know which issue it is to cancel.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    issue_id = client.post("issues", body=new)["id"]
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        return _follow_tasks(client, issue_id)
    except KeyboardInterrupt:
        while active := [task for task in client.get("issues", issue_id, "task-runs") if not task["completed_at"]]:
            client.post("tasks", active[0]["id"], "cancel")
        task = client.get("issues", issue_id, "task-runs")[-1]
        if not wants_json():
            print_ending(task)
        return task


def _follow_tasks(client: Client, issue_id: str) -> Json:
    task = client.get("issues", issue_id, "task-runs")[0]
    followed = set()
    while True:
        followed.add(task["id"])
        if wants_json():
            task = follow(client, task)
        else:
            attempt = f", attempt {task['attempt']} of {task['max_attempts']}" if task["parent_task_id"] else ""
            say(f"{issue_id}, task {task['id']} of {task['agent']}{attempt}\n", dim=True)
            task = follow(client, task, print_message, lambda why: print_wait(why, err=False))
            print_ending(task)
        later = [run for run in client.get("tasks", issue=issue_id)["tasks"] if run["id"] not in followed]
        if not later:
            return task
        task = later[-1]  # a retry, or another agent that it woke
        if not wants_json():
            say()


def _print_next_steps(issue: Json, last: Json) -> None:
    def changed(found: Json) -> bool:
        return bool(found["diffstat"] and found["diffstat"]["files"])

    if issue["questions"]:
        for question in issue["questions"]:
            print_question(question, issue["id"])
        return
    if issue["verdict"]:
        say(f"Verdict of {issue['verdict']['reviewer']}: {verdict(issue)}")
    if changed(issue):
        then = f"issue merge {issue['id']}" if issue["worktree"] else changed(last) and f"task undo {last['id']}"
        perhaps = f", then perhaps multica-local {then}" if then else ""
        say(f"To review: multica-local issue diff {issue['id']}{perhaps}", dim=True)
    if last["failure_reason"]:
        say(f"To try again: multica-local task retry {last['id']}", dim=True)
    say(f"To follow up: multica-local issue comment add {issue['id']} TEXT", dim=True)


def _heading(plan: Json) -> str:
    place = f"a worktree of {plan['directory']}" if plan["mode"] == "worktree" else plan["directory"]
    return f"Agent {plan['agent']} ({plan['provider']}) in {place}, with {plan['permissions']} permissions"


def _print_preview(plan: Json) -> None:
    say(_heading(plan), bold=True)
    warn(plan["notices"])
    say("\nCommand line:", bold=True)
    say(shlex.join(plan["command"]))
    say("\nPrompt, on standard input:", bold=True)
    say(plan["prompt"].rstrip())
