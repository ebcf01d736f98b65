"""Claude Code, in print mode."""

import json
import sys
from pathlib import Path
from typing import Any

from multica_local.git.ignores import excludes_variables, user_excludes
from multica_local.model.words import Permissions
from multica_local.providers import sandbox
from multica_local.providers.base import CALLBACK_SERVER, TOKEN_VARIABLE, Job, Launch, Provider
from multica_local.providers.claude_events import ClaudeReader

PLACEHOLDERS = (
    ".bash_profile .bashrc .claude .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc"
).split()


class Claude(Provider):
    reader = ClaudeReader
    program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    honours = frozenset({"model", "executable", "args", "max_turns"})
    sandboxed = True
    calls_back_by_mcp = True
    login_overrides = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    async def check(self, job: Job) -> None:
        if job.agent.permissions is Permissions.FULL or sys.platform == "darwin":
            return
        if fault := await sandbox.bwrap_fault(job) or await sandbox.fault_of(job, "socat", "-V"):
            raise sandbox.unavailable(job, fault, "bubblewrap socat")

    async def launch(self, job: Job) -> Launch:
        argv = [job.program, "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--mcp-config", _callback(job), "--permission-prompts", "none"]
        for flag, value in (
            ("--model", job.agent.model),
            ("--max-turns", job.agent.max_turns),
            ("--resume", job.resume),
        ):
            if value:
                argv += [flag, str(value)]
        env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if job.agent.permissions is Permissions.FULL:
            argv += ["--permission-mode", "bypassPermissions"]
            return Launch(argv=[*argv, *job.agent.args], stdin=job.prompt, env=env | {"IS_SANDBOX": "1"})
        limits = sandbox.confine(job)
        argv += ["--permission-mode", "acceptEdits", "--settings", json.dumps(_settings(job, limits))]
        litter = [name for name in PLACEHOLDERS if not Path(job.directory, name).exists()]
        excludes = f"{job.scratch}/git-excludes"
        return Launch(
            argv=[*argv, *job.agent.args],
            stdin=job.prompt,
            env=env | limits.env | excludes_variables(excludes, job.environment),
            folders=limits.folders,
            files={excludes: "\n".join([await user_excludes(job.execute, job.environment), *litter])},
            litter=[f"{job.directory}/{name}" for name in litter],
        )


def _callback(job: Job) -> str:
    server = {
        "type": "http",
        "url": job.callback_url,
        "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
    }
    return json.dumps({"mcpServers": {CALLBACK_SERVER: server}})


def _settings(job: Job, limits: sandbox.Confinement) -> dict[str, Any]:
    deny = [f"Read(/{path})" for path in limits.hidden] + [f"Edit(/{path})" for path in limits.protected]
    return {
        "permissions": {
            "allow": ["Bash", "Read", "WebFetch", "WebSearch", f"mcp__{CALLBACK_SERVER}"],
            "deny": deny,
        },
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "allowWrite": list(map(str, limits.writable)),
                "denyWrite": list(map(str, limits.protected)),
                "denyRead": list(map(str, limits.hidden)),
            },
            "network": {"allowedDomains": ["*"], "allowLocalBinding": True},
        },
    }


PROVIDER = Claude()
