"""Codex, through `codex exec`."""

import json
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from multica_local.model.enums import Permissions
from multica_local.providers.base import Launch, LaunchRequest, Provider, ReopenRequest, flags
from multica_local.providers.launch import sandbox
from multica_local.providers.tools.codex.events import LOG_FILTER, CodexReader
from multica_local.providers.tools.codex.mcp_servers import server_settings

PLACEHOLDERS = (".agents", ".aws", ".codex", ".git")  # in each folder that it may write


class Codex(Provider):
    reader = CodexReader
    program = "codex"
    install = "npm install -g @openai/codex"
    honours = frozenset({"model", "thinking", "executable", "args", "mcp"})
    reopens_with = ("resume",)
    tested_with = "0.177.4"
    reports = frozenset({"tokens"})
    sandboxed = True
    calls_back_by_mcp = True
    login_overrides = ("CODEX_API_KEY",)
    has_semantic_timeout = True
    usage_covers_session = True

    async def check(self, job: LaunchRequest) -> None:
        # Codex carries a bwrap of its own, which only Codex can try.
        if (
            sandbox.needs_bwrap(job)
            and await sandbox.bwrap_fault(job)
            and (fault := await sandbox.fault_of(job, job.program, "sandbox", "--", *sandbox.NOTHING))
        ):
            raise sandbox.unavailable(job, fault, "bubblewrap")

    async def launch(self, job: LaunchRequest) -> Launch:
        argv = [job.program, "exec", "--json", "--skip-git-repo-check", "-C", job.directory]
        argv += flags({"--model": job.agent.model})
        argv += overrides({"model_reasoning_effort": job.agent.thinking}) if job.agent.thinking else []
        servers, env = server_settings(job)
        argv += overrides(
            {
                "approval_policy": "never",
                "allow_login_shell": False,  # it would drop the user's additions to PATH
                "features.unbounded_connection_retries": False,
                "mcp_optional_startup_grace_ms": 5000,  # or a busy computer's run may go without ours
                **servers,
            }
        )
        rest = [*job.agent.args, *flags({"resume": job.resume}), "-"]
        if job.agent.permissions is Permissions.FULL:
            return Launch(argv=[*argv, "--sandbox", "danger-full-access", *rest], stdin=job.prompt, env=env)
        bounds = sandbox.bounds_of(job)
        # A configuration file could add to a profile whose name it knew. A rule can lift the sandbox.
        name = f"multica-{sandbox.digest(job.scratch)}"
        argv += overrides({"default_permissions": name, f"permissions.{name}": _profile(job, bounds)})
        env["RUST_LOG"] = f"{LOG_FILTER},{job.environment.get('RUST_LOG', '')}".rstrip(",")
        # Codex's own stand-ins for a missing path race with each other, and now and then it fails to start.
        missing = [path for path in bounds.protected if not path.exists() and path.name not in PLACEHOLDERS]
        files = dict.fromkeys(map(str, missing), "")
        # So do those of two runs, in the data of a repository that they share.
        shared = [bounds.repository.common] if bounds.repository and bounds.writable else []
        folders = [str(root / name) for root in shared for name in PLACEHOLDERS]
        launch = Launch(argv=[*argv, "--ignore-rules", *rest], stdin=job.prompt, env=env, files=files, folders=folders)
        roots = [root for root in _roots(job, bounds) if root != bounds.cache]
        return await sandbox.furnish(launch, job, bounds, [root / name for root in roots for name in PLACEHOLDERS])

    def reopen(self, session: ReopenRequest) -> Launch:
        """These of the agent's `args` may say where its model is. Others may suit only `exec`."""
        pairs = (pair for pair in pairwise(session.agent.args) if pair[0] in ("-c", "--config", "-p", "--profile"))
        argv = [*super().reopen(session).argv, *(word for pair in pairs for word in pair)]
        if session.agent.permissions is not Permissions.FULL:  # the session names a profile that ended with its run
            profile = ":workspace" if session.agent.permissions is Permissions.WORKSPACE else ":read-only"
            argv += overrides({"default_permissions": profile, "approval_policy": "on-request"})
        return Launch(argv=argv, stdin="")


def overrides(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def _roots(job: LaunchRequest, bounds: sandbox.Bounds) -> list[Path]:
    """A root cannot be renamed, so the folders around our files are roots: no run can move those into reach."""
    around = {folder for path in (*job.unreadable, *job.unwritable) for folder in path.resolve().parents}
    inside = [folder for folder in around if bounds.directory in folder.parents and folder.exists()]
    return [*bounds.writable, *sorted(inside)] if bounds.writable else []


def _profile(job: LaunchRequest, bounds: sandbox.Bounds) -> dict[str, object]:
    """Not built on `:workspace`, which may write all of /tmp."""
    writable = [Path(job.scratch).resolve(), *_roots(job, bounds)]
    levels = {"write": writable, "read": bounds.protected, "deny": bounds.hidden}
    access = {path: level for level, paths in levels.items() for path in paths}
    # Relative where possible, since Codex takes a `[` or `*` in the directory's name for a pattern.
    inside = [path for path in access if path.is_relative_to(bounds.directory)]
    filesystem: dict[str, object] = {
        ":workspace_roots": {str(path.relative_to(bounds.directory)): access.pop(path) for path in inside}
    }
    filesystem |= {str(path): level for path, level in access.items()}
    return {"extends": ":read-only", "network": {"enabled": True}, "filesystem": filesystem}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


PROVIDER = Codex()
