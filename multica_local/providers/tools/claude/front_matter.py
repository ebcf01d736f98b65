"""Reads and rewrites the front matter of a skill, a command or a sub-agent, entry by entry.

Claude Code takes lines there that are not strict YAML, so those that we do not change are kept as they are.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

FRONT_MATTER = re.compile(r"(\ufeff?\s*---\s*?\n)(.*?\n)(---.*?(?:\n|\Z))", re.DOTALL)
# A key at the left margin, and the lines that belong to it.
ENTRY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:(.*\n(?:(?:[ \t#\]}-].*)?\n)*)""", re.MULTILINE)


class Document:
    def __init__(self, text: str) -> None:
        found = FRONT_MATTER.match(text := text.replace("\r\n", "\n"))
        self._opening, self._header, self._closing = found.groups() if found else ("", "", "")
        self.body = text[found.end() :] if found else text
        self._entries = {entry[1]: entry[2] for entry in ENTRY.finditer(self._header)}

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def value(self, key: str) -> Any:
        """The entry's value, or its text if that is not YAML."""
        import yaml

        text = self._entries.get(key, "")
        try:
            return json.loads(json.dumps(yaml.safe_load(f"key:{text}")["key"], default=str))
        except (yaml.YAMLError, RecursionError, LookupError, TypeError, ValueError):
            return text.strip()

    def text_with(self, values: Mapping[str, object]) -> str:
        """The text, with these values for the entries that it has. None removes one."""

        def rewritten(entry: re.Match[str]) -> str:
            if entry[1] not in values:
                return entry[0]
            # On the key's own line, Claude Code would turn it into text when it mends the lines that are not YAML.
            value = values[entry[1]]
            return "" if value is None else f"{entry[1]}:\n  {json.dumps(value, ensure_ascii=False)}\n"

        return self._opening + ENTRY.sub(rewritten, self._header) + self._closing + self.body
