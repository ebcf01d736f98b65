"""The `[editor]` table: the links that open a folder, or a line of a file, in the user's editor."""

import re
from typing import Annotated
from urllib.parse import quote as escaped

from msgspec import Struct

from multica_local.model.errors import quote
from multica_local.model.validation import BadKey, Schema, about

BY_PATH, BY_QUERY = "{}://file{{path}}:{{line}}", "{}://open?file={{path}}&line={{line}}"
KNOWN = {
    **{name: BY_PATH.format(name) for name in ("vscode", "vscode-insiders", "vscodium", "cursor", "windsurf", "zed")},
    **{name: BY_QUERY.format(name) for name in ("idea", "pycharm", "webstorm", "phpstorm")},
}
OWN_LINK = re.compile(r"(?!javascript:)[a-z][a-z0-9+.-]*://\S*\{path\}\S*", re.IGNORECASE)
LINE_PART = re.compile(r"(?:[:#]L?|[&?]\w+=)?\{line\}")


class EditorLinks(Struct):
    folder: str
    line: str  # has `{file}` and `{line}` to fill in. The file is named as in a diff, and is percent-encoded


class Editor(Schema, frozen=True, omit_defaults=True):
    link: Annotated[
        str, about("An editor's name, such as `cursor`, `zed` or `idea`, or an address with `{path}` and `{line}`.")
    ] = "vscode"

    def __post_init__(self) -> None:
        if self.link not in KNOWN and not OWN_LINK.fullmatch(self.link):
            fix = f"Write one of {', '.join(KNOWN)}, or an address such as {KNOWN['zed']}."
            raise BadKey("link", f"{quote(self.link)} is neither an editor nor an address.", hint=fix)

    def links(self, folder: str, top: str) -> EditorLinks:
        """Gives the links that open this folder. `top` is the folder from which a diff names its files."""
        link = KNOWN.get(self.link, self.link)
        return EditorLinks(
            LINE_PART.sub("", link).replace("{path}", escaped(folder)),
            link.replace("{path}", f"{escaped(top)}/{{file}}"),
        )
