"""What a layer's page shows, and its row in the list of all layers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from pydantic import BaseModel

from ge_spatial.core.audit import ThresholdChange
from ge_spatial.core.ledger import Entry
from ge_spatial.core.record import Acceptance, Diagnosis, Gauge, Run, Status
from ge_spatial.report.charts import Chart, Reading, chart
from ge_spatial.report.formats import words
from ge_spatial.report.timeline import WORST_FIRST, Problem, Timeline, readings

STRIP_RUNS = 12
TREND_RUNS = 60
FILL_RUNS = 16
NOTABLE_FALL = 0.02
COUNTS = {
    "rows": "Rows",
    "vertices": "Vertices",
    "changed": "Features changed",
    "added": "Features added",
    "dropped": "Features dropped",
    "invalid_geometries": "Invalid, known faults included",
}
"""Charted for every layer. Where a rule has a gauge of the same label, that gives the band."""


class Tick(BaseModel):
    run: int
    status: Status
    time: datetime


class Summary(BaseModel):
    name: str
    run: int
    status: Status
    time: datetime
    rows: int
    diagnosis: Diagnosis | None
    since: Tick | None
    """Where the diagnosed problem began, if that was in an earlier run."""
    acceptance: Acceptance | None
    not_evaluated: int
    failed_actions: list[str]
    recent: list[Tick]

    @property
    def standing(self) -> str:
        """As `status`, but a failure that a person has accepted needs no more attention."""
        if self.failed_actions:
            return "fail"
        return "accepted" if self.acceptance else self.status

    @property
    def urgency(self) -> tuple[int, bool, str]:
        order = (*WORST_FIRST[:-1], "accepted", "pass")
        return order.index(self.standing), not self.not_evaluated, self.name.casefold()


@dataclass(frozen=True)
class FillRow:
    name: str
    rates: list[float | None]
    """None where the run lacked the field, or no row needed it."""

    @property
    def falls(self) -> list[bool]:
        pairs = pairwise([None, *self.rates])
        return [a is not None and b is not None and a - b > NOTABLE_FALL for a, b in pairs]

    @property
    def spread(self) -> float:
        rates = [rate or 0 for rate in self.rates]
        return max(rates) - min(rates)


@dataclass(frozen=True)
class LayerPage:
    timeline: Timeline
    latest: Run
    """The evidence of `timeline.current`."""

    @cached_property
    def summary(self) -> Summary:
        timeline, run, entry = self.timeline, self.latest, self.timeline.current
        began = timeline.began(entry.run).get(entry.diagnosis or "")
        return Summary(
            name=run.name,
            run=entry.run,
            status=run.status,
            time=entry.time,
            rows=run.profile.rows,
            diagnosis=run.diagnosis,
            since=_tick(began) if began else None,
            acceptance=timeline.acceptance(entry.run),
            not_evaluated=len(run.not_evaluated),
            failed_actions=[each.action for each in timeline.actions(entry.run) if not each.ok],
            recent=[_tick(each) for each in timeline.in_order[-STRIP_RUNS:]],
        )

    @property
    def charted(self) -> list[Entry]:
        return self.timeline.in_order[-TREND_RUNS:]

    @cached_property
    def counts(self) -> list[Chart]:
        series = (
            [_count(entry, name, label) for entry in self.charted if name in entry.series]
            for name, label in COUNTS.items()
        )
        return [chart(each, self._axis) for each in series if each]

    @cached_property
    def quarantine(self) -> list[Chart]:
        """The totals, and each category that has occurred."""
        entries = [entry for entry in self.charted if "quarantined" in entry.series]
        names = (name for entry in entries for name, count in entry.series.items() if count)
        seen = [
            name for name in dict.fromkeys(names) if name.startswith(("quarantined", "repaired"))
        ]
        labels = {name: words(name.removeprefix("quarantined:")) for name in seen}
        return [
            chart([_count(entry, name, label) for entry in entries], self._axis)
            for name, label in labels.items()
        ]

    @cached_property
    def gauges(self) -> list[Chart]:
        """Those that have left their band come first."""
        charts = [
            chart(each, self._axis)
            for (_, label), each in readings(self.charted).items()
            if label not in COUNTS.values()
        ]
        return sorted(charts, key=lambda each: (not each.last.outside, not each.ever_outside))

    @property
    def problems(self) -> list[list[Problem]]:
        """Those that came and went together are one group. Open ones, then the newest, lead."""
        groups = defaultdict(list)
        for each in self.timeline.problems:
            groups[each.ended_by is not None, -each.runs[0].run, len(each.runs)].append(each)
        return [groups[key] for key in sorted(groups)]

    @property
    def fill_runs(self) -> list[Entry]:
        return self.timeline.in_order[-FILL_RUNS:]

    @cached_property
    def fills(self) -> list[FillRow]:
        """The fields that varied most come first."""
        entries = self.fill_runs
        spelled = {f"fill:{name.casefold()}": name for name in self.latest.profile.fields}
        keys = dict.fromkeys(key for e in entries for key in e.series if key.startswith("fill:"))
        rows = [
            FillRow(
                spelled.get(key, key.removeprefix("fill:")), [e.series.get(key) for e in entries]
            )
            for key in keys
        ]
        return sorted(rows, key=lambda row: (not any(row.falls), -row.spread))

    @property
    def audit(self) -> list[Acceptance | ThresholdChange]:
        events: list[Acceptance | ThresholdChange] = [*self.timeline.ledger.acceptances]
        return sorted([*events, *self.timeline.threshold_changes], key=lambda e: e.at, reverse=True)

    @property
    def _axis(self) -> list[int]:
        return [entry.run for entry in self.charted]


def _count(entry: Entry, name: str, label: str) -> Reading:
    watched = (gauge for each in entry.gauges.values() for gauge in each if gauge.label == label)
    gauge = next(watched, Gauge(label=label, value=entry.series.get(name, 0)))
    return Reading(entry.run, gauge, entry.outcome == "refused")


def _tick(entry: Entry) -> Tick:
    return Tick(run=entry.run, status=entry.status, time=entry.time)
