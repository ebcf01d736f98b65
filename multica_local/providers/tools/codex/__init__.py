"""Codex, through `codex exec`."""

from itertools import pairwise

from msgspec.structs import replace

from multica_local.model.enums import Permissions
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.model.text import digest
from multica_local.process.sandbox.policy import OuterSandbox
from multica_local.providers.base import Launch, LaunchRequest, Provider, Reader, ReopenRequest, Request, flags
from multica_local.providers.launch.our_sandbox import with_sandbox_files
from multica_local.providers.launch.sandbox import require_nesting
from multica_local.providers.launch.tool_logins import text_of
from multica_local.providers.launch.users_servers import program_names
from multica_local.providers.tools.codex import (
    command_rules,
    confinement,
    hooks,
    plugin_servers,
    project_settings,
    sub_agents,
)
from multica_local.providers.tools.codex.events import CodexReader
from multica_local.providers.tools.codex.mcp_servers import projects_servers, server_settings, with_users_servers
from multica_local.providers.tools.codex.overrides import overrides
from multica_local.providers.tools.codex.project_settings import Table
from multica_local.providers.tools.codex.windows import SessionFile

# Each promises a turn after the run has ended, or an answer from a person at the terminal.
WITHHELD = (
    "tools.experimental_request_user_input.enabled",
    "features.send_message_to_user_async",
    "features.goals",
    "features.tool_suggest",
)
OTHER_PROVIDERS = {"profile", "openai_base_url"}  # settings that may lead to one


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
    reports_windows = True
    sandboxed = True
    takes_approved_settings = True
    calls_back_by_mcp = True
    login_overrides = ("CODEX_API_KEY",)
    unusable_tools = "`send_message_to_user_async` to ask anything"
    loses_last_result = True
    has_semantic_timeout = True
    usage_covers_session = True

    async def check(self, request: LaunchRequest) -> None:
        await require_nesting(request)

    async def why_signed_out(self, request: LaunchRequest) -> str | None:
        """Asks Codex, unless a key or another provider may serve the agent. Its answer counts neither."""
        config = project_settings.users_config(request)
        has_other_provider = config.get("model_provider", "openai") != "openai" or config.keys() & OTHER_PROVIDERS
        if has_other_provider or request.agent.args or request.environment.get("CODEX_API_KEY"):
            return None
        code, _ = await request.ask_program("login", "status")
        return "Codex is signed out. Run `codex login`, or set CODEX_API_KEY." if code == 1 else None

    async def launch(self, request: LaunchRequest) -> Launch:
        _refuse_lost_guards(request)
        argv = [request.program, "exec", "--json", "--skip-git-repo-check", "-C", request.directory]
        argv += flags({"--model": request.agent.model})
        launch = Launch(argv=argv, stdin=request.prompt, removed=[str(request.launch_folder)])
        moved: dict[str, object] = {}
        if request.sandbox:
            launch, sandbox = confinement.prepared(launch, request, request.sandbox)
            plugins = await plugin_servers.as_entries(request)
            launch, request, moved = with_users_servers(launch, replace(request, sandbox=sandbox), plugins)
        project = project_settings.approved(request)
        servers, env = server_settings(request, project.pop("mcp_servers"))
        settings: dict[str, object] = {
            **project,
            **({"model_reasoning_effort": request.agent.thinking} if request.agent.thinking else {}),
            "approval_policy": "never",
            "allow_login_shell": False,  # it would drop the user's additions to PATH
            "features.unbounded_connection_retries": False,
            "mcp_optional_startup_grace_ms": 5000,  # or a busy computer's run may go without ours
            **dict.fromkeys(WITHHELD, False),
            **moved,
            **servers,
        }
        prompt = request.prompt
        if command := request.slash_command:  # its commands are skills, which it loads where `$name` stands
            prompt += f"\nThe skill meant is ${command.name}\n"
        if project_settings.are_withheld(request):
            settings |= project_settings.distrust(request.directory)
            prompt += "" if request.resume else project_settings.instructions(request)
        launch, agents = sub_agents.with_projects(replace(launch, stdin=prompt, env=env), request)
        settings, mode = settings | agents, ["--sandbox", "danger-full-access"]
        if request.sandbox:
            launch, hooked = hooks.confined(launch, request, request.sandbox)
            launch, hooked = await hooks.with_users(launch, request, hooked)
            launch, confining = await confinement.confined(launch, request, request.sandbox)
            settings, mode = (
                settings | await hooks.trusted(hooked, request) | hooks.notify_setting(request) | confining,
                [],
            )
        rest = [
            *request.agent.args,
            *flags({"resume": request.resume}),
            *(f"--image={path}" for path in request.images),
            "-",
        ]
        return replace(launch, argv=[*argv, *overrides(settings), *mode, *rest])

    def users_defaults(self, request: LaunchRequest) -> dict[str, object]:
        config, agent = project_settings.users_config(request), request.agent
        return {
            "model": None if agent.model else config.get("model"),
            "thinking": None if agent.thinking else config.get("model_reasoning_effort"),
            "instructions": digest(text_of(project_settings.codex_home(request) / "AGENTS.md")),
        }

    def users_servers(self, request: LaunchRequest) -> list[str]:
        return program_names(project_settings.users_config(request).get("mcp_servers"))

    def reader_for(self, request: LaunchRequest, launch: Launch) -> Reader:
        return CodexReader(request.resume, SessionFile(project_settings.codex_home(request), request.resume))

    def reopen(self, session: ReopenRequest) -> Launch:
        """Plans the interactive launch, with only those `args` that may say where the model is.

        Others may suit only `exec`.
        """
        pairs = (pair for pair in pairwise(session.agent.args) if pair[0] in ("-c", "--config", "-p", "--profile"))
        argv = [*super().reopen(session).argv, *(word for pair in pairs for word in pair)]
        if session.agent.permissions is not Permissions.FULL:  # the session names a profile that ended with its run
            profile = ":read-only" if session.agent.permissions is Permissions.READ_ONLY else ":workspace"
            argv += overrides({"default_permissions": profile, "approval_policy": "on-request"})
        launch = Launch(argv=argv, stdin="")
        return _with_approved_settings(launch, session) if project_settings.are_withheld(session) else launch


