"""Sources that have stopped, and deliveries that are late."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise, takewhile
from statistics import median

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.history import MEMORY, WINDOW
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation, Pending
from ge_spatial.core.wording import counted
from ge_spatial.plugin.expectation import Field, SpatialExpectation

SOURCE_STALE = Code("source_stale", "warn", rank=240)
DELIVERY_LATE = Code("delivery_late", "warn", rank=310)

DAY = timedelta(days=1)
UNLIKELY = 0.005
"""A pause this improbable, going by the layer's past, is taken for a stoppage."""
PATIENCE = timedelta(weeks=3)


class ExpectSourceToKeepChanging(SpatialExpectation):
    """Expect a layer that usually changes not to stand still."""

    max_unchanged: int | None = Field(default=None, ge=0)
    """How many deliveries running may be unchanged. Default: from the layer's history."""

    standard = True

    def sentence(self) -> str:
        return "The source must keep changing, if it usually does."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        if not delivery.history.settled and (self.max_unchanged is None or not delivery.before):
            yield from delivery.needs_baseline(SOURCE_STALE)
            return
        still = _unchanged(delivery)
        running = len(list(takewhile(bool, reversed(still))))
        remembered = still[: len(still) - running][-MEMORY:]
        earlier = remembered[-WINDOW:]
        limit = _usual_pause(remembered) if self.max_unchanged is None else self.max_unchanged
        yield Gauge(
            label="Deliveries running with no change",
            value=running,
            high=limit,
            high_setting="max_unchanged",
        )
        advice = "Ask the supplier whether their export still runs on live data."
        if limit is not None and running > limit:
            changed = len(earlier) - sum(earlier)
            usual = f", though {changed} of the {len(earlier)} before brought changes"
            yield SOURCE_STALE(
                f"Nothing has changed for {counted(running, 'delivery', 'deliveries')}"
                f"{usual * bool(changed)}. {advice}",
                delivery.profile.rows,
            )
        elif overdue := _overdue(delivery):
            waited, interval = (counted(max(1, round(time / DAY)), "day") for time in overdue)
            yield SOURCE_STALE(
                f"The same delivery has been there for {waited}, where a new one usually comes "
                f"within {interval}. {advice}",
                delivery.profile.rows,
            )


def _unchanged(delivery: Delivery) -> list[bool]:
    """For each delivery after the first, this one included, whether it brought nothing new."""
    accepted = delivery.history.placement.accepted
    contents = [*(entry.identity.content for entry in accepted), delivery.identity.content]
    today = delivery.changes.counts.model_dump() if delivery.changes else {}
    counts = [*(entry.series for entry in accepted), today][1:]
    return [
        before == after or all(each.get(kind) == 0 for kind in ("added", "dropped", "changed"))
        for (before, after), each in zip(pairwise(contents), counts, strict=True)
    ]


def _usual_pause(unchanged: list[bool]) -> int | None:
    """None for a layer that has never been seen to change."""
    if all(unchanged):
        return None
    chance = max((sum(past) + 1) / (len(past) + 2) for past in (unchanged, unchanged[-WINDOW:]))
    pause = 2
    while chance ** (pause + 1) >= UNLIKELY:
        pause += 1
    return pause


def _overdue(delivery: Delivery) -> tuple[timedelta, timedelta] | None:
    """How long this very delivery has been there, and the usual interval, if that is too long."""
    placement = delivery.history.placement
    same = [e for e in placement.reruns if e.identity.content == delivery.identity.content]
    if not same or not delivery.history.settled:
        return None
    times = [entry.time for entry in (*placement.accepted[-WINDOW:], same[0])]
    interval = median((after - before) / DAY for before, after in pairwise(times)) * DAY
    waited = delivery.checked_at - same[0].checked_at
    return (waited, interval) if waited > max(3 * interval, PATIENCE) else None


class ExpectDeliveryToBeRecent(SpatialExpectation):
    """Expect the publisher's time to be no older than agreed."""

    max_age_days: float = Field(gt=0)

    uses_history = False

    def sentence(self) -> str:
        return f"The delivery must have been published within {_days(self.max_age_days)}."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        published = delivery.identity.published_at
        if published is None:
            yield Pending(DELIVERY_LATE, "the publisher's time was not given (--published-at)")
            return
        if delivery.history.placement.backfill:
            yield Pending(DELIVERY_LATE, "a backfill is old on purpose")
            return
        age = (delivery.checked_at - published) / DAY
        yield Gauge(
            label="Age in days",
            value=round(age, 3),
            high=self.max_age_days,
            unit="units",
            high_setting="max_age_days",
        )
        if age > self.max_age_days:
            yield DELIVERY_LATE(
                f"This delivery was published on {published:%Y-%m-%d}, {_days(age)} ago; "
                f"the limit is {_days(self.max_age_days)}. Ask the supplier for a newer one.",
                delivery.profile.rows,
            )


def _days(days: float) -> str:
    number, unit = (days, "day") if days >= 1 else (24 * days, "hour")
    text = f"{number:,.1f}".removesuffix(".0")
    return f"{text} {unit}{'s' * (text != '1')}"
