"""Claude Code, in print mode."""

import json
import os

from multica_local.config.schema import CALLBACK_SERVER
from multica_local.model.words import Permissions
from multica_local.providers import claude_sandbox, sandbox
from multica_local.providers.base import TOKEN_VARIABLE, Job, Launch, Provider
from multica_local.providers.claude_events import ClaudeReader


class Claude(Provider):
    reader = ClaudeReader
    program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    honours = frozenset({"model", "executable", "args", "max_turns"})
    tested_with = "2.1.358"
    reports = frozenset({"tokens", "dollars"})
    sandboxed = True
    calls_back_by_mcp = True
    login_overrides = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    async def check(self, job: Job) -> None:
        # With a bwrap that fails, no command runs and Claude Code still reports a success.
        if sandbox.needs_bwrap(job) and (
            fault := await sandbox.bwrap_fault(job) or await sandbox.fault_of(job, "socat", "-V")
        ):
            raise sandbox.unavailable(job, fault, "bubblewrap socat")

    async def launch(self, job: Job) -> Launch:
        argv = [job.program, "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--mcp-config", _callback(job), "--permission-prompts", "none"]
        options = {"--model": job.agent.model, "--max-turns": job.agent.max_turns, "--resume": job.resume}
        argv += [word for flag, value in options.items() if value for word in (flag, str(value))]
        env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}  # one that never ends would hold the run open
        if job.agent.permissions is Permissions.FULL:
            if os.geteuid() == 0:
                env["IS_SANDBOX"] = "1"  # without it, root is refused this mode
            argv += ["--permission-mode", "bypassPermissions", *job.agent.args]
            return Launch(argv=argv, stdin=job.prompt, env=env)
        bounds = sandbox.bounds_of(job)
        # A project's settings can name hooks and servers, which run unconfined. Only its CLAUDE.md is loaded.
        argv += ["--setting-sources", "user", "--add-dir", job.directory]
        env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        argv += ["--permission-mode", "acceptEdits" if bounds.writable else "dontAsk"]
        argv += claude_sandbox.with_settings(job.agent.args, claude_sandbox.settings(bounds))
        launch = Launch(argv=argv, stdin=job.prompt + ("" if job.resume else _instructions(bounds)), env=env)
        return await sandbox.furnish(launch, job, bounds, claude_sandbox.placeholders(bounds))


def _instructions(bounds: sandbox.Bounds) -> str:
    """Mentions the project's other instruction files, which Claude Code then attaches."""
    top = bounds.repository.top if bounds.repository else bounds.directory
    mentions = ""
    for folder in reversed([bounds.directory, *bounds.directory.parents]):
        found = [path for name in ("CLAUDE.md", "AGENTS.md") if (path := folder / name).is_file()]
        if found and folder.is_relative_to(top) and found[0] != bounds.directory / "CLAUDE.md":
            mentions += f'\n\nFollow the project\'s instructions: @"{found[0]}"'
    return mentions


def _callback(job: Job) -> str:
    headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}  # Claude Code fills the variable in
    server = {"type": "http", "url": job.callback_url, "headers": headers}
    return json.dumps({"mcpServers": {CALLBACK_SERVER: server}})


PROVIDER = Claude()
