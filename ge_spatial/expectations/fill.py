"""Fields that are emptying."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ge_spatial.core.conditions import Condition
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Features, joined
from ge_spatial.core.history import high_waters
from ge_spatial.core.names import find_column, require_column
from ge_spatial.core.profile import FieldProfile, Profile
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation
from ge_spatial.core.wording import agree, counted, listed, percent
from ge_spatial.plugin.expectation import Field, SpatialExpectation

FILL_RATE_FELL = Code("fill_rate_fell", "warn", rank=200, explains=("bulk_change",))


@dataclass(frozen=True)
class Fall:
    name: str
    field: FieldProfile
    start: float
    """The rate that it fell from: the reference's, or the high-water."""
    allowed: float
    slope: float
    """The change for each delivery, over the last few."""

    @property
    def size(self) -> float:
        return self.start - self.field.fill_rate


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

    standard = True

    def sentence(self) -> str:
        return f"The fill rate of {listed(self.fields or ['every field'])} must not decline."

    def scan_settings(self) -> dict[str, Any]:
        sentinels = {name: tuple(values) for name, values in self.sentinels.items()}
        return {"applies_when": self.applies_when, "sentinels": sentinels}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        names, before = self._names(delivery), delivery.before
        if before is None:
            yield from delivery.needs_history(1, FILL_RATE_FELL)
            return
        falls = [fall for name in names if (fall := self._fall(delivery, before, name))]
        falls.sort(key=lambda fall: fall.allowed - fall.size)
        yield Gauge(
            label="Largest fall in a fill rate",
            value=max(falls[0].size, 0) if falls else 0,
            high=falls[0].allowed if falls else self.max_fall,
            unit="share",
            high_setting="max_fall",
        )
        if over := [fall for fall in falls if fall.size > fall.allowed + 1e-9]:
            yield _alert(delivery, over)

    def _names(self, delivery: Delivery) -> list[str]:
        for condition in self.applies_when.values():
            Condition(condition)
        now, before = delivery.profile, delivery.before
        if self.fields is None:
            return [name for name in now.fields if name not in now.id_columns]
        known = list({**(before.fields if before else {}), **now.fields})
        return [
            find_column(name, list(now.fields)) or require_column(name, known, "field")
            for name in (self.fields if now.rows else [])
        ]

    def _fall(self, delivery: Delivery, before: Profile, name: str) -> Fall | None:
        """The worse of a sudden fall from the reference and a slow one from the high-water."""
        old = before.fields.get(find_column(name, list(before.fields)) or "")
        if old is None or not old.applicable:
            return None
        rows = delivery.profile.rows
        gone = old.model_copy(update={"applicable": rows, "filled": 0, "fill_rate": 0.0})
        field = delivery.profile.fields.get(name, gone)
        if not field.applicable or field.condition != old.condition:
            return None
        series = [*delivery.history.series(f"fill:{name.casefold()}"), field.fill_rate]
        last = series[-3:] if len(series) > 1 else [old.fill_rate, field.fill_rate]
        slope = (last[-1] - last[0]) / (len(last) - 1)
        allowed = max(self.max_fall, _turnover(delivery, old, field))
        falls = [Fall(name, field, old.fill_rate, allowed, slope)]
        if slow := self._slow_fall(series, field.applicable):
            falls.append(Fall(name, field, *slow, slope))
        return max(falls, key=lambda fall: fall.size - fall.allowed)

    def _slow_fall(self, series: list[float], rows: int) -> tuple[float, float] | None:
        """The high-water and the fall allowed from it, which grows by each fall already told."""
        marks, told = high_waters(series[:-1]), math.inf
        if not len(marks) or np.isnan(marks[-1]):
            return None
        noise = np.maximum(self.max_fall, 3 * np.sqrt(marks * (1 - marks) / rows))
        for rate, mark, step in zip(series[1:-1], marks, noise, strict=False):
            if rate >= mark - step:
                told = math.inf
            elif rate < told - step:
                told = rate
        return float(marks[-1]), float(marks[-1] - min(marks[-1], told) + noise[-1])


def _turnover(delivery: Delivery, old: FieldProfile, field: FieldProfile) -> float:
    """The fall that new and dropped rows could cause by chance."""
    if delivery.changes is None:
        variance = old.fill_rate * (1 - old.fill_rate)
        return 4 * math.sqrt(variance / field.applicable + variance / old.applicable)
    counts = delivery.changes.counts
    return (counts.added + counts.dropped) / max(delivery.profile.rows, 1)


def _alert(delivery: Delivery, falls: list[Fall]) -> Observation:
    fall, field = falls[0], falls[0].field
    missing = max(1, round(fall.size * field.applicable))
    about: Features | int = missing
    cause = ""
    if change := delivery.changes and delivery.changes.fills.get(fall.name):
        lost, new = change.lost, change.added_without
        about = joined(lost.with_reasons("lost its value"), new.with_reasons("new, with no value"))
        cause = f" In this delivery {lost.total:,} lost the value and {new.total:,} came without."
    others = f" So did {listed([other.name for other in falls[1:]])}." if falls[1:] else ""
    return FILL_RATE_FELL(
        f"{counted(missing, 'more feature')} now {agree(missing, 'has', 'have')} no {fall.name}: "
        f"its fill rate fell from {percent(fall.start)} to {percent(field.fill_rate)} "
        f"({100 * fall.slope:+.1f} points a delivery).{others}{cause} "
        "Ask the supplier whether a join or a source of that field failed.",
        about,
    )
