"""Parses a SKILL.md as people save it, and writes it so that every tool can read it."""

import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

from multica_local.model.errors import Invalid, quote

if TYPE_CHECKING:
    from yaml import MappingNode, Node

FILE_NAME = "SKILL.md"
MAX_BYTES = 1 << 20
MAX_FRONT_MATTER = 16 << 10
LONGEST_NAME, LONGEST_DESCRIPTION = 64, 1024
OPENING, CLOSING = re.compile(r"\s*---[ \t]*\n"), re.compile(r"^(---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
# `description: Use when: ...` is not YAML, and `issue #1` would be cut short. Both are meant as prose.
PROSE = re.compile(r"""^(description:[ \t]+)([^\s"'|>#].*(?:\n+[ \t]+\S.*)*)""", re.MULTILINE | re.IGNORECASE)
ONE_LINE_VALUE = re.compile(r"^([\w-]+:[ \t]+)(\S.*?)[ \t]*$(?!\n+[ \t\]}])", re.MULTILINE)
UNPRINTABLE = re.compile(r"[\s\x00-\x1f\ud800-\udfff]+")
# The agent's `permissions` say what is allowed, and a merge could bring in keys that we have not seen.
LEFT_OUT = ("allowed-tools", "<<")


class Document(NamedTuple):
    name: str
    description: str
    front_matter: "MappingNode"
    body: str

    @property
    def has_hooks(self) -> bool:
        return "hooks" in _pairs(self.front_matter)

    def text(self, name: str) -> str:
        """Renders the SKILL.md under this name.

        Tools want the skill's name to be its folder's, and some skip a skill that has no description.
        """
        import yaml

        def scalar(value: str) -> yaml.ScalarNode:
            return yaml.ScalarNode("tag:yaml.org,2002:str", value)

        ours = {"name": name, "description": self.description}
        pairs: list[tuple[Node, Node]] = [(scalar(key), scalar(value)) for key, value in ours.items()]
        pairs += [pair for key, pair in _pairs(self.front_matter).items() if key not in (*ours, *LEFT_OUT)]
        front_matter = yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=False)
        return f"---\n{yaml.serialize(front_matter, allow_unicode=True, width=1 << 30)}---\n{self.body}"


def as_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", text).lower())[:LONGEST_NAME].strip("-")


def parse(raw: bytes, place: str, folder_name: str) -> Document:
    """Parses a SKILL.md.

    With no `name` the skill is called after its folder, and with no `description` its first line serves.
    """
    if len(raw) > MAX_BYTES:
        raise Invalid(f"{place} is over 1 MiB.", hint="Move the detail to other files in the skill's folder.")
    try:
        text = raw.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise Invalid(f"{place} is not UTF-8 text (byte {error.start}).", hint="Save it as UTF-8.") from None
    if "\0" in text:
        raise Invalid(f"{place} is not UTF-8 text (it holds NUL characters).", hint="Save it as UTF-8.")
    header, body = _split(text, place)
    front_matter = _compose(header, place)
    given_name = _field(front_matter, "name", place) or folder_name
    if not (name := as_name(given_name)):
        raise Invalid(
            f"{place}: {quote(given_name)} cannot name a skill.", hint="Give it a `name` of letters, digits and -."
        )
    description = _field(front_matter, "description", place) or body.lstrip("# \t\n").partition("\n")[0]
    if not (description := UNPRINTABLE.sub(" ", description).strip()):
        raise Invalid(f"{place} is empty.", hint="Give it a `description` and the skill's instructions.")
    return Document(name, description[:LONGEST_DESCRIPTION], front_matter, body)


def _split(text: str, place: str) -> tuple[str, str]:
    """Splits the text into front matter and body. The front matter keeps its line numbers."""
    if not (opening := OPENING.match(text)):
        return "", text
    if not (closing := CLOSING.search(text, opening.end())):
        raise Invalid(f"{place}: the front matter never ends.", hint="Put a line of --- after it.")
    if closing.start() > MAX_FRONT_MATTER:
        raise Invalid(f"{place}: the front matter is over 16 KiB.", hint="Move the detail below it.")
    return "\n" * opening[0].count("\n") + text[opening.end() : closing.start()], text[closing.end() :]


def _compose(header: str, place: str) -> "MappingNode":
    """Parses the front matter to YAML nodes, not values: `name: no` stays text, and aliases are never expanded."""
    import yaml

    fix = "Write `key: value` lines, with quotes around a value that holds punctuation."
    try:
        node = yaml.compose(_as_yaml(header), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        at = error.context_mark or error.problem_mark
        line = at.line + 1 if at else 1
        raise Invalid(f"{place}, line {line}: the front matter is not YAML ({error.problem}).", hint=fix) from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise Invalid(f"{place}: the front matter has control characters or deep nesting.", hint=fix) from None
    if node is None:
        return yaml.MappingNode("", [])
    if not isinstance(node, yaml.MappingNode):
        raise Invalid(f"{place}: the front matter has no keys.", hint=fix)
    return node


def _as_yaml(header: str) -> str:
    """Mends what the tools load though it is not YAML: a value such as `[file] [line]`, and tabs as indents."""
    header = PROSE.sub(_quoted, header.replace("\N{NO-BREAK SPACE}", " "))
    if _is_yaml(header):
        return header
    header = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), header)
    return ONE_LINE_VALUE.sub(lambda line: line[0] if _is_yaml(line[0]) else _quoted(line), header)


def _is_yaml(text: str) -> bool:
    import yaml

    try:
        yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError:
        return False
    return True


def _quoted(prose: re.Match[str]) -> str:
    return prose[1] + "'" + prose[2].replace("'", "''") + "'"


def _pairs(front_matter: "MappingNode") -> dict[str, tuple["Node", "Node"]]:
    return {key.value.lower(): (key, value) for key, value in front_matter.value if isinstance(key.value, str)}


def _field(front_matter: "MappingNode", key: str, place: str) -> str:
    pair = _pairs(front_matter).get(key)
    value = pair[1].value if pair else ""
    if not isinstance(value, str):
        raise Invalid(f"{place}: `{key}` is a list or a table.", hint="Make it text, in quotes.")
    return value.strip()
