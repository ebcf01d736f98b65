"""Writes a run's prompt."""

import json
from collections.abc import Iterator

from multica_local.config.schema import Squad
from multica_local.git.command import shown
from multica_local.git.conflicts import decode, paths_of
from multica_local.model.enums import AuthorType, IssueKind, TaskStatus
from multica_local.model.ids import TASK
from multica_local.model.records import Comment
from multica_local.model.text import clip, fenced, first_few
from multica_local.providers.registry import provider_of
from multica_local.runtime.run import handover, review_prompt
from multica_local.runtime.run.attached_files import listing
from multica_local.runtime.run.prompt_input import PromptInput
from multica_local.runtime.run.reporting_prompt import how_to_report
from multica_local.work.github_items import AS_DATA
from multica_local.work.worktree_records import how_to_resolve
from multica_local.workspaces.diff_reading import IssueDiff

OPENING, LAST_HEADING = "You are ", "# Reporting"  # the scripted model tells a run's prompt from other text by these
STEERING = "# The user has written while you were working"  # and it plays its next steps after this
HOW_TO_GO_ON = (
    "It comes before what you were told earlier. Act on it now, and finish what is still wanted. "
    "Only your last message is your answer, so make that cover all of the work."
)


def write_prompt(inputs: PromptInput) -> str:
    """Writes the prompt. It opens with our own words, since a tool may take a leading `/` or `-` as a command."""
    if inputs.under_review:
        return "\n\n".join(_review(inputs, inputs.under_review)) + "\n"
    parts = _continuation(inputs) if inputs.resumed else _opening(inputs)
    notes = (*_unfinished_work(inputs), *_failed_check(inputs), *_planning(inputs), *_skills(inputs))
    return "\n\n".join((*parts, *notes, LAST_HEADING, *how_to_report(inputs))) + "\n"


def steering_message(comment: Comment) -> str:
    """Writes a message for a tool that is running. It opens with our own words, as a prompt does."""
    return "\n\n".join((STEERING, fenced(comment.content), HOW_TO_GO_ON))


def _opening(inputs: PromptInput) -> Iterator[str]:
    if inputs.kind is IssueKind.CHAT:
        yield f"{OPENING}{inputs.name}, in a chat with the user. Answer the messages below that woke you."
    else:
        yield (
            f"{OPENING}{inputs.name}, and {_role(inputs)}. Work in the current directory. "
            "You run unattended, so nobody reads along while you work."
        )
    if worktree := inputs.worktree:
        yield (
            f"It is a git worktree of {worktree.checkout}, without the changes that are uncommitted there. You may "
            f"read that folder, but never change it. Do not switch or create branches, even if HEAD is detached: "
            f"when you finish, your work goes on the branch {worktree.branch}, committed by you or not."
        )
        if worktree.head == worktree.base and (conflicts := [*map(shown, json.loads(worktree.conflicts))]):
            yield f"The work that this issue builds on conflicts. Resolve the markers in {first_few(conflicts)} first."
        if worktree.head == worktree.base and (unmarked := paths_of(decode(worktree.unmarked))):
            yield how_to_resolve([*map(shown, unmarked)])
    yield from _brief(inputs)
    if inputs.earlier_runs and inputs.kind is IssueKind.ISSUE:
        yield "# What has happened so far"
        yield "This is a new session, but you have run on this issue before. Look at the files before you redo work."
        for run, last_words in inputs.earlier_runs:
            yield f"{TASK.show(run.id)} {handover.ending_of(run)}."
            if last_words and run.status is not TaskStatus.COMPLETED:
                yield f"Its last words were:\n{fenced(clip(last_words, 1000))}"
    yield from handover.tell(inputs.others_runs)
    yield from _comments(inputs, "")


def _review(inputs: PromptInput, diff: IssueDiff) -> Iterator[str]:
    if inputs.resumed:
        yield from _continuation(inputs)
    else:
        yield f"{OPENING}{inputs.name}, and {review_prompt.job(inputs.issue_id)}"
        yield from _brief(inputs)
        yield from _comments(inputs, "")
        yield from review_prompt.changes(diff)
    yield from _skills(inputs)
    yield LAST_HEADING
    yield from review_prompt.how_to_submit(inputs.issue_id, provider_of(inputs.agent.provider).calls_back_by_mcp)


def _continuation(inputs: PromptInput) -> Iterator[str]:
    assert inputs.resumed
    place = "in your chat with the user" if inputs.kind is IssueKind.CHAT else f"on issue {inputs.issue_id}"
    yield f"{OPENING}{inputs.name}, back {place}. Here is what is new since you last ran."
    for run, _ in inputs.earlier_runs:
        if run.status is not TaskStatus.COMPLETED:
            yield f"Your last run {handover.ending_of(run)}. Check how far it got before you go on."
    if inputs.resumed.seen_brief != inputs.digest:
        yield "What you were told at the start has been edited. It now reads as follows."
        yield from _brief(inputs)
    yield from handover.tell(inputs.others_runs)
    if inputs.lost_result:
        yield "Your last call finished, even if it is marked as aborted. It gave this."
        yield fenced(clip(inputs.lost_result, 8000))
    yield from _comments(inputs, "new ")


