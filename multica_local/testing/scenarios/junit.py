"""Writes results as JUnit XML."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from multica_local.testing.scenarios.runner import Result

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(results: Sequence[Result]) -> str:
    """Renders the results. An expectation that was not checked is a skipped case of its own."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="multica-local", time=f"{sum(r.seconds for r in results):.3f}")
    for result in results:
        case = SubElement(suite, "testcase", classname=result.file, name=result.name, time=f"{result.seconds:.3f}")
        if result.failures:
            failure = SubElement(case, "failure", message=result.failures[0].place)
            failure.text = "\n".join([*map(str, result.failures), "", *result.timeline])
        elif result.status == "not_checked":
            SubElement(case, "skipped", message="Nothing in it could be checked.")
        for finding in result.not_checked:
            case = SubElement(suite, "testcase", classname=result.file, name=f"{result.name}: {finding.place}")
            SubElement(case, "skipped", message=finding.detail)
    for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f".//{tag}"))))
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + NOT_XML.sub("?", tostring(root, "unicode")) + "\n"