def _with_approved_settings(launch: Launch, session: ReopenRequest) -> Launch:
    """Gives a takeover the person's version of the project's settings, as a run gets it. Codex asks about each hook."""
    _refuse_lost_guards(session)
    launch = replace(launch, removed=[str(session.launch_folder)], folders=[session.temp_dir])
    project, hooked = project_settings.approved(session), Table()
    if sandbox := session.sandbox:
        launch, stand_ins = command_rules.with_projects(with_sandbox_files(launch, session), session)
        if stand_ins:
            launch = replace(launch, argv=OuterSandbox(sandbox.back_end, stand_ins=stand_ins).wrap(launch.argv))
            sandbox = replace(sandbox, own_processes=False)
        session = replace(session, sandbox=sandbox)
        launch, hooked = hooks.confined(launch, session, sandbox)
    servers, env = projects_servers(session, project.pop("mcp_servers"))
    launch, agents = sub_agents.with_projects(launch, session)
    settings = project | servers | agents | hooked | project_settings.distrust(session.directory)
    return replace(launch, argv=[*launch.argv, *overrides(settings)], env=env)


def _refuse_lost_guards(request: Request) -> None:
    """Raises `RunFailed` if a run's change would cost this one the project's hooks or rules, as the person has them."""
    for path, change in request.settings.unapproved.items():
        if request.sandbox:  # its hooks start the project's own scripts
            is_lost = "/.codex/hooks/" in str(path) and change.approved is not None and any(hooks.declared(request))
        else:
            is_lost = bool(command_rules.refusing(request)) or any(hooks.declared(request))
        if is_lost:
            raise RunFailed(
                Reason.MISSING_CONFIG,
                f"A run of {change.issue_id} changed {path}, so Codex cannot be given your version of the project's "
                f"hooks and rules. Review that change. Then undo it, or {change.how_to_accept}.",
            )


PROVIDER = Codex()
