"""A fuzz run's results as JUnit XML and as one HTML page."""

import re
from collections import Counter
from typing import Any
from xml.etree import ElementTree

import jinja2

from kernelvet.fuzzing.records import Results
from kernelvet.model.tally import SAMPLED, Tally
from kernelvet.reports.coverage import FileCoverage, by_file
from kernelvet.reports.summary import describe_caveats

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(results: Results) -> str:
    suite = ElementTree.Element("testsuite", name="kernelvet fuzz", time=f"{results.seconds:.1f}")
    outcomes: Counter[str] = Counter()
    for op, tally in results.tallies.items():
        test = ElementTree.SubElement(
            suite, "testcase", classname="kernelvet", name=op, time=f"{tally.seconds:.1f}"
        )
        faults, problems = results.faults_of(op), results.problems_of(op)
        caveats = _NOT_IN_XML.sub("?", "\n".join(describe_caveats(tally)))
        ElementTree.SubElement(test, "system-out").text = caveats
        if faults or problems:
            outcome = "failure" if faults else "error"
            outcomes[outcome] += 1
            message = ", ".join(fault.kind for fault in faults) or "could not check"
            text = "\n\n".join([*(fault.report for fault in faults), *problems])
            ElementTree.SubElement(test, outcome, message=message).text = _NOT_IN_XML.sub("?", text)
    suite.set("tests", str(len(results.tallies)))
    suite.set("failures", str(outcomes["failure"]))
    suite.set("errors", str(outcomes["error"]))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)


def html_page(results: Results) -> str:
    loader = jinja2.PackageLoader("kernelvet.fuzzing", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["count"] = "{:,.0f}".format
    return environment.get_template("report.html").render(
        results=results,
        generated=_generated,
        coverage=by_file,
        caveats=describe_caveats,
        listing=lambda covered: _listing(covered, results.sources.get(covered.file, "")),
    )


def _generated(tally: Tally) -> dict[str, list[tuple[str, float]]]:
    """By group, each trait with its share of the sampled cases."""
    groups: dict[str, list[tuple[str, float]]] = {}
    for key in sorted(tally.generated, key=lambda key: (re.sub(r"[\d,]+", "", key), len(key), key)):
        group, _, trait = key.partition(": ")
        if group != "cases":
            share = tally.generated[key] / tally.generated[SAMPLED]
            groups.setdefault(group, []).append((trait, share))
    return groups


def _listing(covered: FileCoverage, source: str) -> list[dict[str, Any]]:
    half_taken = {line for (line, _, _), count in covered.branches.items() if not count}
    rows = []
    for number, text in enumerate(source.split("\n"), 1):
        count = covered.lines.get(number)
        state = (
            ""
            if count is None
            else "never"
            if not count
            else "partly"
            if number in half_taken
            else "ran"
        )
        rows.append({"number": number, "text": text, "count": count, "state": state})
    return rows
