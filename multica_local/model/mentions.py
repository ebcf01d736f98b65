"""Who a comment names with `@`."""

import re
from collections.abc import Iterable, Iterator

# Not after a word, as in an e-mail address, nor before a slash, as in a package's name.
MENTION = re.compile(r"(?<![\w@./+=\\-])@(\w[\w.-]{0,80}+)(?![\w@]|/\w)")


def mentions(text: str, names: Iterable[str], starting_a_line: bool = False) -> list[str]:
    known = {name.casefold(): name for name in names}

    def named(found: re.Match[str]) -> str | None:
        return known.get(found[1].casefold()) or known.get(found[1].rstrip(".-").casefold())

    if not any(map(named, MENTION.finditer(text))):  # spares most comments the Markdown parser
        return []
    lines = _prose(text, with_quotes=not starting_a_line)
    if starting_a_line:
        matches = filter(None, (MENTION.match(line.lstrip()) for line in lines))
        return list(dict.fromkeys(filter(None, map(named, matches))))
    return list(dict.fromkeys(filter(None, (named(found) for line in lines for found in MENTION.finditer(line)))))


def _prose(markdown: str, with_quotes: bool) -> Iterator[str]:
    """Its lines, less their code and their marks."""
    from markdown_it import MarkdownIt

    quote_depth = 0
    for block in MarkdownIt("commonmark", {"html": False}).parse(markdown):
        quote_depth += block.nesting if block.tag == "blockquote" else 0
        if block.children and (with_quotes or not quote_depth):
            shown = {"softbreak": "\n", "hardbreak": "\n", "code_inline": "`"}
            yield from "".join(shown.get(part.type, part.content) for part in block.children).split("\n")
