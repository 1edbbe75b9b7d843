"""Which thresholds changed between two runs of a suite."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel, JsonValue

from ge_spatial.core.record import Check, Run

_SEVERITIES: list[JsonValue] = ["fail", None, "warn"]


class ThresholdChange(BaseModel):
    run: int | None
    """The first run under the new value, or None for a change that `tune` wrote."""
    expectation: str
    setting: str
    """An argument's name, or "enabled" where the expectation itself came or went."""
    old: JsonValue
    new: JsonValue
    loosened: bool | None
    """None where the two values have no order."""
    by: str
    at: datetime


def threshold_changes(before: Run, now: Run) -> Iterator[ThresholdChange]:
    old, new = _by_name(before.checks), _by_name(now.checks)
    for key in {**old, **new}:
        for setting, was, value, loosened in _differences(old.get(key), new.get(key)):
            yield ThresholdChange(
                run=now.run,
                expectation=key[0],
                setting=setting,
                old=was,
                new=value,
                loosened=loosened,
                by=now.provenance.by,
                at=now.provenance.checked_at,
            )


def untold(
    changes: Sequence[ThresholdChange], told: Sequence[ThresholdChange]
) -> list[ThresholdChange]:
    """Less those that `tune` recorded when it wrote them."""
    last = {(change.expectation, change.setting): change for change in told}
    tuned = [(*key, change.new) for key, change in last.items() if change.run is None]
    return [c for c in changes if (c.expectation, c.setting, c.new) not in tuned]


def _by_name(checks: Sequence[Check]) -> dict[tuple[str, int], Check]:
    seen: Counter[str] = Counter()
    named = {}
    for check in checks:
        seen[check.expectation] += 1
        named[check.expectation, seen[check.expectation]] = check
    return named


def _differences(
    old: Check | None, new: Check | None
) -> Iterator[tuple[str, JsonValue, JsonValue, bool | None]]:
    if old is None or new is None:
        yield "enabled", old is not None, new is not None, new is None
        return
    for setting in {**old.thresholds, **new.thresholds}:
        was, value = old.thresholds.get(setting), new.thresholds.get(setting)
        if was != value:
            yield (
                setting,
                was,
                value,
                _loosened(setting, _limit(old, setting), _limit(new, setting)),
            )


def _limit(check: Check, setting: str) -> JsonValue:
    """The setting, or where it is left to the rule, the limit that the rule worked out."""
    value = check.thresholds.get(setting)
    for gauge in check.gauges if value is None else []:
        if setting in (gauge.low_setting, gauge.high_setting):
            return gauge.low if setting == gauge.low_setting else gauge.high
    return value


def _loosened(setting: str, old: JsonValue, new: JsonValue) -> bool | None:
    if setting == "severity":
        return _SEVERITIES.index(new) > _SEVERITIES.index(old)
    if isinstance(old, (int, float)) and isinstance(new, (int, float)):
        if setting.startswith("max_"):
            return new > old
        if setting.startswith("min_") or setting == "mostly":
            return new < old
    return None
