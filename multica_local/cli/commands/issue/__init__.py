"""The `issue` group, and its commands to create, find, change, rerun and delete issues."""

from typing import IO, Any

import click

from multica_local.cli import attachments as attached
from multica_local.cli import params, user_input
from multica_local.cli.base import connect, group, inside_run
from multica_local.cli.client import Client, Json
from multica_local.cli.commands.issue import github_commands, merge_commands, review_commands, trying_commands
from multica_local.cli.commands.issue.bulk_import import import_issues
from multica_local.cli.commands.issue.candidates import compare, pick
from multica_local.cli.commands.issue.comments import comment, print_comments
from multica_local.cli.commands.issue.merge_commands import standing
from multica_local.cli.commands.issue.questions import approve, ask
from multica_local.cli.printing.questions import print_question
from multica_local.cli.printing.tasks import changes, print_queued, print_tasks, verdict, why_waiting
from multica_local.cli.printing.terminal import confirm, fields, more, say, show, table
from multica_local.model.enums import DORMANT, IssueStatus, Priority
from multica_local.model.local_times import local_time

STATUS = params.OneOf(IssueStatus)
no_start = click.option("--no-start", is_flag=True, help="Queue no task for the assignee.")
label_filter = click.option("--label", multiple=True, type=params.LABEL, help="Only those with this label. Repeatable.")


@group()
def issue() -> None:
    """Create, read, change and review issues.

    Examples:
        multica-local issue create --title "Add retries to the client" --assignee claude
        multica-local issue list --status in_review
        multica-local issue comment add MUL-1 "Also cover timeouts."
    """


for other in (
    comment,
    ask,
    approve,
    compare,
    pick,
    import_issues,
    *review_commands.COMMANDS,
    *github_commands.COMMANDS,
    *merge_commands.COMMANDS,
    *trying_commands.COMMANDS,
):
    issue.add_command(other)


issue_options = params.combine_options(
    params.text_options("description", "The goal, in Markdown."),
    click.option("--assignee", type=params.ASSIGNEE, help="The agent or squad that does it."),
    click.option("--priority", type=params.OneOf(Priority), help="Higher ones start first. [none]"),
    click.option("--status", type=STATUS, metavar="STATUS", help=", ".join(IssueStatus) + "."),
    click.option("--dir", "directory", type=params.PATH, help="Where the agent works."),
    click.option("--no-dir", is_flag=True, help="Work in an empty directory of its own."),
    params.project_option,
    params.mode_option,
    params.plan_option,
    params.reviewer_option,
    click.option("--parent", type=params.ISSUE, help="Make it a sub-issue."),
    click.option("--after", multiple=True, type=params.ISSUE, help="Start once this one is ready. Repeatable."),
    click.option("--at", "start_at", type=params.When(), help='Start no earlier: "18:00", "in 2h", an ISO time.'),
    click.option("--label", "labels", multiple=True, type=params.LABEL, help="Its labels. Repeatable."),
    no_start,
)


@issue.command()
@click.option("--title", required=True, help="The goal, in one line.")
@issue_options
@click.option("--candidates", metavar="A,B", help="Agents that each do it, for you to pick one. A name may repeat.")
@attached.option
def create(attachments: tuple[str, ...], **options: Any) -> None:
    """Create an issue, and start its assignee. By default it works in the git repository that you are in.

    Examples:
        multica-local issue create --title "Fix the flaky login test" --assignee claude
        multica-local issue create --title "Upgrade Django" --description-file plan.md --assignee codex --at 22:00
    """
    body, client = _body(**options), connect()
    if not (inside_run() or body.keys() & {"directory", "project", "parent"}):
        body["directory"] = user_input.repository_here()
    body["attachments"] = attached.upload(client, attachments)
    _report(client, "Created", client.post("issues", body=body))


@issue.command("list")
@click.option("--status", type=STATUS, metavar="STATUS", help=", ".join(IssueStatus) + ".")
@click.option("--assignee", type=params.ASSIGNEE, help="Only those of this agent or squad.")
@click.option("--priority", type=params.OneOf(Priority), help="Only those of this priority.")
@click.option("--project", type=params.PROJECT, help="Only those of this project.")
@click.option("--dir", "directory", type=params.PATH, help="Only those in this directory.")
@click.option("--parent", type=params.ISSUE, help="Its sub-issues.")
@click.option("--waiting", is_flag=True, help="Only those whose start waits for a predecessor.")
@label_filter
@params.paged
def list_issues(label: tuple[str, ...], **query: Any) -> None:
    """List issues, newest first.

    Examples:
        multica-local issue list
        multica-local issue list --status in_review --assignee claude
    """
    query["directory"] = query["directory"] and user_input.absolute(query["directory"])
    query["label"] = ",".join(label) or None
    query["waiting"] = "true" if query["waiting"] else None
    show(connect().get("issues", **query), lambda found: _print_issues(found, query["offset"], "No issues."))


