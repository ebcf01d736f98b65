"""The configuration in force: the last good reading of the file.

Each request and each claim costs one `stat` of the file. A watcher would wake the idle server four times a second.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from multica_local.config import load, mcp_entries, saving
from multica_local.config.schema import Config
from multica_local.model.errors import Invalid
from multica_local.providers import registry

HOW_TO_RELOAD = "use Reload on any page, or run `multica-local config reload`"


class Settings:
    def __init__(
        self, path: Path, environ: Mapping[str, str], flags: Mapping[str, str], folder: Path | None = None
    ) -> None:
        """Reads the file. Relative paths start from `folder`, or else from the file's own."""
        self.path, self._folder = path, folder or path.parent
        self.problem: str | None = None
        self.outside_edits = 0  # how often the file was found changed by someone else
        self._environ = environ
        self._overrides = load.overrides(environ, flags)
        self._discovered = False
        self.reload()

    def reload(self, on_request: bool = True) -> None:
        """Reads the file again. An invalid one raises, and leaves the last good configuration in force."""
        self._stamp = self._stat()
        try:
            text = load.read_text(self.path)
            # It would mean the defaults, which may grant more than the file did. Editors also pass through it.
            if not (text.strip() or on_request):
                raise Invalid(f"{self.path} is gone or empty.", hint=f"If you meant that, {HOW_TO_RELOAD}.")
            self.config, self._discovered, self.omissions = self._parse(text)
        except Invalid as problem:
            self.problem = str(problem)
            raise
        self.text, self.problem = text, None

    def changed_on_disk(self) -> bool:
        """True once for each time that the file is touched."""
        stamp, self._stamp = self._stamp, self._stat()
        return stamp != self._stamp

    def is_current(self) -> bool:
        try:
            return load.read_text(self.path) == self.text
        except Invalid:
            return False

    def text_with_agents(self) -> str:
        """The file's text with the tools found on PATH written out, which its first agent would otherwise replace."""
        from multica_local.config import edit  # only an edit needs it

        text = self.text
        for name, agent in self.config.agents.items() if self._discovered else ():
            text = edit.with_entry(text, "agents", name, {"provider": agent.provider.value, "found_on_path": True})
        return text

    def save(self, text: str) -> None:
        """Writes the file. An edit may keep an MCP server that is left out, but not add one."""
        known = {omission.text for omission in self.omissions}
        for omission in self._parse(text)[2]:
            if omission.fault and omission.text not in known:
                raise omission.fault
        saving.save(self.path, text)
        self.reload()

    def _parse(self, text: str) -> tuple[Config, bool, list[mcp_entries.Omission]]:
        try:
            data = load.parse_toml(text)
            if discovered := "agents" not in data:
                data["agents"] = {
                    name.value: {"provider": name, "found_on_path": True} for name in registry.installed(self._environ)
                }
            omissions = mcp_entries.keep_usable(data)
            config = load.to_config(data, self._folder)
            for name, agent in config.agents.items():
                registry.check_settings(name, agent)
                registry.check_fallback(name, config.agents)
        except Invalid as problem:
            raise Invalid(f"{self.path}: {problem.cause}", problem.field, hint=problem.hint) from None
        return replace(config, runtime=replace(config.runtime, **self._overrides)), discovered, omissions

    def _stat(self) -> tuple[int, int, int] | None:
        try:
            found = os.stat(self.path)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_ctime_ns
