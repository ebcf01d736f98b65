"""Readies an agent's skills for a run."""

from pathlib import Path

from msgspec.structs import replace

from multica_local.clock import Clock
from multica_local.model.errors import Invalid
from multica_local.model.reasons import Reason
from multica_local.model.records import Failure
from multica_local.runtime.jobs import Seat, Site
from multica_local.runtime.prompt import Briefing
from multica_local.skills.document import FILE_NAME, parse


async def with_skills(briefing: Briefing, site: Site, seat: Seat, clock: Clock) -> Briefing:
    if not briefing.agent.skills:
        return briefing
    folders, descriptions = {}, {}
    for folder in map(Path, briefing.agent.skills):
        try:
            found = parse((folder / FILE_NAME).read_bytes(), str(folder / FILE_NAME), folder.name)
        except (Invalid, OSError) as problem:
            raise Failure(Reason.SKILL_BUNDLE_UNAVAILABLE, str(problem)) from None
        folders[found.name], descriptions[found.name] = folder, found.description
    return replace(briefing, skills=folders, skill_descriptions=descriptions)