@issue.command()
@click.argument("words", nargs=-1, required=True)
@label_filter
@params.paged
def search(words: tuple[str, ...], label: tuple[str, ...], **query: int) -> None:
    """Find issues by their number, or the words of their title, description or comments.

    Examples:
        multica-local issue search login timeout
        multica-local issue search '"connection reset"'
    """
    found = connect().get("issues", "search", q=" ".join(words), label=",".join(label) or None, **query)
    show(found, lambda found: _print_issues(found, query["offset"], "Nothing matches.", exact=False))


@issue.command("labels")
def list_labels() -> None:
    """List the labels in use, with how many issues have each.

    Examples:
        multica-local issue labels
    """

    def for_people(found: Json) -> None:
        table(["LABEL", "ISSUES"], ([row["name"], row["issues"]] for row in found), "No labels.")

    show(connect().get("labels"), for_people)


@issue.command()
@params.issue_argument
def get(issue: str) -> None:
    """Show an issue, with its comments.

    Examples:
        multica-local issue get MUL-1
    """
    client = connect()

    def for_people(found: Json) -> None:
        if found["caution"]:
            say(found["caution"], dim=True)
        say(f"{found['id']}  {found['title']}", bold=True)
        labels = ("Status", "Priority", "Assignee", "Directory", "Project", "Plan", "Reviewer", "Parent")
        inherited = found["inherited_start_at"] and f"{local_time(found['inherited_start_at'])}, with its parent"
        times = {"Starts": inherited or local_time(found["start_at"]), "Created": local_time(found["created_at"])}
        order = {"After": ", ".join(found["after"]), "Waits for": ", ".join(found["waiting_for"])}
        order["Candidates"] = ", ".join(found["candidates"])
        tags = {"Labels": ", ".join(found["labels"]), "Attached": attached.in_words(found["attachments"])}
        fields({label: found[label.lower()] for label in labels} | tags | order | _work(found) | times)
        if found["description"]:
            say("\n" + found["description"].rstrip())
        if thread := client.get("issues", issue, "comments"):
            say()
            print_comments(thread)
        for question in found["questions"]:
            print_question(question, found["id"])

    show(client.get("issues", issue), for_people)


@issue.command()
@click.argument("issues", metavar="ISSUE...", type=params.ISSUE, nargs=-1, required=True)
@click.option("--title", help="The goal, in one line.")
@click.option("--start", is_flag=True, help="Queue a task for the assignee.")
@issue_options
@click.option("--add-label", "add_labels", multiple=True, type=params.LABEL, help="Keeps its others. Repeatable.")
@click.option("--remove-label", "remove_labels", multiple=True, type=params.LABEL, help="Repeatable.")
def update(issues: tuple[str, ...], start: bool, **options: Any) -> None:
    """Change an issue, or several: all of them, or none.

    An empty value clears a field, and --label replaces all its labels.

    Examples:
        multica-local issue update MUL-1 --priority urgent
        multica-local issue update MUL-1 --at now
        multica-local issue update MUL-1 MUL-2 MUL-3 --add-label tonight --assignee claude
    """
    body = user_input.some(_body(**options) | ({"start": True} if start else {}))
    if len(issues) == 1:
        _put(issues[0], body)
        return
    updated = connect().post("issues", "update", body=body | {"ids": issues})
    show(updated, f"Updated {', '.join(row['id'] for row in updated['issues'])}. {updated['summary']}".strip())


@issue.command()
@params.issue_argument
@click.argument("agent", type=params.ASSIGNEE, required=False)
@click.option("--to", type=params.ASSIGNEE, help="The same as AGENT.")
@click.option("--unassign", is_flag=True, help="Leave it with no assignee.")
@no_start
def assign(issue: str, agent: str | None, to: str | None, unassign: bool, no_start: bool) -> None:
    """Give an issue to an agent, and start it. A run that is under way goes on.

    Examples:
        multica-local issue assign MUL-1 --to codex
        multica-local issue assign MUL-1 --unassign
    """
    if bool(agent) + bool(to) + unassign != 1:
        raise click.UsageError("Name one agent, or give --unassign.")
    _put(issue, {"assignee": agent or to, "start": not no_start})


@issue.command()
@params.issue_argument
@click.argument("status", type=STATUS)
@no_start
def status(issue: str, status: str, no_start: bool) -> None:
    """Set an issue's status: backlog, todo, in_progress, in_review, done, blocked or cancelled.

    Examples:
        multica-local issue status MUL-1 done
    """
    _put(issue, {"status": status, **({"start": False} if no_start else {})})


@issue.command()
@params.issue_argument
def runs(issue: str) -> None:
    """Show an issue's execution log: its tasks, oldest first.

    Examples:
        multica-local issue runs MUL-1
    """
    show(connect().get("issues", issue, "task-runs"), lambda tasks: print_tasks(tasks, with_issue=False))


