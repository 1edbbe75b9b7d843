"""What a run's page shows. Its trends end at the run, so later deliveries do not change them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ge_spatial.core.audit import ThresholdChange
from ge_spatial.core.ledger import Entry
from ge_spatial.core.record import Check, Finding, NotEvaluated, Run
from ge_spatial.report.charts import Chart, Reading, chart
from ge_spatial.report.completeness import Completeness, completeness
from ge_spatial.report.maps import Map
from ge_spatial.report.timeline import WORST_FIRST, Timeline, readings

TREND_RUNS = 20


@dataclass(frozen=True)
class CheckRow:
    check: Check
    charts: list[Chart]
    """One for each gauge, ending with this run's reading."""
    not_evaluated: list[NotEvaluated]


@dataclass(frozen=True)
class RunPage:
    run: Run
    timeline: Timeline
    has_gx_page: bool

    @cached_property
    def map(self) -> Map:
        return Map(self.run)

    @cached_property
    def completeness(self) -> Completeness:
        return completeness(self.run)

    @cached_property
    def began(self) -> dict[str, Entry]:
        return self.timeline.began(self.run.run)

    @property
    def causes(self) -> list[tuple[Finding, list[Finding]]]:
        """Each finding that no other explains, with those that follow from it."""
        findings = self.run.findings
        return [
            (cause, [each for each in findings if each.explained_by == cause.code])
            for cause in findings
            if not cause.explained_by
        ]

    @property
    def checks(self) -> list[CheckRow]:
        run, entries = self.run, self.timeline.in_order
        earlier = [entry for entry in entries if run.run is None or entry.run < run.run]
        earlier = [] if run.outcome == "backfill" else earlier[-TREND_RUNS:]
        past, axis = readings(earlier), [*(entry.run for entry in earlier), run.run]

        def row(check: Check) -> CheckRow:
            now = (Reading(run.run, gauge, run.outcome == "refused") for gauge in check.gauges)
            return CheckRow(
                check,
                [chart([*past.get((check.expectation, r.gauge.label), []), r], axis) for r in now],
                [each for each in run.not_evaluated if each.expectation == check.expectation],
            )

        return sorted(map(row, run.checks), key=lambda row: WORST_FIRST.index(row.check.status))

    @property
    def threshold_changes(self) -> list[ThresholdChange]:
        number = self.run.run
        return [each for each in self.timeline.threshold_changes if number and each.run == number]
