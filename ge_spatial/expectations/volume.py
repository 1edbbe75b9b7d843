"""How many rows a delivery has."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.history import WINDOW, ceiling, high_water, jitter
from ge_spatial.core.ledger import Entry
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation
from ge_spatial.core.wording import counted, percent
from ge_spatial.expectations.drops import FEWER, OMISSION
from ge_spatial.plugin.expectation import Field, SpatialExpectation

ROWS_MISSING = Code("rows_missing", "fail", rank=100, explains=FEWER, measure=OMISSION)
SHRINKING = Code("shrinking", "warn", rank=150, explains=FEWER, measure=OMISSION)
ROWS_GAINED = Code(
    "rows_gained",
    "warn",
    rank=160,
    explains=("extent_changed", "fill_rate_fell", "codes_added", "values_shifted"),
    measure="2: excess items",
)

LOSS, GAIN, RATIO = 0.1, 0.1, 0.75
"""The limits of a large, regular layer. Small and irregular ones are given more room."""
STEADY, STEADY_RATIO = 0.05, 0.9
"""A feed that has stayed this near its baseline warns under this ratio."""
STILL_FALLING = 0.002
"""The further share of rows that must go before a shrunken layer warns again."""


class ExpectRowCountToBeStable(SpatialExpectation):
    """Expect a layer not to waste away or jump in size, and a feed's slice not to come short."""

    max_loss: float | None = Field(default=None, ge=0, le=1)
    """The share of its high-water that a layer may lose, retirements aside."""
    max_gain: float | None = Field(default=None, ge=0)
    """The share that a layer may gain in one delivery."""
    min_ratio: float | None = Field(default=None, ge=0, le=1)
    """The share of its usual rows that a feed's slice must have."""
    period: int = Field(default=7, ge=1)
    """After how many slices a feed's pattern repeats: 7 for daily ones, 24 or 168 for hourly."""

    standard = True

    def sentence(self) -> str:
        return "The number of rows must stay near the usual."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        usual = delivery.history.baseline(lambda run: run.profile.rows)
        if usual is None:
            codes = [ROWS_MISSING] if delivery.feed else [SHRINKING, ROWS_GAINED]
            yield from delivery.needs_baseline(*codes)
        elif delivery.feed:
            yield from self._slice(delivery, usual)
        else:
            yield from self._version(delivery, usual)

    def _slice(self, delivery: Delivery, baseline: float) -> Iterator[Observation]:
        rows, series = delivery.profile.rows, delivery.history.series("rows")
        usual = max(min([baseline, *self._like_today(delivery)]), 1)
        limit = wary = self.min_ratio or 0
        if self.min_ratio is None:
            chance = self._least_by_chance(series, usual)
            steady = all(abs(past / max(baseline, 1) - 1) <= STEADY for past in series[-WINDOW:])
            limit, wary = min(RATIO, chance), min(STEADY_RATIO if steady else RATIO, chance)
        yield Gauge(label="Rows", value=rows, low=round(wary * usual))
        yield Gauge(
            label="Rows against the usual",
            value=rows / usual,
            low=wary,
            unit="ratio",
            low_setting="min_ratio",
        )
        if rows < wary * usual:
            sure = rows < limit * usual and len(series) >= max(WINDOW, self.period)
            yield ROWS_MISSING(
                f"This slice has {counted(rows, 'row')}, where about {usual:,.0f} are usual. Ask "
                "the supplier whether a source was down or the export was cut short.",
                round(usual - rows),
                level="fail" if sure else "warn",
            )

    def _least_by_chance(self, series: list[float], usual: float) -> float:
        """The ratio that a small or unsteady feed falls to on an ordinary day."""
        logs = list(np.log1p(series[-2 * WINDOW - self.period :]))
        lags = (1, self.period) if len(logs) > self.period + 3 else (1,)
        # Weekends must not pass for noise, so little is granted until the pattern has repeated.
        noise = min(*(jitter(logs, lag) for lag in lags), 0.25 if len(lags) > 1 else 0.12)
        return min(math.exp(-2.5 * noise), max(1 - 4 / math.sqrt(usual), 0.5))

    def _like_today(self, delivery: Delivery) -> list[float]:
        """The rows of the last two slices at this point of the pattern, by count and by date."""
        placement, published = delivery.history.placement, delivery.identity.published_at
        in_step = [e for e in placement.accepted if (placement.place - e.place) % self.period == 0]
        weeks = [published - timedelta(weeks=back) for back in (1, 2)] if published else []
        dated = [
            min(placement.accepted, key=lambda entry: abs(entry.time - then))
            for then in weeks
            if placement.accepted[0].time <= then
        ]
        return [entry.series["rows"] for entry in (*in_step[-2:], *dated)]

    def _version(self, delivery: Delivery, baseline: float) -> Iterator[Observation]:
        rows, last = delivery.profile.rows, delivery.history.recent[-1].profile.rows
        (high, may_lose), usual = self._high_water(delivery), max(baseline, last, 1)
        may_gain = _usual_gain(delivery, last) if self.max_gain is None else self.max_gain
        loss, gain = max(0, 1 - rows / high), max(0, rows / usual - 1)
        least, most = round((1 - may_lose) * high), round((1 + may_gain) * usual)
        yield Gauge(label="Rows", value=rows, low=least, high=most)
        for label, value, limit, setting in (
            ("Rows lost since the high-water", loss, may_lose, "max_loss"),
            ("Rows gained", gain, may_gain, "max_gain"),
        ):
            yield Gauge(label=label, value=value, high=limit, unit="share", high_setting=setting)
        if loss > may_lose + 1e-9:
            yield SHRINKING(
                f"The layer has shrunk to {counted(rows)}, which is {high - rows:,.0f} "
                f"({percent(loss)}) fewer than at its fullest, retirements aside. Ask the supplier "
                "whether features are leaking away.",
                round(high - rows),
            )
        if gain > may_gain + 1e-9:
            yield ROWS_GAINED(
                f"The layer grew from {last:,} to {counted(rows)}; up to {most:,} would "
                "be normal. Check whether a filter was left off or another area was added.",
                delivery.changes.added if delivery.changes else rows - last,
            )

    def _high_water(self, delivery: Delivery) -> tuple[float, float]:
        """The high-water less the features retired since, and the share of it that may be lost."""
        past = [entry.series for entry in delivery.history.placement.accepted]
        today = delivery.changes.counts.model_dump() if delivery.changes else {}
        retired = np.cumsum(
            [max(0, each.get("retired", 0) - each.get("added", 0)) for each in (*past, today)]
        )
        series = np.array([each["rows"] for each in past]) - (retired[-1] - retired[:-1])
        mark, since = high_water(series.tolist()) or (1, 0)
        high = max(mark, 1)
        limit = max(LOSS, 3 / math.sqrt(high)) if self.max_loss is None else self.max_loss
        told = 1 - float(series[since:].min()) / high
        return high, told + STILL_FALLING if told > limit + 1e-9 else limit


def _usual_gain(delivery: Delivery, rows: int) -> float:
    history = delivery.history
    gains = [rate * rows for rate in history.rates(_gained)] or [0]
    most = max(GAIN * rows, ceiling(gains), 4) + 2 * (history.gap - 1) * float(np.mean(gains))
    return most / max(rows, 1)


def _gained(entry: Entry) -> float:
    return max(0, entry.series.get("added", 0) - entry.series.get("dropped", 0))
