"""Values that a field has not held before: new codes, and numbers on another scale."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ge_spatial.core.delivery import Delivery, field_of
from ge_spatial.core.history import jitter, runner_up
from ge_spatial.core.profile import FieldProfile, Quantiles
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Alert, Code, Observation
from ge_spatial.core.wording import agree, counted, listed
from ge_spatial.expectations.schema import lost_fields
from ge_spatial.plugin.expectation import Field, SpatialExpectation

DOMAIN = "16: items not in conformance with their value domain"
CODES_ADDED = Code("codes_added", "warn", rank=210, explains=("bulk_change",), measure=DOMAIN)
VALUES_SHIFTED = Code("values_shifted", "warn", rank=220, explains=("codes_added", "bulk_change"))

ROWS_PER_CODE = 20
FEWEST_NUMBERS, FEWEST_DISTINCT = 30, 11


class ExpectCodesToBeFamiliar(SpatialExpectation):
    """Expect a field with few distinct values to gain none that is new."""

    fields: list[str] | None = None
    """Default: all but the id."""
    max_ratio: float = Field(default=1.5, gt=1)
    """How many times more distinct values a long list may have."""

    standard = True

    def sentence(self) -> str:
        return f"The code lists of {listed(self.fields or ['the layer'])} must gain no new value."

    def scan_settings(self) -> dict[str, Any]:
        return {"named": tuple(self.fields or ())}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        yield from lost_fields(delivery, self.fields or [])
        if not delivery.history.settled:
            yield from delivery.needs_baseline(CODES_ADDED)
            return
        found = {
            name: news
            for name, now, past in _with_past(delivery, self.fields)
            if (news := self._news(delivery, name, now, past))
        }
        yield Gauge(label="Fields with new codes", value=len(found), high=0)
        if found:
            # New numbers may follow from a shift, which is then the better diagnosis.
            numbers = all(delivery.profile.fields[name].type == "number" for name in found)
            yield CODES_ADDED(
                f"{'; '.join(text for text, _ in list(found.values())[:3])}"
                f"{_and_so(list(found)[3:])}. Ask the supplier whether the code list or its "
                "spelling changed.",
                max(count for _, count in found.values()),
                rank=VALUES_SHIFTED.rank + 1 if numbers else CODES_ADDED.rank,
            )

    def _news(
        self, delivery: Delivery, name: str, now: FieldProfile, past: list[FieldProfile]
    ) -> tuple[str, int] | None:
        last, most = past[-1], max(field.distinct for field in past)
        if now.type in ("date", "time") or not 0 < ROWS_PER_CODE * last.distinct <= last.filled:
            return None
        if now.distinct >= max(self.max_ratio * most, most + 5):
            text = (
                f"The field {name} has {now.distinct:,} distinct values, against {last.distinct:,}"
            )
            return f"{text} before", sum(_unseen(now, past)) or now.filled
        if now.codes is None or any(field.codes is None for field in past):
            return None
        new = _unseen(now, past)
        if sum(new) <= _usual_novelty(past, delivery.turnover(name)):
            return None
        values = "a value" if len(new) == 1 else f"{len(new)} values"
        text = f"{counted(sum(new))} {agree(sum(new), 'has', 'have')} {values} of {name}"
        return f"{text} unseen in the last {len(past)} deliveries", sum(new)


def _unseen(field: FieldProfile, past: Sequence[FieldProfile]) -> list[int]:
    """How many rows hold each code that the past lacks."""
    seen = {code for each in past for code in each.codes or ()}
    counts = zip(field.codes or (), field.code_counts or (), strict=False)
    return [count for code, count in counts if code not in seen]


def _usual_novelty(past: Sequence[FieldProfile], turnover: int) -> float:
    """How many rows may bring new values. None may, unless the list has shown that it is open.

    A list is open if it keeps gaining values, or has values that next to no rows hold. The share
    of such rows estimates the chance that the next value is new (Good and Turing).
    """
    gains = [sum(_unseen(field, past[:index])) for index, field in enumerate(past) if index]
    rare = max(
        sum(n for n in field.code_counts or () if n <= min(3, field.filled / 200)) / field.filled
        for field in past
        if field.filled
    )
    # Counts, such as of floors, tail off, and now and then one goes a little further.
    last = past[-1]
    tail = last.type == "number" and min(last.code_counts or [0]) <= max(3, last.filled / 50)
    return max(3 * runner_up(gains), 3 + 5 * rare * turnover if rare else 0, 2 * tail)


@dataclass(frozen=True)
class Shift:
    name: str
    which: str
    now: float
    was: float
    size: float
    """As a multiple of the shift allowed."""
    count: int


class ExpectValuesToBeStable(SpatialExpectation):
    """Expect each numeric field to keep its level and spread."""

    fields: list[str] | None = None
    """Default: all but the id."""
    max_shift: float = Field(default=0.25, gt=0)
    """How far p10, p50 or p90 may leave its usual range, as a share of p90 − p10."""
    max_reach: float = Field(default=10, gt=0)
    """How many whole ranges beyond the usual one a single value may lie."""

    standard = True

    def sentence(self) -> str:
        return f"The numbers in {listed(self.fields or ['every field'])} must keep their level."

    def scan_settings(self) -> dict[str, Any]:
        return {"named": tuple(self.fields or ())}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        yield from lost_fields(delivery, self.fields or [])
        if not delivery.history.settled:
            yield from delivery.needs_baseline(VALUES_SHIFTED)
            return
        shifts: list[Shift] = []
        for name, now, past in _with_past(delivery, self.fields):
            enough = min(now.filled, past[-1].filled) >= FEWEST_NUMBERS
            varied = past[-1].distinct >= FEWEST_DISTINCT
            if now.quantiles and past[-1].quantiles and enough and varied:
                usual = [field.quantiles for field in past if field.quantiles]
                found = self._shifts(delivery, name, now.quantiles, usual)
                shifts.append(
                    max(found, key=lambda shift: (shift.size > 1, shift.count, shift.size))
                )
        shifts.sort(key=lambda shift: -shift.size)
        yield Gauge(
            label="Largest shift against its allowance",
            value=shifts[0].size if shifts else 0,
            high=1,
            unit="ratio",
        )
        if over := [shift for shift in shifts if shift.size > 1]:
            yield _shifted(over)

    def _shifts(
        self, delivery: Delivery, name: str, now: Quantiles, past: list[Quantiles]
    ) -> Iterator[Shift]:
        filled = delivery.profile.fields[name].filled
        whole = max(each.max for each in past) - min(each.min for each in past)
        spread = past[-1].p90 - past[-1].p10 or whole
        margin = max(self.max_shift, 4 / math.sqrt(filled)) * spread
        # Between two humps, a few rows can tip a quantile from one to the other.
        rewritten = delivery.turnover(name) >= 0.05 * filled
        for key, which, allowed, count in (
            ("min", "lowest value", self.max_reach * whole, 1),
            ("max", "highest value", self.max_reach * whole, 1),
            *[
                ("p10", "10th percentile", margin, filled - 1),
                ("p50", "median", margin, filled),
                ("p90", "90th percentile", margin, filled - 1),
            ]
            * rewritten,
        ):
            value, series = getattr(now, key), [getattr(each, key) for each in past]
            # A counter or a clock moves on with every delivery.
            allowed = max(allowed, 3 * jitter(series) * delivery.history.gap, 1e-300)
            outside = max(min(series) - value, value - max(series), 0)
            yield Shift(name, which, value, series[-1], min(outside / allowed, 1e9), count)


def _shifted(shifts: list[Shift]) -> Alert:
    shift = shifts[0]
    advice = "whether it stands for a missing value" if shift.count == 1 else "about its unit"
    return VALUES_SHIFTED(
        f"The {shift.which} of {shift.name} is now {shift.now:,.6g}, against {shift.was:,.6g} "
        f"before{_and_so([other.name for other in shifts[1:]])}. Ask the supplier {advice}.",
        shift.count,
    )


def _with_past(
    delivery: Delivery, names: list[str] | None
) -> Iterator[tuple[str, FieldProfile, list[FieldProfile]]]:
    """Each field with its recent profiles, if the reference has it too."""
    for name in delivery.fields(names):
        past = [field_of(run.profile, name) for run in delivery.history.recent]
        if past[-1] and name not in delivery.settings.stamps:
            yield name, delivery.profile.fields[name], [field for field in past if field]


def _and_so(others: list[str]) -> str:
    return f"; {listed(others)} changed too" if others else ""
