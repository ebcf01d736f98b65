"""The tables of docs/tools.md, which scripts/write-references puts there."""

from multica_local.model.enums import ProviderName
from multica_local.providers.registry import provider_of
from tests.conformance.profile import PROVIDERS, profile_of


def results(profile, provider):
    return {
        "Tested with": provider.tested_with or "A fake",
        "Least version": provider.least_version,
        "Steering": profile.steering,
    }


def abilities(profile, provider):
    reports = (
        f"{measure}{' (live)' if measure in provider.reports_live else ''}"
        for measure in sorted(provider.reports, reverse=True)
    )
    settings = (f"`{key}`" for key in ("model", "thinking", "max_turns", "mcp") if key in provider.honours)
    return {"Settings": ", ".join(settings), "Reports": ", ".join(reports) or "-"}


def table(columns):
    tools = {name: provider for name in PROVIDERS if (provider := provider_of(ProviderName(name))).program}
    rows = [{"Provider": f"`{name}`", **columns(profile_of(name), provider)} for name, provider in tools.items()]
    head, *body = (f"| {' | '.join(line)} |\n" for line in (rows[0], *(row.values() for row in rows)))
    return "".join([head, "|---" * len(rows[0]) + "|\n", *body])
