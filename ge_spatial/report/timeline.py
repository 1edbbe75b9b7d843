"""A layer's past, as its pages tell it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ge_spatial.core.audit import ThresholdChange
from ge_spatial.core.ledger import Entry, Ledger
from ge_spatial.core.record import Acceptance, ActionOutcome
from ge_spatial.report.charts import Reading
from ge_spatial.store import Store

WORST_FIRST = ("fail", "warn", "not evaluated", "pass")


@dataclass
class Problem:
    """A code that one suite raised in consecutive runs."""

    code: str
    runs: list[Entry]
    ended_by: Entry | None = None
    """The first run that was free of it."""


@dataclass(frozen=True)
class Timeline:
    name: str
    ledger: Ledger
    threshold_changes: Sequence[ThresholdChange]
    store: Store

    @classmethod
    def read(cls, store: Store, name: str) -> Timeline:
        ledger = store.ledger(name)
        return cls(
            name, ledger, store.events(name, ThresholdChange) if ledger.entries else [], store
        )

    @cached_property
    def in_order(self) -> list[Entry]:
        """The runs less the backfills, which would put old data among the new."""
        return [entry for entry in self.ledger.entries if entry.outcome != "backfill"]

    @cached_property
    def current(self) -> Entry:
        """The run that speaks for the layer: of each suite's last on this delivery, the worst."""
        last = {entry.suite: entry for entry in self.ledger.deliveries[self.in_order[-1].place]}
        return min(last.values(), key=lambda entry: (WORST_FIRST.index(entry.status), -entry.run))

    @cached_property
    def problems(self) -> list[Problem]:
        """Oldest first."""
        found: list[Problem] = []
        ongoing: dict[tuple[str, str], Problem] = {}
        for entry in self.in_order:
            for suite, code in list(ongoing):
                if suite == entry.suite and code not in entry.codes:
                    ongoing.pop((suite, code)).ended_by = entry
            for code in entry.codes:
                if (entry.suite, code) not in ongoing:
                    found.append(ongoing.setdefault((entry.suite, code), Problem(code, [])))
                ongoing[entry.suite, code].runs.append(entry)
        return found

    def began(self, run: int | None) -> dict[str, Entry]:
        """For each code that the run has in common with the one before it, where it began."""
        return {
            problem.code: problem.runs[0]
            for problem in self.problems
            if any(entry.run == run for entry in problem.runs[1:])
        }

    def acceptance(self, run: int | None) -> Acceptance | None:
        return next((each for each in self.ledger.acceptances if each.run == run), None)

    def actions(self, run: int | None) -> list[ActionOutcome]:
        return self.store.events(self.name, ActionOutcome, run) if run else []


def readings(entries: Iterable[Entry]) -> dict[tuple[str, str], list[Reading]]:
    """Each gauge's history, by its expectation and label."""
    found: dict[tuple[str, str], list[Reading]] = {}
    for entry in entries:
        for expectation, gauges in entry.gauges.items():
            for gauge in gauges:
                reading = Reading(entry.run, gauge, entry.outcome == "refused")
                found.setdefault((expectation, gauge.label), []).append(reading)
    return found
