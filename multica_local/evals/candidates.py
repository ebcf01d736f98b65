"""Finds the past changes that could be cases, however they were merged, and says why no other commit could."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.evals.file_roles import FileRoles
from multica_local.evals.suite_cases import ID_LENGTH, as_statement
from multica_local.git.command import Git
from multica_local.git.repository import commit_named
from multica_local.model.enums import WorktreeState
from multica_local.model.errors import Invalid, quote
from multica_local.model.eval_mining import WHY, Dropped, Finding, MiningRequest
from multica_local.model.eval_suites import Case
from multica_local.model.text import count
from multica_local.model.times import check_days, start_of
from multica_local.store import issues, workspaces
from multica_local.work.context import Context

ONE_PUSH = 3600  # seconds between the two commits of a change that has its tests in one and its code in the other
NUMBERS = re.compile(r"(\d+|-)\t(\d+|-)\t(.*)", re.DOTALL)
Lines = dict[str, int]
"""For each file that a change touches, how many lines it adds and deletes."""
Unfit = tuple[Dropped, str] | None
"""Why a change is no candidate, and the words for it if they are not the usual ones."""


class Commit(NamedTuple):
    id: str
    parents: list[str]
    time: int
    author: str
    message: str


class Candidate(NamedTuple):
    case: Case
    parts: frozenset[str] = frozenset()  # the solutions of earlier candidates. If one is kept, this is not

    @property
    def title(self) -> str:
        return title_of(self.case.statement)


@dataclass
class Survey:
    commits: int
    candidates: list[Candidate] = field(default_factory=list)  # newest first
    dropped: list[Finding] = field(default_factory=list)


def title_of(statement: str) -> str:
    return statement.strip().partition("\n")[0][:200]


async def survey(ctx: Context, git: Git, roles: FileRoles, request: MiningRequest) -> Survey:
    commits = await _history(git, request)
    changes, within = {}, set[str]()
    for commit in commits.values():
        if commit.parents:
            changes[commit.id] = Candidate(
                Case(id=commit.id[:ID_LENGTH], statement=commit.message, base=commit.parents[0], solution=commit.id)
            )
    for case in _merged_issues(ctx, commits):
        within |= set((await git.line("rev-list", f"{case.base}..{case.solution}")).split()) - {case.solution}
        changes[case.solution] = Candidate(case)
    plain = {name for name, change in changes.items() if change.case.id == name[:ID_LENGTH]} - within
    lines = await _lines_changed(git, [change.case for change in changes.values()])
    verdicts = await run_sync(lambda: {name: _unfit(roles, request, found) for name, found in lines.items()})

    pairs = {case.solution: case for case in _split_changes(commits, plain, verdicts)}
    sizes = await _lines_changed(git, list(pairs.values()))
    joined = {name: commits[name].parents[0] for name in pairs if _unfit(roles, request, sizes[name]) is None}
    for name in joined:  # a commit may fit with the one before it and the one after it, but counts once
        changes[name] = Candidate(pairs[name], frozenset(later for later in joined if joined[later] == name))
        verdicts[name] = None
    within |= set(joined.values()) - joined.keys()
    verdicts |= dict.fromkeys(within, (Dropped.OVERLAPS, "It is part of a larger change."))

    seen = list[frozenset[str]]()
    for name in [name for name in reversed(commits) if name in plain and len(commits[name].parents) > 1]:
        if verdicts[name] is None:
            merged = await _merged_by(git, commits[name])
            members = frozenset(each.id for each in merged)
            if not members or any(earlier <= members for earlier in seen):
                verdicts[name] = (Dropped.OVERLAPS, "")
                continue
            seen.append(members)
            changes[name] = Candidate(_merge_case(commits[name], merged), members)
    return _sorted_out(commits, changes, verdicts)


def _sorted_out(
    commits: Mapping[str, Commit], changes: Mapping[str, Candidate], verdicts: Mapping[str, Unfit]
) -> Survey:
    found, position = Survey(len(commits)), {name: at for at, name in enumerate(commits)}
    for name, commit in commits.items():
        if unfit := verdicts.get(name, (Dropped.NO_PARENT, "")):
            reason = unfit[1] or WHY[unfit[0]]
            found.dropped.append(Finding(commit=name, title=title_of(commit.message), dropped=unfit[0], reason=reason))
        else:
            found.candidates.append(changes[name])

    def after_its_parts(candidate: Candidate) -> tuple[int, int]:
        names = (candidate.case.solution, *candidate.parts)
        return max(position.get(name, 0) for name in names), len(candidate.parts)

    found.candidates.sort(key=after_its_parts)
    return found


async def _history(git: Git, request: MiningRequest) -> dict[str, Commit]:
    if (tip := await commit_named(git, request.branch)) is None:
        cause = f"{git.directory} has no commit {quote(request.branch)}."
        raise Invalid.at("branch", cause, hint="Name a branch that has commits.")
    check_days(request.since)
    since = [f"--max-age={start_of(request.since):.0f}"] if request.since else []
    found = await _commits(git, "--date-order", f"--max-count={request.max_commits}", *since, tip)
    return {commit.id: commit for commit in found}


async def _commits(git: Git, *words: str) -> list[Commit]:
    layout = "--format=%H%n%P%n%ct%n%ae%n%B%x00"
    listing = await git.run("rev-list", "--no-commit-header", "--encoding=UTF-8", layout, *words, "--")
    records = (record.lstrip("\n").split("\n", 4) for record in listing.decode(errors="replace").split("\0")[:-1])
    return [
        Commit(name, parents.split(), int(time or 0), author, as_statement(message))
        for name, parents, time, author, message in records
    ]


async def _merged_by(git: Git, merge: Commit) -> list[Commit]:
    return await _commits(git, "--no-merges", "--reverse", "--topo-order", f"{merge.parents[0]}..{merge.id}")


def _merge_case(merge: Commit, merged: Sequence[Commit]) -> Case:
    """A merge's first line mostly names a branch. What follows it, and the commits, say what was done."""
    own = merge.message.partition("\n")[2] if merge.message.startswith("Merge ") else merge.message
    texts = dict.fromkeys(text.strip() for text in (own, *(commit.message for commit in merged)))
    statement = as_statement("\n\n".join(filter(None, texts)))
    return Case(id=merge.id[:ID_LENGTH], statement=statement, base=merge.parents[0], solution=merge.id)


