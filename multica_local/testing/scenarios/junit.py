"""Turns the results of scenarios into JUnit's test cases."""

from collections.abc import Iterator, Sequence

from multica_local.model.junit import JUnitCase
from multica_local.testing.scenarios.runner import Result


def junit_cases(results: Sequence[Result]) -> Iterator[JUnitCase]:
    """Yields a case for each scenario. An expectation that was not checked is a skipped case of its own."""
    for result in results:
        case = JUnitCase(result.file, result.name, result.seconds)
        if result.failures:
            detail = "\n".join([*map(str, result.failures), "", *result.timeline])
            case = case._replace(problem="failure", message=result.failures[0].place, detail=detail)
        elif result.status == "not_checked":
            case = case._replace(problem="skipped", message="Nothing in it could be checked.")
        yield case
        for finding in result.not_checked:
            yield JUnitCase(result.file, f"{result.name}: {finding.place}", None, "skipped", finding.detail)
