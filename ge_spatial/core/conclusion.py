"""From the assessments of a delivery to its run: one status, one diagnosis, one outcome."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ge_spatial.core.assessment import Assessment, worst
from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.examples import changed_features, examples
from ge_spatial.core.features import Features
from ge_spatial.core.ledger import Entry, Ledger, Placement
from ge_spatial.core.record import (
    ACCEPT_HINT,
    Diagnosis,
    Example,
    Finding,
    Outcome,
    Provenance,
    Run,
)
from ge_spatial.core.verdict import Code


def diagnose(assessments: Sequence[Assessment]) -> list[Finding]:
    """The findings, worst first, each marked with the one that explains it."""
    pairs = {(f.code, f.message): (a.code, f) for each in assessments for a, f in each.findings}
    ordered = sorted(pairs.values(), key=lambda pair: (pair[1].level != "fail", pair[0].rank))
    causes: list[Code] = []
    for code, finding in ordered:
        cause = next((cause for cause in causes if _explains(cause, code)), None)
        finding.explained_by = cause.name if cause else None
        if cause is None:
            causes.append(code)
    return [finding for _, finding in ordered]


def _explains(cause: Code, code: Code) -> bool:
    if cause.name in code.despite:
        return False
    return code.name in cause.explains or ("*" in cause.explains and cause.rank < code.rank)


def conclude(
    delivery: Delivery,
    assessments: Sequence[Assessment],
    provenance: Provenance,
    ledger: Ledger,
    location: Sequence[str] = (),
) -> tuple[Run, Entry]:
    """`ledger` is the layer's at this moment. Other jobs may have added to it since the scan.

    `location` is the options that lead a command to this history.
    """
    placement = ledger.place(delivery.identity)
    number = len(ledger.entries) + 1
    clean = not any(each.refuses for each in assessments)
    outcome, notes = _outcome(delivery, assessments, clean, provenance.suite, ledger, placement)
    if (last := placement.reruns[-1:]) and last[0].identity.content != delivery.identity.content:
        notes.append(
            f"Run {last[0].run} had this delivery's id and other content. This run takes its "
            "place, and was not compared with it."
        )
    notes += [note for each in assessments for note in each.notes]
    findings = diagnose(assessments)
    status = worst(finding.level for finding in findings)
    recorded = not delivery.options.read_only
    if recorded and status == "fail" and (outcome == "refused" or _has_faults(assessments)):
        accept = shlex.join(
            ["ge-spatial", "accept", delivery.name, "--run", str(number), *location]
        )
        findings[0].message += f"{ACCEPT_HINT}{accept} --by WHO --reason WHY"
    history, changes = delivery.history, delivery.changes
    run = Run(
        name=delivery.name,
        run=number if recorded else None,
        status=status,
        accepted=recorded and outcome == "accepted",
        outcome=outcome,
        diagnosis=Diagnosis(code=findings[0].code, message=findings[0].message)
        if findings
        else None,
        profile=delivery.profile,
        changes=changes.counts if changes else None,
        quarantine=delivery.quarantine.counts() if delivery.quarantine else None,
        findings=findings,
        known_faults=[finding for each in assessments for finding in each.known_faults],
        not_evaluated=[pending for each in assessments for pending in each.not_evaluated],
        checks=[each.check for each in assessments],
        changed_features=_examples(delivery),
        rerun_of=placement.reruns[0].run if placement.reruns else None,
        reference=history.reference.run if history.reference else None,
        baseline=[past.run for past in history.recent if past.run],
        gap=history.gap,
        notes=[*notes, *delivery.profile.notes, *(changes.notes if changes else [])],
        provenance=provenance,
    )
    entry = Entry(
        run=number,
        place=placement.place,
        identity=delivery.identity,
        suite=provenance.suite,
        feed=delivery.feed,
        checked_at=delivery.checked_at,
        status=status,
        outcome=outcome,
        clean=clean,
        diagnosis=findings[0].code if findings else None,
        codes=list(dict.fromkeys(finding.code for finding in findings)),
        series=_series(run),
        gauges={check.expectation: check.gauges for check in run.checks if check.gauges},
    )
    return run, entry


def _examples(delivery: Delivery) -> dict[str, list[Example]]:
    crs, found = delivery.measurement.crs, {}
    if delivery.changes and delivery.before:
        found = changed_features(delivery.changes, crs, Crs.of(delivery.before.crs_wkt))
    if sorting := delivery.quarantine:
        found["quarantined"] = examples(sorting.told(), crs)
        found["repaired"] = examples(Features.of(sorting.repaired), crs)
    return found


def _outcome(
    delivery: Delivery,
    assessments: Sequence[Assessment],
    clean: bool,
    suite: str,
    ledger: Ledger,
    placement: Placement,
) -> tuple[Outcome, list[str]]:
    judged_against = delivery.history.placement
    if judged_against.backfill:
        latest = ledger.reference
        which = f", run {latest.run} of {latest.time:%Y-%m-%d}" if latest else ""
        return "backfill", [
            f"This delivery is older than the reference{which}, which stays as it is."
        ]
    if not any(each.uses_history for each in assessments):
        return "unjudged", ["No rule of this suite uses history, so the reference stays as it is."]
    if not delivery.options.report_only:
        if not clean:
            return "refused", []
        if refusal := ledger.overrules(placement, delivery.identity, suite):
            return "refused", [f"Suite {refusal.suite} refused this delivery in run {refusal.run}."]
    if placement.backfill or _content(placement.reference) != _content(judged_against.reference):
        return "overtaken", ["Another job moved the reference while this delivery was checked."]
    return "accepted", []


def _content(entry: Entry | None) -> tuple[int, str] | None:
    return (entry.place, entry.identity.content) if entry else None


def _has_faults(assessments: Sequence[Assessment]) -> bool:
    """Whether `accept` would turn something that fails into a known fault."""
    return any(
        finding.level == "fail" and finding.code in each.keys
        for each in assessments
        for _, finding in each.findings
    )


def _series(run: Run) -> dict[str, float]:
    profile = run.profile
    series: dict[str, float] = profile.model_dump(
        include={"rows", "vertices", "null_geometries", "empty_geometries", "invalid_geometries"}
    )
    if run.changes:
        series |= run.changes.model_dump(exclude={"matched_by"})
    if sorted_out := run.quarantine:
        series |= {"quarantined": sorted_out.quarantined, "repaired": sorted_out.repaired}
        series |= {f"quarantined:{name}": count for name, count in sorted_out.categories.items()}
    for name, field in profile.fields.items():
        if field.applicable:
            series[f"fill:{name.casefold()}"] = round(field.fill_rate, 6)
    return series
