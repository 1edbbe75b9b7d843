"""Ids that are missing or repeated, and deliveries that were loaded twice."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation
from ge_spatial.core.wording import agree, counted, listed
from ge_spatial.plugin.expectation import SpatialExpectation

DUPLICATE_LOAD = Code(
    "duplicate_load",
    "fail",
    rank=10,
    explains=("duplicate_ids", "duplicate_geometry", "rows_gained", "centre_moved", "bulk_change"),
    measure="4: duplicate feature instances",
)
ID_REMOVED = Code("field_removed", "fail", rank=65)
DUPLICATE_IDS = Code("duplicate_ids", "fail", rank=70, refuses=False)

MANY = 0.05
"""The share of the reference's rows beyond which repeats keep a delivery out of the history."""


class ExpectIdsToBeUnique(SpatialExpectation):
    """Expect each feature once, under an id of its own. With no id, whole rows are compared."""

    standard = True

    def sentence(self) -> str:
        return "Each feature must appear once."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        if delivery.profile.id_columns:
            yield from _bad_ids(delivery)
        elif delivery.settings.id_columns and delivery.profile.rows:
            yield _no_id_column(delivery)
        yield from _loaded_twice(delivery)


def _bad_ids(delivery: Delivery) -> Iterator[Observation]:
    bad, before = delivery.measurement.bad_ids, delivery.before
    null = bad.column("key") == 0
    bad = bad.with_reasons(np.where(null, "no id", "repeated id"))
    # A second copy of an accepted repeat is a new fault, so the copy's number is part of the key.
    keys = [
        np.where(null, bad.column(digest), bad.column("key")) + bad.column("copy").astype(np.uint64)
        for digest in ("shape_a", "shape_b")
    ]
    faults = delivery.faults(DUPLICATE_IDS, bad, keys)
    yield Gauge(label="Null or repeated ids", value=faults.open.total, high=0)
    yield faults
    if faults.open.total:
        flood = before is not None and _more_bad_ids(delivery) > max(2, MANY * before.rows)
        name = listed(delivery.profile.id_columns)
        yield faults.alert(
            f"{_null_and_repeated(faults.open, name)}{faults.age}. Have the ids corrected at the "
            "source; until then those features are matched by their geometry.",
            refuses=flood,
        )


def _more_bad_ids(delivery: Delivery) -> int:
    now, before = delivery.profile, delivery.before
    if before is None or not before.id_columns:
        return 0
    return now.null_ids + now.repeated_ids - before.null_ids - before.repeated_ids


def _null_and_repeated(bad: Features, name: str) -> str:
    null = int((bad.column("key") == 0).sum())
    repeated = bad.total - null
    parts = [
        null and f"{counted(null)} {agree(null, 'has', 'have')} no {name}",
        repeated
        and f"{counted(repeated)} {agree(repeated, 'repeats', 'repeat')} the {name} of another",
    ]
    return " and ".join(part for part in parts if part)


def _no_id_column(delivery: Delivery) -> Observation:
    name, before = listed(delivery.settings.id_columns), delivery.before
    if before and not before.id_columns:
        advice, level = "Ask the supplier to restore it, or stop naming it as the id.", "warn"
    else:
        advice, level = "Ask the supplier to restore it.", "fail"
    return ID_REMOVED(
        f"The id column {name} is missing, so features could only be matched by geometry. {advice}",
        delivery.profile.rows,
        level=level,
    )


def _loaded_twice(delivery: Delivery) -> Iterator[Observation]:
    now, before = delivery.profile, delivery.before
    if before is None:
        yield from delivery.needs_history(1, DUPLICATE_LOAD)
        return
    by_id = bool(now.id_columns and before.id_columns)
    repeats, had = (
        (now.repeated_ids, before.repeated_ids)
        if by_id
        else (now.repeated_rows, before.repeated_rows)
    )
    limit = max(1, MANY * before.rows)
    if delivery.feed and now.rows > before.rows > 0:  # a busier day has more repeats
        had = round(had * now.rows / before.rows)
        limit = max(limit, 4 * math.sqrt(2 * had))
    yield Gauge(label="Rise in repeated rows", value=repeats - had, high=limit)
    if repeats - had > limit:
        bad = delivery.measurement.bad_ids
        yield DUPLICATE_LOAD(
            f"{repeats:,} of {counted(now.rows, 'row')} are repeats, against {had:,} before: "
            "all or part of the layer was loaded twice. Empty the target and load it again.",
            bad.where(bad.column("key") != 0) if by_id else repeats,
        )
