"""Fields that are emptying."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ge_spatial.core.conditions import Condition
from ge_spatial.core.delivery import Delivery, field_of
from ge_spatial.core.features import Features, joined
from ge_spatial.core.history import WINDOW, facts, high_water, jitter
from ge_spatial.core.profile import FieldProfile
from ge_spatial.core.record import Gauge
from ge_spatial.core.tiles import tile_centres
from ge_spatial.core.verdict import Alert, Code, Fact, Observation, Remark
from ge_spatial.core.wording import agree, counted, length, listed, percent
from ge_spatial.expectations.schema import lost_fields
from ge_spatial.plugin.expectation import Field, SpatialExpectation

FILL_RATE_FELL = Code("fill_rate_fell", "warn", rank=200, explains=("bulk_change",))

ACCOUNTED = "falls from the high-water that are accounted for"
"""Those already told, and those that came of new rows being somewhat barer than old ones."""
TURNOVER = ("mass_withdrawal", "rows_missing", "shrinking", "rows_gained")
"""Rows that came or went are no reason for those that stayed to lose their values."""
TILE_ROWS = 20
ROUTINE_GROWTH = 0.1
NOTABLE = 0.1
"""A field this far under its high-water is remarked on in every run."""


@dataclass(frozen=True)
class Fall:
    name: str
    field: FieldProfile
    start: float
    """The rate that it fell from: the reference's, or the high-water."""
    allowed: float
    slope: float
    """The change for each delivery, since it began to fall."""
    high: float

    @property
    def size(self) -> float:
        return self.start - self.field.fill_rate

    @property
    def emptied(self) -> bool:
        return self.high - self.field.fill_rate > NOTABLE

    @property
    def excess(self) -> float:
        return self.size - self.allowed - 1e-9


class ExpectFillRateToNotDecline(SpatialExpectation):
    """Expect each field to stay as well filled as it was, among the rows that it applies to."""

    fields: list[str] | None = None
    """Default: all but the id."""
    applies_when: dict[str, str] = Field(default={})
    """For a field, the rows that need a value, such as {"height": "kind = 'building'"}."""
    sentinels: dict[str, list[Any]] = Field(default={})
    """For a field, or "*" for all, the values that mean "missing", such as {"height": [-9999]}."""
    max_fall: float = Field(default=0.02, ge=0, le=1)
    """The fall that is always allowed. Small layers, and those with much turnover, get more."""
    tile_size: float | None = Field(default=None, gt=0)
    """The side of the tiles that are each checked too, in metres."""
    max_tile_fall: float = Field(default=0.25, ge=0, le=1)

    standard = True

    def sentence(self) -> str:
        tiles = f", nor in any tile of {length(self.tile_size, 'm')}" if self.tile_size else ""
        return f"The fill rate of {listed(self.fields or ['every field'])} must not decline{tiles}."

    def scan_settings(self) -> dict[str, Any]:
        return {
            "named": tuple(self.fields or ()),
            "applies_when": self.applies_when,
            "sentinels": {name: tuple(values) for name, values in self.sentinels.items()},
            "tile_size": self.tile_size,
        }

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        needed = [name for text in self.applies_when.values() for name in _absent(delivery, text)]
        yield from lost_fields(delivery, [*(self.fields or self.applies_when), *needed])
        before = delivery.before
        if before is None:
            yield from delivery.needs_history(1, FILL_RATE_FELL)
            return
        falls, accounted, pairs = [], {}, []
        for name in delivery.fields(self.fields):
            old, new = field_of(before, name), delivery.profile.fields[name]
            if old and old.applicable and new.applicable and new.condition == old.condition:
                fall, accounted[name.casefold()] = self._fall(delivery, name, old, new)
                falls.append(fall)
                pairs.append((name, old, new))
        falls.sort(key=lambda fall: -fall.excess)
        yield Gauge(
            label="Largest fall in a fill rate",
            value=max(falls[0].size, 0) if falls else 0,
            high=falls[0].allowed if falls else self.max_fall,
            unit="share",
            high_setting="max_fall",
        )
        if accounted := {name: round(fall, 6) for name, fall in accounted.items() if fall > 1e-6}:
            yield Fact(ACCOUNTED, accounted)
        if over := [fall for fall in falls if fall.excess > 0]:
            yield _alert(delivery, over)
        told = {fall.name for fall in over}
        if low := [f for f in falls if f.name not in told and f.emptied]:
            rates = [
                f"{f.name} ({percent(f.field.fill_rate)}, once {percent(f.high)})" for f in low
            ]
            yield Remark(f"Still emptier than before: {listed(rates)}.")
        if self.tile_size and _same_tiles(delivery, self.tile_size):
            for name, old, new in pairs:
                if name not in told:
                    yield from self._tiles(delivery, self.tile_size, name, old, new)

    def _fall(
        self, delivery: Delivery, name: str, old: FieldProfile, new: FieldProfile
    ) -> tuple[Fall, float]:
        """The worse of a sudden fall and a slow one, and how much is then accounted for."""
        past = delivery.history.series(f"fill:{name.casefold()}") or [old.fill_rate]
        falling = len(past) > 1 and past[-2] > past[-1]
        last = [*past[-1 - falling :], new.fill_rate]
        slope = (last[-1] - last[0]) / (len(last) - 1)
        # In a small layer, one or two features are no trend.
        few = min(2.5 / new.applicable, 5 * self.max_fall)
        least = max(self.max_fall, few * math.sqrt(min(delivery.history.gap, 4)))
        sudden = max(least, _by_turnover(delivery, name, old, new, past, least))
        mark = high_water(past)
        high = mark[0] if mark else max(past)
        fall = Fall(name, new, old.fill_rate, sudden, slope, high)
        records = facts(delivery.history.reference, ACCOUNTED)
        accounted = max([0, *(record.get(name.casefold(), 0) for record in records)])
        accounted += _dilution(delivery, name, old, new)
        if mark:
            chance = 3 * math.sqrt(high * (1 - high) / new.applicable)
            # Over many deliveries, ordinary edits can empty a few values.
            step = max(least, 1.8 * few, sudden if delivery.feed else chance)
            slow = Fall(name, new, high, step + max(accounted, 0), slope, high)
            fall = max(fall, slow, key=lambda each: each.excess)
        below = high - new.fill_rate
        return fall, below if fall.excess > 0 else min(accounted, 2 * below)

    def _tiles(
        self, delivery: Delivery, size: float, name: str, old: FieldProfile, new: FieldProfile
    ) -> Iterator[Alert]:
        before, now = old.tiles or {}, new.tiles or {}
        keys = [key for key in now if key in before]
        counts = np.array([(*before[key], *now[key]) for key in keys], float).reshape(-1, 4)
        was, rows = counts[:, 1] / counts[:, 0], counts[:, 2]
        falls = was - counts[:, 3] / rows
        allowed = np.maximum(self.max_tile_fall, 4 * np.sqrt(2 * was * (1 - was) / rows))
        bad = (np.minimum(rows, counts[:, 0]) >= TILE_ROWS) & (falls > allowed + 1e-9)
        if not bad.any():
            return
        worst, missing = int(np.argmax(falls * rows * bad)), round((falls * rows)[bad].sum())
        crs, (column, row) = delivery.measurement.crs, np.array(keys[worst].split("/"), float)
        x, y = tile_centres(crs, np.array([column]), np.array([row]), size)
        place = ", ".join(f"{axis[0]:.{4 if crs.geographic else 0}f}" for axis in (x, y))
        yield FILL_RATE_FELL(
            f"{counted(missing, 'more feature')} in {counted(int(bad.sum()), 'tile')} now have no "
            f"{name}. In the worst, around ({place}), its fill rate fell from "
            f"{percent(was[worst])} to {percent(was[worst] - falls[worst])}. Ask the supplier "
            "whether the source for that area failed.",
            _lacking(delivery, name) or missing,
        )


