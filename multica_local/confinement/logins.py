"""Where the user's keys and logins are, and the sockets of the programs that act with the user's rights."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from multica_local.config.environment import settings_folder

IN_HOME = """
    .ssh .gnupg .aws .azure .kube .1password .password-store .local/share/keyrings Library/Keychains
    .git-credentials .git-credential-cache .cache/git/credential .netrc .docker .colima .orbstack/run .rd/docker.sock
    .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/uv/credentials
    .m2/settings.xml .m2/settings-security.xml .composer/auth.json
"""
MAC_SETTINGS = "Library/Application Support"
IN_SETTINGS = "gcloud gh hub glab-cli git/credentials containers/auth.json pypoetry/auth.toml composer/auth.json"
# Each names one of the above in another place, or a socket. It is hidden, and the variable is kept out.
PATH_VARIABLES = """
    SSH_AUTH_SOCK GNUPGHOME GH_CONFIG_DIR DOCKER_CONFIG DOCKER_CERT_PATH REGISTRY_AUTH_FILE NETRC XDG_RUNTIME_DIR
    TMUX DOCKER_HOST CONTAINER_HOST DBUS_SESSION_BUS_ADDRESS DBUS_SYSTEM_BUS_ADDRESS NOTIFY_SOCKET
"""
PATH_IN_ADDRESS = re.compile(r"(?:unix://|unix:path=)(/[^,;]*).*|(/.*?)(?:,\d+,\d+)?")
LOGIN_VARIABLES = re.compile(
    r"""(GH|GITHUB)(_ENTERPRISE)?_TOKEN | (GITLAB|GLAB)_TOKEN | (GIT|SSH)_ASKPASS | VSCODE_(GIT|IPC)_.*
    | SSH_AGENT_PID | GPG_AGENT_INFO | TMUX_PANE | DOCKER_(AUTH_CONFIG|PASSWORD)
    | (NPM|NODE_AUTH|YARN_NPM_AUTH)_TOKEN | (?i:npm_config_.*_(auth|authtoken|password)) | CARGO_REGISTR.*_TOKEN
    | (TWINE|UV_PUBLISH|UV_INDEX_.*|POETRY_HTTP_BASIC_.*)_PASSWORD | UV_PUBLISH_TOKEN | POETRY_PYPI_TOKEN_.*""",
    re.VERBOSE,
)
# In a settings file: a line that is a login, or the user and password in a web address.
LOGIN_IN_SETTINGS = re.compile(
    r"""^( .*\b_(auth|authToken|password) | [ \t]*(token|oauth-?token|password|smtpPass) )\s*=.*\n?
    | ^[ \t]*( npmAuth(Token|Ident): | extraHeader\s*=.*(authorization|token) ).*\n?
    | ((?<=http://)|(?<=https://)) [^/\s"']+@""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
INCLUDED = re.compile(r'(?im)^\s*(?:\[include[^]]*\]\s*)?path\s*=\s*"?([^"\n;#]*[^"\s;#])')


def paths(home: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    """Lists the files, folders and sockets to hide, whether or not they exist."""
    yield from (home / name for name in IN_HOME.split())
    for settings in {home / ".config", home / MAC_SETTINGS, settings_folder(environment)}:
        yield from (settings / name for name in IN_SETTINGS.split())
    if cargo := environment.get("CARGO_HOME"):
        yield from (Path(cargo, name) for name in ("credentials", "credentials.toml"))
    if tmux := environment.get("TMUX_TMPDIR"):
        yield Path(tmux, f"tmux-{os.getuid()}")
    for name in PATH_VARIABLES.split():
        if found := PATH_IN_ADDRESS.fullmatch(environment.get(name, "")):
            yield Path(found[1] or found[2])


def session_bus(environment: Mapping[str, str]) -> list[Path]:
    """Finds the socket of the user's D-Bus, through which a tool asks the keyring for its login."""
    found = PATH_IN_ADDRESS.fullmatch(environment.get("DBUS_SESSION_BUS_ADDRESS", ""))
    usual = [f"{folder}/bus"] if (folder := environment.get("XDG_RUNTIME_DIR")) else []
    return [Path(path).resolve() for path in ([found[1] or found[2]] if found else usual) if os.path.exists(path)]


def variables(environment: Mapping[str, str]) -> list[str]:
    """Lists the variables that only carry a login, or lead to one or to a socket."""
    return [name for name in environment if name in PATH_VARIABLES.split() or LOGIN_VARIABLES.fullmatch(name)]


def mixed_settings(home: Path, environment: Mapping[str, str]) -> Iterator[tuple[str, Path, str]]:
    """Finds the files that hold a login beside settings that a build needs, such as its registry's address.

    Gives the variable that names another file in its place, the file, and its text without the login.
    """
    usual = {
        "npm_config_userconfig": [home / ".npmrc"],
        "PIP_CONFIG_FILE": [
            home / ".pip/pip.conf",
            *(folder / "pip/pip.conf" for folder in (settings_folder(environment), home / MAC_SETTINGS)),
        ],
    }
    for variable, files in usual.items():
        named = environment.get(variable) or environment.get(variable.upper())
        for file in [*files, Path(named)] if named else files:
            if (text := settings_text(file)) != without_logins(text):
                yield variable, file, without_logins(text)


def covered_settings(home: Path, environment: Mapping[str, str], configs: Iterable[Path]) -> dict[Path, str]:
    """Like `mixed_settings`, for the files that no variable can replace. Gives each one's text without the login.

    `configs` are those of the repository and its submodules.
    """
    settings = settings_folder(environment)
    named = map(Path, filter(None, map(environment.get, ("GIT_CONFIG_GLOBAL", "UV_CONFIG_FILE"))))
    files = [home / ".gitconfig", settings / "git/config", *configs, *named]
    files += [settings / "uv/uv.toml", home / ".yarnrc.yml", home / ".yarnrc", home / ".cargo/config.toml"]
    texts: dict[Path, str] = {}
    while files:
        file = files.pop()
        if (real := Path(os.path.realpath(file))) not in texts:
            texts[real] = settings_text(real)
            paths = INCLUDED.findall(texts[real]) if file.suffix != ".toml" else ()
            files += [home / path[2:] if path.startswith("~/") else file.parent / path for path in paths]
    return {file: cleaned for file, text in texts.items() if (cleaned := without_logins(text)) != text}


def settings_text(file: Path) -> str:
    return file.read_text(errors="surrogateescape") if os.path.isfile(file) and os.access(file, os.R_OK) else ""


def without_logins(settings: str) -> str:
    return LOGIN_IN_SETTINGS.sub("", settings)
