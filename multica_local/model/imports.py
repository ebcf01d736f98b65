"""Issues out of a Markdown checklist, or the JSON of `gh issue list --json`."""

import re
from itertools import groupby
from textwrap import dedent

import msgspec
from msgspec import Struct, field

from multica_local.model.errors import Invalid, quote
from multica_local.model.github import Address, Feedback
from multica_local.model.mentions import fence_after
from multica_local.model.validation import convert

MOST_ISSUES = 1000
FROM_A_TERMINAL = re.compile(r"\x1b\[[0-9;]*+m|\x00")  # colour codes would hide an item
JSON = re.compile(r"\s*+(\[\s*+[{\]](?!\()|\{)")
# Any mark in the box, such as the `-` of work in progress, counts as a tick.
ITEM = re.compile(r"(\s*+)(?:[-*+]|\d{1,9}[.)])\s*+\[\s*+([xX]|[^\w\s\]]?)\s*+\](?!\()\s*+(.*)")
BULLET = re.compile(r"\s*+(?:[-*+]|\d{1,9}[.)])\s")
NEW_SECTION = re.compile(r"#{1,6}(\s|$)|([-*_=])( *+\2){2,}+\s*+$")  # a heading or a rule


class Draft(Struct, kw_only=True):
    place: str  # in the file, for an error to name
    title: str
    lines: list[str] = field(default_factory=list)
    parent: int | None = None  # the index of an earlier draft
    left_out: list[str] = field(default_factory=list)  # what stands before it, or after the last, and is in no draft
    labels: list[str] = field(default_factory=list)
    source: Address | None = None
    comments: list[Feedback] = field(default_factory=list)

    @property
    def description(self) -> str:
        return dedent("\n".join(self.lines)).strip("\n")


class GitHubLabel(Struct):
    name: str


class GitHubIssue(Struct):
    title: str
    body: str | None = None
    state: str = "open"
    url: str | None = None
    labels: list[GitHubLabel | str] | None = None


def parse(text: str) -> list[Draft]:
    """Reads the open items. Whatever else the text holds is named in their `left_out`."""
    text = FROM_A_TERMINAL.sub("", text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    drafts = _from_json(text) if JSON.match(text) else _from_checklist(text)
    if not drafts:
        raise _why_empty(text)
    if len(drafts) > MOST_ISSUES:
        raise Invalid(f"It has {len(drafts):,} issues, and the most at once is {MOST_ISSUES:,}.", hint="Split it.")
    return drafts


def draft_of(place: str, issue: GitHubIssue) -> Draft:
    return Draft(
        place=place,
        title=issue.title,
        lines=[*(issue.body or "").splitlines(), *(["", issue.url] if issue.url else [])],
        labels=[(label if isinstance(label, str) else label.name).replace(",", " ") for label in issue.labels or ()],
        source=source if (source := Address.parse(issue.url or "")) and not source.is_pull else None,
    )


def _why_empty(text: str) -> Invalid:
    for number, line in enumerate(() if JSON.match(text) else text.split("\n"), 1):
        if '"title":' in line:
            return Invalid(
                f"line {number}: this JSON comes after other text, such as a code fence.", hint="Leave only the JSON."
            )
        if (item := ITEM.match(line)) and not item[2]:
            return Invalid(
                f"line {number}: every open item is in a code fence or a comment.",
                hint="Take away the marks around them.",
            )
    return Invalid(
        "It has nothing open.", hint='Write lines like "- [ ] Fix the login", or use `gh issue list --json`.'
    )


def _from_json(text: str) -> list[Draft]:
    try:
        data = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(
            f"It is not valid JSON ({error}).", hint="Save the output of `gh issue list --json title,body`."
        ) from None
    rows = data if isinstance(data, list) else [data]
    issues = list(enumerate(convert(rows, list[GitHubIssue]), 1))
    drafts = [draft_of(f"item {number}", issue) for number, issue in issues if issue.state.lower() == "open"]
    notes = [
        f"item {number}, which is not open: {quote(it.title)}" for number, it in issues if it.state.lower() != "open"
    ]
    unread = {key for row in rows for key, value in row.items() if value} - set(GitHubIssue.__struct_fields__)
    for last in drafts[-1:]:
        last.left_out = notes + [f"the field {quote(key)}" for key in sorted(unread)]
    return drafts


def _from_checklist(text: str) -> list[Draft]:
    """Reads a checklist. An item indented under another is its sub-issue.

    The text below an item is its description, up to the next heading or rule, or a plain bullet of the same list.
    """
    drafts: list[Draft] = []
    above: list[tuple[int, int | None]] = []  # each enclosing item's indent, and its draft unless it is ticked
    unused: list[tuple[int, str]] = []  # the lines since the last draft that belong to none
    fence, fenced_at, in_comment, in_prose, after_gap = "", 0, False, False, False
    for number, line in enumerate(text.expandtabs(4).split("\n"), 1):
        if in_comment or (not fence and line.lstrip().startswith("<!--")):
            fenced_at, in_comment = fenced_at if in_comment else number, "-->" not in line
            unused.append((number, line))
            continue
        item = None if fence else ITEM.match(line)
        if line.strip() and not fence:
            fenced_at, indent = number, len(line) - len(line.lstrip())
            ends_item = item or NEW_SECTION.match(line) or (BULLET.match(line) and not in_prose)
            if above and indent <= above[0][0] and not ends_item:
                in_prose, above = True, above[:1] if after_gap else above
            else:
                while above and above[-1][0] >= indent:
                    above.pop()
        fence, after_gap = fence_after(line, fence), not line.strip()
        if item and not item[2]:
            drafts.append(
                Draft(
                    place=f"line {number}",
                    title=item[3].rstrip(),
                    lines=[],
                    parent=above[-1][1] if above else None,
                    left_out=_named(unused),
                )
            )
            unused = []
        elif not item and above and above[-1][1] is not None:
            drafts[above[-1][1]].lines.append(line.rstrip())
        else:
            unused.append((number, line))
        if item:
            in_prose = False
            above.append((len(item[1]), None if item[2] else len(drafts) - 1))
    if fence or in_comment:
        raise Invalid(f"line {fenced_at}: a code fence or comment from here on is never closed.", hint="Close it.")
    for last in drafts[-1:]:
        last.left_out += _named(unused)
    return drafts


def _named(lines: list[tuple[int, str]]) -> list[str]:
    """Names each run of consecutive lines by its numbers and its first words."""
    notes = []
    for _, run in groupby(enumerate(lines), lambda pair: pair[1][0] - pair[0]):
        if written := [(number, line.strip()) for _, (number, line) in run if line.strip()]:
            (first, words), last = written[0], written[-1][0]
            notes.append(
                f"line {first}: {quote(words)}" if first == last else f"lines {first} to {last}: {quote(words)}"
            )
    return notes
