"""Codex, through `codex exec`."""

import json
import sys
from collections.abc import Mapping

from multica_local.model.words import Permissions
from multica_local.providers import sandbox
from multica_local.providers.base import CALLBACK_SERVER, TOKEN_VARIABLE, Job, Launch, Provider
from multica_local.providers.codex_events import CodexReader

PROFILE = "multica"


class Codex(Provider):
    reader = CodexReader
    program = "codex"
    install = "npm install -g @openai/codex"
    honours = frozenset({"model", "executable", "args"})
    sandboxed = True
    calls_back_by_mcp = True
    login_overrides = ("CODEX_API_KEY",)
    has_semantic_timeout = True
    usage_covers_session = True

    async def check(self, job: Job) -> None:
        if job.agent.permissions is Permissions.FULL or sys.platform == "darwin":
            return
        # Codex carries a bwrap of its own, which only Codex can try.
        if await sandbox.bwrap_fault(job) and (
            fault := await sandbox.fault_of(job, job.program, "sandbox", "--", "/bin/sh", "-c", ":")
        ):
            raise sandbox.unavailable(job, fault, "bubblewrap")

    async def launch(self, job: Job) -> Launch:
        argv = [job.program, "exec", "--json", "--skip-git-repo-check", "-C", job.directory]
        argv += ["--model", job.agent.model] if job.agent.model else []
        callback = {
            "url": job.callback_url,
            "bearer_token_env_var": TOKEN_VARIABLE,
            "default_tools_approval_mode": "approve",
        }
        argv += overrides(
            {
                "approval_policy": "never",
                "allow_login_shell": False,  # it would drop the user's additions to PATH
                "features.unbounded_connection_retries": False,
                f"mcp_servers.{CALLBACK_SERVER}": callback,
            }
        )
        rest = [*job.agent.args, *(["resume", job.resume] if job.resume else []), "-"]
        if job.agent.permissions is Permissions.FULL:
            return Launch(argv=[*argv, "--sandbox", "danger-full-access", *rest], stdin=job.prompt)
        limits = sandbox.confine(job)
        argv += overrides({"default_permissions": PROFILE, f"permissions.{PROFILE}": _profile(limits)})
        return Launch(argv=[*argv, *rest], stdin=job.prompt, env=limits.env, folders=limits.folders)


def overrides(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def _profile(limits: sandbox.Confinement) -> dict[str, object]:
    """Not built on `:workspace`, which may write all of /tmp."""
    levels = {"write": limits.writable, "read": limits.protected, "deny": limits.hidden}
    filesystem = {str(path): access for access, paths in levels.items() for path in paths}
    return {"extends": ":read-only", "network": {"enabled": True}, "filesystem": filesystem}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


PROVIDER = Codex()
