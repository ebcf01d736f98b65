"""The statistics agree with SciPy, and keep their error rates on simulated agents."""

import random
from itertools import combinations

import pytest

from multica_local.model import eval_statistics as ours

stats = pytest.importorskip("scipy.stats", reason="Install SciPy with: .venv/bin/pip install -e '.[stats]'")


def play(chance, odds, repeats):
    return {str(case): [chance.random() < p for _ in range(repeats)] for case, p in enumerate(odds)}


def test_the_interval_and_the_sign_test_are_scipys():
    chance = random.Random(1)
    small = [(solved, cases) for cases in range(1, 13) for solved in range(cases + 1)]
    large = [(chance.randint(cases // 3, cases // 2), cases) for cases in chance.sample(range(13, 3000), 40)]
    for solved, cases in small + large:
        theirs = stats.binomtest(solved, cases)
        assert ours.wilson_interval(solved, cases) == pytest.approx(theirs.proportion_ci(method="wilson"), abs=1e-12)
        assert ours.sign_test(solved, cases - solved) == pytest.approx(theirs.pvalue, rel=1e-9, abs=0)
    assert ours.sign_test(0, 0) == 1


def test_with_one_run_a_case_it_is_scipys_exact_permutation_test_of_the_pairs():
    chance = random.Random(2)
    for _ in range(20):
        a, b = play(chance, [0.8] * 9, 1), play(chance, [0.3] * 9, 1)
        pairs = [[float(runs[0]) for runs in scores.values()] for scores in (a, b)]
        theirs = stats.permutation_test(pairs, lambda x, y, axis: (x - y).sum(axis), permutation_type="samples")
        assert ours.sign_test(*ours.tally(a, b)[:2]) == pytest.approx(theirs.pvalue)


def test_holms_method_is_the_closed_test_with_bonferronis_bound():
    """SciPy lacks Holm's method, so this is its definition: the worst bound of any group that a test is in."""
    chance = random.Random(3)
    for size in (*range(7), *range(7)):
        values = [chance.choice([0.01, chance.random() ** 4, 1.0]) for _ in range(size)]
        groups = [group for length in range(1, size + 1) for group in combinations(range(size), length)]
        bounds = {group: min(1, len(group) * min(values[index] for index in group)) for group in groups}
        expected = [max(bound for group, bound in bounds.items() if index in group) for index in range(size)]
        assert ours.holm(values) == pytest.approx(expected)


@pytest.mark.parametrize("repeats", [(1, 1, 1, 1), (5, 5, 5, 5), (1, 3, 5, 2)])
def test_equal_agents_are_seldom_told_apart_however_they_are_repeated(repeats):
    chance, alarms = random.Random(4), 0
    for _ in range(300):
        agents = [play(chance, [0.9] * 80, each) for each in repeats]
        values = [ours.sign_test(*ours.tally(a, b)[:2]) for a, b in combinations(agents, 2)]
        alarms += min(ours.holm(values)) < ours.SIGNIFICANCE
    assert alarms <= 300 * ours.SIGNIFICANCE


def test_the_interval_holds_the_true_share_when_repeats_of_a_case_are_alike():
    chance, held = random.Random(5), 0
    for _ in range(500):
        scores = play(chance, chance.choices([0.02, 0.98], k=20), 5)
        low, high = ours.wilson_interval(ours.cases_solved(scores), len(scores))
        held += low <= 0.5 <= high
    assert held >= 500 * 0.94


def test_cost_is_for_each_solved_case_and_an_unknown_one_is_not_zero():
    scores = {"a": [True, False], "b": [True], "c": [False, False]}
    assert (ours.cases_solved(scores), ours.consistency(scores)) == (1.5, (1, 2))
    assert ours.per(ours.one_pass([[1, 3], [4], [0, 0]]), 1.5) == 4
    assert ours.per(ours.one_pass([[1, None]]), 1) is None
    assert ours.per(ours.one_pass([[1]]), 0) is None
