"""The statistics of an eval. The case is the unit throughout, since repeats of one case are not independent."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Literal, NamedTuple

SIGNIFICANCE = 0.05
Z = 1.959963984540054  # leaves half of SIGNIFICANCE in each tail of the normal distribution

Verdict = Literal["better", "worse", "not_enough_to_tell"]
Scores = Mapping[str, Sequence[bool]]
"""One agent's results: for each case, whether each graded run solved it, in the order of the repeats."""


class Tally(NamedTuple):
    wins: int
    losses: int
    ties: int


def cases_solved(scores: Scores) -> float:
    """Counts the solved cases. One that was solved in two runs of three counts as two thirds."""
    return sum(sum(runs) / len(runs) for runs in scores.values())


def wilson_interval(solved: float, cases: int) -> tuple[float, float]:
    """Gives the 95% Wilson interval of a share. Where cases are partly solved, it errs on the wide side."""
    middle = solved + Z**2 / 2
    spread = Z * sqrt(solved * (cases - solved) / cases + Z**2 / 4)
    low, high = ((middle + sign * spread) / (cases + Z**2) for sign in (-1, 1))
    return (low if solved else 0.0), (high if solved < cases else 1.0)


def consistency(scores: Scores) -> tuple[int, int]:
    """Counts the repeated cases whose runs all ended alike, and all the repeated cases."""
    repeated = [runs for runs in scores.values() if len(runs) > 1]
    return sum(len(set(runs)) == 1 for runs in repeated), len(repeated)


def one_pass(amounts: Sequence[Sequence[float | None]]) -> float | None:
    """Gives the cost or the time of one run of every case, from each case's runs. It is None if any is unknown."""
    if any(None in runs for runs in amounts):
        return None
    return sum(sum(filter(None, runs)) / len(runs) for runs in amounts)


def per(total: float | None, cases: float) -> float | None:
    """Shares a total among cases. It is None if the total is unknown, or there are no cases."""
    return total / cases if cases and total is not None else None


def tally(ours: Scores, theirs: Scores) -> Tally:
    """Counts the cases, of those that both ran, which we solved more often, less often and as often.

    A case uses as many runs of one agent as of the other. With one run against three, the better of two equal agents
    would be the one with fewer runs on easy cases, and the one with more on hard cases.
    """
    leads = [
        sum(mine - other for mine, other in zip(runs, theirs[case], strict=False))
        for case, runs in ours.items()
        if case in theirs
    ]
    return Tally(sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads), leads.count(0))


def sign_test(wins: int, losses: int) -> float:
    """Gives the exact two-sided p-value of so uneven a result between equals. With no repeats, it is McNemar's test."""
    tosses, ways, tail = wins + losses, 1, 0
    for heads in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (tosses - heads) // (heads + 1)
    return min(1.0, 2 * tail / (1 << tosses))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values for their number by Holm's method, and keeps their order."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(1.0, highest)
    return corrected


def verdict(found: Tally, p_value: float) -> Verdict:
    if p_value >= SIGNIFICANCE:
        return "not_enough_to_tell"
    return "better" if found.wins > found.losses else "worse"
