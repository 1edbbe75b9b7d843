"""One seeded history of one kind of layer, with every fault branched off it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.detection.faults import FAULTS, Fault, Scene
from benchmarks.detection.judges import Plain, Standard, by_checkpoint
from benchmarks.detection.kinds import KINDS, Kind
from benchmarks.detection.world import Issue, World
from ge_spatial.core.record import Run

DELIVERIES = 52
FIRST_FAULT = 8
BAD_RUN = 10
LASTING = ("cut short", "slice cut short", "loaded twice", "axes swapped", "shifted by metres")
"""The faults that are also left in place for ten deliveries, at their greatest strength."""


@dataclass(frozen=True)
class Outcome:
    kind: str
    seed: int
    delivery: int
    case: str
    """"clean", "fault", or "recovery" for the first good delivery after ten bad ones."""
    fault: str
    strength: float
    status: str
    diagnosis: str
    message: str
    right: bool
    plain_alert: bool


class Trial:
    def __init__(self, kind: Kind, seed: int) -> None:
        self.kind, self.seed = kind, seed
        self.world = World(kind, np.random.default_rng([seed, KINDS.index(kind)]))
        self.rng = np.random.default_rng([seed, KINDS.index(kind), 1])
        longest = max(BAD_RUN + 1, *(fault.patience for fault in FAULTS))
        self.issues = list(islice(self.world.issues(), DELIVERIES + longest))
        self.faults = [fault for fault in FAULTS if fault.suits(kind)]

    def outcomes(self) -> Iterator[Outcome]:
        cases = [(fault, strength) for fault in self.faults for strength in fault.strengths]
        starts = self.rng.integers(FIRST_FAULT, DELIVERIES, len(cases))
        lasting = [fault for fault in self.faults if fault.name in LASTING]
        lasting_starts = self.rng.integers(2 * FIRST_FAULT, DELIVERIES, len(lasting))
        judges = Standard(self.kind), Plain()
        for number in range(DELIVERIES):
            for index in np.flatnonzero(starts == number):
                yield self._fault(judges, number, *cases[index])
            for index in np.flatnonzero(lasting_starts == number):
                yield self._recovery(judges, number, lasting[index])
            run, alert, judges = _judged(judges, self.issues[number])
            yield self._outcome(number, "clean", run, alert)

    def disagreements(self, project: Path, deliveries: int, faults: int) -> Iterator[bool]:
        """For a sample, whether a real checkpoint finds anything other than `Standard` does."""

        def differ(one: Run, other: Run) -> bool:
            told = [[(f.code, f.level, f.count) for f in run.findings] for run in (one, other)]
            return told[0] != told[1] or one.changes != other.changes

        judge = Standard(self.kind)
        for issue in self.issues[:deliveries]:
            run, judge = judge.judge(issue)
            yield differ(run, by_checkpoint(self.kind, issue, project))
        for index in self.rng.permutation(len(self.faults))[:faults]:
            fault = self.faults[index]
            issue = self._spoilt(deliveries, 1, fault, fault.strengths[0])
            yield differ(judge.judge(issue)[0], by_checkpoint(self.kind, issue, project, True))

    def _fault(
        self, judges: tuple[Standard, Plain], start: int, fault: Fault, strength: float
    ) -> Outcome:
        """Judged by the first alert. The plain rules get as many deliveries as the fault allows."""
        (standard, plain), run, alerted = judges, None, False
        for age in range(1, fault.patience + 1):
            issue = self._spoilt(start, age, fault, strength)
            if run is None or not run.findings:
                run, standard = standard.judge(issue)
            alert, plain = plain.judge(issue)
            alerted |= alert
        assert run
        outcome = self._outcome(start, "fault", run, alerted)
        right = outcome.diagnosis in fault.diagnoses
        return replace(outcome, fault=fault.name, strength=strength, right=right)

    def _recovery(self, judges: tuple[Standard, Plain], start: int, fault: Fault) -> Outcome:
        for age in range(1, BAD_RUN + 1):
            *_, judges = _judged(judges, self._spoilt(start, age, fault, fault.strengths[-1]))
        run, alert, _ = _judged(judges, self.issues[start + BAD_RUN])
        return replace(self._outcome(start, "recovery", run, alert), fault=fault.name)

    def _spoilt(self, start: int, age: int, fault: Fault, strength: float) -> Issue:
        issue, last_good = self.issues[start + age - 1], self.issues[start - 1].frame
        scene = Scene(issue.frame.copy(), strength, self.world, self.rng, last_good, age)
        return replace(issue, frame=fault.spoil(scene))

    def _outcome(self, number: int, case: str, run: Run, plain_alert: bool) -> Outcome:
        code, message = (run.diagnosis.code, run.diagnosis.message) if run.diagnosis else ("", "")
        where = self.kind.name, self.seed, number + 1
        return Outcome(*where, case, "", 0, run.status, code, message, not code, plain_alert)


def _judged(
    judges: tuple[Standard, Plain], issue: Issue
) -> tuple[Run, bool, tuple[Standard, Plain]]:
    (run, standard), (alert, plain) = judges[0].judge(issue), judges[1].judge(issue)
    return run, alert, (standard, plain)
