"""What a service keeps of the installing shell's variables, and what it would miss."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from multica_local.config.environment import REFERENCE, user_environment
from multica_local.config.load import VARIABLES
from multica_local.model.errors import Invalid, quote

ALWAYS_KEPT = ("PATH", "LANG", "LC_ALL", "TZ")
NEEDED_BY_RUNS = re.compile(
    r"""\w+_(API_KEY|API_BASE|TOKEN|BASE_URL)
    # The tools' own settings, and those of the clouds that serve their models.
    | (ANTHROPIC|CLAUDE|CODEX|OPENAI|GEMINI|COPILOT|KIMI|KIRO|OPENCODE|OPENCLAW|HERMES|PI_CODING_AGENT|OLLAMA)_\w+
    | (AWS|AZURE|GOOGLE|GCLOUD|CLOUDSDK|CLOUD_ML|VERTEX)_\w+
    # The way to the network.
    | (?i:(HTTPS?|ALL|NO)_PROXY) | NODE_(EXTRA_CA_CERTS|USE_SYSTEM_CA) | SSL_CERT_(FILE|DIR) | \w+_CA_BUNDLE
    # Where git, the tools and builds keep their logins, settings and programs.
    | GH_(HOST|CONFIG_DIR) | GIT_(SSH|SSH_COMMAND|SSL_CAINFO|CONFIG_GLOBAL) | SSH_AUTH_SOCK | GNUPGHOME | DOCKER_HOST
    | CURSOR_CONFIG_DIR
    | XDG_(CONFIG|DATA)_HOME | (JAVA|ANDROID|CARGO|RUSTUP|PNPM|VOLTA)_HOME | (ASDF|MISE)_DATA_DIR | GOPATH""",
    re.VERBOSE,
)
TEMPORARY_FOLDERS = ("/tmp", "/private/tmp", "/var/folders", "/private/var/folders", "/run/user")
LINKS_OF_SHELLS = "fnm_multishells"  # fnm makes one in there for each shell, wherever it keeps that folder
MOST_LINKS = 40


def kept_variables(shell: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    for name in names:
        if name not in shell:
            raise Invalid(
                f"--env: this shell has no variable {quote(name.partition('=')[0])}.",
                hint="Export it, and give its name.",
            )
    kept = {name: shell[name] for name in (*ALWAYS_KEPT, *names) if name in shell}
    if "PATH" in kept:
        entries = (
            _without_login_links(Path(entry), shell) for entry in kept["PATH"].split(os.pathsep) if os.path.isabs(entry)
        )
        kept["PATH"] = os.pathsep.join(dict.fromkeys(map(str, entries))) or os.defpath
    return kept


def notices(config: str, shell: Mapping[str, str], kept: Mapping[str, str]) -> list[str]:
    """Tells of the variables that the service does not get, and of kept paths that will not outlast this login."""
    inherited, found = user_environment(shell), []
    used = {match[2] for match in REFERENCE.finditer(config) if not match[1]} - {"HOME", "USER"}
    used |= {name for name in inherited if NEEDED_BY_RUNS.fullmatch(name) and not _is_temporary(shell[name], shell)}
    used |= shell.keys() & VARIABLES.values()
    if names := sorted(used - kept.keys()):
        flags = " ".join(f"--env {name}" for name in names)
        found.append(
            f"The service does not get {', '.join(names)}. If runs need that: `multica-local service install {flags}`."
        )
    for name, value in kept.items():
        if paths := [path for path in value.split(os.pathsep) if _is_temporary(path, shell)]:
            found.append(f"{name} names {', '.join(paths)}, which may be gone after you log out. Runs would miss it.")
    return found


def _without_login_links(entry: Path, shell: Mapping[str, str]) -> Path:
    """Follows the links that last for one login. Others stay, since Homebrew's or Nix's outlive what they lead to."""
    for _ in range(MOST_LINKS):
        links = (part for part in (*reversed(entry.parents), entry) if os.path.islink(part))
        if not (link := next((link for link in links if _is_temporary(str(link), shell)), None)):
            break
        entry = Path(os.path.normpath(link.parent.resolve() / link.readlink() / entry.relative_to(link)))
    return entry


def _is_temporary(path: str, shell: Mapping[str, str]) -> bool:
    folders = filter(None, (*TEMPORARY_FOLDERS, tempfile.gettempdir(), shell.get("XDG_RUNTIME_DIR")))
    return LINKS_OF_SHELLS in Path(path).parts or any(map(Path(path).is_relative_to, folders))