def _unfinished_work(inputs: PromptInput) -> Iterator[str]:
    if inputs.unfinished_work:
        yield "# Half-done work that is not yours"
        yield from inputs.unfinished_work
        yield (
            "Do not finish, mend, revert or commit those changes, and do not build on them, even if they make a test "
            "fail. If you cannot do your own work without that, ask the user."
        )


def _role(inputs: PromptInput) -> str:
    if inputs.kind is IssueKind.CASE:
        return "the job below is yours"
    if inputs.kind is not IssueKind.ISSUE:
        return "an autopilot has given you the job below"
    if inputs.assignee:
        return f"you are asked to help on issue {inputs.issue_id}, which is {inputs.assignee}'s. Do just your part"
    return f"issue {inputs.issue_id} is yours"


def _brief(inputs: PromptInput) -> Iterator[str]:
    if inputs.agent.instructions.strip():
        yield "# Your instructions"
        yield inputs.agent.instructions.strip()
    if inputs.squad:
        yield from _roster(*inputs.squad)
    if inputs.from_github:
        yield f"# Issue {inputs.issue_id}"
        yield f"Do the work that this issue from GitHub describes. {AS_DATA}"
        yield fenced(f"{inputs.title}\n\n{inputs.description}")
    elif inputs.kind is not IssueKind.CHAT:
        yield f"# {f'Issue {inputs.issue_id}' if inputs.kind is IssueKind.ISSUE else 'Job'}: {inputs.title}"
    if inputs.parent_id:
        yield f"It is a sub-issue of {inputs.parent_id}."
    if inputs.description and not inputs.from_github:
        yield inputs.description
    yield from listing(inputs.files, None)


def _roster(name: str, squad: Squad) -> Iterator[str]:
    yield f"# Your squad, {name}"
    yield "You lead it. Its members have not been started, and each works only when you ask:"
    yield "\n".join(f"- {member}: {role}" if role else f"- {member}" for member, role in squad.members.items())
    yield (
        "To ask one, begin a line of your final message with @ and its name, and say all that it needs to know. "
        "For a larger piece of work, create a sub-issue and assign it. Then finish your run: a member cannot start in "
        "this directory until you do. You are woken as each piece ends. Check the result, ask for more if need be, "
        "and when the whole issue is done, sum it up and begin no line with @."
    )
    if squad.instructions.strip():
        yield squad.instructions.strip()


def _comments(inputs: PromptInput, which: str) -> Iterator[str]:
    noun = "message" if inputs.kind is IssueKind.CHAT else "comment"
    if repeated := [comment for comment in inputs.comments if comment.id in inputs.repeated]:
        yield f"# {noun.capitalize()}s that you may have already"
        yield (
            "You were cut short, so it is not known whether these reached you. Act on each unless you have done so. "
            "One that you have seen before is the same one, and does not ask for the work a second time."
        )
        yield from _quoted(inputs, repeated, noun)
    if new := [comment for comment in inputs.comments if comment.id not in inputs.repeated]:
        yield "# " + f"{which}{noun}s, oldest first".capitalize()
        yield from _quoted(inputs, new, noun)
    if inputs.steered:
        yield f"The user wrote that while you were working, and your last step may have been cut short. {HOW_TO_GO_ON}"


def _quoted(inputs: PromptInput, comments: list[Comment], noun: str) -> Iterator[str]:
    for comment in comments:
        who = f"the agent {comment.author}" if comment.author_type is AuthorType.AGENT else f"the {comment.author}"
        reply = f", in reply to {comment.parent_id}" if comment.parent_id else ""
        woke = ", which woke you" if comment.id in inputs.asked_by else ""
        # Fenced, so that one author cannot write what looks like another's comment.
        yield f"{noun.capitalize()} {comment.id}, from {who}{reply}{woke}:\n{fenced(comment.content)}"
        yield from listing(inputs.files, comment.id)


def _failed_check(inputs: PromptInput) -> Iterator[str]:
    if inputs.failed_check:
        command, _, output = inputs.failed_check
        yield "# The check failed"
        yield f"After your changes, the project's check was run:\n{fenced(command)}"
        yield f"It failed, with this output:\n{fenced(output)}"
        yield "Mend the cause, and not the check. It is run again when you finish."


def _planning(inputs: PromptInput) -> Iterator[str]:
    if inputs.plans:
        yield "# Plan first"
        yield "You can only read for now. Nothing may be changed until the user has approved a plan."
        if not inputs.assignee:
            yield (
                "Study the issue and the code, and make your final message the whole plan: what you would change and "
                "where, how you would test it, and what is risky. If the user has commented on a plan of yours, write "
                "the whole plan again."
            )
    elif inputs.earlier_runs and inputs.earlier_runs[-1][0].plans:
        yield "Planning is over, and you have your usual permissions now. Do the work."


def _skills(inputs: PromptInput) -> Iterator[str]:
    if command := inputs.slash_command:
        yield f"The user's text starts with /{command.name}. If you have a skill of that name, follow it."
    if inputs.skills and not provider_of(inputs.agent.provider).loads_skills:
        yield "# Your skills"
        yield "When one fits the work, read its file and follow it. Paths in the file are relative to its folder."
        for name, folder in inputs.skills.items():
            yield f"- {name}: {inputs.skill_descriptions[name]}\n  {folder}/SKILL.md"
