"""A run in a few lines of plain text, the diagnosis first."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ge_spatial.core.record import ACCEPT_HINT, Finding, Run
from ge_spatial.core.urls import file_name
from ge_spatial.core.wording import counted, listed
from ge_spatial.report.checked import Checked

MOST_FINDINGS = 4
MOST_NOTES = 3


def visible(text: str) -> str:
    """Users' text without the characters that would steer a terminal or break a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def headline(run: Run) -> str:
    which = f"run {run.run}" if run.run else "read-only"
    return f"{run.name}, {which} ({file_name(run.provenance.source)}): {standing(run)}"


def standing(run: Run) -> str:
    """What the run did to the history."""
    if run.run is None:
        return "nothing was recorded"
    if run.outcome == "refused":
        return f"refused; the reference stays run {run.reference}" if run.reference else "refused"
    if run.outcome != "accepted":
        return "recorded; the reference stays as it is"
    if run.status != "fail":
        return "accepted"
    return (
        "accepted (report-only)"
        if run.provenance.report_only
        else "failed, but kept as the reference"
    )


def counts(run: Run) -> str:
    profile, changes = run.profile, run.changes
    sampled = f" in a sample of {profile.sample:g}" if profile.sample else ""
    text = f"{counted(profile.rows)}{sampled}, {profile.crs or 'no CRS'}"
    if changes is None:
        return f"{text}."
    retired = f" ({changes.retired:,} retired)" if changes.retired else ""
    return (
        f"{text}. Against run {run.reference}, by {changes.matched_by}: {changes.retained:,} "
        f"retained, {changes.added:,} added, {changes.dropped:,} dropped{retired}, "
        f"{changes.moved:,} moved, {changes.changed:,} changed."
    )


def unevaluated(run: Run) -> str | None:
    reasons: dict[str, list[str]] = {}
    for pending in run.not_evaluated:
        reasons.setdefault(pending.message, []).append(pending.code)
    parts = [f"{listed(codes, 3)} ({why.rstrip('.')})" for why, codes in reasons.items()]
    return f"Not evaluated: {'; '.join(parts)}." if parts else None


def ids(finding: Finding, most: int = 5) -> str:
    rest = finding.count - len(finding.ids[:most])
    return ", ".join(finding.ids[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def lines(checked: Checked, *, brief: bool) -> Iterator[tuple[str, str]]:
    """Each line's label, which is a status or empty, and its text. `brief` is for a series."""
    run = checked.run
    yield run.status, headline(run)
    leading = [finding for finding in run.findings if not finding.explained_by]
    for finding in leading[:MOST_FINDINGS]:
        message, _, command = finding.message.partition(ACCEPT_HINT)
        yield "finding", f"{finding.code} ({finding.level}): {message}"
        if finding.ids and not brief:
            yield "detail", f"Features: {ids(finding)}"
        if folded := [other.code for other in run.findings if other.explained_by == finding.code]:
            yield "detail", f"This also explains {listed(list(dict.fromkeys(folded)))}."
        if command and not (brief and run.provenance.report_only):
            yield "command", f"{ACCEPT_HINT.lstrip()}{command}"
    if rest := leading[MOST_FINDINGS:]:
        yield "finding", f"And {listed([finding.code for finding in rest], 8)}."
    if brief:
        pending = counted(len(run.not_evaluated), "rule")
        yield "", counts(run) + (f" {pending} not evaluated." if run.not_evaluated else "")
    else:
        yield "", counts(run)
        yield from (("", text) for text in _context(run))
    for outcome in checked.actions:
        yield "", f"{outcome.action}{'' if outcome.ok else ' FAILED'}: {outcome.message}"
    if checked.docs and not brief:
        yield "command", f"Data Docs: {shortest(str(checked.docs))}"


def shortest(path: str) -> str:
    return path.removeprefix(f"{os.getcwd()}{os.sep}")  # noqa: PTH109


def _context(run: Run) -> Iterator[str]:
    if known := [f"{each.code} ({each.count:,})" for each in run.known_faults]:
        yield f"Known faults, accepted and still there: {listed(known)}."
    if text := unevaluated(run):
        yield text
    yield from run.notes[:MOST_NOTES]
