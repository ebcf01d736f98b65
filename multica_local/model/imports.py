"""Issues out of a Markdown checklist, or the JSON of `gh issue list --json`."""

import re
from textwrap import dedent

import msgspec
from msgspec import Struct, field

from multica_local.model.errors import Invalid
from multica_local.model.mentions import fence_after
from multica_local.model.validation import convert

MOST_ISSUES = 1000
FROM_A_TERMINAL = re.compile(r"\x1b\[[0-9;]*+m|\x00")  # colour codes would hide an item
JSON = re.compile(r"\s*+(\[\s*+[{\]](?!\()|\{)")
ITEM = re.compile(r"(\s*+)(?:[-*+]|\d{1,9}[.)])\s*+\[\s*+([xX]?)\s*+\](?!\()\s*+(.*)")


class Draft(Struct):
    place: str  # in the file, for an error to name
    title: str
    lines: list[str] = field(default_factory=list)
    parent: int | None = None  # the index of an earlier draft

    @property
    def description(self) -> str:
        return dedent("\n".join(self.lines)).strip("\n")


class GitHubIssue(Struct):
    title: str
    body: str | None = None
    state: str = "open"
    url: str | None = None


def parse(text: str) -> list[Draft]:
    """What is ticked or closed is left out."""
    text = FROM_A_TERMINAL.sub("", text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    drafts = _from_json(text) if JSON.match(text) else _from_checklist(text)
    if not drafts:
        raise _why_empty(text)
    if len(drafts) > MOST_ISSUES:
        raise Invalid(f"It has {len(drafts):,} issues, and the most at once is {MOST_ISSUES:,}.", hint="Split it.")
    return drafts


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
    return [
        Draft(
            f"item {number}", issue.title, [*(issue.body or "").splitlines(), *(["", issue.url] if issue.url else [])]
        )
        for number, issue in enumerate(convert(data if isinstance(data, list) else [data], list[GitHubIssue]), 1)
        if issue.state.lower() == "open"
    ]


def _from_checklist(text: str) -> list[Draft]:
    """An item indented under another is its sub-issue, and other indented text is its description."""
    drafts: list[Draft] = []
    above: list[tuple[int, int | None]] = []  # each enclosing item's indent, and its draft unless it is ticked
    fence, fenced_at, in_comment = "", 0, False
    for number, line in enumerate(text.expandtabs(4).split("\n"), 1):
        if in_comment or (not fence and line.lstrip().startswith("<!--")):
            in_comment = "-->" not in line
            continue
        item = None if fence else ITEM.match(line)
        if line.strip() and not fence:
            fenced_at, indent = number, len(line) - len(line.lstrip())
            while above and above[-1][0] >= indent:
                above.pop()
        fence = fence_after(line, fence)
        if item:
            if not item[2]:
                drafts.append(Draft(f"line {number}", item[3], parent=above[-1][1] if above else None))
            above.append((len(item[1]), None if item[2] else len(drafts) - 1))
        elif above and above[-1][1] is not None:
            drafts[above[-1][1]].lines.append(line.rstrip())
    if fence or in_comment:
        raise Invalid(f"line {fenced_at}: a code fence or comment from here on is never closed.", hint="Close it.")
    return drafts
