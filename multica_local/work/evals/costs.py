"""What cases have cost, and are likely to cost."""

from collections.abc import Sequence
from statistics import fmean

from multica_local.store import eval_queue, usage
from multica_local.work.budgets import DOLLARS_PER_TOKEN
from multica_local.work.context import Context


def dollars(ctx: Context, agent: str, cost_usd: float | None, tokens: int) -> float:
    """The cost that a tool reported, or else its tokens at the price that a budget would assume."""
    if cost_usd is not None or not tokens:
        return cost_usd or 0.0
    return tokens * (usage.dollars_per_token(ctx.db, agent) or DOLLARS_PER_TOKEN)


def of_a_case(ctx: Context, agent: str) -> float | None:
    """The mean cost of the agent's latest cases. None until one has reported a cost or tokens."""
    return _mean(ctx, agent, eval_queue.recent_case_costs(ctx.db, agent))


def of_a_task(ctx: Context, agent: str) -> float | None:
    return _mean(ctx, agent, eval_queue.recent_task_costs(ctx.db, agent))


def _mean(ctx: Context, agent: str, costs: Sequence[tuple[float | None, int]]) -> float | None:
    known = [dollars(ctx, agent, cost_usd, tokens) for cost_usd, tokens in costs if cost_usd is not None or tokens]
    return fmean(known) if known else None
