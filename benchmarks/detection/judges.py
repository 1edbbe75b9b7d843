"""Three judges of a series of deliveries. The first two can be branched at any point."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import numpy as np
import shapely

import ge_spatial as gs
from benchmarks.detection.kinds import DEGREES, Kind
from benchmarks.detection.world import Issue
from ge_spatial.core.assessment import assess
from ge_spatial.core.conclusion import conclude
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.history import ENOUGH, WINDOW, History, Keys, stamps
from ge_spatial.core.ledger import Entry, Identity, Ledger
from ge_spatial.core.matching import match
from ge_spatial.core.options import RunOptions
from ge_spatial.core.record import Provenance, Run
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Snapshot
from ge_spatial.expectations import EXPECTATIONS
from ge_spatial.sources.frames import open_frame
from ge_spatial.sources.tables import read_ids

RULES = [rule() for rule in EXPECTATIONS.values() if rule.standard]
THRESHOLDS = [rule.thresholds() for rule in RULES]


@dataclass(frozen=True)
class Standard:
    """The standard suite's own scan, matching, rules and ledger, with the history in memory."""

    kind: Kind
    entries: tuple[Entry, ...] = ()
    accepted: tuple[Run, ...] = ()
    reference: Snapshot | None = None
    inherited: Keys = field(default_factory=dict)
    carried: tuple[str, ...] = ()
    """The retirements that came with refused deliveries."""

    def judge(self, issue: Issue) -> tuple[Run, Standard]:
        ledger = Ledger(self.entries)
        delivery = self._delivery(issue, ledger)
        assessments = [
            assess(
                delivery,
                rule.judge(delivery),
                expectation=rule.expectation_type,
                sentence=rule.sentence(),
                thresholds=thresholds,
                level=None,
                uses_history=rule.uses_history,
            )
            for rule, thresholds in zip(RULES, THRESHOLDS, strict=True)
        ]
        run, entry = conclude(delivery, assessments, Provenance.model_construct(suite=""), ledger)
        entries = (*self.entries, entry)
        if not run.accepted:
            return run, replace(
                self, entries=entries, carried=(*self.carried, *(issue.retired or ()))
            )
        keys = {kind: keys for each in assessments for kind, keys in each.keys.items()}
        snapshot = None if self.kind.feed else delivery.measurement.snapshot
        return run, Standard(self.kind, entries, (*self.accepted, run)[-WINDOW:], snapshot, keys)

    def _delivery(self, issue: Issue, ledger: Ledger) -> Delivery:
        kind, ids = self.kind, ("id",) * self.kind.ids
        source = open_frame(issue.frame, name=kind.name, origin=kind.name)
        rewritten = () if kind.feed else stamps([run.profile for run in self.accepted[-ENOUGH:]])
        settings = ScanSettings(id_columns=ids, stamps=rewritten)
        measurement = scan(source, settings, self.reference)
        identity = Identity(
            key=str(len(self.entries)),
            file=kind.name,
            content=measurement.profile.content_digest,
            published_at=issue.published,
            contract_major=None,
        )
        retired = None
        if issue.retired is not None:
            retired = read_ids([*issue.retired, *self.carried], ids)["key"].to_numpy()
        last = self.accepted[-1] if self.accepted else None
        return Delivery(
            name=kind.name,
            source=source,
            settings=settings,
            options=RunOptions(),
            identity=identity,
            feed=kind.feed,
            checked_at=issue.published,
            measurement=measurement,
            history=History(ledger.place(identity), last, self.accepted, {}, self.inherited),
            changes=self.reference and match(self.reference, measurement.snapshot, retired),
            retirements=retired,
        )


@dataclass(frozen=True)
class Plain:
    """Rows 0.9–1.1, vertices 0.5–2.0 and the centre within 0.05°, against a median of every run."""

    past: tuple[tuple[float, ...], ...] = ()

    def judge(self, issue: Issue) -> tuple[bool, Plain]:
        """Whether it alerts."""
        shapes = issue.frame.geometry.to_numpy()
        boxes = shapely.bounds(shapes)
        boxes = boxes[np.isfinite(boxes).all(axis=1)]
        centre = (boxes[:, :2] + boxes[:, 2:]).mean(axis=0) / 2 if len(boxes) else np.zeros(2)
        x, y = centre if issue.frame.crs == DEGREES else centre / 111_320
        rows, vertices = len(shapes), int(shapely.get_num_coordinates(shapes).sum())
        after = Plain((*self.past, (rows, vertices, x, y))[-WINDOW:])
        if not self.past:
            return False, after
        usual = [median(series) for series in zip(*self.past, strict=True)]
        fine = 0.9 * usual[0] <= rows <= 1.1 * usual[0] and usual[1] / 2 <= vertices <= 2 * usual[1]
        return not (fine and math.hypot(x - usual[2], y - usual[3]) <= 0.05), after


def by_checkpoint(kind: Kind, issue: Issue, project: Path, read_only: bool = False) -> Run:
    """As `ge-spatial check` does it: a file, a GX checkpoint and the store."""
    path = project / f"{issue.published:%F}-{'trial' if read_only else 'delivery'}.parquet"
    issue.frame.to_parquet(path, index=False)
    report = gs.check(
        path,
        name=kind.name,
        id="id" if kind.ids else None,
        retirements=issue.retired,
        feed=kind.feed,
        published_at=issue.published,
        read_only=read_only,
        project=project,
        new_history=True,
        no_docs=True,
    )
    return report.deliveries[0].run
