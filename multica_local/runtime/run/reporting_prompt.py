"""The end of a prompt: how a run reports, asks a question and calls back."""

import shlex
from collections.abc import Iterator

from multica_local.config.executable import own_command
from multica_local.config.schema import CALLBACK_SERVER
from multica_local.model.enums import IssueKind
from multica_local.providers.registry import provider_of
from multica_local.runtime.run.prompt_input import PromptInput


def _asking(inputs: PromptInput) -> Iterator[str]:
    by_mcp = provider_of(inputs.agent.provider).calls_back_by_mcp
    if inputs.kind is IssueKind.ISSUE or (by_mcp and inputs.kind is IssueKind.CHAT):
        yield (
            f"If you need a decision or a fact from the user, use the `ask` {'tool' if by_mcp else 'command'}, with "
            "options if there are a few likely answers, and then end your turn. The answer wakes you. Do not leave a "
            "question in your final message, which is taken as finished work. Decide small matters yourself."
        )
    if inputs.unanswered:
        yield "Your last question has not been answered yet. Do only what does not depend on it."


def how_to_report(inputs: PromptInput) -> Iterator[str]:
    on_issue = inputs.kind is IssueKind.ISSUE
    if inputs.is_candidate:
        yield (
            "Several agents do this issue apart from each other, and the user will pick one result. Do all of it "
            "yourself, and do not look at the others' folders or branches. You cannot wake agents, set the status or "
            "create sub-issues. Your final message is the summary by which your work is compared."
        )
    elif on_issue:
        yield (
            "Your final message is posted on the issue, and a line of it that begins with @ and an agent's name wakes "
            "that agent. If you are stopped by what no answer could mend, set the status to `blocked` and say why."
        )
    else:
        yield "Your final message is your answer."
    if unusable := provider_of(inputs.agent.provider).unusable_tools:
        yield f"That message ends your run, and nothing that you set up wakes you later. So do not use {unusable}."
    if inputs.kind is IssueKind.CASE:
        yield "Nobody can answer a question, so decide for yourself. Leave your changes in the current directory."
        return
    yield from _asking(inputs)
    if provider_of(inputs.agent.provider).calls_back_by_mcp:
        more = ", set this issue's status and create sub-issues" if on_issue else " and create issues"
        more = "" if inputs.is_candidate else more
        yield f"The tools of the `{CALLBACK_SERVER}` MCP server read issues, add comments, attach files{more}."
        return
    issue = inputs.issue_id if on_issue else "ISSUE"
    commands = [f"get {issue}", f"comment add {issue} --content TEXT", "create --title TITLE --assignee AGENT"]
    commands += [f"ask {issue} QUESTION --option A --option B", f"status {issue} blocked"] if on_issue else []
    if inputs.is_candidate:
        commands = [command for command in commands if not command.startswith(("create", "status"))]
    program = shlex.join(own_command())
    listed = "".join(f"\n    {program} issue {command}" for command in commands)
    yield f"These commands are signed in for this run, by MULTICA_SERVER_URL and MULTICA_TOKEN:{listed}"
    yield "To show a file, such as a screenshot of your result, add `--attachment FILE` to a comment."
