"""What a run is told."""

import hashlib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from multica_local.config.home import own_command
from multica_local.config.schema import CALLBACK_SERVER, Agent
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.records import Comment, Issue, Session, Task
from multica_local.model.text import clip, fenced
from multica_local.model.words import AuthorType, Status
from multica_local.providers.registry import provider_of
from multica_local.store import comments, issues, messages, tasks
from multica_local.store.database import Database

RUNS_RECALLED = 10


class Briefing(Struct, frozen=True):
    name: str
    agent: Agent
    issue_id: str
    title: str
    description: str
    parent_id: str | None = None
    comments: Sequence[Comment] = ()
    earlier_runs: Sequence[tuple[Task, str | None]] = ()  # each with its last words
    resumed: Session | None = None
    skills: Mapping[str, Path] = {}
    skill_descriptions: Mapping[str, str] = {}

    @property
    def digest(self) -> str:
        return hashlib.sha256("\0".join((self.title, self.description, self.agent.instructions)).encode()).hexdigest()


def gather(db: Database, task: Task, agent: Agent, resumed: Session | None) -> Briefing:
    issue: Issue = issues.get(db, task.issue_id)
    seen, session_id = (resumed.seen_comment_id, resumed.id) if resumed else (0, None)
    earlier = [] if task.fresh else tasks.earlier_runs(db, task, 1 if resumed else RUNS_RECALLED)
    return Briefing(
        task.agent,
        agent,
        ISSUE.show(issue.id),
        issue.title,
        issue.description,
        ISSUE.show(issue.parent_id) if issue.parent_id else None,
        comments.unseen(db, issue.id, seen, task.last_comment_id, session_id) if task.last_comment_id else (),
        [(run, messages.last_text(db, run.id)) for run in reversed(earlier)],
        resumed,
    )


def write_prompt(briefing: Briefing) -> str:
    """It opens with our own words, since a tool may take a leading `/` or `-` as a command."""
    parts = _continuation(briefing) if briefing.resumed else _opening(briefing)
    return "\n\n".join(parts) + "\n"


def _opening(briefing: Briefing) -> Iterator[str]:
    yield (
        f"You are {briefing.name}, and issue {briefing.issue_id} is yours. Work in the current directory. "
        "You run unattended, so nobody can answer a question before you finish."
    )
    yield from _brief(briefing)
    if briefing.earlier_runs:
        yield "# What has happened so far"
        yield "This is a new session, but you have run on this issue before. Look at the files before you redo work."
        for run, last_words in briefing.earlier_runs:
            yield f"{TASK.show(run.id)} {_ending(run)}."
            if last_words and run.status is not Status.COMPLETED:
                yield f"Its last words were:\n{fenced(clip(last_words, 1000))}"
    yield from _comments("# Comments, oldest first", briefing.comments)
    yield from _skills(briefing)
    yield from _calling_back(briefing)


def _continuation(briefing: Briefing) -> Iterator[str]:
    assert briefing.resumed
    yield f"You are {briefing.name}, back on issue {briefing.issue_id}. Here is what is new since you last ran."
    for run, _ in briefing.earlier_runs:
        if run.status is not Status.COMPLETED:
            yield f"Your last run {_ending(run)}. Check how far it got, and go on from there."
    if briefing.resumed.seen_brief != briefing.digest:
        yield "The issue or your instructions have been edited. They now read as follows."
        yield from _brief(briefing)
    yield from _comments("# New comments, oldest first", briefing.comments)
    yield from _skills(briefing)
    yield from _calling_back(briefing)


def _brief(briefing: Briefing) -> Iterator[str]:
    if briefing.agent.instructions.strip():
        yield "# Your instructions"
        yield briefing.agent.instructions.strip()
    yield f"# Issue {briefing.issue_id}: {briefing.title}"
    if briefing.parent_id:
        yield f"It is a sub-issue of {briefing.parent_id}."
    if briefing.description:
        yield briefing.description


def _comments(heading: str, thread: Sequence[Comment]) -> Iterator[str]:
    if thread:
        yield heading
    for comment in thread:
        who = f"the agent {comment.author}" if comment.author_type is AuthorType.AGENT else f"the {comment.author}"
        reply = f", in reply to comment {comment.parent_id}" if comment.parent_id else ""
        # Fenced, so that one author cannot write what looks like another's comment.
        yield f"Comment {comment.id}, from {who}{reply}:\n{fenced(comment.content)}"


def _skills(briefing: Briefing) -> Iterator[str]:
    if briefing.skills and not provider_of(briefing.agent.provider).loads_skills:
        yield "# Your skills"
        yield "When one fits the work, read its file and follow it. Paths in the file are relative to its folder."
        for name, folder in briefing.skills.items():
            yield f"- {name}: {briefing.skill_descriptions[name]}\n  {folder}/SKILL.md"


def _ending(run: Task) -> str:
    return f"ended early ({run.failure_reason})" if run.failure_reason else "completed"


def _calling_back(briefing: Briefing) -> Iterator[str]:
    yield "# Reporting"
    yield (
        "Your final message is posted on the issue, which then goes to a person for review. "
        "If you cannot go on without them, set the issue's status to `blocked` and say what you need."
    )
    if provider_of(briefing.agent.provider).calls_back_by_mcp:
        yield (
            f"The tools of the `{CALLBACK_SERVER}` MCP server read issues, add comments, "
            "set this issue's status and create sub-issues."
        )
    else:
        program, issue = shlex.join(own_command()), briefing.issue_id
        yield (
            "These commands are signed in for this run, by MULTICA_SERVER_URL and MULTICA_TOKEN:\n"
            f"    {program} issue get {issue}\n"
            f"    {program} issue comment add {issue} --content TEXT\n"
            f"    {program} issue status {issue} blocked\n"
            f"    {program} issue create --parent {issue} --title TITLE --assignee AGENT"
        )
