"""What a run would be given. No model is asked."""

from functools import partial

from msgspec import Struct

from multica_local.config.load import with_instructions
from multica_local.model.enums import Mode
from multica_local.model.errors import Conflict
from multica_local.model.records import RunFailed
from multica_local.model.redaction import Redactor
from multica_local.providers import registry, versions
from multica_local.runtime.agent_warnings import warnings_for
from multica_local.runtime.request_helpers import for_request
from multica_local.runtime.run.launch_request import ServerEnv, make_launch_request, secrets_of
from multica_local.runtime.run.prompt_input import PromptInput
from multica_local.runtime.skills import not_fetched, with_skills
from multica_local.work import plans
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.work.issue_fields import checked_location, checked_title, usual_mode
from multica_local.work.permissions import confinement, read_only
from multica_local.work.requests import NewIssue

PATIENCE = 30.0


class Preview(Struct, kw_only=True):
    agent: str
    provider: str
    permissions: str
    directory: str | None
    mode: Mode
    notices: list[str]
    command: list[str]
    prompt: str


async def preview(ctx: Context, server_env: ServerEnv, new: NewIssue) -> Preview:
    config, clock = ctx.config, ctx.clock
    name, squad = config.lead(config.assignee_name(new.assignee) if new.assignee else config.default_agent())
    agent = config.agents[name]
    place = checked_location(config, server_env.home, server_env.environ, new.directory, new.project)
    directory, mode = place["directory"], new.mode or usual_mode(config, place)
    if is_planning := plans.is_wanted(config, new.plan, place):
        agent = read_only(agent)
    title, provider = checked_title(new.title), registry.provider_of(agent.provider)
    async with for_request(ctx, "the preview") as helpers:
        run_env = helpers.run_env(directory)._replace(project=project_of(config, place["project"], directory))
        try:
            inputs = PromptInput(
                name=name,
                agent=with_instructions(agent, server_env.home),
                issue_id="MUL-0",
                title=title,
                description=new.description or "",
                squad=(squad, config.squads[squad]) if squad else None,
                typed_by_person=new.typed_by_person,
                plans=is_planning,
            )
            with clock.within(config.runtime.dispatch_timeout, partial(not_fetched, f"A skill of {name}")):
                inputs = await with_skills(inputs, server_env, run_env, clock)
            with clock.move_on_after(PATIENCE):
                request = make_launch_request(server_env, run_env, inputs, earlier_runs=0)
                await versions.require(provider, request)
                await provider.check(request)
                launch = await provider.launch(request)
                redactor = Redactor(secrets_of(request))
                command, prompt = [redactor.text(word) for word in launch.argv], redactor.text(request.prompt)
                warnings = warnings_for(ctx, name)
                return Preview(
                    agent=name,
                    provider=agent.provider,
                    permissions=confinement(agent),
                    directory=directory,
                    mode=mode,
                    notices=warnings,
                    command=command,
                    prompt=prompt,
                )
            raise Conflict(f"The sandbox of {name} did not answer.", hint=f"Try `{provider.program}` by itself.")
        except RunFailed as failure:
            raise Conflict(f"The agent {name} cannot run ({failure.outcome.reason}):", hint=str(failure)) from None
