"""What a run would be given. No model is asked."""

from functools import partial

from msgspec import Struct

from multica_local.config.load import with_instructions
from multica_local.model.errors import Conflict
from multica_local.model.records import Failure
from multica_local.model.words import Mode
from multica_local.providers import registry
from multica_local.runtime.errands import for_request
from multica_local.runtime.notices import notices
from multica_local.runtime.run.jobs import Site, make_job, secrets_of
from multica_local.runtime.run.prompt import Briefing
from multica_local.runtime.run.transcript import Scrubber
from multica_local.runtime.skills import not_fetched, with_skills
from multica_local.work.context import Context
from multica_local.work.issues import checked_location, checked_title, usual_mode
from multica_local.work.requests import NewIssue
from multica_local.work.rights import confinement

PATIENCE = 30.0


class Preview(Struct):
    agent: str
    provider: str
    permissions: str
    directory: str | None
    mode: Mode
    notices: list[str]
    command: list[str]
    prompt: str


async def preview(ctx: Context, site: Site, new: NewIssue) -> Preview:
    config, clock = ctx.config, ctx.clock
    name, squad = config.lead(config.assignee_name(new.assignee) if new.assignee else config.default_agent())
    agent = config.agents[name]
    place = checked_location(config, site.home, site.environ, new.directory, new.project)
    directory, mode = place["directory"], new.mode or usual_mode(config, place)
    title, provider = checked_title(new.title), registry.provider_of(agent.provider)
    async with for_request(ctx, "the preview") as errand:
        seat = errand.seat(directory)
        try:
            briefing = Briefing(
                name,
                with_instructions(agent, site.home),
                "MUL-0",
                title,
                new.description or "",
                squad=(squad, config.squads[squad]) if squad else None,
            )
            with clock.within(config.runtime.dispatch_timeout, partial(not_fetched, f"A skill of {name}")):
                briefing = await with_skills(briefing, site, seat, clock)
            with clock.move_on_after(PATIENCE):
                job = make_job(site, seat, briefing, earlier_runs=0)
                await provider.check(job)
                launch = await provider.launch(job)
                scrub = Scrubber(secrets_of(job))
                command, prompt = [scrub.text(word) for word in launch.argv], scrub.text(job.prompt)
                warnings = notices(name, agent, site.environ)
                return Preview(name, agent.provider, confinement(agent), directory, mode, warnings, command, prompt)
            raise Conflict(f"The sandbox of {name} did not answer. Try `{provider.program}` by itself.")
        except Failure as failure:
            raise Conflict(f"The agent {name} cannot run ({failure.outcome.reason}): {failure}") from None
