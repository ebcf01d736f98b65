"""Writes the body that a pull request gets unless the person gives another."""

from multica_local.config.autopilots import as_typed
from multica_local.model.enums import TaskStatus
from multica_local.model.github import LONGEST_BODY
from multica_local.model.records import Issue
from multica_local.model.text import clip, count
from multica_local.model.verdicts import VerdictResult
from multica_local.store import changesets, github, tasks
from multica_local.work import verdict_records
from multica_local.work.context import Context
from multica_local.work.directories import project_of


def body_for(ctx: Context, issue: Issue, workspace_id: int, base: str | None) -> str:
    """The author's summary, the evidence, and the issue that it closes. `base` is the `owner/name` that it goes to."""
    source = github.source_of(ctx.db, issue.id)
    closes = source and f"Closes {'' if source.repository == base else source.repository}#{source.number}"
    evidence = "\n".join(f"- {line}" for line in _evidence(ctx, issue, workspace_id))
    return "\n\n".join(filter(None, [clip(_summary(ctx, issue, workspace_id), LONGEST_BODY - 2000), evidence, closes]))


def _summary(ctx: Context, issue: Issue, workspace_id: int) -> str:
    """The answers of the assignee's runs that changed files. Whoever was only asked for an opinion is left out."""
    every = tasks.of_issue(ctx.db, issue.id)
    runs = [it for it in every if it.workspace_id == workspace_id and it.status is TaskStatus.COMPLETED]
    writing = [it for it in runs if (changeset := changesets.of_task(ctx.db, it.id)) and changeset.files]
    own = [it for it in runs if ctx.config.works_on(it.asked_agent, issue.assignee) and not (it.plans or it.reviews)]
    chosen = [it for it in writing if it in own] or writing or own[-1:]
    return "\n\n".join(dict.fromkeys(filter(None, ((it.output or "").strip() for it in chosen))))


def _evidence(ctx: Context, issue: Issue, workspace_id: int) -> list[str]:
    """Lists the diff's size, and the check's result and the verdict if they are about the tree that is pushed."""
    changeset = changesets.of_workspace(ctx.db, workspace_id)
    if changeset is None or not changeset.files:
        return []
    lines = [f"{count(changeset.files, 'file')} changed, +{changeset.added} -{changeset.removed}."]
    if (project := project_of(ctx.config, issue.project, issue.directory)) and project.check:
        command = as_typed(project.check)
        name = f" `{command}`" if len(command) < 200 and not {"`", "\n", "="} & {*command} else ""  # `=` may set a key
        is_current = changeset.check_result and changeset.checked_tree == changeset.measured_tree
        lines.append(f"The check{name} {changeset.check_result if is_current else 'has not run'} on these changes.")
    verdict = verdict_records.on_present_tree(ctx, workspace_id)
    if verdict and verdict.result is not VerdictResult.NO_VERDICT:
        said = "approved these changes" if verdict.result is VerdictResult.APPROVED else "still asks for changes"
        lines.append(f"The reviewing agent `{verdict.reviewer}` {said}.")
    return lines
