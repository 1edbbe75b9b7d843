"""Runs as JUnit XML: a test suite for each delivery, and a test case for each expectation."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ge_spatial.core.record import Check, Finding, Level, Run, Status
from ge_spatial.report.checked import Checked
from ge_spatial.report.text import counts, headline, ids, visible

_TALLIES = {
    "tests": ".//testcase",
    "failures": ".//failure",
    "errors": ".//error",
    "skipped": ".//skipped",
}


def junit(
    deliveries: Sequence[Checked],
    other_suites: Sequence[tuple[str, Status]],
    stopped: str | None,
    fail_on: Level,
) -> str:
    """`other_suites` have no spatial expectation. `stopped` says why the command ended early."""
    root = Element("testsuites", name="ge-spatial")
    for each in deliveries:
        run = each.run
        suite = _add(root, "testsuite", name=headline(run))
        suite.set("timestamp", f"{run.provenance.checked_at:%Y-%m-%dT%H:%M:%S}")
        for check in run.checks:
            _case(suite, run, check, fail_on)
        for outcome in each.actions:
            case = _add(suite, "testcase", classname=run.name, name=f"action {outcome.action}")
            if not outcome.ok:
                _add(case, "error", message=outcome.message)
        _add(suite, "system-out").text = visible(counts(run))
    for name, status in other_suites:
        case = _add(_add(root, "testsuite", name=name), "testcase", classname=name, name="suite")
        if status in ("fail", fail_on):
            _add(case, "failure", message="An expectation was not met. See GX's page for it.")
    if stopped:
        suite = _add(root, "testsuite", name="ge-spatial")
        _add(
            _add(suite, "testcase", classname="ge-spatial", name="check"), "error", message=stopped
        )
    for element in (root, *root):
        element.attrib |= {name: str(len(element.findall(path))) for name, path in _TALLIES.items()}
    indent(root)
    return str(tostring(root, encoding="utf-8", xml_declaration=True), "utf-8")


def _case(suite: Element, run: Run, check: Check, fail_on: Level) -> None:
    case = _add(suite, "testcase", classname=run.name, name=check.expectation)
    own = [
        f
        for f in run.findings
        if (f.expectation, f.thresholds) == (check.expectation, check.thresholds)
    ]
    pending = [each for each in run.not_evaluated if each.expectation == check.expectation]
    notes = [f"Not evaluated: {each.code}: {each.message}" for each in pending]
    if check.status in ("fail", fail_on):
        first = own[0] if own else run.findings[0]
        failure = _add(case, "failure", type=first.code, message=first.message)
        failure.text = "\n".join(map(_described, own))
    elif check.status == "not evaluated":
        _add(case, "skipped", message=notes[0])
    else:
        notes = [*map(_described, own), *notes]
    if notes:
        _add(case, "system-out").text = "\n".join(map(visible, notes))


def _described(finding: Finding) -> str:
    features = f" Features: {ids(finding, 20)}" if finding.ids else ""
    return visible(f"{finding.level}: {finding.code}: {finding.message}{features}")


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})
