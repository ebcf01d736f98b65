"""The files in a project that tell an AI tool what it may do, and what to start: its settings, hooks and MCP lists."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct, field

from multica_local.model.enums import ProviderName
from multica_local.model.records import Row

CLAUDE_SETTINGS = ".claude/settings.json .claude/settings.local.json"
# For each tool, what it obeys in a folder. A name that ends in `/` stands for the files up to three levels under it.
# Skills, commands and sub-agents are listed where their front matter can hold hooks, servers or permissions.
OBEYED = {
    ProviderName.CLAUDE: f"""{CLAUDE_SETTINGS} .mcp.json .claude/hooks/ .claude/skills/*/SKILL.md .claude/commands/
        .claude/agents/ .claude/output-styles/ .claude/workflows/""",
    ProviderName.CODEX: ".codex/config.toml .codex/hooks.json .codex/hooks/ .codex/rules/ .codex/agents/",
    ProviderName.GEMINI: """.gemini/settings.json .gemini/.env .gemini/hooks/ .gemini/policies/ .gemini/agents/
        .gemini/commands/""",
    ProviderName.OPENCODE: """opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc
        .opencode/plugin*/ .opencode/tool*/ .opencode/agent*/ .opencode/command*/""",
    ProviderName.COPILOT: f"""{CLAUDE_SETTINGS} .mcp.json .github/mcp.json .github/lsp.json .github/hooks/
        .github/copilot/settings*.json .github/agents/ .github/extensions/""",
    ProviderName.PI: ".pi/settings.json .pi/mcp.json .pi/extensions/",
    ProviderName.HERMES: ".hermes/plugins/",
    ProviderName.KIMI: ".mcp.json .kimi-code/mcp.json .kimi-code/local.toml .kimi-code/agents/",
    ProviderName.OPENCLAW: ".openclaw/extensions/",
    ProviderName.CURSOR: f"{CLAUDE_SETTINGS} .cursor/*.json .cursor/hooks/",
    ProviderName.KIRO: ".kiro/settings/ .kiro/agents/ .kiro/hooks/",
    ProviderName.ANTIGRAVITY: ".agents/*.json .agents/plugins/",
}
Files = Mapping[Path, bytes]


class SettingsChange(Row, frozen=True, kw_only=True):
    """What a run made of one such file, until a person accepts it."""

    path: str
    origin: str  # the same file in the user's checkout; `path` itself in place
    written: str  # a digest of the run's content; empty if it deleted the file
    approved: bytes | None  # the person's content; None if they had no such file
    issue_id: str
    task_id: int
    confined: bool

    @property
    def how_to_accept(self) -> str:
        if self.path != self.origin:
            return f"merge {self.issue_id}"
        return f"edit the file yourself or mark {self.issue_id} done"


class SettingsWatch(Row, frozen=True):
    """Such files as a run that is under way found them."""

    task_id: int
    issue_id: str
    directory: str
    origin: str  # the user's directory, for which a worktree stands in; `directory` itself in place
    confined: bool
    files: bytes  # MessagePack: each file's path and content


class ToolSettings(Struct, frozen=True):
    """The settings in and around a run's directory, by their paths there."""

    approved: Files = field(default_factory=dict)  # as the person last wrote or merged them
    present: Files = field(default_factory=dict)  # as they are, which is what a tool would find
    unapproved: Mapping[Path, SettingsChange] = field(default_factory=dict)  # where the difference is a run's

    def of(self, provider: ProviderName) -> "ToolSettings":
        """The settings files that one tool obeys."""
        return ToolSettings(
            {path: content for path, content in self.approved.items() if is_tool_setting(path, provider)},
            {path: content for path, content in self.present.items() if is_tool_setting(path, provider)},
            {path: change for path, change in self.unapproved.items() if is_tool_setting(path, provider)},
        )


@cache
def patterns(provider: ProviderName | None = None) -> Sequence[str]:
    """The globs for what this tool obeys in a folder, or any tool does. An ACP program could be any of them."""
    lists = [OBEYED.get(provider, "")] if provider and provider is not ProviderName.ACP else OBEYED.values()
    names = sorted({name for listed in lists for name in listed.split()})
    return [name + rest for name in names for rest in (("*", "*/*", "*/*/*") if name.endswith("/") else ("",))]


def is_tool_setting(path: str | Path, provider: ProviderName | None = None) -> bool:
    return bool(_expression(provider).search(str(path)))


def folder_of(setting: Path) -> Path:
    """The folder that a settings file is for, such as the one that holds its `.claude`."""
    found = _expression(None).search(str(setting))
    return Path(str(setting)[: found.start()] or "/") if found else setting


@cache
def _expression(provider: ProviderName | None) -> re.Pattern[str]:
    choices = "|".join(re.escape(pattern).replace(r"\*", "[^/]*") for pattern in patterns(provider))
    return re.compile(rf"(^|/)({choices})\Z" if choices else "(?!)", re.IGNORECASE)  # as macOS takes names
