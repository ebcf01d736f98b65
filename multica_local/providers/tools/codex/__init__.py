"""Codex, through `codex exec`."""

import json
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from multica_local.model.enums import Permissions
from multica_local.model.text import digest
from multica_local.providers.base import Launch, LaunchRequest, Provider, ReopenRequest, flags
from multica_local.providers.launch import sandbox
from multica_local.providers.tools.codex.events import LOG_FILTER, CodexReader
from multica_local.providers.tools.codex.mcp_servers import server_settings

PLACEHOLDERS = (".agents", ".aws", ".codex", ".git")  # in each folder that it may write


class Codex(Provider):
    reader = CodexReader
    edit_tools = ("apply_patch",)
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

    async def check(self, request: LaunchRequest) -> None:
        # Codex carries a bwrap of its own, which only Codex can try.
        if (
            sandbox.needs_bwrap(request)
            and await sandbox.bwrap_fault(request)
            and (fault := await sandbox.fault_of(request, request.program, "sandbox", "--", *sandbox.NO_OP))
        ):
            raise sandbox.unavailable(request, fault, "bubblewrap")

    async def launch(self, request: LaunchRequest) -> Launch:
        argv = [request.program, "exec", "--json", "--skip-git-repo-check", "-C", request.directory]
        argv += flags({"--model": request.agent.model})
        argv += overrides({"model_reasoning_effort": request.agent.thinking}) if request.agent.thinking else []
        servers, env = server_settings(request)
        argv += overrides(
            {
                "approval_policy": "never",
                "allow_login_shell": False,  # it would drop the user's additions to PATH
                "features.unbounded_connection_retries": False,
                "mcp_optional_startup_grace_ms": 5000,  # or a busy computer's run may go without ours
                **servers,
            }
        )
        rest = [*request.agent.args, *flags({"resume": request.resume}), "-"]
        if request.agent.permissions is Permissions.FULL:
            return Launch(argv=[*argv, "--sandbox", "danger-full-access", *rest], stdin=request.prompt, env=env)
        paths = sandbox.sandbox_paths(request)
        # A configuration file could add to a profile whose name it knew. A rule can lift the sandbox.
        name = f"multica-{digest(request.scratch)}"
        argv += overrides({"default_permissions": name, f"permissions.{name}": _profile(request, paths)})
        env["RUST_LOG"] = f"{LOG_FILTER},{request.environment.get('RUST_LOG', '')}".rstrip(",")
        # Codex's own stand-ins for a missing path race with each other, and now and then it fails to start.
        missing = [path for path in paths.protected if not path.exists() and path.name not in PLACEHOLDERS]
        files = dict.fromkeys(map(str, missing), "")
        # So do those of two runs, in the data of a repository that they share.
        shared = [paths.repository.common] if paths.repository and paths.writable else []
        folders = [str(root / name) for root in shared for name in PLACEHOLDERS]
        launch = Launch(
            argv=[*argv, "--ignore-rules", *rest], stdin=request.prompt, env=env, files=files, folders=folders
        )
        roots = [root for root in _roots(request, paths) if root != paths.cache]
        return await sandbox.prepare_launch(
            launch, request, paths, [root / name for root in roots for name in PLACEHOLDERS]
        )

    def reopen(self, session: ReopenRequest) -> Launch:
        """Plans the interactive launch, with only those `args` that may say where the model is.

        Others may suit only `exec`.
        """
        pairs = (pair for pair in pairwise(session.agent.args) if pair[0] in ("-c", "--config", "-p", "--profile"))
        argv = [*super().reopen(session).argv, *(word for pair in pairs for word in pair)]
        if session.agent.permissions is not Permissions.FULL:  # the session names a profile that ended with its run
            profile = ":read-only" if session.agent.permissions is Permissions.READ_ONLY else ":workspace"
            argv += overrides({"default_permissions": profile, "approval_policy": "on-request"})
        return Launch(argv=argv, stdin="")


def overrides(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def _roots(request: LaunchRequest, paths: sandbox.SandboxPaths) -> list[Path]:
    """Lists the writable roots.

    A root cannot be renamed, so the folders around our files are roots too: no run can move those files into reach.
    """
    around = {folder for path in (*paths.hidden, request.place.config_path.resolve()) for folder in path.parents}
    inside = [folder for folder in around if paths.directory in folder.parents and folder.exists()]
    return [*paths.writable, *sorted(inside)] if paths.writable else []


def _profile(request: LaunchRequest, paths: sandbox.SandboxPaths) -> dict[str, object]:
    """Builds the run's permission profile. It does not extend `:workspace`, which may write all of /tmp."""
    writable = [Path(request.scratch).resolve(), *_roots(request, paths)]
    levels = {"write": writable, "read": paths.protected, "deny": paths.hidden}
    access = {path: level for level, listed in levels.items() for path in listed}
    # Relative where possible, since Codex takes a `[` or `*` in the directory's name for a pattern.
    inside = [path for path in access if path.is_relative_to(paths.directory)]
    filesystem: dict[str, object] = {
        ":workspace_roots": {str(path.relative_to(paths.directory)): access.pop(path) for path in inside}
    }
    filesystem |= {str(path): level for path, level in access.items()}
    return {"extends": ":read-only", "network": {"enabled": True}, "filesystem": filesystem}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


PROVIDER = Codex()
