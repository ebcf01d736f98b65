"""Writes results as JUnit XML."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class JUnitCase(NamedTuple):
    classname: str
    name: str
    seconds: float | None = None
    problem: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    detail: str = ""


def junit(suites: Mapping[str, Sequence[JUnitCase]], notes: Sequence[str] = ()) -> str:
    """Renders the cases of each named suite. The notes become the first suite's output."""
    root = Element("testsuites")
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", name=name, time=f"{sum(case.seconds or 0 for case in cases):.3f}")
        for case in cases:
            element = SubElement(suite, "testcase", classname=case.classname, name=case.name)
            if case.seconds is not None:
                element.set("time", f"{case.seconds:.3f}")
            if case.problem:
                SubElement(element, case.problem, message=case.message).text = case.detail
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(total, str(len(suite.findall(f".//{tag}"))))
    if notes:
        SubElement(root[0], "system-out").text = "\n".join(notes)
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + NOT_XML.sub("?", tostring(root, "unicode")) + "\n"
