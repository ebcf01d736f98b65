"""Codex, through `codex exec`."""

import json
from collections.abc import Mapping
from itertools import pairwise

from msgspec.structs import replace

from multica_local.model.enums import Permissions
from multica_local.providers.base import Launch, LaunchRequest, Provider, ReopenRequest, flags
from multica_local.providers.launch import our_sandbox
from multica_local.providers.tools.codex import confinement, project_settings
from multica_local.providers.tools.codex.events import CodexReader
from multica_local.providers.tools.codex.mcp_servers import server_settings


class Codex(Provider):
    reader = CodexReader
    edit_tools = ("apply_patch",)
    program = "codex"
    install = "npm install -g @openai/codex"
    honours = frozenset({"model", "thinking", "executable", "args", "mcp"})
    reopens_with = ("resume",)
    least_version = "0.162.0"
    tested_with = "0.177.4"
    reports = frozenset({"tokens"})
    sandboxed = True
    takes_approved_settings = True
    calls_back_by_mcp = True
    login_overrides = ("CODEX_API_KEY",)
    has_semantic_timeout = True
    usage_covers_session = True

    async def check(self, request: LaunchRequest) -> None:
        await confinement.check(request)
        if "mcp_servers" in _project_config(request):  # they run in our sandbox
            await our_sandbox.require(request)

    async def launch(self, request: LaunchRequest) -> Launch:
        argv = [request.program, "exec", "--json", "--skip-git-repo-check", "-C", request.directory]
        argv += flags({"--model": request.agent.model})
        project = _project_config(request)
        servers, env = server_settings(request, project.pop("mcp_servers", {}))
        settings: dict[str, object] = {
            **project,
            **({"model_reasoning_effort": request.agent.thinking} if request.agent.thinking else {}),
            "approval_policy": "never",
            "allow_login_shell": False,  # it would drop the user's additions to PATH
            "features.unbounded_connection_retries": False,
            "mcp_optional_startup_grace_ms": 5000,  # or a busy computer's run may go without ours
            **servers,
        }
        prompt = request.prompt
        if project_settings.are_withheld(request):
            settings |= project_settings.distrust(request.directory)
            prompt += "" if request.resume else project_settings.instructions(request)
        launch, mode = Launch(argv=argv, stdin=prompt, env=env), ["--sandbox", "danger-full-access"]
        if request.sandbox:
            launch, confining = await confinement.confined(launch, request, request.sandbox)
            settings, mode = settings | confining, ["--ignore-rules"]  # a rule can lift the sandbox
        rest = [*request.agent.args, *flags({"resume": request.resume}), "-"]
        return replace(launch, argv=[*argv, *overrides(settings), *mode, *rest])

    def reopen(self, session: ReopenRequest) -> Launch:
        """Plans the interactive launch, with only those `args` that may say where the model is.

        Others may suit only `exec`.
        """
        pairs = (pair for pair in pairwise(session.agent.args) if pair[0] in ("-c", "--config", "-p", "--profile"))
        argv = [*super().reopen(session).argv, *(word for pair in pairs for word in pair)]
        if session.agent.permissions is not Permissions.FULL:  # the session names a profile that ended with its run
            profile = ":read-only" if session.agent.permissions is Permissions.READ_ONLY else ":workspace"
            argv += overrides({"default_permissions": profile, "approval_policy": "on-request"})
        if project_settings.are_withheld(session):
            argv += overrides(project_settings.distrust(session.directory))
        return Launch(argv=argv, stdin="")


def overrides(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def _project_config(request: LaunchRequest) -> project_settings.Table:
    return project_settings.approved(request) if project_settings.are_withheld(request) else {}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str)


PROVIDER = Codex()
