"""Makes a recording fit to share. The secrets that we gave the run were never stored, but it may have read more."""

import re
from collections.abc import Mapping
from typing import Any

from multica_local.config.environment import EMBEDDED, HARMLESS, SECRET_NAME, secrets_in
from multica_local.model.redaction import Redactor

REMOVED = "[secret]"
KNOWN_FORMS = re.compile(
    r"""-----BEGIN[A-Z ]*PRIVATE\ KEY[A-Z ]*-----.*?(?:-----END[A-Z ]*-----|\Z)
    | \b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|pypi-|hf_|AIza|mlt?_)[\w-]{20,}
    | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b
    | \beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
    | (?<=hooks\.slack\.com/services/)[\w/]+
    | (?<=/api/webhooks/)[0-9]+/[\w-]{20,}
    | (?<=/webhooks/)[0-9a-f]{40}""",
    re.VERBOSE | re.DOTALL,
)
ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?=([\w-]{1,80})\\?["']?[ \t]*[=:][ \t]*(?:\\?"([^"\\\n]+)|'([^'\n]+)|([^\s"',;&]+)))"""
)
OPTION = re.compile(r"""(?<!\S)--?([\w-]{1,80})[ \t]+(?=(?:"([^"\n]+)|'([^'\n]+)|([^\s"';&-][^\s"';&]*)))""")
# A login as curl takes it or .netrc holds it, and a cookie.
LOGIN = re.compile(
    r"""(?<!\S)(?:-u|--user)[ =]["']?[^\s:"']{0,80}:([^\s"']+)
    | \blogin\s+\S+\s+password\s+(\S+)
    | \bcookie:[ ]*([^\n"']+)""",
    re.VERBOSE | re.IGNORECASE,
)
PLAIN_WORD = re.compile(r"[A-Za-z_.]+(\(.*)?|\$.*")  # unquoted, it is more likely code than a secret


def redacted(recording: Any, environ: Mapping[str, str]) -> Any:
    """Returns the recording without its secrets. A secret that is recognised in one place is removed from all."""
    texts: list[str] = []
    _mapped(recording, lambda key, text: texts.append(f'{key}="{text}"\n{text}'))
    scrub = Redactor([*secrets_in(environ), *(secret for text in texts for secret in _secrets_of(text))])
    places = {attempt["work_dir"]: "." for attempt in recording["attempts"]}
    places |= {home: "~"} if len(home := environ.get("HOME", "")) > 1 else {}

    def clean(key: str, text: str) -> str:
        text = KNOWN_FORMS.sub(REMOVED, scrub.text(text))
        for path, short in places.items():
            text = re.sub(rf"(?<![\w.-]){re.escape(path)}(?![\w-])", short, text)
        return text

    return _mapped(recording, clean)


def _secrets_of(text: str) -> list[str]:
    matches = (*EMBEDDED.finditer(text), *LOGIN.finditer(text))
    found = [match[match.lastindex or 0].rstrip("'\"\\") for match in matches]
    for name, double, single, bare in (*ASSIGNMENT.findall(text), *OPTION.findall(text)):
        if SECRET_NAME.search(name.replace("-", "_")) and (name.isupper() or not PLAIN_WORD.fullmatch(bare)):
            found.append(double or single or bare)
    return [secret for secret in found if not HARMLESS.fullmatch(secret)]


def _mapped(value: Any, change: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {change("", name): _mapped(inner, change, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_mapped(inner, change, key) for inner in value]
    return change(key, value) if isinstance(value, str) else value
