"""Where a skill comes from: the text that names a folder, a zip or a git repository."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from multica_local.model.errors import Invalid, quote

URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]*)://([^/]*@)?(?P<host>[^/]*)", re.IGNORECASE)
SCP_LIKE = re.compile(r"(\w[\w.-]*@)?\w[\w.-]*:(?![:-])[^@]*$")
WEB_PAGE = re.compile(
    r"(https://(?:github\.com/[^/]+/[^/]+|.+?(?=/-/)))(?:/-)?/(?:tree|blob)/([^/]+)/?(.*?)(?:/?SKILL\.md)?/?"
)
REF = re.compile(r"(\w[\w./@+-]*)?")
CREDENTIAL = re.compile(
    r"""[\w+]+:// ( .*\? | [^/]*:[^/]*@ | [^/:\[]*:(?!\d+/).*@ )  # a query, or a password, which may hold a slash
    | (?!ssh:)[\w+]+://[^/]*@  # a token in the user's place
    | [^/:@]+:(?!//)[^#]*@""",
    re.VERBOSE | re.IGNORECASE,
)
ARCHIVES = (".zip", ".skill")
LONGEST_SOURCE = 4096


class Source(NamedTuple):
    kind: Literal["path", "download", "git"]
    location: str
    ref: str = ""
    folder: str = ""

    def __str__(self) -> str:
        suffix = self.ref + (f":{self.folder}" if self.folder else "")
        return self.location + (f"#{suffix}" if suffix else "")


def is_name(entry: str) -> bool:
    """Tells whether the entry is the name of an added skill, rather than a source."""
    return bool(re.fullmatch(r"\w[\w. -]*", entry)) and not entry.lower().endswith((*ARCHIVES, ".git", ".md"))


def anchored_entry(entry: str, base: Path) -> str:
    """Normalises an entry of an agent's `skills` to the one spelling that the cache knows it by."""
    return entry.strip() if is_name(entry.strip()) else str(parse_source(entry, base))


def parse_source(text: str, base: Path) -> Source:
    text = text.strip()
    if not text or len(text) > LONGEST_SOURCE or re.search(r"[\x00-\x1f\x7f]", text):
        raise Invalid(f"A skill's source is one line of up to {LONGEST_SOURCE:,} characters: a folder, a zip or a URL.")
    if CREDENTIAL.match(text):
        raise Invalid(
            "A skill's URL cannot hold a user, password, token or ?query, because it is stored and shown.",
            hint="Leave that out, and let git sign in with an SSH key or a credential helper.",
        )
    if page := WEB_PAGE.fullmatch(text):
        return _repository(page[1], unquote(f"{page[2]}:{page[3]}"))
    location, _, suffix = text.partition("#")
    if url := URL.match(location):
        scheme = url["scheme"].lower()
        if scheme not in ("https", "http", "ssh", "git", "file") or url["host"].startswith("-"):
            raise Invalid(f"{quote(text)} cannot be fetched.", hint="Use an https, http, ssh, git or file URL.")
        if location.lower().endswith(ARCHIVES) and scheme == "file":
            return Source("path", os.path.join(base, unquote(location[url.end() :])))
        if location.lower().endswith(ARCHIVES) and scheme.startswith("http"):
            return Source("download", location)
        return _repository(scheme + location[len(scheme) :], suffix)
    if SCP_LIKE.match(location):
        return _repository(location, suffix)
    if re.match(r"-|[^/]*:", text):
        raise Invalid(f"{quote(text)} is neither a URL nor a path.", hint="If it is a path, start it with ./")
    if location.rstrip("/").endswith(".git"):
        return _repository(_absolute(location, base), suffix)
    path = _absolute(text, base)
    return Source("path", os.path.dirname(path) if os.path.basename(path).lower() == "skill.md" else path)


def _repository(location: str, suffix: str) -> Source:
    ref, _, folder = suffix.partition(":")
    parts = [part for part in folder.split("/") if part not in ("", ".")]
    if not REF.fullmatch(ref) or ".." in parts:
        raise Invalid(
            f"{quote(suffix)} is not a ref and folder of {location}.", hint="Write URL#REF, or URL#REF:FOLDER."
        )
    return Source("git", location.rstrip("/"), ref, "/".join(parts))


def _absolute(path: str, base: Path) -> str:
    return os.path.normpath(os.path.join(base, os.path.expanduser(path)))
