"""`service install`: what the service is given, and proof that it came up."""

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.parsers.expat import ExpatError

from multica_local.config.atomic_files import replace_file
from multica_local.config.environment import REFERENCE
from multica_local.config.executable import installed_command
from multica_local.model.errors import Conflict, Invalid, Problem, quote
from multica_local.upkeep.home_lock import locked_home
from multica_local.upkeep.services import Service, check_storable
from multica_local.work.settings import Settings

ALWAYS_KEPT = ("PATH", "LANG", "LC_ALL", "TZ")
LOGIN = re.compile(r"\w+_(API_KEY|OAUTH_TOKEN|AUTH_TOKEN|BASE_URL)|CLAUDE_CONFIG_DIR|CODEX_HOME|HTTPS?_PROXY", re.I)
START_PATIENCE = 60.0


def install(
    service: Service, environ: Mapping[str, str], names: Sequence[str], port: int | None, config: Path | None
) -> list[str]:
    """Installs and starts the service, and returns what the user should know.

    An earlier install's options stay, unless they are named again.
    """
    home, installed = service.home, service.file.exists()
    earlier_flags, saved = _earlier(service) if installed else ({}, {})
    config = config or (Path(earlier_flags["config"]) if "config" in earlier_flags else None)
    if config and not config.exists():
        raise Invalid(f"{config} does not exist.", hint="Create it, or name another with --config.")
    environment = {name: environ.get(name, value) for name, value in saved.items()} | _environment(environ, names)
    settings = Settings(config or home.config, environment, {})
    flags = {"home": home.root, "port": earlier_flags.get("port") if port is None else port, "config": config}
    argv = [*installed_command(), "up", "--detached", "--no-open"]
    argv += [f"--{name}={value}" for name, value in flags.items() if value is not None]
    check_storable({**environment, **{word: word for word in argv}})
    if (address := home.address()) and not (installed and service.is_running()):
        raise Conflict(
            f"A server is running already (pid {address.pid}).", hint="Stop it with `multica-local down` first."
        )
    if installed:
        service.stop()
    with locked_home(home, config):
        replace_file(service.file, service.definition(argv, environment))
    try:
        service.start()
    except Problem:
        service.file.unlink()
        raise
    _await_server(service)
    return _lacking(settings.text, environ, environment)


def _earlier(service: Service) -> tuple[dict[str, str], dict[str, str]]:
    """Reads the installed service's options, and the variables that the user named."""
    try:
        argv, environment = service.as_installed()
    except (ValueError, KeyError, ExpatError):
        raise Invalid(f"{service.file} is damaged.", hint="Use `multica-local service uninstall` first.") from None
    options = dict(word[2:].split("=", 1) for word in argv if word.startswith("--") and "=" in word)
    return options, {name: value for name, value in environment.items() if name not in ALWAYS_KEPT}


def _environment(environ: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    for name in names:
        if name not in environ:
            raise Invalid(
                f"--env: this shell has no variable {quote(name.partition('=')[0])}.",
                hint="Export it, and give its name.",
            )
    return {name: environ[name] for name in (*ALWAYS_KEPT, *names) if name in environ}


def _await_server(service: Service) -> None:
    deadline = time.monotonic() + START_PATIENCE
    while not service.home.address():
        time.sleep(0.2)
        if (not service.is_running() or time.monotonic() > deadline) and not service.home.address():
            raise Problem("The service is installed, but its server has not started.", hint="See `multica-local logs`.")


def _lacking(config: str, shell: Mapping[str, str], kept: Mapping[str, str]) -> list[str]:
    used = {found[2] for found in REFERENCE.finditer(config) if not found[1]} - {"HOME", "USER"}
    used |= {name for name in shell if LOGIN.fullmatch(name)}
    if not (names := sorted(used - kept.keys())):
        return []
    flags = " ".join(f"--env {name}" for name in names)
    return [f"The service does not get {', '.join(names)}. If runs need that: `multica-local service install {flags}`."]