@issue.command()
@params.issue_argument
def rerun(issue: str) -> None:
    """Run an issue afresh: its current assignee, in a new session.

    Examples:
        multica-local issue rerun MUL-1
    """
    show(connect().post("issues", issue, "rerun"), print_queued)


@issue.command()
@params.issue_argument
@params.yes_option
def delete(issue: str, yes: bool) -> None:
    """Delete an issue and its comments, and cancel its tasks. No file is removed.

    Examples:
        multica-local issue delete MUL-1
    """
    client = connect()
    found = client.get("issues", issue)
    confirm(f"Delete {found['id']} ({found['title']})?", yes)
    client.call("DELETE", "issues", issue)
    message = f"Deleted {found['id']}."
    if any(row["issue_id"] == found["id"] for row in client.get("worktrees")):
        message += f" Its worktree and branch stay. To remove the worktree: multica-local issue discard {found['id']}"
    show({"deleted": found["id"]}, message)


def _body(
    text: str | None,
    file: IO[bytes] | None,
    stdin: bool,
    no_dir: bool,
    no_start: bool,
    after: tuple[str, ...],
    worktree: bool | None,
    **options: Any,
) -> Json:
    for key in options.keys() & {"labels", "add_labels", "remove_labels"}:
        options[key] = list(options[key]) or None
    options["description"] = user_input.text_from(text, file, stdin)
    options["mode"] = user_input.mode_of(worktree)
    options["after"] = " ".join(after).strip() if after else None
    if no_dir and (options["directory"] or options["project"] or options["parent"]):
        raise click.UsageError("--no-dir cannot go with --dir, --project or --parent. Keep one.")
    options["directory"] = "" if no_dir else options["directory"] and user_input.absolute(options["directory"])
    body: Json = {
        key: value if value or key in ("title", "plan") else None for key, value in options.items() if value is not None
    }
    return body | ({"start": False} if no_start else {})


def _put(issue: str, body: Json) -> None:
    client = connect()
    _report(client, "Updated", client.call("PUT", "issues", issue, body=body))


def _report(client: Client, verb: str, found: Json) -> None:
    def for_people(found: Json) -> None:
        say(f"{verb} {found['id']} ({found['status']}): {found['title']}")
        tasks = () if inside_run() else client.get("issues", found["id"], "task-runs")
        active = [task for task in tasks if not task["completed_at"]]
        for task in active:
            doing = f"waits. {why_waiting(task)}" if task["waiting_reason"] else f"runs in {task['work_dir']}"
            say(f"{task['id']} of {task['agent']} {doing}", dim=True)
        if found["waiting_for"]:
            say(f"It waits for {', '.join(found['waiting_for'])}.", dim=True)
        if found["waiting_for"] or found["status"] in DORMANT:
            for begun in (task["id"] for task in active if task["dispatched_at"]):
                say(f"{begun} has begun, and goes on. To stop it: multica-local task cancel {begun}", dim=True)
        if found["candidates"]:
            say(f"To see them side by side: multica-local issue compare {found['id']}", dim=True)
        elif verb == "Created" and not found["assignee"]:
            say(f"To start it: multica-local issue assign {found['id']} --to AGENT", dim=True)

    show(found, for_people)


def _work(found: Json) -> dict[str, object]:
    worktree = found["worktree"] or {"state": "not made yet" if found["mode"] == "worktree" else None}
    return {
        "Worktree": worktree["path"] if worktree["state"] == "open" else worktree["state"],
        "Branch": found["branch"],
        "Target": worktree.get("target"),
        "Pull request": worktree.get("pull_request"),
        "Changes": changes(found["diffstat"]),
        "Check": found["check"],
        "Verdict": verdict(found),
        "Merge": standing(found["worktree"]),
    }


def _print_issues(found: Json, offset: int, empty: str, exact: bool = True) -> None:
    keys = ("id", "status", "priority")
    rows = (
        [
            *(row[key] for key in keys),
            row["assignee"] or ",".join(row["candidates"]),
            changes(row["diffstat"]),
            row["check"],
            verdict(row),
            standing(row["worktree"]),
            ", ".join(row["labels"]),
            row["title"],
        ]
        for row in found["issues"]
    )
    if inside_run():  # a person needs no caution for each title
        for caution in filter(None, (row["caution"] for row in found["issues"])):
            say(caution)
    headings = ["ISSUE", "STATUS", "PRIORITY", "ASSIGNEE", "CHANGES", "CHECK", "VERDICT", "MERGE", "LABELS", "TITLE"]
    table(headings, rows, empty, optional=("CHANGES", "CHECK", "VERDICT", "MERGE", "LABELS"))
    more(len(found["issues"]), offset, found["total"], exact)
