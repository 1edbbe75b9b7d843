"""How much of a layer changes from one delivery to the next."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ge_spatial.core.changes import Changes
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Family, Features, names_of
from ge_spatial.core.history import ceiling, facts
from ge_spatial.core.labels import Mask
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Fact, Observation
from ge_spatial.core.wording import agree, counted, length, listed, percent
from ge_spatial.expectations.schema import lost_fields
from ge_spatial.plugin.expectation import Field, SpatialExpectation

BULK_CHANGE = Code("bulk_change", "warn", rank=230)
FEATURE_RESHAPED = Code("feature_reshaped", "warn", rank=300)

ROUNDING = 0.5
"""The share of shapes that must have been nudged for that to be a rounding of coordinates."""


class ExpectChangeRateToBeUsual(SpatialExpectation):
    """Expect no more features to change than usually do."""

    tracked: list[str] = Field(default=[])
    """The only fields whose edits count. Default: all but those that every export rewrites."""
    ignored: list[str] = Field(default=[])
    """Fields whose edits do not count."""
    precision: float | None = Field(default=None, gt=0)
    """The least change of a coordinate that counts, in CRS units. Default: 1 mm, or 1e-7°."""
    directed: bool = False
    """Whether reversing a line changes it."""
    max_rate: float | None = Field(default=None, ge=0, le=1)
    """The share of retained features that may change. Default: from the layer's history."""

    standard = True

    def sentence(self) -> str:
        most = "The usual share" if self.max_rate is None else percent(self.max_rate)
        return f"{most} of features may change, and no more."

    def scan_settings(self) -> dict[str, Any]:
        lists = {"tracked": tuple(self.tracked), "ignored": tuple(self.ignored)}
        return {**lists, "precision": self.precision, "directed": self.directed}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        yield from lost_fields(delivery, self.tracked)
        changes = delivery.changes
        if changes is None:
            yield from delivery.needs_reference(BULK_CHANGE)
            return
        if delivery.settings.stamps:
            yield Fact("fields that every export rewrites", list(delivery.settings.stamps))
        changed = changes.changed
        edited, reshaped = changed.column("edited"), changed.column("reshaped")
        if self.precision is None and (rounded := _rounded(changes)).any():
            yield Fact("shapes that were only rounded", int(rounded.sum()))
            reshaped = reshaped & ~rounded
        # Beyond a million, only the first of the changed features are listed.
        scale = changed.total / max(len(edited), 1)
        kinds = {"features": edited | reshaped, "shapes": reshaped}
        totals = {kind: round(scale * int(mask.sum())) for kind, mask in kinds.items()}
        yield Fact("changed", totals)
        retained, kind = max(changes.counts.retained, 1), "features"
        if self.max_rate is not None:
            limit, usual = self.max_rate * retained, ""
        elif delivery.history.settled and (past := _past(delivery, kind)):
            if np.median(past) > retained / 2:  # a churning field would hide every other change
                kind = "shapes"
                past = _past(delivery, kind)
            limit = _usual_limit(past, retained, delivery.history.gap)
            usual = f", against the usual {np.median(past):,.0f}"
        else:
            yield from delivery.needs_baseline(BULK_CHANGE)
            return
        yield Gauge(label="Features changed", value=totals[kind], high=int(limit))
        yield Gauge(
            label="Share of features changed",
            value=totals[kind] / retained,
            high=limit / retained,
            unit="share",
            high_setting="max_rate",
        )
        if totals[kind] > limit + 1e-9:
            what = "in their fields" if not reshaped.any() else "in shape"
            if kind == "features" and reshaped.any() and edited.any():
                what = f"({totals['shapes']:,} of them in shape)"
            reasons = np.array(["", "fields", "shape", "shape and fields"])[edited + 2 * reshaped]
            yield BULK_CHANGE(
                f"{totals[kind]:,} of {counted(retained)} changed {what}{usual}. Ask the supplier "
                "whether this was a planned correction.",
                Features(totals[kind], changed.with_reasons(reasons).where(kinds[kind]).table),
            )


