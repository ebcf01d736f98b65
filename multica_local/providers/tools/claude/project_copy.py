"""A copy of a project's settings, which Claude Code reads in place of the files that a run can write.

Claude Code is given it with `--project-config-root`. Skills, commands and sub-agents keep their names, and instruction
files still load from the project itself.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from multica_local.model.tool_settings import Files, ToolSettings, folder_of
from multica_local.providers.base import Launch
from multica_local.providers.launch.json_settings import merged
from multica_local.providers.tools.claude.front_matter import Document
from multica_local.providers.tools.claude.starters import hook_shell
from multica_local.providers.tools.claude.user_settings import Settings, parsed, read, strings, table

SETTINGS, LOCAL_SETTINGS, SERVERS = ".claude/settings.json", ".claude/settings.local.json", ".mcp.json"
HOOK_SCRIPTS, SUB_AGENTS = ".claude/hooks", ".claude/agents/"
# None of these starts a program or opens a path. A key that we do not know might.
HARMLESS = """
    agent allowedMcpServers alwaysThinkingEnabled attribution autoMemoryEnabled availableModels claudeMdExcludes
    deniedMcpServers disableAllHooks disabledMcpjsonServers disableSkillShellExecution effortLevel
    enableAllProjectMcpServers enabledMcpjsonServers includeCoAuthoredBy includeGitInstructions language model
    outputStyle respectGitignore skillOverrides