def _merged_issues(ctx: Context, commits: Mapping[str, Commit]) -> Iterator[Case]:
    named = set[str]()
    for worktree in workspaces.every_worktree(ctx.db):
        landed = commits.get(worktree.landing or "")
        is_merged = worktree.state is WorktreeState.MERGED
        if is_merged and landed and landed.parents and (issue := issues.find(ctx.db, worktree.issue_id)):
            name = f"{issue.id}-{landed.id[:ID_LENGTH]}" if issue.id in named else issue.id
            named.add(issue.id)
            statement = as_statement(f"{issue.title}\n\n{issue.description}")
            # The first release did not record where the target was.
            before = worktree.landed_on or (worktree.base if landed.id == worktree.head else landed.parents[0])
            yield Case(id=name, statement=statement, base=before, solution=landed.id)


def _split_changes(commits: Mapping[str, Commit], plain: set[str], verdicts: Mapping[str, Unfit]) -> Iterator[Case]:
    """Joins a commit of tests with one of code beside it, as a rebase leaves the commits of one pull request."""
    for later in commits.values():
        earlier = commits.get(later.parents[0]) if len(later.parents) == 1 else None
        if earlier is None or len(earlier.parents) != 1 or not {earlier.id, later.id} <= plain:
            continue
        lacks = {unfit[0] if (unfit := verdicts[commit.id]) else None for commit in (earlier, later)}
        is_one_push = earlier.author == later.author and abs(later.time - earlier.time) <= ONE_PUSH
        if lacks == {Dropped.NO_TESTS, Dropped.NO_CODE} and is_one_push:
            statement = as_statement(f"{earlier.message}\n\n{later.message}")
            yield Case(id=later.id[:ID_LENGTH], statement=statement, base=earlier.parents[0], solution=later.id)


async def _lines_changed(git: Git, cases: Sequence[Case]) -> dict[str, Lines]:
    asked = "".join(f"{case.solution} {case.base}\n" for case in cases).encode()
    words = ("--stdin", "--always", "-r", "-z", "--numstat", "--no-renames", "--no-textconv", "--no-ext-diff")
    found: dict[str, Lines] = {}
    files: Lines = {}
    for entry in await git.fields("diff-tree", *words, stdin=asked) if cases else ():
        if numbers := NUMBERS.fullmatch(entry):
            files[numbers[3]] = sum(int(number) for number in numbers.groups()[:2] if number != "-")
        else:
            files = found[entry] = {}
    return found


def _unfit(roles: FileRoles, request: MiningRequest, lines: Lines) -> Unfit:
    if not any(path.startswith(roles.prefix) and roles.is_test(path) for path in lines):
        return Dropped.NO_TESTS, ""
    if not (code := [changed for path, changed in lines.items() if not roles.is_fixed(path)]):
        return Dropped.NO_CODE, ""
    if len(code) > request.max_files or sum(code) > request.max_lines:
        return Dropped.TOO_LARGE, f"It changes {count(sum(code), 'line')} in {count(len(code), 'file')} besides tests."
    return None