def _past(delivery: Delivery, kind: str) -> list[float]:
    """How many changed in each recent delivery."""
    runs = delivery.history.recent
    return [fact[kind] / run.gap for run in runs for fact in facts(run, "changed")[:1]]


def _usual_limit(past: list[float], retained: int, gap: int) -> float:
    usual = gap * float(np.median(past))
    # A rewrite of the whole layer is no habit to allow for, however often it has happened.
    bursts = ceiling([count for count in past if count < retained / 2]) + usual
    return max(50, 0.01 * retained, min(max(10 * usual, bursts), max(0.9 * retained, 2 * usual)))


def _rounded(changes: Changes) -> Mask:
    """The shapes that an export with fewer digits would explain.

    It nudges most shapes by under a metre, in no one direction, and does not swell or shrink them.
    """
    changed, movement = changes.changed, changes.movement
    with np.errstate(invalid="ignore"):
        growth = changed.column("size") - changed.column("old_size")
        nudged: Mask = changed.column("reshaped") & ~changed.column("moved") & (np.abs(growth) < 2)
    nudged &= changed.column("vertices") == changed.column("old_vertices")
    # A new height moves nothing in the plane.
    nudged &= (changed.column("distance") > 0) | (growth != 0)
    count = int(nudged.sum())
    if not count or count < ROUNDING * changes.counts.retained * len(nudged) / changed.total:
        return np.zeros_like(nudged)
    one_way = math.hypot(movement.median_east, movement.median_north)
    swelling = abs(np.sign(growth[nudged]).mean())
    return nudged & bool(one_way <= movement.median_distance / 2 and swelling < 0.5)


class ExpectFeaturesToKeepTheirShape(SpatialExpectation):
    """Expect no single feature to lose or gain much of itself, or to leave its place."""

    max_change: float = Field(default=0.5, gt=0)
    """The share of its area or length that a feature may lose or gain."""
    max_distance: float | None = Field(default=None, ge=0)
    """How far a feature may move, in metres. Default: its own size."""

    def sentence(self) -> str:
        return (
            f"No feature may lose or gain over {percent(self.max_change)} of itself, or move off."
        )

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        if delivery.changes is None:
            yield from delivery.needs_reference(FEATURE_RESHAPED)
            return
        changed = delivery.changes.changed
        changed = changed.where(
            changed.column("reshaped") & np.isfinite(changed.column("distance"))
        )
        now, was, distance = map(changed.column, ("measure", "old_measure", "distance"))
        growth = np.nan_to_num(np.divide(now - was, was, out=np.zeros_like(was), where=was > 0))
        reach = changed.column("old_size") if self.max_distance is None else self.max_distance
        resized = np.abs(growth) > self.max_change
        found = resized | (changed.column("moved") & (distance > reach))
        yield Gauge(label="Features reshaped", value=int(found.sum()), high=0)
        yield Gauge(
            label="Largest change of area or length",
            value=float(np.abs(growth).max(initial=0)),
            high=self.max_change,
            unit="share",
            high_setting="max_change",
        )
        if not found.any():
            return
        weight = np.where(resized, np.nan_to_num(np.abs(now - was)), 0)
        order = np.flatnonzero(found)[np.lexsort((-distance[found], -weight[found]))]
        features = Features.of(changed.table.take(order))
        distance, growth, resized = distance[order], growth[order], resized[order]
        measure = np.where(features.column("family") == Family.LINE, "length", "area")
        reasons = [
            f"{'gained' if change > 0 else 'lost'} {percent(abs(change))} of its {of}"
            if is_resized
            else f"moved {length(step, delivery.profile.unit)}"
            for change, of, is_resized, step in zip(growth, measure, resized, distance, strict=True)
        ]
        worst = list(map("{} {}".format, names_of(features.table[:3]), reasons))
        yield FEATURE_RESHAPED(
            f"{counted(len(order))} changed a great deal: {listed(worst)}"
            f"{', among others' * (len(order) > 3)}. Check {agree(len(order), 'it', 'each')} "
            "against the last delivery.",
            features.with_reasons(reasons),
        )
