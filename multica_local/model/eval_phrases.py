"""How an eval's figures are worded, which is the same in the terminal, in JUnit and on the page."""

from multica_local.model.durations import show_duration
from multica_local.model.eval_reports import AgentSummary, Comparison
from multica_local.model.text import count, dollars

HEADINGS = ("Agent", "Solved", "95% interval", "Cases", "Cost per solved", "Time per solved", "Consistent")
NO_FIGURE = "-"


def figures(agent: AgentSummary) -> tuple[str, ...]:
    """Gives an agent's row under HEADINGS."""
    name = f"{agent.agent} (outdated)" if agent.outdated else agent.agent
    if agent.share is None or agent.interval is None:
        return (name, *[NO_FIGURE] * (len(HEADINGS) - 1))
    return (
        name,
        percent(agent.share),
        " to ".join(map(percent, agent.interval)),
        f"{agent.solved:,.1f}".removesuffix(".0") + f" of {agent.cases:,}",
        dollars(agent.cost_per_solved_usd) or ("unknown" if agent.solved else NO_FIGURE),
        NO_FIGURE if agent.seconds_per_solved is None else show_duration(agent.seconds_per_solved),
        f"{agent.consistent_cases:,} of {agent.repeated_cases:,}" if agent.repeated_cases else NO_FIGURE,
    )


def percent(share: float) -> str:
    """Shows a share. Only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def comparison_sentence(found: Comparison) -> str:
    both = f"{found.agent} against {found.other}"
    if not (shared := found.wins + found.losses + found.ties):
        return f"{both}: not enough to tell. They have no graded case in common."
    verdict = f"{found.agent} is {found.verdict} than {found.other}"
    lead = f"{both}: not enough to tell" if found.verdict == "not_enough_to_tell" else verdict
    p = "p < 0.001" if found.corrected_p_value < 0.001 else f"p = {found.corrected_p_value:.3g}"
    return f"{lead}. Of {count(shared, 'case')}, it won {found.wins:,} and lost {found.losses:,} ({p})."