"""
NARROWING = ("deny", "ask", "blockReadsOutsideWorkingDirectories")
NARROW_MODES = ("plan", "dontAsk")
HOOKS_WITH_NO_PROGRAM = ("http", "prompt", "agent", "mcp_tool")
# The variables that choose and tune the model. Any other could make Claude Code itself load a file that a run wrote.
FOR_THE_MODEL = re.compile(
    r"""ANTHROPIC_.* | CLAUDE_CODE_(USE_.*|SKIP_.*_AUTH|DISABLE_.*|MAX_.*|SUBAGENT_MODEL) | DISABLE_.* | MAX_.*
    | .*_TIMEOUT(_MS)? | AWS_(REGION|PROFILE) | CLOUD_ML_REGION | VERTEX_REGION_.*""",
    re.VERBOSE,
)
PROJECT_VARIABLE = "${CLAUDE_PROJECT_DIR}"
HOOK_SCRIPT = re.compile(r"""(\$\{?CLAUDE_PROJECT_DIR\}?("?)/|(?<![\w/.~-])(?:\./)?)\.claude/hooks/""")


class ProjectCopy:
    def __init__(self, settings: ToolSettings, directory: Path, folder: Path) -> None:
        self._settings, self._directory, self.folder = settings, directory, folder
        self.approved = self._settings_in(settings.approved)
        self.servers: Settings = {}
        for place in [*reversed(directory.parents), directory]:
            self.servers |= table(parsed(settings.approved.get(place / SERVERS)), "mcpServers")
        self.variables = {name: str(value) for name, value in table(self.approved, "env").items()}
        # What the project refuses binds a run, in the person's version and in the files as they are.
        both = merged(self._settings_in(settings.present), self.approved)
        self.refusals = {key: [*dict.fromkeys(strings(both, "permissions", key))] for key in ("deny", "ask")}
        self.sandbox = table(self.approved, "sandbox")
        self._starter: str | None = None

    @property
    def server_names(self) -> list[str]:
        """Those of the project's list, and those that its sub-agents bring."""
        lists = (document.value("mcpServers") for document in self._sub_agents_with_programs().values())
        own = (name for listed in lists if isinstance(listed, list) for entry in listed for name in table(entry))
        return [*self.servers, *own]

    def add_to(self, launch: Launch, starter: str | None, config: Path) -> Launch:
        """Adds the copy to a launch. With a `starter`, it is filtered, and that program starts each of its commands."""
        self._starter = starter
        settings = self._filtered(config) if starter else self.approved | self._hooks_of(self.approved)
        settings = merged(settings, {"disabledMcpjsonServers": self._servers_above(config)})
        servers = {name: self._server(server) for name, server in self.servers.items()}
        files = {SETTINGS: json.dumps(settings), SERVERS: json.dumps({"mcpServers": servers})}
        programs, links = dict[str, str](), dict[str, str]()
        for name, path in self._nearest().items():
            text = self._settings.approved[path].decode(errors="surrogateescape")
            if name.startswith(f"{HOOK_SCRIPTS}/"):
                programs[name] = text
            elif name not in (SETTINGS, LOCAL_SETTINGS, SERVERS):
                document = Document(text)
                files[name] = document.text_with(self._filtered_entries(document)) if name.endswith(".md") else text
            if path.name == "SKILL.md":
                links |= {os.path.join(os.path.dirname(name), beside.name): str(beside) for beside in _beside(path)}
        argv = [*launch.argv, "--project-config-root", str(self.folder)]
        # It starts a sub-agent's hooks and servers only from a folder that the user has trusted, or from this flag.
        if "-p" in argv and (sub_agents := self._sub_agents_with_programs()):
            files["agents.json"] = json.dumps({name: self._definition(it) for name, it in sub_agents.items()})
            argv += ["--agents", str(self.folder / "agents.json")]
        return replace(
            launch,
            argv=argv,
            folders=[*launch.folders, str(self.folder / ".git")],  # it looks no higher than this for skills
            files={**launch.files, **self._placed(files)},
            programs={**launch.programs, **self._placed(programs)},
            links={**launch.links, **self._placed(links)},
        )

    def _placed(self, by_name: Mapping[str, str]) -> dict[str, str]:
        return {str(self.folder / name): value for name, value in by_name.items()}

    def _settings_in(self, files: Files) -> Settings:
        # In a sub-folder, Claude Code keeps the local settings at the top of the checkout.
        local = [place / LOCAL_SETTINGS for place in [*reversed(self._directory.parents), self._directory]]
        return reduce(merged, (parsed(files.get(path)) for path in [self._directory / SETTINGS, *local]), {})

    def _nearest(self) -> dict[str, Path]:
        """The file for each name in the copy: the directory's own, or else one from above it, or else from below."""

        def distance(path: Path) -> tuple[bool, int]:
            folder = folder_of(path)
            return self._directory in folder.parents, abs(len(folder.parts) - len(self._directory.parts))

        paths = sorted(self._settings.approved, key=distance, reverse=True)
        return {str(path.relative_to(folder_of(path))): path for path in paths}

    def _servers_above(self, config: Path) -> list[str]:
        """Claude Code also reads the lists above the copy, which a run can write if our home is in its project."""
        above = (place for place in self.folder.parents if not config.is_relative_to(place))
        return [name for at in above for name in table(read(at / SERVERS), "mcpServers") if name not in self.servers]

    def _filtered(self, config: Path) -> Settings:
        theirs = self.approved
        kept = {key: theirs[key] for key in HARMLESS.split() if key in theirs} | self._hooks_of(theirs)
        kept["env"] = {name: value for name, value in self.variables.items() if FOR_THE_MODEL.fullmatch(name)}
        kept["permissions"] = {key: value for key, value in table(theirs, "permissions").items() if key in NARROWING}
        kept["permissions"]["allow"] = [it for it in strings(theirs, "permissions", "allow") if it.startswith("mcp__")]
        if isinstance(theirs.get("apiKeyHelper"), str):
            kept["apiKeyHelper"] = self._shell_line(theirs["apiKeyHelper"])
        # A plugin runs as the user, so not one from a marketplace that is a folder: a run may have written there.
        markets = read(config / "plugins/known_marketplaces.json")
        fetched = [name for name in markets if table(markets, name, "source").get("source") in ("github", "git", "url")]
        plugins = table(theirs, "enabledPlugins").items()
        kept["enabledPlugins"] = {name: on for name, on in plugins if not on or name.rpartition("@")[2] in fetched}
        return kept

    def _hooks_of(self, settings: Settings) -> Settings:
        hooks = {
            event: [table(group) | {"hooks": [*self._handlers(table(group).get("hooks"))]} for group in groups]
            for event, groups in table(settings, "hooks").items()
            if isinstance(groups, list)
        }
        return {"hooks": hooks}

    def _handlers(self, handlers: object) -> Iterator[Settings]:
        for handler in map(table, handlers if isinstance(handlers, list) else ()):
            if handler.get("type") == "command" and isinstance(command := handler.get("command"), str):
                if "args" in handler:
                    argv = [self._in_project(word) for word in (command, *strings(handler, "args"))]
                    program, *args = [self._starter, *argv] if self._starter else argv
                    yield handler | {"command": program, "args": args}
                else:
                    yield handler | {"command": self._shell_line(self._approved_scripts(command, "$MULTICA_SETTINGS"))}
            elif handler.get("type") in HOOKS_WITH_NO_PROGRAM or not self._starter:
                yield handler

    def _shell_line(self, line: str) -> str:
        return shlex.join([self._starter, *hook_shell(), line]) if self._starter else line

    def _in_project(self, word: str) -> str:
        """Fills in the project's directory, for which Claude Code would put the copy's."""
        return self._approved_scripts(word, str(self.folder)).replace(PROJECT_VARIABLE, str(self._directory))

    def _approved_scripts(self, command: str, copy: str) -> str:
        """Points a hook at the person's version of its scripts, if the project's are not that."""
        approved, present = (
            {path: content for path, content in files.items() if path.is_relative_to(self._directory / HOOK_SCRIPTS)}
            for files in (self._settings.approved, self._settings.present)
        )
        if approved == present:
            return command
        return HOOK_SCRIPT.sub(lambda found: f"{copy}{found[2] or ''}/{HOOK_SCRIPTS}/", command)

    def _server(self, definition: object) -> Settings:
        text = json.dumps(definition)
        for name, value in {**self.variables, "CLAUDE_PROJECT_DIR": str(self._directory)}.items():
            escaped = json.dumps(value)[1:-1].replace("\\", "\\\\")
            text = re.sub(rf"\$\{{{re.escape(name)}(:-[^}}]*)?\}}", escaped, text)
        server = table(json.loads(text))
        if self._starter and "headersHelper" in server:
            server["headersHelper"] = self._shell_line(str(server["headersHelper"]))
        if not (self._starter and "command" in server):
            return server
        # Its variables take their own names only inside, since such as LD_PRELOAD would act on the starter.
        env = {name: value for name, value in table(server, "env").items() if name.isascii() and name.isidentifier()}
        script = "".join(f'export {name}="$MULTICA_FOR_{name}"; ' for name in env) + 'exec "$@"'
        return server | {
            "command": self._starter,
            "args": ["/bin/sh", "-c", script, "sh", str(server["command"]), *strings(server, "args")],
            "env": {f"MULTICA_FOR_{name}": value for name, value in env.items()},
        }

    def _filtered_entries(self, document: Document) -> Settings:
        """The entries of a skill, a command or a sub-agent that start a program or raise its rights."""
        entries: Settings = {}
        if "hooks" in document:
            entries |= self._hooks_of({"hooks": document.value("hooks")})
        if "mcpServers" in document:  # each is a name, or servers by their names
            listed = found if isinstance(found := document.value("mcpServers"), list) else []
            entries["mcpServers"] = [
                it if isinstance(it, str) else {name: self._server(server) for name, server in table(it).items()}
                for it in listed
            ]
        if "permissionMode" in document and self._starter:
            entries["permissionMode"] = mode if (mode := document.value("permissionMode")) in NARROW_MODES else None
        return entries

    def _sub_agents_with_programs(self) -> dict[str, Document]:
        documents = (
            Document(self._settings.approved[path].decode(errors="replace"))
            for name, path in self._nearest().items()
            if name.startswith(SUB_AGENTS) and name.endswith(".md")
        )
        return {str(it.value("name")): it for it in documents if "name" in it and ("hooks" in it or "mcpServers" in it)}

    def _definition(self, document: Document) -> Settings:
        """A sub-agent as `--agents` takes it."""
        definition = {
            key: document.value(key) for key in ("model", "maxTurns", "effort", "permissionMode") if key in document
        }
        for key in ("tools", "disallowedTools", "skills"):
            if names := key in document and document.value(key):
                definition[key] = names if isinstance(names, list) else re.split(r"\s*,\s*(?![^(]*\))", str(names))
        definition |= {"description": str(document.value("description")), "prompt": document.body or " "}
        return {
            key: value for key, value in (definition | self._filtered_entries(document)).items() if value is not None
        }


def _beside(skill: Path) -> list[Path]:
    """A skill's other files. A hidden one could make the folder a plugin, whose hooks we do not filter."""
    entries = skill.parent.glob("[!.]*")
    return [entry for entry in entries if entry.name.lower() != skill.name.lower()]
