"""Who a comment names with `@`.

It knows only as much Markdown as tells code from prose. A full parser takes seconds on a long comment.
"""

import re
from collections.abc import Iterable, Iterator

# Not after a word, as in an e-mail address, nor before a path, as in a package's name.
MENTION = re.compile(r"(?<![^\W_])(?<![@.+=\\-])@(\w[\w.-]{0,80}+)(?![\w@]|/\w)")
ADDRESS = re.compile(r"://\S+")
LEAD = re.compile(r"\s*+(?:(?:[-*+]|\d{1,9}[.)]|#{1,6})\s++)?[*_]{0,3}")
LIST_ITEM = re.compile(r"\s*+(?:[-*+]|\d{1,9}[.)])\s")
FENCE = re.compile(r"[\s>]*+(?:(?:[-*+]|\d{1,9}[.)])\s++)?(`{3,}+(?![^`]*`)|~{3,})")


def mentions(text: str, names: Iterable[str], starting_a_line: bool = False) -> list[str]:
    if "@" not in text:
        return []
    known = {name.casefold(): name for name in names}
    found = []
    for line in (line for paragraph in _paragraphs(text) if "@" in paragraph for line in _prose(paragraph)):
        lead = LEAD.match(line)
        for match in MENTION.finditer(line):
            if not starting_a_line or (lead and match.start() == lead.end()):
                found.append(known.get(match[1].casefold()) or known.get(match[1].rstrip("._-").casefold()))
    return list(dict.fromkeys(filter(None, found)))


def fence_after(line: str, fence: str) -> str:
    """The code fence that is open after this line, given the one that was open before it."""
    found = FENCE.match(line)
    if found and fence:
        return "" if found[1].startswith(fence) and not line[found.end() :].strip() else fence
    return found[1] if found else fence


def _paragraphs(text: str) -> Iterator[str]:
    """Yields a text's paragraphs, less its fenced and indented code."""
    lines: list[str] = []
    fence, in_list = "", False
    for line in (*text.splitlines(), ""):
        was_fenced, fence = fence, fence_after(line, fence)
        indented = line.startswith(("    ", "\t"))
        if was_fenced or fence or not line.strip():
            yield "\n".join(lines)
            lines.clear()
        elif lines or in_list or not indented:
            in_list = bool(LIST_ITEM.match(line)) or (in_list and (bool(lines) or line[0].isspace()))
            lines.append(line)


def _prose(paragraph: str) -> list[str]:
    """The text's lines, with a backtick in the place of each code span, and without addresses."""
    parts = re.split("(`+)", paragraph)
    last = {run: index for index, run in enumerate(parts) if index % 2}
    kept, opened = [], ""
    for index, part in enumerate(parts):
        if opened:
            opened = "" if index % 2 and part == opened else opened
        elif index % 2 and last[part] > index:
            opened = part
            kept.append("`")
        else:
            kept.append(part)
    return ADDRESS.sub("", "".join(kept)).split("\n")
