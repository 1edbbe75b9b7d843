"""Which rows of a delivery are fit to publish. A row's fate follows from its geometry alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.collection import MOST_FEATURES
from ge_spatial.core.errors import CheckError
from ge_spatial.core.features import FEATURE, Family, Features, State
from ge_spatial.core.geometry import srids
from ge_spatial.core.labels import Index, Labels, column, is_in
from ge_spatial.core.quarantine.repair import repair
from ge_spatial.core.record import QuarantineCounts
from ge_spatial.core.scan import Measurement, read_again
from ge_spatial.core.source import Source

FamilyName = Literal["point", "line", "polygon", "collection"]
USUAL_FAMILY = 0.75
"""The share of shapes that one family must have for the others to be of the wrong type."""
_VERDICT = pa.schema(
    [
        ("place", pa.int32()),
        ("category", pa.string()),  # null for a row that was repaired
        ("reason", pa.string()),
        ("fault_x", pa.float64()),
        ("fault_y", pa.float64()),
        ("wkb", pa.large_binary()),  # of an invalid shape, as it arrived
        ("repair", pa.large_binary()),
    ]
)


@dataclass(frozen=True)
class Policy:
    repair: bool = False
    families: tuple[FamilyName, ...] = ()
    grid_size: float | None = None
    keep_single: bool = False


@dataclass(frozen=True)
class Sorting:
    rows: int
    policy: Policy
    table: pa.Table
    """The rows that are not clean as they came: their snapshot's columns, and `_VERDICT`."""

    @cached_property
    def set_aside(self) -> pa.Table:
        return self.table.filter(self.table["category"].is_valid())

    @cached_property
    def repaired(self) -> pa.Table:
        return self.table.filter(self.table["category"].is_null())

    @property
    def share(self) -> float:
        return float(self.set_aside.num_rows / max(self.rows, 1))

    def told(self) -> Features:
        """Those set aside. A reason that does not tell the category has it added."""
        table = self.set_aside
        words = pc.replace_substring(table["category"], "_", " ")
        full = pc.binary_join_element_wise(table["reason"], words, "; ")
        reasons = pc.if_else(table["wkb"].is_valid(), full, table["reason"])
        return Features.of(table.drop_columns("reason").append_column("reason", reasons))

    def counts(self) -> QuarantineCounts:
        found = pc.value_counts(self.set_aside["category"]).to_pylist()
        return QuarantineCounts(
            policy="repair" if self.policy.repair else "reject",
            clean=self.rows - self.set_aside.num_rows,
            repaired=self.repaired.num_rows,
            quarantined=self.set_aside.num_rows,
            categories={
                c["values"]: c["counts"] for c in sorted(found, key=lambda c: -c["counts"])
            },
        )


def sort(source: Source, measurement: Measurement, policy: Policy) -> Sorting:
    """Each row gets the first category that fits it."""
    snapshot = measurement.snapshot
    state = snapshot.whole(lambda piece: column(piece, "state"), np.uint8)
    family = snapshot.whole(lambda piece: column(piece, "family"), np.uint8)
    allowed = [Family.NONE, *(Family[name.upper()] for name in _families(measurement, policy))]
    foreign = np.zeros(snapshot.rows, np.bool_)
    if measurement.profile.other_srids:
        foreign = is_in(snapshot.column("exact"), _with_foreign_srid(source, measurement))
    simple = {
        ("null_geometry", "null geometry"): state == State.NULL,
        ("empty_geometry", "empty geometry"): state == State.EMPTY,
        ("wrong_srid", "its SRID is not the layer's"): foreign,
    } | {
        ("wrong_type", f"a {other.name.lower()} in a layer of other shapes"): family == other
        for other in Family
        if other not in allowed
    }
    free = np.ones(snapshot.rows, np.bool_)
    verdicts = []
    for (category, reason), fits in simple.items():
        verdicts.append(_alike(np.flatnonzero(fits & free), category, reason))
        free &= ~fits
    invalid = np.flatnonzero((state == State.INVALID) | (state == State.UNREADABLE))
    if len(invalid) + np.count_nonzero(~free) > MOST_FEATURES:
        raise CheckError(
            f"Over {MOST_FEATURES:,} rows have a bad geometry, which is more than the quarantine "
            "takes. Check the delivery without it, and send it back."
        )
    unsorted = measurement.invalid.table.filter(free[invalid])
    verdicts.append(_repairs(invalid[free[invalid]], unsorted, policy))
    table = pa.concat_tables(verdicts).sort_by("place")
    names = [*FEATURE.names, "exact"]
    features = snapshot.table(column(table, "place"), names)
    both = pa.table([*features.columns, *table.columns], [*names, *_VERDICT.names])
    return Sorting(snapshot.rows, policy, both)


def _families(measurement: Measurement, policy: Policy) -> list[str]:
    counts = measurement.profile.families
    usual = [name for name, count in counts.items() if count >= USUAL_FAMILY * sum(counts.values())]
    return [*policy.families] or usual or list(counts)


def _with_foreign_srid(source: Source, measurement: Measurement) -> Labels:
    """Their exact hashes. A snapshot keeps no SRID, so this rare case reads the source again."""
    found, is_foreign = [np.zeros(0, np.uint64)], measurement.crs.is_foreign

    def collect(batch: pa.RecordBatch, piece: pa.RecordBatch, _: pa.Table) -> None:
        own = srids(batch.column(source.geometry))
        foreign = [srid for srid in np.unique(own).tolist() if srid and is_foreign(srid)]
        found.append(column(piece, "exact")[np.isin(own, foreign)])

    read_again(source, measurement, collect)
    return np.concatenate(found)


def _alike(places: Index, category: str, reason: str) -> pa.Table:
    count = len(places)
    given = [places, pa.repeat(category, count), pa.repeat(reason, count)]
    return pa.table([*given, *[pa.nulls(count)] * 4], _VERDICT.names).cast(_VERDICT)


def _repairs(places: Index, invalid: pa.Table, policy: Policy) -> pa.Table:
    categories, repairs = repair(invalid, policy.grid_size, policy.keep_single)
    if not policy.repair:
        categories, repairs = categories.fill_null("repaired_but_rejected_by_policy"), None
    faults = invalid.select(["reason", "fault_x", "fault_y", "wkb"]).columns
    columns = [places, categories, *faults, pa.nulls(len(places)) if repairs is None else repairs]
    return pa.table(columns, _VERDICT.names).cast(_VERDICT)