def _absent(delivery: Delivery, condition: str) -> list[str]:
    return Condition(condition).absent(delivery.source.schema.names)


def _same_tiles(delivery: Delivery, size: float) -> bool:
    reference = delivery.history.reference
    sizes = [check.thresholds.get("tile_size") for check in reference.checks] if reference else []
    return (
        size in sizes
        and delivery.before is not None
        and delivery.before.crs == delivery.profile.crs
    )


def _by_turnover(
    delivery: Delivery,
    name: str,
    old: FieldProfile,
    new: FieldProfile,
    past: list[float],
    least: float,
) -> float:
    """The fall that new and dropped rows could cause."""
    if delivery.changes is None:
        rate = (old.filled + new.filled) / (old.applicable + new.applicable)
        chance = math.sqrt(rate * (1 - rate) * (1 / new.applicable + 1 / old.applicable))
        return 4 * max(chance, jitter(past[-WINDOW:]))
    counts, change = delivery.changes.counts, delivery.changes.fills.get(name)
    if change and change.lost.total > least * new.applicable * delivery.history.gap:
        return 0  # old features lost their values, which no turnover excuses
    return (counts.added + counts.dropped) / max(delivery.profile.rows, 1)


def _dilution(delivery: Delivery, name: str, old: FieldProfile, new: FieldProfile) -> float:
    """The fall that routine new rows caused, unless they are under half as full as the old."""
    changes, rows = delivery.changes, delivery.profile.rows
    if changes is None or changes.counts.added > ROUTINE_GROWTH * delivery.history.gap * rows:
        return 0
    added = changes.counts.added * new.applicable / rows
    bare = changes.fills[name].added_without.total if name in changes.fills else 0
    most = added * (1 - old.fill_rate / 2)
    if bare > most + math.sqrt(added):
        return 0
    return (min(bare, most + 1) - added * (1 - old.fill_rate)) / new.applicable


def _lacking(delivery: Delivery, name: str) -> Features | None:
    change = delivery.changes.fills.get(name) if delivery.changes else None
    if change is None:
        return None
    return joined(
        change.lost.with_reasons("lost its value"),
        change.added_without.with_reasons("new, with no value"),
    )


def _alert(delivery: Delivery, falls: list[Fall]) -> Alert:
    fall, field = falls[0], falls[0].field
    lost = 0
    missing, cause = max(1, round(fall.size * field.applicable)), ""
    if change := delivery.changes and delivery.changes.fills.get(fall.name):
        lost, new = change.lost.total, change.added_without.total
        parts = [f"{lost:,} lost the value"] * bool(lost)
        parts += [f"{new:,} new {agree(new, 'one', 'ones')} came without"] * bool(new)
        cause = f" In this delivery {listed(parts)}."
    others = f" It also fell in {listed([other.name for other in falls[1:]])}." if falls[1:] else ""
    return FILL_RATE_FELL(
        f"{counted(missing, 'more feature')} now {agree(missing, 'has', 'have')} no {fall.name}: "
        f"its fill rate fell from {percent(fall.start)} to {percent(field.fill_rate)} "
        f"({100 * fall.slope:+.1f} points a delivery).{cause}{others} "
        "Ask the supplier whether a join or a source of that field failed.",
        _lacking(delivery, fall.name) or missing,
        despite=TURNOVER if lost > fall.allowed * field.applicable else (),
    )
