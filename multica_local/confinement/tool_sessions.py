"""Where the AI tools keep their sessions. These may show an eval's answer, from another run or the user's own work."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from multica_local.config.environment import settings_folder, users_home
from multica_local.model.enums import ProviderName

# The variable that moves a tool's folder, that folder in the user's home, and the entries in it.
SESSIONS = {
    ProviderName.CLAUDE: ("CLAUDE_CONFIG_DIR", ".claude", "projects file-history history.jsonl plans paste-cache"),
    ProviderName.CODEX: (
        "CODEX_HOME",
        ".codex",
        "sessions archived_sessions history.jsonl memories *.sqlite *.sqlite-wal",
    ),
    ProviderName.GEMINI: ("GEMINI_CLI_HOME", "", ".gemini/tmp .gemini/history"),
    ProviderName.OPENCODE: (
        "XDG_DATA_HOME",
        ".local/share",
        "opencode/opencode*.db* opencode/storage opencode/snapshot opencode/tool-output",
    ),
    ProviderName.COPILOT: ("COPILOT_HOME", ".copilot", "session-state"),
    ProviderName.PI: ("PI_CODING_AGENT_DIR", ".pi/agent", "sessions"),
    ProviderName.HERMES: ("HERMES_HOME", ".hermes", "state.db state.db-wal sessions"),
    ProviderName.KIMI: ("KIMI_CODE_HOME", ".kimi-code", "sessions"),
    ProviderName.OPENCLAW: ("OPENCLAW_STATE_DIR", ".openclaw", "agents/*/sessions"),
    ProviderName.CURSOR: ("CURSOR_CONFIG_DIR", ".cursor", "chats projects"),
    ProviderName.KIRO: ("KIRO_HOME", ".kiro", "sessions"),
    ProviderName.ANTIGRAVITY: ("", ".gemini/antigravity-cli", "conversations brain"),
}


def paths(environment: Mapping[str, str]) -> Iterator[Path]:
    """Lists the files and folders of sessions that exist."""
    for variable, usual, entries in SESSIONS.values():
        folders = {users_home(environment) / usual, *map(Path, filter(None, [environment.get(variable)]))}
        for folder in sorted(folders):
            yield from (path for pattern in entries.split() for path in folder.glob(pattern))
    yield from settings_folder(environment).glob("cursor/chats")  # its place if `XDG_CONFIG_HOME` is set
