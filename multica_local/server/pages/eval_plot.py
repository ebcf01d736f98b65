"""Lays out the plot of solved against cost.

Across, places are percentages, and down they are pixels. So the plot fits any width, and its text keeps its size.
"""

from collections.abc import Callable, Sequence
from math import floor, log10
from typing import NamedTuple

from multica_local.model.durations import show_duration
from multica_local.model.eval_reports import AgentSummary
from multica_local.model.text import dollars

TOP, LEAST_HEIGHT, LINE_HEIGHT = 14, 220, 16
UNKNOWN_AT, KNOWN_UNTIL = 94, 72  # with some costs unknown, the scale ends early and those agents stand beyond it
NEAR = 12  # a label starts beyond the points that are this near to its own


class Point(NamedTuple):
    agent: AgentSummary
    x: float
    y: float
    low: float
    high: float
    label_x: float
    label_y: float


class Plot(NamedTuple):
    measure: str
    bottom: int
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def plot_of(agents: Sequence[AgentSummary]) -> Plot | None:
    """Plots the agents that have a result. If no tool reported a cost, it plots them against time."""
    if not (
        agents := sorted((agent for agent in agents if agent.cases), key=lambda agent: -agent.solved / agent.cases)
    ):
        return None
    show: Callable[[float], str] = dollars
    measure, amounts = "cost", [agent.cost_per_case_usd for agent in agents]
    if all(amount is None for amount in amounts):
        measure, amounts, show = "time", [agent.seconds_per_case for agent in agents], show_duration
    end, width = _round_up(max(amount or 0 for amount in amounts)), KNOWN_UNTIL if None in amounts else UNKNOWN_AT
    height = max(LEAST_HEIGHT, LINE_HEIGHT * len(agents))

    def y_of(share: float) -> float:
        return round(TOP + height * (1 - share), 1)

    places = [UNKNOWN_AT if amount is None else round(width * amount / end, 2) for amount in amounts]
    points: list[Point] = []
    for rank, (agent, x) in enumerate(zip(agents, places, strict=True)):
        y, (low, high) = y_of(agent.solved / agent.cases), agent.interval or (0, 1)
        below_others = max(y, points[-1].label_y + LINE_HEIGHT) if points else y
        label_y = min(below_others, TOP + height - LINE_HEIGHT * (len(agents) - 1 - rank))
        near = [other for other in places if abs(other - x) < NEAR]
        points.append(Point(agent, x, y, y_of(low), y_of(high), min(near) if x > 50 else max(near), label_y))
    x_ticks = [(width * part, show(end * part)) for part in (0, 0.5, 1)] + [(UNKNOWN_AT, "unknown")] * (None in amounts)
    return Plot(measure, TOP + height, points, x_ticks, [(y_of(part / 4), f"{part / 4:.0%}") for part in range(5)])


def _round_up(amount: float) -> float:
    """Gives the next round number whose half is round too."""
    unit = 10.0 ** floor(log10(amount)) if amount > 0 else 1
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= amount)
