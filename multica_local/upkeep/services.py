"""The user's own service manager, which starts the server at login and again after a crash."""

import hashlib
import os
import plistlib
import re
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from multica_local.config.environment import settings_folder
from multica_local.config.executable import installed_command
from multica_local.config.home import DEFAULT_HOME, Home
from multica_local.config.real_paths import real_folder
from multica_local.model.errors import Invalid, Unavailable, quote
from multica_local.process.spawn import UNCONFINED, Command, Finished, run_blocking

STOP_SECONDS = 30
RESTART_SECONDS = 5
GUARDED_BY_MACOS = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage", "/Volumes")


class Service(ABC):
    file: Path

    def __init__(self, home: Home) -> None:
        self.home = home
        other = home.root != Home(DEFAULT_HOME).root
        self.name = "multica-local" + (f"-{hashlib.sha256(bytes(home.root)).hexdigest()[:8]}" if other else "")

    @abstractmethod
    def definition(self, argv: Sequence[str], environment: Mapping[str, str]) -> str: ...

    @abstractmethod
    def as_installed(self) -> tuple[list[str], dict[str, str]]:
        """Reads the command and the variables from the service's file."""

    @abstractmethod
    def start(self) -> None:
        """Starts the server now, and at each login."""

    @abstractmethod
    def stop(self) -> None:
        """Stops the server until the next `start`, and returns once it is gone."""

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def forget(self) -> None:
        """Tells the service manager that the service's file has been removed."""

    def notices(self, places: Sequence[str]) -> list[str]:
        """What the user should know of a service that works in these places."""
        return []


class Systemd(Service):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.file = settings_folder(os.environ) / "systemd/user" / f"{self.name}.service"

    def definition(self, argv: Sequence[str], environment: Mapping[str, str]) -> str:
        program, *arguments = map(_unit_word, argv)
        lines = [
            "[Unit]",
            "Description=multica-local",
            "StartLimitIntervalSec=300",
            "StartLimitBurst=10",
            "",
            "[Service]",
            f"ExecStart={' '.join([program, *(word.replace('$', '$$') for word in arguments)])}",
            *(f"Environment={_unit_word(f'{name}={value}')}" for name, value in environment.items()),
            f"StandardError=append:{str(self.home.log).replace('%', '%%')}",
            "Restart=on-failure",
            f"RestartSec={RESTART_SECONDS}",
            "# The server ends its runs itself, each in its tool's own way.",
            "KillMode=mixed",
            f"TimeoutStopSec={STOP_SECONDS}",
            "# A run that takes too much memory must not stop the others.",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def as_installed(self) -> tuple[list[str], dict[str, str]]:
        text = self.file.read_text().replace("%%", "%")
        command, variables = (" ".join(re.findall(f"(?m)^{key}=(.*)", text)) for key in ("ExecStart", "Environment"))
        return shlex.split(command.replace("$$", "$")), dict(pair.split("=", 1) for pair in shlex.split(variables))

    def start(self) -> None:
        self._control("daemon-reload")
        _succeeds("systemctl", "--user", "reset-failed", self.file.name)
        self._control("enable", "--now", self.file.name)

    def stop(self) -> None:
        self._control("disable", "--now", self.file.name)

    def is_running(self) -> bool:
        return _succeeds("systemctl", "--user", "is-active", self.file.name)

    def forget(self) -> None:
        _succeeds("systemctl", "--user", "daemon-reload")

    def _control(self, *words: str) -> None:
        _must("systemctl", "--user", *words)


class Launchd(Service):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._label, self._domain = f"local.{self.name}", f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._label}"
        self.file = Path.home() / "Library/LaunchAgents" / f"{self._label}.plist"

    def definition(self, argv: Sequence[str], environment: Mapping[str, str]) -> str:
        job = {
            "Label": self._label,
            "ProgramArguments": list(argv),
            "EnvironmentVariables": dict(environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_SECONDS,
            "ExitTimeOut": STOP_SECONDS,
            "ProcessType": "Interactive",  # or every run's processor time and disk would be throttled
            "StandardErrorPath": str(self.home.log),
        }
        return plistlib.dumps(job).decode()

    def as_installed(self) -> tuple[list[str], dict[str, str]]:
        job = plistlib.loads(self.file.read_bytes())
        return job["ProgramArguments"], job["EnvironmentVariables"]

    def start(self) -> None:
        _must("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        running = self.is_running()
        if _succeeds("launchctl", "print", self._target):
            _must("launchctl", "bootout", self._target)
        if running and self.home.root.exists():
            self.home.is_free(wait=True)  # `bootout` may return first

    def is_running(self) -> bool:
        """Whether the job has a process. Its state passes through other words before it is `running`."""
        return re.search(rb"(?m)^\s*pid = \d+", _run("launchctl", "print", self._target).output) is not None

    def forget(self) -> None:
        pass

    def notices(self, places: Sequence[str]) -> list[str]:
        """A service has none of the consents that the user gave their terminal."""
        guarded = [Path(real_folder(str(Path.home() / name))) for name in GUARDED_BY_MACOS]
        affected = [place for place in places if any(map(Path(real_folder(place)).is_relative_to, guarded))]
        return [
            "macOS may keep a service out of ~/Documents, ~/Desktop, ~/Downloads, cloud folders and other volumes. "
            + (f"That concerns {', '.join(affected)}. " if affected else "")
            + f"Work elsewhere, or give {os.path.realpath(installed_command()[0])} Full Disk Access in System Settings."
        ]


def service_for(home: Home) -> Service:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def check_storable(texts: Mapping[str, str]) -> None:
    for what, text in texts.items():
        if re.search("[\x00-\x1f\x7f\ud800-\udfff]", text):
            raise Invalid(
                f"{quote(what)} has a line break or another character that a service cannot hold.", hint="Remove it."
            )


def _unit_word(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _run(*argv: str) -> Finished:
    try:
        return run_blocking(Command(argv), UNCONFINED)
    except FileNotFoundError:
        return Finished(127, b"", f"there is no {argv[0]} on PATH")


def _succeeds(*argv: str) -> bool:
    return _run(*argv).code == 0


def _must(*argv: str) -> None:
    if (done := _run(*argv)).code:
        cause = done.errors.strip().rstrip(".") or f"exit code {done.code}"
        raise Unavailable(
            f"`{' '.join(argv)}` failed: {cause}.", hint="With no service manager, use `multica-local up --detach`."
        )
